/* From a channel's coefficients to its levels. Twin of Quantizer.quantize in qcs_embed/codec/transform/quantizers.py.
 */
#ifndef QCS_QUANTIZER_H
#define QCS_QUANTIZER_H

#if QCS_TRELLIS
#include "qcs_trellis.h"
#else
#include "qcs_rounding.h"
#endif

QCS_INLINE int qcs_is_quiet(const qcs_value *values, size_t stride, uint32_t limit)
{
    QCS_UNROLL_BY(8)
    for (size_t n = 0; n < QCS_GROUP; n++)
        if (values[n * stride] + (limit - 1) >= 2 * limit - 1)
            return 0;
    return 1;
}

/* `group` has the values of the coefficients from `first` on. */
static void qcs_quantize_group(qcs_search *search, qcs_scaled_group *group, qcs_level *levels, qcs_value *values,
                               unsigned first)
{
    uint32_t sum = 0;
    QCS_UNROLL_BY(8)
    for (unsigned n = 0; n < QCS_GROUP; n++)
        sum += group->small[n] = qcs_at_most(qcs_size(group->values[n]), 16 * QCS_ONE);
    group->sum_before = first ? group->sum : sum;
    group->sum = sum;
    for (unsigned n = 0, coefficient = first; n < QCS_GROUP; n++, coefficient++) {
        if (coefficient < QCS_COARSE)
            levels[coefficient] = qcs_nearest(group->values[n]);
        else
            qcs_search_level(search, group, n, levels + coefficient,
                             values + qcs_place_of(coefficient, qcs_band(coefficient)));
    }
}

/* Spoils the coefficients. */
static inline void qcs_quantize_channel(qcs_frame *frame, size_t channel)
{
    qcs_level *levels = frame->levels.at + channel * QCS_HOP;
    qcs_value *values = frame->work + channel * QCS_HOP;
    qcs_search search;
    qcs_scaled_group group;
    unsigned coefficient = 0;
    qcs_search_start(&search);
    for (unsigned band = 0; band < QCS_FIRST_WHOLE_BAND; band++) {
        const qcs_factor factor = qcs_factor_of(qcs_rom16(qcs_band_exponents + band));
        for (; coefficient < 1u << band; coefficient++)
            group.values[coefficient] = (int32_t)qcs_scale(values[qcs_place_of(coefficient, band)], &factor);
    }
    qcs_quantize_group(&search, &group, levels, values, 0);
    for (unsigned band = QCS_FIRST_WHOLE_BAND; band < QCS_BANDS; band++) {
        const int exponent = qcs_rom16(qcs_band_exponents + band);
        const qcs_factor factor = qcs_factor_of(exponent), inverse = qcs_factor_of(-exponent);
        const uint32_t limit = qcs_scale(QCS_QUIET, &inverse);
        const size_t stride = qcs_stride(band);
        size_t place = qcs_place_of(coefficient, band);
        for (; coefficient < 1u << band; coefficient += QCS_GROUP, place += QCS_GROUP * stride) {
            if (qcs_is_quiet(values + place, stride, limit)) {
                qcs_clear_group(frame, channel * QCS_HOP + coefficient);
                group.sum = 0;
                continue;
            }
            for (size_t n = 0; n < QCS_GROUP; n++)
                group.values[n] = (int32_t)qcs_scale(values[place + n * stride], &factor);
            qcs_quantize_group(&search, &group, levels, values, coefficient);
        }
    }
    qcs_search_end(&search, frame, channel);
}

#endif
