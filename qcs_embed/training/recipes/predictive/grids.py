"""Finds channels whose codes sit on a coarse grid."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from qcs_embed.codec.predictive.entropy import LENGTH_BITS
from qcs_embed.codec.predictive.grid import FRACTION_BITS, WIDEST_SPACING, Grid

MOST_ROWS = 1 << 16
FEWEST_VALUES = 12  # fewer fit some grid by chance, and are cheap to recall anyway
MOST_SPENT = 0.6  # of the bits that a grid saves, on the samples that are off it
RARE = 0.05  # a value with under this share of its best neighbour's samples may be off the grid
NEIGHBOURS = 9
LEAST_ODDS, MOST_ODDS = 3, 10  # a grid may fail in the field, so its flag is never sure
TIE = 1e-3  # where halves were rounded both ways, no line holds all values: this takes those rounded up
REFINEMENTS = 60  # of a ternary search: to a billionth of its interval


class Line(NamedTuple):
    """Point n is the code floor(n × spacing + start)."""

    spacing: float = 1.0
    start: float = 0.0
    off_grid: float = 0.0  # the share of samples


def find_line(codes: np.ndarray) -> Line:
    """The coarsest grid that holds nearly all of one channel's codes."""
    values, counts = np.unique(codes[:: len(codes) // MOST_ROWS + 1].astype(np.int64), return_counts=True)
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(counts, NEIGHBOURS // 2), NEIGHBOURS)
    common = (counts >= RARE * nearby.max(1)) & (counts > 1)
    if np.count_nonzero(common) < FEWEST_VALUES:
        common[:] = True
    if len(values) < FEWEST_VALUES:
        return Line()
    commonest = values[counts.argmax()]
    spacings = np.gcd.reduce(np.diff(values)), int(np.median(np.diff(values[common])))
    lines = [Line(spacing, commonest % spacing) for spacing in spacings if 2 <= spacing <= WIDEST_SPACING]
    lines += [line for chosen in (values, values[common]) if (line := _fractional_line(chosen))]
    for line in lines:
        points = np.rint((values + 0.25 - line.start) / line.spacing)
        remainders = np.abs(values - np.floor(points * line.spacing + line.start))
        off_grid = np.average(remainders > 0, weights=counts)
        numbers = np.average(np.where(remainders, LENGTH_BITS + np.log2(2 * remainders + 1), 0), weights=counts)
        if numbers + (entr(off_grid) + entr(1 - off_grid)) / np.log(2) < MOST_SPENT * np.log2(line.spacing):
            return line._replace(off_grid=off_grid)
    return Line()


def _fractional_line(values: np.ndarray) -> Line | None:
    gaps = np.diff(values)
    least = np.median(gaps)
    single = gaps[np.abs(gaps - least) <= 1]
    if not 2 <= least < WIDEST_SPACING or not len(single) or single.mean() <= 2:
        return None
    points = np.cumsum([0, *np.rint(gaps / single.mean())])
    if np.abs(np.polyval(fit := np.polyfit(points, values, 1), points) - values).max() > 1:
        return None
    # The spacing that leaves the narrowest band around the line; its width is convex in it.
    low, high = fit[0] - 2 / points[-1], fit[0] + 2 / points[-1]
    for _ in range(REFINEMENTS):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if np.ptp(values - left * points) < np.ptp(values - right * points) else (left, high)
    offsets = values - low * points
    start = offsets.max() + (TIE if np.ptp(offsets) > 1 - TIE else (1 - np.ptp(offsets)) / 2)
    return Line(low, start % low) if low >= 2 else None


def grid_of(lines: list[Line]) -> Grid:
    spacing, start, off_grid = np.array(lines).T
    odds = np.clip(-np.log2(off_grid + 2.0**-MOST_ODDS), LEAST_ODDS, MOST_ODDS)
    parts = spacing, spacing % 1 * 2**FRACTION_BITS, start, start % 1 * 2**FRACTION_BITS, odds
    return Grid(*(part.astype(np.int32) for part in parts))
