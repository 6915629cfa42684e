"""EncNet and DecNet. Twin of qcs_latents.h and qcs_decoder_input.h."""

import numpy as np

from qcs_embed.codec.arithmetic import Network, apply
from qcs_embed.codec.checks import need
from qcs_embed.codec.stage import Stage


class Networks(Stage, tag="networks", frozen=True):
    encoder: Network  # sees `span` windows
    decoder: Network  # sees `span` frames of code words, and gives the oldest window

    @property
    def latents(self) -> int:
        return self.encoder.outputs

    def describe(self) -> str:
        return f"networks of {self.encoder.macs:,} and {self.decoder.macs:,} weights"

    def latents_of(self, spans: np.ndarray) -> np.ndarray:
        return apply(self.encoder, spans)

    def decoder_input(self, code_words: np.ndarray) -> np.ndarray:
        """What DecNet reads for each frame."""
        return code_words

    def check_latents(self, span: int, lowest: np.ndarray, highest: np.ndarray) -> None:
        """Given the range of each latent's code words."""
        need(self.decoder.inputs == span * self.latents, "shape")
