/* DecNet reads the code words as they are. Twin of qcs_embed/codec/network/networks.py. */
#ifndef QCS_DECODER_INPUT_H
#define QCS_DECODER_INPUT_H

#include "qcs_network.h"

QCS_STATIC_ASSERT(a_cell_for_each_latent, QCS_CODES == QCS_LATENTS);

static inline void qcs_decoder_input(const int16_t *indices, int16_t *cells)
{
    qcs_code_words(indices, cells);
}

#endif
