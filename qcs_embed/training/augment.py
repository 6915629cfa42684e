"""Signals like the recording's, but from a subject or a machine that it does not hold.

Without some of them in each batch, the entropy model grows so sure of the known shapes that it loses to a wavelet
codec on any other.
"""

import numpy as np

SHARE = 0.25  # of each batch: it costs a few percent on known subjects, and saves up to a quarter on others
LOG_SPEED = 0.4  # up to 1.5 times faster or slower, as pulses and shafts differ
LOG_GAIN = 0.4  # a deviation, for sensors that couple better or worse
ECHO_GAIN, LONGEST_ECHO = 0.5, 32  # a deviation, and rows: one echo changes a shape, but keeps its smoothness
TURNED = 0.25  # the chance that a channel is upside down, and that a run goes backward
SHIFTED_SHARE = 0.75  # of the runs. At 0.3 an electrode's offset still costs a sixth more bits; at this, 3%
SHIFT = 6  # deviations


def shifted(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """(runs, time, channels) at other baselines, so that a network learns to spend no bits on an offset."""
    offsets = rng.normal(0, SHIFT, (len(x), 1, x.shape[2])).astype(x.dtype)
    return np.where(rng.random((len(x), 1, 1)) < SHIFTED_SHARE, x + offsets, x)


def varied(rng: np.random.Generator, x: np.ndarray, rows: int) -> np.ndarray:
    """`rows` of each run in (runs, time, channels): at another speed and gain, echoed, and now and then turned."""
    runs, run, time = len(x), np.arange(len(x))[:, None], np.arange(rows)
    speed = np.minimum(np.exp(rng.uniform(-LOG_SPEED, LOG_SPEED, (runs, 1))), (x.shape[1] - 1) / rows)
    early, part = np.divmod(time * speed, 1)
    before, after = (x[run, np.minimum(early.astype(int) + n, x.shape[1] - 1)] for n in (0, 1))
    x = before + (after - before) * part[:, :, None]

    mean, echo = x.mean(1, keepdims=True), rng.normal(0, ECHO_GAIN, (runs, 1, 1))
    x = x - mean
    x = (x + echo * x[run, np.maximum(time - rng.integers(1, LONGEST_ECHO, (runs, 1)), 0)]) / np.hypot(1, echo)
    x = np.where(rng.random((runs, 1, x.shape[2])) < TURNED, -x, x)
    x = np.where(rng.random((runs, 1, 1)) < TURNED, x[:, ::-1], x)
    return mean + x * np.exp(rng.normal(0, LOG_GAIN, (runs, 1, 1)))
