"""Quantizers with thresholds and code words, and indices of fixed width. Twin of qcs_fixed_*.h."""

from dataclasses import dataclass

import numpy as np

from qcs_embed import limits
from qcs_embed.codec.bits import BitReader, BitWriter, Malformed
from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.network.coder import Coder, Frame, IndexCoder, Shape

FEWEST_WINDOW_BITS = 8


@dataclass(frozen=True, eq=False)
class TableQuantizer:
    """The quantizer of `count` neighbouring latents. An index counts the thresholds at or below it."""

    count: int
    thresholds: np.ndarray  # (levels - 1,) int16, sorted
    codebook: np.ndarray  # (levels,) int16

    @property
    def bits(self) -> int:
        return (len(self.codebook) - 1).bit_length()


class FixedRate(Coder, tag="fixed_rate", frozen=True):
    quantizers: tuple[TableQuantizer, ...]

    @property
    def index_bits(self) -> int:
        return sum(quantizer.count * quantizer.bits for quantizer in self.quantizers)

    @property
    def window_bits(self) -> int:
        return max(FEWEST_WINDOW_BITS, self.index_bits)

    def describe(self) -> str:
        return f"{self.window_bits} bits a window"

    def _of_each_latent(self) -> list[TableQuantizer]:
        return [quantizer for quantizer in self.quantizers for _ in range(quantizer.count)]

    def quantize(self, latents: np.ndarray) -> np.ndarray:
        columns = zip(self._of_each_latent(), latents.T, strict=True)
        return np.stack([one.thresholds.searchsorted(column, "right") for one, column in columns], 1).astype(np.int16)

    def code_words(self, indices: np.ndarray) -> np.ndarray:
        return np.stack(
            [one.codebook[column] for one, column in zip(self._of_each_latent(), indices.T, strict=True)], 1
        )

    def code_word_range(self, latents: int) -> tuple[np.ndarray, np.ndarray]:
        books = [quantizer.codebook for quantizer in self._of_each_latent()]
        return np.array([book.min() for book in books]), np.array([book.max() for book in books])

    def on_threshold(self, latents: np.ndarray) -> np.ndarray:
        first = self.quantizers[0]
        return np.isin(latents[:, : first.count], first.thresholds)

    def likely_indices(self, rng: np.random.Generator, frames: int, latents: int) -> np.ndarray:
        levels = np.array([len(quantizer.codebook) for quantizer in self._of_each_latent()])
        return (rng.beta(12, 12, (frames, latents)) * levels).astype(np.int16)  # a bell around the middle level

    def cold(self, shape: Shape) -> IndexCoder:
        return self  # no frame depends on another

    def write(self, writer: BitWriter, frame: Frame) -> None:
        for quantizer, index in zip(self._of_each_latent(), frame.indices.tolist(), strict=True):
            writer.put_bits(index, quantizer.bits)
        writer.put_bits(0, self.window_bits - self.index_bits)

    def read(self, reader: BitReader) -> Frame:
        indices = []
        for quantizer in self._of_each_latent():
            indices.append(reader.take_bits(quantizer.bits))
            if indices[-1] >= len(quantizer.codebook):
                raise Malformed
        reader.take_bits(self.window_bits - self.index_bits)
        return Frame(np.array(indices, np.int16))

    def check_shape(self, shape: Shape) -> None:
        need(shape.span == 1, "span")
        for quantizer in self.quantizers:
            levels = quantizer.codebook.size
            need(quantizer.count > 0 and 2 <= levels <= limits.MAX_LEVELS, "number of levels")
            need_array(quantizer.codebook, "int16", (levels,), "code book")
            need_array(quantizer.thresholds, "int16", (levels - 1,), "thresholds")
            need((np.diff(quantizer.thresholds.astype(int)) >= 0).all(), "order of thresholds")
        need(sum(quantizer.count for quantizer in self.quantizers) == shape.latents, "quantizer")
