/* Signed whole numbers under trained tables. Twin of qcs_embed/codec/transform/numbers.py.
 *
 * Whatever is coded is written once for both ends: the sensor's calls write the value and return it, and the
 * gateway's calls ignore it and return what they read. QCS_WRITES tells which end this is. */
#ifndef QCS_NUMBERS_H
#define QCS_NUMBERS_H

#include "qcs_fixed_point.h"

#if QCS_WRITES
#include "qcs_range_writer.h"
#else
#include "qcs_range_reader.h"
#endif

#define QCS_CLASS_BITS 6
#define QCS_DIGIT_BITS 15
#define QCS_EVEN 128u /* odds of a negative sign, in 256 */
#define QCS_UNSIGNED 0u

/* The first slots of a class stand for a negative number. */
QCS_INLINE uint32_t qcs_negative_slots(uint32_t slots, unsigned odds)
{
    QCS_ASSERT(slots >= 2 && odds <= UINT8_MAX);
    return 1 + (((slots - 2) * odds) >> 8);
}

QCS_INLINE uint32_t qcs_edge(const int16_t *edges, unsigned kind)
{
    return 2 * (uint32_t)qcs_rom16(edges + kind);
}

#if QCS_WRITES

typedef qcs_writer qcs_coder;

/* One copy for all but the hottest call. */
QCS_APART void qcs_put_apart(qcs_writer *writer, uint32_t start, uint32_t size)
{
    qcs_put(writer, start, size);
}

/* The commonest symbols take the first slots, and seldom fill a byte. Codes nothing, and returns 0, for any other. */
QCS_INLINE int qcs_code_if_first(qcs_coder *writer, int is_first, uint32_t slots)
{
    const uint32_t range = (writer->range >> 15) * slots;
    if (!is_first) {
        return 0;
    }
    if (QCS_MOSTLY(range >= QCS_SMALLEST_RANGE)) {
        writer->range = range;
    } else {
        qcs_put_apart(writer, 0, slots);
    }
    return 1;
}

QCS_INLINE int qcs_code_flag(qcs_coder *writer, int bit, uint32_t slots_of_one)
{
    if (!qcs_code_if_first(writer, !bit, QCS_TOTAL - slots_of_one)) {
        qcs_put_apart(writer, QCS_TOTAL - slots_of_one, slots_of_one);
    }
    return bit;
}

QCS_INLINE void qcs_put_class(qcs_writer *writer, const int16_t *edges, unsigned kind, int32_t value, unsigned odds)
{
    const uint32_t start = qcs_edge(edges, kind), slots = qcs_edge(edges, kind + 1) - start;
    const uint32_t negative = qcs_negative_slots(slots, odds);
    qcs_put(writer, value < 0 ? start : start + negative, value < 0 ? negative : slots - negative);
}

/* Any number but 0. */
QCS_APART void qcs_put_number(qcs_writer *writer, const int16_t *edges, unsigned classes, int32_t value, unsigned odds)
{
    QCS_ASSERT(value != 0);
    const uint32_t size = qcs_size(value);
    const unsigned extra = qcs_bit_length(size | 2) - 2, kind = (unsigned)(size >> extra) + 2 * extra;
    qcs_put_class(writer, edges, kind < classes ? kind : classes - 1, value, odds);
    if (kind >= classes - 1) {
        qcs_put_apart(writer, kind << (QCS_DIGIT_BITS - QCS_CLASS_BITS), QCS_TOTAL >> QCS_CLASS_BITS);
    }
    qcs_put_digits(writer, size, extra, QCS_DIGIT_BITS);
}

/* The same, but quick for the sizes that a table's classes hold. */
QCS_INLINE void qcs_put_nonzero(qcs_writer *writer, const int16_t *edges, unsigned classes, int32_t value,
                                unsigned odds)
{
    const uint32_t size = qcs_quick_size(value);
    if (QCS_MOSTLY(size < 4 && classes > 4)) {
        qcs_put_class(writer, edges, (unsigned)size, value, odds);
        return;
    }
    const unsigned extra = qcs_bit_length(size | 2) - 2, kind = (unsigned)(size >> extra) + 2 * extra;
    if (kind >= classes - 1 || extra > QCS_DIGIT_BITS) {
        qcs_put_number(writer, edges, classes, value, odds);
        return;
    }
    qcs_put_class(writer, edges, kind, value, odds);
    qcs_put_apart(writer, (size << (QCS_DIGIT_BITS - extra)) % QCS_TOTAL, QCS_TOTAL >> extra);
}

QCS_APART int32_t qcs_code_number(qcs_coder *writer, const int16_t *edges, unsigned classes, int32_t value,
                                  unsigned odds)
{
    if (!qcs_code_if_first(writer, !value, qcs_edge(edges, 1))) {
        qcs_put_number(writer, edges, classes, value, odds);
    }
    return value;
}

