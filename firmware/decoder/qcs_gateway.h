/* The decoder: packets in, rows out. Twin of qcs_embed/reference/decoder.py. */
#ifndef QCS_GATEWAY_H
#define QCS_GATEWAY_H

#include "qcs_output.h"
#if QCS_READS_FORMAT1
#include "qcs_format1.h"
#endif
#if QCS_HAS_FORMAT3
#include "qcs_extras_reader.h"
#endif
#if QCS_NET_LAYERS
#include "qcs_gateway_network.h"
#endif

#define QCS_MAX_ROWS ((size_t)QCS_MAX_FRAMES * QCS_HOP)

static inline void qcs_mark_rows(const qcs_output *output, uint32_t rows, uint8_t mark)
{
    uint8_t *marks = output->marks;
    for (uint32_t row = 0; row < rows; row++) {
        marks[row] |= mark;
    }
}

/* Unless packets are known to come between each other's parts. Returns the event, if any. */
static inline unsigned qcs_report_unfinished(qcs_receiver *receiver)
{
    unsigned events = 0;
    for (uint32_t n = 0; (n < QCS_MOST_UNFINISHED) && (receiver->is_interleaved == 0u); n++) {
        qcs_unfinished *unfinished = &receiver->unfinished[n];
        if ((unfinished->next != 0u) && (unfinished->is_reported == 0u)) {
            unfinished->is_reported = 1;
            events = QCS_PART_LOST;
        }
    }
    return events;
}

/* The slot of the packet that this part goes on with; or for a first part an empty one, or else the older. */
static inline uint32_t qcs_slot_for(const qcs_receiver *receiver, uint32_t check, uint32_t number)
{
    const uint32_t newer = receiver->newer_unfinished;
    const qcs_unfinished *unfinished = &receiver->unfinished[newer];
    return ((unfinished->next == number) && ((number == 0u) || (unfinished->check == check))) ? newer : (1u - newer);
}

/* Returns whether the body is well formed. */
static inline int qcs_read_rows(qcs_output *output, const qcs_stream *stream, const qcs_header *header, qcs_bits *bits)
{
    const uint32_t found = qcs_overlap_for(stream->overlaps, &header->position);
    const size_t body_bits = qcs_read_rest(bits, output->scratch->body);
    qcs_open_output(output, (found < QCS_OVERLAPS) ? &stream->overlaps[found] : NULL, header->position.age);
    output->extended = header->extended;
    if (header->last_rows == 0) {
        return (body_bits <= QCS_MOST_PADDING) && (QCS_SPAN == 1);
    }
    return qcs_read_body(output, output->scratch->body, body_bits);
}

/* What comes after the chain: the gateway network, and then the dial and the holes. Returns the coarsest dial. */
static inline int qcs_finish_rows(const qcs_output *output, uint32_t rows)
{
    (void)output;
    (void)rows;
#if QCS_NET_LAYERS
    qcs_chain_drain(output->scratch);
    qcs_refine(output->scratch, output->samples, rows);
#endif
#if QCS_HAS_FORMAT3
    if (output->extended) {
        qcs_chain_drain(output->scratch);
        return qcs_restore_rows(output->samples, output->marks, rows, &output->scratch->extras[output->filling]);
    }
#endif
    return 0;
}

