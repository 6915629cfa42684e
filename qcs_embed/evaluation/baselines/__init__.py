"""The simple codecs that a learned one has to beat. Their rates are ideal code lengths, with no packet headers."""

from collections.abc import Sequence

import numpy as np

from qcs_embed.evaluation.baselines import compressive, transforms
from qcs_embed.evaluation.baselines.curve import Curve, Match, matches
from qcs_embed.evaluation.baselines.excerpts import excerpt, halves
from qcs_embed.host import measure
from qcs_embed.model import Signal

__all__ = ["Curve", "Match", "curves", "curves_in_full", "halves", "matches"]


def curves(signal: Signal, fit: Sequence[np.ndarray], test: Sequence[np.ndarray]) -> dict[str, Curve]:
    """Each codec's curve, from bounded excerpts. Segments are (rows, channels) of x, in the recording's units."""
    return _curves(signal, excerpt(signal, fit), excerpt(signal, test), test)


def curves_in_full(signal: Signal, fit: Sequence[np.ndarray], test: Sequence[np.ndarray]) -> dict[str, Curve]:
    """The same on every sample given, for segments that are excerpts already."""
    return _curves(signal, fit, test, test)


def _curves(
    signal: Signal, fit: Sequence[np.ndarray], test: Sequence[np.ndarray], whole_test: Sequence[np.ndarray]
) -> dict[str, Curve]:
    if not fit or not test:
        return {}
    # An excerpt of a recording lacks the slow drift that is part of the whole one's variance.
    whole = test if signal.sparsity else whole_test
    power = measure.power(signal, whole) / sum(x.size for x in whole)
    return (compressive if signal.front_end else transforms).curves(signal, fit, test, power)
