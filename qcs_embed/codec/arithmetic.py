"""The integer operations that every network is made of. Each has a C twin of the same name in firmware/."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TABLE_SIZE = 257
KERNEL_OVERREAD = 8  # cells that a kernel may read, with zero weights, past a layer's inputs


@dataclass(frozen=True, eq=False)
class Layer:
    """A matrix-vector product from one stretch of an int16 memory to another.

    A layer that reads several neighbouring stretches is a skip connection, so no other operation is needed.
    `source` is even, so that kernels can load pairs, and the two stretches never overlap.
    """

    weights: np.ndarray  # (outputs, inputs), int16 or int8
    bias: np.ndarray  # (outputs,) int32; holds the half step that makes the shift round
    shift: int  # 0 to 31
    source: int
    target: int
    relu: bool = False
    table: np.ndarray | None = None  # (TABLE_SIZE,) int16; never together with relu

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[0])


@dataclass(frozen=True, eq=False)
class Network:
    """Layers over a memory whose first `inputs` cells are given."""

    inputs: int
    layers: tuple[Layer, ...]

    @property
    def result(self) -> slice:
        """Where the output lies. With no layers, it is the input."""
        if not self.layers:
            return slice(0, self.inputs)
        return slice(self.layers[-1].target, self.layers[-1].target + self.layers[-1].outputs)

    @property
    def outputs(self) -> int:
        return self.result.stop - self.result.start

    @property
    def cells(self) -> int:
        end = max([self.inputs, *(layer.target + layer.outputs for layer in self.layers)])
        return end + end % 2 + KERNEL_OVERREAD

    @property
    def macs(self) -> int:
        return sum(layer.weights.size for layer in self.layers)


def worst_accumulator(weights: np.ndarray, bias: np.ndarray) -> int:
    """The largest magnitude that any int16 input can give any partial sum. It must stay below 2**31."""
    return int((32768 * np.abs(weights.astype(np.int64)).sum(1) + np.abs(bias.astype(np.int64))).max())


def bit_length(values: np.ndarray) -> np.ndarray:
    """Of numbers from 0 to 2**53, which a float holds exactly. It is as wide as they are, and at least 32 bits."""
    return np.frexp(values)[1].astype(np.result_type(values, np.int32), copy=False)


def saturate(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -32768, 32767).astype(np.int16)


def lookup(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate in a table whose entries lie 256 apart, from -32768 to 32768. Ties round upward."""
    place = values.astype(np.int32) + 32768
    low, high = table[place >> 8].astype(np.int32), table[(place >> 8) + 1].astype(np.int32)
    return (low + (((high - low) * (place & 255) + 128) >> 8)).astype(table.dtype)


def dense(layer: Layer, inputs: np.ndarray) -> np.ndarray:
    """(..., inputs) int16 to (..., outputs) int16."""
    # Sums stay below 2**31, so float64 holds them exactly, and BLAS is far faster than NumPy's integer product.
    sums = (inputs.astype(np.float64) @ layer.weights.T.astype(np.float64)).astype(np.int64) + layer.bias
    values = saturate(sums >> layer.shift)
    if layer.table is not None:
        return lookup(layer.table, values)
    return np.maximum(values, 0) if layer.relu else values


def run(layers: Sequence[Layer], memory: np.ndarray) -> None:
    """Apply the layers in turn to a (..., cells) int16 memory, in place."""
    for layer in layers:
        inputs = memory[..., layer.source : layer.source + layer.inputs]
        memory[..., layer.target : layer.target + layer.outputs] = dense(layer, inputs)


def apply(network: Network, inputs: np.ndarray) -> np.ndarray:
    """(count, inputs) int16 to (count, outputs) int16."""
    memory = np.zeros((len(inputs), network.cells), np.int16)
    memory[:, : network.inputs] = inputs
    run(network.layers, memory)
    return memory[:, network.result]


def overlapping(frames: np.ndarray, span: int) -> np.ndarray:
    """Each run of `span` rows, joined into one."""
    return sliding_window_view(frames.ravel(), span * frames.shape[1])[:: frames.shape[1]]


def with_history(history: np.ndarray | None, newest: np.ndarray, length: int) -> np.ndarray:
    """The `length` rows before these, then these. Where there were none, the first row stands in."""
    if history is None:
        history = newest[:1].repeat(length, 0)
    return np.vstack([history, newest])
