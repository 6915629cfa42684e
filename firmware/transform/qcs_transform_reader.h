/* The transform chain on the gateway. Twin of _Reader in qcs_embed/codec/transform/chain.py. */
#ifndef QCS_TRANSFORM_READER_H
#define QCS_TRANSFORM_READER_H

#include "qcs_range_reader.h"

#define QCS_WRITES 0
typedef qcs_scratch qcs_frame;

#include "qcs_synthesis.h"
#include "qcs_levels.h"
#include "qcs_corrections.h"

static inline void qcs_chain_prepare(qcs_scratch *scratch)
{
    (void)scratch;
}

static inline void qcs_chain_read(qcs_reader *reader, qcs_scratch *scratch, unsigned context, int has_history,
                                  qcs_sample *rows)
{
    qcs_code_settings(reader, scratch, 0, 0, context > 0);
    qcs_code_levels(reader, scratch, context);
#if QCS_SPAN > 1
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        const qcs_setting old = QCS_SETTING(scratch->history, channel), now = QCS_SETTING(scratch->sent, channel);
        qcs_carry_overlap(scratch->history.overlap + channel * QCS_HALF, has_history ? scratch->history.has_overlap : 0,
                          channel, old, now);
        scratch->history.gains[QCS_FOLLOWS ? channel : 0] = (int16_t)now.gain;
        scratch->history.baselines[channel] = now.baseline;
    }
#else
    (void)has_history;
#endif
    scratch->history.has_overlap = 1;
    qcs_synthesise(scratch, scratch->history.overlap);
    if (!rows)
        return;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        const qcs_conversion output = qcs_output_conversion(channel, QCS_SETTING(scratch->sent, channel));
        for (size_t row = 0; row < QCS_HOP; row++)
            rows[row * QCS_CHANNELS + channel] = qcs_estimate(&output, scratch->work[channel * QCS_HOP + row]);
    }
    qcs_take_corrections(reader, rows);
}

static inline void qcs_chain_skip(qcs_scratch *scratch, int has_history)
{
    scratch->history.has_overlap = 0;
    (void)has_history;
}

static inline void qcs_chain_drain(qcs_scratch *scratch)
{
    (void)scratch;
}

#endif
