"""Calibrates the guard of a network codec on the validation data."""

from dataclasses import replace

import numpy as np

from qcs_embed.codec.arithmetic import Layer
from qcs_embed.model import Codec, Guard
from qcs_embed.training.lowering.layers import Dense, Scaling, lower
from qcs_embed.training.lowering.scoring import through
from qcs_embed.training.problem import Problem
from qcs_embed.training.target import DEFAULT_BOUND

BLOCK_ROWS = 128


def open_guard(channels: int) -> Guard:
    """One that hardly ever trips, for a codec whose errors are not known yet. It takes as many cycles as a real one."""
    ones = np.ones(channels, np.int32)
    return Guard(65534 * ones, ones, 2**28, 2**29, np.zeros(channels, np.int16))


def projection(problem: Problem, x: np.ndarray, decoded: slice) -> tuple[Layer, ...]:
    """Φ as a layer that follows DecNet. `x` is normalised training data."""
    assert problem.signal.front_end and problem.window
    outputs, y = problem.signal.outputs, problem.signal.inputs
    (x_offset, x_scale), (y_offset, y_scale) = (
        np.array([(c.offset, c.scale) for c in side]).T for side in (outputs, y)
    )
    layer = Dense(
        problem.signal.front_end.matrix,
        np.zeros(len(y)),
        decoded.start,
        decoded.stop,
        Scaling(1 / y_scale, -y_offset / y_scale),
    )
    readings = problem.scaling(problem.window).apply(x) * x_scale + x_offset
    return lower([layer], readings, Scaling(1 / x_scale, -x_offset / x_scale), start=decoded.start)


def with_guard(problem: Problem, codec: Codec, tolerance: float, rms: np.ndarray | None = None) -> Codec:
    """Trips where a block has `tolerance` times the squared error of the 99th-percentile validation block.

    `rms` is each channel's intended error in codes, at variable rate. Otherwise it is measured.
    """
    errors = [_errors(codec, rows) for rows in problem.validation_inputs]
    error = np.abs(np.concatenate(errors))
    if rms is None:
        rms = np.maximum(np.sqrt(np.square(error).mean(0)), 0.5)
        peaks = np.maximum.reduceat(error, np.arange(0, len(error), codec.hop))
        bound = np.maximum(DEFAULT_BOUND * rms, 1.5 * np.quantile(peaks, 0.995, axis=0))
    else:
        bound = DEFAULT_BOUND * rms
    bound = np.clip(np.minimum(_bound(problem, bound), 127 * rms), 0, 65535).astype(np.int32)

    energy, rows = np.square(error / rms).mean(1), 1 if problem.signal.front_end else BLOCK_ROWS
    limit = tolerance * max(_worst_block(energy, rows), 1)
    if codec.hop > rows:  # The error may all lie in one block of the window.
        limit = max(limit * rows / codec.hop, min(1.5, tolerance) * _worst_block(energy, codec.hop))
    # Frames may save up half of their share, so that one sharp beat need not trip the guard. No block can overspend.
    frames = -(-rows // codec.hop)
    refill = limit / min(frames, 2)
    unit = min(256 * codec.frame_in, 2**30 / (limit * frames))  # the gain makes an RMS error count as 16 squared
    step = np.floor(np.log2(np.clip(2 * np.minimum(bound, np.sqrt(refill) * rms), 1, 2**15)))
    guard = replace(
        codec.guard,
        bound=bound,
        gain=np.minimum(65536 / rms, 2**25).astype(np.int32),
        refill=int(unit * refill),
        capacity=int(unit * (limit * frames - refill * (frames - 1))),
        step=step.astype(np.int16),
    )
    return replace(codec, guard=guard)


def _errors(codec: Codec, rows: np.ndarray) -> np.ndarray:
    if codec.monitor is None:
        return rows.astype(float) - codec.guard.centre
    return rows.astype(float) - through(codec, codec.monitor, rows).reshape(-1, codec.channels_in)[: len(rows)]


def _worst_block(energy: np.ndarray, rows: int) -> float:
    rows = min(rows, len(energy))
    return float(np.quantile(energy[: len(energy) // rows * rows].reshape(-1, rows).mean(1), 0.99))


def _bound(problem: Problem, default: np.ndarray) -> np.ndarray:
    """In codes, less the half code that a reading may lose on its way in."""
    if problem.options.max_error is None:
        return default - 0.5
    scale = np.array([channel.scale for channel in problem.signal.channels])
    return problem.options.max_error / scale - 0.5
