/* Types that all qcs_embed encoders and decoders share. */
#ifndef QCS_API_H
#define QCS_API_H

#include <stddef.h>
#include <stdint.h>

/* Changes when these types do, so that exports from two releases cannot be mixed by mistake. */
#define QCS_API_VERSION 1

#define QCS_PACKET_MIN 11
#define QCS_PACKET_MAX 4096

typedef enum {
    QCS_OK = 0,
    QCS_ERR_SIZE = -1,   /* a buffer is too small, or a limit is out of range; nothing was changed */
    QCS_ERR_MODEL = -2,  /* the packet comes from another model */
    QCS_ERR_PACKET = -3, /* no encoder writes these bytes */
    QCS_ERR_RANGE = -4   /* a reading does not fit the encoder's input */
} qcs_status;

/* Takes a finished packet. The bytes last only until it returns. It must not call the same encoder. */
typedef void (*qcs_send)(void *user, const uint8_t *packet, size_t length);

/* What a packet told the decoder about its stream: the bits of qcs_result.events. */
enum {
    QCS_START = 1,      /* the first packet of a stream */
    QCS_END = 2,        /* the last one */
    QCS_GAP = 4,        /* packets are missing before this one: see lost_rows */
    QCS_JUMP = 8,       /* it is late, or follows a gap too long to measure: its place in time is unknown */
    QCS_REBOOT = 16,    /* a new stream began before the old one ended */
    QCS_DUPLICATE = 32, /* it was seen before, and gives no rows */
    QCS_PART_LOST = 64  /* a window that was split over packets lacks a part, and is lost */
};

/* The bits of a decoded row's mark. A good row has none. */
enum {
    QCS_FLAGGED = 1, /* fixed rate: the sensor saw that this window decodes badly */
    QCS_UNSURE = 2   /* a neighbour that it overlaps was lost, so the error bound does not hold */
};

typedef struct {
    qcs_status status;
    unsigned events;
    uint32_t rows;      /* written by this packet */
    uint32_t lost_rows; /* missing just before them */
} qcs_result;

/* The rest is private. It stands here so that callers can allocate it. */

typedef struct {
    uint8_t *bytes;
    uint32_t low, range; /* at fixed rate: the bits that do not fill a byte yet, and their number */
    uint16_t length, capacity;
} qcs_writer;

typedef struct {
    qcs_writer body;
    qcs_send send;
    void *user;
    uint16_t size, max_frames, frames, position;
    uint8_t flagged;
} qcs_sender;

#define QCS_RECENT 8

typedef struct {
    uint32_t recent[QCS_RECENT];
    uint16_t expected, part_position, part_bytes;
    uint8_t next_part, oldest, unsure, has_history;
} qcs_track;

#endif
