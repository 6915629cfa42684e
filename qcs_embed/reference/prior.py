"""The entropy model: a mixture of two logistics for each index. Twin of firmware/common/qcs_prior.h."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

import numpy as np

from qcs_embed.codec.arithmetic import run
from qcs_embed.model import Codec, Entropy
from qcs_embed.reference.rangecoder import TOTAL, Malformed, RangeReader, RangeWriter

ESCAPE = TOTAL - 1
VALUE_LIMIT = 1 << 17  # an escape spells a value out in 18 bits
COLD_MARK = 1024
_LOG2 = np.array([0, 0, 256, 406, 512, 594, 662, 719, 768, 812, 850, 886, 918, 947, 975, 1000])


def magnitude(indices: np.ndarray) -> np.ndarray:
    """About 256 × log2(1 + |index|)."""
    size = np.abs(indices.astype(np.int32)) + 1
    octaves = np.maximum(np.frexp(size)[1] - 4, 0)
    return 256 * octaves + _LOG2[size >> octaves]


class Mixture:
    def __init__(self, entropy: Entropy, parameters: Sequence[int]) -> None:
        """From two means, as code words, and three places in the tables, counted from their middle."""
        first, second, weight = (min(max(place + 128, 0), 255) for place in parameters[2:])
        self.shift, self.sigmoid = entropy.shift, entropy.sigmoid
        self.parts = [
            (parameters[0], int(entropy.sharpness[first]), int(entropy.sigmoid[weight])),
            (parameters[1], int(entropy.sharpness[second]), TOTAL - int(entropy.sigmoid[weight])),
        ]

    @classmethod
    def for_residual(cls, entropy: Entropy, width: int) -> "Mixture":
        return cls(entropy, [0, 0, 16 * width - 128, 16 * width - 112, 0])

    def below(self, value: int) -> int:
        """The slots that smaller values take."""
        total = 0
        for mean, sharpness, weight in self.parts:
            distance = min(max(((2 * value - 1) << (self.shift - 1)) - mean, -32768), 32767)
            place = min(max(distance * sharpness >> (self.shift - 1), -32768), 32767) + 32768
            low, high = self.sigmoid[place >> 8 : (place >> 8) + 2].tolist()  # arithmetic.lookup, without arrays
            total += weight * (low + (((high - low) * (place & 255) + 128) >> 8))
        return total >> 15

    def value_at(self, slot: int) -> int:
        return bisect_right(range(-VALUE_LIMIT, VALUE_LIMIT + 1), slot, key=self.below) - 1 - VALUE_LIMIT

    def write(self, writer: RangeWriter, value: int) -> int:
        start = self.below(value)
        if size := self.below(value + 1) - start:
            writer.put(start, size)
        else:
            writer.put(ESCAPE, 1)
            for half in divmod(value + VALUE_LIMIT, 512):
                writer.put_bits(half, 9)
        return value

    def read(self, reader: RangeReader) -> int:
        slot = reader.peek()
        if slot == ESCAPE:
            reader.take(ESCAPE, 1)
            return reader.take_bits(9) * 512 + reader.take_bits(9) - VALUE_LIMIT
        value = self.value_at(slot)
        if not -VALUE_LIMIT <= value < VALUE_LIMIT:
            raise Malformed
        reader.take(self.below(value), self.below(value + 1) - self.below(value))
        return value


class Prior:
    """The context of one packet. It starts cold, so that the packet decodes alone."""

    def __init__(self, codec: Codec) -> None:
        assert codec.entropy and codec.prior
        self.entropy, self.frames = codec.entropy, 0
        self.memory, self.parameters = np.zeros(codec.prior.cells, np.int16), codec.prior.result
        context, count = self.memory[: codec.prior.inputs], codec.latents
        self.activity, self.past, self.marks, self.current = np.split(context, [count, -count - 2, -count])

    def frame(self, code: Callable[[int, Mixture], int]) -> np.ndarray:
        """Predicts each index in turn, and has `code` write or read it."""
        entropy, count = self.entropy, len(self.current)
        depth = (len(entropy.layers) - entropy.trunk) // count
        self.marks[:] = [COLD_MARK * (self.frames == age) for age in (0, 1)]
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
