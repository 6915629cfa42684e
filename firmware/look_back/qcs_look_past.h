/* What both ends remember of a packet, and what they predict from it. Twin of qcs_embed/codec/look_back/past.py. */
#ifndef QCS_LOOK_PAST_H
#define QCS_LOOK_PAST_H

#include "qcs_look_back_state.h"
#include "qcs_look_scales.h"
#include "qcs_loudness.h"
#include "qcs_range.h"

#define QCS_POOL (1 << QCS_POOLING) /* rows that the predictor sees as one */
#define QCS_POOLED_LEAD (QCS_LEAD / QCS_POOL)
#define QCS_OUTPUT (QCS_LEAD + QCS_MATCH_ROWS) /* layers read from cell 0, and write here */
#define QCS_LOGITS (QCS_OUTPUT + QCS_HIDDEN)

#define QCS_SYMBOLS 16
#define QCS_TABLE_SIZE (QCS_SYMBOLS + 1)
#define QCS_LARGE_SIZE (QCS_SYMBOLS - 1)
#define QCS_SIZE_TABLE_BITS 5
#define QCS_BASIS_BITS 12
#define QCS_GROUP_VECTORS 4
#define QCS_TRAITS 4
#define QCS_FEATURES (20 + 2 * QCS_TRAITS)
#define QCS_SECTIONS 8
#define QCS_BUSY (7 * QCS_BIT / 2)
#define QCS_REFINEMENT 8
#define QCS_REFINEMENT_ODDS 5u
#define QCS_BASELINE_ORDER 3u

enum { QCS_KEEP, QCS_NEAR, QCS_CHAINED, QCS_FAR, QCS_DROP, QCS_MOVES };
enum {
    QCS_UNMATCHED,
    QCS_KEPT,
    QCS_MOVED,
    QCS_HIDDEN_LAYER,
    QCS_LOGIT_LAYER,
    QCS_SYNTHESIS,
    QCS_ANALYSIS,
    QCS_LOOK_LAYERS
};
enum { QCS_ANY_FRAME, QCS_CALM_FRAME, QCS_BUSY_FRAME };

/* One channel of one frame. */
typedef struct {
    int16_t prediction[QCS_AXES], residual[QCS_AXES], indices[QCS_AXES]; /* the residual as it decodes */
    int16_t costs[QCS_CLASSES];                                          /* of each class, above the likeliest */
    int16_t class_, size, activity;
} qcs_block;

/* What a frame's lag is coded against. */
typedef struct {
    int context;
    int32_t longest, bases[2]; /* the bases of QCS_NEAR and QCS_CHAINED; 0 if there is none */
} qcs_lag_choices;

/* Of one among several tables of the slots at which each symbol starts. */
static inline const int16_t *qcs_starts_of(const int16_t *tables, int table)
{
    return tables + QCS_TABLE_SIZE * table;
}

/* Runs one of the model's layers on chain->cells. Each end has its own kernels. */
static inline void qcs_look_run(qcs_chain *chain, unsigned layer);

/* `count` is a multiple of 4. */
static QCS_LOOPING void qcs_copy_values(int16_t *to, const int16_t *from, unsigned count)
{
    for (; count; count -= 4, to += 4, from += 4) {
        const int16_t first = from[0], second = from[1], third = from[2], fourth = from[3];
        to[0] = first;
        to[1] = second;
        to[2] = third;
        to[3] = fourth;
    }
}

static inline int qcs_exponent(const qcs_chain *chain, unsigned channel)
{
    const int32_t boost = QCS_BOOST - (int32_t)chain->context * QCS_FADE / 256;
    const int32_t exponent = qcs_rom16(qcs_exponents + channel) - QCS_REFINEMENT * chain->refinements[channel];
    return (int)qcs_between(exponent - (boost > 0 ? boost : 0), 0, INT16_MAX);
}

/* In whole codes. */
static inline int32_t qcs_whole_step(const qcs_chain *chain, unsigned channel)
{
    return qcs_scaled(qcs_scale_to_codes(qcs_exponent(chain, channel)), QCS_STEP);
}

static inline int32_t qcs_correction_step(const qcs_chain *chain, unsigned channel)
{
    const int32_t bound = qcs_rom32(qcs_bounds + channel), rms = qcs_rom32(qcs_rms_limits + channel);
    return qcs_between(qcs_whole_step(chain, channel), 1, 2 * (rms < bound ? rms : bound) + 1);
}

