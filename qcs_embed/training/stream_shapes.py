"""The shapes that a variable-rate codec may take, and the best linear codec, from which each starts."""

from dataclasses import dataclass

import numpy as np

from qcs_embed.limits import MAX_LATENTS, MAX_VARIABLE_FRAME
from qcs_embed.model import MIXTURE_PARAMETERS
from qcs_embed.training.networks import layer_sizes, principal_axes
from qcs_embed.training.problem import Problem
from qcs_embed.training.sizing import layer_cost

ROUNDING = 0.4  # below a half, for a dead zone
ALL = MAX_LATENTS

# From rich to poor. A ReLU decoder makes up for latents that are left out; a linear one cannot.
#   dropped: the share of the error that the latents left out could have saved
#   span, past frames, DecNet's width, and the prior's trunk, group and direct latents
LADDER = (
    (0.06, 3, 2, 48, 48, 8, ALL),
    (0.12, 3, 2, 48, 32, 4, ALL),
    (0.2, 3, 2, 40, 32, 4, ALL),
    (0.3, 3, 2, 40, 24, 4, ALL),
    (0.3, 3, 2, 32, 32, 4, ALL),
    (0.3, 3, 2, 32, 24, 4, ALL),
    (0.2, 3, 2, 32, 16, 4, ALL),
    (0.2, 2, 2, 32, 16, 4, ALL),
    (0.2, 2, 2, 32, 16, 2, ALL),
    (0.2, 2, 2, 24, 16, 2, ALL),
    (0.2, 2, 2, 32, 16, 0, ALL),
    (0.06, 2, 2, 0, 16, 0, ALL),
    (0.03, 2, 2, 0, 16, 0, 8),
    (0.03, 2, 1, 0, 16, 0, 4),
    (0.03, 2, 1, 0, 8, 0, 4),
    (0.03, 2, 1, 0, 8, 0, 2),
    (0.12, 2, 1, 0, 8, 0, 2),
    (0.3, 2, 1, 0, 4, 0, 2),
    (0.3, 1, 1, 0, 4, 0, 1),
    (0.8, 2, 1, 0, 2, 0, 1),
    (0.8, 1, 1, 0, 2, 0, 1),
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
    direct: int

    @property
    def decoder(self) -> tuple[int, ...]:
        return (self.width, self.width) if self.width else ()


def hops(problem: Problem) -> list[int]:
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


def ladder(problem: Problem, rng: np.random.Generator, error: float, hop: int) -> list[Shape]:
    x = problem.stretches(rng, 8192, hop)
    variances, axes = principal_axes(x)
    # The error is promised on the validation data, which may be harder than the training data.
    held_out = [problem.normalised(x[: len(x) // hop * hop]).reshape(-1, len(axes)) for x in problem.validation]
    latents = np.vstack(held_out)[:: max(1, sum(map(len, held_out)) // len(x))] @ axes.T

    def quantized(step: float) -> tuple[np.ndarray, np.ndarray]:
        indices = np.floor(np.abs(latents) / step + ROUNDING)
        return indices, np.square(np.abs(latents) - indices * step).mean(0)

    low, high = 2 * error**0.5, 24 * error**0.5
    for _ in range(8):
        step = (low * high) ** 0.5
        indices, errors = quantized(step)
        low, high = (step, high) if errors.mean() < error else (low, step)
    saved_by_tail = np.cumsum((np.square(latents).mean(0) - errors)[::-1])[::-1]

    def start(dropped: float) -> LinearCodec:
        count = problem.options.latents or max(1, int((saved_by_tail > dropped * error * len(axes)).sum()))
        bits = float((1.5 * np.log2(1 + indices[:, :count].mean(0))).sum())
        return LinearCodec(hop, axes[:count], np.sqrt(variances[:count]) / step, step, max(bits, 0.1))

    return [Shape(start(dropped), *rung) for dropped, *rung in LADDER]


def estimate(problem: Problem, shape: Shape) -> np.ndarray:
    latents, frame = shape.start.axes.shape
    known = (shape.past + 1) * latents + 2
    sizes = [
        (shape.span * frame, latents),
        *layer_sizes(shape.span * latents, shape.decoder, frame),
        (known, shape.trunk),
    ]
    for n in range(min(latents, shape.direct)):
        seen = shape.trunk + known + n
        sizes += [(seen, shape.group), (seen + shape.group * (n + 1), MIXTURE_PARAMETERS)]
    # The other latents' layers are alike, and share a few kernels.
    others = max(0, latents - shape.direct)
    alike = others * layer_cost(shape.trunk, MIXTURE_PARAMETERS) - max(0, others - 3) * np.array([0, 540, 0])
    buffer = max(problem.options.packet, 4.25 * (frame + latents))
    around = [
        225 * latents + (14 + 3 * shape.span) * frame + 200,
        6000,
        2 * (shape.span * frame + 2 * known) + buffer + 300,
    ]
    return (sum(layer_cost(*size) for size in sizes) + alike + around) / [frame, 1, 1]
