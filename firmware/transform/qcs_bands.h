/* Coefficients in octave bands and groups of eight, and their return from levels.
 * Twin of Quantizer.restore in qcs_embed/codec/transform/quantizers.py. */
#ifndef QCS_BANDS_H
#define QCS_BANDS_H

#if QCS_SPAN == 1
#include "qcs_wavelet.h"
#else
#include "qcs_mdct.h"
#endif

#define QCS_GROUP 8u
#define QCS_GROUPS (QCS_HOP / QCS_GROUP)
#define QCS_FIRST_WHOLE_BAND 4u /* the bands before it share the first group */
#define QCS_BANDS (sizeof qcs_band_exponents / sizeof *qcs_band_exponents)

/* Levels are tested and cleared a word at a time. */
#define QCS_LEVELS_PER_WORD (sizeof(uint32_t) / sizeof(qcs_level))

QCS_INLINE unsigned qcs_band(unsigned coefficient)
{
    return qcs_width(2 * coefficient + 1) - 1;
}

QCS_INLINE int qcs_any_level(const qcs_frame *frame, size_t first, size_t count)
{
    const uint32_t *words = frame->levels.words + first / QCS_LEVELS_PER_WORD;
    uint32_t any = 0;
    QCS_UNROLL_BY(8)
    for (size_t word = 0; word < count / QCS_LEVELS_PER_WORD; word++)
        any |= words[word];
    return any != 0;
}

QCS_INLINE void qcs_clear_group(qcs_frame *frame, size_t first)
{
    QCS_UNROLL_BY(8)
    for (size_t word = 0; word < QCS_GROUP / QCS_LEVELS_PER_WORD; word++)
        frame->levels.words[first / QCS_LEVELS_PER_WORD + word] = 0;
}

QCS_INLINE qcs_value qcs_restored(int32_t level, int coarse, const qcs_factor *factor)
{
    const int32_t centre = coarse ? 0 : qcs_rom16(qcs_centres + qcs_between(level, -3, 3) + 3);
    return qcs_scale(((qcs_value)level << QCS_FRACTION) + (qcs_value)centre, factor);
}

static inline void qcs_restore(qcs_frame *frame, size_t channel)
{
    const qcs_level *levels = frame->levels.at + channel * QCS_HOP;
    qcs_value *values = frame->work + channel * QCS_HOP;
    unsigned coefficient = 0;
    for (unsigned band = 0; band < QCS_BANDS; band++) {
        const qcs_factor factor = qcs_factor_of(-qcs_rom16(qcs_band_exponents + band));
        const size_t stride = qcs_stride(band);
        const int coarse = coefficient < QCS_COARSE;
        size_t place = qcs_place_of(coefficient, band);
        for (; band < QCS_FIRST_WHOLE_BAND && coefficient < 1u << band; coefficient++, place += stride)
            values[place] = qcs_restored(levels[coefficient], coarse, &factor);
        for (; coefficient < 1u << band; coefficient += QCS_GROUP, place += QCS_GROUP * stride) {
            if (qcs_any_level(frame, channel * QCS_HOP + coefficient, QCS_GROUP)) {
                for (size_t n = 0; n < QCS_GROUP; n++)
                    values[place + n * stride] = qcs_restored(levels[coefficient + n], coarse, &factor);
            } else {
                QCS_UNROLL_BY(8)
                for (size_t n = 0; n < QCS_GROUP; n++)
                    values[place + n * stride] = 0;
            }
        }
    }
}

#endif
