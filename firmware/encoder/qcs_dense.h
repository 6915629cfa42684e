/* Runs layers on one window. */
#ifndef QCS_DENSE_H
#define QCS_DENSE_H

#include "qcs_layer.h"

/* Applies `count` layers in turn to `memory`, which is 4-byte aligned. */
static inline void qcs_run(const qcs_layer *layers, unsigned count, int16_t *memory)
{
    for (; count; count--)
        qcs_dense(layers++, memory);
}

#endif
