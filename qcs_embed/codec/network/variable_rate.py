"""A uniform quantizer, and a network that predicts each index. Twin of qcs_prior.h and qcs_variable_*.h."""

from collections.abc import Callable

import numpy as np

from qcs_embed import limits
from qcs_embed.codec.arithmetic import KERNEL_OVERREAD, TABLE_SIZE, Layer, Network, run
from qcs_embed.codec.bits import Malformed
from qcs_embed.codec.checks import check_layers, need, need_array
from qcs_embed.codec.network.coder import Coder, Frame, IndexCoder, Shape
from qcs_embed.codec.network.mixture import MIXTURE_PARAMETERS, Mixture
from qcs_embed.codec.rangecoder import TOTAL, RangeReader, RangeWriter

COLD_MARK = 1024
ALARM_ODDS = 8
WIDTH_BITS = 4
# A residual's width is the first whose sharpness, times the residual's mean size, is at most this.
# Sharpness is 1024 / scale, and a logistic's mean size is 1.39 scales; the rest leans toward the narrower width.
WIDTH_FIT = 1700
LARGEST_RESIDUAL_SUM = 2**17 - 1  # so that its product with a sharpness fits 32 bits
_LOG2 = np.array([0, 0, 256, 406, 512, 594, 662, 719, 768, 812, 850, 886, 918, 947, 975, 1000])


