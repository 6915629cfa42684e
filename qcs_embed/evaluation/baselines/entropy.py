"""What an ideal context coder would spend on whole numbers. They are held as float32, whose bits give a logarithm."""

import numpy as np

ACTIVITIES = 16
PRIOR_WEIGHT = 4  # in counts: how far a rare context leans on all contexts of the same activity


def _log_bins(values: np.ndarray, mantissa_bits: int) -> np.ndarray:
    """0 for 0, 1 for 1, and from there 2**mantissa_bits bins to an octave."""
    bins = values.astype(np.float32, copy=False).view(np.int32) >> (23 - mantissa_bits)
    return np.maximum(bins - ((127 << mantissa_bits) - 1), 0)


def cells(symbols: np.ndarray, groups: np.ndarray, parents: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each symbol's context and size class. Its context is its group, and the sizes of its neighbours before it."""
    sizes = np.abs(symbols)
    activity = np.zeros_like(sizes) if parents is None else 2 * np.abs(parents)
    activity[..., 1:] += 2 * sizes[..., :-1]
    activity[..., 2:] += sizes[..., :-2]
    return groups * ACTIVITIES + np.minimum(_log_bins(activity, 1), ACTIVITIES - 1), _log_bins(sizes, 2)


def code_length(fit: tuple[np.ndarray, np.ndarray], test: tuple[np.ndarray, np.ndarray]) -> float:
    """Bits for the test cells, with the odds of each size class taken from the fit. Signs and low bits go uncoded."""
    groups = max(fit[0].max(), test[0].max()) // ACTIVITIES + 1
    classes = max(fit[1].max(), test[1].max()) + 2
    known, new = (
        np.bincount((context * classes + size).ravel(), minlength=groups * ACTIVITIES * classes).reshape(
            groups, ACTIVITIES, classes
        )
        for context, size in (fit, test)
    )
    odds = np.full(classes, 1 / classes)
    for counts in (known.sum((0, 1)), known.sum(0), known):
        odds = (counts + PRIOR_WEIGHT * odds) / (counts.sum(-1, keepdims=True) + PRIOR_WEIGHT)
    kind = np.arange(classes)
    uncoded = (kind > 0) + np.maximum((kind - 1) // 4 - 2, 0)
    return float((new * (uncoded - np.log2(odds))).sum())
