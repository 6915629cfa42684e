"""The entropy model's two tables. They are stored in each model, so only lowering depends on libm."""

import numpy as np

from qcs_embed.codec.arithmetic import TABLE_SIZE

PLACES_PER_LOGIT = 8
PLACES_PER_OCTAVE = 20
MIDDLE_SCALE_LOG2 = 1.4  # so that scales run from 1/32 to 215 steps


def sigmoid() -> np.ndarray:
    logits = (np.arange(TABLE_SIZE) - 128) / PLACES_PER_LOGIT
    return np.round(32767 / (1 + np.exp(-logits))).astype(np.int16)


def sharpness() -> np.ndarray:
    scales = 2 ** ((np.arange(256) - 128) / PLACES_PER_OCTAVE + MIDDLE_SCALE_LOG2)
    return np.minimum(np.round(1024 / scales), 32767).astype(np.int16)
