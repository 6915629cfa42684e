/* The look-back chain on the sensor. Twin of qcs_embed/codec/look_back/writer.py. */
#ifndef QCS_LOOK_WRITER_H
#define QCS_LOOK_WRITER_H

#include "qcs_chain_writer.h"
#include "qcs_look_choice.h"
#include "qcs_look_loudness.h"
#include "qcs_range_writer.h"

/* An Exp-Golomb code, one bit at a time. */
static QCS_LOOPING void qcs_put_golomb(qcs_writer *writer, uint32_t value, unsigned order)
{
    value += UINT32_C(1) << order;
    const unsigned top = (unsigned)qcs_top_bit(value);
    qcs_put_digits(writer, 0, top - order, 1);
    qcs_put_digits(writer, value, top + 1, 1);
}

static void qcs_put_index(qcs_writer *writer, int table, int32_t index)
{
    const int32_t size = qcs_abs(index);
    qcs_put_symbol(writer, qcs_starts_of(qcs_size_edges, table),
                   (unsigned)(size < QCS_LARGE_SIZE ? size : QCS_LARGE_SIZE));
    if (size >= QCS_LARGE_SIZE) {
        qcs_put_golomb(writer, (uint32_t)(size - QCS_LARGE_SIZE), 0);
    }
    if (size) {
        qcs_put_bits(writer, index < 0, 1);
    }
}

static QCS_LOOPING void qcs_put_lag(qcs_writer *writer, const qcs_chain *chain, const qcs_lag_choices *choices,
                                    int32_t lag)
{
    const qcs_lag_code code = qcs_code_lag(chain, choices, lag);
    qcs_put_symbol(writer, qcs_move_edges + (QCS_MOVES + 1) * choices->context, (unsigned)code.move);
    if (code.move == QCS_FAR) {
        const uint32_t slots = QCS_TOTAL / (uint32_t)(choices->longest - QCS_HOP + 1);
        qcs_put(writer, (uint32_t)(lag - QCS_HOP) * slots, slots);
    } else if (code.number) {
        const int octave = qcs_top_bit(code.number);
        qcs_put_symbol(writer, qcs_starts_of(qcs_distance_edges, code.move - QCS_NEAR), (unsigned)(octave));
        qcs_put_bits(writer, code.number - (UINT32_C(1) << octave), (unsigned)octave);
    } else {
        /* a kept or dropped lag needs no more */
    }
}

static QCS_LOOPING void qcs_put_block(qcs_writer *writer, const qcs_block *block)
{
    uint32_t slots[QCS_CLASSES], start = 0;
    qcs_class_slots(block, slots);
    for (int class_ = 0; class_ < block->class_; class_++) {
        start += slots[class_];
    }
    qcs_put(writer, start, slots[block->class_]);
    const int first = qcs_first_vector(block->class_), end = qcs_first_vector(block->class_ + 1);
    for (int vector = first; vector < end; vector++) {
        qcs_put_index(writer, qcs_rom16(qcs_vector_tables + vector), block->indices[vector - first]);
    }
}

static inline int32_t qcs_divide_rounding(int32_t value, int32_t step)
{
    QCS_ASSERT(step > 0);
    const int32_t size = (qcs_abs(value) + step / 2) / step;
    return value < 0 ? -size : size;
}

#define QCS_POOR_SIXTEENTHS 7 /* of a step: the mean size of error at which a window is poor */

/* The guard. It corrects the samples that break the bound, or all if the window is poor throughout, as when the
 * signal is of a kind that the axes do not hold. Returns whether it tripped. */
static QCS_LOOPING int qcs_put_window_corrections(qcs_writer *writer, const qcs_chain *chain, unsigned channel,
                                                  const int16_t *wanted, int16_t *window)
{
    int64_t squares = 0;
    QCS_EACH_ROW
    for (unsigned row = 0; row < QCS_HOP; row++) {
        const int32_t error = (int32_t)wanted[row * QCS_CHANNELS] - window[row];
        squares += (int64_t)error * error;
    }
    /* What the axes leave out grows with the dial's gain, and is no sign of a new signal. 16 is an octave. */
    const int32_t bound = qcs_rom32(qcs_bounds + channel), resting_rms = qcs_rom32(qcs_rms_limits + channel);
    const int32_t rms = chain->dial > 0 ? resting_rms * (16 + chain->dial) / 16 : resting_rms;
    const int32_t poor_total = qcs_whole_step(chain, channel) * (QCS_HOP * QCS_POOR_SIXTEENTHS / 16);
    int32_t total = 0, largest = 0;
    /* The squares bound both the largest error and the sum of errors, which spares most windows this loop. */
    if (squares > (int64_t)bound * bound || squares * QCS_HOP > (int64_t)poor_total * poor_total) {
        for (unsigned row = 0; row < QCS_HOP; row++) {
            const int32_t error = qcs_abs((int32_t)wanted[row * QCS_CHANNELS] - window[row]);
            total += error;
            largest = error > largest ? error : largest;
        }
    }
    const int poor = total > poor_total || squares > (int64_t)rms * rms * QCS_HOP;
    qcs_put_rare(writer, poor || largest > bound, QCS_GUARD_ODDS);
    if (!poor && largest <= bound) {
        return 0;
    }

    const int32_t step = qcs_correction_step(chain, channel), tolerated = poor ? 0 : bound;
    int32_t counts[QCS_SYMBOLS], least = QCS_NEVER;
    for (unsigned size = 0; size < QCS_SYMBOLS; size++) {
        counts[size] = 0;
    }
    for (unsigned row = 0; row < QCS_HOP; row++) {
        const int32_t error = qcs_abs((int32_t)wanted[row * QCS_CHANNELS] - window[row]);
        counts[error > tolerated ? qcs_between(qcs_divide_rounding(error, step), 0, QCS_LARGE_SIZE) : 0]++;
    }
    int best = 0;
    for (int table = 0; table < (1 << QCS_SIZE_TABLE_BITS); table++) {
        int32_t bits = 0;
        for (int size = 0; size < QCS_SYMBOLS; size++) {
            bits += counts[size] * qcs_rom16(qcs_size_bits + QCS_SYMBOLS * table + size);
        }
        if (bits < least) {
            least = bits;
            best = table;
        }
    }
    qcs_put_bits(writer, (uint32_t)best, QCS_SIZE_TABLE_BITS);
    for (unsigned row = 0; row < QCS_HOP; row++) {
        const int32_t error = (int32_t)wanted[row * QCS_CHANNELS] - window[row];
        const int32_t index = qcs_abs(error) > tolerated ? qcs_divide_rounding(error, step) : 0;
        qcs_put_index(writer, best, index);
        window[row] = qcs_saturate(window[row] + index * step);
    }
    return 1;
}

