/* The sensor's check of a frame: a bound on each sample's error, and a token bucket on squared error.
 * Twin of _Guard in qcs_embed/reference/encoder.py. */
#ifndef QCS_GUARD_H
#define QCS_GUARD_H

#include "qcs_format.h"

/* A sample of the oldest hop, less what the gateway will make of it. */
static inline int32_t qcs_error(const qcs_sensor *sensor, unsigned sample, unsigned channel)
{
#if QCS_MONITOR
    (void)channel;
    return (int32_t)sensor->analysis[sample] - sensor->synthesis[QCS_ESTIMATE + sample];
#else
    return (int32_t)sensor->analysis[sample] - qcs_rom16(qcs_centre + channel);
#endif
}

static inline int qcs_alarm(qcs_sensor *sensor)
{
    sensor->credit = sensor->credit > QCS_CAPACITY - QCS_REFILL ? QCS_CAPACITY : sensor->credit + QCS_REFILL;
    int32_t left = sensor->credit;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        const int32_t bound = qcs_rom32(qcs_bound + channel), gain = qcs_rom32(qcs_gain + channel);
        for (unsigned sample = channel; sample < QCS_FRAME; sample += QCS_CHANNELS) {
            const int32_t error = qcs_error(sensor, sample, channel), size = error < 0 ? -error : error;
            /* The model keeps bound * gain below 2^27, so nothing here overflows. */
            if (size > bound || (left -= (size * gain >> 12) * (size * gain >> 12)) < 0) {
                sensor->credit -= QCS_REFILL;
                return 1;
            }
        }
    }
    sensor->credit = left;
    return 0;
}

#endif
