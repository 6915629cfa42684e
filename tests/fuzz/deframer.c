/* Feeds the deframer frames of which most are damaged, with buffers of many sizes. Whatever came before, an intact
 * frame that fits must come out, and whatever comes out must have been on the line just so. */
#include "fuzz.h"
#include "qcs_serial.h"

#define LONGEST 600

static const uint8_t special[] = {QCS_SLIP_END, QCS_SLIP_ESC, QCS_SLIP_ESC_END, QCS_SLIP_ESC_ESC};
static uint8_t framed[LONGEST], heard[2 * LONGEST];
static size_t framed_length, heard_length; /* heard: since the last delimiter */

static void put(uint8_t byte)
{
    framed[framed_length++] = byte;
}

static void frame_up(uint8_t kind, const uint8_t *payload, size_t length)
{
    framed_length = 0;
    qcs_serial_send(put, kind, payload, length);
}

/* Returns the number of frames that came out. */
static unsigned feed(qcs_deframer *line, const uint8_t *bytes, size_t length)
{
    unsigned frames = 0;
    for (qcs_serial_frame frame; length; length--, bytes++) {
        if (qcs_serial_feed(line, *bytes, &frame)) {
            frame_up(frame.kind, frame.payload, frame.length);
            assert(framed_length == heard_length + 2 && !memcmp(framed + 1, heard, heard_length));
            frames++;
        }
        if (*bytes == QCS_SLIP_END)
            heard_length = 0;
        else if (heard_length < sizeof heard)
            heard[heard_length++] = *bytes;
    }
    return frames;
}

int main(int count, char **arguments)
{
    unsigned long inputs = 0, frames = 0, damaged = 0, too_long = 0;
    for (const unsigned long wanted = start(count, arguments); inputs < wanted;) {
        const size_t capacity = below(80);
        qcs_deframer line = {.bytes = malloc(capacity), .capacity = capacity};
        heard_length = 0;
        for (int turn = 0; turn < 100; turn++, inputs++) {
            uint8_t payload[100], sent[LONGEST];
            const size_t length = below(capacity + 1), edits = below(4);
            for (size_t n = 0; n < length; n++)
                payload[n] = below(4) ? (uint8_t)below(256) : special[below(4)];
            frame_up((uint8_t)below(256), payload, length);
            size_t sent_length = framed_length;
            memcpy(sent, framed, sent_length);
            for (size_t edit = 0; edit < edits; edit++)
                sent_length = mutate(sent, sent_length, LONGEST, special);

            /* The first delimiter may complete the frame before. */
            frames += feed(&line, sent, sent_length > 0);
            const unsigned found = sent_length ? feed(&line, sent + 1, sent_length - 1) : 0;
            const unsigned fits = length + QCS_SERIAL_OVERHEAD <= capacity;
            assert(edits || found == fits);
            frames += found;
            too_long += !fits;
        }
        damaged += line.damaged;
        free(line.bytes);
    }
    printf("inputs %lu frames %lu damaged %lu too_long %lu", inputs, frames, damaged, too_long);
    return 0;
}
