"""A network that only the gateway runs, to take back some of a chain's error. Twin of qcs_gateway_network.h.

It is a stack of convolutions over *positions* of `stride` rows. It sees the slopes of one packet's decoded rows, and
zeros beyond them, so neither an offset nor another packet changes what it gives.
"""

import numpy as np

from qcs_embed.codec.arithmetic import Layer, dense, overlapping, saturate, worst_accumulator
from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.tagged import Stage

TAPS = 3  # positions that each layer reads
GAIN_SHIFT, LARGEST_GAIN = 8, 65535  # so that a slope times its gain fits 32 bits
MOST_LAYERS, MOST_WIDTH = 16, 256


class GatewayNetwork(Stage, frozen=True, tag="gateway_network"):
    stride: int
    gain: np.ndarray  # (channels,) int32: a slope goes in as slope × gain >> GAIN_SHIFT
    clamp: np.ndarray  # (channels,) int16: the largest correction, which adds to the chain's bound
    layers: tuple[Layer, ...]  # each reads TAPS positions of the one before; their sources and targets are 0

    @property
    def width(self) -> int:
        """The units at each position, in all layers but the last."""
        return self.layers[0].outputs

    @property
    def multiplies(self) -> float:
        """For each sample."""
        return sum(layer.weights.size for layer in self.layers) / self.layers[-1].outputs

    def describe(self) -> str:
        return f"a network of {self.multiplies:,.0f} multiplies a sample on the gateway"

    def check(self, bound: np.ndarray) -> None:
        """`bound` is the chain's."""
        need_array(self.gain, "int32", bound.shape, "gateway network's gain", 0, LARGEST_GAIN)
        need_array(self.clamp, "int16", bound.shape, "gateway network's clamp", 0, 32767)
        need(not self.clamp[bound == 0].any(), "gateway network, which would change an exact channel")
        need(2 <= len(self.layers) <= MOST_LAYERS, "gateway network's depth")
        need(self.layers[0].weights.ndim == 2, "gateway network's weights")
        cells = self.stride * len(bound)
        need(0 < TAPS * cells <= self.width <= MOST_WIDTH and self.width % 2 == 0, "gateway network's width")
        sizes = [cells, *[self.width] * (len(self.layers) - 1), cells]
        for layer, inputs, outputs in zip(self.layers, sizes, sizes[1:], strict=False):
            need_array(layer.weights, "int16", (outputs, TAPS * inputs), "gateway network's weights")
            need_array(layer.bias, "int32", (outputs,), "gateway network's bias")
            need(worst_accumulator(layer.weights, layer.bias) < 2**31, "weights, which could overflow an accumulator")
            need(0 <= layer.shift <= 31 and layer.table is None, "gateway network's layer")
            need(layer.source == layer.target == 0, "layer place")

    def refined(self, rows: np.ndarray, hop: int, delay: int) -> np.ndarray:
        """One packet's (rows, channels) samples, corrected."""
        limits = np.iinfo(rows.dtype)
        parts = [part + self._correction(part) for part in pieces(rows, hop, delay)]
        return np.concatenate(parts).clip(limits.min, limits.max).astype(rows.dtype) if parts else rows

    def _correction(self, rows: np.ndarray) -> np.ndarray:
        cells = np.pad(slopes(rows, self.gain, self.stride), [(len(self.layers),) * 2, (0, 0)])
        for layer in self.layers:
            cells = dense(layer, overlapping(cells, TAPS))
        return cells.reshape(-1, rows.shape[1])[: len(rows)].clip(-self.clamp, self.clamp).astype(np.int64)


def pieces(rows: np.ndarray, hop: int, delay: int) -> list[np.ndarray]:
    """A loss can spoil the first `delay` windows. Each is a piece of its own, so that it spoils no other row."""
    return [piece for piece in np.split(rows, hop * np.arange(1, delay + 1)) if len(piece)]


def slopes(rows: np.ndarray, gain: np.ndarray, stride: int) -> np.ndarray:
    """(positions, stride × channels) int16. The first row has no slope, and zeros fill up the last position."""
    steps = saturate(np.diff(rows.astype(np.int64), axis=0))
    scaled = saturate(steps.astype(np.int32) * gain >> GAIN_SHIFT)
    return np.pad(scaled, [(1, -len(rows) % stride), (0, 0)]).reshape(-1, stride * rows.shape[1])
