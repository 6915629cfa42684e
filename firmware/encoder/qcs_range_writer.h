/* The writing half of the range coder; it never divides. Twin of qcs_embed/reference/rangecoder.py.
 * Bytes past the capacity are counted but not kept: such a frame is taken back anyway. */
#ifndef QCS_RANGE_WRITER_H
#define QCS_RANGE_WRITER_H

#include "qcs_prior.h"

static inline void qcs_put_byte(qcs_writer *writer, uint32_t byte)
{
    if (writer->length < writer->capacity)
        writer->bytes[writer->length] = (uint8_t)byte;
    writer->length++;
}

static inline void qcs_raise(qcs_writer *writer, uint32_t amount)
{
    writer->low += amount;
    if (writer->low < amount && writer->length <= writer->capacity)
        for (unsigned at = writer->length; at && !++writer->bytes[at - 1]; at--) {
        }
}

static void qcs_put(qcs_writer *writer, uint32_t start, uint32_t size)
{
    const uint32_t unit = writer->range >> 15;
    qcs_raise(writer, unit * start);
    for (writer->range = unit * size; writer->range < QCS_SMALLEST_RANGE; writer->range <<= 8) {
        qcs_put_byte(writer, writer->low >> 24);
        writer->low <<= 8;
    }
}

static inline void qcs_put_bits(qcs_writer *writer, uint32_t value, unsigned count)
{
    qcs_put(writer, value << (15 - count), QCS_TOTAL >> count);
}

static inline void qcs_put_rare(qcs_writer *writer, int happened, unsigned odds)
{
    const uint32_t rare = QCS_TOTAL >> odds;
    qcs_put(writer, happened ? QCS_TOTAL - rare : 0, happened ? rare : QCS_TOTAL - rare);
}

QCS_INLINE void qcs_put_value(qcs_writer *writer, const qcs_mixture *mixture, int32_t value)
{
    const uint32_t start = qcs_below(mixture, value), size = qcs_below(mixture, value + 1) - start;
    if (size) {
        qcs_put(writer, start, size);
    } else {
        qcs_put(writer, QCS_ESCAPE, 1);
        qcs_put_bits(writer, (uint32_t)(value + QCS_VALUE_LIMIT) >> 9, 9);
        qcs_put_bits(writer, (uint32_t)(value + QCS_VALUE_LIMIT) & 511, 9);
    }
}

/* The reader pads with zeros, so one more byte is always enough, and sometimes none. */
static void qcs_finish(qcs_writer *writer)
{
    const uint32_t to_whole = 0 - writer->low;
    if (writer->length && to_whole < writer->range) {
        qcs_raise(writer, to_whole);
    } else {
        qcs_raise(writer, to_whole % QCS_SMALLEST_RANGE);
        qcs_put_byte(writer, writer->low >> 24);
    }
}

#endif
