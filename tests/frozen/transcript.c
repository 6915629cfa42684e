/* Reads rows of numbers, and prints each packet and what it decodes to: a result, then rows that end in their mark.
 * The last third goes in the smallest packets. Of every nine packets, one arrives twice and one is lost. */
#include "codec_decoder.h"
#include "codec_encoder.h"

int getchar(void);
int putchar(int letter);

static codec_decoder stream;
static codec_scratch scratch;

static void print(const char *before, long number, long base)
{
    while (*before)
        putchar(*before++);
    if (number < 0)
        print("-", -number, base);
    else if (number >= base)
        print("", number / base, base);
    if (number >= 0)
        putchar("0123456789abcdef"[number % base]);
}

/* Each number ends at one space or newline. Returns how many. */
static size_t read_numbers(int16_t *numbers)
{
    size_t count = 0;
    for (int letter, sign = 1, size = 0; (letter = getchar()) >= 0;)
        if (letter == '-') {
            sign = -1;
        } else if (letter >= '0') {
            size = 10 * size + letter - '0';
        } else {
            numbers[count++] = (int16_t)(sign * size);
            sign = 1, size = 0;
        }
    return count;
}

static void decode(const uint8_t *packet, size_t length)
{
    static int16_t samples[CODEC_MAX_ROWS * CODEC_OUTPUT_CHANNELS];
    static uint8_t marks[CODEC_MAX_ROWS];
    const qcs_result result = codec_decode(&stream, &scratch, packet, length, samples, marks, CODEC_MAX_ROWS);
    print("status ", result.status, 10);
    print(" events ", (long)result.events, 10);
    print(" lost ", (long)result.lost_rows, 10);
    for (size_t row = 0; row < result.rows; row++) {
        for (size_t channel = 0; channel < CODEC_OUTPUT_CHANNELS; channel++)
            print(channel ? " " : "\n", samples[row * CODEC_OUTPUT_CHANNELS + channel], 10);
        print(" ", marks[row], 10);
    }
    putchar('\n');
}

static void deliver(void *count, const uint8_t *packet, size_t length)
{
    const unsigned turn = (*(unsigned *)count)++ % 9;
    for (size_t n = 0; n < length; n++) {
        print(n ? "" : "packet ", packet[n] / 16, 16);
        print("", packet[n] % 16, 16);
    }
    putchar('\n');
    for (int copies = turn == 2 ? 2 : turn == 4 ? 0 : 1; copies; copies--)
        decode(packet, length);
}

int main(void)
{
    static int16_t input[1 << 16];
    static uint8_t buffer[CODEC_BUFFER_SIZE(51)];
    static codec_encoder encoder;
    unsigned packets = 0;
    const size_t rows = read_numbers(input) / CODEC_CHANNELS, first = rows * 2 / 3;

    codec_decoder_init(&stream);
    codec_scratch_init(&scratch);
    codec_encoder_init(&encoder, buffer, sizeof buffer, deliver, &packets);
    codec_encoder_limit(&encoder, 51, 6 * CODEC_WINDOW);
    codec_encoder_push(&encoder, input, first);
    codec_encoder_limit(&encoder, 11, 0);
    codec_encoder_push(&encoder, input + first * CODEC_CHANNELS, rows - first);
    codec_encoder_flush(&encoder);
    return 0;
}
