/* The CDF 9/7 wavelet, by lifting in place. Twin of Wavelet in qcs_embed/codec/transform/transforms.py.
 * Each level is one pass: the four lifting steps follow each other at a distance of one pair. */
#ifndef QCS_WAVELET_H
#define QCS_WAVELET_H

#include "qcs_steps.h"

/* Bands stay interleaved. This is the distance between two coefficients of one band. */
QCS_INLINE unsigned qcs_stride(unsigned band)
{
    return 1u << band <= QCS_COARSE ? QCS_HOP / QCS_COARSE : 2u * QCS_HOP >> band;
}

QCS_INLINE unsigned qcs_place_of(unsigned coefficient, unsigned band)
{
    const unsigned stride = qcs_stride(band);
    return coefficient < QCS_COARSE ? coefficient * stride : coefficient * stride - QCS_HOP + stride / 2;
}

QCS_INLINE qcs_value qcs_lift(unsigned step, int direction, qcs_value value, qcs_value left, qcs_value right)
{
    const int32_t factor = step == 0 ? -25987 : step == 1 ? -3472 : step == 2 ? 28931 : 29066;
    const unsigned shift = step == 0 ? 2 : step == 2 ? 1 : 0;
    return qcs_add_times(value, (left + right) << shift, direction * factor);
}

/* The newest result of each step. */
typedef struct {
    qcs_value input, first, second, third;
} qcs_lifting;

/* Takes in a pair, given the even value after it, and stores the pair before. */
QCS_INLINE void qcs_split_pair(qcs_lifting *state, qcs_value *pair, size_t stride, qcs_value next, int mirrored)
{
    const qcs_value first = qcs_lift(0, 1, pair[stride], state->input, next);
    const qcs_value second = qcs_lift(1, 1, state->input, state->first, first);
    const qcs_value third = qcs_lift(2, 1, state->first, state->second, second);
    *(pair - 2 * stride) = qcs_lift(3, 1, state->second, mirrored ? third : state->third, third);
    *(pair - stride) = third;
    state->input = next;
    state->first = first;
    state->second = second;
    state->third = third;
}

QCS_INLINE void qcs_split(qcs_value *values, size_t stride)
{
    qcs_value *pair = values + 2 * stride, *last = values + QCS_HOP - 2 * stride;
    qcs_lifting state;
    state.input = *pair;
    state.first = state.third = qcs_lift(0, 1, values[stride], *values, *pair);
    state.second = qcs_lift(1, 1, *values, state.first, state.first);
    qcs_split_pair(&state, pair, stride, pair == last ? *pair : pair[2 * stride], 1);
    if (pair != last) {
        QCS_UNROLL_BY(2)
        for (pair += 2 * stride; pair != last; pair += 2 * stride)
            qcs_split_pair(&state, pair, stride, pair[2 * stride], 0);
        qcs_split_pair(&state, last, stride, state.input, 0);
    }
    last[stride] = qcs_lift(2, 1, state.first, state.second, state.second);
    *last = qcs_lift(3, 1, state.second, state.third, last[stride]);
}

/* Stores the even value of the pair before, and the odd value before that. */
QCS_INLINE void qcs_merge_pair(qcs_lifting *state, qcs_value *before, size_t stride, qcs_value first, int mirrored)
{
    const qcs_value second = qcs_lift(2, -1, state->input, state->first, first);
    const qcs_value third = qcs_lift(1, -1, state->first, mirrored ? second : state->second, second);
    if (!mirrored)
        *(before - stride) = qcs_lift(0, -1, state->second, state->third, third);
    *before = third;
    state->first = first;
    state->second = second;
    state->third = third;
}

QCS_INLINE void qcs_merge_next(qcs_lifting *state, qcs_value *pair, size_t stride, int mirrored)
{
    const qcs_value odd = pair[stride];
    qcs_merge_pair(state, pair - 2 * stride, stride, qcs_lift(3, -1, *pair, state->input, odd), mirrored);
    state->input = odd;
}

QCS_INLINE void qcs_merge(qcs_value *values, size_t stride)
{
    qcs_value *last = values + QCS_HOP - 2 * stride;
    qcs_lifting state;
    state.input = state.second = state.third = values[stride];
    state.first = qcs_lift(3, -1, *values, state.input, state.input);
    qcs_merge_next(&state, values + 2 * stride, stride, 1);
    QCS_UNROLL_BY(2)
    for (qcs_value *pair = values + 4 * stride; pair != values + QCS_HOP; pair += 2 * stride)
        qcs_merge_next(&state, pair, stride, 0);
    qcs_merge_pair(&state, last, stride, state.first, 0);
    last[stride] = qcs_lift(0, -1, state.second, state.third, state.third);
}

/* Half of the work is in the finest level, so it gets code of its own. */
static inline void qcs_forward(qcs_value *values, const qcs_sample *samples, const qcs_ruler *input)
{
    QCS_UNROLL_BY(4)
    for (size_t row = 0; row < QCS_HOP; row++)
        values[row] = qcs_to_steps(input, samples[row * QCS_CHANNELS]);
    if (QCS_COARSE < QCS_HOP)
        qcs_split(values, 1);
    for (size_t stride = 2; stride < QCS_HOP / QCS_COARSE; stride *= 2)
        qcs_split(values, stride);
}

static inline void qcs_inverse(qcs_value *values)
{
    for (size_t stride = QCS_HOP / QCS_COARSE / 2; stride >= 2; stride /= 2)
        qcs_merge(values, stride);
    if (QCS_COARSE < QCS_HOP)
        qcs_merge(values, 1);
}

#endif
