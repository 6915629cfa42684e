/* The sensor's search for lags that are worth a trial: coarse on slopes, then fine on the pattern itself.
 * Twin of qcs_embed/codec/look_back/search.py. Scores are estimates of bits. */
#ifndef QCS_LOOK_SEARCH_H
#define QCS_LOOK_SEARCH_H

#include "qcs_look_past.h"

#define QCS_COARSE_REACH (QCS_SLOTS * QCS_WINDOW_TAPS)
#define QCS_SHORTLIST 5
#define QCS_NEVER INT32_MAX

/* Haste grows with the debt, and narrows the search. At its most, the lag stays as it is. */
#define QCS_MOST_HASTE 24
#define QCS_DEBT_STEP (INT32_C(256) * QCS_CHANNELS)
#define QCS_FIRST_DEBT (12 * QCS_DEBT_STEP)    /* so that even a short stream keeps to the mean */
#define QCS_GOOD_FIT(haste) (24 + 6 * (haste)) /* for each channel: a lag that fits so well is kept unseen */
#define QCS_MARGIN(haste)                                                                                              \
    ((haste) < 19 ? 272 - 14 * (haste) : 0) /* a lag gets no trial if it scores this much worse than the best */
#define QCS_TRIALS(haste) (4 - (haste) / 6)
#define QCS_HOPE(haste)                                                                                                \
    (44 + (haste) * (haste) / 6) /* bits that a residual may hope to take for each octave of its energy */

/* What each piece of work adds to the debt: about 32 cycles of a Cortex-M4 for each 1, in windows of 64 rows. */
#define QCS_SCAN_WORK 4 /* for each window of the pattern */
#define QCS_SLOPES_WORK (2 + 3 * QCS_CHANNELS)
#define QCS_MISFIT_WORK 5
#define QCS_PREDICTION_WORK 75
#define QCS_CONTEXT_WORK 80
#define QCS_GROUP_WORK 8
#define QCS_INDEX_WORK 3

/* The frame to be coded. Each stretch is a channel's decoded lead, then its window. */
typedef struct {
    int16_t stretches[QCS_CHANNELS][QCS_MATCH_ROWS], coefficients[QCS_CHANNELS][QCS_AXES],
        slopes[QCS_CHANNELS][QCS_WINDOW_TAPS];
    int16_t tripped[QCS_CHANNELS]; /* the guard; only training reads this */
    qcs_unit_scale scales[QCS_CHANNELS];
    qcs_lag_choices choices;
} qcs_target;

/* A way to send a lag. `number` is the distance from a base, folded to 1 or more. */
typedef struct {
    int move;
    uint32_t number;
    int32_t bits;
} qcs_lag_code;

typedef struct {
    int32_t lag, score;
} qcs_candidate;

static QCS_LOOPING qcs_lag_code qcs_code_lag(const qcs_chain *chain, const qcs_lag_choices *choices, int32_t lag)
{
    const int16_t *move_bits = qcs_move_bits + QCS_MOVES * choices->context;
    qcs_lag_code code;
    code.move = lag == chain->lag ? QCS_KEEP : lag ? QCS_FAR : QCS_DROP;
    code.number = 0;
    code.bits = qcs_rom16(move_bits + code.move);
    if (code.move != QCS_FAR) {
        return code;
    }
    code.bits += qcs_log2((uint32_t)(choices->longest - QCS_HOP + 1));
    for (int base = 0; base < 2; base++) {
        if (!choices->bases[base]) {
            continue;
        }
        const int32_t distance = lag - choices->bases[base];
        const uint32_t folded = (uint32_t)(distance > 0 ? 2 * distance - 1 : -2 * distance);
        const uint32_t number = choices->bases[base] == chain->lag ? folded : folded + 1;
        const int octave = qcs_top_bit(number);
        const int32_t bits = qcs_rom16(move_bits + QCS_NEAR + base) +
                             qcs_rom16(qcs_distance_bits + QCS_SYMBOLS * base + octave) + QCS_BIT * octave;
        if (bits < code.bits) {
            code.move = QCS_NEAR + base;
            code.number = number;
            code.bits = bits;
        }
    }
    return code;
}

QCS_INLINE int32_t qcs_tap_sum(const int16_t *values)
{
    int32_t sum = 0;
    QCS_EACH_ROW
    for (unsigned row = 0; row < QCS_TAP; row++) {
        sum += values[row];
    }
    return sum;
}

