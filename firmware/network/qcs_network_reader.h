/* Queues frames, so that DecNet runs on many at once, across packets. Twin of _Reader in
 * qcs_embed/codec/network/chain.py. qcs_fixed_reader.h or qcs_variable_reader.h gives qcs_chain_read. */
#ifndef QCS_NETWORK_READER_H
#define QCS_NETWORK_READER_H

#include "qcs_chain_reader.h"
#include "qcs_lanes.h"
#include "qcs_network.h"

QCS_STATIC_ASSERT(a_place_for_each_lane, QCS_COUNT(((qcs_scratch *)0)->pending) == QCS_LANES);
QCS_STATIC_ASSERT(memory_for_each_lane, QCS_COUNT(((qcs_scratch *)0)->memory) == QCS_LANES * QCS_DECODER_CELLS);
QCS_STATIC_ASSERT(room_for_the_overlap, QCS_COUNT(((qcs_history *)0)->codes) >= QCS_SPAN * QCS_CODES || !QCS_DELAY);

static inline void qcs_chain_prepare(qcs_scratch *scratch)
{
    scratch->kernel = (unsigned)qcs_best_kernel();
}

static void qcs_run_queue(qcs_scratch *scratch)
{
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

static inline void qcs_chain_drain(qcs_scratch *scratch)
{
    if (scratch->lanes)
        qcs_run_queue(scratch);
}

static inline void qcs_chain_skip(qcs_scratch *scratch, int has_history)
{
    if (QCS_DELAY)
        qcs_add_codes(scratch->history.codes, NULL, has_history);
}

static inline void qcs_queue_frame(qcs_scratch *scratch, const int16_t *indices, int has_history, int16_t *rows)
{
    if (scratch->lanes == QCS_LANES)
        qcs_run_queue(scratch);
    int16_t *lane = scratch->memory + (size_t)scratch->lanes * QCS_DECODER_CELLS;
    qcs_add_codes(QCS_DELAY ? scratch->history.codes : lane, indices, has_history);
    if (QCS_DELAY)
        qcs_copy(lane, scratch->history.codes, QCS_SPAN * QCS_CODES);
    if (rows)
        scratch->pending[scratch->lanes++] = rows;
}

#endif
