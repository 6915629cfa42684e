"""A sample of the recordings that holds the same rows for every window length, so that lengths compare fairly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qcs_embed.codec.stage import continued
from qcs_embed.codec.transform import edges

END_SHARE = 0.2  # of a sample. The ends of a stream can cost far more than the rest, so they are drawn apart


class Stretch(NamedTuple):
    segment: np.ndarray
    start: int
    stop: int
    weight: float  # how many like it there are


class Framed(NamedTuple):
    spans: np.ndarray  # (frames, span × hop, channels)
    rows: np.ndarray  # of the oldest window that belong to the sample
    weights: np.ndarray
    starts: np.ndarray  # bool: the first frame of a stretch
    opens: np.ndarray  # bool: it is of another segment than the frame before


def whole(segments: Sequence[np.ndarray]) -> list[Stretch]:
    return [Stretch(segment, 0, len(segment), 1.0) for segment in segments]


def _spread(stretches: list[Stretch], count: int) -> list[Stretch]:
    count = min(max(count, 1), len(stretches))
    picks = (2 * np.arange(count) + 1) * len(stretches) // (2 * max(count, 1))
    return [stretches[pick]._replace(weight=len(stretches) / count) for pick in picks]


def sample(segments: Sequence[np.ndarray], longest_hop: int, samples: int) -> list[Stretch]:
    """About `samples`, in stretches of a few of the longest windows."""
    if sum(segment.size for segment in segments) <= samples:
        return whole(segments)
    budget = samples // segments[0].shape[1]
    length = longest_hop * max(4, budget // (32 * longest_hop))
    heads, tails, middles = list[Stretch](), list[Stretch](), list[Stretch]()
    for segment in segments:
        last = (len(segment) // longest_hop - 1) * longest_hop
        if last <= length:
            middles += whole([segment])
            continue
        heads.append(Stretch(segment, 0, longest_hop, 1.0))
        tails.append(Stretch(segment, last, len(segment), 1.0))
        middles += [
            Stretch(segment, start, min(start + length, last), 1.0) for start in range(longest_hop, last, length)
        ]
    ends = round(END_SHARE * budget / (3 * longest_hop))
    mean_length = np.mean([stretch.stop - stretch.start for stretch in middles])
    return _spread(middles, round((1 - END_SHARE) * budget / mean_length)) + _spread(heads, ends) + _spread(tails, ends)


def _padded(segment: np.ndarray, start: int, stop: int, hop: int) -> np.ndarray:
    """These rows, of which some may lie beyond the ends."""
    rows = segment[max(start, 0) : stop]
    if stop > len(segment):
        rows = continued(rows, stop - len(segment), edges.period(rows[-hop:]))
    if start < 0:
        rows = continued(rows[::-1], -start, edges.period(rows[:hop][::-1]))[::-1]
    return rows


def framed(stretches: Sequence[Stretch], hop: int, span: int) -> Framed:
    """As the packet layer frames them. A lapped stretch starts a frame early, which counts only at a true start."""
    parts, before = [], None
    for segment, start, stop, weight in stretches:
        firsts = np.arange(start - (span - 1) * hop, stop, hop)
        rows = _padded(segment, firsts[0], firsts[-1] + span * hop, hop if span > 1 else 1)
        spans = sliding_window_view(rows, span * hop, 0)[::hop].swapaxes(1, 2)
        counted = np.where(firsts < start, 0, np.minimum(stop - firsts, hop))
        weights = np.where((firsts < start) & (start > 0), 0, weight)
        starts = firsts == firsts[0]
        parts.append(Framed(spans, counted, weights, starts, starts & (segment is not before)))
        before = segment
    return Framed(*map(np.concatenate, zip(*parts, strict=True)))
