/* The latents are what EncNet gives. Twin of qcs_embed/codec/network/networks.py. */
#ifndef QCS_LATENTS_H
#define QCS_LATENTS_H

#include "qcs_network_stages.h"

static inline const int16_t *qcs_latents(qcs_chain *chain)
{
    return chain->analysis + QCS_ENCODER_RESULT;
}

#endif
