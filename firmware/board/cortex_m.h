/* What all Cortex-M ports share. */
#ifndef CORTEX_M_H
#define CORTEX_M_H

#include "board.h"

/* Slots of the vector table. Faults that are not enabled arrive as HARD_FAULT. */
enum { STACK, RESET, NMI, HARD_FAULT, SYSTICK = 15, IRQ };

typedef union {
    void (*handler)(void);
    uint32_t *stack;
} vector;

#define VECTOR_TABLE __attribute__((section(".boot"), used)) static const vector vectors[]
#define CORE_VECTORS [STACK].stack = stack_top, [RESET] = {boot}, [NMI] = {halt}, [HARD_FAULT] = {halt}

static void halt(void)
{
    for (;;)
        __asm__ volatile("wfi");
}

static void enable_interrupt(unsigned number)
{
    REGISTER(0xE000E100 + number / 32 * 4) = BIT(number % 32);
}

/* Waits for a conversion, but not for ever: QEMU's ADCs never set the flag. `polls` must outlast a real one. */
static void await_flag(const volatile uint32_t *status, uint32_t flag, unsigned polls)
{
    while (!(*status & flag) && polls--) {
    }
}

void board_sleep(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
    if (!app_has_work())
        __asm__ volatile("wfi"); /* a masked interrupt wakes it too */
    __asm__ volatile("cpsie i" ::: "memory");
}

#endif
