/* Encodes the rows on standard input into a queue of NAME_QUEUE_SIZE. The radio is busy from window BUSY to READY.
 * Prints what it sends in hex, and last the number of dropped packets. */
#include <stdio.h>
#include <stdlib.h>

#include "codec_encoder.h"

static codec_encoder encoder;
static uint8_t buffer[CODEC_BUFFER_SIZE(CODEC_PACKET)], waiting[CODEC_QUEUE_SIZE(CODEC_PACKET)];
static qcs_queue queue;

static void send_all(void)
{
    size_t length;
    for (const uint8_t *packet; (packet = qcs_queue_peek(&queue, &length)); qcs_queue_pop(&queue)) {
        for (size_t n = 0; n < length; n++)
            printf("%02x", packet[n]);
        putchar('\n');
    }
}

int main(int count, char **arguments)
{
    const int busy = atoi(arguments[count - 2]), ready = atoi(arguments[count - 1]);
    codec_sample rows[CODEC_WINDOW * CODEC_CHANNELS];
    qcs_queue_init(&queue, waiting, sizeof waiting);
    codec_encoder_init(&encoder, buffer, sizeof buffer, qcs_queue_put, &queue);
    for (int window = 0; fread(rows, sizeof rows, 1, stdin); window++) {
        codec_encoder_push(&encoder, rows, CODEC_WINDOW);
        if (window < busy || window >= ready)
            send_all();
    }
    codec_encoder_flush(&encoder);
    send_all();
    printf("%lu\n", (unsigned long)queue.dropped);
    return 0;
}
