/* All that a model must define before it includes the runtime. An export's NAME_encoder.c or NAME_decoder.c does so,
 * and defines QCS_HAS_MODEL. The values here are stand-ins, so that editors and checkers can read each header alone. */
#ifndef QCS_MODEL_H
#define QCS_MODEL_H

#include "qcs_api.h"
#include "qcs_layer.h"

#ifndef QCS_HAS_MODEL

/* Every model. */
#define QCS_TAG 0u          /* starts each packet */
#define QCS_MODEL_KEY 0u    /* 32 bits of its id, which tie a saved encoder to it */
#define QCS_HOP 8           /* rows in a window */
#define QCS_SPAN 2          /* windows that one frame sees */
#define QCS_CHANNELS 1      /* samples in a row, at this end */
#define QCS_LATENTS 4       /* indices in a frame */
#define QCS_WINDOW_BITS 16u /* of each frame at fixed rate; 0 at variable rate */
#define QCS_MAX_FRAMES 256u /* in one packet */
#define QCS_FRAME_BYTES 22u /* the longest body of one frame */
typedef int16_t qcs_sample; /* or int32_t */

/* The sensor. */
#define QCS_PACKET 244u       /* the packet size at the start */
#define QCS_MODEL_FRAMES 256u /* the most in one packet that the model's latency allows */
extern const int32_t qcs_input_offset[];
extern const int16_t qcs_input_shift[];

#ifdef QCS_STAND_IN_TRANSFORM
typedef int16_t qcs_level; /* or int32_t */
typedef struct {
    uint32_t baselines[QCS_CHANNELS];
    int16_t gains[QCS_CHANNELS], frames, drifts[QCS_CHANNELS];
} qcs_settings;
#define QCS_FRAME_FIELDS                                                                                               \
    qcs_settings sent;                                                                                                 \
    qcs_level last[QCS_CHANNELS];                                                                                      \
    uint8_t past[QCS_HOP];                                                                                             \
    union {                                                                                                            \
        qcs_level at[QCS_HOP];                                                                                         \
        uint32_t words[QCS_HOP / 2];                                                                                   \
    } levels;                                                                                                          \
    uint32_t work[QCS_HOP], slow[QCS_HOP / 2];
#else
typedef struct {
    int32_t inverse, weight;
    int16_t atom, correlation[4], norm[4], row[4];
} qcs_level;
#endif

#ifdef QCS_STAND_IN_PREDICTIVE
typedef struct {
    int32_t mean, activity, fast, slow;
    uint32_t step, dead_zone, weights[4];
    int16_t misses[4], recent[2];
    uint16_t odds[4][2];
    uint8_t known, context, rose, off_grid, notch;
} qcs_channel;

typedef struct {
    int32_t last_size;
    qcs_channel channels[QCS_CHANNELS];
    int16_t changes[12 + QCS_HOP * QCS_CHANNELS], last_miss;
} qcs_context;

typedef struct {
    uint64_t squares;
    int32_t sum;
    int16_t first;
    uint8_t notch;
} qcs_stretch;
#endif

/* Its fields are the chain's own. Those from `unsaved` on are not saved, so they mean nothing between two frames. */
typedef struct {
    int32_t credit;
    int16_t analysis[32], synthesis[32], prior[32], indices[4], alarm, is_first;
#ifdef QCS_STAND_IN_PREDICTIVE
    qcs_context loop;
    qcs_stretch stretches[QCS_CHANNELS];
    uint16_t stretch_rows, settled;
    int16_t rows[QCS_HOP * QCS_CHANNELS];
#endif
    int32_t unsaved;
#ifdef QCS_STAND_IN_TRANSFORM
    uint32_t has_overlap, overlap[QCS_HOP / 2];
    qcs_settings now;
    struct {
        uint64_t squares[QCS_CHANNELS];
        int64_t sums[QCS_CHANNELS];
        int16_t levels[QCS_CHANNELS];
        uint16_t rows, block;
    } meter;
    qcs_sample rows[QCS_SPAN * QCS_HOP];
    uint16_t first_suspect;
    QCS_FRAME_FIELDS
#else
    qcs_level levels[2];
#endif
} qcs_chain;

typedef struct {
    qcs_sender sender;
    qcs_intake intake;
    uint8_t flags[32]; /* at fixed rate */
    qcs_chain chain;
} qcs_sensor;

/* The gateway. */
#define QCS_FORMAT1_TAG 1u /* only if sensors may still send format 1 */

typedef struct {
    int16_t codes[8];
#ifdef QCS_STAND_IN_TRANSFORM
    uint32_t has_overlap, overlap[QCS_HOP / 2], baselines[QCS_CHANNELS];
    int16_t gains[QCS_CHANNELS];
#endif
} qcs_history; /* the chain's overlap from one packet to the next */

typedef struct {
    qcs_receiver receiver;
    qcs_format1_track format1;
    qcs_history history;
    uint8_t parts[QCS_LONGEST_HEADER + QCS_PACKET_MAX];
} qcs_stream;

