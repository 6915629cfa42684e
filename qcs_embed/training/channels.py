"""Chooses how each channel's readings become int16 codes."""

import math
from collections.abc import Sequence

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.model import Channel
from qcs_embed.recording.blocks import blocks

HEADROOM = 16  # how far beyond the training peak a reading may go, where precision allows it
WIDEST_RATIO = 8  # between channels' deviations in codes; one layer's weights must serve them all


def choose_channels(
    segments: Sequence[np.ndarray],
    names: Sequence[str],
    units: Sequence[str],
    nmse_db: float,
    max_error: float | None = None,
) -> tuple[Channel, ...]:
    """Scales are powers of two. ADC counts are left as they are, unless that would cost range or precision."""
    low, high = (np.array([pick(x, 0) for x in segments], float) for pick in (np.min, np.max))
    low, high = low.min(0), high.max(0)
    if max(-low.min(), high.max()) > 1e100 or ((high > low) & (high - low < 1e-100)).any():
        raise InputError("The recording has values beyond 1e100, or a range below 1e-100. Give it in other units.")
    parts = [x[block] for x in segments for block in blocks(x)]
    rows = sum(map(len, parts))
    mean = sum(part.sum(0, dtype=float) for part in parts) / rows
    deviation = np.where(high > low, np.sqrt(sum(np.square(part - mean).sum(0) for part in parts) / rows), 1)
    whole = np.all([(part == np.floor(part)).all(0) for part in parts if part.dtype.kind == "f"] or [low <= high], 0)
    # Rounding to a code must stay well below the error that the codec makes anyway.
    precise = np.minimum(deviation * 10 ** (nmse_db / 20) / 2, (max_error or math.inf) / 4)
    first = list(map(_conversion, low, high, whole, precise))
    widest = max(spread / scale for spread, (scale, _) in zip(deviation, first, strict=True))
    final = map(_conversion, low, high, whole, np.minimum(precise, deviation * WIDEST_RATIO / widest))
    return tuple(
        Channel(name, unit, scale, offset, float(spread))
        for name, unit, (scale, offset), spread in zip(names, units, final, deviation, strict=True)
    )


def _conversion(low: float, high: float, whole: bool, precise: float) -> tuple[float, float]:
    if whole and precise >= 1:
        for offset in (0, 32768):
            if offset - 32768 <= low and high <= offset + 32767:
                return 1.0, float(offset)
    peak = (high - low) / 2 or 1.0
    roomy = max(HEADROOM * peak / 32767, 1 if whole else 0)
    exponent = min(math.ceil(math.log2(roomy)), math.floor(math.log2(precise)))
    scale = 2.0 ** max(exponent, math.ceil(math.log2(2 * peak / 32767)))
    unit = max(scale, 1 if whole else 0)
    return scale, float(round((low + high) / 2 / unit) * unit)
