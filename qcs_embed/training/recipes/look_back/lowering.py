"""From floats and counts to the integers of a look-back codec."""

import numpy as np

from qcs_embed.codec.arithmetic import Layer, worst_accumulator
from qcs_embed.codec.look_back.stages import SYMBOLS, TABLE_TOTAL

FINEST_SHIFT = 15


def integer_layer(
    weights: np.ndarray, target: int, bias: np.ndarray | float = 0.0, source: int = 0, relu: bool = False
) -> Layer:
    """(outputs, inputs) weights, as finely as no input can make an accumulator overflow."""
    for shift in range(FINEST_SHIFT, -1, -1):
        whole = np.rint(weights * 2**shift)
        offsets = np.rint(np.full(len(weights), bias) * 2**shift) + (1 << shift >> 1)
        if np.abs(whole).max() < 2**15 and worst_accumulator(whole, offsets) < 2**31:
            break
    return Layer(np.ascontiguousarray(whole, np.int16), offsets.astype(np.int32), shift, source, target, relu)


def slots(counts: np.ndarray) -> np.ndarray:
    """(tables, SYMBOLS) counts to slots, at least one each."""
    result = 1 + np.floor(counts / counts.sum(1, keepdims=True) * (TABLE_TOTAL - SYMBOLS))
    result[np.arange(len(result)), result.argmax(1)] += TABLE_TOTAL - result.sum(1)
    return result.astype(np.int16)
