/* The emulator's hooks. They run for every basic block and memory access, which is far too often for Python.
 */
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

#define IT_STATE UINT32_C(0x0600FC00)

/* One for each halfword of code. */
typedef struct {
    uint32_t runs, size, jumps; /* of the basic block that starts here */
    uint32_t unaligned;         /* the address of an unaligned access by the instruction here */
} site;

/* machine.py declares the same fields. */
typedef struct {
    int (*read_register)(void *engine, int id, void *value);
    int (*write_register)(void *engine, int id, const void *value);
    int (*stop)(void *engine);
    site *sites, *last;
    uint32_t code_start, code_size, stack_start, lowest, blocks_left;
    uint32_t ram_start, flash_reads; /* flash lies below RAM, and cannot be written */
    int sp, pc, status;              /* register ids; status is 0 except on Arm */
} probe;

static site *site_at(const probe *p, uint32_t address)
{
    return address - p->code_start < p->code_size ? &p->sites[(address - p->code_start) / 2] : 0;
}

/* The stack reaches its pointer, or an access just below it: PUSH stores before it moves the pointer. */
static void watch_stack(void *engine, probe *p, uint32_t access)
{
    uint32_t sp = 0;
    p->read_register(engine, p->sp, &sp);
    if (sp < p->lowest)
        p->lowest = sp;
    if (access >= p->stack_start && access < p->lowest)
        p->lowest = access;
}

/* Before a memory hook, unicorn 2.1 writes the state of the current IT block to the status register, and
 * never clears it. The next basic block would then run as if it were still conditional. */
static void clear_it_state(void *engine, const probe *p)
{
    uint32_t status = 0;
    p->read_register(engine, p->status, &status);
    if (status & IT_STATE) {
        status &= ~IT_STATE;
        p->write_register(engine, p->status, &status);
    }
}

EXPORT void on_block(void *engine, uint64_t address, uint32_t size, probe *p)
{
    site *here = site_at(p, (uint32_t)address);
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
    watch_stack(engine, p, 0);
}

EXPORT void on_access(void *engine, int type, uint64_t address, int size, int64_t value, probe *p)
{
    (void)type, (void)value;
    if (p->status)
        clear_it_state(engine, p);
    watch_stack(engine, p, (uint32_t)address);
    if (address < p->ram_start)
        p->flash_reads += ((uint32_t)size + 3) / 4;
    if (address & (uint32_t)(size - 1) & 3) {
        uint32_t pc = 0;
        p->read_register(engine, p->pc, &pc);
        site *here = site_at(p, pc);
        if (here)
            here->unaligned = (uint32_t)address;
    }
}
