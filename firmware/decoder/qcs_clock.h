/* The time of rows as they come: from the sensor's stamps, or else from arrivals.
 * Twin of qcs_embed/reference/clock.py, which gives the reasons. */
#ifndef QCS_CLOCK_H
#define QCS_CLOCK_H

#include "qcs_time.h"

#define QCS_FIRST_DATE (INT64_C(100000000) * QCS_SECOND)
#define QCS_USUAL_DELAY (2 * QCS_SECOND)
#define QCS_PROMPT (QCS_USUAL_DELAY + qcs_duration(QCS_HOP, QCS_PERIOD))
#define QCS_EARLY (((3 * QCS_SECOND) / 2) - QCS_PROMPT)
#define QCS_LEAST_PACED (2 * QCS_USUAL_DELAY)
#define QCS_LONG_GAP (2500 * QCS_SECOND)
#define QCS_WORST_TIMER_DIVISOR 8
#define QCS_PACKETS_PER_ROUND 8u
#define QCS_SLEW_DIVISOR 50
#define QCS_LEAST_STEP (5 * QCS_SECOND)

/* How a packet follows the one before it. From QCS_LINK_GAP on, the sensor may have paused. */
typedef enum { QCS_LINK_DIRECT, QCS_LINK_SKIP, QCS_LINK_GAP, QCS_LINK_FLUSH } qcs_link;

/* The time of every row, from that of one. */
typedef struct {
    uint64_t row;
    int64_t time;
    uint64_t period;
    uint32_t source, is_guess;
} qcs_line;

/* What one packet, and those around it, tell of time. */
typedef struct {
    qcs_link link;
    uint64_t first, end, sampled;
    int64_t arrival;
    const qcs_stamp *stamp; /* or null */
    int is_behind, has_dates, has_stamps;
    qcs_line ahead;
} qcs_news;

/* As it stands after some packet of a boot. */
typedef struct {
    qcs_line line, told, heard;
    qcs_stamp stamp, baseline;
    uint64_t end, sampled;
    int64_t power_up, arrival, prompt_arrival, moved_at, least_lag, owed;
    uint32_t packets, is_true, trusts_power_up;
} qcs_clock;

static inline qcs_line qcs_no_line(void)
{
    const qcs_line line = {0, 0, 0, QCS_TIME_NONE, 1};
    return line;
}

static inline void qcs_clock_init(qcs_clock *clock)
{
    qcs_clear(clock, sizeof *clock);
    clock->line = qcs_no_line();
    clock->told = qcs_no_line();
    clock->heard = qcs_no_line();
}

static inline int64_t qcs_time_between(uint64_t from, uint64_t to, uint64_t period)
{
    return (to < from) ? -qcs_duration(from - to, period) : qcs_duration(to - from, period);
}

static inline uint64_t qcs_period_between(int64_t time, uint64_t rows)
{
    QCS_ASSERT((time >= 0) && (rows > 0u));
    return (((uint64_t)time / rows) << QCS_PERIOD_BITS) + ((((uint64_t)time % rows) << QCS_PERIOD_BITS) / rows);
}

static inline int64_t qcs_line_at(const qcs_line *line, uint64_t row)
{
    return (line->time + qcs_time_between(line->row, row, line->period)) % QCS_LONGEST_TIME;
}

static inline qcs_line qcs_as_guess(qcs_line line)
{
    const uint32_t source = (line.source == QCS_TIME_SENSOR) ? (uint32_t)QCS_TIME_RATE : line.source;
    const qcs_line guess = {line.row, line.time, line.period, source, 1};
    return guess;
}

static inline int qcs_lines_agree(const qcs_line *line, const qcs_line *other)
{
    return (other->is_guess == 0u) &&
           (qcs_absolute_time(qcs_line_at(line, other->row) - other->time) <= QCS_USUAL_DELAY);
}

static inline void qcs_take_stamp(qcs_clock *clock, const qcs_stamp *stamp, qcs_link link)
{
    qcs_line told = {stamp->row, qcs_time_of(stamp), QCS_PERIOD, QCS_TIME_SENSOR, 0};
    if ((link == QCS_LINK_DIRECT) && (clock->told.source == QCS_TIME_SENSOR) && (stamp->row >= clock->stamp.row) &&
        !qcs_has_stepped(&clock->stamp, stamp, QCS_PERIOD)) {
        const uint64_t rows = stamp->row - clock->baseline.row;
        const int64_t passed = told.time - qcs_time_of(&clock->baseline);
        const int64_t expected = qcs_duration(rows, QCS_PERIOD);
        const int64_t error = qcs_absolute_time(passed - expected);
        if ((error > qcs_rounding_of(&clock->baseline, stamp, QCS_PERIOD)) && (error <= qcs_most_drift(expected))) {
            told.period = qcs_period_between(passed, rows);
        }
    } else {
        clock->baseline = *stamp;
        clock->is_true &= qcs_lines_agree(&clock->told, &told) ? 1u : 0u;
    }
    if (told.time < clock->told.time) {
        clock->power_up = 0;
        clock->trusts_power_up = 0;
    }
    clock->stamp = *stamp;
    clock->told = told;
}

