"""Delta, KLT and wavelet codecs. Each is fitted once, and then gives its bits and squared error at any step."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view

from qcs_embed.evaluation.baselines.curve import Curve, frontier
from qcs_embed.evaluation.baselines.entropy import cells, code_length
from qcs_embed.host.measure import decibels
from qcs_embed.model import Signal

Coder = Callable[[float], tuple[float, float]]
Segments = Sequence[np.ndarray]

STEPS = np.geomspace(0.002, 6, 18).tolist()  # in deviations: from below −60 dB to near 0 dB
DEAD_ZONE, CENTROID = 0.38, 0.04  # the usual rounding for peaked distributions, and where a bin's values then lie
KLT_ROWS, LARGEST_KLT, KLT_WINDOWS = (16, 64, 256), 512, 16384
WAVELET_ROWS, WAVELET, LEVELS = (128, 1024), "bior4.4", 5  # CDF 9/7, as in JPEG 2000


def curves(signal: Signal, fit: Segments, test: Segments, power: float) -> dict[str, Curve]:
    """`power` is the denominator of NMSE, for one sample."""
    mean, deviation = np.concatenate(fit).mean(0, dtype=float), [channel.deviation for channel in signal.channels]
    fit, test = ([((x - mean) / deviation).astype(np.float32) for x in part] for part in (fit, test))
    longest, samples = max(map(len, fit)), sum(x.size for x in test)
    klt_rows = [rows for rows in KLT_ROWS if rows * len(mean) <= LARGEST_KLT] or [max(1, LARGEST_KLT // len(mean))]
    coders = {"delta": _delta(fit, test)}
    coders |= {f"klt-{rows}": _klt(fit, test, rows) for rows in klt_rows if rows <= longest}
    coders |= {f"wavelet-{rows}": _wavelet(fit, test, rows) for rows in WAVELET_ROWS if rows <= longest}
    steps = [step * max(power, 1e-12) ** 0.5 for step in STEPS]
    return {
        name: frontier((bits / samples, decibels(error / samples, power)) for bits, error in map(coder, steps))
        for name, coder in coders.items()
    }


def _sliding(segments: Segments, rows: int, hop: int) -> np.ndarray:
    """(windows, channels, rows)."""
    return np.concatenate([sliding_window_view(x, rows, 0)[::hop] for x in segments if len(x) >= rows])


def _covering(segments: Segments, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Windows over the segments laid end to end, so that short ones cost no padding; and 1 for each real sample."""
    x = np.concatenate(segments)
    padding = [(0, -len(x) % rows), (0, 0)]
    return _sliding([np.pad(x, padding, "edge")], rows, rows), _sliding([np.pad(np.ones_like(x), padding)], rows, rows)


def _fitting(segments: Segments, rows: int) -> np.ndarray:
    """Windows that overlap if there are few samples, to make the most of them."""
    return _sliding(segments, rows, int(np.clip(rows * sum(x.size for x in segments) >> 18, 1, rows)))


def _quantize(values: np.ndarray, step: float) -> np.ndarray:
    return np.trunc(values / step + np.copysign(np.float32(DEAD_ZONE), values))


def _restore(symbols: np.ndarray, step: float) -> np.ndarray:
    return (symbols + CENTROID * np.sign(symbols)) * step


def _energy(error: np.ndarray) -> float:
    return float(np.square(error).sum(dtype=float))


def _delta(fit: Segments, test: Segments) -> Coder:
    known, new = (np.concatenate(part).T.copy() for part in (fit, test))
    groups = np.arange(len(known), dtype=np.int32)[:, None]

    def code(step: float) -> tuple[float, float]:
        levels = np.rint(known / step), np.rint(new / step)
        bits = code_length(*(cells(np.diff(x, prepend=np.float32(0)), groups) for x in levels))
        return bits, _energy(new - levels[1] * step)

    return code


def _klt(fit: Segments, test: Segments, rows: int) -> Coder:
    """One basis over all the channels of a window."""
    hop = sum(map(len, fit)) // KLT_WINDOWS | 1
    many, known, new, real = (
        x.reshape(len(x), -1) for x in (_sliding(fit, rows, hop), _fitting(fit, rows), *_covering(test, rows))
    )
    basis = np.linalg.eigh(many.T.astype(float) @ many)[1][:, ::-1].astype(np.float32)
    known, new, groups = known @ basis, new @ basis, np.arange(len(basis), dtype=np.int32)

    def code(step: float) -> tuple[float, float]:
        symbols = _quantize(new, step)
        bits = code_length(cells(_quantize(known, step), groups), cells(symbols, groups))
        return bits, _energy((new - _restore(symbols, step)) @ basis.T * real)

    return code


def _wavelet(fit: Segments, test: Segments, rows: int) -> Coder:
    """Each channel alone. The coarsest band is delta-coded, and finer ones take their parents as context."""
    windows, real = _covering(test, rows)
    with warnings.catch_warnings(action="ignore"):  # a periodic transform is exact at any depth
        known, new = (
            np.concatenate(pywt.wavedec(x, WAVELET, "periodization", LEVELS), -1)
            for x in (_fitting(fit, rows), windows)
        )
    starts = [rows >> level for level in range(LEVELS, 0, -1)]
    coarse, bands = starts[0], np.searchsorted([1, *starts], np.arange(rows), "right")
    groups = (bands + (LEVELS + 2) * np.arange(windows.shape[1])[:, None]).astype(np.int32)

    def encode(values: np.ndarray, step: float) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        symbols, parents = _quantize(values, step), np.zeros_like(values)
        symbols[..., :coarse] = np.diff(np.rint(values[..., :coarse] / step), prepend=0)
        parents[..., 2 * coarse :] = symbols[..., coarse : rows // 2].repeat(2, -1)
        return symbols, cells(symbols, groups, parents)

    def code(step: float) -> tuple[float, float]:
        symbols, coded = encode(new, step)
        values = _restore(symbols, step)
        values[..., :coarse] = symbols[..., :coarse].cumsum(-1) * step
        decoded = pywt.waverec(np.split(values, starts, -1), WAVELET, "periodization")
        return code_length(encode(known, step)[1], coded), _energy((windows - decoded) * real)

    return code
