/* The encoder: rows in, packets out. Twin of Encoder in qcs_embed/reference/encoder.py.
 * The file that includes this one defines qcs_sensor and the model. */
#ifndef QCS_SENSOR_H
#define QCS_SENSOR_H

#include "qcs_dense.h"
#include "qcs_guard.h"
#include "qcs_quantize.h"
#include "qcs_sender.h"
#if QCS_MONITOR
#include "qcs_code_words.h"
#endif
#if QCS_ATOMS
#include "qcs_pursuit.h"
#endif

#define QCS_BUFFER_SLACK (QCS_HEADER_BYTES + 1) /* a header before the body, a part byte after it */

static inline void qcs_restart(qcs_sensor *sensor)
{
    sensor->credit = QCS_CAPACITY;
    sensor->rows = sensor->age = 0;
}

static qcs_status qcs_sensor_limit(qcs_sensor *sensor, size_t size, uint32_t max_rows)
{
    qcs_sender *sender = &sensor->sender;
    const uint32_t frames = max_rows ? max_rows / QCS_HOP : QCS_MAX_FRAMES;
    if (size < QCS_PACKET_MIN || size > QCS_PACKET_MAX || size > sender->body.capacity || !frames)
        return QCS_ERR_SIZE;
    sender->size = (uint16_t)size;
    sender->max_frames = (uint16_t)(frames < QCS_MAX_FRAMES ? frames : QCS_MAX_FRAMES);
    qcs_send_if_full(sensor);
    return QCS_OK;
}

static qcs_status qcs_sensor_init(qcs_sensor *sensor, uint8_t *buffer, size_t size, qcs_send send, void *user)
{
    if (size < QCS_BUFFER_SLACK + QCS_FRAME_BYTES || size < QCS_BUFFER_SLACK + QCS_PACKET_MIN)
        return QCS_ERR_SIZE;
    size -= QCS_BUFFER_SLACK;
    qcs_clear(sensor, sizeof *sensor);
    sensor->sender.body.bytes = buffer + QCS_HEADER_BYTES;
    sensor->sender.body.capacity = (uint16_t)(size < QCS_PACKET_MAX ? size : QCS_PACKET_MAX);
    sensor->sender.send = send;
    sensor->sender.user = user;
    qcs_body_open(sensor);
    qcs_restart(sensor);
    return qcs_sensor_limit(sensor, size < QCS_PACKET ? size : QCS_PACKET, 0);
}

/* EncNet and the quantizer, on the samples at the start of the analysis memory. */
static inline void qcs_analyse(qcs_sensor *sensor)
{
    qcs_run(qcs_encoder_layers, QCS_ENCODER_LAYERS, sensor->analysis);
#if QCS_ATOMS
    qcs_pursue(sensor->levels, sensor->analysis, sensor->analysis + QCS_ENCODER_RESULT, sensor->indices);
    qcs_quantize(sensor->indices, sensor->indices);
#else
    qcs_quantize(sensor->analysis + QCS_ENCODER_RESULT, sensor->indices);
#endif
}

static void qcs_encode_frame(qcs_sensor *sensor, unsigned last_rows)
{
    qcs_analyse(sensor);
#if QCS_MONITOR
    qcs_code_words(sensor->indices, qcs_make_room(sensor->synthesis, QCS_CODES, QCS_SPAN));
    if (!sensor->age)
        qcs_repeat_newest(sensor->synthesis, QCS_CODES, QCS_SPAN);
    qcs_run(qcs_decoder_layers, QCS_DECODER_LAYERS, sensor->synthesis);
#endif
    if (sensor->age < QCS_SPAN)
        sensor->age++;
    /* The first frames only fill the filters: nothing comes out for them. */
    qcs_add_frame(sensor, sensor->age == QCS_SPAN && qcs_alarm(sensor), last_rows);
    qcs_make_room(sensor->analysis, QCS_FRAME, QCS_SPAN);
    sensor->rows = 0;
}

static inline int16_t *qcs_next_row(qcs_sensor *sensor)
{
    return sensor->analysis + QCS_DELAY * QCS_FRAME + sensor->rows * QCS_CHANNELS;
}

static inline void qcs_sensor_push(qcs_sensor *sensor, const int16_t *rows, size_t count)
{
    if (count && !sensor->age && !sensor->rows)
        for (int16_t *row = sensor->analysis; row < qcs_next_row(sensor); row += QCS_CHANNELS)
            qcs_copy(row, rows, QCS_CHANNELS);
    while (count) {
        const size_t room = QCS_HOP - (size_t)sensor->rows, taken = count < room ? count : room;
        qcs_copy(qcs_next_row(sensor), rows, taken * QCS_CHANNELS);
        sensor->rows = (uint16_t)(sensor->rows + taken);
        rows += taken * QCS_CHANNELS;
        count -= taken;
        if (sensor->rows == QCS_HOP)
            qcs_encode_frame(sensor, 0);
    }
}

static inline void qcs_sensor_flush(qcs_sensor *sensor)
{
    const unsigned last_rows = sensor->rows ? sensor->rows : QCS_HOP;
    unsigned frames = QCS_DELAY + (sensor->rows ? 1u : 0u);
    if (!sensor->age && !sensor->rows)
        return;
    if (!frames)
        qcs_send_end(sensor);
    while (frames--) {
        for (; sensor->rows < QCS_HOP; sensor->rows++)
            qcs_copy(qcs_next_row(sensor), qcs_next_row(sensor) - QCS_CHANNELS, QCS_CHANNELS);
        qcs_encode_frame(sensor, frames ? 0 : last_rows);
    }
    qcs_restart(sensor);
}

static inline void qcs_sensor_indices(qcs_sensor *scratch, const int16_t *span, int16_t *indices)
{
    qcs_clear(scratch, sizeof *scratch);
    qcs_copy(scratch->analysis, span, QCS_SPAN * QCS_FRAME);
    qcs_analyse(scratch);
    qcs_copy(indices, scratch->indices, QCS_LATENTS);
}

#endif
