"""The packet layer in NumPy: slow, plain, and the definition of what the C must do bit for bit."""

from qcs_embed.reference.decoder import Decoder
from qcs_embed.reference.encoder import Encoder, encode

__all__ = ["Decoder", "Encoder", "encode"]
