/* Which rows of a sensor have come, as stretches with none missing, each with its clock.
 * Twin of qcs_embed/reference/spans.py, which gives the reasons. */
#ifndef QCS_SPANS_H
#define QCS_SPANS_H

#include "qcs_clock.h"
#include "qcs_header_reader.h"

#define QCS_MOST_SPANS 16u
#define QCS_MOST_MISSES 2u
#define QCS_BOOT_WORTH ((uint64_t)QCS_HOP << 14) /* rows */

typedef struct {
    uint64_t first, end, used;
    uint32_t boot, age, misses;
    qcs_clock clock;
} qcs_span;

typedef struct {
    qcs_span all[QCS_MOST_SPANS + 1u]; /* by boot, then by row; with room for one more while a packet is added */
    uint64_t count;                    /* of the packets that were added */
    uint32_t size, newest, has_dates, has_stamps;
} qcs_spans;

/* The number of spans that come before this place, or start at it. */
static inline uint32_t qcs_spans_before(const qcs_spans *spans, uint32_t boot, uint64_t row)
{
    uint32_t index = spans->size;
    while (index > 0u) {
        const qcs_span *span = &spans->all[index - 1u];
        if ((span->boot < boot) || ((span->boot == boot) && (span->first <= row))) {
            break;
        }
        index--;
    }
    return index;
}

/* The boot's last span that starts at this row or before, or null. */
static inline const qcs_span *qcs_span_below(const qcs_spans *spans, uint32_t boot, uint64_t row)
{
    const uint32_t index = qcs_spans_before(spans, boot, row);
    return ((index > 0u) && (spans->all[index - 1u].boot == boot)) ? &spans->all[index - 1u] : NULL;
}

/* With no overlap, a stream may start at the very row where the end of the one before was expected. */
static inline int qcs_is_past(const qcs_span *span, const qcs_position *place)
{
    return (place->row < span->end) || ((place->row == span->end) && (place->age < span->age) && (QCS_SPAN > 1));
}

/* A span that has some of these rows already, or null. A packet with none is held by one that has gone past it. */
static inline const qcs_span *qcs_holder(const qcs_spans *spans, const qcs_position *place, uint64_t end)
{
    const int has_rows = end > place->row;
    const qcs_span *span = qcs_span_below(spans, place->boot, has_rows ? (end - 1u) : end);
    return ((span != NULL) && (has_rows ? (place->row < span->end) : qcs_is_past(span, place))) ? span : NULL;
}

/* The events of a packet there, and the rows missing just before it. */
static inline qcs_result qcs_events_at(const qcs_spans *spans, const qcs_position *place)
{
    const qcs_span *top = qcs_span_below(spans, place->boot, UINT64_MAX);
    const uint64_t missing = place->row - ((top != NULL) ? top->end : 0u);
    qcs_result result = {QCS_OK, (place->age == 0u) ? (unsigned)QCS_START : 0u, 0, 0};
    if ((top != NULL) && qcs_is_past(top, place)) {
        result.events |= (unsigned)QCS_JUMP | (unsigned)QCS_LATE;
        return result;
    }
    if ((top == NULL) && (spans->size > 0u) && (spans->all[spans->newest].age != 0u)) {
        result.events |= (unsigned)QCS_REBOOT;
    }
    if (missing > UINT32_MAX) {
        result.events |= (unsigned)QCS_JUMP;
    } else if ((missing != 0u) || (place->age != ((top != NULL) ? top->age : 0u))) {
        result.events |= (unsigned)QCS_GAP;
        result.lost_rows = (uint32_t)missing;
    } else {
        /* It comes in turn. */
    }
    return result;
}

static inline void qcs_remove_span(qcs_spans *spans, uint32_t index)
{
    QCS_ASSERT(index < spans->size);
    spans->size--;
    for (uint32_t n = index; n < spans->size; n++) {
        spans->all[n] = spans->all[n + 1u];
    }
    if (spans->newest > index) {
        spans->newest--;
    }
}

static inline int qcs_has_next(const qcs_spans *spans, uint32_t index)
{
    return ((index + 1u) < spans->size) && (spans->all[index + 1u].boot == spans->all[index].boot);
}

static inline void qcs_merge_into_next(qcs_spans *spans, uint32_t index)
{
    spans->all[index + 1u].first = spans->all[index].first;
    qcs_remove_span(spans, index);
}