/* Changes over two blocks of QCS_TAP rows, in sixteenths of a step. */
static QCS_LOOPING void qcs_coarse_slopes(const int16_t *stretch, qcs_unit_scale scale, int16_t *slopes)
{
    const int16_t *values = stretch + QCS_LEAD - 2 * QCS_TAP;
    int32_t older = qcs_tap_sum(values), old = qcs_tap_sum(values + QCS_TAP);
    values += 2 * QCS_TAP;
    for (unsigned tap = 0; tap < QCS_WINDOW_TAPS; tap++, values += QCS_TAP) {
        const int32_t sum = qcs_tap_sum(values), change = (sum - older) >> qcs_top_bit(QCS_TAP);
        slopes[tap] = qcs_saturate(qcs_scaled(scale, change) >> (QCS_PRECISION - 4));
        older = old;
        old = sum;
    }
}

/* Follows qcs_remember_window. This ring too repeats its start. */
static QCS_LOOPING void qcs_remember_slopes(qcs_chain *chain, unsigned channel, qcs_unit_scale scale)
{
    int16_t *slopes = chain->slopes[channel];
    qcs_coarse_slopes(qcs_match(chain, channel, 0), scale, slopes + chain->slot * QCS_WINDOW_TAPS);
    for (unsigned tap = 0; !chain->slot && tap < QCS_WINDOW_TAPS; tap++) {
        slopes[QCS_COARSE_REACH + tap] = slopes[tap];
    }
}

static QCS_LOOPING void qcs_forget_slopes(qcs_chain *chain, unsigned channel)
{
    for (unsigned tap = 1; tap <= QCS_WINDOW_TAPS; tap++) {
        chain->slopes[channel][QCS_COARSE_REACH - tap] = 0;
    }
}

/* A list is in order of score, and ends in places of QCS_NEVER. Among equals, the first comer stays ahead. */
static QCS_LOOPING void qcs_shortlist(qcs_candidate *list, int32_t lag, int32_t score)
{
    int place = QCS_SHORTLIST - 1;
    if (score >= list[place].score) {
        return;
    }
    for (; place && list[place - 1].score > score; place--) {
        list[place] = list[place - 1];
    }
    list[place].lag = lag;
    list[place].score = score;
}

static inline void qcs_empty(qcs_candidate *list)
{
    for (int place = 0; place < QCS_SHORTLIST; place++) {
        list[place].score = QCS_NEVER;
    }
}

/* Lists the lag, in taps, if the slopes from `start` on are among the nearest to the window's. */
static QCS_LOOPING void qcs_try_slopes(qcs_chain *chain, const qcs_target *target, int32_t start, int32_t lag,
                                       qcs_candidate *list)
{
    const int32_t worst = list[QCS_SHORTLIST - 1].score;
    int32_t score = 0;
    chain->debt += QCS_SLOPES_WORK;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        const int16_t *then = chain->slopes[channel] + start;
        QCS_EACH_ROW
        for (unsigned tap = 0; tap < QCS_WINDOW_TAPS; tap++) {
            score += qcs_abs((int32_t)target->slopes[channel][tap] - then[tap]);
        }
        if (score >= worst) {
            return;
        }
    }
    const int32_t rows = lag * QCS_TAP, moved = rows == chain->lag ? rows + 1 : rows; /* a kept lag has had its trial */
    qcs_shortlist(list, rows, score + qcs_code_lag(chain, &target->choices, moved).bits);
}

/* Tries only the lags that put a peak of the slope, of about the same size, where the window is steepest. */
static QCS_LOOPING void qcs_search_coarsely(qcs_chain *chain, const qcs_target *target, qcs_candidate *list)
{
    unsigned steep_channel = 0, steep_tap = 0;
    int32_t steepest = 0;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        for (unsigned tap = 0; tap < QCS_WINDOW_TAPS; tap++) {
            if (qcs_abs(target->slopes[channel][tap]) > qcs_abs(steepest)) {
                steepest = target->slopes[channel][tap];
                steep_channel = channel;
                steep_tap = tap;
            }
        }
    }
    const int32_t leeway = qcs_abs(steepest) * 11 / 16, least = steepest - leeway;
    const int16_t *anchors = chain->slopes[steep_channel] + steep_tap;
    const int32_t last = target->choices.longest / QCS_TAP;
    int32_t start = (int32_t)qcs_slot(chain, 1) * QCS_WINDOW_TAPS;
    for (int32_t lag = QCS_WINDOW_TAPS; lag <= last; start = QCS_COARSE_REACH - 1) { /* the ring lies in two pieces */
        const int32_t origin = lag + start, end = origin > last ? origin - last : 0;
        for (const int16_t *anchor = anchors + start + 1; anchor > anchors + end;) {
            const int32_t slope = *--anchor;
            if ((uint32_t)(slope - least) > (uint32_t)(2 * leeway)) {
                continue;
            }
            const int32_t place = (int32_t)(anchor - anchors);
            /* At either end of the window, the peak may lie beyond it. */
            const int32_t before = steep_tap ? anchor[-1] : 0;
            const int32_t after = steep_tap < QCS_WINDOW_TAPS - 1 ? anchor[1] : 0;
            if (steepest > 0 ? slope > before && slope >= after : slope < before && slope <= after) {
                qcs_try_slopes(chain, target, place, origin - place, list);
            }
        }
        lag = origin - end + 1;
    }
}