/* The slot of the window that lies `back` before this one. */
static inline unsigned qcs_slot(const qcs_chain *chain, int32_t back)
{
    QCS_ASSERT(back >= 0 && back <= QCS_SLOTS);
    return (unsigned)(chain->slot >= back ? chain->slot - back : chain->slot + QCS_SLOTS - back);
}

/* The QCS_MATCH_ROWS values of the pattern that lie `lag` rows before the window and its lead. */
static inline const int16_t *qcs_match(const qcs_chain *chain, unsigned channel, int32_t lag)
{
    QCS_ASSERT(lag >= 0 && lag <= QCS_REACH - QCS_LEAD);
    const int32_t start = chain->slot * QCS_HOP - QCS_LEAD - lag;
    return chain->patterns[channel] + (start < 0 ? start + QCS_REACH : start);
}

static inline int32_t qcs_baseline_of(const int16_t *lead)
{
    return ((int32_t)lead[QCS_LEAD - 1] + lead[QCS_LEAD - 2] + 1) >> 1;
}

static QCS_LOOPING void qcs_past_forget(qcs_chain *chain)
{
    chain->context = 0;
    chain->slot = 0;
    chain->lag = 0;
    chain->last_lag = 0;
    chain->moved = 0;
    for (unsigned slot = 0; slot < QCS_SLOTS; slot++) {
        chain->lags[slot] = 0;
    }
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        for (unsigned slot = 0; slot < QCS_SLOTS; slot++) {
            chain->sizes[channel][slot] = 0;
        }
        for (unsigned kind = QCS_ANY_FRAME; kind <= QCS_BUSY_FRAME; kind++) {
            chain->usual_sizes[channel][kind] = 16 * QCS_BIT;
        }
        chain->classes[channel] = QCS_CLASSES;
        chain->couplings[channel] = 0;
        chain->refinements[channel] = 0;
    }
}

/* A packet's first baseline, in half steps from the centre, stands in for all that came before. */
static inline int32_t qcs_baseline_step(const qcs_chain *chain, unsigned channel)
{
    return (qcs_correction_step(chain, channel) + 1) / 2;
}

static QCS_LOOPING void qcs_past_begin(qcs_chain *chain, unsigned channel, int32_t index)
{
    const int32_t step = qcs_baseline_step(chain, channel), most = 65535 / step + 1;
    const int16_t baseline =
        qcs_saturate(qcs_rom16(qcs_channel_centres + channel) + qcs_between(index, -most, most) * step);
    for (unsigned row = 0; row < QCS_LEAD; row++) {
        chain->leads[channel][row] = baseline;
    }
    for (unsigned row = 1; row <= QCS_MATCH_ROWS; row++) {
        chain->patterns[channel][QCS_REACH - row] = baseline;
    }
}

/* How much a run of values moves: the sum of its changes from one tap to the next. */
static QCS_LOOPING int32_t qcs_travel(const int16_t *values, unsigned taps)
{
    int32_t sum = 0;
    for (int32_t last = values[-1]; taps; taps--, values += QCS_TAP) {
        const int32_t next = values[QCS_TAP - 1];
        sum += qcs_abs(next - last);
        last = next;
    }
    return sum;
}

static QCS_LOOPING qcs_lag_choices qcs_lag_choices_of(const qcs_chain *chain)
{
    qcs_lag_choices choices;
    const int32_t known = (int32_t)chain->context * QCS_HOP + QCS_HOP / 2;
    choices.longest = known < QCS_REACH - QCS_LEAD ? known : QCS_REACH - QCS_LEAD;
    choices.bases[0] = chain->last_lag;
    choices.bases[1] = 0;
    choices.context = chain->context > 3;
    if (chain->lag) {
        const int32_t lag_then = chain->lags[qcs_slot(chain, (chain->lag + QCS_HOP / 2) / QCS_HOP)];
        choices.bases[1] = lag_then ? chain->lag + lag_then : 0;
        int32_t travel = 0;
        for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
            const int32_t codes = qcs_travel(qcs_match(chain, channel, chain->lag) + QCS_LEAD, QCS_WINDOW_TAPS);
            travel += qcs_scaled_sum(qcs_scale_to_units(qcs_exponent(chain, channel)), codes);
        }
        const int32_t busy = qcs_between(qcs_log_steps(2 * travel / QCS_CHANNELS) / QCS_BIT, 0, 7);
        choices.context = (int)(2 + busy + 8 * chain->moved);
    }
    return choices;
}

