/* Rounds each size down or up, whichever costs less. Twin of Rounding in qcs_embed/codec/transform/quantizers.py. */
#ifndef QCS_ROUNDING_H
#define QCS_ROUNDING_H

#include "qcs_bands.h"

typedef char qcs_search; /* there is nothing to carry from one group to the next */

QCS_INLINE void qcs_search_start(qcs_search *search)
{
    *search = 0;
}

/* Of a group's scaled values, from `skipped` on. */
QCS_INLINE void qcs_search_group(qcs_search *search, const qcs_value *values, qcs_level *levels, unsigned skipped,
                                 unsigned activity)
{
    const uint32_t to_one = (uint32_t)qcs_rom16(qcs_roundings[activity]),
                   to_more = (uint32_t)qcs_rom16(qcs_roundings[activity] + 1);
    for (unsigned n = skipped; n < QCS_GROUP; n++) {
        const uint32_t size = qcs_size((int32_t)values[n]);
        levels[n] = qcs_signed_as(values[n], (size + (size < QCS_ONE ? to_one : to_more)) >> QCS_FRACTION);
    }
    (void)search;
}

QCS_INLINE void qcs_search_end(const qcs_search *search, const qcs_value *values, qcs_level *levels)
{
    (void)search;
    (void)values;
    (void)levels;
}

#endif
