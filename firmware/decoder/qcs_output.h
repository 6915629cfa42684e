/* Queues frames, so that DecNet runs on many at once, across packets. */
#ifndef QCS_OUTPUT_H
#define QCS_OUTPUT_H

#include "qcs_code_words.h"
#include "qcs_lanes.h"

typedef char qcs_scratch_holds_the_lanes[QCS_COUNT(((qcs_scratch *)0)->pending) >= QCS_LANES ? 1 : -1];

/* Where one packet's rows go. */
typedef struct {
    qcs_scratch *scratch;
    int16_t *samples;
    uint8_t *marks;
    unsigned frames;  /* read so far */
    unsigned filling; /* frames at the start of a stream, which give no rows */
    unsigned unsure;  /* frames that overlap a lost one */
    int has_history;
} qcs_output;

/* Frames are written in order, so a later packet's rows replace those that an earlier one did not keep. */
static void qcs_drain(qcs_scratch *scratch)
{
    if (scratch->lanes)
        qcs_run_lanes((qcs_kernel)scratch->kernel, qcs_decoder_layers, QCS_DECODER_LAYERS, scratch->memory,
                      QCS_DECODER_CELLS, scratch->lanes);
    for (size_t lane = 0; lane < scratch->lanes; lane++) {
        int16_t *restrict samples = scratch->pending[lane];
        const int16_t *restrict result = scratch->memory + lane * QCS_DECODER_CELLS + QCS_DECODER_RESULT;
        for (size_t sample = 0; sample < QCS_FRAME; sample++)
            samples[sample] = result[sample];
    }
    scratch->lanes = 0;
}

/* Returns where the frame's samples will be after qcs_drain, or null if it has none. */
static inline int16_t *qcs_queue(qcs_output *output, const int16_t *indices, int flagged)
{
    qcs_scratch *scratch = output->scratch;
    if (scratch->lanes == QCS_LANES)
        qcs_drain(scratch);
    int16_t *lane = scratch->memory + (size_t)scratch->lanes * QCS_DECODER_CELLS;
#if QCS_SPAN > 1
    qcs_code_words(indices, qcs_make_room(scratch->history, QCS_CODES, QCS_SPAN));
    if (!output->has_history)
        qcs_repeat_newest(scratch->history, QCS_CODES, QCS_SPAN);
    output->has_history = 1;
    qcs_copy(lane, scratch->history, QCS_SPAN * QCS_CODES);
#else
    qcs_code_words(indices, lane);
#endif
    const unsigned frame = output->frames++;
    if (frame < output->filling)
        return NULL;
    const size_t row = (size_t)(frame - output->filling) * QCS_HOP;
    const uint8_t mark = flagged ? QCS_FLAGGED : frame < output->unsure ? QCS_UNSURE : 0;
    uint8_t *marks = output->marks + row;
    for (size_t n = 0; n < QCS_HOP; n++)
        marks[n] = mark;
    return scratch->pending[scratch->lanes++] = output->samples + row * QCS_CHANNELS;
}

#endif
