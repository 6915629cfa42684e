/* What both packet formats do with the frames that they read. Twin of qcs_embed/reference/output.py. */
#ifndef QCS_OUTPUT_H
#define QCS_OUTPUT_H

#include "qcs_chain_reader.h"

/* Where one packet's rows go. */
typedef struct {
    qcs_scratch *scratch;
    qcs_sample *samples;
    uint8_t *marks;
    unsigned frames;  /* read so far */
    unsigned filling; /* frames at the start of a stream, which give no rows */
    unsigned unsure;  /* frames that overlap a lost one */
    unsigned mark;    /* for every row */
    int has_history;
} qcs_output;

/* What a kind of body gives the gateway: qcs_read_fixed.h or qcs_read_variable.h. Each says if it was well formed. */
static inline int qcs_read_body(qcs_output *output, const uint8_t *body, size_t bits);
static inline int qcs_read_format1_body(qcs_output *output, const uint8_t *body, size_t length, int is_long);

static inline void qcs_stream_init(qcs_stream *stream)
{
    qcs_receiver *receiver = &stream->receiver;
    qcs_clear(stream, sizeof *stream);
    receiver->track.expected.boot = receiver->track.former.boot = receiver->place.boot = QCS_NO_BOOT;
}

static inline qcs_result qcs_nothing(qcs_status status, unsigned events)
{
    const qcs_result result = {status, events, 0, 0};
    return result;
}

/* Marks the next frame's rows, and returns where they go, or null if it has none. */
static inline qcs_sample *qcs_next_window(qcs_output *output, int flagged)
{
    const unsigned frame = output->frames++;
    QCS_ASSERT(frame < QCS_MAX_FRAMES);
    if (frame < output->filling)
        return NULL;
    const size_t row = (size_t)(frame - output->filling) * QCS_HOP;
    const uint8_t mark = (uint8_t)(output->mark | (flagged ? QCS_FLAGGED : frame < output->unsure ? QCS_UNSURE : 0));
    uint8_t *marks = output->marks + row;
    for (size_t n = 0; n < QCS_HOP; n++)
        marks[n] = mark;
    return output->samples + row * QCS_CHANNELS;
}

/* The stream's overlap serves only a packet that comes in turn. */
static inline void qcs_open_output(qcs_output *output, const qcs_stream *stream, unsigned age, int in_turn)
{
    output->filling = qcs_filling_frames(age);
    output->has_history = age && in_turn && stream->receiver.has_history;
    output->unsure = !age ? 0 : in_turn ? stream->receiver.unsure : QCS_DELAY;
    if (output->has_history)
        qcs_copy_bytes(&output->scratch->history, &stream->history, sizeof stream->history);
}

static inline void qcs_keep_overlap(const qcs_output *output, qcs_stream *stream)
{
    qcs_copy_bytes(&stream->history, &output->scratch->history, sizeof stream->history);
    stream->receiver.has_history = (uint8_t)output->has_history;
    stream->receiver.unsure = (uint8_t)(output->unsure > output->frames ? output->unsure - output->frames : 0);
}

/* Whether a last frame of this many rows makes sense. */
static inline int qcs_may_end(const qcs_output *output, unsigned last_rows)
{
    return last_rows == QCS_HOP || output->frames > output->filling;
}

static inline uint32_t qcs_rows_of(const qcs_output *output, unsigned last_rows)
{
    return output->frames > output->filling ? (uint32_t)(output->frames - output->filling - 1) * QCS_HOP + last_rows
                                            : 0;
}

static inline int qcs_seen(const qcs_receiver *receiver, uint32_t fingerprint)
{
    for (unsigned n = 0; n < QCS_RECENT; n++)
        if (receiver->recent[n] == fingerprint)
            return 1;
    return 0;
}

static inline void qcs_note(qcs_receiver *receiver, uint32_t fingerprint)
{
    receiver->recent[receiver->oldest] = fingerprint;
    receiver->oldest = (uint8_t)((receiver->oldest + 1) % QCS_RECENT);
}

#endif