/* After `body`, its fields are the chain's own. */
typedef struct {
    uint32_t kernel;
    qcs_history history;
    uint8_t body[QCS_LONGEST_HEADER + QCS_PACKET_MAX];
#ifdef QCS_STAND_IN_TRANSFORM
    QCS_FRAME_FIELDS
#endif
    int16_t net_slopes[8 * 2], net_planes[2 * 8 * 8]; /* only with a gateway network */
    int16_t *pending[32];
    uint32_t lanes;
    int16_t memory[32 * 32], prior[32];
#ifdef QCS_STAND_IN_PREDICTIVE
    qcs_context loop;
#endif
} qcs_scratch;

typedef struct {
    qcs_stream *stream;
    const uint8_t *packet;
    size_t length;
    qcs_result result;
} qcs_job;

#ifdef QCS_STAND_IN_LOOK_BACK
#undef QCS_HOP
#define QCS_HOP 32
#define QCS_LEAD 16         /* rows before a window that the predictors see */
#define QCS_REACH 64        /* rows in a pattern */
#define QCS_POOLING 1       /* the predictors see the means of 2^QCS_POOLING rows */
#define QCS_AXES 8          /* coefficients of a window */
#define QCS_CLASSES 2       /* transforms for a residual */
#define QCS_HIDDEN 4        /* units in the context network */
#define QCS_PRECISION 6     /* a step is 2^QCS_PRECISION units */
#define QCS_BLEND 115       /* 256ths of a pattern that come from the match */
#define QCS_BOOST 14        /* a packet's first exponents are this much lower... */
#define QCS_FADE 200        /* ...which falls by this many 256ths a frame */
#define QCS_GUARD_ODDS 8    /* the guard trips once in 2^QCS_GUARD_ODDS windows */
#define QCS_WORK 600        /* the search's mean allowance, for each channel of a frame */
#define QCS_FOLLOWS_LEVEL 1 /* if set, an exponent is at most that of the level, plus... */
#define QCS_LEVEL_EXPONENT (-48)
#define QCS_LEVEL_WINDOWS 16 /* over which a level is taken */
/* qcs_embed/codec/look_back/constants.py makes these. */
extern const int16_t qcs_mantissas[], qcs_logarithms[], qcs_class_odds[], qcs_exponents[], qcs_centres[], qcs_basis[],
    qcs_move_edges[], qcs_distance_edges[], qcs_size_edges[], qcs_first_vectors[], qcs_vector_tables[], qcs_traits[],
    qcs_centroids[], qcs_move_bits[], qcs_distance_bits[], qcs_size_bits[], qcs_zero_bits[], qcs_dead_zones[];
extern const int32_t qcs_bounds[], qcs_rms_limits[];
extern const qcs_layer *const qcs_look_layers;
typedef struct {
    uint32_t kernel, variances[1][16];
    int32_t context, debt;
    int16_t cells[192], slot, lag, last_lag, moved, lags[2], patterns[1][112], leads[1][16], sizes[1][2];
    int16_t usual_sizes[1][3], classes[1], couplings[1], notches[1];
    int16_t rows[32], slopes[1][48], haste, level_windows, wanted_notches[1], means[1][16];
} qcs_past;
#define qcs_chain qcs_past
#define qcs_scratch qcs_past
#endif

/* Only with a gateway network. */
#define QCS_NET_STRIDE 2 /* rows at one position */
#define QCS_NET_WIDTH 8  /* units at one position */
#define QCS_NET_LAYERS 2
#define QCS_NET_TILE 4 /* positions at a time */
extern const qcs_layer *const qcs_net_layers;
extern const int32_t qcs_net_gain[];
extern const int16_t qcs_net_clamp[];

/* The network chain: EncNet and DecNet. */
#define QCS_CODES 4 /* cells that DecNet reads for each frame */
#define QCS_ENCODER_LAYERS 1
#define QCS_ENCODER_RESULT 16 /* where in its memory the result lies */
#define QCS_DECODER_LAYERS 1
#define QCS_DECODER_RESULT 8
#define QCS_DECODER_CELLS 32
extern const qcs_layer *const qcs_encoder_layers, *const qcs_decoder_layers;

/* Its pursuit. */
#define QCS_ATOMS 2
#define QCS_CANDIDATES 2
#define QCS_TOLERANCE 0
extern const int16_t qcs_gram[], qcs_neighbours[];
extern const int32_t qcs_schedule[1];

/* Its quantizers at fixed rate. */
#define QCS_PADDING_BITS 0
extern const struct qcs_group {
    uint16_t count, levels;
    uint8_t bits;
} qcs_groups[1];
extern const int16_t *const qcs_thresholds[], *const qcs_codebooks[];

/* Its quantizer and entropy model at variable rate. */
#define QCS_STEP_SHIFT 4
#define QCS_PAST_FRAMES 1
#define QCS_TRUNK_LAYERS 1
#define QCS_STEP_LAYERS 1 /* before each index */
#define QCS_PARAMETERS 16 /* where in its memory the mixture lies */
extern const qcs_layer *const qcs_prior_layers;
extern const int16_t qcs_sigmoid[], qcs_sharpness[], qcs_residual_step[];

/* Its guard. */
#define QCS_REFILL 1
#define QCS_CAPACITY 2
#define QCS_ESTIMATE 8 /* where in the sensor's copy of DecNet the result lies */
extern const int32_t qcs_bound[], qcs_gain[];
extern const int16_t qcs_centre[];

#endif

#endif
