"""The network chain at variable rate: a filter bank, a learned entropy model, and a small network to decode."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from qcs_embed.model import Codec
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
    # It cannot follow the level, so without --nmse it serves only where nothing else does.
    if problem.target.nmse_db is None and problem.to_beat < math.inf:
        return None
    with seeded(problem.options):
        return _fit(problem)


def _fit(problem: Problem) -> Trained:
    options, estimate = problem.options, partial(shapes.estimate, problem)
    families = shapes.families(problem, np.random.default_rng(options.seed))
    contenders = shape_search.contenders(problem, families, estimate, tuning.PILOTS)
    if len(contenders) > 1:
        pilot_steps = max(1, round(tuning.PILOT_STEPS * options.effort))
        contenders.sort(key=lambda family: Descent(problem, family[0]).run(pilot_steps, "trying a shape"))
    shape, spare_cycles = shape_search.richest(problem, contenders[0], estimate, partial(untrained, problem))
    steps = min(tuning.VARIABLE_STEPS, tuning.FEWEST_VARIABLE_STEPS + tuning.STEPS_PER_SAMPLE * problem.samples)
    descent = Descent(problem, shape)
    descent.run(max(1, round(options.effort * steps)), "training")
    description = f"a learned filter bank and entropy model, over windows of {shape.hop} rows"
    return replace(land(descent, spare_cycles), description=description)


def untrained(problem: Problem, shape: shapes.Shape) -> Codec:
    descent = Descent(problem, shape)
    return lowered(problem, descent.network, tensor(descent.runs.batch(UNTRAINED_RUNS), descent.network))
