/* The decoder: packets in, rows out. Twin of Decoder in qcs_embed/reference/decoder.py.
 * The file that includes this one defines qcs_stream, qcs_scratch, qcs_job and the model. */
#ifndef QCS_GATEWAY_H
#define QCS_GATEWAY_H

#include "qcs_track.h"
#if QCS_VARIABLE_RATE
#include "qcs_read_variable.h"
#else
#include "qcs_read_fixed.h"
#endif

#define QCS_MAX_ROWS ((size_t)QCS_MAX_FRAMES * QCS_HOP)

typedef struct {
    const uint8_t *body;
    size_t length;
    unsigned position, part;
    int is_long;
} qcs_packet;

static inline qcs_result qcs_nothing(qcs_status status, unsigned events)
{
    const qcs_result result = {status, events, 0, 0};
    return result;
}

/* The stream changes only if the whole body is well formed. */
static inline qcs_result qcs_decode_body(qcs_stream *stream, qcs_packet packet, qcs_output output, unsigned events)
{
    qcs_track *track = &stream->track;
    qcs_result result = qcs_nothing(QCS_OK, events);
    const int ends = (packet.part & QCS_ENDS_STREAM) != 0;
    unsigned last_rows = QCS_HOP;
    if (ends) {
        if (packet.length < 2)
            return qcs_nothing(QCS_ERR_PACKET, 0);
        packet.length -= 2;
        last_rows = 256u * packet.body[packet.length] + packet.body[packet.length + 1];
    }
    const unsigned located = qcs_locate(track->expected, packet.position, &result.lost_rows);
    output.filling = qcs_filling(packet.position);
    output.has_history = track->has_history && !located;
    output.unsure = !located ? track->unsure : packet.position ? QCS_DELAY : 0;
    qcs_copy(output.scratch->history, stream->history, QCS_COUNT(stream->history));
    if (!last_rows || last_rows > QCS_HOP || !qcs_read_body(&output, packet.body, packet.length, packet.is_long) ||
        (!output.frames && !ends) || (output.frames <= output.filling && last_rows < QCS_HOP))
        return qcs_nothing(QCS_ERR_PACKET, 0);
    qcs_copy(stream->history, output.scratch->history, QCS_COUNT(stream->history));
    track->has_history = (uint8_t)output.has_history;
    track->unsure = (uint8_t)(output.unsure > output.frames ? output.unsure - output.frames : 0);
    track->expected = ends ? 0 : qcs_advance(packet.position, output.frames);
    result.events |= located | (ends ? QCS_END : 0);
    if (output.frames > output.filling)
        result.rows = (uint32_t)(output.frames - output.filling - 1) * QCS_HOP + last_rows;
    return result;
}

static inline qcs_result qcs_receive(qcs_stream *stream, const uint8_t *bytes, size_t length, qcs_output output)
{
    if (length <= QCS_HEADER_BYTES || length > QCS_PACKET_MAX)
        return qcs_nothing(QCS_ERR_PACKET, 0);
    const uint32_t header = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
    if (header >> 14 != QCS_TAG)
        return qcs_nothing(QCS_ERR_MODEL, 0);
    qcs_packet packet = {bytes + QCS_HEADER_BYTES, length - QCS_HEADER_BYTES, header % QCS_POSITIONS, QCS_LAST_PART,
                         (header & QCS_LONG) != 0};
    if (packet.is_long)
        packet.part = packet.body[--packet.length];

    qcs_track *track = &stream->track;
    const uint32_t fingerprint = qcs_fingerprint(bytes, length);
    const unsigned number = packet.part % QCS_PART_NUMBERS;
    const int continues = number && number == track->next_part && packet.position == track->part_position;
    const int in_turn = continues || !(number || track->next_part || packet.position != track->expected);
    if (!in_turn && qcs_seen(track, fingerprint))
        return qcs_nothing(QCS_OK, QCS_DUPLICATE);
    qcs_result result = qcs_nothing(QCS_OK, !continues && (number || track->next_part) ? QCS_PART_LOST : 0);
    track->next_part = 0;
    if (number && !continues)
        return result;

    if (continues || !(packet.part & QCS_LAST_PART)) {
        size_t held = continues ? track->part_bytes : 0;
        if (held + packet.length > sizeof stream->parts)
            return qcs_nothing(QCS_ERR_PACKET, 0);
        for (size_t n = 0; n < packet.length; n++)
            stream->parts[held++] = packet.body[n];
        track->part_bytes = (uint16_t)held;
        packet.body = stream->parts;
        packet.length = held;
    }
    if (packet.part & QCS_LAST_PART) {
        result = qcs_decode_body(stream, packet, output, result.events);
    } else {
        track->part_position = (uint16_t)packet.position;
        track->next_part = qcs_next_part(number);
    }
    if (result.status == QCS_OK)
        qcs_note(track, fingerprint);
    return result;
}

static inline void qcs_scratch_init(qcs_scratch *scratch)
{
    qcs_clear(scratch, sizeof *scratch);
    scratch->kernel = (unsigned)qcs_best_kernel();
}

static size_t qcs_decode_jobs(qcs_scratch *scratch, qcs_job *jobs, size_t count, int16_t *samples, uint8_t *marks,
                              size_t capacity)
{
    size_t done = 0;
    for (size_t row = 0; done < count && capacity - row >= QCS_MAX_ROWS; done++) {
        const qcs_output output = {scratch, samples + row * QCS_CHANNELS, marks + row, 0, 0, 0, 0};
        jobs[done].result = qcs_receive(jobs[done].stream, jobs[done].packet, jobs[done].length, output);
        row += jobs[done].result.rows;
    }
    qcs_drain(scratch);
    return done;
}

static inline qcs_result qcs_decode_one(qcs_stream *stream, qcs_scratch *scratch, const uint8_t *packet, size_t length,
                                        int16_t *samples, uint8_t *marks, size_t capacity)
{
    qcs_job job = {stream, packet, length, {QCS_ERR_SIZE, 0, 0, 0}};
    qcs_decode_jobs(scratch, &job, 1, samples, marks, capacity);
    return job.result;
}

#endif
