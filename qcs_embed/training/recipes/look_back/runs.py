"""Stretches of the training data, each coded as a stream of its own."""

import math

import numpy as np

from qcs_embed.codec.arithmetic import saturate
from qcs_embed.training import augment

RUN_WINDOWS = 192  # a packet or two at the rates where this chain wins
FEWEST_RUNS = 16
LOG_GAIN = 0.2  # a deviation, so that the tables suit subjects a little stronger or weaker than the known ones


def draw(rng: np.random.Generator, segments: list[np.ndarray], hop: int, samples: int, vary: bool) -> list[np.ndarray]:
    """About `samples` in all, from places spread evenly over the segments. With `vary`, some are reshaped."""
    segments = [x for x in segments if len(x) >= 2 * hop]
    lengths, channels = np.array([len(x) for x in segments]), segments[0].shape[1]
    rows = min(RUN_WINDOWS * hop, max(RUN_WINDOWS * hop // 4, samples // channels // FEWEST_RUNS))
    count = math.ceil(samples / channels / np.average(np.minimum(lengths, rows), weights=lengths))
    places = (rng.random() + np.arange(count)) / count * lengths.sum()
    return [_run(rng, segments[one], hop, rows, vary) for one in np.cumsum(lengths).searchsorted(places, "right")]


def _run(rng: np.random.Generator, segment: np.ndarray, hop: int, rows: int, vary: bool) -> np.ndarray:
    rows = min(rows, len(segment) - hop)  # so that windows fall differently each time
    start = rng.integers(len(segment) - rows + 1)
    if vary and rng.random() < augment.SHARE:
        x = augment.varied(rng, segment[None, start : start + 2 * rows].astype(float), rows)[0]
    else:
        x = segment[start : start + rows].astype(float)
        x = x.mean(0) + (x - x.mean(0)) * np.exp(rng.normal(0, LOG_GAIN, x.shape[1]))
    return saturate(np.rint(x))
