/* Runs layers on a batch of windows. */
#ifndef QCS_LANES_H
#define QCS_LANES_H

#include "qcs_layer.h"

#define QCS_LANES 32

typedef uint8_t qcs_kernel;

static inline qcs_kernel qcs_best_kernel(void)
{
    return 0;
}

static inline void qcs_run_lanes(qcs_kernel kernel, const qcs_layer *layers, unsigned count, int16_t *memory,
                                 size_t stride, unsigned lanes)
{
    (void)kernel;
    for (; count; count--, layers++)
        for (unsigned lane = 0; lane < lanes; lane++)
            qcs_dense(layers, memory + lane * stride);
}

#endif
