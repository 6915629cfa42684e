"""From a target to each channel's step, its baseline grid, and how it follows the level."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.ndimage import uniform_filter1d

from qcs_embed.codec.rangecoder import TOTAL
from qcs_embed.codec.transform import numbers
from qcs_embed.codec.transform.fixed_point import OCTAVE
from qcs_embed.codec.transform.scaling import (
    COARSEST_STEP,
    FINEST_GRID,
    FINEST_STEP,
    LEEWAY,
    REACH,
    WIDEST_GRID,
    Follower,
    Scaling,
    Setting,
    Tracker,
    drift_shift,
    stacked,
)
from qcs_embed.training.recipes.transform import tables
from qcs_embed.training.recipes.transform.excerpts import Framed
from qcs_embed.training.target import EXACT_RMS, LEAST_RMS, STEP_IN_RMS, Target

BOUND_IN_RMS = 2.3  # at the least: errors are near Gaussian, so 2% of the samples then need a correction
SPACING, SPACING_DOWN = 4, 5  # gains of 1.5 dB where the level rules, and of 3 dB where it only sets a limit
LEEWAY_IN_SPREADS = (
    3  # of the running mean, at the least, so that a baseline rarely moves on signals like the training's
)
LARGEST_MEAN = 2**14  # of a coarse level, from a mean that has not moved the baseline
CHANGE_CLASSES = 24


def wanted_rms(target: Target) -> np.ndarray:
    """In codes. Under --nmse it stays even across the channels; else a channel's bound may ask for less."""
    if target.rms is not None and (target.bound is None or target.nmse_db is not None):
        return target.rms
    within_bound = np.maximum((target.bound_at() + 0.5) / BOUND_IN_RMS, EXACT_RMS)
    return within_bound if target.rms is None else np.minimum(target.rms, within_bound)


def offsets(segments: Sequence[np.ndarray]) -> np.ndarray:
    """The means, since that is where a baseline goes under an offset: the signal then looks as it did in training."""
    return np.rint(sum(segment.sum(0, dtype=float) for segment in segments) / sum(map(len, segments))).astype(np.int32)


def _exponents(values: np.ndarray) -> np.ndarray:
    return np.rint(OCTAVE * np.log2(np.maximum(values, 1e-6)))


def at_factor(scaling: Scaling, target: Target, factor: float) -> Scaling:
    """With steps of `factor` times those that give the wanted error on a dense signal."""
    rms = wanted_rms(target)
    exponents = np.clip(_exponents(factor * STEP_IN_RMS * rms), FINEST_STEP, COARSEST_STEP)
    if target.snr_db is None:
        return replace(scaling, exponents=exponents.astype(np.int16))
    spacing = SPACING_DOWN if target.only_down else SPACING
    finest = np.maximum(_exponents(min(factor, 1) * STEP_IN_RMS * np.array(LEAST_RMS)), FINEST_STEP)
    coarsest = np.minimum(_exponents(STEP_IN_RMS * (target.bound_at() + 0.5) / BOUND_IN_RMS), COARSEST_STEP)
    lowest = np.minimum(np.ceil((finest - exponents) / 2**spacing), 0)
    highest = np.zeros_like(lowest) if target.only_down else np.maximum((coarsest - exponents) // 2**spacing, 0)
    limits = (values.astype(np.int16) for values in (_exponents(rms * 10 ** (target.snr_db / 20)), lowest, highest))
    return replace(scaling, exponents=exponents.astype(np.int16), follower=Follower(spacing, *limits))


def untrained(centres: np.ndarray, framed: Framed, hop: int, coarse: int, target: Target, factor: float) -> Scaling:
    means, count = framed.spans[:, -hop:].mean(1) - centres, 2 ** drift_shift(hop)
    spreads = np.sqrt(np.square(uniform_filter1d(means, count, 0)).mean(0))
    octaves = _exponents(factor * STEP_IN_RMS * wanted_rms(target)) // OCTAVE
    widest = min(np.log2(LARGEST_MEAN / np.sqrt(hop / coarse) / (LEEWAY if count == 1 else 2**REACH)), WIDEST_GRID)
    grids = np.ceil(_exponents(LEEWAY_IN_SPREADS * spreads / LEEWAY) / OCTAVE) - octaves
    grids = np.clip(grids, FINEST_GRID, max(widest // 1, 0))
    edges = tables.edges(np.zeros((4, CHANGE_CLASSES)), tables.heavy_tailed(np.full(4, 2), CHANGE_CLASSES))
    scaling = Scaling(centres, np.zeros(0), grids.astype(np.int8), None, np.full(4, TOTAL // 2, np.int16), edges)
    return at_factor(scaling, target, factor)


def tracked(scaling: Scaling, framed: Framed, hop: int) -> Setting:
    settings = []
    for span, starts in zip(framed.spans, framed.starts, strict=True):
        if starts:
            tracker = Tracker(scaling, len(span) > hop)
        settings.append(tracker.next(span[-hop:]))
    return stacked(settings)


def before(settings: Setting, ages: np.ndarray) -> Setting:
    """What each frame's changes are taken from."""
    return Setting(*(np.where(ages[:, None] > 0, np.roll(values, 1, 0), 0) for values in settings))


def fitted(scaling: Scaling, settings: Setting, ages: np.ndarray) -> tuple[Scaling, np.ndarray]:
    """With the odds of its changes; and their bits in each frame."""
    changes = np.array(scaling.changes(settings, before(settings, ages)))
    changed, table = changes.any(-1), np.minimum(ages, 1) + np.array([[0], [2]])
    frames = np.bincount(table.ravel(), minlength=4)
    # A cold packet must stay cheap under an offset or a level that training never met.
    shares = np.clip((np.bincount(table.ravel(), changed.ravel(), 4) + 0.5) / (frames + 4), [0.1, 0.002] * 2, 0.99)
    chosen = np.broadcast_to(table[..., None], changes.shape)
    seen = tables.counts(chosen[changed], changes[changed], (4, CHANGE_CLASSES))
    edges = tables.edges(
        seen, (1 + seen.sum(1, keepdims=True) / 200) * tables.heavy_tailed(np.full(4, 3), CHANGE_CLASSES)
    )
    bits = np.where(
        changed, numbers.bits(edges, chosen, changes).sum(-1) - np.log2(shares[table]), -np.log2(1 - shares[table])
    )
    scaling = replace(scaling, change_slots=np.rint(TOTAL * shares).astype(np.int16), edges=edges)
    return scaling, bits.sum(0) if scaling.follower else bits[1]
