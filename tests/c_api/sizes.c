/* Each size at its limit and one step beyond, with buffers at odd addresses and no room to spare after them. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "codec_decoder.h"
#include "codec_encoder.h"

#define SMALLEST CODEC_BUFFER_SIZE(QCS_PACKET_MIN)
#define ROWS (40 * CODEC_WINDOW + 1)

static codec_encoder encoder, encoder_before;
static codec_decoder stream, stream_before;
static codec_scratch scratch;
static size_t largest, decoded;

static void deliver(void *shift, const uint8_t *packet, size_t length)
{
    static int16_t samples[CODEC_MAX_ROWS * CODEC_OUTPUT_CHANNELS];
    static uint8_t marks[CODEC_MAX_ROWS];
    const size_t offset = 1 + ++*(size_t *)shift % 7;
    uint8_t *block = malloc(offset + length), *copy = memcpy(block + offset, packet, length);
    codec_job job = {&stream, copy, length, {QCS_OK, 0, 0, 0}};
    assert(length <= largest);

    memcpy(&stream_before, &stream, sizeof stream);
    assert(codec_decode(&stream, &scratch, copy, length, NULL, NULL, CODEC_MAX_ROWS - 1).status == QCS_ERR_SIZE);
    assert(codec_decode_batch(&scratch, &job, 1, NULL, NULL, CODEC_MAX_ROWS - 1) == 0);
    assert(codec_decode(&stream, &scratch, NULL, 0, samples, marks, CODEC_MAX_ROWS).status == QCS_ERR_PACKET);
    assert(codec_decode(&stream, &scratch, copy, SIZE_MAX, samples, marks, CODEC_MAX_ROWS).status == QCS_ERR_PACKET);
    assert(!memcmp(&stream_before, &stream, sizeof stream));

    const qcs_result result = codec_decode(&stream, &scratch, copy, length, samples, marks, CODEC_MAX_ROWS);
    assert(result.status == QCS_OK && !(result.events & ~(unsigned)(QCS_START | QCS_END)));
    decoded += result.rows;
    free(block);
}

/* Full-scale noise, which gives the longest windows. `packet` is 0 to keep the size that init chose. */
static void send_a_stream(size_t size, size_t packet, uint32_t max_rows)
{
    static int16_t rows[ROWS * CODEC_CHANNELS];
    uint8_t *block = malloc(1 + size);
    size_t shift = 0;
    for (size_t n = 0; n < ROWS * CODEC_CHANNELS; n++)
        rows[n] = rand() % 2 ? INT16_MAX : INT16_MIN;
    codec_decoder_init(&stream);
    assert(codec_encoder_init(&encoder, block + 1, size, deliver, &shift) == QCS_OK);
    assert(!packet || codec_encoder_limit(&encoder, packet, max_rows) == QCS_OK);
    largest = packet ? packet : CODEC_PACKET;
    decoded = 0;
    codec_encoder_flush(&encoder);
    codec_encoder_push(&encoder, NULL, 0);
    codec_encoder_close(&encoder);
    assert(shift == 0);
    codec_encoder_push(&encoder, rows, ROWS);

    memcpy(&encoder_before, &encoder, sizeof encoder);
    assert(codec_encoder_init(&encoder, block + 1, SMALLEST - 1, deliver, NULL) == QCS_ERR_SIZE);
    assert(codec_encoder_limit(&encoder, QCS_PACKET_MIN - 1, 0) == QCS_ERR_SIZE);
    assert(codec_encoder_limit(&encoder, QCS_PACKET_MAX + 1, 0) == QCS_ERR_SIZE);
    assert(codec_encoder_limit(&encoder, size - 3, 0) == QCS_ERR_SIZE);
    assert(codec_encoder_limit(&encoder, QCS_PACKET_MIN, CODEC_WINDOW - 1) == QCS_ERR_SIZE);
    assert(!memcmp(&encoder_before, &encoder, sizeof encoder));

    codec_encoder_flush(&encoder);
    assert(decoded == ROWS);
    free(block);
}

int main(void)
{
    codec_scratch_init(&scratch);
    send_a_stream(SMALLEST, 0, 0);
    for (size_t packet = QCS_PACKET_MIN; packet < 150; packet++)
        send_a_stream(CODEC_BUFFER_SIZE(packet), packet, packet % 3 ? 0 : CODEC_WINDOW);
    send_a_stream(CODEC_BUFFER_SIZE(QCS_PACKET_MAX), QCS_PACKET_MAX, UINT32_MAX);
    send_a_stream(65536 + 4, QCS_PACKET_MAX, 0); /* more than its 16-bit fields can count */
    return 0;
}
