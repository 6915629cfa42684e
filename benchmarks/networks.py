"""Random float networks for the speed benchmarks, and their integer forms."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qcs_embed.codec.arithmetic import TABLE_SIZE, Layer, saturate

INPUT_SCALE = 4096  # inputs are N(0, 1), so this leaves room for eight deviations
ACTIVATIONS = {"identity": lambda u: u, "relu": lambda u: np.maximum(u, 0), "tanh": np.tanh}


class FloatLayer(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray
    activation: str


def random_network(sizes: Sequence[int], hidden: str) -> list[FloatLayer]:
    rng = np.random.default_rng(list(sizes))
    activations = [hidden] * (len(sizes) - 2) + ["identity"]
    return [
        FloatLayer(rng.normal(0, inputs**-0.5, (outputs, inputs)).clip(-0.99, 0.99), rng.normal(0, 0.1, outputs), name)
        for (inputs, outputs), name in zip(itertools.pairwise(sizes), activations, strict=True)
    ]


def forward(net: Sequence[FloatLayer], x: np.ndarray) -> np.ndarray:
    for weights, bias, activation in net:
        x = ACTIVATIONS[activation](x @ weights.T + bias)
    return x


def places(net: Sequence[FloatLayer], reuse: bool = True) -> list[tuple[int, int]]:
    """Each layer's source and target: two stretches used in turn, or one after another."""
    sizes = [(size + 1) // 2 * 2 for size in (net[0].weights.shape[1], *(len(layer.bias) for layer in net))]
    starts = itertools.cycle((0, max(sizes[::2]))) if reuse else itertools.accumulate(sizes, initial=0)
    return list(itertools.islice(itertools.pairwise(starts), len(net)))


def cells(layers: Sequence[Layer]) -> int:
    """The size of the memory, with the padding that kernels may read."""
    return (max(max(layer.source + layer.inputs + 8, layer.target + layer.outputs) for layer in layers) + 1) // 2 * 2


def tanh_table(input_scale: float, output_scale: float) -> np.ndarray:
    return saturate(np.rint(np.tanh(np.linspace(-32768, 32768, TABLE_SIZE) / input_scale) * output_scale))


def quantize(
    net: Sequence[FloatLayer], dtype: type[np.signedinteger] = np.int16, reuse: bool = True
) -> tuple[list[Layer], float]:
    """The layers, with the largest weights that cannot overflow, and the scale of their output."""
    layers, scale = [], float(INPUT_SCALE)
    for (weights, bias, activation), (source, target) in zip(net, places(net, reuse), strict=True):
        room = (64000 - weights.shape[1]) / (np.abs(weights).sum(1) + np.abs(bias) * scale / 32768).max()
        gain = min(room, np.iinfo(dtype).max / np.abs(weights).max())
        reach = 4 if activation == "tanh" else 8  # the least magnitude that saturates
        shift = int(np.ceil(np.log2(scale * gain * reach / 32768)))
        integers = np.rint(weights * gain).astype(dtype), np.rint(bias * scale * gain + 2**shift / 2).astype(np.int32)
        scale *= gain / 2**shift
        table = None
        if activation == "tanh":
            table, scale = tanh_table(scale, 32767), 32767
        layers.append(Layer(*integers, shift, source, target, activation == "relu", table))
    return layers, scale


def snr_db(exact: np.ndarray, actual: np.ndarray) -> float:
    return float(10 * np.log10(np.sum(exact**2) / np.sum((exact - actual) ** 2)))
