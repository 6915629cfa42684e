/* From latents to indices. Twin of indices_of in qcs_embed/reference/frames.py. */
#ifndef QCS_QUANTIZE_H
#define QCS_QUANTIZE_H

#include "qcs_format.h"

/* The two arrays may be one. */
static inline void qcs_quantize(const int16_t *latents, int16_t *indices)
{
#if QCS_VARIABLE_RATE
    for (unsigned n = 0; n < QCS_LATENTS; n++)
        indices[n] = (int16_t)(latents[n] >> QCS_STEP_SHIFT);
#else
    for (unsigned group = 0; group < QCS_COUNT(qcs_groups); group++) {
        for (unsigned left = qcs_groups[group].count; left; left--) {
            /* A binary search whose length depends on the model alone, so that the compiler can unroll it. */
            const int16_t latent = *latents++, *first = qcs_thresholds[group];
            for (unsigned levels = qcs_groups[group].levels; levels > 1; levels -= levels / 2)
                if (qcs_rom16(first + levels / 2 - 1) <= latent)
                    first += levels / 2;
            *indices++ = (int16_t)(first - qcs_thresholds[group]);
        }
    }
#endif
}

#endif
