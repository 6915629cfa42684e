// Two exports in one C++ program, with every header included twice. Prints what each one decodes.
#include <cstdio>
#include <vector>

#include "left_decoder.h"
#include "left_encoder.h"
#include "right_decoder.h"
#include "right_encoder.h"

#include "left_decoder.h"
#include "left_encoder.h"
#include "right_decoder.h"
#include "right_encoder.h"

typedef std::vector<std::vector<uint8_t>> Packets;

static void keep(void *packets, const uint8_t *packet, size_t length)
{
    static_cast<Packets *>(packets)->emplace_back(packet, packet + length);
}

#define DECODE(name, NAME, packets, foreign)                                                                           \
    do {                                                                                                               \
        static name##_decoder stream;                                                                                  \
        static name##_scratch scratch;                                                                                 \
        static int16_t samples[NAME##_MAX_ROWS * NAME##_OUTPUT_CHANNELS];                                              \
        static uint8_t marks[NAME##_MAX_ROWS];                                                                         \
        const auto decode = [](const std::vector<uint8_t> &packet) {                                                   \
            return name##_decode(&stream, &scratch, packet.data(), packet.size(), samples, marks, NAME##_MAX_ROWS);    \
        };                                                                                                             \
        name##_decoder_init(&stream);                                                                                  \
        name##_scratch_init(&scratch);                                                                                 \
        for (const auto &packet : packets) {                                                                           \
            if (decode(foreign).status != QCS_ERR_MODEL)                                                               \
                return 1;                                                                                              \
            for (size_t n = 0, count = decode(packet).rows * NAME##_OUTPUT_CHANNELS; n < count; n++)                   \
                std::printf("%d ", samples[n]);                                                                        \
        }                                                                                                              \
        std::printf("\n");                                                                                             \
    } while (0)

int main()
{
    static left_encoder left;
    static right_encoder right;
    static uint8_t left_buffer[LEFT_BUFFER_SIZE(LEFT_PACKET)], right_buffer[RIGHT_BUFFER_SIZE(RIGHT_PACKET)];
    Packets from_left, from_right;
    left_encoder_init(&left, left_buffer, sizeof left_buffer, keep, &from_left);
    right_encoder_init(&right, right_buffer, sizeof right_buffer, keep, &from_right);
    for (int16_t row[2]; std::scanf("%hd %hd", row, row + 1) == 2;) {
        left_encoder_push(&left, row, 1);
        right_encoder_push(&right, row, 1);
    }
    left_encoder_flush(&left);
    right_encoder_flush(&right);
    DECODE(left, LEFT, from_left, from_right.at(0));
    DECODE(right, RIGHT, from_right, from_left.at(0));
}
