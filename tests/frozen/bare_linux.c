/* All of the C library that transcript.c needs. Building a real one takes a minute for each machine. */
#include <stddef.h>

#if defined(__x86_64__)
enum { READ = 0, WRITE = 1, EXIT = 60 };
#define TRAP "mov %rcx, %rax\n\tsyscall\n\tret"
#elif defined(__aarch64__)
enum { READ = 63, WRITE = 64, EXIT = 93 };
#define TRAP "mov x8, x3\n\tsvc 0\n\tret"
#elif defined(__powerpc__)
enum { READ = 3, WRITE = 4, EXIT = 1 };
#define TRAP "mr 0, 6\n\tsc\n\tblr"
#endif

/* With the number last, the other arguments are already where the kernel wants them. */
long system_call(long file, void *bytes, long count, long number);
__asm__(".text\nsystem_call:\n\t" TRAP);

int getchar(void)
{
    unsigned char byte;
    return system_call(0, &byte, 1, READ) == 1 ? byte : -1;
}

int putchar(int letter)
{
    unsigned char byte = (unsigned char)letter;
    system_call(1, &byte, 1, WRITE);
    return letter;
}

/* Compilers may call these two even in freestanding code. */
void *memcpy(void *to, const void *from, size_t size)
{
    while (size--)
        ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    while (size--)
        ((char *)to)[size] = (char)byte;
    return to;
}

int main(void);

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void)
{
    system_call(main(), NULL, 0, EXIT);
}
