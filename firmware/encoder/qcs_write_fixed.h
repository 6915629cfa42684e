/* A packet's body at fixed rate. Twin of FixedBody in qcs_embed/reference/bodies.py. */
#ifndef QCS_WRITE_FIXED_H
#define QCS_WRITE_FIXED_H

#include "qcs_format.h"

static inline void qcs_put_bits(qcs_writer *writer, unsigned value, unsigned count)
{
    writer->low = writer->low << count | value;
    for (writer->range += count; writer->range >= 8; writer->range -= 8)
        writer->bytes[writer->length++] = (uint8_t)(writer->low >> (writer->range - 8));
}

static void qcs_body_open(qcs_sensor *sensor)
{
    sensor->sender.body.low = sensor->sender.body.range = sensor->sender.body.length = 0;
    sensor->sender.flagged = 0;
    qcs_clear(sensor->flags, sizeof sensor->flags);
}

static inline int qcs_windows_fit(const qcs_sender *sender, unsigned windows, int flagged, int ends)
{
    const unsigned is_long = flagged || ends;
    const uint32_t bits = (uint32_t)windows * (QCS_WINDOW_BITS + is_long);
    return QCS_HEADER_BYTES + (bits + 7) / 8 + (ends ? 2 : 0) + is_long <= sender->size;
}

static inline int qcs_body_fits(const qcs_sender *sender, int ends)
{
    return qcs_windows_fit(sender, sender->frames, sender->flagged, ends);
}

/* Whether there is no use in waiting for the next window. */
static inline int qcs_body_full(const qcs_sender *sender)
{
    return !qcs_windows_fit(sender, sender->frames + 1u, 0, 0) || !qcs_body_fits(sender, 0);
}

/* Adds the sensor's frame, unless that overfills a packet which holds others. Returns whether it did. */
static inline int qcs_body_add(qcs_sensor *sensor, int alarm, int ends)
{
    qcs_sender *sender = &sensor->sender;
    if (sender->frames && !qcs_windows_fit(sender, sender->frames + 1u, sender->flagged || alarm, ends))
        return 0;
    qcs_writer writer = sender->body; /* a copy stays in registers, which stores of bytes cannot alias */
    const int16_t *index = sensor->indices;
    for (unsigned group = 0; group < QCS_COUNT(qcs_groups); group++)
        for (unsigned left = qcs_groups[group].count; left; left--)
            qcs_put_bits(&writer, (unsigned)*index++, qcs_groups[group].bits);
    qcs_put_bits(&writer, 0, QCS_PADDING_BITS);
    sender->body = writer;
    if (alarm) {
        sensor->flags[sender->frames / 8] |= (uint8_t)(1u << sender->frames % 8);
        sender->flagged = 1;
    }
    sender->frames++;
    return 1;
}

static void qcs_body_finish(qcs_sensor *sensor, int is_long)
{
    qcs_writer *writer = &sensor->sender.body;
    for (unsigned frame = 0; is_long && frame < sensor->sender.frames; frame++)
        qcs_put_bits(writer, sensor->flags[frame / 8] >> frame % 8 & 1, 1);
    qcs_put_bits(writer, 0, (unsigned)(8 - writer->range) % 8);
}

#endif
