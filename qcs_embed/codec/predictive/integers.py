"""Integer operations of the predictive chain, on int64 arrays. Twin of qcs_predictive_integers.h."""

import numpy as np

from qcs_embed.codec.arithmetic import bit_length

LEVELS_PER_OCTAVE = 4


def wrap(values: np.ndarray, bits: int) -> np.ndarray:
    """What a two's-complement register of 32 or 64 bits keeps. NumPy's int64 wraps by itself."""
    return values.astype(np.int32).astype(np.int64) if bits == 32 else values


def clamp(values: np.ndarray, bits: int) -> np.ndarray:
    """The nearest signed number of that many bits."""
    return np.maximum(np.minimum(values, (1 << bits - 1) - 1), -(1 << bits - 1))


def level_of(values: np.ndarray) -> np.ndarray:
    """About 4 × log2(values / 4), rounded down, for values from 4 on."""
    octave = bit_length(values) - 3
    return LEVELS_PER_OCTAVE * octave + (values >> octave & 3)


def fold(indices: np.ndarray) -> np.ndarray:
    """0, -1, 1, -2, 2... to 0, 1, 2, 3, 4..."""
    return np.where(indices < 0, -2 * indices - 1, 2 * indices)


def unfold(folded: np.ndarray) -> np.ndarray:
    return np.where(folded & 1, -(folded >> 1) - 1, folded >> 1)