/* Each channel's refinement, and in a cold frame its baseline. */
static QCS_LOOPING void qcs_put_opening(qcs_chain *chain, qcs_writer *writer, unsigned context)
{
    if (!context) {
        qcs_past_forget(chain);
    }
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        if (QCS_FOLLOWS) {
            const int16_t refinement = chain->wanted_refinements[channel];
            qcs_put_rare(writer, refinement != chain->refinements[channel], QCS_REFINEMENT_ODDS);
            if (refinement != chain->refinements[channel]) {
                qcs_put_bits(writer, (uint32_t)refinement, QCS_REFINEMENT_BITS);
            }
            chain->refinements[channel] = refinement;
        }
        if (!context) {
            const int32_t offset = (int32_t)chain->rows[channel] - qcs_rom16(qcs_channel_centres + channel);
            const int32_t index = qcs_divide_rounding(offset, qcs_baseline_step(chain, channel));
            qcs_put_golomb(writer, (uint32_t)(index > 0 ? 2 * index - 1 : -2 * index), QCS_BASELINE_ORDER);
            qcs_past_begin(chain, channel, index);
            qcs_forget_slopes(chain, channel);
        }
    }
}

/* Writes a choice, and takes it into the past. Each window of the target becomes what the gateway will make of it. */
static QCS_LOOPING void qcs_put_choice(qcs_chain *chain, qcs_writer *writer, qcs_target *target,
                                       const qcs_frame_choice *choice)
{
    if (chain->context) {
        qcs_put_lag(writer, chain, &target->choices, choice->lag);
    }
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        const qcs_block *block = choice->blocks + channel;
        int16_t *window = target->stretches[channel] + QCS_LEAD;
        qcs_put_block(writer, block);
        qcs_synthesise_window(chain, channel, block, window);
        target->tripped[channel] =
            (int16_t)qcs_put_window_corrections(writer, chain, channel, chain->rows + channel, window);
        qcs_remember_window(chain, channel, choice->lag, block, window);
        qcs_remember_slopes(chain, channel, target->scales[channel]);
    }
    qcs_past_advance(chain, choice->lag);
}

static inline qcs_sample *qcs_chain_rows(qcs_chain *chain)
{
    return chain->rows;
}

static inline void qcs_chain_start(qcs_chain *chain)
{
    chain->debt = QCS_FIRST_DEBT;
    chain->loudness_windows = 0;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        chain->wanted_refinements[channel] = 0;
    }
}

static inline void qcs_chain_analyse(qcs_chain *chain, unsigned age)
{
    (void)age;
    if (!QCS_FOLLOWS) {
        return;
    }
    if (chain->loudness_windows < QCS_LOUDNESS_WINDOWS) {
        chain->loudness_windows++;
    }
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        qcs_follow_loudness(chain, channel);
    }
}

/* All the work depends on the packet's past, so it is done here and not in qcs_chain_analyse. */
static inline void qcs_chain_write(qcs_chain *chain, qcs_writer *writer, unsigned context, unsigned age)
{
    qcs_target target;
    qcs_frame_choice choices[2];
    (void)age;
    qcs_put_opening(chain, writer, context);
    qcs_aim(chain, chain->rows, &target);
    qcs_put_choice(chain, writer, &target, qcs_choose_frame(chain, &target, choices));
}

static inline void qcs_chain_commit(qcs_chain *chain, int raw)
{
    (void)chain;
    (void)raw;
}

/* For each channel, its class and then its indices, with zeros beyond the class's rank. */
static inline void qcs_chain_indices(qcs_chain *chain, int16_t *indices)
{
    qcs_target target;
    qcs_frame_choice choices[2];
    qcs_writer nowhere;
    qcs_clear(&nowhere, sizeof nowhere);
    nowhere.range = UINT32_MAX;
    qcs_put_opening(chain, &nowhere, 0);
    qcs_aim(chain, chain->rows, &target);
    const qcs_block *block = qcs_choose_frame(chain, &target, choices)->blocks;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++, block++) {
        const int rank = qcs_first_vector(block->class_ + 1) - qcs_first_vector(block->class_);
        *indices++ = block->class_;
        for (int place = 0; place < QCS_AXES; place++) {
            *indices++ = (int16_t)(place < rank ? block->indices[place] : 0);
        }
    }
}

#endif
