/* A fixed-point FFT of QCS_HOP / 2 points, and the DCT-IV on top of it. Twin of qcs_embed/codec/transform/fft.py.
 * Needs qcs_fft_twiddles, qcs_fft_swaps and qcs_dct_twiddles. A point is its real part, then its imaginary part. */
#ifndef QCS_FFT_H
#define QCS_FFT_H

#include "qcs_fixed_point.h"

#define QCS_POINTS (QCS_HOP / 2u)

/* Stores half the product with a twiddle factor. */
QCS_INLINE void qcs_turn(qcs_value *to, qcs_value real, qcs_value imaginary, qcs_pair twiddle)
{
    to[0] = qcs_times(real, qcs_low(twiddle)) - qcs_times_high(imaginary, twiddle);
    to[1] = qcs_add_times_high(qcs_times(imaginary, qcs_low(twiddle)), real, twiddle);
}

QCS_INLINE void qcs_turn_or_halve(qcs_value *to, qcs_value real, qcs_value imaginary, const qcs_pair *twiddles,
                                  unsigned which)
{
    if (twiddles) {
        qcs_turn(to, real, imaginary, qcs_rom32(twiddles + which));
    } else {
        to[0] = qcs_shifted(real, 1);
        to[1] = qcs_shifted(imaginary, 1);
    }
}

/* Four points that lie `apart` values apart. The last pass has no twiddles. */
QCS_INLINE void qcs_butterfly(qcs_value *a, size_t apart, const qcs_pair *twiddles)
{
    qcs_value *b = a + apart, *c = b + apart, *d = c + apart;
    const qcs_value even_real = a[0] + c[0], even_imaginary = a[1] + c[1];
    const qcs_value first_real = a[0] - c[0], first_imaginary = a[1] - c[1];
    const qcs_value odd_real = b[0] + d[0], odd_imaginary = b[1] + d[1];
    const qcs_value second_real = b[0] - d[0], second_imaginary = b[1] - d[1];
    qcs_turn_or_halve(a, even_real + odd_real, even_imaginary + odd_imaginary, 0, 0);
    qcs_turn_or_halve(b, even_real - odd_real, even_imaginary - odd_imaginary, twiddles, 0);
    qcs_turn_or_halve(c, first_real + second_imaginary, first_imaginary - second_real, twiddles, 1);
    qcs_turn_or_halve(d, first_real - second_imaginary, first_imaginary + second_real, twiddles, 2);
}

/* One pass over blocks of `size` points, if there are such. With the size known, each address is an offset. */
QCS_INLINE void qcs_fft_pass(qcs_value *points, unsigned size)
{
    if (size <= 4)
        return;
    for (qcs_value *a = points; a != points + 2 * QCS_POINTS; a += 3 * size / 2) {
        const qcs_pair *twiddles = qcs_fft_twiddles;
        for (const qcs_value *end = a + size / 2; a != end; a += 2, twiddles += 3 * (QCS_POINTS / size))
            qcs_butterfly(a, size / 2, twiddles);
    }
}

QCS_APART void qcs_fft(qcs_value *points)
{
    qcs_fft_pass(points, QCS_POINTS);
    qcs_fft_pass(points, QCS_POINTS / 4);
    qcs_fft_pass(points, QCS_POINTS / 16);
    qcs_fft_pass(points, QCS_POINTS / 64);
    qcs_fft_pass(points, QCS_POINTS / 256);
    if (QCS_POINTS & 0x5555) {
        for (qcs_value *a = points; a != points + 2 * QCS_POINTS; a += 8)
            qcs_butterfly(a, 2, 0);
    } else {
        for (qcs_value *a = points; a != points + 2 * QCS_POINTS; a += 4) {
            const qcs_value real = a[0], imaginary = a[1], other_real = a[2], other_imaginary = a[3];
            a[0] = real + other_real;
            a[1] = imaginary + other_imaginary;
            a[2] = real - other_real;
            a[3] = imaginary - other_imaginary;
        }
    }
    for (size_t swap = 0; swap < sizeof qcs_fft_swaps / sizeof *qcs_fft_swaps; swap++) {
        const uint32_t places = (uint32_t)qcs_rom32(qcs_fft_swaps + swap);
        qcs_value *a = points + (places & 0xFFFF), *b = points + (places >> 16);
        const qcs_value real = a[0], imaginary = a[1], other_real = b[0], other_imaginary = b[1];
        a[0] = other_real;
        a[1] = other_imaginary;
        b[0] = real;
        b[1] = imaginary;
    }
}

/* In place. It works from both ends at once, since a point is made of one value from each. */
QCS_APART void qcs_dct4(qcs_value *values)
{
    for (unsigned early = 0, late = QCS_POINTS - 1; early < late; early++, late--) {
        qcs_value *a = values + 2 * early, *b = values + 2 * late;
        const qcs_value real = b[0], imaginary = a[1];
        qcs_turn(a, a[0], b[1], qcs_rom32(qcs_dct_twiddles + early));
        qcs_turn(b, real, imaginary, qcs_rom32(qcs_dct_twiddles + late));
    }
    qcs_fft(values);
    for (unsigned early = 0, late = QCS_POINTS - 1; early < late; early++, late--) {
        qcs_value *a = values + 2 * early, *b = values + 2 * late, first[2], second[2];
        qcs_turn(first, a[0], a[1], qcs_rom32(qcs_dct_twiddles + early));
        qcs_turn(second, b[0], b[1], qcs_rom32(qcs_dct_twiddles + late));
        a[0] = first[0];
        a[1] = 0 - second[1];
        b[0] = second[0];
        b[1] = 0 - first[1];
    }
}

#endif
