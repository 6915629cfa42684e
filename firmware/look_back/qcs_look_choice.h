/* The sensor's choice of a lag, and of each channel's class and indices, by squared error plus bits.
 * Twin of qcs_embed/codec/look_back/choice.py. A cost is in squared units; a bit is worth an eighth of a squared step.
 */
#ifndef QCS_LOOK_CHOICE_H
#define QCS_LOOK_CHOICE_H

#include "qcs_look_search.h"

#define QCS_WORTH(bits) ((bits) * (INT32_C(1) << (2 * QCS_PRECISION - 7)))
#define QCS_MOST_ENERGY (INT32_C(1) << 26) /* so that the costs of all channels add up within 31 bits */

typedef struct {
    int32_t lag, cost;
    qcs_block blocks[QCS_CHANNELS];
} qcs_frame_choice;

/* Of an index, with its sign. */
static inline int32_t qcs_index_bits(const int16_t *bits, int32_t size)
{
    if (size < QCS_LARGE_SIZE) {
        return qcs_rom16(bits + size);
    }
    return qcs_rom16(bits + QCS_LARGE_SIZE) + QCS_BIT * (1 + 2 * qcs_top_bit((uint32_t)(size - QCS_LARGE_SIZE + 1)));
}

/* For a value beyond the table's dead zone, takes the nearest index or the next smaller.
 * Returns what that costs more than the table's 0 would for a value of 0. */
static QCS_LOOPING int32_t qcs_quantize_value(int table, int32_t value, int16_t *index)
{
    const int16_t *bits = qcs_size_bits + QCS_SYMBOLS * table;
    const int32_t length = qcs_abs(value), nearest = (length + QCS_STEP / 2) >> QCS_PRECISION;
    int32_t least = QCS_NEVER, best = 0;
    for (int32_t size = nearest; size && size >= nearest - 1; size--) {
        const int32_t error = length - qcs_length_of(table, size);
        const int32_t cost = error * error + QCS_WORTH(qcs_index_bits(bits, size) - qcs_rom16(bits));
        if (cost < least) {
            least = cost;
            best = size;
        }
    }
    *index = (int16_t)(value < 0 ? -best : best);
    return least;
}

static inline int32_t qcs_energy_left(int64_t energy)
{
    return energy < 0 ? 0 : energy > QCS_MOST_ENERGY ? QCS_MOST_ENERGY : (int32_t)energy;
}

/* The least that this much energy is likely to cost. A trial ends once even that would not win. */
static inline int32_t qcs_hope(const qcs_chain *chain, int64_t energy)
{
    const int32_t left = qcs_energy_left(energy);
    const int32_t coded = QCS_WORTH(QCS_HOPE(chain->haste) * qcs_log_steps(left >> (QCS_PRECISION + 1)) / QCS_BIT);
    return coded < left ? coded : left;
}

/* The residual's coefficients on a group of basis vectors. Both are 4-byte aligned. */
static inline void qcs_project(const int16_t *basis, const int16_t *residual, int16_t *values)
{
    const int32_t half = INT32_C(1) << (QCS_BASIS_BITS - 1);
    int32_t sums[QCS_GROUP_VECTORS] = {half, half, half, half};
#if QCS_HAS_DSP
    typedef uint32_t __attribute__((may_alias)) pair;
    const pair *weights = (const pair *)(const void *)basis, *inputs = (const pair *)(const void *)residual;
    QCS_UNROLL_BY(2)
    for (unsigned left = QCS_AXES / 2; left; left--, weights++) {
        uint32_t input = *inputs++, a = weights[0], b = weights[QCS_AXES / 2];
        uint32_t c = weights[QCS_AXES], d = weights[3 * QCS_AXES / 2];
        __asm__("smlad %0, %4, %5, %0; smlad %1, %4, %6, %1; smlad %2, %4, %7, %2; smlad %3, %4, %8, %3"
                : "+&r"(sums[0]), "+&r"(sums[1]), "+&r"(sums[2]), "+&r"(sums[3])
                : "r"(input), "r"(a), "r"(b), "r"(c), "r"(d));
    }
#else
    for (unsigned axis = 0; axis < QCS_AXES; axis++) {
        const int32_t input = residual[axis];
        sums[0] += input * qcs_rom16(basis + axis);
        sums[1] += input * qcs_rom16(basis + QCS_AXES + axis);
        sums[2] += input * qcs_rom16(basis + 2 * QCS_AXES + axis);
        sums[3] += input * qcs_rom16(basis + 3 * QCS_AXES + axis);
    }
#endif
    for (unsigned member = 0; member < QCS_GROUP_VECTORS; member++) {
        values[member] = qcs_saturate(sums[member] >> QCS_BASIS_BITS);
    }
}

