"""From samples to indices and back, for many frames at once. Packets play no part here."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qcs_embed.codec.arithmetic import run
from qcs_embed.model import Codec, Network
from qcs_embed.reference.pursuit import pursue, scatter


def apply(network: Network, inputs: np.ndarray) -> np.ndarray:
    memory = np.zeros((len(inputs), network.cells), np.int16)
    memory[:, : network.inputs] = inputs
    run(network.layers, memory)
    return memory[:, network.result]


def overlapping(frames: np.ndarray, span: int) -> np.ndarray:
    """Each run of `span` rows, joined into one."""
    return sliding_window_view(frames.ravel(), span * frames.shape[1])[:: frames.shape[1]]


def latents_of(codec: Codec, spans: np.ndarray) -> np.ndarray:
    latents = apply(codec.encoder, spans)
    return pursue(codec.pursuit, spans, latents) if codec.pursuit else latents


def _by_quantizer(codec: Codec, values: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.cumsum([quantizer.count for quantizer in codec.quantizers])[:-1], 1)


def indices_of(codec: Codec, spans: np.ndarray) -> np.ndarray:
    """(frames, span × hop × channels) int16 samples to (frames, latents) int16 indices."""
    latents = latents_of(codec, spans)
    if codec.entropy:
        return latents >> codec.entropy.shift
    groups = zip(codec.quantizers, _by_quantizer(codec, latents), strict=True)
    return np.hstack([quantizer.thresholds.searchsorted(group, "right") for quantizer, group in groups]).astype(
        np.int16
    )


def code_words(codec: Codec, indices: np.ndarray) -> np.ndarray:
    """What DecNet reads for each frame."""
    if codec.entropy:
        return indices * np.int16(1 << codec.entropy.shift)
    groups = zip(codec.quantizers, _by_quantizer(codec, indices), strict=True)
    codes = np.hstack([quantizer.codebook[group] for quantizer, group in groups])
    return scatter(codes, codec.decoder.inputs) if codec.pursuit else codes


def with_history(history: np.ndarray | None, codes: np.ndarray, delay: int) -> np.ndarray:
    """The `delay` frames before these, then these. Where there were none, the first frame stands in."""
    return np.vstack([codes[:1].repeat(delay, 0) if history is None else history, codes])
