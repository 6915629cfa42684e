/* What both quantizers weigh: a level's squared error, and a penalty for its bits. Twin of Quantizer in
 * qcs_embed/codec/transform/quantizers.py. */
#ifndef QCS_LEVEL_COSTS_H
#define QCS_LEVEL_COSTS_H

#include "qcs_bands.h"

#define QCS_ACTIVITIES 12u
#define QCS_PENALISED 9u
#define QCS_LARGEST_LEVEL (sizeof(qcs_level) == 2 ? UINT32_C(32767) : UINT32_C(1) << 19)

/* A group's coefficients in Q10 of their step. */
typedef struct {
    int32_t values[QCS_GROUP];
    uint32_t small[QCS_GROUP]; /* their sizes, as far as they count toward the activity */
    uint32_t sum, sum_before;  /* of those, here and in the group before */
} qcs_scaled_group;

QCS_INLINE uint32_t qcs_limited_size(int32_t value)
{
    return qcs_at_most(qcs_size(value), (QCS_LARGEST_LEVEL - 2) * QCS_ONE);
}

QCS_INLINE qcs_level qcs_signed_as(int32_t value, uint32_t level)
{
    return (qcs_level)(value < 0 ? -(int32_t)level : (int32_t)level);
}

QCS_INLINE qcs_level qcs_nearest(int32_t value)
{
    return qcs_signed_as(value, (qcs_limited_size(value) + QCS_ONE / 2) >> QCS_FRACTION);
}

QCS_INLINE const int16_t *qcs_penalties_at(const qcs_scaled_group *group, unsigned n)
{
    const uint32_t around = group->sum + group->sum_before - group->small[n] + group->small[n ^ 1];
    return qcs_penalties + qcs_at_most(qcs_compand(around >> 8) >> 3, QCS_ACTIVITIES - 1) * (QCS_PENALISED + 1);
}

QCS_INLINE uint32_t qcs_level_cost(uint32_t size, uint32_t level, const int16_t *penalty)
{
    const int32_t error = (int32_t)(size - (level << QCS_FRACTION)) >> (QCS_FRACTION - 6);
    return (uint32_t)(error * error + qcs_rom16(penalty));
}

#endif
