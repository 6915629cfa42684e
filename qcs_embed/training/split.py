"""Which rows train, and which validate."""

from collections.abc import Sequence

import numpy as np

from qcs_embed import limits
from qcs_embed.errors import InputError

TYPICAL_WITHIN = 2  # times the whole segment's variance, and its power of change
VALIDATION_SHARE = 0.12
FEWEST_ROWS, FEWEST_WINDOWS = 256, 20


def split(segments: Sequence[np.ndarray], window: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """By time: one stretch of each segment validates or, where segments are short, the last segments do."""
    usable = [x for x in segments if len(x) >= 4 * window]
    rows, needed = sum(map(len, usable)), max(FEWEST_ROWS, FEWEST_WINDOWS * window)
    if rows < needed:
        runs = f", in unbroken runs of at least {4 * window}" if len(usable) < len(segments) else ""
        remedy = "Record more, or give a smaller --window." if needed > FEWEST_ROWS else "Record more."
        raise InputError(f"Training needs at least {needed:,} rows{runs}, and has {rows:,}. {remedy}")
    if len(usable) >= 8 and rows / len(usable) < 4096:
        held = round(VALIDATION_SHARE * len(usable))
        return usable[:-held], usable[-held:]
    spread = np.maximum(np.mean([x[:: len(x) // 4096 + 1].std(0) for x in usable], 0), 1e-30)
    cuts = [(x, _typical_stretch(x, max(window, round(VALIDATION_SHARE * len(x))), spread)) for x in usable]
    train = [part for x, cut in cuts for part in (x[: cut.start], x[cut.stop :]) if len(part) >= window]
    return train, [x[cut] for x, cut in cuts]


def _typical_stretch(x: np.ndarray, rows: int, spread: np.ndarray) -> slice:
    """The last stretch that is about as hard to code as the whole. A quiet weekend would set the wrong error."""

    def character(part: np.ndarray) -> np.ndarray:
        picks = np.linspace(1, len(part) - 1, min(len(part), 16384), dtype=int)
        now, before = part[picks] / spread, part[picks - 1] / spread
        return np.log([now.var(0).mean() + 1e-12, np.abs(now - before).mean() ** 2 + 1e-12])

    whole, stretches = character(x), [slice(end - rows, end) for end in range(len(x), rows - 1, -rows)]
    return min(stretches, key=lambda cut: np.abs(character(x[cut]) - whole).max() // np.log(TYPICAL_WITHIN))


def excerpt(segments: list[np.ndarray], most: int) -> list[np.ndarray]:
    """Pieces spread evenly, so that time and memory stop growing with the recording."""
    total = sum(x.size for x in segments)
    if total <= most:
        return segments
    rows = max(4 * limits.MAX_FRAME, most // 16) // segments[0].shape[1]
    pieces = [piece for x in segments for piece in np.array_split(x, max(1, len(x) // rows))]
    return [pieces[n] for n in np.linspace(0, len(pieces) - 1, max(1, len(pieces) * most // total), dtype=int)]
