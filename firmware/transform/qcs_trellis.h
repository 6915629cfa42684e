/* Trellis-coded quantization: the cheapest path through eight states. Twin of Trellis in
 * qcs_embed/codec/transform/quantizers.py.
 *
 * It needs no memory of its own. On the way out, a level's cell holds the branch that each state took, and its
 * coefficient's cell the scaled value. On the way back, those give the level. */
#ifndef QCS_TRELLIS_H
#define QCS_TRELLIS_H

#include "qcs_level_costs.h"

#define QCS_STATES 8u
#define QCS_SEARCHED 0x100u /* tells a cell of branches from the zero of a quiet group */

/* For branches 2 * state and 2 * state + 1 into each state: 4 * the state that it comes from, plus its level modulo 4.
 */
static const uint8_t qcs_branches[2 * QCS_STATES] QCS_ROM = {0, 18, 8, 26, 2, 16, 10, 24, 13, 31, 5, 23, 15, 29, 7, 21};

typedef struct {
    uint32_t totals[QCS_STATES];
} qcs_search;

QCS_INLINE void qcs_search_start(qcs_search *search)
{
    for (unsigned state = 0; state < QCS_STATES; state++)
        search->totals[state] = state ? UINT32_C(1) << 24 : 0;
}

/* The nearest level that is `subset` modulo 4. An odd state's zero stands in for -1. */
QCS_INLINE uint32_t qcs_candidate(uint32_t size, unsigned subset)
{
    const uint32_t lowest = (size >> QCS_FRACTION) - 1;
    return subset == 3 && size < 7 * QCS_ONE / 4 ? 0 : lowest + ((subset - lowest) & 3);
}

QCS_INLINE uint32_t qcs_subset_cost(uint32_t size, unsigned subset, const int16_t *penalties)
{
    const uint32_t level = qcs_candidate(size, subset);
    const uint32_t column = subset == 3 && !level ? QCS_PENALISED : qcs_at_most(level, QCS_PENALISED - 1);
    return qcs_level_cost(size, level, penalties + column);
}

/* Two states that lead to the same two states, with their costs crossed. Returns the branches of those two. */
QCS_INLINE unsigned qcs_select(qcs_search *search, unsigned straight, unsigned crossed, uint32_t first, uint32_t second,
                               uint32_t cost, uint32_t other_cost)
{
    const int second_is_straight = second + other_cost < first + cost;
    const int second_is_crossed = second + cost < first + other_cost;
    search->totals[straight] = second_is_straight ? second + other_cost : first + cost;
    search->totals[crossed] = second_is_crossed ? second + cost : first + other_cost;
    return (unsigned)second_is_straight << straight | (unsigned)second_is_crossed << crossed;
}

QCS_INLINE void qcs_search_level(qcs_search *search, const qcs_scaled_group *group, unsigned n, qcs_level *level,
                                 qcs_value *spare)
{
    const uint32_t size = qcs_limited_size(group->values[n]);
    const int16_t *penalties = qcs_penalties_at(group, n);
    uint32_t old[QCS_STATES];
    QCS_UNROLL_BY(8)
    for (unsigned state = 0; state < QCS_STATES; state++)
        old[state] = search->totals[state];
    const uint32_t zero = qcs_subset_cost(size, 0, penalties), two = qcs_subset_cost(size, 2, penalties);
    unsigned branches = QCS_SEARCHED;
    branches |= qcs_select(search, 0, 2, old[0], old[4], zero, two);
    branches |= qcs_select(search, 1, 3, old[2], old[6], zero, two);
    const uint32_t one = qcs_subset_cost(size, 1, penalties), three = qcs_subset_cost(size, 3, penalties);
    branches |= qcs_select(search, 7, 5, old[1], old[5], three, one);
    branches |= qcs_select(search, 6, 4, old[3], old[7], three, one);
    *level = (qcs_level)branches;
    *spare = (qcs_value)group->values[n];
}

static inline void qcs_search_end(const qcs_search *search, qcs_frame *frame, size_t channel)
{
    qcs_level *levels = frame->levels.at + channel * QCS_HOP;
    const qcs_value *values = frame->work + channel * QCS_HOP;
    unsigned state = 0;
    for (unsigned other = 1; other < QCS_STATES; other++)
        if (search->totals[other] < search->totals[state])
            state = other;
    for (unsigned coefficient = QCS_HOP; coefficient-- > QCS_COARSE;) {
        if (!levels[coefficient]) {
            coefficient -= QCS_GROUP - 1;
            continue;
        }
        const int32_t value = (int32_t)values[qcs_place_of(coefficient, qcs_band(coefficient))];
        const unsigned branch = qcs_rom8(qcs_branches + 2 * state + ((unsigned)levels[coefficient] >> state & 1));
        levels[coefficient] = qcs_signed_as(value, qcs_candidate(qcs_limited_size(value), branch & 3));
        state = branch >> 2;
    }
}

#endif
