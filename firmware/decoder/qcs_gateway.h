/* The decoder: packets in, rows out. Twin of qcs_embed/reference/decoder.py. */
#ifndef QCS_GATEWAY_H
#define QCS_GATEWAY_H

#include "qcs_output.h"
#include "qcs_track.h"

#define QCS_MAX_ROWS ((size_t)QCS_MAX_FRAMES * QCS_HOP)
#define QCS_WHOLE_BYTES (QCS_LONGEST_HEADER + (QCS_FRAME_BYTES > QCS_PACKET_MAX ? QCS_FRAME_BYTES : QCS_PACKET_MAX))

QCS_STATIC_ASSERT(room_for_all_parts, sizeof((qcs_stream *)0)->parts == QCS_WHOLE_BYTES);
QCS_STATIC_ASSERT(room_for_any_body, sizeof((qcs_scratch *)0)->body == QCS_WHOLE_BYTES);

/* The stream changes only if the packet is well formed. */
static qcs_result qcs_decode_whole(qcs_stream *stream, const uint8_t *bytes, size_t length, qcs_output output,
                                   qcs_place *place)
{
    qcs_receiver *receiver = &stream->receiver;
    qcs_bits bits = qcs_bits_of(bytes, length);
    qcs_header header;
    if (!qcs_read_header(&bits, &header))
        return qcs_nothing(QCS_ERR_PACKET, 0);
    const qcs_located located = qcs_locate(&receiver->track, &header);
    const uint32_t fingerprint = qcs_fingerprint(bytes, length);
    if (!located.in_turn && qcs_seen(receiver, fingerprint))
        return qcs_nothing(QCS_OK, QCS_DUPLICATE);

    const int ends = header.last_rows != QCS_GOES_ON;
    const unsigned last_rows = header.last_rows > 0 ? (unsigned)header.last_rows : QCS_HOP;
    const size_t body_bits = qcs_read_rest(&bits, output.scratch->body);
    qcs_open_output(&output, stream, header.position.age, located.in_turn);
    output.mark = located.events & QCS_NO_PLACE ? QCS_UNPLACED : 0;
    const int well_formed = header.last_rows ? qcs_read_body(&output, output.scratch->body, body_bits)
                                             : body_bits <= QCS_MOST_PADDING && !QCS_DELAY;
    if (!well_formed || !qcs_may_end(&output, last_rows))
        return qcs_nothing(QCS_ERR_PACKET, 0);

    qcs_result result = {QCS_OK, located.events | (ends ? QCS_END : 0), qcs_rows_of(&output, last_rows),
                         located.lost_rows};
    if (!(result.events & (QCS_NO_PLACE | QCS_LATE)))
        qcs_keep_overlap(&output, stream);
    if (receiver->next_part && result.events & QCS_GAP) {
        receiver->next_part = 0;
        result.events |= QCS_PART_LOST;
    }
    qcs_advance(&receiver->track, &header, &located, result.rows,
                ends ? 0 : qcs_age_after(header.position.age, output.frames));
    qcs_note(receiver, fingerprint);
    const qcs_place found = {located.position.row, header.skipped, header.stamp, located.position.boot,
                             (uint32_t)header.stamped};
    *place = found;
    return result;
}

