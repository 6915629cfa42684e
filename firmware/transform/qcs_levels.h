/* A frame's levels as bits, for both ends. Twin of qcs_embed/codec/transform/entropy.py. */
#ifndef QCS_LEVELS_H
#define QCS_LEVELS_H

#include "qcs_features.h"
#include "qcs_numbers.h"
#include "qcs_scale_models.h"

#define QCS_WAITING_SCALES 6u
#define QCS_WAITING_TABLES (QCS_GROUP * QCS_WAITING_SCALES)
#define QCS_STATE_KINDS (QCS_TRELLIS ? 2u : 1u)
#define QCS_LEVEL_SCALES (QCS_COUNT(qcs_level_tables) / QCS_STATE_KINDS - QCS_WAITING_TABLES)

/* What the levels just before leave to the next. */
typedef struct {
    uint32_t sizes[QCS_GROUP], recent; /* the last eight as features, each at its place in the group; and their sum */
    int last_sign, second_last_sign;
    unsigned state; /* of the trellis */
} qcs_trail;

QCS_INLINE void qcs_clear_trail(qcs_trail *trail)
{
    QCS_UNROLL_BY(8)
    for (unsigned n = 0; n < QCS_GROUP; n++)
        trail->sizes[n] = 0;
    trail->recent = 0;
    trail->last_sign = trail->second_last_sign = 0;
}

QCS_INLINE unsigned qcs_next_state(unsigned state, int32_t index)
{
    return (unsigned)((index & 1 ? UINT32_C(0x61704352) : UINT32_C(0x43526170)) >> 4 * state & 7);
}

QCS_INLINE unsigned qcs_sign_odds(const qcs_trail *trail, const qcs_level *own, unsigned channel, unsigned place,
                                  unsigned octave)
{
    const int parent = QCS_SPAN > 1 || !octave ? 0 : qcs_sign(own[place / 2]);
    const int context = 27 * (int)(place % 2) + 9 * parent + 3 * trail->last_sign + trail->second_last_sign + 13;
    int odds = (int)QCS_EVEN + (int8_t)qcs_rom8(qcs_leans[octave] + context);
    if (QCS_CHANNELS > 1 && channel)
        odds += qcs_sign((own - QCS_HOP)[place]) * (int8_t)qcs_rom8(qcs_other_leans + channel);
    return (unsigned)qcs_between(odds, 0, 255);
}

/* `waiting`: a flag has said that the group holds a level. */
QCS_INLINE void qcs_code_group(qcs_coder *coder, qcs_frame *frame, qcs_trail *trail, const qcs_partial *partial,
                               unsigned channel, unsigned first, int waiting)
{
    const size_t base = (size_t)channel * QCS_HOP;
    const unsigned octave = qcs_band(first / QCS_GROUP);
    qcs_level *own = frame->levels.at + base;
    uint32_t features[QCS_LEVEL_FEATURES];
    features[QCS_LAST] = trail->sizes[QCS_GROUP - 1];
    features[QCS_SECOND_LAST] = trail->sizes[QCS_GROUP - 2];
    for (unsigned n = 0, place = first; n < QCS_GROUP; n++, place++) {
        features[QCS_LAST_EIGHT] = trail->recent;
        qcs_known_features(features, frame, base, place);
        const uint32_t scale = qcs_at_most(qcs_level_scale(partial, features), QCS_LEVEL_SCALES - 1);
        const uint32_t table = waiting ? n * QCS_WAITING_SCALES + qcs_at_most(scale >> 2, QCS_WAITING_SCALES - 1)
                                       : QCS_WAITING_TABLES + scale;
        const int in_trellis = QCS_TRELLIS && place >= QCS_COARSE;
        const unsigned odd = QCS_TRELLIS ? trail->state % 2 : 0;
        int32_t level = QCS_WRITES ? own[place] : 0, index = in_trellis ? level - level / 2 : level;
        const unsigned odds = QCS_WRITES && !level ? 0 : qcs_sign_odds(trail, own, channel, place, octave);
        index = QCS_CODE_NUMBER(coder, qcs_level_tables, table * QCS_STATE_KINDS + odd, index, odds);
        if (!QCS_WRITES) {
            const uint32_t doubled = 2 * (uint32_t)index - (uint32_t)((int)odd * qcs_sign(index));
            level = own[place] = (qcs_level)(in_trellis ? (int32_t)doubled : index);
        }
        if (in_trellis)
            trail->state = qcs_next_state(trail->state, index);
        features[QCS_SECOND_LAST] = features[QCS_LAST];
        features[QCS_LAST] = qcs_feature(level);
        trail->recent += features[QCS_LAST] - trail->sizes[n];
        trail->sizes[n] = features[QCS_LAST];
        trail->second_last_sign = trail->last_sign;
        trail->last_sign = qcs_sign(level);
        waiting &= !level;
    }
}

