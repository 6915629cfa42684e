/* The code that stands for a boot and a row in a short header. Twin of qcs_embed/model/header.py. */
#ifndef QCS_PLACE_CODE_H
#define QCS_PLACE_CODE_H

#include "qcs_format.h"

/* Each other's inverse, modulo 2^32. */
#define QCS_SCRAMBLE UINT32_C(0x9E3779B1)
#define QCS_UNSCRAMBLE UINT32_C(0x0E8B2F51)
#define QCS_NARROW_BITS 16u
#define QCS_WIDE_BITS 28u

static inline unsigned qcs_code_bits(unsigned form)
{
    return form == QCS_NARROW ? QCS_NARROW_BITS : QCS_WIDE_BITS;
}

static inline uint32_t qcs_place_key(unsigned form, uint32_t boot, uint64_t row)
{
    const uint64_t window = row / QCS_HOP;
    const uint64_t lap = form == QCS_NARROW ? window >> QCS_NARROW_BITS : window >> QCS_WIDE_BITS;
    return qcs_mix(qcs_mix(qcs_mix(1, boot), (uint32_t)(row % QCS_HOP)), (uint32_t)lap);
}

static inline uint32_t qcs_place_code(unsigned form, uint32_t boot, uint64_t row)
{
    const unsigned bits = qcs_code_bits(form);
    const uint32_t key = qcs_place_key(form, boot, row), mask = (UINT32_C(1) << bits) - 1;
    uint32_t value = ((uint32_t)(row / QCS_HOP) + key) * QCS_SCRAMBLE & mask;
    value ^= value >> bits / 2;
    value = (value + qcs_mix(key, 1)) * QCS_SCRAMBLE & mask;
    return value ^ value >> bits / 2;
}

/* Undoes qcs_place_code, if the row has the phase and the lap of `nearby_row`. Otherwise the answer is random. */
static inline uint64_t qcs_row_of_code(unsigned form, uint32_t code, uint32_t boot, uint64_t nearby_row)
{
    const unsigned bits = qcs_code_bits(form);
    const uint32_t key = qcs_place_key(form, boot, nearby_row), mask = (UINT32_C(1) << bits) - 1;
    uint32_t value = code ^ code >> bits / 2;
    value = (value * QCS_UNSCRAMBLE - qcs_mix(key, 1)) & mask;
    value ^= value >> bits / 2;
    value = (value * QCS_UNSCRAMBLE - key) & mask;
    return ((nearby_row / QCS_HOP & ~(uint64_t)mask) + value) * QCS_HOP + nearby_row % QCS_HOP;
}

#endif
