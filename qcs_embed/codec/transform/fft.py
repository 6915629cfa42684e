"""A fixed-point FFT, and the DCT-IV on top of it. Twin of qcs_fft.h."""

from functools import cache

import numpy as np

from qcs_embed.codec.transform.fixed_point import times


def _turns(angles: np.ndarray) -> np.ndarray:
    """(count, 2): the cosine and the negated sine, in Q15."""
    pairs = np.stack([np.cos(angles), -np.sin(angles)], -1)
    return np.clip(np.rint(32768 * pairs), -32767, 32767).astype(np.int16)


@cache
def fft_twiddles(points: int) -> np.ndarray:
    """(points / 4, 3, 2): for each butterfly of the first pass, the factors of its three turned outputs."""
    return _turns(2 * np.pi / points * np.outer(np.arange(points // 4), [2, 1, 3]))


@cache
def dct_twiddles(length: int) -> np.ndarray:
    return _turns(np.pi / length * (np.arange(length // 2) + 1 / 8))


@cache
def bit_reversal(points: int) -> np.ndarray:
    order = np.zeros(1, int)
    while len(order) < points:
        order = np.concatenate([2 * order, 2 * order + 1])
    return order


def _turn(real: np.ndarray, imaginary: np.ndarray, twiddles: np.ndarray) -> np.ndarray:
    """(2, ...): half the product."""
    cosine, sine = twiddles[..., 0], twiddles[..., 1]
    return np.stack([times(real, cosine) - times(imaginary, sine), times(real, sine) + times(imaginary, cosine)])


def fft(z: np.ndarray) -> np.ndarray:
    """Of int32 (2, ..., points), real and imaginary. Radix 4, by decimation in frequency.

    Each pass halves, which makes it orthonormal. If a pass of radix 2 ends it, the result is √2 times that.
    """
    shape, points = z.shape, z.shape[-1]
    size = points
    while size >= 4:
        a, b, c, d = np.moveaxis(z.reshape(2, -1, 4, size // 4), 2, 0)
        even, odd, first, second = a + c, b + d, a - c, b - d
        quarter_turned = np.stack([second[1], -second[0]])
        outputs = [even - odd, first + quarter_turned, first - quarter_turned]
        if size == 4:
            outputs = [output >> 1 for output in outputs]
        else:
            twiddles = fft_twiddles(points)[:: points // size]
            outputs = [_turn(output[0], output[1], twiddles[:, n]) for n, output in enumerate(outputs)]
        z = np.stack([even + odd >> 1, *outputs], 2)
        size //= 4
    if size == 2:
        z = z.reshape(2, -1, 2)
        z = np.stack([z[..., 0] + z[..., 1], z[..., 0] - z[..., 1]], -1)
    return z.reshape(shape)[..., bit_reversal(points)]


def dct4(values: np.ndarray) -> np.ndarray:
    """A quarter of the orthonormal DCT-IV along the last axis, times √2 if the length is a power of 4."""
    twiddles = dct_twiddles(values.shape[-1])
    z = fft(_turn(values[..., ::2], values[..., ::-2], twiddles))
    z = _turn(z[0], z[1], twiddles)
    result = np.empty_like(values)
    result[..., ::2], result[..., ::-2] = z[0], -z[1]
    return result
