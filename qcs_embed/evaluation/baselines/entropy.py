"""What an ideal context coder would spend on whole numbers. They are held as float32, whose bits give a logarithm."""

from typing import NamedTuple

import numpy as np

ACTIVITIES = 16
PRIOR_WEIGHT = 2  # in counts: how far a rare context leans on the odds over all contexts


class Cells(NamedTuple):
    contexts: np.ndarray
    classes: np.ndarray  # of size


def _log_bins(values: np.ndarray, mantissa_bits: int) -> np.ndarray:
    """0 for 0, 1 for 1, and from there 2**mantissa_bits bins to an octave."""
    bins = values.astype(np.float32, copy=False).view(np.int32) >> (23 - mantissa_bits)
    return np.maximum(bins - ((127 << mantissa_bits) - 1), 0)


def cells(symbols: np.ndarray, groups: np.ndarray, related: np.ndarray | None = None) -> Cells:
    """A symbol's context is its group, and the sizes of the two before it and of any `related` symbol."""
    sizes = np.abs(symbols)
    activity = np.zeros_like(sizes) if related is None else np.ceil(2 * related)
    activity[..., 1:] += 2 * sizes[..., :-1]
    activity[..., 2:] += sizes[..., :-2]
    return Cells(groups * ACTIVITIES + np.minimum(_log_bins(activity, 1), ACTIVITIES - 1), _log_bins(sizes, 2))


def code_length(fit: Cells, test: Cells) -> float:
    """Bits for the test cells, with the odds of each size class taken from the fit. Signs and low bits go uncoded."""
    contexts = max(fit.contexts.max(), test.contexts.max()) + 1
    classes = max(fit.classes.max(), test.classes.max()) + 2
    known, new = (
        np.bincount((context * classes + size).ravel(), minlength=contexts * classes).reshape(contexts, classes)
        for context, size in (fit, test)
    )
    overall = (known.sum(0) + 1) / (known.sum() + classes)
    odds = (known + PRIOR_WEIGHT * overall) / (known.sum(1, keepdims=True) + PRIOR_WEIGHT)
    kind = np.arange(classes)
    uncoded = (kind > 0) + np.maximum((kind - 1) // 4 - 2, 0)
    return float((new * (uncoded - np.log2(odds))).sum())