/* A change of one step in what is to be coded takes about three quarters of a bit. */
static inline int32_t qcs_misfit_bits(int32_t sixteenths)
{
    return sixteenths * 3 / 4;
}

/* The score for how much the difference between the window and its match moves over two taps. */
static QCS_LOOPING int32_t qcs_misfit(qcs_chain *chain, const qcs_target *target, int32_t lag)
{
    int32_t misfit = 0;
    chain->debt += QCS_MISFIT_WORK * QCS_CHANNELS;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        const int16_t *now = target->stretches[channel] + QCS_LEAD - 1;
        const int16_t *then = qcs_match(chain, channel, lag) + QCS_LEAD - 1;
        int32_t sum = 0, older = (int32_t)now[-QCS_TAP] - then[-QCS_TAP], old = (int32_t)now[0] - then[0];
        QCS_EACH_ROW
        for (unsigned row = QCS_TAP; row <= QCS_HOP; row += QCS_TAP) {
            const int32_t difference = (int32_t)now[row] - then[row];
            sum += qcs_abs(difference - older);
            older = old;
            old = difference;
        }
        misfit += qcs_scaled_sum(target->scales[channel], sum) >> (QCS_PRECISION - 4);
    }
    return qcs_misfit_bits(misfit);
}

/* Walks downhill from a lag, in halving strides, and lists where it ends if that is new. */
static QCS_LOOPING void qcs_refine_lag(qcs_chain *chain, const qcs_target *target, int32_t lag, int32_t misfit,
                                       qcs_candidate *list)
{
    for (int32_t stride = QCS_TAP / 2; stride; stride /= 2) {
        const int32_t middle = lag;
        for (int32_t other = middle - stride; lag == middle && other <= middle + stride; other += 2 * stride) {
            if (other < QCS_HOP || other > target->choices.longest) {
                continue;
            }
            const int32_t there = qcs_misfit(chain, target, other);
            if (there < misfit) {
                lag = other;
                misfit = there;
            }
        }
    }
    for (int place = 0; place < QCS_SHORTLIST && list[place].score != QCS_NEVER; place++) {
        if (list[place].lag == lag) {
            return;
        }
    }
    if (lag != chain->lag) {
        qcs_shortlist(list, lag, misfit + qcs_code_lag(chain, &target->choices, lag).bits);
    }
}

/* Fills `list` with the lags that deserve a trial, best first, and returns their number. 0 stands for no match. */
static QCS_LOOPING int qcs_search_lags(qcs_chain *chain, qcs_target *target, qcs_candidate *list)
{
    const int32_t haste = chain->haste, margin = QCS_MARGIN(haste);
    list[0].lag = chain->lag;
    if (!chain->context || haste >= QCS_MOST_HASTE) {
        return 1;
    }
    const int32_t kept = chain->lag ? qcs_misfit(chain, target, chain->lag) : QCS_NEVER;
    if (kept <= QCS_GOOD_FIT(haste) * QCS_CHANNELS) {
        return 1;
    }

    int32_t unmatched = 0;
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        qcs_coarse_slopes(target->stretches[channel], target->scales[channel], target->slopes[channel]);
        for (unsigned tap = 0; tap < QCS_WINDOW_TAPS; tap++) {
            unmatched += qcs_abs(target->slopes[channel][tap]);
        }
    }
    qcs_candidate coarse[QCS_SHORTLIST];
    qcs_empty(coarse);
    qcs_empty(list);
    chain->debt += QCS_SCAN_WORK * target->choices.longest / QCS_HOP;
    qcs_search_coarsely(chain, target, coarse);
    qcs_shortlist(list, 0, qcs_misfit_bits(unmatched) + QCS_BIT + qcs_code_lag(chain, &target->choices, 0).bits);
    if (chain->lag) {
        qcs_shortlist(list, chain->lag, kept + qcs_code_lag(chain, &target->choices, chain->lag).bits);
        qcs_refine_lag(chain, target, chain->lag, kept, list);
    }
    for (int place = 0; place < QCS_SHORTLIST && coarse[place].score != QCS_NEVER; place++) {
        if (coarse[place].score <=
            list[0].score + list[0].score / 4 + margin + 4 * QCS_BIT) { /* coarse scores run high */
            qcs_refine_lag(chain, target, coarse[place].lag, qcs_misfit(chain, target, coarse[place].lag), list);
        }
    }
    int count = 1;
    while (count < QCS_TRIALS(haste) && list[count].score <= list[0].score + list[0].score / 16 + margin) {
        count++;
    }
    return count;
}

#endif
