/* Gathers frames into packets. Twin of _Sender in qcs_embed/reference/encoder.py.
 * The caller's buffer holds room for a header, then the body. */
#ifndef QCS_SENDER_H
#define QCS_SENDER_H

#if QCS_VARIABLE_RATE
#include "qcs_write_variable.h"
#else
#include "qcs_write_fixed.h"
#endif

/* Sends a stretch of the body in place: the header goes over bytes that have been sent already. */
static void qcs_emit(const qcs_sender *sender, uint8_t *body, unsigned length, int is_long, unsigned part)
{
    const uint32_t header = (uint32_t)QCS_TAG << 14 | (is_long ? QCS_LONG : 0) | sender->position;
    uint8_t *packet = body - QCS_HEADER_BYTES;
    const uint8_t next = body[length];
    packet[0] = (uint8_t)(header >> 16);
    packet[1] = (uint8_t)(header >> 8);
    packet[2] = (uint8_t)header;
    body[length] = (uint8_t)part;
    sender->send(sender->user, packet, QCS_HEADER_BYTES + length + (is_long ? 1 : 0));
    body[length] = next;
}

/* `last_rows` is 0, unless the stream ends here with that many rows in its last frame. */
static void qcs_send_packet(qcs_sensor *sensor, unsigned last_rows)
{
    qcs_sender *sender = &sensor->sender;
    if (!sender->frames && !last_rows)
        return;
    const int is_long = last_rows || sender->flagged || !qcs_body_fits(sender, 0);
    qcs_body_finish(sensor, is_long);
    uint8_t *body = sender->body.bytes;
    unsigned length = sender->body.length, number = 0;
    if (last_rows) {
        body[length++] = (uint8_t)(last_rows >> 8);
        body[length++] = (uint8_t)last_rows;
    }
    for (const unsigned room = sender->size - QCS_HEADER_BYTES - 1; is_long && length > room; length -= room) {
        qcs_emit(sender, body, room, 1, number);
        number = qcs_next_part(number);
        body += room;
    }
    qcs_emit(sender, body, length, is_long, number | QCS_LAST_PART | (last_rows ? QCS_ENDS_STREAM : 0));
    sender->position = last_rows ? 0 : qcs_advance(sender->position, sender->frames);
    sender->frames = 0;
    qcs_body_open(sensor);
}

static inline void qcs_send_if_full(qcs_sensor *sensor)
{
    if (sensor->sender.frames >= sensor->sender.max_frames || qcs_body_full(&sensor->sender))
        qcs_send_packet(sensor, 0);
}

static inline void qcs_add_frame(qcs_sensor *sensor, int alarm, unsigned last_rows)
{
    while (!qcs_body_add(sensor, alarm, last_rows != 0))
        qcs_send_packet(sensor, 0);
    if (last_rows)
        qcs_send_packet(sensor, last_rows);
    else
        qcs_send_if_full(sensor);
}

/* For a stream whose last frame was added before anyone knew that it was the last. */
static inline void qcs_send_end(qcs_sensor *sensor)
{
    if (!qcs_body_fits(&sensor->sender, 1))
        qcs_send_packet(sensor, 0);
    qcs_send_packet(sensor, QCS_HOP);
}

#endif
