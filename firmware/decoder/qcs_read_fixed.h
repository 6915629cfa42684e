/* A packet's body at fixed rate. Twin of read_fixed in qcs_embed/reference/bodies.py. */
#ifndef QCS_READ_FIXED_H
#define QCS_READ_FIXED_H

#include "qcs_output.h"

typedef struct {
    const uint8_t *bytes;
    uint32_t bits;
    unsigned count;
} qcs_bit_reader;

static inline unsigned qcs_take_bits(qcs_bit_reader *reader, unsigned count)
{
    for (; reader->count < count; reader->count += 8)
        reader->bits = reader->bits << 8 | *reader->bytes++;
    reader->count -= count;
    return reader->bits >> reader->count & ((1u << count) - 1);
}

/* Returns whether the body was well formed. */
static inline int qcs_read_body(qcs_output *output, const uint8_t *body, size_t length, int is_long)
{
    const size_t bits = QCS_WINDOW_BITS + (is_long ? 1u : 0u), windows = 8 * length / bits;
    if (windows > QCS_MAX_FRAMES || (windows * bits + 7) / 8 != length)
        return 0;
    for (size_t window = 0, flag = windows * QCS_WINDOW_BITS; window < windows; window++, flag++) {
        /* Started afresh and unrolled, so that with windows of whole bytes every shift is a constant. */
        qcs_bit_reader reader = {body + window * QCS_WINDOW_BITS / 8, 0, 0};
        int16_t indices[QCS_LATENTS], *index = indices;
        qcs_take_bits(&reader, (unsigned)(window * QCS_WINDOW_BITS % 8));
        QCS_UNROLL
        for (unsigned group = 0; group < QCS_COUNT(qcs_groups); group++) {
            QCS_UNROLL
            for (unsigned left = qcs_groups[group].count; left; left--) {
                const unsigned value = qcs_take_bits(&reader, qcs_groups[group].bits);
                if (value >= qcs_groups[group].levels)
                    return 0;
                *index++ = (int16_t)value;
            }
        }
        qcs_queue(output, indices, is_long && (body[flag / 8] >> (7 - flag % 8) & 1));
    }
    return 1;
}

#endif
