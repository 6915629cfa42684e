/* The constants of a predictive model. qcs_embed/codec/predictive/ explains each. */
#ifndef QCS_PREDICTIVE_MODEL_H
#define QCS_PREDICTIVE_MODEL_H

#include "qcs_model.h"

#ifndef QCS_HAS_MODEL /* stand-ins, as in qcs_model.h */
#define QCS_SAMPLE_BITS 16
#define QCS_GRIDS 1 /* whether any channel has one */
#define QCS_TAPS 12u
#define QCS_MEANS 1 /* whether any mean is more than the last sample */
#define QCS_COLD_BANKS 2u
#define QCS_THRESHOLDS 2u /* of activity */
#define QCS_SIDES 2u
#define QCS_ADAPTIVE_TAPS 4u
#define QCS_ALL_ADAPT 0 /* whether no channel has a rate of 0 */
#define QCS_FULL_MIX 1  /* whether any scale needs more than the fast mean */
#define QCS_FAST_SHIFT 1
#define QCS_SLOW_SHIFT 4
#define QCS_TABLE_SETS 2
#define QCS_RECALLS 2u /* the most of any channel */
#define QCS_LOSSY 1
#define QCS_STRETCH 256 /* 0 if the steps do not follow the level */
#endif

#define QCS_BANKS (QCS_COLD_BANKS + (QCS_THRESHOLDS + 1) * QCS_SIDES)
#define QCS_RECALL_CONTEXTS 4u

typedef struct {
    int32_t bias, floor;
    uint8_t fast, slow, before, shift;
    qcs_sample weights[QCS_TAPS];
} qcs_bank;

/* All of one channel lies together, so that one register reaches it. */
typedef struct {
#if QCS_GRIDS
    int32_t whole, fraction, origin, phase, reciprocal, odds;
#endif
#if QCS_THRESHOLDS
    int32_t thresholds[QCS_THRESHOLDS];
#endif
    int32_t centre, mean_shift, rate, neighbour_shift;
    int32_t start, table_set, recalls;
#if QCS_RECALLS
    int16_t recall_slots[QCS_RECALLS * QCS_RECALL_CONTEXTS];
#endif
    qcs_bank banks[QCS_BANKS];
} qcs_channel_model;

typedef struct {
    int32_t step, dead_zone, full_level;
} qcs_channel_quantizer;

#ifndef QCS_HAS_MODEL
extern const qcs_channel_model qcs_channel_models[];
extern const qcs_channel_quantizer qcs_quantizers[];
extern const int16_t qcs_tables[];
#endif

#endif
