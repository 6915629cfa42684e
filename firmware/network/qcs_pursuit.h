/* Orthogonal least squares with look-ahead. Twin of qcs_embed/codec/network/pursuit.py, which gives the method. */
#ifndef QCS_PURSUIT_H
#define QCS_PURSUIT_H

#include "qcs_network_stages.h"

#define QCS_SMALLEST_NORM 64

static inline int32_t qcs_times(int32_t a, int32_t b, unsigned shift)
{
    return (a * b + (INT32_C(1) << shift >> 1)) >> shift;
}

/* Of a value below 2^30, rounded down. */
static uint32_t qcs_square_root(uint32_t value)
{
    uint32_t root = 0;
    for (uint32_t bit = 1u << 14; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= value)
            root += bit;
    return root;
}

static inline int16_t qcs_norm(int32_t value)
{
    return (int16_t)(value < QCS_SMALLEST_NORM ? QCS_SMALLEST_NORM : value);
}

/* The first column with the largest squared correlation over norm. */
static int16_t qcs_peak(const qcs_level *level)
{
    uint32_t best_square = 0, best_norm = 1;
    int16_t best = 0;
    for (int16_t column = 0; column < QCS_CODES; column++) {
        const uint32_t square = (uint32_t)((int32_t)level->correlation[column] * level->correlation[column]);
        const uint32_t norm = (uint32_t)level->norm[column];
        if ((uint64_t)square * best_norm > (uint64_t)best_square * norm) {
            best_square = square;
            best_norm = norm;
            best = column;
        }
    }
    return best;
}

/* Makes `atom` the choice at `depth`, and projects it out of every column for the next level. */
static void qcs_extend(qcs_level *levels, unsigned depth, int16_t atom)
{
    qcs_level *level = levels + depth;
    if (level->atom == atom)
        return;
    const int32_t inverse = (int32_t)((UINT32_C(1) << 26) / qcs_square_root((uint32_t)level->norm[atom] << 14));
    const int32_t weight = qcs_saturate(qcs_times(level->correlation[atom], inverse, 12));
    level->atom = atom;
    level->inverse = inverse;
    level->weight = weight;
    if (depth + 1 == QCS_ATOMS)
        return;
    level[1].atom = -1;
    const int16_t *gram = qcs_gram + (size_t)atom * QCS_CODES;
    for (unsigned column = 0; column < QCS_CODES; column++) {
        int32_t rest = qcs_rom16(gram + column);
        for (const qcs_level *earlier = levels; earlier < level; earlier++)
            rest -= qcs_times(earlier->row[column], earlier->row[atom], 14);
        const int16_t row = level->row[column] = qcs_saturate(qcs_times(qcs_saturate(rest), inverse, 12));
        level[1].correlation[column] = qcs_saturate(level->correlation[column] - qcs_times(row, weight, 14));
        level[1].norm[column] = qcs_norm(level->norm[column] - qcs_times(row, row, 14));
    }
}

/* Chooses greedily from `depth` on, and returns the energy that all the atoms explain. */
static int64_t qcs_complete(qcs_level *levels, unsigned depth)
{
    int64_t explained = 0;
    for (unsigned n = 0; n < QCS_ATOMS; n++) {
        if (n >= depth)
            qcs_extend(levels, n, qcs_peak(levels + n));
        explained += levels[n].weight * levels[n].weight;
    }
    return explained;
}

static void qcs_search(qcs_level *levels, int64_t enough, int16_t *best)
{
    int64_t explained = -1;
    for (unsigned round = 0; round < QCS_COUNT(qcs_schedule); round++) {
        unsigned depth = 0;
        for (unsigned slot = 0; slot < QCS_ATOMS; slot++)
            if (qcs_rom32(qcs_schedule + round) >> slot & 1)
                qcs_extend(levels, depth++, best[slot]);
        do {
            const int16_t *candidates = qcs_neighbours + qcs_peak(levels + depth) * QCS_CANDIDATES;
            int64_t top = -1;
            int16_t choice = 0;
            for (unsigned n = 0; n < QCS_CANDIDATES; n++) {
                qcs_extend(levels, depth, qcs_rom16(candidates + n));
                const int64_t score = qcs_complete(levels, depth + 1);
                if (score > top) {
                    top = score;
                    choice = levels[depth].atom;
                }
                if (score > explained) {
                    explained = score;
                    for (unsigned slot = 0; slot < QCS_ATOMS; slot++)
                        best[slot] = levels[slot].atom;
                    if (explained >= enough)
                        return;
                }
            }
            qcs_extend(levels, depth++, choice);
        } while (depth + 1 < QCS_ATOMS);
    }
}

/* Writes QCS_ATOMS amplitudes, then their positions. */
static void qcs_pursue(qcs_level *levels, const int16_t *y, const int16_t *correlation, int16_t *latents)
{
    int16_t *atoms = latents + QCS_ATOMS;
    int64_t energy = 0;
    for (unsigned n = 0; n < QCS_FRAME; n++)
        energy += (int32_t)y[n] * y[n];
    for (size_t column = 0; column < QCS_CODES; column++) {
        levels->correlation[column] = correlation[column];
        levels->norm[column] = qcs_norm(qcs_rom16(qcs_gram + column * (QCS_CODES + 1)));
    }
    levels->atom = -1;
    qcs_search(levels, energy - (energy >> 11) - QCS_TOLERANCE, atoms);
    for (unsigned depth = 0; depth < QCS_ATOMS; depth++)
        qcs_extend(levels, depth, atoms[depth]);
    for (unsigned depth = QCS_ATOMS; depth--;) {
        int32_t rest = levels[depth].weight;
        for (unsigned later = depth + 1; later < QCS_ATOMS; later++)
            rest -= qcs_times(levels[depth].row[atoms[later]], latents[later], 14);
        latents[depth] = qcs_saturate(qcs_times(qcs_saturate(rest), levels[depth].inverse, 12));
    }
}

static inline const int16_t *qcs_latents(qcs_chain *chain)
{
    qcs_pursue(chain->levels, chain->analysis, chain->analysis + QCS_ENCODER_RESULT, chain->indices);
    return chain->indices;
}

#endif
