"""Linear prediction in a closed loop: exact, or within a bound on each sample. docs/lossless.md explains it."""

from qcs_embed.codec.predictive.chain import PredictiveCodec

__all__ = ["PredictiveCodec"]