/* The means of `count` runs of QCS_POOL values, in units about the baseline at the end of their lead. */
static QCS_LOOPING void qcs_pool(int16_t *units, const int16_t *values, unsigned count, qcs_unit_scale scale)
{
    const int32_t baseline = qcs_baseline_of(values);
    const int fraction = QCS_POOLING ? 1 : 0; /* a mean keeps one bit below a code */
    scale.shift += fraction;
    scale.half <<= fraction;
    for (; count; count--) {
        int32_t sum = -QCS_POOL * baseline;
        QCS_EACH_ROW
        for (unsigned row = 0; row < QCS_POOL; row++) {
            sum += *values++;
        }
        *units++ = qcs_saturate(qcs_scaled(scale, sum >> (QCS_POOLING - fraction)));
    }
}

static inline unsigned qcs_predictor(const qcs_chain *chain, int32_t lag)
{
    return !lag ? QCS_UNMATCHED : lag == chain->lag ? QCS_KEPT : QCS_MOVED;
}

/* `block` lies in an array with one for each channel. */
static QCS_LOOPING void qcs_predict_block(qcs_chain *chain, unsigned channel, int32_t lag, qcs_block *block)
{
    const qcs_unit_scale scale = qcs_scale_to_units(qcs_exponent(chain, channel));
    qcs_pool(chain->cells, chain->leads[channel], QCS_POOLED_LEAD, scale);
    if (lag) {
        qcs_pool(chain->cells + QCS_POOLED_LEAD, qcs_match(chain, channel, lag), QCS_MATCH_ROWS / QCS_POOL, scale);
    }
    qcs_look_run(chain, qcs_predictor(chain, lag));
    const int16_t *output = chain->cells + QCS_OUTPUT;
    if (channel && block[-1].size) {
        const int32_t coupling = chain->couplings[channel];
        for (unsigned axis = 0; axis < QCS_AXES; axis++) {
            block->prediction[axis] = qcs_saturate(output[axis] + ((coupling * block[-1].residual[axis] + 128) >> 8));
        }
    } else {
        qcs_copy_values(block->prediction, output, QCS_AXES);
    }
}

static QCS_LOOPING int16_t *qcs_add_traits(int16_t *feature, int class_)
{
    for (int trait = 0; trait < QCS_TRAITS; trait++) {
        *feature++ = qcs_rom16(qcs_traits + QCS_TRAITS * class_ + trait);
    }
    return feature;
}

/* The context network gives the cost of each class. */
static QCS_LOOPING void qcs_weigh_classes(qcs_chain *chain, unsigned channel, int32_t lag, qcs_block *block)
{
    const qcs_unit_scale scale = qcs_scale_to_units(qcs_exponent(chain, channel));
    const int16_t *lead = chain->leads[channel], *match = qcs_match(chain, channel, lag) + QCS_LEAD;
    int16_t *feature = chain->cells;
    int32_t travel = 0;
    for (unsigned section = 0; section < QCS_SECTIONS; section++) {
        const unsigned first = section * QCS_WINDOW_TAPS / QCS_SECTIONS;
        const unsigned taps = (section + 1) * QCS_WINDOW_TAPS / QCS_SECTIONS - first;
        const int32_t here = lag ? 2 * qcs_scaled_sum(scale, qcs_travel(match + first * QCS_TAP, taps)) : 0;
        *feature++ = qcs_log_steps(here);
        travel += here;
    }
    block->activity = qcs_log_steps(travel);
    *feature++ = block->activity;
    *feature++ = qcs_log_steps(4 * qcs_scaled_sum(scale, qcs_travel(lead + QCS_LEAD - QCS_TAP, 1)));
    const int16_t *sizes = chain->sizes[channel];
    const int32_t back = lag / QCS_HOP, part = lag % QCS_HOP;
    const int32_t size_then = sizes[qcs_slot(chain, back)] * (QCS_HOP - part) + sizes[qcs_slot(chain, back + 1)] * part;
    *feature++ = (int16_t)(lag ? size_then / QCS_HOP : 0);
    *feature++ = sizes[qcs_slot(chain, 1)];
    *feature++ = (int16_t)(channel ? block[-1].size : 0);
    for (unsigned kind = QCS_ANY_FRAME; kind <= QCS_BUSY_FRAME; kind++) {
        *feature++ = (int16_t)(chain->usual_sizes[channel][kind] >> 4);
    }
    *feature++ = (int16_t)(lag ? 0 : 2 * QCS_BIT);
    *feature++ = (int16_t)(lag && chain->last_lag ? qcs_log2((uint32_t)qcs_abs(lag - chain->last_lag) + 1) / 2 : 0);
    *feature++ = (int16_t)(qcs_predictor(chain, lag) == QCS_MOVED ? QCS_BIT : 0);
    *feature++ = (int16_t)(qcs_log2((uint32_t)chain->context + 1) / 2);
    feature = qcs_add_traits(feature, chain->classes[channel]);
    (void)qcs_add_traits(feature, channel ? block[-1].class_ : QCS_CLASSES);

    qcs_look_run(chain, QCS_HIDDEN_LAYER);
    qcs_look_run(chain, QCS_LOGIT_LAYER);
    const int16_t *logits = chain->cells + QCS_LOGITS;
    int32_t highest = INT16_MIN;
    for (unsigned class_ = 0; class_ < QCS_CLASSES; class_++) {
        highest = logits[class_] > highest ? logits[class_] : highest;
    }
    for (unsigned class_ = 0; class_ < QCS_CLASSES; class_++) {
        block->costs[class_] = (int16_t)qcs_between(highest - logits[class_], 0, 12 * QCS_BIT);
    }
}

