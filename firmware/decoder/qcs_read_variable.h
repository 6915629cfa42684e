/* A packet's body at variable rate. Twin of read_variable in qcs_embed/reference/bodies.py. */
#ifndef QCS_READ_VARIABLE_H
#define QCS_READ_VARIABLE_H

#include "qcs_output.h"
#include "qcs_range_reader.h"

static inline void qcs_take_indices(qcs_reader *reader, qcs_scratch *scratch, unsigned frames, int16_t *indices)
{
    const qcs_kernel kernel = (qcs_kernel)scratch->kernel;
    const qcs_layer *layers = qcs_prior_layers + QCS_TRUNK_LAYERS;
    int16_t *memory = scratch->prior;
    qcs_prior_begin(memory, frames);
    qcs_run_lanes(kernel, qcs_prior_layers, QCS_TRUNK_LAYERS, memory, 0, 1);
    for (unsigned latent = 0; latent < QCS_LATENTS; latent++, layers += QCS_STEP_LAYERS) {
        qcs_run_lanes(kernel, layers, QCS_STEP_LAYERS, memory, 0, 1);
        const qcs_mixture mixture = qcs_mixture_from(memory + QCS_PARAMETERS);
        int32_t index = qcs_take_value(reader, &mixture);
        if (index < INT16_MIN >> QCS_STEP_SHIFT || index > INT16_MAX >> QCS_STEP_SHIFT) {
            reader->malformed = 1;
            index = 0;
        }
        indices[latent] = (int16_t)index;
        memory[QCS_CURRENT + latent] = (int16_t)(index * (1 << QCS_STEP_SHIFT));
    }
    qcs_prior_end(memory, frames);
}

static void qcs_add_residual(qcs_reader *reader, int16_t *samples, size_t channel)
{
    const qcs_mixture mixture = qcs_residual_mixture(qcs_take_bits(reader, 4));
    const int64_t step = INT64_C(1) << qcs_residual_step[channel];
    for (size_t sample = channel; sample < QCS_FRAME; sample += QCS_CHANNELS) {
        const int64_t sum = samples[sample] + qcs_take_value(reader, &mixture) * step;
        samples[sample] = (int16_t)(sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum);
    }
}

/* Returns whether the body was well formed. */
static inline int qcs_read_body(qcs_output *output, const uint8_t *body, size_t length, int is_long)
{
    qcs_reader reader = qcs_reader_of(body, length);
    (void)is_long;
    while (length && !(output->frames && qcs_take_rare(&reader, qcs_stop_odds(output->frames)))) {
        int16_t indices[QCS_LATENTS];
        if (reader.malformed || output->frames == QCS_MAX_FRAMES)
            return 0;
        qcs_take_indices(&reader, output->scratch, output->frames, indices);
        int16_t *samples = qcs_queue(output, indices, 0);
        if (qcs_take_rare(&reader, QCS_ALARM_ODDS)) {
            if (!samples)
                return 0;
            qcs_drain(output->scratch);
            for (size_t channel = 0; channel < QCS_CHANNELS; channel++)
                qcs_add_residual(&reader, samples, channel);
        }
    }
    return !reader.malformed && length <= reader.length + 1;
}

#endif
