/* From a frame's indices to DecNet's input. Twin of code_words in qcs_embed/reference/frames.py. */
#ifndef QCS_CODE_WORDS_H
#define QCS_CODE_WORDS_H

#include "qcs_format.h"

static inline void qcs_code_words(const int16_t *indices, int16_t *codes)
{
#if QCS_VARIABLE_RATE
    for (unsigned latent = 0; latent < QCS_LATENTS; latent++)
        codes[latent] = (int16_t)(indices[latent] * (1 << QCS_STEP_SHIFT));
#elif QCS_ATOMS
    qcs_clear(codes, QCS_CODES * sizeof *codes);
    for (unsigned atom = 0; atom < QCS_ATOMS; atom++) {
        int16_t *cell = codes + qcs_rom16(qcs_codebooks[1] + indices[QCS_ATOMS + atom]);
        *cell = qcs_saturate((int32_t)*cell + qcs_rom16(qcs_codebooks[0] + indices[atom]));
    }
#else
    for (unsigned group = 0; group < QCS_COUNT(qcs_groups); group++)
        for (unsigned left = qcs_groups[group].count; left; left--)
            *codes++ = qcs_rom16(qcs_codebooks[group] + *indices++);
#endif
}

#endif
