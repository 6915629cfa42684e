"""Encoder inputs, as (rows, channels) int16, made from the model alone: no recorded sample ever ships with it."""

import numpy as np

from qcs_embed import units
from qcs_embed.codec.arithmetic import saturate
from qcs_embed.model import Codec, Model, sparse
from qcs_embed.reference.frames import apply, code_words, latents_of, overlapping, with_history
from qcs_embed.reference.prior import Mixture, Prior
from qcs_embed.reference.rangecoder import TOTAL

TYPICAL_FRAMES = 256


def excerpt(model: Model, rows: np.ndarray) -> np.ndarray:
    """As much of real rows as `typical` gives, repeated if there are too few."""
    return np.resize(rows[: TYPICAL_FRAMES * model.codec.hop], (TYPICAL_FRAMES * model.codec.hop, rows.shape[1]))


def typical(model: Model, frames: int = TYPICAL_FRAMES) -> np.ndarray:
    """What the model expects: draws from its sparse source, or what it decodes from likely indices."""
    rng, codec, front_end = np.random.default_rng(0), model.codec, model.signal.front_end
    if front_end and front_end.sparsity:
        x = sparse.draw(rng, frames, codec.channels_out, front_end.sparsity)
        return units.to_codes(front_end.measurements, sparse.measure(rng, front_end, x))
    codes = with_history(None, code_words(codec, _likely_indices(rng, codec, frames)), codec.delay)
    if codec.guard.centre is not None and front_end:
        spread = [channel.deviation / channel.scale for channel in front_end.measurements]
        return saturate(rng.normal(codec.guard.centre, spread, (frames, codec.channels_in)))
    return apply(codec.monitor or codec.decoder, overlapping(codes, codec.span)).reshape(-1, codec.channels_in)


def _likely_indices(rng: np.random.Generator, codec: Codec, frames: int) -> np.ndarray:
    if not codec.entropy:
        levels = np.array([len(group.codebook) for group in codec.quantizers for _ in range(group.count)])
        return (rng.beta(12, 12, (frames, len(levels))) * levels).astype(np.int16)
    largest = 32767 >> codec.entropy.shift

    def draw(_: int, mixture: Mixture) -> int:
        # Away from the tails, where a model that feeds on its own draws would run off.
        return min(max(mixture.value_at(int(TOTAL * rng.uniform(0.1, 0.9))), -largest), largest)

    prior = Prior(codec)
    return np.array([prior.frame(draw) for _ in range(frames)])


def hostile(model: Model) -> np.ndarray:
    """Noise, rails, the inputs that drive the first accumulators furthest, and latents on a threshold."""
    rng, codec = np.random.default_rng(1), model.codec
    shape = (6, codec.encoder.inputs)
    noise = [rng.integers(-size, size, shape) for size in (32768, 256)]
    rails = np.array([[32767], [-32768], [0]]).repeat(shape[1], 1)
    spans = [*noise, rails, rng.choice([-32768, 32767], shape), _ties(rng, codec)]
    for layer in codec.encoder.layers[:1]:
        heaviest = layer.weights[np.argsort(-np.abs(layer.weights.astype(int)).sum(1), stable=True)[:3]]
        worst = np.zeros((len(heaviest), shape[1] + layer.source + layer.inputs), int)
        worst[:, layer.source : layer.source + layer.inputs] = np.where(heaviest < 0, -32768, 32767)
        spans += [worst[:, : shape[1]], ~worst[:, : shape[1]]]
    spans_of_rows = np.vstack(spans).astype(np.int16)
    return rng.permutation(spans_of_rows).reshape(-1, codec.channels_in)


def _ties(rng: np.random.Generator, codec: Codec) -> np.ndarray:
    """Spans, found by trial, with a latent exactly on a threshold."""
    shape = (256 if codec.pursuit else 4096, codec.encoder.inputs)
    spans = saturate(rng.normal(size=shape) * 2 ** rng.uniform(2, 13, (shape[0], 1)))
    latents = latents_of(codec, spans).astype(int)
    if codec.entropy:
        tied = latents % (1 << codec.entropy.shift) == 0
    else:
        tied = np.isin(latents[:, : codec.quantizers[0].count], codec.quantizers[0].thresholds)
    return spans[tied.any(1)][:8]
