/* Follows one sensor's packets: duplicates, gaps and restarts. Twin of qcs_embed/reference/decoder.py. */
#ifndef QCS_TRACK_H
#define QCS_TRACK_H

#include "qcs_format.h"

static inline uint32_t qcs_mix(uint32_t value, uint32_t word)
{
    value = (value ^ word) * UINT32_C(0x9E3779B1);
    return value ^ value >> 15;
}

/* Takes four bytes a multiply. Never 0, which marks an empty place. */
static inline uint32_t qcs_fingerprint(const uint8_t *packet, size_t length)
{
    uint32_t value = qcs_mix(0, (uint32_t)length), last = 0;
    for (; length >= 4; length -= 4, packet += 4)
        value = qcs_mix(value,
                        packet[0] | (uint32_t)packet[1] << 8 | (uint32_t)packet[2] << 16 | (uint32_t)packet[3] << 24);
    while (length--)
        last = last << 8 | packet[length];
    value = qcs_mix(value, last);
    return value ? value : 1;
}

static inline int qcs_seen(const qcs_track *track, uint32_t fingerprint)
{
    for (unsigned n = 0; n < QCS_RECENT; n++)
        if (track->recent[n] == fingerprint)
            return 1;
    return 0;
}

static inline void qcs_note(qcs_track *track, uint32_t fingerprint)
{
    track->recent[track->oldest] = fingerprint;
    track->oldest = (uint8_t)((track->oldest + 1) % QCS_RECENT);
}

/* The frames from `position` on that only fill the filters. */
static inline unsigned qcs_filling(unsigned position)
{
    return position + 1 < QCS_SPAN ? QCS_DELAY - position : 0;
}

/* Returns what happened since the last packet, and stores how many rows it cost. */
static inline unsigned qcs_locate(unsigned expected, unsigned position, uint32_t *lost_rows)
{
    unsigned events = position ? 0 : QCS_START;
    if (position < expected && position < QCS_FIRST_LAP) {
        events |= QCS_REBOOT;
        expected = 0;
    }
    const unsigned missing = position + (position < expected ? QCS_POSITIONS - QCS_FIRST_LAP : 0) - expected;
    *lost_rows = 0;
    if (missing > QCS_LONGEST_GAP)
        return QCS_JUMP;
    if (missing > qcs_filling(expected))
        *lost_rows = (uint32_t)(missing - qcs_filling(expected)) * QCS_HOP;
    return events | (missing ? QCS_GAP : 0);
}

#endif
