/* Logarithms, and the change between codes and units. Twin of qcs_embed/codec/look_back/scales.py.
 *
 * A quantizer step is 2^(exponent / 32) codes, and QCS_STEP units. Bits and logarithms are in sixteenths. */
#ifndef QCS_LOOK_SCALES_H
#define QCS_LOOK_SCALES_H

#include "qcs_data.h"
#include "qcs_format.h"

#define QCS_STEP (INT32_C(1) << QCS_PRECISION)
#define QCS_BIT 16
#define QCS_LOOK_OCTAVE 32
#define QCS_MANTISSA_BITS 13

/* A sensor's compiler unrolls this chain's many short loops, which saves an eighth of the cycles for 6 kB. Where flash
 * is short, functions with loops are built for size, and only the loops over rows are unrolled. */
#if QCS_SAVES_FLASH && QCS_WRITES && defined(__GNUC__) && !defined(__x86_64__) && !defined(__aarch64__)
#define QCS_LOOPING __attribute__((cold))
#else
#define QCS_LOOPING
#endif
#define QCS_EACH_ROW QCS_UNROLL_BY(4)

typedef struct {
    int32_t factor, half;
    int shift;
} qcs_unit_scale;

/* The place of the highest one; `value` is not 0. */
static inline int qcs_top_bit(uint32_t value)
{
    QCS_ASSERT(value != 0);
    return (int)qcs_bit_length(value | 1) - 1;
}

/* `value` is not 0. */
static inline int32_t qcs_log2(uint32_t value)
{
    const int top = qcs_top_bit(value);
    return QCS_BIT * top + qcs_rom16(qcs_logarithms + (((value << (31 - top)) >> 26) & 31));
}

/* log2(1 + steps), for a size in units. */
static inline int16_t qcs_log_steps(int32_t units)
{
    return (int16_t)(qcs_log2((uint32_t)(units + QCS_STEP)) - QCS_BIT * QCS_PRECISION);
}

/* The factor 2^(exponent / 32), for values under 2^17 in size. */
static inline qcs_unit_scale qcs_scale_of(int exponent)
{
    qcs_unit_scale scale;
    scale.factor = qcs_rom16(qcs_look_mantissas + (exponent & (QCS_LOOK_OCTAVE - 1)));
    scale.shift = QCS_MANTISSA_BITS - (exponent >> 5);
    QCS_ASSERT(scale.shift >= 0 && scale.shift < 31);
    scale.half = (INT32_C(1) << scale.shift) >> 1;
    return scale;
}

static inline qcs_unit_scale qcs_scale_to_units(int exponent)
{
    return qcs_scale_of(QCS_LOOK_OCTAVE * QCS_PRECISION - exponent);
}

static inline qcs_unit_scale qcs_scale_to_codes(int exponent)
{
    return qcs_scale_of(exponent - QCS_LOOK_OCTAVE * QCS_PRECISION);
}

static inline int32_t qcs_scaled(qcs_unit_scale scale, int32_t value)
{
    return (value * scale.factor + scale.half) >> scale.shift;
}

/* For a sum of sizes, which is capped first. */
static inline int32_t qcs_scaled_sum(qcs_unit_scale scale, int32_t sum)
{
    return qcs_scaled(scale, sum < 65535 ? sum : 65535);
}

#endif
