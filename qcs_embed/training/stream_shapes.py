"""The shapes that a variable-rate codec may take, and the best linear codec, from which each starts."""

from dataclasses import dataclass

import numpy as np

from qcs_embed.limits import MAX_VARIABLE_FRAME
from qcs_embed.model import MIXTURE_PARAMETERS
from qcs_embed.training.networks import principal_axes, weights_in
from qcs_embed.training.problem import Problem

ROUNDING = 0.4  # below a half, for a dead zone
DROPPED_SHARE = 0.06  # of the error, which latents that are almost always zero could have saved

# From rich to poor: span, past frames, DecNet's width, the prior's trunk, and its units for each latent.
LADDER = (
    (3, 2, 48, 48, 6),
    (3, 2, 40, 40, 4),
    (3, 2, 32, 32, 4),
    (3, 2, 24, 32, 4),
    (2, 2, 32, 32, 4),
    (2, 2, 24, 24, 4),
    (2, 2, 24, 24, 2),
    (2, 2, 16, 16, 2),
    (2, 1, 16, 16, 2),
    (2, 2, 0, 16, 0),
    (2, 1, 0, 16, 0),
    (2, 1, 0, 8, 0),
    (2, 1, 0, 0, 0),
    (1, 1, 0, 0, 0),
)


@dataclass(frozen=True, eq=False)
class LinearCodec:
    """The KLT of one hop, with the step that gives the wanted error."""

    hop: int
    axes: np.ndarray  # (latents, samples in a hop)
    spread: np.ndarray  # of each latent, in steps
    step: float
    bits: float  # for each frame, roughly


@dataclass(frozen=True, eq=False)
class Shape:
    start: LinearCodec
    span: int
    past: int
    width: int
    trunk: int
    group: int

    @property
    def decoder(self) -> tuple[int, ...]:
        return (self.width, self.width) if self.width else ()


def hops(problem: Problem) -> list[int]:
    """Powers of two, falling, that the data has room for."""
    if problem.window:
        return [problem.window]
    lengths = [len(x) for x in problem.train]
    longest = min(MAX_VARIABLE_FRAME // len(problem.signal.channels), sum(lengths) // 256, np.median(lengths) // 8)
    return [2**n for n in range(int(np.log2(max(longest, 1))), -1, -1)]


def linear_codec(problem: Problem, rng: np.random.Generator, hop: int, error: float) -> LinearCodec:
    x = problem.stretches(rng, 8192, hop)
    variances, axes = principal_axes(x)
    latents = x @ axes.T

    def quantized(step: float) -> tuple[np.ndarray, np.ndarray]:
        indices = np.floor(np.abs(latents) / step + ROUNDING)
        return indices, np.square(np.abs(latents) - indices * step).mean(0)

    low, high = 2 * error**0.5, 24 * error**0.5
    for _ in range(8):
        step = (low * high) ** 0.5
        indices, errors = quantized(step)
        low, high = (step, high) if errors.mean() < error else (low, step)
    saved_by_tail = np.cumsum((variances - errors)[::-1])[::-1]
    count = min(
        problem.options.latents or max(1, int((saved_by_tail > DROPPED_SHARE * error * len(axes)).sum())), len(axes)
    )
    bits = float((1.5 * np.log2(1 + indices[:, :count].mean(0))).sum())
    return LinearCodec(hop, axes[:count], np.sqrt(variances[:count]) / step, step, max(bits, 0.1))


def ladder(start: LinearCodec) -> list[Shape]:
    return [Shape(start, *rung) for rung in LADDER]


def estimate(problem: Problem, shape: Shape) -> tuple[float, float, float]:
    latents, frame = shape.start.axes.shape
    known = (shape.past + 1) * latents + 2
    seen = shape.trunk + known + latents / 2
    prior = shape.trunk * known + latents * (
        shape.group * seen + MIXTURE_PARAMETERS * (seen + shape.group * latents / 2)
    )
    weights = shape.span * frame * latents + weights_in(shape.span * latents, shape.decoder, frame) + prior
    units = (1 + shape.group + MIXTURE_PARAMETERS) * latents + 2 * shape.width + frame + shape.trunk
    layers = latents * (1 + (shape.group > 0)) + 5
    cycles = 1.2 * weights + 8 * units + 50 * layers + 220 * latents + (16 + 3 * shape.span) * frame + 300
    buffer = max(problem.options.packet, 4.25 * (frame + latents))
    return (
        cycles / frame,
        2.05 * weights + 4 * units + 24 * layers + 5500,
        2 * (units + shape.span * frame + 2 * known) + buffer + 400,
    )
