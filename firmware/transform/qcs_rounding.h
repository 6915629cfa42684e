/* Rounds each size down or up, whichever costs less. Twin of Rounding in qcs_embed/codec/transform/quantizers.py. */
#ifndef QCS_ROUNDING_H
#define QCS_ROUNDING_H

#include "qcs_level_costs.h"

typedef char qcs_search; /* there is nothing to carry from one group to the next */

QCS_INLINE void qcs_search_start(qcs_search *search)
{
    *search = 0;
}

QCS_INLINE void qcs_search_level(qcs_search *search, const qcs_scaled_group *group, unsigned n, qcs_level *level,
                                 qcs_value *spare)
{
    const uint32_t size = qcs_limited_size(group->values[n]);
    uint32_t chosen = size >> QCS_FRACTION;
    const int16_t *penalties = qcs_penalties_at(group, n);
    if (qcs_level_cost(size, chosen + 1, penalties + qcs_at_most(chosen + 1, QCS_PENALISED - 1)) <
        qcs_level_cost(size, chosen, penalties + qcs_at_most(chosen, QCS_PENALISED - 1)))
        chosen++;
    *level = qcs_signed_as(group->values[n], chosen);
    (void)search;
    (void)spare;
}

QCS_INLINE void qcs_search_end(const qcs_search *search, qcs_frame *frame, size_t channel)
{
    (void)search;
    (void)frame;
    (void)channel;
}

#endif