#else

typedef qcs_reader qcs_coder;

/* Keeps the compiler from turning masks into branches again, and from moving work to where a gateway must wait for it.
 */
QCS_INLINE uint32_t qcs_opaque(uint32_t value)
{
#if QCS_HAS_SSE2
    __asm__("" : "+r"(value));
#endif
    return value;
}

QCS_INLINE uint32_t qcs_mask(int holds)
{
    return qcs_opaque(holds ? UINT32_MAX : 0);
}

QCS_INLINE int qcs_code_if_first(qcs_coder *reader, int is_first, uint32_t slots)
{
    is_first = reader->offset < (reader->range >> 15) * slots;
    if (is_first) {
        qcs_take(reader, 0, slots);
    }
    return is_first;
}

QCS_INLINE int qcs_code_flag(qcs_coder *reader, int bit, uint32_t slots_of_one)
{
    (void)bit;
    return qcs_take_flag(reader, slots_of_one);
}

/* Of a pair of slots, in which the tables count. */
QCS_INLINE uint32_t qcs_pair_width(const qcs_reader *reader)
{
    return qcs_opaque((reader->range >> 15) * 2);
}

/* Whether the next number is -1, 0 or 1. */
QCS_INLINE int qcs_is_small(const qcs_reader *reader, const int16_t *edges, unsigned classes)
{
    return classes > 2 && QCS_MOSTLY(reader->offset < qcs_pair_width(reader) * (uint16_t)qcs_rom16(edges + 2));
}

/* Each is all ones or all zeros. `is_one` holds for -1 too. */
typedef struct {
    uint32_t is_one, is_positive;
} qcs_small;

/* Takes such a number with no division, and no branch on its value, which a CPU could not predict. The caller checks
 * that the reader has not passed its end. */
QCS_INLINE qcs_small qcs_take_small(qcs_reader *reader, const int16_t *edges, unsigned odds)
{
    const uint32_t unit = reader->range >> 15, zeros = qcs_edge(edges, 1), ones = qcs_edge(edges, 2) - zeros;
    const uint32_t zero = qcs_pair_width(reader) * (uint16_t)qcs_rom16(edges + 1),
                   negative = unit * qcs_negative_slots(ones, odds);
    const uint32_t positive = unit * ones - negative;
    qcs_small small;
    small.is_one = qcs_mask(reader->offset >= zero);
    small.is_positive = qcs_mask(reader->offset >= zero + negative);
    const uint32_t offset = reader->offset - (zero & small.is_one) - (negative & small.is_positive);
    const uint32_t range = zero ^ ((zero ^ negative) & small.is_one) ^ ((negative ^ positive) & small.is_positive);
    const uint32_t refills = qcs_mask(range < QCS_SMALLEST_RANGE);
    reader->offset = (offset << (refills & 8)) | (qcs_byte_at(reader, 4 + reader->length) & refills);
    reader->range = range << (refills & 8);
    reader->length += refills & 1;
    if (!QCS_MOSTLY(reader->range >= QCS_SMALLEST_RANGE)) {
        reader->offset = (reader->offset << 8) | qcs_byte_at(reader, 4 + reader->length++);
        reader->range <<= 8;
    }
    return small;
}

QCS_INLINE int32_t qcs_code_number(qcs_coder *reader, const int16_t *edges, unsigned classes, int32_t value,
                                   unsigned odds)
{
    const uint32_t slot = qcs_peek(reader);
    unsigned kind = 0;
    (void)value;
    for (unsigned edge = 1; edge <= 4 && edge < classes; edge++) { /* the commonest, with no branch to mispredict */
        kind += qcs_edge(edges, edge) <= slot ? 1u : 0u;
    }
    while (qcs_edge(edges, kind + 1) <= slot) {
        kind++;
    }
    const uint32_t start = qcs_edge(edges, kind), slots = qcs_edge(edges, kind + 1) - start;
    const uint32_t negative = kind ? qcs_negative_slots(slots, odds) : 0;
    const int is_negative = slot < start + negative;
    qcs_take(reader, is_negative ? start : start + negative, is_negative ? negative : slots - negative);
    if (kind == classes - 1) {
        kind = (unsigned)qcs_take_bits(reader, QCS_CLASS_BITS);
    }
    const unsigned extra = kind < 4 ? 0 : kind / 2 - 1;
    const uint32_t size = ((uint32_t)(kind - 2 * extra) << extra) | qcs_take_digits(reader, extra, QCS_DIGIT_BITS);
    return (int32_t)(is_negative ? 0 - size : size);
}

#endif

/* For a two-dimensional array of tables. */
#define QCS_CODE_NUMBER(coder, tables, table, value, odds)                                                             \
    qcs_code_number(coder, (tables)[table], sizeof *(tables) / sizeof **(tables) - 1, value, odds)

#endif
