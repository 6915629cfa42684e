"""Seeded random integer models, which need no training."""

from functools import partial
from itertools import pairwise

import numpy as np

from qcs_embed.codec.arithmetic import Layer, Network
from qcs_embed.codec.network import (
    CentreGuard,
    FixedRate,
    Guard,
    NetworkCodec,
    Networks,
    Pursuit,
    TableQuantizer,
    VariableRate,
    entropy_tables,
)
from qcs_embed.model import Channel, Signal
from qcs_embed.modelfile import new_model


def layer(rng, source, inputs, target, outputs, activation=None, gain=1.0, dtype=np.int16):
    largest = min(np.iinfo(dtype).max, 60000 // inputs)
    weights = rng.integers(-largest, largest + 1, (outputs, inputs)).astype(dtype)
    shift = int(np.clip(np.log2(largest * inputs**0.5 / 2 / gain), 0, 31))
    bias = rng.integers(-(8 << min(shift, 20)), 8 << min(shift, 20), outputs).astype(np.int32)
    table = np.sort(rng.integers(-32768, 32768, 257)).astype(np.int16) if activation == "table" else None
    return Layer(weights, bias, shift, source, target, activation == "relu", table)


def network(rng, sizes, activation="relu", dtype=np.int16):
    layers, source = [], 0
    for n, (inputs, outputs) in enumerate(pairwise(sizes), 2):
        target = source + inputs + inputs % 2
        layers.append(layer(rng, source, inputs, target, outputs, activation if n < len(sizes) else None, dtype=dtype))
        source = target
    return Network(sizes[0], tuple(layers))


def quantizer(rng, count, levels):
    thresholds, codebook = (np.sort(rng.integers(-3000, 3000, n)).astype(np.int16) for n in (levels - 1, levels))
    return TableQuantizer(count, thresholds, codebook)


def guard(channels, bound=6000, step=5, **more):
    def each(value, dtype):
        return np.full(channels, value, dtype)

    kind = CentreGuard if more else Guard
    return kind(each(bound, np.int32), each(20, np.int32), 20000, 50000, each(step, np.int16), **more)


def finish(codec, packet=244):
    channels = tuple(Channel(f"ch{n + 1}", "", 1.0, 0.0, 1000.0) for n in range(codec.channels_out))
    return new_model(codec, Signal(channels), packet)


def fixed(seed=0, hop=7, channels=3, groups=((5, 13),), hidden=(11,), activation="relu", monitor=True, dtype=np.int16):
    """`groups` holds (latents, levels) pairs."""
    rng = np.random.default_rng(seed)
    frame, latents = hop * channels, sum(count for count, _ in groups)
    encoder = network(rng, [frame, 9, latents], activation, dtype)
    decoder = network(rng, [latents, *hidden, frame], activation, dtype)
    check = guard(channels) if monitor else guard(channels, centre=np.zeros(channels, np.int16))
    quantizers = tuple(quantizer(rng, *group) for group in groups)
    return finish(NetworkCodec(hop, 1, channels, channels, Networks(encoder, decoder), FixedRate(quantizers), check))


def variable(seed=0, hop=8, channels=1, span=3, latents=3, shift=6, past=2, bound=6000, step=5):
    rng = np.random.default_rng(seed)
    frame, known = hop * channels, (past + 1) * latents + 2
    trunk = known + latents
    end = trunk + 4 + 2 * latents
    layers = [layer(rng, 0, known, trunk, 4, "relu")]
    for n in range(latents):
        group = trunk + 4 + 2 * n
        for made in layer(rng, 0, group, group, 2, "relu"), layer(rng, 0, group + 2, end, 5, gain=0.03):
            made.weights[:, known + n : trunk] = 0  # latents that are not known yet
            layers.append(made)
    entropy = VariableRate(shift, past, 1, tuple(layers), entropy_tables.sigmoid(), entropy_tables.sharpness())
    encoder, decoder = network(rng, [span * frame, latents]), network(rng, [span * latents, 7, frame])
    return finish(
        NetworkCodec(hop, span, channels, channels, Networks(encoder, decoder), entropy, guard(channels, bound, step))
    )


def sparse(seed=0, length=11, atoms=3):
    """A pursuit with a square Φ, so that it needs no front end."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(length, length))
    matrix /= np.linalg.norm(matrix, axis=0)
    gram = np.round(16384 * matrix.T @ matrix).astype(np.int16)
    schedule = np.array([0, *rng.integers(0, 2**atoms - 1, 3)], np.int32)
    neighbours = np.argsort(-np.abs(gram))[:, :3].astype(np.int16)
    places = np.arange(length, dtype=np.int16)
    quantizers = quantizer(rng, atoms, 40), TableQuantizer(atoms, places[1:], places)
    pursuit = Pursuit(network(rng, [length, length]), Network(length, ()), atoms, gram, neighbours, schedule, 10**6)
    return finish(NetworkCodec(length, 1, 1, 1, pursuit, FixedRate(quantizers), guard(1)))


def signal(model, rows, seed=0):
    """A wandering signal with a few full-scale bursts, as (rows, channels) int16."""
    rng = np.random.default_rng(seed)
    shape = (rows, model.codec.channels_in)
    values = 600 * np.sin(np.arange(rows)[:, None] / 9) + rng.normal(0, 100, shape)
    for start in rng.integers(0, rows, rows // 200):
        values[start : start + 12] = rng.choice([-32768, 32767], values[start : start + 12].shape)
    return values.astype(np.int16)


FROZEN_RECIPES = {
    "fixed": partial(fixed, 1, hop=5, channels=2, groups=((5, 13), (4, 300)), activation="table"),
    "pursuit": partial(sparse, 2),
    "variable": partial(variable, 3, hop=4, channels=2),
}
