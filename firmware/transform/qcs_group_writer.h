/* A group's levels as bits, on the sensor. It knows them all, so it finds their tables first, with no call between. */
#ifndef QCS_GROUP_WRITER_H
#define QCS_GROUP_WRITER_H

#include "qcs_group.h"

#if QCS_LEVEL_UNITS /* a network is long, and gains nothing by it */
#define QCS_UNROLL_SCALES QCS_UNROLL_BY(1)
#else
#define QCS_UNROLL_SCALES QCS_UNROLL_BY(8)
#endif

typedef struct {
    const qcs_level_edges *rows;
} qcs_chosen_table;

/* Gives each level's table in an even state. */
QCS_INLINE void qcs_find_tables(qcs_pass *pass, unsigned first, int waiting, qcs_chosen_table *tables)
{
    qcs_known known;
    qcs_walk walk;
    qcs_start_walk(&walk, &known, pass, first);
    const qcs_level *levels = pass->chain->levels.at + walk.cell;
    const qcs_level_edges *plain = qcs_level_table(0, 0, 0);
    QCS_KEEP_IN_REGISTER(plain);
    QCS_UNROLL_SCALES
    for (unsigned n = 0; n < QCS_GROUP; n++) {
        tables[n].rows = plain + qcs_next_scale(&walk, &known, pass, n) * QCS_STATE_KINDS;
        QCS_LOAD_TOGETHER("+r"(levels)); /* or the compiler would start on all eight, and run out of registers */
        qcs_walk_on(&walk, pass, n, qcs_feature(levels[n]));
    }
    pass->recent = walk.recent;
    QCS_UNROLL_BY(1)
    for (unsigned n = 0; waiting; n++) { /* the flag says that this ends */
        QCS_ASSERT(n < QCS_GROUP);
        tables[n].rows = qcs_level_table((size_t)(tables[n].rows - plain) / QCS_STATE_KINDS, 1, n);
        waiting = !levels[n];
    }
}

QCS_APART void qcs_code_group(qcs_pass *pass, unsigned first, int waiting)
{
    qcs_chosen_table tables[QCS_GROUP];
    qcs_find_tables(pass, first, waiting, tables);
    const qcs_level *own = pass->chain->levels.at + qcs_pass_base(pass);
    const qcs_chosen_table *table = tables;
    qcs_writer *writer = pass->coder;
    unsigned state = QCS_TRELLIS ? pass->state : 0, place = first;
    QCS_UNROLL_BY(1)
    do {
        QCS_KEEP_IN_REGISTER(place);
        const int16_t *edges = table->rows[state % 2];
        const int32_t index = qcs_in_trellis(place) ? own[place] - own[place] / 2 : own[place];
        if (QCS_MOSTLY(!index)) {
            (void)qcs_code_if_first(writer, 1, qcs_edge(edges, 1));
        } else {
            qcs_put_nonzero(writer, edges, QCS_LEVEL_CLASSES, index, qcs_sign_odds(pass, own, first, place));
        }
        state = qcs_in_trellis(place) ? qcs_next_state(state, index) : state;
        table++;
        place++;
    } while (place % QCS_GROUP);
    pass->state = state;
}

#endif
