/* Runs every layer of cases.h on its inputs, and compares the whole memory with what Python expects. */
#include "cases.h"

#ifndef QCS_LANES
#define QCS_LANES 1
#endif

static union {
    uint32_t alignment;
    int16_t cells[QCS_LANES * CELLS];
} memory;

/* Each row of a case is the inputs, then the expected outputs. Other cells hold noise that must survive. */
static int16_t cell(const test_case *test, size_t row, size_t at, int after)
{
    const int16_t *values = test->rows + row % ROWS * (test->inputs + test->outputs);
    if (at - test->source < test->inputs)
        return qcs_rom16(values + (at - test->source));
    if (after && at - test->target < test->outputs)
        return qcs_rom16(values + test->inputs + (at - test->target));
    return (int16_t)(uint16_t)(at * 40503u + 1);
}

static int passes(unsigned kernel, size_t layer, size_t row, unsigned lanes)
{
    const test_case *test = &cases[layer];
    const size_t used = lanes < QCS_LANES ? lanes + 1 : lanes; /* with a window that must stay untouched */
    for (size_t lane = 0; lane < used; lane++)
        for (size_t at = 0; at < test->cells; at++)
            memory.cells[lane * test->cells + at] = cell(test, row + lane, at, 0);
#if QCS_LANES > 1
    qcs_run_lanes((qcs_kernel)kernel, layers, 0, memory.cells, test->cells, lanes);
    qcs_run_lanes((qcs_kernel)kernel, layers + layer, 1, memory.cells, test->cells, lanes);
#else
    (void)kernel;
    qcs_run(layers, 0, memory.cells);
    qcs_run(layers + layer, 1, memory.cells);
#endif
    for (size_t lane = 0; lane < used; lane++)
        for (size_t at = 0; at < test->cells; at++)
            if (memory.cells[lane * test->cells + at] != cell(test, row + lane, at, lane < lanes))
                return 0;
    return 1;
}

/* Returns 0, or the number of the first layer that fails, counted from 1. */
int check(void)
{
    static const unsigned lanes[ROWS] = {1, QCS_LANES, 3, 13, 8, 1, 1, 2};
    unsigned best = 0;
#if QCS_LANES > 1
    best = qcs_best_kernel();
#endif
#ifdef EXPECTED_KERNEL
    if (best != EXPECTED_KERNEL)
        return 255;
#endif
    for (size_t layer = 0; layer < sizeof cases / sizeof *cases; layer++)
        for (unsigned kernel = 0; kernel <= best; kernel++)
            for (size_t row = 0; row < ROWS; row++)
                if (!passes(kernel, layer, row, QCS_LANES > 1 ? lanes[row] : 1))
                    return (int)layer + 1;
    return 0;
}

#if defined(__SSP_ALL__) && !__STDC_HOSTED__
uintptr_t __stack_chk_guard = 1;

void __stack_chk_fail(void)
{
    __builtin_trap();
}
#elif defined(__AVR__)
#include <avr/io.h>

int main(void)
{
    UCSR0B = 1 << TXEN0;
    for (const char *text = check() ? "failed\n" : "passed\n"; *text; text++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = (uint8_t)*text;
    }
    __asm__ volatile("cli\n\tsleep"); /* ends the simulation */
}
#elif __STDC_HOSTED__
int main(void)
{
    return check();
}
#elif defined(__linux__) || defined(__XTENSA__)
/* For qemu-user. Linking no C library spares building one, and shows that the kernels call none. */
void _start(void)
{
    const long status = check();
#if defined(__aarch64__)
    __asm__ volatile("mov x0, %0\n\tmov x8, 93\n\tsvc 0" : : "r"(status));
#elif defined(__arm__)
    __asm__ volatile("mov r0, %0\n\tmov r7, 1\n\tsvc 0" : : "r"(status));
#elif defined(__XTENSA__)
    __asm__ volatile("mov a6, %0\n\tmovi a2, 118\n\tsyscall" : : "r"(status));
#elif defined(__powerpc__)
    __asm__ volatile("mr 3, %0\n\tli 0, 1\n\tsc" : : "r"(status));
#endif
}
#endif