/* 2^(13 - cost), for a cost of up to 12 bits */
static inline uint32_t qcs_class_weight(int32_t cost)
{
    QCS_ASSERT(cost >= 0 && cost <= 12 * QCS_BIT);
    return (uint32_t)qcs_rom16(qcs_class_odds + cost);
}

static QCS_LOOPING uint32_t qcs_class_weights(const qcs_block *block)
{
    uint32_t sum = 0;
    for (unsigned class_ = 0; class_ < QCS_CLASSES; class_++) {
        sum += qcs_class_weight(block->costs[class_]);
    }
    return sum;
}

/* The range coder's slots for each class. */
static QCS_LOOPING void qcs_class_slots(const qcs_block *block, uint32_t *slots)
{
    const uint32_t share = ((QCS_TOTAL - QCS_CLASSES) << 15) / qcs_class_weights(block);
    for (unsigned class_ = 0; class_ < QCS_CLASSES; class_++) {
        slots[class_] = 1 + ((qcs_class_weight(block->costs[class_]) * share) >> 15);
    }
}

/* The class's basis vectors are those from this one to the next class's first. */
static inline int qcs_first_vector(int class_)
{
    QCS_ASSERT(class_ >= 0 && class_ <= QCS_CLASSES);
    return qcs_rom16(qcs_first_vectors + class_);
}

static inline int32_t qcs_length_of(int table, int32_t size)
{
    return size * QCS_STEP + qcs_rom16(qcs_centroids + table);
}

/* From a block's class and indices to its residual and size. */
static QCS_LOOPING void qcs_restore_block(qcs_block *block)
{
    const int first = qcs_first_vector(block->class_), end = qcs_first_vector(block->class_ + 1);
    int32_t sums[QCS_AXES], total = 0;
    QCS_EACH_ROW
    for (unsigned axis = 0; axis < QCS_AXES; axis++) {
        sums[axis] = INT32_C(1) << (QCS_BASIS_BITS - 1);
        block->residual[axis] = 0;
    }
    for (int vector = first; vector < end; vector++) {
        const int32_t index = block->indices[vector - first];
        if (!index) {
            continue;
        }
        const int32_t length = qcs_saturate(qcs_length_of(qcs_rom16(qcs_vector_tables + vector), qcs_abs(index)));
        const int32_t value = index < 0 ? -length : length;
        const int16_t *basis = qcs_basis + (size_t)vector * QCS_AXES;
        QCS_EACH_ROW
        for (unsigned axis = 0; axis < QCS_AXES; axis++) {
            sums[axis] += value * qcs_rom16(basis + axis);
        }
        total += qcs_abs(index);
    }
    for (unsigned axis = 0; total && axis < QCS_AXES; axis++) { /* most calm windows have only zeros */
        block->residual[axis] = qcs_saturate(sums[axis] >> QCS_BASIS_BITS);
    }
    block->size = (int16_t)qcs_log2((uint32_t)total + 1);
}

