/* The rule by which a short header is believed. Twin of qcs_embed/reference/track.py, which gives the reasons. */
#ifndef QCS_TRACK_H
#define QCS_TRACK_H

#include "qcs_spans.h"

#define QCS_PROOF 26u
#define QCS_HEAD_START 10u
#define QCS_LIKELY 8u
#define QCS_WARY_PROOF 32u
#define QCS_RIVAL_WINDOWS 64u
#define QCS_MOST_GUESSES 4u
#define QCS_STRANGER_LIFE 8u
#define QCS_MOST_DOUBT (3u * QCS_STRANGER_LIFE)
#define QCS_GUESS_LIFE 64u

typedef struct {
    uint64_t row;
    uint64_t count; /* of the spans, when it was made */
    uint32_t boot;  /* QCS_NO_BOOT if there is none */
    uint32_t evidence;
} qcs_guess;

/* Where the newest unplaced packets would have ended, the oldest first. */
typedef struct {
    qcs_guess guesses[QCS_MOST_GUESSES];
    uint32_t size;
    uint32_t doubt; /* over QCS_STRANGER_LIFE while a stream that nobody knows comes between the others */
} qcs_track;

static inline int qcs_is_under_way(const qcs_spans *spans, const qcs_span *span)
{
    return (span->age != 0u) && ((spans->count - span->used) < QCS_GUESS_LIFE);
}

static inline qcs_guess qcs_ahead_of(const qcs_spans *spans, const qcs_span *span, const qcs_header *header)
{
    const unsigned bits = qcs_code_bits(header->form);
    qcs_guess guess = {qcs_row_of_code(header->form, header->code, span->boot, span->end), 0, span->boot, 0};
    if (guess.row < span->end) {
        guess.row = qcs_row_of_code(header->form, header->code, span->boot, span->end + ((uint64_t)QCS_HOP << bits));
    }
    const unsigned distance_bits = qcs_bit_length((uint32_t)((guess.row - span->end) / QCS_HOP));
    guess.evidence = (distance_bits < bits) ? (bits - distance_bits) : 0u;
    if (qcs_is_under_way(spans, span) && (span->misses < QCS_MOST_MISSES) &&
        ((guess.evidence + QCS_HEAD_START) >= QCS_PROOF)) {
        guess.evidence += QCS_HEAD_START;
    }
    return guess;
}

static inline int qcs_follows(const qcs_spans *spans, const qcs_guess *guess, const qcs_header *header)
{
    const qcs_position place = {guess->row, guess->boot, QCS_UNDER_WAY};
    return ((spans->count - guess->count) < QCS_GUESS_LIFE) &&
           (qcs_place_code(header->form, guess->boot, guess->row) == header->code) &&
           (qcs_holder(spans, &place, guess->row + 1u) == NULL);
}

/* Whether the code also fits another stream that is under way. */
static inline int qcs_has_rival(const qcs_spans *spans, const qcs_header *header, const qcs_guess *guess)
{
    for (uint32_t n = 0; n < spans->size; n++) {
        const qcs_span *span = &spans->all[n];
        if (qcs_is_under_way(spans, span)) {
            const uint64_t row = qcs_row_of_code(header->form, header->code, span->boot, span->end);
            const uint64_t reach = (span->misses < QCS_MOST_MISSES) ? ((uint64_t)QCS_RIVAL_WINDOWS * QCS_HOP) : 1u;
            const int is_near = ((row < span->end) ? (span->end - row) : (row - span->end)) < reach;
            if (is_near && ((span->boot != guess->boot) || (row != guess->row))) {
                return 1;
            }
        }
    }
    return 0;
}

static inline int qcs_is_enough(const qcs_track *track, const qcs_header *header, uint32_t evidence)
{
    if (header->form == QCS_NARROW) {
        return (evidence >= QCS_PROOF) && (track->doubt <= QCS_STRANGER_LIFE);
    }
    return evidence >= ((track->doubt != 0u) ? QCS_WARY_PROOF : QCS_PROOF);
}

/* Changes nothing, since the packet may yet prove malformed. `is_seen`: these bytes have come before. */
static inline qcs_guess qcs_best_guess(const qcs_track *track, const qcs_spans *spans, const qcs_header *header,
                                       int is_seen)
{
    const qcs_guess none = {0, 0, QCS_NO_BOOT, 0};
    if (header->form == QCS_FULL) {
        const qcs_guess told = {header->position.row, 0, header->position.boot, QCS_PROOF};
        return told;
    }
    if (spans->size == 0u) {
        return none;
    }
    const qcs_guess fallback = qcs_ahead_of(spans, &spans->all[spans->newest], header);
    qcs_guess best = fallback;
    for (uint32_t n = 0; (n < spans->size) && !qcs_is_enough(track, header, best.evidence); n++) {
        const qcs_guess guess = qcs_ahead_of(spans, &spans->all[n], header);
        if (guess.evidence > best.evidence) {
            best = guess;
        }
    }
    for (uint32_t n = 0; (n < track->size) && !qcs_is_enough(track, header, best.evidence); n++) {
        qcs_guess guess = track->guesses[n];
        guess.evidence += qcs_code_bits(header->form);
        if ((guess.evidence > best.evidence) && qcs_follows(spans, &guess, header)) {
            best = guess;
        }
    }
    if ((best.evidence >= QCS_PROOF) && qcs_has_rival(spans, header, &best)) {
        return none;
    }
    if ((best.evidence >= QCS_PROOF) && !is_seen && !qcs_is_enough(track, header, best.evidence)) {
        best.evidence = QCS_PROOF - 1u;
    }
    if (is_seen) {
        best = (best.evidence >= QCS_PROOF) ? best : none;
        best.evidence = QCS_PROOF - 1u;
    }
    return (best.evidence >= QCS_LIKELY) ? best : fallback;
}

/* For a packet that is well formed. */
static inline void qcs_note_guess(qcs_track *track, qcs_spans *spans, const qcs_guess *guess, uint32_t rows)
{
    const qcs_guess end = {guess->row + rows, spans->count, guess->boot, guess->evidence};
    if (guess->evidence < QCS_LIKELY) {
        track->doubt = qcs_at_most(track->doubt + QCS_STRANGER_LIFE, QCS_MOST_DOUBT);
    } else {
        track->doubt -= (track->doubt != 0u) ? 1u : 0u;
    }
    if (guess->evidence >= QCS_PROOF) {
        return;
    }
    if (track->size == QCS_MOST_GUESSES) {
        track->size--;
        for (uint32_t n = 0; n < track->size; n++) {
            track->guesses[n] = track->guesses[n + 1u];
        }
    }
    track->guesses[track->size] = end;
    track->size++;
    for (uint32_t n = 0; (guess->evidence < QCS_LIKELY) && (n < spans->size); n++) {
        if (spans->all[n].misses < QCS_MOST_MISSES) {
            spans->all[n].misses++;
        }
    }
}

#endif
