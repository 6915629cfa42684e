/* The transform chain's integer operations. Twin of qcs_embed/codec/transform/fixed_point.py. */
#ifndef QCS_FIXED_POINT_H
#define QCS_FIXED_POINT_H

#include "qcs_data.h"
#include "qcs_format.h"

#define QCS_FRACTION 10 /* bits of a coefficient below one quantizer step */
#define QCS_ONE (UINT32_C(1) << QCS_FRACTION)
#define QCS_OCTAVE 64 /* an exponent e stands for the factor 2^(e / QCS_OCTAVE) */

#if defined(__GNUC__) && defined(__x86_64__) && !defined(QCS_PORTABLE)
#define QCS_HAS_SSE2 1
typedef int32_t qcs_words4 __attribute__((vector_size(16), aligned(4), may_alias));
typedef int16_t qcs_halves8 __attribute__((vector_size(16), aligned(2), may_alias));
#else
#define QCS_HAS_SSE2 0
#endif

#ifdef __clang__ /* on a gateway too, for a loop that only picks among constants */
#define QCS_UNROLL_ALL QCS_PRAGMA(unroll)
#else
#define QCS_UNROLL_ALL QCS_UNROLL_BY(16)
#endif

/* Two's complement, but unsigned so that sums may wrap. Both ends wrap alike, and the guard corrects the result. */
typedef uint32_t qcs_value;

/* Two int16 factors in one word. */
typedef int32_t qcs_pair;

QCS_INLINE qcs_value qcs_shifted(qcs_value value, unsigned right)
{
    return (qcs_value)((int32_t)value >> right);
}

/* value * factor / 2^16, rounded down. The factor must fit an int16. */
QCS_INLINE qcs_value qcs_times(qcs_value value, int32_t factor)
{
#if QCS_HAS_DSP
    __asm__("smulwb %0, %1, %2" : "=r"(value) : "r"(value), "r"(factor));
    return value;
#elif defined(__AVR__) || (defined(__thumb__) && !defined(__thumb2__))
    return (qcs_value)(((int32_t)value >> 16) * factor) + (qcs_value)(((int32_t)(value & 0xFFFF) * factor) >> 16);
#else
    return (qcs_value)(((int64_t)(int32_t)value * (factor * 65536)) >> 32);
#endif
}

QCS_INLINE qcs_value qcs_add_times(qcs_value sum, qcs_value value, int32_t factor)
{
#if QCS_HAS_DSP
    __asm__("smlawb %0, %1, %2, %3" : "=r"(sum) : "r"(value), "r"(factor), "r"(sum));
    return sum;
#else
    return sum + qcs_times(value, factor);
#endif
}

/* As qcs_size, which a compiler makes a cycle longer. */
QCS_INLINE uint32_t qcs_quick_size(int32_t value)
{
#if QCS_HAS_DSP
    uint32_t size;
    __asm__("eor %0, %1, %1, asr #31\n\tsub %0, %0, %1, asr #31" : "=&r"(size) : "r"(value));
    return size;
#else
    return qcs_size(value);
#endif
}

/* The halves of a pair as factors. The DSP instructions take the low one as it is. */
QCS_INLINE int32_t qcs_low(qcs_pair pair)
{
    return QCS_HAS_DSP ? pair : (int16_t)pair;
}

QCS_INLINE qcs_value qcs_add_times_high(qcs_value sum, qcs_value value, qcs_pair pair)
{
#if QCS_HAS_DSP
    __asm__("smlawt %0, %1, %2, %3" : "=r"(sum) : "r"(value), "r"(pair), "r"(sum));
    return sum;
#else
    return sum + qcs_times(value, pair >> 16);
#endif
}

QCS_INLINE qcs_value qcs_times_high(qcs_value value, qcs_pair pair)
{
#if QCS_HAS_DSP
    __asm__("smulwt %0, %1, %2" : "=r"(value) : "r"(value), "r"(pair));
    return value;
#else
    return qcs_times(value, pair >> 16);
#endif
}

/* 2^(14 + n / 64) */
static const int16_t qcs_mantissas[QCS_OCTAVE] QCS_ROM = {
    16384, 16562, 16743, 16925, 17109, 17296, 17484, 17674, 17867, 18061, 18258, 18457, 18658, 18861, 19066, 19274,
    19484, 19696, 19911, 20127, 20347, 20568, 20792, 21019, 21247, 21479, 21713, 21949, 22188, 22430, 22674, 22921,
    23170, 23423, 23678, 23936, 24196, 24460, 24726, 24995, 25268, 25543, 25821, 26102, 26386, 26674, 26964, 27258,
    27554, 27855, 28158, 28464, 28774, 29088, 29405, 29725, 30048, 30376, 30706, 31041, 31379, 31720, 32066, 32415};

/* A power of two to 14 bits, ready to multiply by. */
typedef struct {
    unsigned left, right;
    int32_t mantissa;
    qcs_value half;
} qcs_factor;

QCS_INLINE qcs_factor qcs_factor_of(int exponent)
{
    const int whole = (exponent >> 6) + 2;
    QCS_ASSERT(whole > -32 && whole < 32);
    qcs_factor factor;
    factor.left = whole > 0 ? (unsigned)whole : 0;
    factor.right = whole < 0 ? (unsigned)-whole : 0;
    factor.mantissa = qcs_rom16(qcs_mantissas + ((unsigned)exponent & 63));
    factor.half = (UINT32_C(1) << factor.right) >> 1;
    return factor;
}

QCS_INLINE qcs_value qcs_scale(qcs_value value, const qcs_factor *factor)
{
#ifdef __GNUC__
    if (__builtin_constant_p(factor->right) && !factor->right) {
        return qcs_times(value << factor->left, factor->mantissa);
    }
#endif
    return qcs_shifted(qcs_add_times(factor->half, value << factor->left, factor->mantissa), factor->right);
}

/* About 16 log2(1 + value / 16), for values under 2^31. */
QCS_INLINE uint32_t qcs_compand(uint32_t value)
{
    QCS_ASSERT(value <= INT32_MAX);
    const unsigned shift = qcs_bit_length(value + 16) - 5;
    return 16 * shift + ((value + 16) >> shift) - 16;
}

QCS_INLINE uint32_t qcs_expand(uint32_t code)
{
    QCS_ASSERT(code <= UINT8_MAX);
    return ((16 + (code & 15)) << (code >> 4)) - 16;
}

/* The same two for a loop over many. A float's bits are such a code, and SSE2 converts four at once, exactly. */
#if QCS_HAS_SSE2

#define QCS_CODE_OF_16 (131u << 4) /* the float 16, less its 19 lowest bits */

QCS_INLINE uint32_t qcs_compand_each(uint32_t value)
{
    QCS_ASSERT(value + 16 < (UINT32_C(1) << 24));
    const float raised = (float)(int32_t)(value + 16);
    uint32_t bits;
    __builtin_memcpy(&bits, &raised, sizeof bits);
    return (bits >> 19) - QCS_CODE_OF_16;
}

QCS_INLINE uint32_t qcs_expand_each(uint32_t code)
{
    const uint32_t bits = (code + QCS_CODE_OF_16) << 19;
    float raised;
    __builtin_memcpy(&raised, &bits, sizeof raised);
    return (uint32_t)(int32_t)raised - 16;
}

#else

#define qcs_compand_each qcs_compand
#define qcs_expand_each qcs_expand

#endif

#endif
