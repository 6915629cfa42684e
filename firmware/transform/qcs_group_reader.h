/* A group's levels from their bits, on the gateway. */
#ifndef QCS_GROUP_READER_H
#define QCS_GROUP_READER_H

#include "qcs_group.h"

QCS_APART void qcs_code_group(qcs_pass *pass, unsigned first, int waiting)
{
    qcs_known known;
    qcs_walk walk;
    qcs_start_walk(&walk, &known, pass, first);
    qcs_level *own = pass->chain->levels.at + qcs_pass_base(pass);
    qcs_reader reader = *pass->coder; /* a copy can stay in registers */
    unsigned state = QCS_TRELLIS ? pass->state : 0;
    unsigned known_odds[QCS_GROUP]; /* they hold unless a sign depends on those just before */
    for (unsigned n = 0; !QCS_BIASED_SIGNS && QCS_CHANNELS > 1 && n < QCS_GROUP; n++) {
        known_odds[n] = qcs_sign_odds(pass, own, first, first + n);
    }
    QCS_UNROLL_ALL
    for (unsigned n = 0; n < QCS_GROUP; n++) {
        const unsigned place = first + n;
        const unsigned odds =
            QCS_BIASED_SIGNS || QCS_CHANNELS == 1 ? qcs_sign_odds(pass, own, first, place) : known_odds[n];
        const unsigned scale = qcs_next_scale(&walk, &known, pass, n);
        const int16_t *edges =
            QCS_MOSTLY(!waiting) ? qcs_level_table(scale, 0, n)[state % 2] : qcs_level_table(scale, 1, n)[state % 2];
        const int in_trellis = qcs_in_trellis(n < QCS_COARSE ? place : n);
        const uint32_t odd = in_trellis ? state % 2 : 0, spacing = in_trellis ? 2 : 1;
        int32_t index;
        uint32_t size;
        if (qcs_is_small(&reader, edges, QCS_LEVEL_CLASSES)) {
            const qcs_small small = qcs_take_small(&reader, edges, odds);
            size = ((spacing - odd) << QCS_SIZE_FRACTION) & small.is_one;
            index = (int32_t)small.is_one;
            own[place] = (qcs_level)(((2 * (spacing - odd)) & small.is_positive) - (size >> QCS_SIZE_FRACTION));
        } else {
            index = qcs_code_number(&reader, edges, QCS_LEVEL_CLASSES, 0, odds);
            own[place] = (qcs_level)(spacing * (uint32_t)index - odd * (uint32_t)qcs_sign(index));
            size = qcs_feature(own[place]);
        }
        state = in_trellis ? qcs_next_state(state, index) : state;
        qcs_walk_on(&walk, pass, n, size);
        waiting = waiting && !size;
    }
    reader.malformed |= reader.length > reader.size;
    *pass->coder = reader;
    pass->recent = walk.recent;
    pass->state = state;
}

#endif
