"""From a target to each channel's step."""

import math

import numpy as np

from qcs_embed.codec.predictive.quantizer import EXACT_STEP, LARGEST_STEP, ResidualQuantizer
from qcs_embed.training.target import LEVEL_ROWS, Target

LEVEL_OF_ONE = 0.25  # what the sensor's logarithm of a variance of 1 is, on average


def tolerances(target: Target, factor: float) -> np.ndarray:
    """The largest error of each channel, in codes, before rounding. Half a code is exact."""
    widest = target.bound_at(factor) + 0.5
    if target.rms is None or (target.snr_db is not None and not target.only_down):
        return widest
    return np.clip(math.sqrt(3) * factor * target.rms, 0.5, widest)  # errors lie evenly within it


def quantizer_for(target: Target, factor: float, reach: np.ndarray, hop: int, sample_bits: int) -> ResidualQuantizer:
    """`reach` is each channel's step over its largest error."""
    tolerance = np.minimum(tolerances(target, factor), LARGEST_STEP[sample_bits] / EXACT_STEP / 2)
    bound, following = target.bound_at(factor).astype(np.int64), target.snr_db is not None
    steps = np.maximum(np.rint(reach * tolerance * EXACT_STEP), EXACT_STEP)
    # A step between two whole ones can err half a code more. Those under a step that follows the level are such.
    fractional = np.maximum(2 * bound * EXACT_STEP + EXACT_STEP - 2, EXACT_STEP)
    whole = np.rint(steps / EXACT_STEP) * EXACT_STEP
    steps = np.where((steps > fractional) | (target.rms is None), whole, steps)
    dead_zones = np.minimum(np.ceil(tolerance) - 1, steps // EXACT_STEP).astype(np.int32)
    quantizer = ResidualQuantizer(steps.astype(np.int32), dead_zones)
    if not following or not quantizer.lossy.any():
        return quantizer
    assert target.snr_db is not None
    # The variance at which the full step leaves the error that is asked.
    variance = tolerance**2 / 3 * 10 ** (target.snr_db / 10) / (1 if target.only_down else factor**2)
    levels = np.clip(np.rint(2 * np.log2(variance) + LEVEL_OF_ONE), -255, 255).astype(np.int32)
    return ResidualQuantizer(quantizer.steps, dead_zones, hop * -(-LEVEL_ROWS // hop), levels)
