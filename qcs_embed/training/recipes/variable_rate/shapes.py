"""The shapes that a variable-rate codec may take, and the best linear codec, from which each starts."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qcs_embed.limits import MAX_LATENTS, MAX_VARIABLE_FRAME
from qcs_embed.training import tuning
from qcs_embed.training.nn.networks import layer_sizes, principal_axes
from qcs_embed.training.nn.prior import Wiring
from qcs_embed.training.problem import Problem
from qcs_embed.training.shape_search import layer_cost
from qcs_embed.training.target import DEFAULT_BOUND

ALL = MAX_LATENTS
LEAST_BITS = 0.1  # for a frame, so that a packet holds a finite number of them

# Fitted to built encoders.
SHARED_KERNELS, KERNEL_BYTES = 3, 540  # layers of one size get this many copies of their kernel, and share the rest
LATENT_CYCLES = 185  # for the mixture and the range coder
GUARD_CYCLES, MOVE_CYCLES, FRAME_CYCLES = 12, 3, 200  # for each sample; each sample of the span; each frame
CODE_BYTES, STACK_BYTES = 11_000, 450
WORST_VALUE_BYTES = 4.25  # of an escaped index or residual, for which the packet buffer has room


class Design(NamedTuple):
    dropped: float  # the share of the error that the latents left out could have saved
    span: int
    width: int  # of DecNet's hidden layers
    past: int  # this and the rest are the entropy model's Wiring
    trunk: int
    group: int
    direct: int


# From rich to poor. A ReLU decoder makes up for latents that are left out; a linear one cannot.
NONLINEAR = (
    Design(dropped=0.06, span=3, width=48, past=2, trunk=48, group=16, direct=1),
    Design(dropped=0.12, span=3, width=48, past=2, trunk=32, group=12, direct=1),
    Design(dropped=0.2, span=3, width=40, past=2, trunk=32, group=12, direct=1),
    Design(dropped=0.3, span=3, width=32, past=2, trunk=24, group=12, direct=1),
    Design(dropped=0.3, span=3, width=32, past=2, trunk=32, group=10, direct=1),
    Design(dropped=0.3, span=3, width=32, past=2, trunk=24, group=10, direct=1),
    Design(dropped=0.3, span=3, width=32, past=2, trunk=32, group=8, direct=1),
    Design(dropped=0.3, span=3, width=32, past=2, trunk=28, group=8, direct=1),
    Design(dropped=0.3, span=3, width=32, past=2, trunk=24, group=8, direct=1),
    Design(dropped=0.3, span=3, width=32, past=2, trunk=24, group=6, direct=1),
    Design(dropped=0.3, span=3, width=24, past=2, trunk=16, group=6, direct=1),
    Design(dropped=0.2, span=2, width=24, past=2, trunk=16, group=6, direct=1),
    Design(dropped=0.2, span=2, width=32, past=2, trunk=16, group=0, direct=ALL),
    Design(dropped=0.3, span=2, width=24, past=2, trunk=16, group=4, direct=1),
    Design(dropped=0.3, span=2, width=16, past=1, trunk=8, group=4, direct=1),
    Design(dropped=0.3, span=2, width=16, past=1, trunk=8, group=0, direct=1),
    Design(dropped=0.3, span=2, width=8, past=1, trunk=8, group=0, direct=1),
)
LINEAR = (
    Design(dropped=0.06, span=2, width=0, past=2, trunk=16, group=0, direct=ALL),
    Design(dropped=0.03, span=2, width=0, past=2, trunk=16, group=0, direct=8),
    Design(dropped=0.03, span=2, width=0, past=1, trunk=16, group=0, direct=4),
    Design(dropped=0.03, span=2, width=0, past=1, trunk=8, group=0, direct=4),
    Design(dropped=0.03, span=2, width=0, past=1, trunk=8, group=0, direct=2),
    Design(dropped=0.12, span=2, width=0, past=1, trunk=16, group=0, direct=4),
    Design(dropped=0.12, span=2, width=0, past=1, trunk=8, group=0, direct=2),
    Design(dropped=0.3, span=2, width=0, past=1, trunk=16, group=0, direct=4),
    Design(dropped=0.3, span=2, width=0, past=1, trunk=8, group=0, direct=1),
    Design(dropped=0.3, span=2, width=0, past=1, trunk=4, group=0, direct=1),
    Design(dropped=0.3, span=1, width=0, past=1, trunk=4, group=0, direct=1),
    Design(dropped=0.8, span=2, width=0, past=1, trunk=2, group=0, direct=1),
    Design(dropped=0.8, span=1, width=0, past=1, trunk=2, group=0, direct=1),
    Design(dropped=0.8, span=1, width=0, past=1, trunk=2, group=0, direct=0),
)
Basis = Callable[[np.ndarray, int], np.ndarray]  # from frames of a hop to orthonormal axes, as rows


def _klt(frames: np.ndarray, hop: int) -> np.ndarray:
    return principal_axes(frames)[1]


def _haar(frames: np.ndarray, hop: int) -> np.ndarray:
    """For each channel alone. It fits nothing, so it suits little data, and events that strike one channel."""
    odd_part = hop // (hop & -hop)
    axes = np.eye(odd_part)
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
    def hop(self) -> int:
        return self.start.hop

    @property
    def latents(self) -> int:
        return len(self.start.axes)

    @property
    def frame(self) -> int:
        """Samples in a hop."""
        return self.start.axes.shape[1]

    @property
    def channels(self) -> int:
        return self.frame // self.hop

    @property
    def decoder(self) -> tuple[int, ...]:
        return (self.width, self.width) if self.width else ()


def _hops(problem: Problem) -> list[int]:
    """Powers of two, falling, that the data has room for."""
    if problem.window:
        return [problem.window] if problem.window * len(problem.signal.channels) <= MAX_VARIABLE_FRAME else []
    lengths = [len(x) for x in problem.train]
    longest = min(
        MAX_VARIABLE_FRAME // len(problem.signal.channels),
        sum(lengths) // tuning.FRAMES_FOR_A_HOP,
        np.median(lengths) // tuning.HOPS_IN_A_SEGMENT,
        max(map(len, problem.validation)),
        problem.target.max_rows or math.inf,
    )
    return [2**n for n in range(int(np.log2(max(longest, 1))), -1, -1)]


def families(problem: Problem, rng: np.random.Generator) -> Iterator[list[Shape]]:
    """Shapes from rich to poor. For each hop, from the longest: the KLT, the KLT with a linear decoder, and Haar."""
    for hop in _hops(problem):
        klt = _shapes(problem, rng, hop, _klt)
        yield klt
        yield [shape for shape in klt if not shape.width]
        yield _shapes(problem, rng, hop, _haar)


def _shapes(problem: Problem, rng: np.random.Generator, hop: int, basis: Basis) -> list[Shape]:
    x, error = problem.stretches(rng, tuning.STATISTICS_WINDOWS, hop), problem.wanted_error
    axes = basis(x, hop)
    variances = np.square(x @ axes.T).mean(0) + 1e-12
    order = np.argsort(-variances)
    axes, variances = axes[order], variances[order]
    # The error is promised on the validation data, which may be harder than the training data.
    held_out = [problem.normalised(x[: len(x) // hop * hop]).reshape(-1, len(axes)) for x in problem.validation]
    sizes = np.abs(np.vstack(held_out)[:: max(1, sum(map(len, held_out)) // len(x))] @ axes.T)
    step = _step_for(sizes, error)
    # A latent that only rare events need is not worth its cycles: the guard's residuals carry those.
    saved = np.square(sizes).clip(max=DEFAULT_BOUND**2 * error).mean(0) - _rounding_errors(sizes, step)
    saved_by_tail = np.cumsum(saved[::-1])[::-1]
    bits = tuning.BITS_PER_OCTAVE * np.log2(1 + np.round(sizes / step).mean(0))

    def shape(design: Design) -> Shape:
        needed = int((saved_by_tail > design.dropped * error * len(axes)).sum())
        count = min(problem.options.latents or max(1, needed), len(axes))
        spread = np.sqrt(variances[:count]) / step
        start = LinearCodec(hop, axes[:count], spread, step, max(float(bits[:count].sum()), LEAST_BITS))
        wiring = Wiring(count, design.past, design.trunk, design.group, design.direct)
        return Shape(start, design.span, design.width, wiring)

    longest = (problem.target.max_rows or math.inf) / hop
    return [shape(design) for design in NONLINEAR + LINEAR if design.span <= longest]


def _rounding_errors(latents: np.ndarray, step: float) -> np.ndarray:
    return np.square(latents - np.round(latents / step) * step).mean(0)


def _step_for(latents: np.ndarray, error: float) -> float:
    low, high = (times * error**0.5 for times in tuning.STEP_RANGE)
    for _ in range(tuning.STEP_BISECTIONS):
        step = (low * high) ** 0.5
        if _rounding_errors(latents, step).mean() < error:
            low = step
        else:
            high = step
    return step


def estimate(problem: Problem, shape: Shape) -> np.ndarray:
    """Cycles a sample, flash and RAM on the M4."""
    latents, frame, span = shape.latents, shape.frame, shape.span
    sizes = [(span * frame, latents), *layer_sizes(span * latents, shape.decoder, frame), *shape.prior.layer_sizes()]
    sharing = sum(max(0, count - SHARED_KERNELS) for count in Counter(sizes).values())
    cycles = LATENT_CYCLES * latents + (GUARD_CYCLES + MOVE_CYCLES * span) * frame + FRAME_CYCLES
    flash = CODE_BYTES - sharing * KERNEL_BYTES
    buffer = max(problem.options.packet, WORST_VALUE_BYTES * (frame + latents))
    ram = 2 * (span * frame + shape.prior.group_start(latents)) + buffer + STACK_BYTES
    return (sum(layer_cost(*size) for size in sizes) + np.array([cycles, flash, ram])) / [frame, 1, 1]