/* The cost of the residual in the cells under one class, or QCS_NEVER if it will not be under `limit`.
 * `cost` starts as that of naming the class and sending only zeros. */
static QCS_LOOPING int32_t qcs_try_class(qcs_chain *chain, int class_, int32_t cost, int64_t energy, int32_t limit,
                                         int16_t *indices)
{
    const int first = qcs_first_vector(class_), end = qcs_first_vector(class_ + 1);
    for (int vector = first; vector < end; vector += QCS_GROUP_VECTORS) {
        if (vector > first && cost + qcs_hope(chain, energy) >= limit) {
            return QCS_NEVER;
        }
        chain->debt += QCS_GROUP_WORK;
        qcs_project(qcs_basis + (size_t)vector * QCS_AXES, chain->cells, chain->cells + QCS_OUTPUT);
        for (int member = 0; member < QCS_GROUP_VECTORS; member++, indices++) {
            const int32_t value = chain->cells[QCS_OUTPUT + member], square = value * value;
            energy -= square;
            *indices = 0;
            if (square <= qcs_rom16(qcs_dead_zones + vector + member)) {
                cost += square;
            } else {
                chain->debt += QCS_INDEX_WORK;
                cost += qcs_quantize_value(qcs_rom16(qcs_vector_tables + vector + member), value, indices);
            }
        }
    }
    return cost + qcs_energy_left(energy);
}

/* Fills the block but for its residual and size, and returns its cost; or QCS_NEVER if that will not be under `limit`.
 */
static QCS_LOOPING int32_t qcs_try_channel(qcs_chain *chain, const qcs_target *target, unsigned channel, int32_t lag,
                                           int32_t limit, qcs_block *block)
{
    chain->debt += QCS_PREDICTION_WORK;
    if (channel) {
        qcs_restore_block(block - 1);
    }
    qcs_predict_block(chain, channel, lag, block);
    int16_t residual[QCS_AXES], indices[QCS_AXES];
    int64_t energy = 0;
    for (unsigned axis = 0; axis < QCS_AXES; axis++) {
        residual[axis] = qcs_saturate((int32_t)target->coefficients[channel][axis] - block->prediction[axis]);
        energy += (int32_t)residual[axis] * residual[axis];
    }
    const int32_t hope = qcs_hope(chain, energy);
    if (hope >= limit) {
        return QCS_NEVER;
    }
    chain->debt += QCS_CONTEXT_WORK;
    qcs_weigh_classes(chain, channel, lag, block);
    qcs_copy_values(chain->cells, residual, QCS_AXES);

    const int32_t likeliest_bits = qcs_log2(qcs_class_weights(block)) - QCS_BIT * QCS_MANTISSA_BITS;
    int likeliest = 0;
    while (block->costs[likeliest]) {
        likeliest++;
    }
    int32_t least = QCS_NEVER;
    for (int turn = 0; turn < QCS_CLASSES; turn++) {
        const int class_ = !turn ? likeliest : turn <= likeliest ? turn - 1 : turn;
        const int32_t naming = QCS_WORTH(likeliest_bits + block->costs[class_] + qcs_rom16(qcs_zero_bits + class_));
        if (naming + hope >= limit) {
            continue;
        }
        const int32_t cost = qcs_try_class(chain, class_, naming, energy, limit, indices);
        if (cost >= limit) {
            continue;
        }
        least = cost;
        limit = cost;
        block->class_ = (int16_t)class_;
        qcs_copy_values(block->indices, indices, (unsigned)(qcs_first_vector(class_ + 1) - qcs_first_vector(class_)));
    }
    return least;
}