/* Decodes and times a packet whose header has the guess's place. The stream changes only if it is well formed. */
static qcs_result qcs_decode_placed(qcs_stream *stream, const qcs_header *header, qcs_bits *bits,
                                    const qcs_guess *guess, int is_seen, qcs_output *output, qcs_place *place)
{
    qcs_receiver *receiver = &stream->receiver;
    const int has_guess = guess->boot != QCS_NO_BOOT;
    const unsigned last_rows = (header->last_rows > 0) ? (unsigned)header->last_rows : (unsigned)QCS_HOP;
    if (!qcs_read_rows(output, stream, header, bits) || !qcs_may_end(output, last_rows)) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }
    const int ends = header->last_rows != QCS_GOES_ON;
    const uint32_t rows = qcs_rows_of(output, last_rows);
    place->dial = qcs_finish_rows(output, rows);
    const qcs_position after = {guess->row + rows, guess->boot,
                                ends ? 0u : qcs_age_after(header->position.age, output->frames)};
    const qcs_span *holder = qcs_holder(&receiver->spans, &header->position, after.row);
    const int is_placed = guess->evidence >= QCS_PROOF;
    const int is_forgotten = is_seen && (qcs_span_below(&receiver->spans, guess->boot, UINT64_MAX) == NULL);
    const int is_repeat = is_placed && ((holder != NULL) || is_forgotten);
    if (has_guess && !is_repeat) {
        qcs_drop_overlap(stream->overlaps, &header->position);
        if (!ends) {
            qcs_keep_overlap(output, qcs_new_overlap(stream->overlaps, &after));
        }
    }
    if (has_guess) {
        qcs_note_guess(&receiver->track, &receiver->spans, guess, rows);
    }
    if (!is_placed) {
        const qcs_result unplaced = {QCS_OK, (unsigned)QCS_JUMP | (unsigned)QCS_NO_PLACE, rows, 0};
        qcs_mark_rows(output, rows, QCS_UNPLACED);
        return unplaced;
    }

    qcs_result result = qcs_events_at(&receiver->spans, &header->position);
    qcs_line line;
    if (is_repeat) {
        result = qcs_nothing(QCS_OK, (result.events & (unsigned)QCS_START) | (unsigned)QCS_JUMP | (unsigned)QCS_LATE);
        line = (holder != NULL) ? qcs_as_guess(holder->clock.line) : qcs_no_line();
        qcs_mark_rows(output, rows, QCS_REPEATED);
    } else {
        line = qcs_add_rows(&receiver->spans, header, &after, receiver->arrival);
    }
    result.rows = rows;
    result.events |= ends ? (unsigned)QCS_END : 0u;
    if ((result.events & (unsigned)QCS_GAP) != 0u) {
        result.events |= qcs_report_unfinished(receiver);
    }
    const qcs_place found = {guess->row,
                             header->skipped,
                             header->stamp,
                             guess->boot,
                             (uint32_t)header->stamped,
                             qcs_time_at(&line, guess->row),
                             (uint32_t)header->unpaused,
                             place->dial};
    *place = found;
    return result;
}

static qcs_result qcs_decode_whole(qcs_stream *stream, const uint8_t *bytes, size_t length, qcs_output output,
                                   qcs_place *place)
{
    qcs_receiver *receiver = &stream->receiver;
    qcs_bits bits = qcs_bits_of(bytes, length);
    qcs_header header;
    if (!qcs_read_header(&bits, &header)) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }
    const uint32_t fingerprint = qcs_fingerprint(bytes, length);
    const int is_seen = qcs_is_seen(receiver, fingerprint);
    const qcs_guess guess = qcs_best_guess(&receiver->track, &receiver->spans, &header, is_seen);
    header.position.boot = guess.boot;
    header.position.row = guess.row;
    if (is_seen && qcs_is_recent(receiver, fingerprint) && !qcs_is_next(&receiver->spans, &header)) {
        return qcs_nothing(QCS_OK, QCS_DUPLICATE);
    }
    const qcs_result result = qcs_decode_placed(stream, &header, &bits, &guess, is_seen, &output, place);
    if (result.status == QCS_OK) {
        qcs_note(receiver, fingerprint);
    }
    return result;
}

#if QCS_RESTART_EVERY
/* For a slice that is whole. Unless it is cold, it goes on from `past`, which takes its context if it is well formed.
 */
