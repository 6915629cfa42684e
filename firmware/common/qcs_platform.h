/* What differs between compilers and cores: constants in flash, inlining and unrolling. */
#ifndef QCS_PLATFORM_H
#define QCS_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

/* C99 leaves the right shift of a negative number to the compiler. This stops one that does not round down. */
typedef char qcs_needs_arithmetic_shift[(INT32_C(-3) >> 1) == -2 ? 1 : -1];

/* Constants marked QCS_ROM stay in flash, and must be read through the qcs_rom functions. */
#ifdef __AVR__
#define QCS_ROM __attribute__((section(".progmem.data")))
#define QCS_ROM_IS_SEPARATE

static inline uint8_t qcs_rom8(const uint8_t *address)
{
    uint8_t byte;
    __asm__("lpm %0, Z" : "=r"(byte) : "z"(address));
    return byte;
}

static inline int16_t qcs_rom16(const int16_t *address)
{
    int16_t word;
    __asm__("lpm %A0, Z+\n\tlpm %B0, Z" : "=&r"(word), "+z"(address));
    return word;
}

static inline int32_t qcs_rom32(const int32_t *address)
{
    const int16_t *halves = (const int16_t *)(const void *)address;
    return qcs_rom16(halves + 1) * INT32_C(65536) + (uint16_t)qcs_rom16(halves);
}
#elif defined(__XTENSA__) && (defined(ESP8266) || defined(__ets__))
/* The ESP8266 copies plain constants to RAM, and reads its flash only in aligned words. */
#define QCS_ROM __attribute__((section(".irom.text"), aligned(4)))
#define QCS_ROM_IS_SEPARATE

/* The bytes from `address` to the end of its word. Assembly, since a compiler would narrow the load. */
static inline uint32_t qcs_rom_word(const void *address)
{
    uint32_t word;
    __asm__("l32i %0, %1, 0" : "=r"(word) : "r"((uintptr_t)address & ~(uintptr_t)3));
    return word >> ((uintptr_t)address % 4 * 8);
}

static inline uint8_t qcs_rom8(const uint8_t *address)
{
    return (uint8_t)qcs_rom_word(address);
}

static inline int16_t qcs_rom16(const int16_t *address)
{
    return (int16_t)qcs_rom_word(address);
}

static inline int32_t qcs_rom32(const int32_t *address)
{
    return *(const volatile int32_t *)address;
}
#else
#define QCS_ROM

static inline uint8_t qcs_rom8(const uint8_t *address)
{
    return *address;
}

static inline int16_t qcs_rom16(const int16_t *address)
{
    return *address;
}

static inline int32_t qcs_rom32(const int32_t *address)
{
    return *address;
}
#endif

/* An AVR reads constants through 16-bit addresses. The limit leaves 5 KB for the vectors and the program's own. */
#ifdef __AVR__
#define QCS_CHECK_ROM(bytes)                                                                                           \
    __extension__ _Static_assert((bytes) <= 60000ul,                                                                   \
                                 "An AVR reads constants only in its first 64 KB. Train with --max-flash 60000.")
#else
#define QCS_CHECK_ROM(bytes) typedef char qcs_reads_any_rom[(bytes) + 1 > 0]
#endif

/* A debug build would give each inlined copy its own code and stack. An AVR's wide arithmetic is so long that forced
 * inlining would not leave the transform room on an Uno. */
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__AVR__) && !defined(QCS_FOR_SIZE)
#define QCS_INLINE static inline __attribute__((always_inline))
/* A hot loop in a function of its own gets all of the registers, and a rare path costs its callers none. */
#define QCS_APART static __attribute__((noinline, unused))
#else
#define QCS_INLINE static inline
#define QCS_APART static inline
#endif

#if defined(__GNUC__) && defined(__ARM_FEATURE_DSP) && !defined(__aarch64__) && !defined(QCS_PORTABLE)
#define QCS_HAS_DSP 1
#else
#define QCS_HAS_DSP 0
#endif

#if QCS_HAS_DSP
/* Else the compiler builds a constant anew for each use, or keeps a pointer as a base and an offset on the stack. */
#define QCS_KEEP_IN_REGISTER(variable) __asm__("" : "+r"(variable))
/* Loads in a row take one cycle each, and else two. */
#define QCS_LOAD_TOGETHER(...) __asm__ volatile("" : __VA_ARGS__::"memory")
#else
#define QCS_KEEP_IN_REGISTER(variable) (void)0
#define QCS_LOAD_TOGETHER(...) (void)0
#endif

#ifdef __GNUC__
#define QCS_MOSTLY(condition) (__builtin_expect((condition), 1) != 0)
#define QCS_RARELY(condition) __builtin_expect(condition, 0)
#else
#define QCS_MOSTLY(condition) (condition)
#define QCS_RARELY(condition) (condition)
#endif

#define QCS_PRAGMA(text) _Pragma(#text)
#if defined(QCS_FOR_SIZE)
#define QCS_UNROLL_BY(times)
#elif defined(__clang__) && !defined(__x86_64__) && !defined(__aarch64__)
#define QCS_UNROLL_BY(times) QCS_PRAGMA(unroll times)
#elif !defined(__clang__) && __GNUC__ >= 8 && !defined(__AVR__)
#define QCS_UNROLL_BY(times) QCS_PRAGMA(GCC unroll times)
#else
#define QCS_UNROLL_BY(times) /* on a gateway, it would keep clang from vectorising */
#endif

#endif
