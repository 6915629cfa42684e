"""The shapes that a variable-rate codec may take, and the best linear codec, from which each starts."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from qcs_embed.limits import MAX_LATENTS, MAX_VARIABLE_FRAME
from qcs_embed.training.nn.networks import layer_sizes, principal_axes
from qcs_embed.training.nn.prior import Wiring
from qcs_embed.training.problem import Problem
from qcs_embed.training.shape_search import layer_cost
from qcs_embed.training.target import DEFAULT_BOUND

ALL = MAX_LATENTS

# From rich to poor. A ReLU decoder makes up for latents that are left out; a linear one cannot.
#   dropped: the share of the error that the latents left out could have saved
#   span, DecNet's width, and the prior's past frames, trunk, group and direct latents
NONLINEAR = (
    (0.06, 3, 48, 2, 48, 16, 1),
    (0.12, 3, 48, 2, 32, 12, 1),
    (0.2, 3, 40, 2, 32, 12, 1),
    (0.3, 3, 32, 2, 24, 12, 1),
    (0.3, 3, 32, 2, 32, 10, 1),
    (0.3, 3, 32, 2, 24, 10, 1),
    (0.3, 3, 32, 2, 32, 8, 1),
    (0.3, 3, 32, 2, 24, 8, 1),
    (0.3, 3, 32, 2, 24, 6, 1),
    (0.3, 3, 24, 2, 16, 6, 1),
    (0.2, 2, 24, 2, 16, 6, 1),
    (0.2, 2, 32, 2, 16, 0, ALL),
    (0.3, 2, 24, 2, 16, 4, 1),
    (0.3, 2, 16, 1, 8, 4, 1),
    (0.3, 2, 16, 1, 8, 0, 1),
    (0.3, 2, 8, 1, 8, 0, 1),
)
LINEAR = (
    (0.06, 2, 0, 2, 16, 0, ALL),
    (0.03, 2, 0, 2, 16, 0, 8),
    (0.03, 2, 0, 1, 16, 0, 4),
    (0.03, 2, 0, 1, 8, 0, 4),
    (0.03, 2, 0, 1, 8, 0, 2),
    (0.12, 2, 0, 1, 16, 0, 4),
    (0.12, 2, 0, 1, 8, 0, 2),
    (0.3, 2, 0, 1, 16, 0, 4),
    (0.3, 2, 0, 1, 8, 0, 1),
    (0.3, 2, 0, 1, 4, 0, 1),
    (0.3, 1, 0, 1, 4, 0, 1),
    (0.8, 2, 0, 1, 2, 0, 1),
    (0.8, 1, 0, 1, 2, 0, 1),
    (0.8, 1, 0, 1, 2, 0, 0),
)
Basis = Callable[[np.ndarray, int], np.ndarray]  # from frames of a hop to orthonormal axes, as rows


def _klt(frames: np.ndarray, hop: int) -> np.ndarray:
    return principal_axes(frames)[1]


def _haar(frames: np.ndarray, hop: int) -> np.ndarray:
    """For each channel alone. It fits nothing, so it suits little data, and events that strike one channel."""
    axes = np.eye(hop // (hop & -hop))
    while len(axes) < hop:
        axes = np.vstack([np.kron(axes, [1, 1]), np.kron(np.eye(len(axes)), [1, -1])]) / 2**0.5
    return np.kron(axes, np.eye(frames.shape[1] // hop))


@dataclass(frozen=True, eq=False)
class LinearCodec:
    """A transform of one hop, with the step that gives the wanted error."""

    hop: int
    axes: np.ndarray  # (latents, samples in a hop)
    spread: np.ndarray  # of each latent, in steps
    step: float
    bits: float  # for each frame, roughly


@dataclass(frozen=True, eq=False)
class Shape:
    start: LinearCodec
    span: int
    width: int
    prior: Wiring

    @property
    def decoder(self) -> tuple[int, ...]:
        return (self.width, self.width) if self.width else ()


def _hops(problem: Problem) -> list[int]:
    """Powers of two, falling, that the data has room for."""
    if problem.window:
        return [problem.window]
    lengths = [len(x) for x in problem.train]
    longest = min(
        MAX_VARIABLE_FRAME // len(problem.signal.channels),
        sum(lengths) // 256,
        np.median(lengths) // 8,
        max(map(len, problem.validation)),
    )
    return [2**n for n in range(int(np.log2(max(longest, 1))), -1, -1)]


def ladders(problem: Problem, rng: np.random.Generator, error: float) -> Iterator[list[Shape]]:
    """For each hop, from the longest: the KLT with any decoder, the KLT with a linear one, and the wavelet."""
    for hop in _hops(problem):
        yield (shapes := _ladder(problem, rng, error, hop, _klt))
        yield shapes[len(NONLINEAR) :]
        yield _ladder(problem, rng, error, hop, _haar)


def _ladder(problem: Problem, rng: np.random.Generator, error: float, hop: int, basis: Basis) -> list[Shape]:
    x = problem.stretches(rng, 8192, hop)
    axes = basis(x, hop)
    variances = np.square(x @ axes.T).mean(0) + 1e-12
    axes, variances = axes[np.argsort(-variances)], -np.sort(-variances)
    # The error is promised on the validation data, which may be harder than the training data.
    held_out = [problem.normalised(x[: len(x) // hop * hop]).reshape(-1, len(axes)) for x in problem.validation]
    latents = np.vstack(held_out)[:: max(1, sum(map(len, held_out)) // len(x))] @ axes.T

    def quantized(step: float) -> tuple[np.ndarray, np.ndarray]:
        indices = np.round(np.abs(latents) / step)
        return indices, np.square(np.abs(latents) - indices * step).mean(0)

    low, high = 2 * error**0.5, 24 * error**0.5
    for _ in range(8):
        step = (low * high) ** 0.5
        indices, errors = quantized(step)
        low, high = (step, high) if errors.mean() < error else (low, step)
    # A latent that only rare events need is not worth its cycles: the guard's residuals carry those.
    saved = np.square(latents).clip(max=DEFAULT_BOUND**2 * error).mean(0) - errors
    saved_by_tail = np.cumsum(saved[::-1])[::-1]

    def shape(dropped: float, span: int, width: int, *wiring: int) -> Shape:
        count = problem.options.latents or max(1, int((saved_by_tail > dropped * error * len(axes)).sum()))
        count = min(count, len(axes))
        bits = float((1.5 * np.log2(1 + indices[:, :count].mean(0))).sum())
        start = LinearCodec(hop, axes[:count], np.sqrt(variances[:count]) / step, step, max(bits, 0.1))
        return Shape(start, span, width, Wiring(count, *wiring))

    return [shape(*rung) for rung in NONLINEAR + LINEAR]


def estimate(problem: Problem, shape: Shape) -> np.ndarray:
    latents, frame = shape.start.axes.shape
    sizes = [(shape.span * frame, latents), *layer_sizes(shape.span * latents, shape.decoder, frame)]
    sizes += shape.prior.layer_sizes()
    known = shape.prior.group_start(latents)
    # Layers that are alike share a few kernels.
    alike = -sum(max(0, count - 3) for count in Counter(sizes).values()) * np.array([0, 540, 0])
    buffer = max(problem.options.packet, 4.25 * (frame + latents))
    around = [
        185 * latents + (12 + 3 * shape.span) * frame + 200,
        6000,
        2 * (shape.span * frame + known) + buffer + 300,
    ]
    return (sum(layer_cost(*size) for size in sizes) + alike + around) / [frame, 1, 1]