static qcs_result qcs_decode_slice(qcs_stream *stream, qcs_past *past, const qcs_piece *slice, qcs_output output,
                                   qcs_place *place)
{
    qcs_bits bits = qcs_bits_of(slice->payload, slice->length);
    qcs_header header;
    qcs_header_init(&header);
    if (!slice->is_cold) {
        qcs_close_past(past); /* unless it proves well formed, the two ends may differ */
    }
    if (!slice->is_headed) {
        header.position = past->place;
    } else if (!qcs_read_place(&bits, &header)) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    } else {
        /* Its place is spelled out. */
    }
    if (!slice->is_cold) {
        if (!qcs_is_same_place(&header.position, &past->place)) {
            return qcs_nothing(QCS_ERR_PACKET, 0);
        }
        qcs_copy_bytes(&output.scratch->chain, &past->chain, offsetof(qcs_chain, unsaved));
        output.context = past->context;
        output.usual_frames = past->usual_frames;
        output.dial = past->dial;
    }
    header.extended = 1;
    const qcs_guess told = {header.position.row, 0, header.position.boot, QCS_PROOF};
    const qcs_result result = qcs_decode_placed(stream, &header, &bits, &told, 0, &output, place);
    if (result.status == QCS_OK) {
        const qcs_position after = {told.row + result.rows, told.boot,
                                    qcs_age_after(header.position.age, output.frames)};
        past->opened = (after.boot != past->place.boot) ? (stream->pasts.now + 1u) : past->opened;
        past->misses = slice->is_cold ? 0u : past->misses;
        past->place = after;
        past->has_context = header.last_rows == QCS_GOES_ON;
        past->context = (uint16_t)output.context;
        past->usual_frames = (uint16_t)output.frames;
        past->dial = output.dial;
        qcs_copy_bytes(&past->chain, &output.scratch->chain, offsetof(qcs_chain, unsaved));
    }
    return result;
}

/* Pieces must come in order, but those of two pasts may take turns. */
static qcs_result qcs_decode_piece(qcs_stream *stream, const uint8_t *bytes, size_t length, qcs_output output,
                                   qcs_place *place)
{
    qcs_piece piece;
    if (!qcs_read_piece(bytes, length, &piece)) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }
    const uint32_t fingerprint = qcs_piece_fingerprint(bytes, length, piece.count);
    const qcs_candidates near = qcs_candidates_for(&stream->pasts, piece.count);
    qcs_past *past =
        piece.is_cold ? qcs_room_for_past(&stream->pasts, &near, piece.count) : qcs_past_of(&near, piece.count);
    const int is_next = (past != NULL) && (past->used != 0u) && (past->expected == piece.count);
    if (!(is_next && (piece.length <= QCS_STEADY_BYTES)) && qcs_is_seen(&stream->receiver, fingerprint)) {
        return qcs_nothing(QCS_OK, QCS_DUPLICATE);
    }
    if (past == NULL) {
        qcs_note_orphan(&stream->pasts, &near, piece.count);
        return qcs_nothing(QCS_OK, QCS_PART_LOST);
    }
    const size_t held = piece.is_cold ? 0u : past->joined;
    if (((held != 0u) && piece.is_headed) || ((held + piece.length) > sizeof past->bytes)) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }
    if ((held != 0u) || piece.has_more) {
        qcs_copy_bytes(&past->bytes[held], piece.payload, piece.length);
        piece.payload = past->bytes;
        piece.length += held;
    }
    if (held != 0u) {
        piece.is_headed = past->is_headed != 0u;
        piece.is_cold = past->is_cold != 0u;
    }
    qcs_result result = qcs_nothing(QCS_OK, 0);
    if (!piece.has_more) {
        result = qcs_decode_slice(stream, past, &piece, output, place);
    } else if (piece.is_cold) {
        past->has_context = 0;
        past->place.boot = is_next ? past->place.boot : QCS_NO_BOOT;
    } else {
        /* The context waits for the last piece. */
    }
    if (result.status == QCS_OK) {
        past->joined = piece.has_more ? (uint32_t)piece.length : 0u;
        past->is_headed = (uint32_t)piece.is_headed;
        past->is_cold = (uint32_t)piece.is_cold;
        qcs_note_taken(&stream->pasts, past, piece.count);
        qcs_note(&stream->receiver, fingerprint);
    }
    return result;
}
#endif