static inline int qcs_is_prompt(const qcs_clock *clock, const qcs_news *news)
{
    const int64_t lag = news->arrival - qcs_line_at(&clock->told, news->sampled);
    return (news->arrival != 0) && (lag <= QCS_PROMPT) && (lag >= QCS_EARLY);
}

static inline int qcs_shows_no_pause(const qcs_clock *clock, const qcs_news *news)
{
    if (qcs_lines_agree(&clock->told, &news->ahead)) {
        return (clock->is_true != 0u) || (news->arrival == 0);
    }
    return (clock->is_true != 0u) && qcs_is_prompt(clock, news) && !news->is_behind;
}

static inline int qcs_is_hasty(const qcs_clock *clock, const qcs_news *news)
{
    return (2 * (news->arrival - clock->arrival)) < qcs_time_between(clock->end, news->end, QCS_PERIOD);
}

static inline int qcs_wants_arrival(const qcs_clock *clock, const qcs_news *news)
{
    const int has_line = clock->heard.source != QCS_TIME_NONE;
    const int64_t silence =
        news->arrival - clock->arrival - qcs_time_between(clock->sampled, news->sampled, QCS_PERIOD);
    if (clock->told.time < QCS_FIRST_DATE) {
        return has_line || (news->ahead.is_guess != 0u);
    }
    if (has_line) {
        return !((clock->heard.is_guess != 0u) && qcs_is_hasty(clock, news));
    }
    return (news->link >= QCS_LINK_GAP) && !news->is_behind && (silence > QCS_PROMPT);
}

static inline int qcs_was_stored(const qcs_clock *clock, const qcs_news *news, int64_t lag)
{
    const int64_t passed = news->arrival - lag - clock->prompt_arrival;
    const int64_t most_lost = (passed > 0) ? (passed / QCS_WORST_TIMER_DIVISOR) : 0;
    return (clock->trusts_power_up != 0u) && (lag > (QCS_LEAST_STEP + QCS_PROMPT + most_lost));
}

static inline void qcs_restart_heard(qcs_clock *clock, const qcs_news *news)
{
    const int awaits_date = news->has_dates && (clock->told.source == QCS_TIME_SENSOR);
    const int is_guess = (news->link != QCS_LINK_FLUSH) || news->is_behind || awaits_date;
    const qcs_line heard = {news->sampled, news->arrival, QCS_PERIOD, QCS_TIME_ARRIVAL, (uint32_t)is_guess};
    clock->heard = heard;
    clock->moved_at = news->arrival;
    clock->packets = 1;
    clock->least_lag = 0;
    clock->owed = 0;
}

static inline void qcs_move_heard(qcs_clock *clock, uint64_t row, int64_t time)
{
    clock->heard.row = row;
    clock->heard.time = time;
    clock->heard.period = QCS_PERIOD;
}

static inline void qcs_steer_heard(qcs_clock *clock, const qcs_news *news, int64_t first_lag)
{
    const uint64_t rows = news->end - news->first;
    const int64_t length = qcs_duration(rows, QCS_PERIOD);
    const int64_t most = length / QCS_SLEW_DIVISOR;
    const int is_hasty = qcs_is_hasty(clock, news);
    int64_t lag = first_lag;
    qcs_move_heard(clock, news->first, qcs_line_at(&clock->heard, news->first));
    if ((clock->packets == 0u) || (lag < clock->least_lag)) {
        clock->least_lag = lag;
    }
    if (clock->packets < QCS_PACKETS_PER_ROUND) {
        clock->packets++;
    }
    if ((clock->packets == QCS_PACKETS_PER_ROUND) && !is_hasty) {
        const int64_t error = qcs_absolute_time(clock->least_lag);
        clock->owed = clock->least_lag;
        clock->packets = 0;
        if ((error > QCS_LEAST_STEP) && (error > ((int64_t)QCS_PACKETS_PER_ROUND * most))) {
            clock->heard.is_guess |= (clock->owed > 0) ? 1u : 0u;
            clock->heard.time += clock->owed;
            clock->moved_at = news->arrival;
            lag -= clock->owed;
            clock->owed = 0;
        }
    }
    const int64_t paid = (clock->owed > most) ? most : ((clock->owed < -most) ? -most : clock->owed);
    clock->owed -= paid;
    clock->least_lag -= paid;
    if (paid != 0) {
        clock->heard.period = qcs_period_between(length + paid, rows);
    }
    const int is_late = lag < (-QCS_LEAST_STEP - QCS_PROMPT);
    clock->trusts_power_up &= is_late ? 0u : 1u;
    const int keeps_pace = (news->link == QCS_LINK_DIRECT) && !is_hasty && (qcs_absolute_time(lag) <= QCS_PROMPT) &&
                           ((news->arrival - clock->moved_at) >= QCS_LEAST_PACED);
    const int is_unheard = news->has_stamps && (clock->told.source == QCS_TIME_NONE);
    const int awaits_stamp = news->has_dates || (clock->trusts_power_up != 0u) || is_unheard;
    clock->heard.is_guess = is_late || ((clock->heard.is_guess != 0u) && (awaits_stamp || !keeps_pace));
}

