/* Random puts and pops on queues of many sizes, against a list of the packets that were kept. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "qcs_queue.h"

enum { STEPS = 4000, LONGEST = 300 };

static uint8_t byte_of(size_t number, size_t place)
{
    return (uint8_t)(number * 31 + place * 7) & (number % 3 ? 255 : 0); /* zeros look like the way back to the start */
}

/* Returns the number of dropped packets. The first `promised` that wait must always find room. */
static uint32_t exercise(size_t size, size_t promised, size_t longest)
{
    static size_t lengths[STEPS];
    size_t kept = 0, taken = 0, length;
    uint8_t packet[LONGEST], *bytes = malloc(size); /* of the exact size, for the sanitizer */
    qcs_queue queue;
    qcs_queue_init(&queue, bytes, size);
    for (int step = 0; step < STEPS; step++) {
        const uint8_t *oldest = qcs_queue_peek(&queue, &length);
        assert(taken == kept ? !oldest && !length : oldest && length == lengths[taken]);
        if (rand() % 4 < (step / 100 % 2 ? 3 : 1)) {
            const uint32_t dropped = queue.dropped;
            lengths[kept] = rand() % 2 ? longest : 1 + (size_t)rand() % longest;
            for (size_t place = 0; place < lengths[kept]; place++)
                packet[place] = byte_of(kept, place);
            qcs_queue_put(&queue, packet, lengths[kept]);
            assert(queue.dropped == dropped || (queue.dropped == dropped + 1 && kept - taken >= promised));
            kept += queue.dropped == dropped;
            for (size_t place = 0; place < length; place++)
                assert(oldest[place] == byte_of(taken, place)); /* a put leaves a peeked packet alone */
        } else {
            for (size_t place = 0; place < length; place++)
                assert(oldest[place] == byte_of(taken, place));
            qcs_queue_pop(&queue);
            taken += oldest != NULL;
        }
    }
    free(bytes);
    return queue.dropped;
}

int main(void)
{
    static const size_t packets[] = {1, 2, 8, 11, 51, 256, LONGEST};
    for (size_t n = 0; n < sizeof packets / sizeof *packets; n++)
        for (size_t count = 1; count < 6; count++)
            assert(exercise(QCS_QUEUE_SIZE(count, packets[n]), count, packets[n]) > 0);
    for (size_t size = 0; size < 40; size++)
        exercise(size, 0, 11);
    puts("passed");
    return 0;
}
