/* A rotation of the channels' coefficients, in place. Twin of qcs_embed/codec/transform/mix.py.
 * qcs_mix_weights holds each matrix by components, and each component's weights in pairs, padded to a multiple of 4. */
#ifndef QCS_MIX_H
#define QCS_MIX_H

#include "qcs_fixed_point.h"

#define QCS_MIX_WIDTH ((QCS_CHANNELS + 3u) / 4 * 4)
#define QCS_MIX_PAIRS (QCS_MIX_WIDTH / 2)

QCS_APART void qcs_mix_place(qcs_value *values, const qcs_pair *weights)
{
    qcs_value inputs[QCS_MIX_WIDTH];
    for (size_t channel = 0; channel < QCS_MIX_WIDTH; channel++)
        inputs[channel] = channel < QCS_CHANNELS ? values[channel * QCS_HOP] << 1 : 0;
    /* Two components at a time, to halve the loads. An odd last one is made twice. */
    for (size_t component = 0; component < QCS_CHANNELS; component += 2, weights += 2 * QCS_MIX_PAIRS) {
        const size_t next = QCS_CHANNELS % 2 && component + 1 == QCS_CHANNELS ? 0 : 1;
        qcs_value first = 0, second = 0;
        QCS_UNROLL_BY(8)
        for (size_t pair = 0; pair < (QCS_CHANNELS + 1u) / 2; pair++) {
            const qcs_value even = inputs[2 * pair], odd = inputs[2 * pair + 1];
            const qcs_pair own = qcs_rom32(weights + pair), others = qcs_rom32(weights + next * QCS_MIX_PAIRS + pair);
            first = qcs_add_times_high(qcs_add_times(first, even, qcs_low(own)), odd, own);
            second = qcs_add_times_high(qcs_add_times(second, even, qcs_low(others)), odd, others);
        }
        values[component * QCS_HOP] = first;
        values[(component + next) * QCS_HOP] = second;
    }
}

/* Most components are 0, and cost nothing. */
QCS_APART void qcs_unmix_place(qcs_value *values, const qcs_pair *weights)
{
    uint8_t components[QCS_CHANNELS];
    qcs_value inputs[QCS_CHANNELS];
    size_t count = 0;
    for (size_t component = 0; component < QCS_CHANNELS; component++) {
        components[count] = (uint8_t)component;
        inputs[count] = values[component * QCS_HOP] << 1;
        if (values[component * QCS_HOP])
            count++;
    }
    for (size_t channel = 0; count && channel < QCS_CHANNELS; channel += 4, weights += 2) {
        qcs_value sums[4] = {0, 0, 0, 0};
        for (size_t input = 0; input < count; input++) {
            const qcs_pair *pairs = weights + components[input] * QCS_MIX_PAIRS;
            const qcs_pair first = qcs_rom32(pairs), second = qcs_rom32(pairs + 1);
            sums[0] = qcs_add_times(sums[0], inputs[input], qcs_low(first));
            sums[1] = qcs_add_times_high(sums[1], inputs[input], first);
            sums[2] = qcs_add_times(sums[2], inputs[input], qcs_low(second));
            sums[3] = qcs_add_times_high(sums[3], inputs[input], second);
        }
        QCS_UNROLL_BY(4)
        for (size_t n = 0; n < 4; n++)
            if (QCS_CHANNELS % 4 == 0 || channel + n < QCS_CHANNELS)
                values[(channel + n) * QCS_HOP] = sums[n];
    }
}

QCS_INLINE void qcs_mix_frame(qcs_value *work, int inverse)
{
    const qcs_pair *matrix = qcs_mix_weights;
    const int16_t *end = qcs_mix_ends;
    for (unsigned coefficient = 0; coefficient < QCS_HOP; coefficient++) {
        qcs_value *values = work + coefficient;
        if (coefficient == (unsigned)qcs_rom16(end)) {
            matrix += QCS_CHANNELS * QCS_MIX_PAIRS;
            end++;
        }
        if (inverse)
            qcs_unmix_place(values, matrix);
        else
            qcs_mix_place(values, matrix);
    }
}

#endif
