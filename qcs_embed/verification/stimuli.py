"""Encoder inputs, as (rows, channels) codes, made from the model alone: no recorded sample ever ships with it."""

import numpy as np

from qcs_embed import units
from qcs_embed.codec.arithmetic import saturate
from qcs_embed.model import Model, sparse

TYPICAL_FRAMES = 256
# The reference and the emulator are slow, so long windows get fewer frames.
TYPICAL_SAMPLES, FEWEST_FRAMES = 1 << 15, 6
NOISE_SAMPLES, NOISE_SPANS = 1 << 11, 6


def typical_frames(model: Model) -> int:
    return max(FEWEST_FRAMES, min(TYPICAL_FRAMES, TYPICAL_SAMPLES // model.codec.frame_in))


def excerpt(model: Model, rows: np.ndarray) -> np.ndarray:
    """As much of real rows as `typical` gives, repeated if there are too few."""
    count = typical_frames(model) * model.codec.hop
    return np.resize(rows[:count], (count, rows.shape[1]))


def typical(model: Model, frames: int | None = None) -> np.ndarray:
    """What the model expects: draws from its sparse source, or what its chain makes up."""
    rng, codec, front_end = np.random.default_rng(0), model.codec, model.signal.front_end
    frames = frames or typical_frames(model)
    if front_end and front_end.sparsity:
        x = sparse.draw(rng, frames, codec.channels_out, front_end.sparsity)
        return units.to_codes(front_end.measurements, sparse.measure(rng, front_end, x))
    rows = codec.typical_rows(rng, frames)
    if front_end and not np.ptp(rows, 0).any():  # the chain knows only the centre of y
        spread = [channel.deviation / channel.scale for channel in front_end.measurements]
        return saturate(rng.normal(rows, spread))
    return rows


def hostile(model: Model) -> np.ndarray:
    """Noise, rails, and what the chain finds hardest."""
    rng, codec = np.random.default_rng(1), model.codec
    samples, ends = codec.span * codec.frame_in, np.iinfo(codec.dtype)
    shape = (max(1, min(NOISE_SPANS, NOISE_SAMPLES // samples)), samples)
    noise = [rng.integers(-size, size, shape) for size in (-ends.min, 256)]
    rails = np.array([[ends.max], [ends.min], [0]]).repeat(samples, 1)
    spans = np.vstack([*noise, rails, rng.choice([ends.min, ends.max], shape), codec.hardest_spans(rng)])
    return rng.permutation(spans.astype(codec.dtype)).reshape(-1, codec.channels_in)