/* Parts must come in order. Others may come between them. */
static inline qcs_result qcs_decode_part(qcs_stream *stream, qcs_bits bits, qcs_output output, qcs_place *place)
{
    qcs_receiver *receiver = &stream->receiver;
    const int last = qcs_read_flag(&bits);
    uint32_t number = qcs_read_bits(&bits, 2);
    const unsigned check_bits = qcs_read_flag(&bits) ? QCS_WIDE_CHECK : QCS_NARROW_CHECK;
    const uint32_t check = qcs_read_bits(&bits, check_bits), fingerprint = qcs_fingerprint(bits.bytes, bits.size / 8);
    if (number == QCS_SHORT_NUMBERS) {
        number = qcs_read_bits(&bits, qcs_read_flag(&bits) ? 15 : 7);
    }
    const size_t payload = (bits.size - bits.taken) / 8;
    if (bits.malformed || !payload) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }

    const uint32_t slot = qcs_slot_for(receiver, check, number);
    qcs_unfinished *unfinished = &receiver->unfinished[slot];
    const int continues = (number != 0u) && (number == unfinished->next) && (check == unfinished->check);
    unsigned events = 0;
    if (continues) {
        receiver->is_interleaved |= unfinished->is_reported;
    } else if (qcs_is_recent(receiver, fingerprint)) {
        return qcs_nothing(QCS_OK, QCS_DUPLICATE);
    } else if (number != 0u) {
        return qcs_nothing(QCS_OK, QCS_PART_LOST);
    } else {
        events = qcs_report_unfinished(receiver);
        events |= ((unfinished->next != 0u) && (unfinished->is_reported == 0u)) ? (unsigned)QCS_PART_LOST : 0u;
        unfinished->length = 1;
    }
    const size_t length = unfinished->length + payload;
    unfinished->next = 0;
    if (length > sizeof unfinished->bytes) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }
    unfinished->bytes[0] = bits.bytes[0];
    qcs_copy_bytes(&unfinished->bytes[unfinished->length], &bits.bytes[bits.taken / 8u], payload);
    qcs_note(receiver, fingerprint);
    if (!last) {
        unfinished->next = number + 1u;
        unfinished->check = check;
        unfinished->length = (uint32_t)length;
        unfinished->is_reported = 0;
        receiver->newer_unfinished = slot;
        return qcs_nothing(QCS_OK, events);
    }
    if ((qcs_fingerprint(unfinished->bytes, length) >> (32u - check_bits)) != check) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }
    qcs_result result = qcs_decode_whole(stream, unfinished->bytes, length, output, place);
    if (result.status == QCS_OK) {
        result.events |= events;
    }
    return result;
}

static inline qcs_result qcs_receive(qcs_stream *stream, const uint8_t *bytes, size_t length, qcs_output output,
                                     qcs_place *place)
{
    if (length < 3 || length > QCS_LONGEST_PACKET) {
        return qcs_nothing(QCS_ERR_PACKET, 0);
    }
    const unsigned tag = (((unsigned)bytes[0] << 8) | bytes[1]) >> (16 - QCS_TAG_BITS);
    const int is_format3 = QCS_HAS_FORMAT3 && (tag == QCS_FORMAT3_TAG);
#if QCS_READS_FORMAT1
    if (tag == QCS_TAG || is_format3 || tag == QCS_FORMAT1_TAG) {
        qcs_change_format(stream, tag == QCS_FORMAT1_TAG);
    }
    if (tag == QCS_FORMAT1_TAG) {
        return qcs_format1_receive(stream, bytes, length, output);
    }
#endif
    if ((tag != QCS_TAG) && !is_format3) {
        return qcs_nothing(QCS_ERR_MODEL, 0);
    }
    qcs_bits bits = qcs_bits_of(bytes, length);
    (void)qcs_read_bits(&bits, QCS_TAG_BITS);
#if QCS_RESTART_EVERY
    const unsigned form = is_format3 ? qcs_read_form(&bits, QCS_FORM_SPARE) : (unsigned)QCS_FORM_SPARE;
    if ((form == QCS_FORM_SLICE) || (form == QCS_FORM_HEADED_SLICE)) {
        return qcs_decode_piece(stream, bytes, length, output, place);
    }
#endif
    if (!is_format3 && (qcs_read_form(&bits, QCS_PART) == QCS_PART)) {
        return qcs_decode_part(stream, bits, output, place);
    }
    return qcs_decode_whole(stream, bytes, length, output, place);
}