static void qcs_code_channel(qcs_coder *coder, qcs_frame *frame, unsigned channel, unsigned age)
{
    const size_t base = (size_t)channel * QCS_HOP;
    uint32_t shared[QCS_GROUP_FEATURES];
    qcs_trail trail;
    qcs_clear_trail(&trail);
    trail.state = 0;
    shared[QCS_BEFORE] = shared[QCS_GUIDES] = shared[QCS_OTHER_GUIDES] = shared[QCS_USUALS] = 0;
    shared[QCS_AGE] = qcs_at_most(age, QCS_OLDEST) << QCS_SIZE_FRACTION;
    for (unsigned first = 0; first < QCS_HOP; first += QCS_GROUP) {
        const unsigned set = 2 * qcs_band(first / QCS_GROUP) + (age ? 1u : 0u);
        qcs_next_group(shared, frame, base, first, trail.recent);
        const unsigned scale = qcs_group_scale(shared, set);
        const int flagged = first && scale < QCS_COUNT(qcs_flag_slots);
        if (flagged && !qcs_code_flag(coder, QCS_WRITES && qcs_any_level(frame, base + first, QCS_GROUP),
                                      (uint32_t)qcs_rom16(qcs_flag_slots + scale))) {
            if (!QCS_WRITES)
                qcs_clear_group(frame, base + first);
            if (trail.recent)
                qcs_clear_trail(&trail);
            continue;
        }
        qcs_partial partial;
        qcs_start_partial(&partial, shared, set);
        qcs_code_group(coder, frame, &trail, &partial, channel, first, flagged);
    }
}

QCS_INLINE uint32_t qcs_first_prediction(const qcs_frame *frame, unsigned channel)
{
    const int32_t carry = (int8_t)qcs_rom8(qcs_carry + channel);
    return qcs_shifted((uint32_t)frame->last[channel] * (uint32_t)carry + 8, 4);
}

/* While they are coded, the coarse levels are differences. `age` counts the frames since the context went cold. */
static inline void qcs_code_levels(qcs_coder *coder, qcs_frame *frame, unsigned age)
{
    if (!age)
        qcs_forget(frame);
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        qcs_level *levels = frame->levels.at + (size_t)channel * QCS_HOP;
        uint32_t before = qcs_first_prediction(frame, channel);
        for (unsigned place = 0; QCS_WRITES && place < QCS_COARSE; place++) {
            const uint32_t level = (uint32_t)levels[place];
            levels[place] = (qcs_level)(level - before);
            before = level;
        }
        qcs_code_channel(coder, frame, channel, age);
    }
    qcs_remember(frame, age);
    for (unsigned channel = 0; channel < QCS_CHANNELS; channel++) {
        qcs_level *levels = frame->levels.at + (size_t)channel * QCS_HOP;
        uint32_t sum = qcs_first_prediction(frame, channel);
        for (unsigned place = 0; place < QCS_COARSE; place++)
            levels[place] = (qcs_level)(sum += (uint32_t)levels[place]);
        frame->last[channel] = levels[QCS_COARSE - 1];
    }
}

#endif
