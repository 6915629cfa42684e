/* The emulator's hooks. They run for every basic block and memory access, which is far too often for Python.
 */
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

/* One for each halfword of code. */
typedef struct {
    uint32_t runs, size, jumps; /* of the basic block that starts here */
    uint32_t unaligned;         /* the address of an unaligned access by the instruction here */
} site;

/* emulator.py declares the same fields. */
typedef struct {
    int (*read_register)(void *engine, int id, void *value);
    int (*stop)(void *engine);
    site *sites, *last;
    uint32_t code_start, code_size, stack_start, lowest, blocks_left;
    int sp, pc;
} probe;

static site *site_at(const probe *p, uint32_t address)
{
    return address - p->code_start < p->code_size ? &p->sites[(address - p->code_start) / 2] : 0;
}

static void touch_stack(probe *p, uint32_t address)
{
    if (address >= p->stack_start && address < p->lowest)
        p->lowest = address;
}

EXPORT void on_block(void *engine, uint64_t address, uint32_t size, probe *p)
{
    site *here = site_at(p, (uint32_t)address);
    uint32_t sp = 0;
    if (!here || !p->blocks_left) {
        p->stop(engine);
        return;
    }
    p->blocks_left--;
    if (p->last && here != p->last + p->last->size / 2)
        p->last->jumps++;
    p->last = here;
    here->runs++;
    here->size = size;
    p->read_register(engine, p->sp, &sp);
    touch_stack(p, sp);
}

EXPORT void on_access(void *engine, int type, uint64_t address, int size, int64_t value, probe *p)
{
    (void)type, (void)value;
    touch_stack(p, (uint32_t)address); /* a leaf may push and pop within one block */
    if (address & (uint32_t)(size - 1) & 3) {
        uint32_t pc = 0;
        p->read_register(engine, p->pc, &pc);
        site *here = site_at(p, pc);
        if (here)
            here->unaligned = (uint32_t)address;
    }
}