/* The smallest hole for the time that it has been open, or a boot that has long been silent. */
static inline void qcs_forget_span(qcs_spans *spans)
{
    uint64_t least = UINT64_MAX;
    uint32_t chosen = 0;
    for (uint32_t n = 0; n < spans->size; n++) {
        const uint64_t silence = spans->count - spans->all[n].used;
        const int has_next = qcs_has_next(spans, n);
        if ((silence > 0u) && (has_next || (n == 0u) || !qcs_has_next(spans, n - 1u))) {
            const uint64_t hole = has_next ? (spans->all[n + 1u].first - spans->all[n].end) : QCS_BOOT_WORTH;
            const uint64_t worth = (((hole < QCS_BOOT_WORTH) ? hole : QCS_BOOT_WORTH) << 16) / silence;
            if (worth < least) {
                least = worth;
                chosen = n;
            }
        }
    }
    if (qcs_has_next(spans, chosen)) {
        qcs_merge_into_next(spans, chosen);
    } else {
        qcs_remove_span(spans, chosen);
    }
}

static inline int qcs_is_next(const qcs_spans *spans, const qcs_header *header)
{
    const qcs_position *place = &header->position;
    const qcs_span *below = qcs_span_below(spans, place->boot, place->row);
    return (below != NULL) && (below->end == (place->row - header->skipped)) && (below->age == place->age);
}

static inline qcs_link qcs_link_to(const qcs_spans *spans, const qcs_header *header)
{
    const int follows = qcs_is_next(spans, header);
    if (header->position.age != 0u) {
        return follows ? QCS_LINK_DIRECT : QCS_LINK_GAP;
    }
    return (follows && header->unpaused) ? QCS_LINK_SKIP : QCS_LINK_FLUSH;
}

/* The index of the span that the packet goes on from, or else of a new one. */
static inline uint32_t qcs_extended_span(qcs_spans *spans, const qcs_header *header)
{
    const uint32_t boot = header->position.boot;
    const uint64_t first = header->position.row - header->skipped;
    const uint32_t index = qcs_spans_before(spans, boot, header->position.row);
    const int has_below = (index > 0u) && (spans->all[index - 1u].boot == boot);
    const int is_new_boot = qcs_span_below(spans, boot, UINT64_MAX) == NULL;
    if (has_below && (spans->all[index - 1u].end >= first)) {
        return index - 1u;
    }
    QCS_ASSERT(spans->size <= QCS_MOST_SPANS);
    for (uint32_t n = 0; is_new_boot && (n < spans->size); n++) {
        spans->all[n].misses = QCS_MOST_MISSES;
    }
    for (uint32_t n = spans->size; n > index; n--) {
        spans->all[n] = spans->all[n - 1u];
    }
    spans->size++;
    if (has_below) {
        spans->all[index].clock = spans->all[index - 1u].clock;
        spans->all[index - 1u].misses = QCS_MOST_MISSES;
    } else {
        qcs_clock_init(&spans->all[index].clock);
    }
    spans->all[index].boot = boot;
    spans->all[index].first = first;
    return index;
}

static inline void qcs_time_span(qcs_spans *spans, qcs_link link, const qcs_header *header, int64_t arrival)
{
    qcs_span *span = &spans->all[spans->newest];
    const uint64_t sampled = span->end + ((span->age != 0u) ? ((uint64_t)QCS_DELAY * QCS_HOP) : 0u);
    spans->has_stamps |= header->stamped ? 1u : 0u;
    qcs_news news = {link,
                     header->position.row,
                     span->end,
                     (sampled > 0u) ? (sampled - 1u) : 0u,
                     (arrival != 0) ? (arrival + QCS_IDLE_TIME) : 0,
                     header->stamped ? &header->stamp : NULL,
                     qcs_has_next(spans, spans->newest),
                     spans->has_dates != 0u,
                     spans->has_stamps != 0u,
                     qcs_no_line()};
    for (uint32_t n = spans->newest; qcs_has_next(spans, n) && (news.ahead.is_guess != 0u); n++) {
        if (spans->all[n + 1u].clock.line.is_guess == 0u) {
            news.ahead = spans->all[n + 1u].clock.line;
        }
    }
    qcs_clock_advance(&span->clock, &news);
    if ((span->clock.line.source == QCS_TIME_SENSOR) && (span->clock.line.time >= QCS_FIRST_DATE)) {
        spans->has_dates = 1;
    }
}

/* For a placed packet whose rows no span holds, and which the next one would follow at `after`. Returns their time. */
static inline qcs_line qcs_add_rows(qcs_spans *spans, const qcs_header *header, const qcs_position *after,
                                    int64_t arrival)
{
    const qcs_link link = qcs_link_to(spans, header);
    const uint32_t index = qcs_extended_span(spans, header);
    qcs_span *span = &spans->all[index];
    spans->count++;
    spans->newest = index;
    span->end = after->row;
    span->age = after->age;
    span->used = spans->count;
    span->misses = 0;
    if (QCS_PERIOD != 0u) {
        qcs_time_span(spans, link, header, arrival);
    }
    const qcs_line line = span->clock.line;
    if (qcs_has_next(spans, index) && (spans->all[index + 1u].first <= span->end)) {
        qcs_merge_into_next(spans, index);
    }
    if (spans->size > QCS_MOST_SPANS) {
        qcs_forget_span(spans);
    }
    return line;
}

#endif