/* Parts must come in order. Others may come between them. */
static inline qcs_result qcs_decode_part(qcs_stream *stream, qcs_bits bits, qcs_output output, qcs_place *place)
{
    qcs_receiver *receiver = &stream->receiver;
    const int last = qcs_read_flag(&bits);
    uint32_t number = qcs_read_bits(&bits, 2);
    const unsigned check_bits = qcs_read_flag(&bits) ? QCS_WIDE_CHECK : QCS_NARROW_CHECK;
    const uint32_t check = qcs_read_bits(&bits, check_bits), fingerprint = qcs_fingerprint(bits.bytes, bits.size / 8);
    if (number == QCS_SHORT_NUMBERS)
        number = qcs_read_bits(&bits, qcs_read_flag(&bits) ? 15 : 7);
    const size_t payload = (bits.size - bits.taken) / 8;
    if (bits.malformed || !payload)
        return qcs_nothing(QCS_ERR_PACKET, 0);

    const int continues = number && number == receiver->next_part && check == receiver->part_check;
    if (!continues && qcs_seen(receiver, fingerprint))
        return qcs_nothing(QCS_OK, QCS_DUPLICATE);
    if (!continues && number)
        return qcs_nothing(QCS_OK, QCS_PART_LOST);
    const unsigned events = receiver->next_part && !continues ? QCS_PART_LOST : 0;
    const size_t held = continues ? receiver->part_bytes : 1, length = held + payload;
    receiver->next_part = 0;
    if (length > sizeof stream->parts)
        return qcs_nothing(QCS_ERR_PACKET, 0);
    stream->parts[0] = bits.bytes[0];
    qcs_copy_bytes(stream->parts + held, bits.bytes + bits.taken / 8, payload);
    qcs_note(receiver, fingerprint);
    if (!last) {
        receiver->next_part = number + 1;
        receiver->part_check = check;
        receiver->part_bytes = (uint32_t)length;
        return qcs_nothing(QCS_OK, events);
    }
    if (qcs_fingerprint(stream->parts, length) >> (32 - check_bits) != check)
        return qcs_nothing(QCS_ERR_PACKET, 0);
    qcs_result result = qcs_decode_whole(stream, stream->parts, length, output, place);
    if (result.status == QCS_OK)
        result.events |= events;
    return result;
}

static inline qcs_result qcs_receive(qcs_stream *stream, const uint8_t *bytes, size_t length, qcs_output output,
                                     qcs_place *place)
{
    if (length < 3 || length > QCS_WHOLE_BYTES)
        return qcs_nothing(QCS_ERR_PACKET, 0);
    const unsigned tag = ((unsigned)bytes[0] << 8 | bytes[1]) >> (16 - QCS_TAG_BITS);
#ifdef QCS_FORMAT1_H
    if (tag == QCS_TAG || tag == QCS_FORMAT1_TAG)
        qcs_change_format(stream, tag == QCS_FORMAT1_TAG);
    if (tag == QCS_FORMAT1_TAG)
        return qcs_format1_receive(stream, bytes, length, output);
#endif
    if (tag != QCS_TAG)
        return qcs_nothing(QCS_ERR_MODEL, 0);
    qcs_bits bits = qcs_bits_of(bytes, length);
    if (qcs_read_form(&bits) == QCS_PART)
        return qcs_decode_part(stream, bits, output, place);
    return qcs_decode_whole(stream, bytes, length, output, place);
}

static inline void qcs_scratch_init(qcs_scratch *scratch)
{
    qcs_clear(scratch, sizeof *scratch);
    qcs_chain_prepare(scratch);
#ifdef QCS_GATEWAY_NETWORK_H
    scratch->kernel = qcs_best_kernel();
#endif
}

/* `places` may be null. */
static size_t qcs_decode_jobs(qcs_scratch *scratch, qcs_job *jobs, qcs_place *places, size_t count, qcs_sample *samples,
                              uint8_t *marks, size_t capacity)
{
    size_t done = 0;
    for (size_t row = 0; done < count && capacity - row >= QCS_MAX_ROWS; done++) {
        const qcs_output output = {scratch, samples + row * QCS_CHANNELS, marks + row, 0, 0, 0, 0, 0};
        qcs_place place = {0, 0, {0, 0, 0}, QCS_NO_BOOT, 0};
        qcs_job *job = jobs + done;
        job->result = qcs_receive(job->stream, job->packet, job->length, output, &place);
        if (job->result.status == QCS_OK)
            job->stream->receiver.place = place;
        if (places)
            places[done] = place;
        row += job->result.rows;
    }
    qcs_chain_drain(scratch);
#ifdef QCS_GATEWAY_NETWORK_H
    for (size_t n = 0, row = 0; n < done; row += jobs[n++].result.rows)
        qcs_refine(scratch, samples + row * QCS_CHANNELS, jobs[n].result.rows);
#endif
    return done;
}

static inline qcs_result qcs_decode_one(qcs_stream *stream, qcs_scratch *scratch, const uint8_t *packet, size_t length,
                                        qcs_sample *samples, uint8_t *marks, size_t capacity)
{
    qcs_job job = {stream, packet, length, {QCS_ERR_SIZE, 0, 0, 0}};
    qcs_decode_jobs(scratch, &job, NULL, 1, samples, marks, capacity);
    return job.result;
}

#endif
