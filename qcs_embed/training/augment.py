"""Signals like the recording's, but from a subject or a machine that it does not hold.

Without some of them in each batch, the entropy model grows so sure of the known shapes that it loses to a wavelet
codec on any other.
"""

import numpy as np

SHARE = 0.25
LOG_SPEED, LOG_GAIN, ECHO_GAIN, LONGEST_ECHO, TURNED = 0.4, 0.4, 0.5, 32, 0.25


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