static inline void qcs_follow_arrival(qcs_clock *clock, const qcs_news *news)
{
    const int has_uptime = clock->told.source == QCS_TIME_SENSOR;
    const int ends_guess = (clock->heard.is_guess != 0u) && (clock->trusts_power_up != 0u);
    if (clock->heard.source == QCS_TIME_NONE) {
        qcs_restart_heard(clock, news);
    } else if (has_uptime && (clock->power_up != 0) && ((news->link != QCS_LINK_DIRECT) || ends_guess)) {
        qcs_move_heard(clock, news->first, clock->power_up + qcs_line_at(&clock->told, news->first));
        clock->heard.is_guess = clock->trusts_power_up == 0u;
    } else {
        qcs_move_heard(clock, clock->end, qcs_line_at(&clock->heard, clock->end));
        const int64_t lag = news->arrival - qcs_line_at(&clock->heard, news->sampled);
        if ((news->link >= QCS_LINK_GAP) && news->is_behind) {
            clock->heard.is_guess |= qcs_lines_agree(&clock->heard, &news->ahead) ? 0u : 1u;
        } else if ((news->link >= QCS_LINK_GAP) && (lag > ((news->link == QCS_LINK_FLUSH) ? 0 : QCS_PROMPT))) {
            qcs_restart_heard(clock, news);
        } else if ((lag < QCS_EARLY) && (qcs_time_between(clock->end, news->first, QCS_PERIOD) > QCS_LONG_GAP)) {
            qcs_restart_heard(clock, news);
        } else if (!news->is_behind && !qcs_was_stored(clock, news, lag) && (news->end > news->first)) {
            qcs_steer_heard(clock, news, lag);
        } else {
            /* The line stays. */
        }
    }
    if ((clock->heard.is_guess == 0u) && ((news->arrival - qcs_line_at(&clock->heard, news->sampled)) <= QCS_PROMPT)) {
        clock->prompt_arrival = news->arrival;
    }
    if (has_uptime) {
        clock->power_up = qcs_line_at(&clock->heard, news->end) - qcs_line_at(&clock->told, news->end);
        clock->trusts_power_up = clock->heard.is_guess == 0u;
    }
}

/* The packet's time is then clock->line. */
static inline void qcs_clock_advance(qcs_clock *clock, const qcs_news *news)
{
    qcs_line *told = &clock->told;
    if (news->link >= QCS_LINK_GAP) {
        *told = qcs_as_guess(*told);
    }
    if (news->stamp != NULL) {
        qcs_take_stamp(clock, news->stamp, news->link);
    }
    if ((told->source == QCS_TIME_SENSOR) && qcs_is_prompt(clock, news)) {
        clock->is_true = 1;
    }
    if ((told->source == QCS_TIME_RATE) && qcs_shows_no_pause(clock, news)) {
        told->is_guess = 0;
    }
    const int has_date = (told->time >= QCS_FIRST_DATE) && (told->is_guess == 0u);
    if (!has_date && (news->arrival != 0) && qcs_wants_arrival(clock, news)) {
        qcs_follow_arrival(clock, news);
        clock->line = clock->heard;
    } else {
        clock->heard = qcs_no_line();
        clock->line = (told->source == QCS_TIME_NONE) ? qcs_as_guess(news->ahead) : *told;
    }
    clock->end = news->end;
    clock->sampled = news->sampled;
    clock->arrival = news->arrival;
}

static inline qcs_time qcs_time_at(const qcs_line *line, uint64_t row)
{
    const uint64_t picoseconds = (uint64_t)qcs_duration((uint64_t)QCS_SECOND, line->period);
    const qcs_time time = {qcs_line_at(line, row), picoseconds, line->source, line->is_guess};
    return time;
}

#endif
