/* What a model of the transform chain must define, beside what qcs_model.h lists. As there, the values are stand-ins,
 * so that editors and checkers can read each header alone. They need QCS_STAND_IN_TRANSFORM. */
#ifndef QCS_TRANSFORM_MODEL_H
#define QCS_TRANSFORM_MODEL_H

#include "qcs_format.h"

#ifndef QCS_HAS_MODEL

/* The transform. Exponents are of one step, as it goes in and as it comes out. */
#define QCS_COARSE 1u      /* how many of the first coefficients are local means */
#define QCS_SHORT_LEVELS 1 /* of a wavelet */
#define QCS_INPUT_EXPONENT 832
#define QCS_OUTPUT_EXPONENT 448
extern const int32_t qcs_window[], qcs_dct_twiddles[], qcs_fft_twiddles[], qcs_fft_swaps[1];

/* Steps and baselines. */
#define QCS_FOLLOWS 1 /* whether the step follows the level */
#define QCS_GAIN_SPACING 4
extern const int32_t qcs_offsets[];
extern const int16_t qcs_steps[], qcs_reference_levels[], qcs_lowest_gains[], qcs_highest_gains[];
extern const int16_t qcs_change_slots[], qcs_change_tables[4][8];
extern const uint8_t qcs_grids[];

/* The mix. */
#define QCS_MIXES 1
extern const int16_t qcs_mix_ends[];
extern const int32_t qcs_mix_weights[];

/* The quantizer. */
#define QCS_TRELLIS 1
#define QCS_QUIET 1024u
extern const int16_t qcs_band_exponents[4], qcs_centres[], qcs_roundings[12][2], qcs_penalties[12][13];

/* The entropy model. */
#define QCS_MEMORY 2u /* only if an MDCT's bins remember */
#define QCS_GROUP_USES UINT32_C(0x3FF)
#define QCS_GROUP_UNITS 0
#define QCS_LEVEL_USES UINT32_C(0x3FFFF)
#define QCS_LEVEL_UNITS 8u
#define QCS_LEVEL_OUTPUT_BIAS 0
#define QCS_BIASED_SIGNS 1 /* whether any sign's context tells something */
extern const int32_t qcs_group_bias[], qcs_level_bias[], qcs_level_weights[];
extern const int16_t qcs_group_weights[2][10], qcs_level_output[], qcs_flag_slots[8], qcs_level_tables[100][8];
extern const uint8_t qcs_usual[], qcs_group_usual[], qcs_coarse_carry[], qcs_sign_biases[1][54],
    qcs_other_sign_biases[];

/* The guard. */
extern const int32_t qcs_bounds[];
extern const int16_t qcs_guard_tables[7][8];

/* A header that both ends share is read as the sensor's. The macro keeps the writer out of a gateway's export. */
#ifndef QCS_WRITES
#define QCS_WRITES 1
typedef qcs_chain qcs_frame;
#define QCS_STAND_IN_CODER "qcs_range_writer.h"
#include QCS_STAND_IN_CODER
#endif

#endif

#endif
