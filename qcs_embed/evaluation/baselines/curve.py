"""Curves of rate against error, and how they compare with one codec's point."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

Curve = list[tuple[float, float]]  # (bits a sample, NMSE in dB): the rate rises and the error falls


@dataclass(frozen=True)
class Match:
    """A simple codec, set beside one point."""

    name: str
    bits_per_sample: float | None  # at equal error; None if it never gets the error that low
    nmse_db: float | None  # at equal rate; None if it never gets the rate that low


def frontier(points: Iterable[tuple[float, float]]) -> Curve:
    """The points that no other beats in both rate and error."""
    curve: Curve = []
    for bits, nmse in sorted((float(f"{bits:.5g}"), round(nmse, 3)) for bits, nmse in points):
        if not curve or nmse < curve[-1][1]:
            curve.append((bits, nmse))
    return curve


def matches(curves: Mapping[str, Curve], bits_per_sample: float, nmse_db: float) -> list[Match]:
    """The strongest codec comes first."""
    found = []
    for name, curve in curves.items():
        bits, nmse = np.array(curve).T
        at_error = float(np.exp(np.interp(-nmse_db, -nmse, np.log(bits)))) if nmse[-1] <= nmse_db else None
        at_rate = float(np.interp(np.log(bits_per_sample), np.log(bits), nmse)) if bits[0] <= bits_per_sample else None
        found.append(Match(name, at_error, at_rate))
    return sorted(found, key=lambda m: (m.bits_per_sample or np.inf, np.inf if m.nmse_db is None else m.nmse_db))
