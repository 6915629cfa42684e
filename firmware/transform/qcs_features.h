/* What the gateway already knows of how large a level will be. Twin of qcs_embed/codec/transform/contexts.py.
 * Features are sizes in Q6. */
#ifndef QCS_FEATURES_H
#define QCS_FEATURES_H

#include "qcs_bands.h"

enum {
    QCS_BEFORE,
    QCS_EARLIER,
    QCS_GUIDES,
    QCS_GUIDES_BEFORE,
    QCS_OTHERS,
    QCS_OTHER_GUIDES,
    QCS_USUALS,
    QCS_USUALS_BEFORE,
    QCS_AGE,
    QCS_POSITION
};
enum { QCS_LAST, QCS_SECOND_LAST, QCS_LAST_EIGHT, QCS_GUIDE, QCS_GUIDE_BESIDE, QCS_OTHER, QCS_OTHER_BESIDE, QCS_USUAL };

#define QCS_SIZE_FRACTION 6
#define QCS_OLDEST 15u

QCS_INLINE uint32_t qcs_feature(int32_t level)
{
    return qcs_at_most(qcs_size(level), 8191) << QCS_SIZE_FRACTION;
}

QCS_INLINE uint32_t qcs_level_sum(const qcs_frame *frame, size_t first, size_t count)
{
    uint32_t sum = 0;
    if (qcs_any_level(frame, first, count))
        for (size_t n = 0; n < count; n++)
            sum += qcs_feature(frame->levels.at[first + n]);
    return sum;
}

#if QCS_SPAN > 1

QCS_INLINE uint32_t qcs_past(const qcs_frame *frame, size_t cell)
{
#ifdef QCS_MEMORY
    return qcs_expand(frame->past[cell]);
#else
    (void)frame;
    return qcs_expand(qcs_rom8(qcs_usual + cell));
#endif
}

QCS_INLINE uint32_t qcs_past_sum(const qcs_frame *frame, size_t first)
{
    uint32_t sum = 0;
    for (size_t n = 0; n < QCS_GROUP; n++)
        sum += qcs_past(frame, first + n);
    return sum;
}

#endif

/* `base` is the channel's first cell. The features that look back are moved on from the group before. */
QCS_INLINE void qcs_next_group(uint32_t *shared, const qcs_frame *frame, size_t base, unsigned first, uint32_t recent)
{
    const int has_other = QCS_CHANNELS > 1 && base;
    shared[QCS_EARLIER] = shared[QCS_BEFORE];
    shared[QCS_BEFORE] = recent;
    shared[QCS_GUIDES_BEFORE] = shared[QCS_GUIDES];
#if QCS_SPAN > 1
    shared[QCS_GUIDES] = qcs_past_sum(frame, base + first);
    shared[QCS_OTHER_GUIDES] = has_other ? qcs_past_sum(frame, base - QCS_HOP + first) : 0;
#else
    shared[QCS_GUIDES] = first ? 2 * qcs_level_sum(frame, base + first / 2, QCS_GROUP / 2) : 0;
#endif
    shared[QCS_OTHERS] = has_other ? qcs_level_sum(frame, base - QCS_HOP + first, QCS_GROUP) : 0;
    shared[QCS_USUALS_BEFORE] = shared[QCS_USUALS];
    shared[QCS_USUALS] = qcs_expand(qcs_rom8(qcs_group_usual + (base + first) / QCS_GROUP));
    shared[QCS_POSITION] = (uint32_t)(first / QCS_GROUP) << QCS_SIZE_FRACTION;
}

/* Those that do not come from the levels just before. */
QCS_INLINE void qcs_known_features(uint32_t *features, const qcs_frame *frame, size_t base, unsigned place)
{
    const qcs_level *own = frame->levels.at + base;
    const int has_other = QCS_CHANNELS > 1 && base;
#if QCS_SPAN > 1
    features[QCS_GUIDE] = qcs_past(frame, base + place);
    features[QCS_GUIDE_BESIDE] = qcs_past(frame, base + (place ? place - 1 : place)) +
                                 qcs_past(frame, base + (place + 1 < QCS_HOP ? place + 1 : place));
#else
    features[QCS_GUIDE] = place < QCS_GROUP ? 0 : qcs_feature(own[place / 2]);
    features[QCS_GUIDE_BESIDE] = place < QCS_GROUP ? 0 : qcs_feature(own[place / 2 + 2 * (place % 2) - 1]);
#endif
    features[QCS_OTHER] = has_other ? qcs_feature((own - QCS_HOP)[place]) : 0;
    features[QCS_OTHER_BESIDE] = has_other ? qcs_feature((own - QCS_HOP)[place ^ 1]) : 0;
    features[QCS_USUAL] = qcs_expand(qcs_rom8(qcs_usual + base + place));
}

static inline void qcs_forget(qcs_frame *frame)
{
#ifdef QCS_MEMORY
    for (size_t cell = 0; cell < QCS_FRAME; cell++)
        frame->past[cell] = qcs_rom8(qcs_usual + cell);
#else
    (void)frame;
#endif
}

/* A running mean of each bin's size: quick at first, then over 2^QCS_MEMORY frames. */
static inline void qcs_remember(qcs_frame *frame, unsigned age)
{
#ifdef QCS_MEMORY
    const unsigned shift = (unsigned)qcs_at_most(qcs_width(age + 1), QCS_MEMORY);
    for (size_t cell = 0; cell < QCS_FRAME; cell++) {
        if (!(frame->past[cell] | frame->levels.at[cell]))
            continue;
        const uint32_t old = qcs_expand(frame->past[cell]);
        const uint32_t mean = old + qcs_shifted(qcs_feature(frame->levels.at[cell]) - old, shift);
        frame->past[cell] = (uint8_t)qcs_at_most(qcs_compand(mean + (mean >> 5)), 255);
    }
#else
    (void)frame;
    (void)age;
#endif
}

#endif
