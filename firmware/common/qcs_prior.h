/* The entropy model: a mixture of two logistics for each index. Twin of qcs_embed/reference/prior.py. */
#ifndef QCS_PRIOR_H
#define QCS_PRIOR_H

#include "qcs_format.h"

#define QCS_TOTAL UINT32_C(32768)
#define QCS_ESCAPE (QCS_TOTAL - 1)
#define QCS_VALUE_LIMIT (INT32_C(1) << 17)
#define QCS_SMALLEST_RANGE (UINT32_C(1) << 24)
#define QCS_ALARM_ODDS 8u
#define QCS_COLD_MARK 1024

/* The context's place in the prior's memory. */
#define QCS_ACTIVITY 0
#define QCS_PAST (QCS_ACTIVITY + QCS_LATENTS)
#define QCS_MARKS (QCS_PAST + QCS_PAST_FRAMES * QCS_LATENTS)
#define QCS_CURRENT (QCS_MARKS + 2)

typedef struct {
    int32_t mean[2], sharpness[2];
    uint32_t weight;
} qcs_mixture;

static inline int32_t qcs_table_entry(const int16_t *table, int16_t place)
{
    return qcs_rom16(table + 128 + (place < -128 ? -128 : place > 127 ? 127 : place));
}

static inline qcs_mixture qcs_mixture_from(const int16_t *parameters)
{
    qcs_mixture mixture;
    mixture.mean[0] = parameters[0];
    mixture.mean[1] = parameters[1];
    mixture.sharpness[0] = qcs_table_entry(qcs_sharpness, parameters[2]);
    mixture.sharpness[1] = qcs_table_entry(qcs_sharpness, parameters[3]);
    mixture.weight = (uint32_t)qcs_table_entry(qcs_sigmoid, parameters[4]);
    return mixture;
}

static inline qcs_mixture qcs_residual_mixture(unsigned width)
{
    int16_t parameters[5];
    parameters[0] = parameters[1] = parameters[4] = 0;
    parameters[2] = (int16_t)(16 * (int)width - 128);
    parameters[3] = (int16_t)(16 * (int)width - 112);
    return qcs_mixture_from(parameters);
}

static inline uint32_t qcs_logistic(int32_t distance, int32_t sharpness)
{
    return (uint32_t)qcs_lookup(qcs_sigmoid, qcs_saturate(qcs_saturate(distance) * sharpness >> (QCS_STEP_SHIFT - 1)));
}

/* The slots that smaller values take. It never falls as the value rises, and stays below QCS_TOTAL. */
static inline uint32_t qcs_below(const qcs_mixture *mixture, int32_t value)
{
    const int32_t edge = (2 * value - 1) * (1 << (QCS_STEP_SHIFT - 1));
    return (mixture->weight * qcs_logistic(edge - mixture->mean[0], mixture->sharpness[0]) +
            (QCS_TOTAL - mixture->weight) * qcs_logistic(edge - mixture->mean[1], mixture->sharpness[1])) >>
           15;
}

/* After `frames` frames, a packet stops once in 2^odds times. */
static inline unsigned qcs_stop_odds(unsigned frames)
{
    unsigned odds = 3;
    while (frames >> odds)
        odds++;
    return odds;
}

/* About 256 * log2(1 + |index|). */
static inline int qcs_magnitude(int16_t index)
{
    static const int16_t logarithm[16] QCS_ROM = {0,   0,   256, 406, 512, 594, 662, 719,
                                                  768, 812, 850, 886, 918, 947, 975, 1000};
    int size = 1 + (index < 0 ? -index : index), octaves = 0;
    for (; size >= 16; size >>= 1)
        octaves += 256;
    return octaves + qcs_rom16(logarithm + size);
}

/* `frames` came before this one in the packet. */
static inline void qcs_prior_begin(int16_t *memory, unsigned frames)
{
    if (!frames)
        qcs_clear(memory + QCS_ACTIVITY, (QCS_MARKS - QCS_ACTIVITY) * sizeof *memory);
    memory[QCS_MARKS] = frames == 0 ? QCS_COLD_MARK : 0;
    memory[QCS_MARKS + 1] = frames == 1 ? QCS_COLD_MARK : 0;
}

static inline void qcs_prior_end(int16_t *memory, unsigned frames)
{
    for (unsigned latent = 0; latent < QCS_LATENTS; latent++) {
        int16_t *activity = memory + QCS_ACTIVITY + latent;
        const int magnitude = qcs_magnitude((int16_t)(memory[QCS_CURRENT + latent] >> QCS_STEP_SHIFT));
        *activity = (int16_t)(frames ? *activity + ((magnitude - *activity) >> 2) : magnitude);
    }
    qcs_copy(qcs_make_room(memory + QCS_PAST, QCS_LATENTS, QCS_PAST_FRAMES), memory + QCS_CURRENT, QCS_LATENTS);
    if (!frames)
        qcs_repeat_newest(memory + QCS_PAST, QCS_LATENTS, QCS_PAST_FRAMES);
}

#endif
