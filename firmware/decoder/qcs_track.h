/* Follows one sensor's place from packet to packet. Twin of qcs_embed/reference/track.py, which gives the reasons. */
#ifndef QCS_TRACK_H
#define QCS_TRACK_H

#include "qcs_header_reader.h"

#define QCS_WIDE_AHEAD 6u
#define QCS_WIDE_BEHIND 3u
#define QCS_NARROW_AHEAD 16u

typedef struct {
    qcs_position position;
    unsigned events;
    uint32_t lost_rows;
    int in_turn; /* it follows the packet before with nothing between */
} qcs_located;

static inline qcs_position qcs_position_at(uint32_t boot, uint64_t row, unsigned age)
{
    const qcs_position position = {row, boot, age};
    return position;
}

static inline int qcs_code_fits(const qcs_header *header, uint32_t boot, uint64_t row)
{
    return boot != QCS_NO_BOOT && qcs_place_code(header->form, boot, row) == header->code;
}

static inline qcs_position qcs_position_of(const qcs_track *track, const qcs_header *header)
{
    const uint32_t boot = track->expected.boot;
    const uint64_t row = track->expected.row;
    if (header->form == QCS_FULL)
        return header->position;
    if (boot != QCS_NO_BOOT && !track->has_guess) {
        const uint64_t windows = track->usual_rows / QCS_HOP;
        const uint64_t ahead = header->form == QCS_WIDE ? QCS_WIDE_AHEAD * windows : QCS_NARROW_AHEAD;
        const uint64_t behind = header->form == QCS_WIDE ? QCS_WIDE_BEHIND * windows : 0;
        const uint64_t ends[] = {row - (behind < row / QCS_HOP ? behind : row / QCS_HOP) * QCS_HOP,
                                 row + ahead * QCS_HOP};
        for (unsigned end = 0; end < 2; end++) { /* they may lie in two laps */
            const uint64_t found = qcs_row_of_code(header->form, header->code, boot, ends[end]);
            if (ends[0] <= found && found <= ends[1])
                return qcs_position_at(boot, found, QCS_UNDER_WAY);
        }
    }
    if (qcs_code_fits(header, boot, row))
        return qcs_position_at(boot, row, QCS_UNDER_WAY);
    if (track->has_guess && qcs_code_fits(header, boot, track->guess))
        return qcs_position_at(boot, track->guess, QCS_UNDER_WAY);
    if (qcs_code_fits(header, track->former.boot, track->former.row))
        return qcs_position_at(track->former.boot, track->former.row, QCS_UNDER_WAY);
    return qcs_position_at(QCS_NO_BOOT, 0, 0);
}

/* Changes nothing, since the packet may yet prove malformed. */
static inline qcs_located qcs_locate(const qcs_track *track, const qcs_header *header)
{
    const qcs_position now = qcs_position_of(track, header);
    qcs_located located = {now, now.age ? 0 : QCS_START, 0, 0};
    if (now.boot == QCS_NO_BOOT) {
        located.events = QCS_JUMP | QCS_NO_PLACE;
        return located;
    }
    const int same_boot = now.boot == track->expected.boot;
    const qcs_position before = same_boot                        ? track->expected
                                : now.boot == track->former.boot ? track->former
                                                                 : qcs_position_at(now.boot, 0, 0);
    if (now.row < before.row || (now.row == before.row && now.age < before.age && QCS_SPAN > 1)) {
        located.events |= QCS_JUMP | QCS_LATE;
        return located;
    }
    if (!same_boot && track->expected.age)
        located.events |= QCS_REBOOT;
    if (now.row - before.row > UINT32_MAX) {
        located.events |= QCS_JUMP;
    } else if (now.row != before.row || now.age != before.age) {
        located.events |= QCS_GAP;
        located.lost_rows = (uint32_t)(now.row - before.row);
    } else {
        located.in_turn = same_boot;
    }
    return located;
}

/* After a well-formed packet of this many rows, whose stream goes on at this age. */
static inline void qcs_advance(qcs_track *track, const qcs_header *header, const qcs_located *located, uint32_t rows,
                               unsigned age)
{
    if (located->events & QCS_NO_PLACE) {
        track->has_guess = track->expected.boot != QCS_NO_BOOT;
        track->guess = qcs_row_of_code(header->form, header->code, track->expected.boot, track->expected.row) + rows;
    } else if (!(located->events & QCS_LATE)) {
        if (located->position.boot != track->expected.boot)
            track->former = track->expected;
        track->expected = qcs_position_at(located->position.boot, located->position.row + rows, age);
        track->has_guess = 0;
        track->usual_rows -= track->usual_rows / 4;
        if (track->usual_rows < rows)
            track->usual_rows = rows;
        if (track->usual_rows < QCS_HOP)
            track->usual_rows = QCS_HOP;
    }
}

#endif
