/* What both ends agree on about packets. Twin of qcs_embed/model/packet.py. */
#ifndef QCS_FORMAT_H
#define QCS_FORMAT_H

#include "qcs_api.h"
#include "qcs_layer.h"

#define QCS_HEADER_BYTES 3u
#define QCS_LONG 0x2000u
#define QCS_POSITIONS 0x2000u
#define QCS_FIRST_LAP 4u
#define QCS_LONGEST_GAP 7168u
#define QCS_LAST_PART 0x80u
#define QCS_ENDS_STREAM 0x40u
#define QCS_PART_NUMBERS 64u

#define QCS_DELAY (QCS_SPAN - 1)
#define QCS_FRAME (QCS_HOP * QCS_CHANNELS)
#define QCS_COUNT(array) (sizeof(array) / sizeof *(array))

static inline uint16_t qcs_advance(unsigned position, unsigned frames)
{
    position += frames;
    return (uint16_t)(position < QCS_POSITIONS ? position : position - (QCS_POSITIONS - QCS_FIRST_LAP));
}

static inline uint8_t qcs_next_part(unsigned number)
{
    return (uint8_t)(number + 1 < QCS_PART_NUMBERS ? number + 1 : 1);
}

/* Safe for overlapping ranges if `to` comes first. */
static inline void qcs_copy(int16_t *to, const int16_t *from, size_t count)
{
    while (count--)
        *to++ = *from++;
}

static inline void qcs_clear(void *memory, size_t size)
{
    uint8_t *byte = (uint8_t *)memory;
    while (size--)
        *byte++ = 0;
}

/* Makes room at the end of `slots` runs of `size` cells for the newest one, and returns where it goes. */
static inline int16_t *qcs_make_room(int16_t *history, size_t size, size_t slots)
{
    qcs_copy(history, history + size, (slots - 1) * size);
    return history + (slots - 1) * size;
}

/* Where there is no past, the newest run stands in for it. */
static inline void qcs_repeat_newest(int16_t *history, size_t size, size_t slots)
{
    for (size_t slot = 0; slot + 1 < slots; slot++)
        qcs_copy(history + slot * size, history + (slots - 1) * size, size);
}

#endif
