"""Tries the shapes briefly, and trains the best in full."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from qcs_embed.codec.network import NetworkCodec
from qcs_embed.training import shape_search, tuning
from qcs_embed.training.candidates import Trained
from qcs_embed.training.nn.loop import seeded, tensor
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.variable_rate import shapes
from qcs_embed.training.recipes.variable_rate.descent import Descent
from qcs_embed.training.recipes.variable_rate.integer import lowered
from qcs_embed.training.recipes.variable_rate.landing import land

UNTRAINED_RUNS = 16  # enough to lower a network whose only use is to be counted


def fit(problem: Problem) -> Trained | None:
    with seeded(problem.options):
        family = _promising_family(problem)
        return _trained(problem, family) if family else None


def _promising_family(problem: Problem) -> Sequence[shapes.Shape] | None:
    """By pilots of rising length. None as soon as they show that no full training would beat the best codec so far."""
    options, estimate = problem.options, partial(shapes.estimate, problem)

    def cost(shape: shapes.Shape, bits: float) -> float:
        return problem.cost(bits, estimate(shape)[0], shape.hop, shape.span)

    families = shapes.families(problem, np.random.default_rng(options.seed))
    affordable = ([shape for shape in family if cost(shape, 0) < problem.to_beat] for family in families)
    contenders = shape_search.contenders(problem, filter(None, affordable), estimate, tuning.PILOTS[0].shapes)
    for pilot in tuning.PILOTS:
        contenders = contenders[: pilot.shapes]
        if not contenders or (len(contenders) == 1 and problem.to_beat == math.inf):
            break
        steps = max(1, round(pilot.steps * options.effort))
        bits = [Descent(problem, family[0]).run(steps, "trying a network") for family in contenders]
        hopes = [cost(family[0], pilot.hope * one) for family, one in zip(contenders, bits, strict=True)]
        contenders = [contenders[n] for n in np.argsort(hopes, stable=True) if hopes[n] < problem.to_beat]
    return contenders[0] if contenders else None


def _trained(problem: Problem, family: Sequence[shapes.Shape]) -> Trained:
    options, estimate = problem.options, partial(shapes.estimate, problem)
    shape, spare_cycles = shape_search.richest(problem, family, estimate, partial(untrained, problem))
    steps = min(tuning.VARIABLE_STEPS, tuning.FEWEST_VARIABLE_STEPS + tuning.STEPS_PER_SAMPLE * problem.samples)
    descent = Descent(problem, shape)
    descent.run(max(1, round(options.effort * steps)), "training")
    return land(descent, spare_cycles)


def untrained(problem: Problem, shape: shapes.Shape) -> NetworkCodec:
    descent = Descent(problem, shape)
    return lowered(problem, descent.network, tensor(descent.runs.batch(UNTRAINED_RUNS), descent.network))
