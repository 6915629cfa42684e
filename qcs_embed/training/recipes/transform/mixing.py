"""Finds the rotation of the channels under which coefficients take the fewest bits."""

import numpy as np
from scipy.linalg import expm

from qcs_embed.codec.transform.mix import Mix

RUN = 4  # neighbouring coefficients that are taken to share a variance
FLOOR = 0.5  # in squared steps: a variance well under this costs nothing
ROUNDS = 40
MOST_VALUES, VALUES_AN_ENTRY = 150_000, 200  # that a matrix is fitted on: whichever is more
MOSTLY_UNMIXED = 0.7  # the mean of a rotation's diagonal


def _cost(z: np.ndarray) -> tuple[float, np.ndarray]:
    """Bits, roughly, of (channels, runs, RUN); and the slope of that along each value."""
    variances = FLOOR + np.einsum("crk,crk->cr", z, z)[..., None] / RUN
    return float(np.log(variances).sum(dtype=float)), z / variances


def _turned(matrix: np.ndarray, z: np.ndarray) -> np.ndarray:
    return (matrix.astype(np.float32) @ z.reshape(len(z), -1)).reshape(z.shape)


def rotation(z: np.ndarray, start: np.ndarray | None = None, rounds: int = ROUNDS) -> np.ndarray:
    """Of (channels, runs, RUN) in steps. It descends from no mix or from the principal axes, whichever costs less.

    Unlike the principal axes, it leaves alone channels whose bursts come at different times.
    """
    flat = (z / np.sqrt(FLOOR + np.square(z).mean((0, 2), keepdims=True))).reshape(len(z), -1)
    starts = [np.eye(len(z)), np.linalg.eigh(flat @ flat.T)[1].T[::-1]] if start is None else [start]
    matrix = min(starts, key=lambda matrix: _cost(_turned(matrix, z))[0])
    mixed, rate = _turned(matrix, z), 1.0
    cost, slope = _cost(mixed)
    for _ in range(rounds):
        values, slopes = mixed.reshape(len(z), -1), slope.reshape(len(z), -1)
        moments = slopes @ values.T
        # The curvature of each pair's angle: steep between a strong channel and a weak one.
        powers = np.einsum("crk,crk->cr", mixed, mixed) / RUN
        ratios = RUN * (1 / (FLOOR + powers)) @ powers.T
        curvature = ratios + ratios.T - np.add.outer(np.diag(ratios), np.diag(ratios))
        angles = (moments.T - moments) / (np.maximum(curvature, 0) + 0.02 * np.diag(ratios).mean() + 1e-6)
        trial = expm(rate * angles) @ matrix
        trial_mixed = _turned(trial, z)
        trial_cost, trial_slope = _cost(trial_mixed)
        if trial_cost < cost:
            matrix, mixed, cost, slope, rate = trial, trial_mixed, trial_cost, trial_slope, 1.5 * rate
        else:
            rate /= 3
    return matrix


def _runs(z: np.ndarray) -> np.ndarray:
    """From (frames, channels, coefficients), a sample as (channels, runs, RUN)."""
    values = z.transpose(1, 2, 0) if z.shape[-1] % RUN else z.transpose(1, 0, 2)  # narrow ranges run along the frames
    values = values.reshape(z.shape[1], -1)
    runs = np.pad(values, [(0, 0), (0, -values.shape[1] % RUN)]).reshape(len(values), -1, RUN)
    return np.ascontiguousarray(
        runs[:, :: runs.size // max(MOST_VALUES, VALUES_AN_ENTRY * len(runs) ** 2) | 1], np.float32
    )


def _ends(z: np.ndarray, count: int, coarse: int) -> tuple[int, ...]:
    """Ranges of whole octaves, with about the same bits in each."""
    hop = z.shape[-1]
    bits = np.log1p(np.square(z).mean(0) / FLOOR).sum(0).cumsum()
    ends = np.searchsorted(bits, bits[-1] * np.arange(1, count) / count) + 1
    return tuple(sorted({max(2 ** round(np.log2(end)), coarse) for end in ends.tolist()} | {hop}))


def fit(z: np.ndarray, count: int, coarse: int, start: np.ndarray | None) -> tuple[Mix, np.ndarray]:
    """From (frames, channels, hop) in steps. Also gives the best single rotation, as a `start` for other shapes."""
    if start is None:
        runs = _runs(z)
        start = rotation(runs)
        if np.abs(np.diag(start)).mean() < MOSTLY_UNMIXED:  # Else the channels keep their order, as neighbours.
            start = start[np.argsort(-np.log(FLOOR + np.square(_turned(start, runs)).mean(2)).mean(1))]
    ends = _ends(z, count, coarse)
    parts = np.split(z, ends[:-1], -1)
    matrices = [rotation(_runs(part), start) for part in parts] if count > 1 else [start]
    return Mix(ends, np.clip(np.rint(2**15 * np.array(matrices)), 1 - 2**15, 2**15 - 1).astype(np.int16)), start