/* `pair` holds the best choice so far, and room for a trial. They change places if this lag does better. */
static QCS_LOOPING void qcs_try_lag(qcs_chain *chain, const qcs_target *target, int32_t lag, qcs_frame_choice **pair)
{
    qcs_frame_choice *best = pair[0], *trial = pair[1];
    trial->lag = lag;
    trial->cost = chain->context ? QCS_WORTH(qcs_code_lag(chain, &target->choices, lag).bits) : 0;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        const int32_t limit = best->cost - trial->cost;
        const int32_t cost = qcs_try_channel(chain, target, channel, lag, limit, trial->blocks + channel);
        if (cost == QCS_NEVER) {
            return;
        }
        trial->cost += cost;
    }
    pair[0] = trial;
    pair[1] = best;
}

static QCS_LOOPING void qcs_aim(qcs_chain *chain, const int16_t *rows, qcs_target *target)
{
    target->choices = qcs_lag_choices_of(chain);
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        int16_t *stretch = target->stretches[channel];
        qcs_copy_values(stretch, chain->leads[channel], QCS_LEAD);
        const qcs_unit_scale scale = qcs_scale_to_units(qcs_exponent(chain, channel));
        const int32_t bias = QCS_ANALYSED_ROWS * (scale.half - qcs_baseline_of(stretch) * scale.factor);
        int16_t *window = stretch + QCS_LEAD;
        QCS_EACH_ROW
        for (unsigned cell = 0; cell < QCS_HOP / QCS_ANALYSED_ROWS; cell++) {
            const int16_t *sample = rows + cell * QCS_ANALYSED_ROWS * QCS_CHANNELS + channel;
            const int16_t first = sample[0], second = QCS_ANALYSED_ROWS == 2 ? sample[QCS_CHANNELS] : 0;
            *window++ = first;
            if (QCS_ANALYSED_ROWS == 2) {
                *window++ = second;
            }
            const int32_t sum = (int32_t)first + second;
            chain->cells[cell] = qcs_saturate((sum * scale.factor + bias) >> (scale.shift + QCS_ANALYSED_ROWS - 1));
        }
        qcs_look_run(chain, QCS_ANALYSIS);
        qcs_copy_values(target->coefficients[channel], chain->cells + QCS_OUTPUT, QCS_AXES);
        target->scales[channel] = scale;
    }
}

/* Returns the best of the two `choices`, which are its working memory.
 * Each frame pays QCS_WORK off the debt. The larger that is, the less is tried, so mean cycles hold for any signal. */
static QCS_LOOPING const qcs_frame_choice *qcs_choose_frame(qcs_chain *chain, qcs_target *target,
                                                            qcs_frame_choice *choices)
{
    chain->debt = qcs_between(chain->debt - QCS_WORK * QCS_CHANNELS, 0, (QCS_MOST_HASTE + 1) * QCS_DEBT_STEP);
    chain->haste = (int16_t)(chain->debt / QCS_DEBT_STEP);
    qcs_frame_choice *pair[2];
    pair[0] = choices;
    pair[1] = choices + 1;
    choices[0].cost = QCS_NEVER;
    qcs_candidate list[QCS_SHORTLIST];
    const int count = qcs_search_lags(chain, target, list);
    for (int place = 0; place < count; place++) {
        qcs_try_lag(chain, target, list[place].lag, pair);
    }
    QCS_ASSERT(pair[0]->cost != QCS_NEVER);
    qcs_restore_block(pair[0]->blocks + QCS_CHANNELS - 1);
    return pair[0];
}

#endif
