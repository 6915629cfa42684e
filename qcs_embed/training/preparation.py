"""From options and a recording to what a recipe trains on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from qcs_embed import limits
from qcs_embed.errors import InputError
from qcs_embed.host import measure
from qcs_embed.model import Channel, FrontEnd, Signal, sparse
from qcs_embed.options import DEFAULT_NMSE, TrainOptions
from qcs_embed.recording import ReadOptions, Recording, read
from qcs_embed.training.channels import choose_channels
from qcs_embed.training.problem import Problem
from qcs_embed.training.split import excerpt, split
from qcs_embed.training.target import Target

MOST_TRAINING_SAMPLES, MOST_VALIDATION_SAMPLES = 2**24, 2**20
DEFAULT_RATE = 2.0
SPARSE_DRAWS = 20000


def prepare(recording: Recording | None, options: TrainOptions) -> Problem:
    """Refuses, before any training, options that do not go together and data that is too little."""
    if (recording is None) == (options.sparse is None):
        raise InputError("Training needs one source. Give either recordings or --sparse N,M,K.")
    variable = not (options.fixed_rate or options.sparse or options.matrix or options.recipe != "default")
    if not variable and options.nmse is not None:
        raise InputError(
            "--nmse works only on a recording, with the default recipe and no --matrix. Give --rate or --bytes."
        )
    if options.max_error is not None and (options.sparse or options.matrix or options.recipe != "default"):
        raise InputError(
            "--max-error works only on a recording, with the default recipe and no --matrix. Leave it out."
        )
    if options.noise is not None and not (options.sparse or options.matrix):
        raise InputError("--noise belongs to a compressive front end. Give --matrix or --sparse, or leave it out.")
    matrix = _read_matrix(options.matrix) if options.matrix else None
    return _prepare_recording(recording, options, matrix, variable) if recording else _prepare_sparse(options, matrix)


def _read_matrix(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":  # wider than a recording may be
        try:
            matrix = np.load(path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is not an array of numbers. Save Φ with numpy.save.") from error
    else:
        matrix = read([path], ReadOptions(transpose=False)).segments[0]
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not 0 < len(matrix) <= limits.MAX_LATENTS:
        raise InputError(
            f"{path} must hold a real M×N matrix with M up to {limits.MAX_LATENTS}, not {matrix.dtype} {matrix.shape}."
        )
    if not len(matrix) <= matrix.shape[1] <= limits.MAX_FRAME:
        raise InputError(
            f"{path} is {len(matrix)}×{matrix.shape[1]}. Φ must be M×N, with M <= N <= {limits.MAX_FRAME}."
        )
    if not (np.isfinite(matrix).all() and matrix.any()):
        raise InputError(f"{path} holds NaN or infinity, or only zeros. Check how it was saved.")
    return np.array(matrix, float)


def _bits(options: TrainOptions, samples: int) -> int:
    bits = 8 * options.bytes if options.bytes else int((options.rate or DEFAULT_RATE) * samples + 1e-9)
    if bits < 8:
        raise InputError(
            f"That leaves {bits} bits for a window of {samples} samples, and 8 is the least.\nRaise --rate or --window."
        )
    if options.latents and bits < options.latents:
        raise InputError(
            f"{bits} bits a window cannot hold {options.latents} latents. Lower --latents or raise the rate."
        )
    return bits


def _prepare_sparse(options: TrainOptions, matrix: np.ndarray | None) -> Problem:
    assert options.sparse
    length, measurements, sparsity = options.sparse
    matrix = sparse.dct_matrix(length, measurements) if matrix is None else matrix
    if matrix.shape != (measurements, length) or options.window not in (None, length):
        raise InputError(
            f"--sparse sets the window to {length} and Φ to {measurements}×{length}. Make --matrix and --window agree."
        )
    noise = sparse.PAPER_NOISE if options.noise is None else options.noise
    # x spans 16 deviations of a non-zero. y has the same codes for the longest column, as the pursuit needs.
    x = Channel("x", "", 2.0**-11, 0.0, (sparsity / length) ** 0.5)
    scale = x.scale * float(np.linalg.norm(matrix, axis=0).max())
    if noise > 4096 * scale:
        raise InputError(f"--noise {noise:g} would drown the signal. Give at most {4096 * scale:.3g}.")
    spread = np.hypot(x.deviation * np.linalg.norm(matrix, axis=1), max(noise, scale))
    y = tuple(Channel(f"y{n}", "", scale, 0.0, float(deviation)) for n, deviation in enumerate(spread, 1))
    rng = np.random.default_rng([options.seed, 1])
    count = min(SPARSE_DRAWS, MOST_VALIDATION_SAMPLES // length, SPARSE_DRAWS * 4 // sparsity**2 + 2000)
    train, validation = (sparse.draw(rng, count, length, sparsity).reshape(-1, 1) for _ in range(2))
    signal = Signal((x,), front_end=FrontEnd(matrix, noise, y, sparsity))
    return Problem(options, signal, [train], [validation], length, _bits(options, length))


def _prepare_recording(
    recording: Recording, options: TrainOptions, matrix: np.ndarray | None, variable: bool
) -> Problem:
    count = len(recording.names)
    if count > limits.MAX_CHANNELS:
        raise InputError(
            f"The recording has {count} channels, and {limits.MAX_CHANNELS} is the most. Pick some with --columns."
        )
    window = _window(recording, options, matrix, variable)
    train, validation = split(recording.segments, window or 4)
    # At fixed rate the error is not known yet: about 6 dB a bit, on top of what the correlation gives.
    bits = None if variable or not window else _bits(options, window * count)
    nmse = (options.nmse or DEFAULT_NMSE) if not (bits and window) else max(-60, -21 - 6 * bits / (window * count))
    channels = choose_channels(recording.segments, recording.names, recording.units, nmse, options.max_error)
    finest = max(channel.scale for channel in channels) / 2
    if options.max_error is not None and options.max_error < finest:
        raise InputError(f"--max-error is finer than 16 bits can hold over this range. Give at least {finest:g}.")
    train, validation = excerpt(train, MOST_TRAINING_SAMPLES), excerpt(validation, MOST_VALIDATION_SAMPLES)
    front_end = None if matrix is None else _front_end(matrix, options.noise or 0.0, train + validation)
    signal = Signal(channels, recording.named, recording.sample_rate, front_end)
    problem = Problem(options, signal, train, [measure.whole_outputs(signal, x) for x in validation], window, bits)
    return replace(problem, target=_target(problem, nmse))


def _target(problem: Problem, nmse: float) -> Target:
    scale = np.array([channel.scale for channel in problem.signal.channels])
    largest = problem.options.max_error
    # Less the half code that a reading may lose on its way in.
    bound = None if largest is None else np.clip(largest / scale - 0.5, 0, 2**31 - 1).astype(np.int32)
    if problem.bits:
        return Target(None, bound)
    return Target(problem.scaling(1).scale * (problem.power * 10 ** (nmse / 10)) ** 0.5, bound, nmse)


def _window(recording: Recording, options: TrainOptions, matrix: np.ndarray | None, variable: bool) -> int | None:
    count, window = len(recording.names), options.window
    if matrix is not None:
        if matrix.shape[1] % count or window not in (None, matrix.shape[1] // count):
            raise InputError(
                f"Φ has {matrix.shape[1]} columns, but must have --window × {count} channels. Make them agree."
            )
        return matrix.shape[1] // count
    if window is None and not variable:
        samples = 128 if options.recipe == "default" else 32
        window = max(1, min(samples // count, 2 ** int(np.log2(max(4, recording.rows / 64)))))
    largest = limits.MAX_VARIABLE_FRAME if variable else limits.MAX_FRAME
    if window and window * count > largest:
        raise InputError(f"That window holds {window * count} samples, and {largest} is the most. Lower --window.")
    return window


def _front_end(matrix: np.ndarray, noise: float, segments: Sequence[np.ndarray]) -> FrontEnd:
    rng, length = np.random.default_rng(0), matrix.shape[1]
    x = np.concatenate([x.ravel()[: x.size // length * length] for x in segments]).reshape(-1, length)
    # Never taken for ADC counts: with noise, or between our rows, y is not whole.
    y = sparse.measure(rng, FrontEnd(matrix, noise, ()), x) * (1 + 1e-9)
    names = [f"y{n + 1}" for n in range(len(matrix))]
    return FrontEnd(matrix, noise, choose_channels([y], names, [""] * len(names), -45))
