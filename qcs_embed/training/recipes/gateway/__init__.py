"""Puts a gateway network behind a trained chain, and spends what it gains on a coarser step."""

from dataclasses import replace

import msgspec
import numpy as np

from qcs_embed.codec.stage import Codec
from qcs_embed.training.candidates import Trained
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.gateway import tuning
from qcs_embed.training.recipes.gateway.examples import Examples, Shape
from qcs_embed.training.step_search import at_target, turned


def improve(problem: Problem, trained: Trained, needed_db: float) -> Trained | None:
    """None if the problem leaves no room for a network, or a short trial shows that it will not gain `needed_db`."""
    target, rescaled = problem.target, trained.rescaled
    if not (rescaled and target.nmse_db is not None and needed_db < tuning.MOST_GAIN_DB and _worth_a_trial(problem)):
        return None
    from qcs_embed.training.nn import loop  # torch takes seconds to import
    from qcs_embed.training.recipes.gateway.network import Refiner

    most_steps = tuning.STEPS if problem.samples >= tuning.AMPLE_SAMPLES else tuning.FEW_STEPS
    rng, steps = np.random.default_rng(problem.options.seed), round(most_steps * problem.options.effort)
    with loop.seeded(problem.options):
        shape = Shape.for_codec(problem, trained.codec)
        network = Refiner(shape).to(problem.options.device)
        held_out = Examples.of(problem.round_trip(trained.codec), shape)
        network.fit(problem, trained.codec, rng, min(steps, tuning.TRIAL_STEPS), "gateway trial")
        trial_db = network.gain_db(held_out)
        gain_db = tuning.FINAL_OVER_TRIAL * trial_db + tuning.LATE_GAIN_DB
        if trial_db < tuning.LEAST_TRIAL_DB or gain_db < needed_db:
            return None
        # It learns best from the errors of the step that it will end up with.
        factor = turned(1.0, -gain_db)
        trip = problem.round_trip(rescaled(factor))
        network.fit(problem, trip.model.codec, rng, steps, "gateway network")
        stage = network.lowered(held_out)
        factor = turned(factor, problem.miss_db(trip) - network.gain_db(Examples.of(trip, shape)))

    def refined(factor: float) -> Codec:
        chain = rescaled(factor)
        assert chain.bound is not None
        clamp = np.where(chain.bound == 0, 0, stage.clamp).astype(np.int16)
        return msgspec.structs.replace(chain, gateway_network=msgspec.structs.replace(stage, clamp=clamp))

    return at_target(problem, replace(trained, rescaled=refined), factor)


def _worth_a_trial(problem: Problem) -> bool:
    """A bound that the user gave has no room for the clamp."""
    return (
        problem.options.gateway_network
        and problem.target.bound is None
        and len(problem.signal.channels) <= tuning.MOST_CELLS
        and problem.options.effort >= tuning.LEAST_EFFORT
        and problem.samples >= (tuning.LEAST_SAMPLES if problem.target.max_rows else tuning.AMPLE_SAMPLES)
    )
