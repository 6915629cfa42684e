"""What the network chain asks of its quantizer and entropy model."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from qcs_embed.codec.stage import Stage


class Shape(NamedTuple):
    hop: int
    span: int
    channels: int
    latents: int


class Frame(NamedTuple):
    indices: np.ndarray
    residual: np.ndarray | None = None  # (hop, channels), where the guard tripped


class IndexCoder(Protocol):
    """Writes or reads frames, with what it remembers of those before."""

    def write(self, writer: Any, frame: Frame) -> None: ...
    def read(self, reader: Any) -> Frame: ...


class Coder(Stage, frozen=True):
    """Arrays are (frames, latents) int16."""

    @property
    def window_bits(self) -> int | None:
        return None

    def quantize(self, latents: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def code_words(self, indices: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def code_word_range(self, latents: int) -> tuple[np.ndarray, np.ndarray]:
        """Each latent's lowest and highest code word."""
        raise NotImplementedError

    def on_threshold(self, latents: np.ndarray) -> np.ndarray:
        """Which of these latents, or of their first columns, lie exactly between two cells."""
        raise NotImplementedError

    def likely_indices(self, rng: np.random.Generator, frames: int, latents: int) -> np.ndarray:
        raise NotImplementedError

    def cold(self, shape: Shape) -> IndexCoder:
        raise NotImplementedError

    def check_shape(self, shape: Shape) -> None:
        raise NotImplementedError
