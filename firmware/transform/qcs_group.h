/* The odds of a group's levels, for both ends. Twin of LevelCoder.symbols in qcs_embed/codec/transform/entropy.py. */
#ifndef QCS_GROUP_H
#define QCS_GROUP_H

#include "qcs_features.h"
#include "qcs_numbers.h"
#include "qcs_scale_models.h"

#define QCS_WAITING_SCALES 6u
#define QCS_WAITING_TABLES (QCS_GROUP * QCS_WAITING_SCALES)
#define QCS_STATE_KINDS (QCS_TRELLIS ? 2u : 1u)
#define QCS_LEVEL_SCALES (QCS_COUNT(qcs_level_tables) / QCS_STATE_KINDS - QCS_WAITING_TABLES)
#define QCS_USES_LAST_EIGHT ((QCS_LEVEL_USES >> (QCS_GROUP_FEATURES + QCS_LAST_EIGHT)) & 1)
#define QCS_FIRST_KEPT (QCS_USES_LAST_EIGHT ? 0u : QCS_GROUP - 2)

/* A channel on its way through the coder. */
typedef struct {
    qcs_coder *coder;
    qcs_chain *chain;
    unsigned channel, state;   /* the state is the trellis's */
    uint32_t sizes[QCS_GROUP]; /* of the group before, as features, from QCS_FIRST_KEPT on */
    uint32_t recent;           /* the sum of all eight */
    qcs_partial partial;
} qcs_pass;

/* Each end has its own way. `waiting`: a flag has said that the group holds a level. */
static void qcs_code_group(qcs_pass *pass, unsigned first, int waiting);

QCS_INLINE size_t qcs_pass_base(const qcs_pass *pass)
{
    return QCS_CHANNELS > 1 ? (size_t)pass->channel * QCS_HOP : 0;
}

QCS_INLINE void qcs_clear_recent(qcs_pass *pass)
{
    QCS_UNROLL_BY(8)
    for (unsigned n = QCS_FIRST_KEPT; n < QCS_GROUP; n++) {
        pass->sizes[n] = 0;
    }
    pass->recent = 0;
}

/* The features on the way through a group. */
typedef struct {
    size_t cell;
    uint32_t inputs[QCS_LEVEL_FEATURES], recent;
    qcs_level_model model;
} qcs_walk;

QCS_INLINE void qcs_start_walk(qcs_walk *walk, qcs_known *known, const qcs_pass *pass, unsigned first)
{
    QCS_ASSERT(first % QCS_GROUP == 0 && first < QCS_HOP);
    qcs_find_known(known, pass->chain, qcs_pass_base(pass), first);
    qcs_load_level_model(&walk->model, &pass->partial);
    walk->cell = qcs_pass_base(pass) + first;
#if !QCS_LEVEL_UNITS
    QCS_UNROLL_BY(8)
    for (unsigned n = 0; n < QCS_GROUP; n++) {
        uint32_t inputs[QCS_LEVEL_FEATURES];
        qcs_known_inputs(inputs, known, pass->chain, walk->cell, n);
        qcs_weigh_known(&walk->model, &pass->partial, inputs, n);
    }
#endif
    walk->inputs[QCS_LAST] = qcs_level_input(pass->sizes[QCS_GROUP - 1]);
    walk->inputs[QCS_SECOND_LAST] = qcs_level_input(pass->sizes[QCS_GROUP - 2]);
    walk->recent = QCS_USES_LAST_EIGHT ? pass->recent : 0;
}

/* Of the group's n-th level. */
QCS_INLINE unsigned qcs_next_scale(qcs_walk *walk, const qcs_known *known, const qcs_pass *pass, unsigned n)
{
    walk->inputs[QCS_LAST_EIGHT] = qcs_level_input(walk->recent);
    qcs_known_inputs(walk->inputs, known, pass->chain, walk->cell, n);
    return qcs_level_scale(&walk->model, walk->inputs, n, QCS_LEVEL_SCALES);
}

QCS_INLINE void qcs_walk_on(qcs_walk *walk, qcs_pass *pass, unsigned n, uint32_t size)
{
    walk->inputs[QCS_SECOND_LAST] = walk->inputs[QCS_LAST];
    walk->inputs[QCS_LAST] = qcs_level_input(size);
    walk->recent += size - (QCS_USES_LAST_EIGHT ? pass->sizes[n] : 0);
    if (n + 2 >= QCS_GROUP || QCS_USES_LAST_EIGHT) {
        pass->sizes[n] = size;
    }
}

/* A gateway's rows are padded to a power of two. */
typedef int16_t qcs_level_edges[QCS_COUNT(*qcs_level_tables)];

/* For an even state; an odd one takes the next. `waiting`: a flag says that the group holds a level, and none has come.
 */
QCS_INLINE const qcs_level_edges *qcs_level_table(size_t scale, int waiting, unsigned n)
{
    const size_t table = waiting ? n * QCS_WAITING_SCALES + qcs_at_most((uint32_t)scale >> 2, QCS_WAITING_SCALES - 1)
                                 : QCS_WAITING_TABLES + scale;
    QCS_ASSERT((table + 1) * QCS_STATE_KINDS <= QCS_COUNT(qcs_level_tables));
    return qcs_level_tables + table * QCS_STATE_KINDS;
}

QCS_INLINE int qcs_in_trellis(unsigned place)
{
    return QCS_TRELLIS && place >= QCS_COARSE;
}

QCS_INLINE unsigned qcs_next_state(unsigned state, int32_t index)
{
    QCS_ASSERT(state < 8);
    return (unsigned)((((index & 1) ? UINT32_C(0x61704352) : UINT32_C(0x43526170)) >> (4 * state)) & 7);
}

QCS_INLINE unsigned qcs_octave(unsigned place)
{
    return qcs_bit_length((place / (QCS_GROUP / 2)) | 1) - 1;
}

QCS_INLINE int qcs_level_sign(int32_t level)
{
#if QCS_HAS_DSP
    int32_t is_positive;
    __asm__("usat %0, #1, %1" : "=r"(is_positive) : "r"(level));
    return (int)(is_positive + (level >> 31));
#else
    return qcs_sign(level);
#endif
}

/* Of a level of the group at `first`. `own` are the channel's levels, of which those before this one are known. */
QCS_INLINE unsigned qcs_sign_odds(const qcs_pass *pass, const qcs_level *own, unsigned first, unsigned place)
{
    int context = 27 * (int)(place % 2) + 13, odds = QCS_EVEN;
    if (QCS_MOSTLY(first != 0)) {
        int signs = QCS_SPAN == 1 ? qcs_level_sign(own[place / 2]) : 0;
        signs = 3 * signs + qcs_level_sign(own[place - 1]);
        QCS_KEEP_IN_REGISTER(signs);
        context += 3 * signs + qcs_level_sign(own[place - 2]);
    } else {
        context += (place ? 3 * qcs_level_sign(own[place - 1]) : 0) + (place > 1 ? qcs_level_sign(own[place - 2]) : 0);
    }
    if (QCS_BIASED_SIGNS) {
        odds += (int8_t)qcs_rom8(qcs_sign_biases[qcs_octave(first)] + context);
    }
    if (QCS_CHANNELS > 1 && pass->channel) {
        odds += qcs_level_sign((own - QCS_HOP)[place]) * (int8_t)qcs_rom8(qcs_other_sign_biases + pass->channel);
    }
    return (unsigned)(QCS_CHANNELS > 1 ? qcs_between(odds, 0, 255) : odds);
}

#endif
