/* The reading half of the range coder. Twin of qcs_embed/reference/rangecoder.py.
 * On bytes that no encoder writes it sets `malformed`, and stays safe to call. */
#ifndef QCS_RANGE_READER_H
#define QCS_RANGE_READER_H

#include "qcs_prior.h"

typedef struct {
    const uint8_t *bytes;
    size_t size, length; /* length: the bytes that the writer had put out at this point */
    uint32_t offset, range;
    int malformed;
} qcs_reader;

static inline uint32_t qcs_byte_at(const qcs_reader *reader, size_t place)
{
    return place < reader->size ? reader->bytes[place] : 0;
}

static inline qcs_reader qcs_reader_of(const uint8_t *bytes, size_t size)
{
    qcs_reader reader = {bytes, size, 0, 0, UINT32_MAX, 0};
    for (size_t place = 0; place < 4; place++)
        reader.offset = reader.offset << 8 | qcs_byte_at(&reader, place);
    return reader;
}

static inline uint32_t qcs_peek(qcs_reader *reader)
{
    const uint32_t slot = reader->offset / (reader->range >> 15);
    reader->malformed |= slot >= QCS_TOTAL;
    return slot % QCS_TOTAL;
}

static inline void qcs_take(qcs_reader *reader, uint32_t start, uint32_t size)
{
    const uint32_t unit = reader->range >> 15;
    reader->offset -= unit * start;
    for (reader->range = unit * size; reader->range < QCS_SMALLEST_RANGE; reader->range <<= 8)
        reader->offset = reader->offset << 8 | qcs_byte_at(reader, 4 + reader->length++);
    reader->malformed |= reader->length > reader->size;
}

static inline uint32_t qcs_take_bits(qcs_reader *reader, unsigned count)
{
    const uint32_t value = qcs_peek(reader) >> (15 - count);
    qcs_take(reader, value << (15 - count), QCS_TOTAL >> count);
    return value;
}

static inline int qcs_take_rare(qcs_reader *reader, unsigned odds)
{
    const uint32_t rare = QCS_TOTAL >> odds;
    const int happened = qcs_peek(reader) >= QCS_TOTAL - rare;
    qcs_take(reader, happened ? QCS_TOTAL - rare : 0, happened ? rare : QCS_TOTAL - rare);
    return happened;
}

static inline int32_t qcs_take_value(qcs_reader *reader, const qcs_mixture *mixture)
{
    const uint32_t slot = qcs_peek(reader);
    if (slot == QCS_ESCAPE) {
        qcs_take(reader, QCS_ESCAPE, 1);
        const uint32_t high = qcs_take_bits(reader, 9);
        return (int32_t)(high << 9 | qcs_take_bits(reader, 9)) - QCS_VALUE_LIMIT;
    }
    /* Most values are the likeliest one. For the others, stride outward until the slot is passed, then bisect. */
    int32_t low = (mixture->mean[mixture->weight < QCS_TOTAL / 2] + (1 << QCS_STEP_SHIFT >> 1)) >> QCS_STEP_SHIFT;
    int32_t high = low + 1;
    uint32_t start = qcs_below(mixture, low), end = qcs_below(mixture, high);
    for (int32_t stride = 1; slot < start || slot >= end; stride *= 2) {
        if (stride > QCS_VALUE_LIMIT / 2) { /* the tables are flat long before this */
            reader->malformed = 1;
            return 0;
        }
        if (slot < start) {
            high = low;
            end = start;
            start = qcs_below(mixture, low -= stride);
        } else {
            low = high;
            start = end;
            end = qcs_below(mixture, high += stride);
        }
    }
    while (high - low > 1) {
        const int32_t middle = low + (high - low) / 2;
        const uint32_t below = qcs_below(mixture, middle);
        if (slot < below) {
            high = middle;
            end = below;
        } else {
            low = middle;
            start = below;
        }
    }
    qcs_take(reader, start, end - start);
    return low;
}

#endif