class VariableRate(Coder, tag="variable_rate", frozen=True):
    shift: int  # the step is 2**shift
    past: int  # frames of context
    trunk: int  # layers that run once a frame; the rest run in equal groups, one before each latent
    layers: tuple[Layer, ...]
    sigmoid: np.ndarray  # (257,) int16, rising from 0 to 32767
    sharpness: np.ndarray  # (256,) int16: 1024 / scale of a logistic, falling

    def prior(self, latents: int) -> Network:
        """Its inputs are activity, past frames, two cold-start marks, and this frame."""
        return Network((self.past + 2) * latents + 2, self.layers)

    def describe(self) -> str:
        return f"entropy model of {sum(layer.weights.size for layer in self.layers):,} weights"

    def quantize(self, latents: np.ndarray) -> np.ndarray:
        return latents >> self.shift

    def code_words(self, indices: np.ndarray) -> np.ndarray:
        return indices * np.int16(1 << self.shift)

    def code_word_range(self, latents: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full(latents, -32768), np.full(latents, 32767)

    def on_threshold(self, latents: np.ndarray) -> np.ndarray:
        return latents % (1 << self.shift) == 0

    def likely_indices(self, rng: np.random.Generator, frames: int, latents: int) -> np.ndarray:
        largest = 32767 >> self.shift

        def draw(_: int, mixture: Mixture) -> int:
            # Away from the tails, where a model that feeds on its own draws would run off.
            return min(max(mixture.value_at(int(TOTAL * rng.uniform(0.1, 0.9))), -largest), largest)

        prior = Prior(self, latents)
        return np.array([prior.frame(draw) for _ in range(frames)])

    def cold(self, shape: Shape) -> IndexCoder:
        return _RangeCoded(self, shape)

    def check_shape(self, shape: Shape) -> None:
        need(shape.hop * shape.channels <= limits.MAX_VARIABLE_FRAME, "window")
        need(1 <= self.shift <= 8, "quantizer step")
        need(1 <= self.past <= 4 and 0 <= self.trunk < len(self.layers) <= limits.MAX_LAYERS, "prior")
        need_array(self.sigmoid, "int16", (TABLE_SIZE,), "sigmoid table", 0, 32767)
        need((np.diff(self.sigmoid) >= 0).all(), "sigmoid table")
        need_array(self.sharpness, "int16", (256,), "sharpness table", 1, 32767)
        prior = self.prior(shape.latents)
        depth, odd = divmod(len(self.layers) - self.trunk, shape.latents)
        need(not odd and prior.inputs <= limits.MAX_CELLS, "prior")
        written, inputs = np.zeros(limits.MAX_CELLS, bool), slice(0, prior.inputs)
        current = prior.inputs - shape.latents
        written[:current] = True
        check_layers(self.layers[: self.trunk], written, inputs)
        for latent, first in enumerate(range(self.trunk, len(self.layers), depth)):
            check_layers(self.layers[first : first + depth], written, inputs)
            last = self.layers[first + depth - 1]
            need(last.outputs == MIXTURE_PARAMETERS and last.target == self.layers[-1].target, "prior")
            written[current + latent] = True
        need(all(layer.source + layer.inputs <= prior.cells - KERNEL_OVERREAD for layer in self.layers), "layer place")


def magnitude(indices: np.ndarray) -> np.ndarray:
    """About 256 × log2(1 + |index|)."""
    size = np.abs(indices.astype(np.int32)) + 1
    octaves = np.maximum(np.frexp(size)[1] - 4, 0)
    return 256 * octaves + _LOG2[size >> octaves]


class Prior:
    """The context of one packet. It starts cold, so that the packet decodes alone."""

    def __init__(self, entropy: VariableRate, count: int) -> None:
        network = entropy.prior(count)
        self.entropy, self.frames = entropy, 0
        self.memory, self.parameters = np.zeros(network.cells, np.int16), network.result
        context = self.memory[: network.inputs]
        self.activity, self.past, self.marks, self.current = np.split(context, [count, -count - 2, -count])

    def frame(self, code: Callable[[int, Mixture], int]) -> np.ndarray:
        """Predicts each index in turn, and has `code` write or read it."""
        entropy, count = self.entropy, len(self.current)
        depth = (len(entropy.layers) - entropy.trunk) // count
        self.marks[:] = [COLD_MARK if self.frames == age else 0 for age in (0, 1)]
        run(entropy.layers[: entropy.trunk], self.memory)
        for latent in range(count):
            run(entropy.layers[entropy.trunk + latent * depth :][:depth], self.memory)
            index = code(latent, Mixture(entropy, self.memory[self.parameters].tolist()))
            if not -32768 <= index << entropy.shift <= 32767:
                raise Malformed
            self.current[latent] = index << entropy.shift
        indices = self.current >> entropy.shift
        if self.frames:
            self.activity[:] = self.activity + ((magnitude(indices) - self.activity) >> 2)
            self.past[:] = np.concatenate([self.past[count:], self.current])
        else:
            self.activity[:], self.past[:] = magnitude(indices), np.tile(self.current, entropy.past)
        self.frames += 1
        return indices


class _RangeCoded:
    """A frame is its indices, the alarm, and after an alarm each channel's residual."""

    def __init__(self, entropy: VariableRate, shape: Shape) -> None:
        self._entropy, self._shape, self._prior = entropy, shape, Prior(entropy, shape.latents)

    def write(self, writer: RangeWriter, frame: Frame) -> None:
        self._prior.frame(lambda latent, mixture: mixture.write(writer, int(frame.indices[latent])))
        writer.put_rare(frame.residual is not None, ALARM_ODDS)
        if frame.residual is not None:
            for channel in frame.residual.T:
                self._write_residual(writer, channel)

    def _write_residual(self, writer: RangeWriter, values: np.ndarray) -> None:
        total, width = min(int(np.abs(values).sum()), LARGEST_RESIDUAL_SUM), 0
        while width < 2**WIDTH_BITS - 1:
            if total * int(self._entropy.sharpness[16 * width + 8]) <= WIDTH_FIT * len(values):
                break
            width += 1
        writer.put_bits(width, WIDTH_BITS)
        mixture = Mixture.for_residual(self._entropy, width)
        for value in values.tolist():
            mixture.write(writer, value)

    def read(self, reader: RangeReader) -> Frame:
        indices = self._prior.frame(lambda _, mixture: mixture.read(reader))
        if not reader.take_rare(ALARM_ODDS):
            return Frame(indices)
        channels = []
        for _ in range(self._shape.channels):
            mixture = Mixture.for_residual(self._entropy, reader.take_bits(WIDTH_BITS))
            channels.append([mixture.read(reader) for _ in range(self._shape.hop)])
        return Frame(indices, np.transpose(channels))
