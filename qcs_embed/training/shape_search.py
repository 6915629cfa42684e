"""Finds the richest shape that fits the encoder's budget: by estimate, then by building it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.model import Codec
from qcs_embed.modelfile import new_model
from qcs_embed.training.candidates import allowance
from qcs_embed.training.problem import Problem
from qcs_embed.verification.budgeting import cost_on_m4, overruns

RESIDUAL_MARGIN = 0.95  # of the cycles that may go to saving flash, since residuals need some too
Shape = TypeVar("Shape")
Estimate = Callable[[Shape], np.ndarray]  # cycles a sample, flash, RAM


def layer_cost(inputs: float, outputs: int, narrow: bool = False) -> np.ndarray:
    """Cycles, flash and RAM of one layer on the M4, whose kernel takes rows four at a time, or two at the end."""
    if not outputs:
        return np.zeros(3)
    rows = outputs + -outputs % (4 if narrow else 2)
    cycles = inputs * (rows // 4 * (6 if narrow else 5) + rows % 4 * 1.5) + 4.5 * rows + 40
    return np.array([cycles, (1 if narrow else 2) * inputs * rows + 4 * rows + min(900, 350 + 35 * rows), 2 * outputs])


def _fits(problem: Problem, cost: np.ndarray) -> bool:
    return bool((cost <= np.array(allowance(problem))).all())


def contenders(
    problem: Problem, ladders: Iterable[Sequence[Shape]], estimate: Estimate, most: int
) -> list[Sequence[Shape]]:
    """The first ladders with a shape that should fit, each cut to start there. Failing that, the nearest miss."""
    fitting, misses = dict[Shape, Sequence[Shape]](), []
    for ladder in ladders:
        excess = np.array([(estimate(shape) / np.array(allowance(problem))).max() for shape in ladder])
        if excess.min() > 1:
            misses.append((excess.min(), [ladder[int(excess.argmin())]]))
        else:
            first = int((excess <= 1).argmax())
            fitting.setdefault(ladder[first], ladder[first:])
        if len(fitting) == most:
            break
    return list(fitting.values()) or [min(misses, key=lambda miss: miss[0])[1]]


def richest(
    problem: Problem, shapes: Sequence[Shape], estimate: Estimate, untrained: Callable[[Shape], Codec]
) -> tuple[Shape, float]:
    """`shapes` run from rich to poor. Also returns the cycles to spare for each window.

    If even the last shape breaks a limit that the user set, that is an error.
    """
    correction, allowed = np.ones(3), allowance(problem)
    while True:
        fitting = (n for n, shape in enumerate(shapes) if _fits(problem, correction * estimate(shape)))
        shapes = shapes[next(fitting, -1) :]
        model = new_model(untrained(shapes[0]), problem.signal, problem.options.packet)
        cost = cost_on_m4(model, problem.validation_inputs[0])
        measured = np.array([cost.cycles / model.codec.frame_out, cost.flash, cost.ram])
        if _fits(problem, measured) or len(shapes) == 1:
            if broken := overruns(model, cost, problem.options.budget):
                raise InputError(
                    f"Even the smallest encoder needs {' and '.join(broken)}.\nRaise the limit, or allow more error."
                )
            return shapes[0], RESIDUAL_MARGIN * allowed.cycles * model.codec.frame_out - cost.cycles
        correction, shapes = measured / estimate(shapes[0]), shapes[1:]
