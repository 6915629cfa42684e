/* A burst's RMS, peak and kurtosis about its mean. Twin of qcs_embed/codec/front_end/moments.py. */
#ifndef QCS_MOMENTS_H
#define QCS_MOMENTS_H

#include "qcs_welch.h"

#define QCS_LOG_OF_CONSTANT (-23 * QCS_LOG_ONE)

QCS_INLINE int64_t qcs_plus_product(int64_t sum, int32_t a, int32_t b)
{
#if QCS_HAS_DSP
    /* A compiler would multiply first and add afterwards, in three times the cycles. */
    __asm__("smlal %Q0, %R0, %1, %2" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#else
    return sum + (int64_t)a * b;
#endif
}

static void qcs_set_long(qcs_long *wide, int64_t value)
{
    wide->words[0] = (uint32_t)value;
    wide->words[1] = (uint32_t)((uint64_t)value >> 32);
    for (size_t n = 2; n < QCS_LONG_WORDS; n++) {
        wide->words[n] = value < 0 ? UINT32_MAX : 0u;
    }
}

/* sum += a * b, where `sum` is not `a`. */
static void qcs_add_product(qcs_long *sum, const qcs_long *a, int64_t b)
{
    qcs_long factor;
    qcs_set_long(&factor, b);
    for (size_t n = 0; n < QCS_LONG_WORDS; n++) {
        uint64_t carry = 0;
        for (size_t m = 0; factor.words[n] != 0u && n + m < QCS_LONG_WORDS; m++) {
            carry += (uint64_t)factor.words[n] * a->words[m] + sum->words[n + m];
            sum->words[n + m] = (uint32_t)carry;
            carry >>= 32;
        }
    }
}

static void qcs_multiply(qcs_long *value, int64_t factor)
{
    qcs_long was;
    qcs_copy_bytes(&was, value, sizeof was);
    qcs_set_long(value, 0);
    qcs_add_product(value, &was, factor);
}

/* sum += value * 2^shift */
static void qcs_add_shifted(qcs_long *sum, int64_t value, unsigned shift)
{
    qcs_long wide;
    qcs_set_long(&wide, value);
    qcs_add_product(sum, &wide, (int64_t)(UINT64_C(1) << shift));
}

/* Of a number that is not negative. */
static int32_t qcs_long_log2(const qcs_long *value)
{
    size_t top = QCS_LONG_WORDS - 1u;
    while (top > 1u && value->words[top] == 0u) {
        top--;
    }
    const unsigned dropped = qcs_bit_length(value->words[top]);
    const uint64_t leading = (((uint64_t)value->words[top] << 32) | value->words[top - 1u]) >> dropped;
    return qcs_fine_log2((uint32_t)leading) + (int32_t)(32u * (top - 1u) + dropped) * QCS_LOG_ONE;
}

/* The third and the fourth powers. Their sums go in parts, each of which stays under 2^63. */
QCS_APART void qcs_add_higher_powers(qcs_moments *moments, const qcs_pushed *samples, size_t count)
{
#if QCS_PUSHED_BITS == 16
    int64_t cubes = 0, fourths = 0;
    uint32_t carries = 0;
    for (const int16_t *four = samples; four != &samples[count]; four = &four[4]) {
        int32_t x[4] = {four[0], four[1], four[2], four[3]};
        QCS_LOAD_TOGETHER("+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3]), "+r"(four));
        QCS_UNROLL_BY(4)
        for (size_t n = 0; n < 4u; n++) {
            const int32_t square = x[n] * x[n];
            cubes = qcs_plus_product(cubes, square, x[n]);
            fourths = qcs_plus_product(fourths, square, square);
        }
        carries += (uint32_t)(fourths >> 60);
        fourths &= (INT64_C(1) << 60) - 1;
    }
    qcs_add_shifted(&moments->powers[2], cubes, 0);
    qcs_add_shifted(&moments->powers[3], carries, 60);
    qcs_add_shifted(&moments->powers[3], fourths, 0);
#else
    int64_t upper_cubes = 0, lower_cubes = 0, upper = 0, mixed = 0, lower = 0;
    for (size_t n = 0; n < count; n++) {
        const int32_t x = samples[n];
        const int64_t square = (int64_t)x * x;
        const int32_t top = (int32_t)(square >> 24), bottom = (int32_t)((uint32_t)square & 0xFFFFFFu);
        upper_cubes += (int64_t)top * x;
        lower_cubes += (int64_t)bottom * x;
        upper += (int64_t)top * top;
        mixed += (int64_t)top * bottom;
        lower += (int64_t)bottom * bottom;
    }
    qcs_add_shifted(&moments->powers[2], upper_cubes, 24);
    qcs_add_shifted(&moments->powers[2], lower_cubes, 0);
    qcs_add_shifted(&moments->powers[3], upper, 48);
    qcs_add_shifted(&moments->powers[3], mixed, 25);
    qcs_add_shifted(&moments->powers[3], lower, 0);
#endif
}

/* Takes up to 2,048 samples, with zeros after them up to a multiple of four. Returns their own sums. */
QCS_APART qcs_totals qcs_add_moments(qcs_moments *moments, const qcs_pushed *samples, size_t count)
{
    const qcs_pushed *end = &samples[(count + 3u) / 4u * 4u];
    qcs_totals sums = {0, 0};
    int32_t lowest = moments->lowest;
    uint32_t range = (uint32_t)(moments->highest - lowest);
    QCS_ASSERT(count <= 2048u);
    for (const qcs_pushed *four = samples; four != end; four = &four[4]) {
        int32_t x[4] = {four[0], four[1], four[2], four[3]};
        QCS_LOAD_TOGETHER("+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3]), "+r"(four));
        sums.sum += x[0] + x[1] + x[2] + x[3];
        QCS_UNROLL_BY(4)
        for (size_t n = 0; n < 4u; n++) {
            sums.squares = qcs_plus_product(sums.squares, x[n], x[n]);
        }
        if (!QCS_MOSTLY((uint32_t)(x[0] - lowest) <= range && (uint32_t)(x[1] - lowest) <= range &&
                        (uint32_t)(x[2] - lowest) <= range && (uint32_t)(x[3] - lowest) <= range)) {
            for (const qcs_pushed *sample = four; sample != &four[4] && sample != &samples[count]; sample++) {
                moments->lowest = *sample < moments->lowest ? *sample : moments->lowest;
                moments->highest = *sample > moments->highest ? *sample : moments->highest;
            }
            lowest = moments->lowest;
            range = (uint32_t)(moments->highest - lowest);
        }
    }
    qcs_add_shifted(&moments->powers[0], sums.sum, 0);
    qcs_add_shifted(&moments->powers[1], sums.squares, 0);
    qcs_add_higher_powers(moments, samples, (size_t)(end - samples));
    return sums;
}

/* The logarithms of the squares of the RMS, the peak and the kurtosis. It uses up the sums. */
static inline void qcs_statistics(qcs_moments *moments, int64_t rows, int32_t *logs)
{
    qcs_long *first = &moments->powers[0], *second = &moments->powers[1], *tails = &moments->powers[3];
    const int64_t sum = (int64_t)(((uint64_t)first->words[1] << 32) | first->words[0]);
    const int64_t above = rows * moments->highest - sum, below = sum - rows * moments->lowest;
    qcs_long peak, spread; /* rows times the peak, and rows^2 times the variance */
    qcs_set_long(&peak, above > below ? above : below);
    qcs_set_long(&spread, 0);
    qcs_add_product(&spread, second, rows);
    qcs_add_product(&spread, first, -sum);

    /* rows^4 times the fourth moment, by Horner's rule. */
    qcs_multiply(tails, rows);
    qcs_add_product(tails, &moments->powers[2], -4 * sum);
    qcs_multiply(tails, rows);
    qcs_multiply(second, sum);
    qcs_add_product(tails, second, 6 * sum);
    qcs_multiply(tails, rows);
    qcs_multiply(first, sum);
    qcs_multiply(first, sum);
    qcs_add_product(tails, first, -3 * sum);

    const int32_t log_rows = qcs_fine_log2((uint32_t)rows), log_spread = qcs_long_log2(&spread);
    const int is_constant = moments->lowest == moments->highest;
    logs[0] = is_constant ? QCS_LOG_OF_CONSTANT : log_spread - 2 * log_rows;
    logs[1] = is_constant ? QCS_LOG_OF_CONSTANT : 2 * (qcs_long_log2(&peak) - log_rows);
    logs[2] = is_constant ? QCS_LOG_OF_CONSTANT : 2 * qcs_long_log2(tails) - 4 * log_spread;
}

#endif
