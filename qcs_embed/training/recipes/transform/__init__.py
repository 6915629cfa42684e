"""The recipe for the transform chain. It searches in NumPy on a sample, fits on more, and builds only to check."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from qcs_embed.codec.transform.chain import TransformCodec
from qcs_embed.training.candidates import Trained, allowance, land
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.transform import excerpts, search, steps
from qcs_embed.training.recipes.transform.search import Search
from qcs_embed.training.recipes.transform.trials import Trial, Workshop
from qcs_embed.verification.budgeting import cost_on_m4

# At an effort of 1. Each goes with the square root of the effort, since gains fall off quickly.
PILOT_SAMPLES, FINAL_SAMPLES = 300_000, 2_500_000
PILOT_STEPS, FINAL_STEPS = 1_500, 12_000  # of a context network's training
LEAST_SHARE, MOST_SHARE = 0.15, 2.0
FEWEST_PILOT_FRAMES = 12  # of the longest window
BUILDS = 4  # the most that are tried against the budget
SMALLEST_BOUND = 2  # under this, and with no other target, a predictor always wins


def fit(problem: Problem) -> Trained | None:
    target = problem.target
    if target.rms is None and target.bound_at().max() < SMALLEST_BOUND:
        return None
    lengths = search.hops(Workshop(problem, [], 0, 0), None)
    if not lengths:
        return None
    share = float(np.clip(np.sqrt(problem.options.effort), LEAST_SHARE, MOST_SHARE))

    def workshop(samples: int, network_steps: int) -> Workshop:
        samples = max(round(share * samples), FEWEST_PILOT_FRAMES * lengths[0] * len(problem.signal.channels))
        stretches = excerpts.sample(problem.train_inputs, lengths[0], samples)
        return Workshop(problem, stretches, round(share * network_steps), samples // 2)

    pilots = Search(workshop(PILOT_SAMPLES, PILOT_STEPS))
    bests = pilots.plain_bests()
    if pilots.hopeless(bests[0]):
        return None
    for trial in bests:
        pilots.enriched(trial)
    best = pilots.with_best_step(_within_budget(problem, pilots))
    final, factor = workshop(FINAL_SAMPLES, FINAL_STEPS), best.factor
    if pilots.lands:
        factor *= land(problem, partial(_rescaled, problem, best.codec, factor))
    codec = final.trial(best.shape, factor, False).codec
    rescaled = partial(_rescaled, problem, codec, factor)
    return Trained(codec, codec.describe(), rescaled)


def _within_budget(problem: Problem, pilots: Search) -> Trial:
    """Builds the best trial. If that breaks the budget, it corrects the estimates and chooses again."""
    best = min(pilots.trials.values(), key=pilots.rank)
    for _ in range(BUILDS):
        built = cost_on_m4(problem.model(best.codec), problem.validation_inputs[0])
        uses = np.array([built.cycles / best.codec.frame_out, built.flash, built.ram])
        if (uses <= allowance(problem)).all():
            break
        pilots.correction *= np.maximum(uses / pilots.uses_of(best), 1)
        pilots.plain_bests()
        best, last = min(pilots.trials.values(), key=pilots.rank), best
        if best is last:
            break
    return best


def _rescaled(problem: Problem, codec: TransformCodec, fitted_factor: float, factor: float) -> TransformCodec:
    scaling = steps.at_factor(codec.scaling, problem.target, fitted_factor * factor)
    return replace(codec, scaling=scaling)