/* The channel's window, in codes, before any correction. */
static QCS_LOOPING void qcs_synthesise_window(qcs_chain *chain, unsigned channel, const qcs_block *block,
                                              int16_t *window)
{
    for (unsigned axis = 0; axis < QCS_AXES; axis++) {
        chain->cells[axis] = qcs_saturate((int32_t)block->prediction[axis] + block->residual[axis]);
    }
    qcs_look_run(chain, QCS_SYNTHESIS);
    const qcs_unit_scale scale = qcs_scale_to_codes(qcs_exponent(chain, channel));
    const int32_t baseline = qcs_baseline_of(chain->leads[channel]);
    QCS_UNROLL_BY(2)
    for (unsigned row = 0; row < QCS_HOP; row += 2) { /* loads in a row take a cycle less */
        const int32_t first = chain->cells[QCS_OUTPUT + row], second = chain->cells[QCS_OUTPUT + row + 1];
        window[row] = qcs_saturate(baseline + qcs_scaled(scale, first));
        window[row + 1] = qcs_saturate(baseline + qcs_scaled(scale, second));
    }
}

/* Moves the share of the channel before toward what would have fitted. The two broadest axes drift by themselves. */
static QCS_LOOPING void qcs_learn_coupling(qcs_chain *chain, unsigned channel, const qcs_block *block)
{
    int32_t product = 0, energy = 512;
    for (unsigned axis = 2; axis < QCS_AXES; axis++) {
        const int32_t before = qcs_between(block[-1].residual[axis] >> (QCS_PRECISION - 2), -255, 255);
        product += before * qcs_between(block->residual[axis] >> (QCS_PRECISION - 2), -255, 255);
        energy += before * before;
    }
    const int32_t coupling = chain->couplings[channel] + product * 64 / energy;
    chain->couplings[channel] = (int16_t)qcs_between(coupling, -1024, 1024);
}

static inline void qcs_follow_size(int16_t *usual, int32_t size, int shift)
{
    *usual = (int16_t)(*usual + ((16 * size - *usual) >> shift));
}

/* Takes in a channel's decoded window. The pattern gets a blend of it and its match, and so averages the noise of
 * many periods. Only changes are blended, so that the pattern has no steps where the lag moves. */
static QCS_LOOPING void qcs_remember_window(qcs_chain *chain, unsigned channel, int32_t lag, const qcs_block *block,
                                            const int16_t *window)
{
    int16_t *lead = chain->leads[channel], *pattern = chain->patterns[channel] + chain->slot * QCS_HOP;
    const int32_t offset = (int32_t)qcs_match(chain, channel, 0)[QCS_LEAD - 1] - lead[QCS_LEAD - 1];
    /* The oldest match starts in this very slot, but each of its rows is read before it is replaced. */
    const int16_t *match = qcs_match(chain, channel, lag);
    const int32_t blend = lag ? QCS_BLEND : 0, apart = qcs_baseline_of(lead) - qcs_baseline_of(match);
    const int32_t bias = 256 * offset + blend * apart + 127;
    match = lag ? match + QCS_LEAD : window;
    QCS_EACH_ROW
    for (unsigned row = 0; row < QCS_HOP; row++) {
        pattern[row] = qcs_saturate((bias + (256 - blend) * window[row] + blend * match[row]) >> 8);
    }
    /* The ring's start is repeated after its end, so that every match lies in one piece. */
    if (chain->slot < 2) {
        qcs_copy_values(pattern + QCS_REACH, pattern, chain->slot ? QCS_LEAD : QCS_HOP);
    }
    qcs_copy_values(lead, window + QCS_HOP - QCS_LEAD, QCS_LEAD);

    int16_t *usual = chain->usual_sizes[channel];
    qcs_follow_size(usual + QCS_ANY_FRAME, block->size, chain->context < 8 ? 2 : 4);
    if (block->activity > QCS_BUSY) {
        qcs_follow_size(usual + QCS_BUSY_FRAME, block->size, 2);
    } else {
        qcs_follow_size(usual + QCS_CALM_FRAME, block->size, 3);
    }
    chain->sizes[channel][chain->slot] = block->size;
    chain->classes[channel] = block->class_;
    if (channel && block[-1].size && block->size) {
        qcs_learn_coupling(chain, channel, block);
    }
}

/* After qcs_remember_window has seen every channel. */
static void qcs_past_advance(qcs_chain *chain, int32_t lag)
{
    chain->moved = lag != chain->lag;
    chain->lags[chain->slot] = (int16_t)lag;
    chain->lag = chain->lags[chain->slot];
    if (lag) {
        chain->last_lag = (int16_t)lag;
    }
    chain->slot = (int16_t)(chain->slot + 1 < QCS_SLOTS ? chain->slot + 1 : 0);
    if (chain->context < 1024) {
        chain->context++;
    }
}

#endif