#if QCS_REPAIR_SYMBOL
/* Decodes a frame's own packet or, if it has none or there is no frame, the oldest that has become whole. */
static inline qcs_result qcs_unwrap(qcs_stream *stream, const uint8_t *bytes, size_t length, qcs_output output,
                                    qcs_place *place)
{
    uint8_t *const room = output.scratch->unwrapped;
    uint32_t rest = 0, start = 0;
    unsigned events = 0;
    qcs_repair_arrival frame;
    if (length != 0u) {
        if ((length < 3u) || (length > QCS_LONGEST_PACKET) || !qcs_repair_is_frame(bytes)) {
            return qcs_receive(stream, bytes, length, output, place);
        }
        if (!qcs_repair_read(&frame, bytes, (uint32_t)length)) {
            return qcs_nothing(QCS_ERR_PACKET, 0);
        }
        qcs_repair_take(&stream->repair, &frame);
        rest = (frame.head.kind == (uint32_t)QCS_REPAIR_WHOLE) ? frame.source.length : 0u;
        qcs_copy_bytes(&room[QCS_REPAIR_PREFIX], frame.source.rest, rest);
    }
    if (rest == 0u) {
        rest = qcs_repair_find(&stream->repair, room, &start);
        if (rest == 0u) {
            return qcs_nothing((length != 0u) ? QCS_OK : QCS_ERR_PACKET, 0);
        }
        events = qcs_repair_accept(&stream->repair, start, rest) ? (unsigned)QCS_MENDED : 0u;
    }
    room[QCS_REPAIR_PREFIX - 1u] = (uint8_t)(QCS_TAG >> (QCS_TAG_BITS - 8u));
    qcs_result result = qcs_receive(stream, &room[QCS_REPAIR_PREFIX - 1u], rest + 1u, output, place);
    if (result.status == QCS_OK) {
        result.events |= events | ((qcs_repair_find(&stream->repair, room, &start) != 0u) ? (unsigned)QCS_MORE : 0u);
    }
    return result;
}
#endif

static inline void qcs_stream_arrival(qcs_stream *stream, int64_t microseconds)
{
    const int is_date = (microseconds >= QCS_FIRST_DATE) && (microseconds < QCS_LONGEST_TIME);
    stream->receiver.arrival = is_date ? microseconds : 0;
}

static inline void qcs_scratch_init(qcs_scratch *scratch)
{
    qcs_clear(scratch, sizeof *scratch);
    qcs_chain_prepare(scratch);
#if QCS_NET_LAYERS
    scratch->kernel = qcs_best_kernel();
#endif
}

/* `places` may be null. */
static size_t qcs_decode_jobs(qcs_scratch *scratch, qcs_job *jobs, qcs_place *places, size_t count, qcs_sample *samples,
                              uint8_t *marks, size_t capacity)
{
    size_t done = 0;
    for (size_t row = 0; done < count && capacity - row >= QCS_MAX_ROWS; done++) {
        const qcs_output output = {scratch, samples + row * QCS_CHANNELS, marks + row, 0, 0, 0, 0, 0, 0, 0, 0};
        qcs_place place = qcs_nowhere();
        qcs_job *job = jobs + done;
#if QCS_REPAIR_SYMBOL
        job->result = qcs_unwrap(job->stream, job->packet, job->length, output, &place);
#else
        job->result = qcs_receive(job->stream, job->packet, job->length, output, &place);
#endif
        job->stream->receiver.arrival = 0;
        if (job->result.status == QCS_OK) {
            job->stream->receiver.place = place;
        }
        if (places) {
            places[done] = place;
        }
        row += job->result.rows;
    }
    qcs_chain_drain(scratch);
    return done;
}

static inline qcs_result qcs_decode_one(qcs_stream *stream, qcs_scratch *scratch, const uint8_t *packet, size_t length,
                                        qcs_sample *samples, uint8_t *marks, size_t capacity)
{
    qcs_job job = {stream, packet, length, {QCS_ERR_SIZE, 0, 0, 0}};
    (void)qcs_decode_jobs(scratch, &job, NULL, 1, samples, marks, capacity);
    return job.result;
}

#endif
