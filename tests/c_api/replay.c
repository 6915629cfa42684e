/* Reads a transcript of tests/frozen/transcript.c, and prints it again from its packets alone. */
#include <stdio.h>
#include <string.h>

#include "codec_decoder.h"

static codec_decoder stream;
static codec_scratch scratch;

static void decode(const uint8_t *packet, size_t length)
{
    static int16_t samples[CODEC_MAX_ROWS * CODEC_OUTPUT_CHANNELS];
    static uint8_t marks[CODEC_MAX_ROWS];
    const qcs_result result = codec_decode(&stream, &scratch, packet, length, samples, marks, CODEC_MAX_ROWS);
    printf("status %d events %u lost %lu\n", result.status, result.events, (unsigned long)result.lost_rows);
    for (size_t row = 0; row < result.rows; row++) {
        for (size_t channel = 0; channel < CODEC_OUTPUT_CHANNELS; channel++)
            printf("%d ", samples[row * CODEC_OUTPUT_CHANNELS + channel]);
        printf("%d\n", marks[row]);
    }
}

int main(void)
{
    char line[256];
    codec_decoder_init(&stream);
    codec_scratch_init(&scratch);
    for (unsigned count = 0; fgets(line, sizeof line, stdin);) {
        uint8_t packet[128];
        size_t length = 0;
        if (strncmp(line, "packet ", 7))
            continue;
        while (sscanf(line + 7 + 2 * length, "%2hhx", packet + length) == 1)
            length++;
        fputs(line, stdout);
        const unsigned turn = count++ % 9;
        for (int copies = turn == 2 ? 2 : turn == 4 ? 0 : 1; copies; copies--)
            decode(packet, length);
    }
    return 0;
}
