/* A packet's body at variable rate. Twin of VariableBody in qcs_embed/reference/bodies.py. */
#ifndef QCS_WRITE_VARIABLE_H
#define QCS_WRITE_VARIABLE_H

#include "qcs_guard.h"
#include "qcs_range_writer.h"

static void qcs_body_open(qcs_sensor *sensor)
{
    sensor->sender.body.low = sensor->sender.body.length = 0;
    sensor->sender.body.range = UINT32_MAX;
}

static void qcs_stop(qcs_writer *writer, unsigned frames)
{
    if (frames) {
        qcs_put_rare(writer, 1, qcs_stop_odds(frames));
        qcs_finish(writer);
    }
}

static inline int qcs_body_fits(const qcs_sender *sender, int ends)
{
    const unsigned room = sender->size - QCS_HEADER_BYTES - (ends ? 3 : 0);
    if (sender->body.length + 3u <= room) /* stopping never takes more */
        return 1;
    qcs_writer trial = sender->body;
    trial.capacity = 0;
    qcs_stop(&trial, sender->frames);
    return trial.length <= room;
}

static inline int qcs_body_full(const qcs_sender *sender)
{
    return !qcs_body_fits(sender, 0);
}

static int32_t qcs_residual(const qcs_sensor *sensor, unsigned sample, unsigned channel)
{
    const int step = qcs_rom16(qcs_residual_step + channel);
    return (qcs_error(sensor, sample, channel) + (INT32_C(1) << step >> 1)) >> step;
}

/* Each channel has a width of its own, so that a fault in one costs next to nothing in the others. */
static void qcs_put_residual(qcs_sensor *sensor, unsigned channel)
{
    uint32_t total = 0;
    for (unsigned sample = channel; sample < QCS_FRAME; sample += QCS_CHANNELS) {
        const int32_t value = qcs_residual(sensor, sample, channel);
        total += (uint32_t)(value < 0 ? -value : value);
    }
    if (total > 131071)
        total = 131071;
    unsigned width = 0;
    while (width < 15 && total * (uint16_t)qcs_rom16(qcs_sharpness + 16 * width + 8) > UINT32_C(1700) * QCS_HOP)
        width++;
    qcs_put_bits(&sensor->sender.body, width, 4);
    const qcs_mixture mixture = qcs_residual_mixture(width);
    for (unsigned sample = channel; sample < QCS_FRAME; sample += QCS_CHANNELS)
        qcs_put_value(&sensor->sender.body, &mixture, qcs_residual(sensor, sample, channel));
}

static void qcs_put_indices(qcs_sensor *sensor)
{
    int16_t *memory = sensor->prior;
    const qcs_layer *layers = qcs_prior_layers + QCS_TRUNK_LAYERS;
    qcs_prior_begin(memory, sensor->sender.frames);
    qcs_run(qcs_prior_layers, QCS_TRUNK_LAYERS, memory);
    for (unsigned latent = 0; latent < QCS_LATENTS; latent++, layers += QCS_STEP_LAYERS) {
        qcs_run(layers, QCS_STEP_LAYERS, memory);
        const qcs_mixture mixture = qcs_mixture_from(memory + QCS_PARAMETERS);
        qcs_put_value(&sensor->sender.body, &mixture, sensor->indices[latent]);
        memory[QCS_CURRENT + latent] = (int16_t)(sensor->indices[latent] * (1 << QCS_STEP_SHIFT));
    }
    qcs_prior_end(memory, sensor->sender.frames);
}

/* Adds the sensor's frame, unless that overfills a packet which holds others. Returns whether it did. */
static int qcs_body_add(qcs_sensor *sensor, int alarm, int ends)
{
    qcs_sender *sender = &sensor->sender;
    const qcs_writer before = sender->body;
    const uint8_t last_byte = before.length ? before.bytes[before.length - 1] : 0;
    if (sender->frames)
        qcs_put_rare(&sender->body, 0, qcs_stop_odds(sender->frames));
    qcs_put_indices(sensor);
    qcs_put_rare(&sender->body, alarm, QCS_ALARM_ODDS);
    for (unsigned channel = 0; alarm && channel < QCS_CHANNELS; channel++)
        qcs_put_residual(sensor, channel);
    if (++sender->frames == 1 || qcs_body_fits(sender, ends))
        return 1;
    sender->frames--;
    sender->body = before;
    /* Intervals nest, so at most one carry has reached the earlier bytes. */
    if (before.length && before.bytes[before.length - 1] != last_byte)
        for (unsigned at = before.length; at && !before.bytes[at - 1]--; at--) {
        }
    return 0;
}

static void qcs_body_finish(qcs_sensor *sensor, int is_long)
{
    (void)is_long;
    qcs_stop(&sensor->sender.body, sensor->sender.frames);
}

#endif
