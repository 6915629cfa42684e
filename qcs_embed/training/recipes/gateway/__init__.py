"""Puts a gateway network behind a trained chain, and spends what it gains on a coarser step."""

from dataclasses import replace

import msgspec
import numpy as np

from qcs_embed.codec.stage import Codec
from qcs_embed.training.candidates import Trained, land
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.gateway import tuning
from qcs_embed.training.recipes.gateway.examples import Examples, Shape


def improve(problem: Problem, trained: Trained, needed_db: float) -> Trained | None:
    """None if the problem leaves no room for a network, or a short pilot shows that it will not gain `needed_db`."""
    target, rescaled = problem.target, trained.rescaled
    if not (rescaled and target.nmse_db is not None and needed_db < tuning.MOST_GAIN_DB and _worth_a_pilot(problem)):
        return None
    from qcs_embed.training.nn import loop  # torch takes seconds to import
    from qcs_embed.training.recipes.gateway.network import Refiner

    rng, steps = np.random.default_rng(problem.options.seed), round(tuning.STEPS * problem.options.effort)
    with loop.seeded(problem.options):
        shape = Shape.for_codec(problem, trained.codec)
        network = Refiner(shape).to(problem.options.device)
        held_out = Examples.of(problem.round_trip(trained.codec), shape)
        network.fit(problem, trained.codec, rng, min(steps, tuning.PILOT_STEPS), "gateway pilot")
        pilot_db = network.gain_db(held_out)
        gain_db = tuning.FINAL_OVER_PILOT * pilot_db + tuning.LATE_GAIN_DB
        if pilot_db < tuning.LEAST_PILOT_DB or gain_db < needed_db:
            return None
        # It learns best from the errors of the step that it will end up with.
        coarser = replace(target, nmse_db=target.nmse_db + gain_db)
        factor = land(replace(problem, target=coarser), rescaled, 10 ** (gain_db / 20))
        network.fit(problem, rescaled(factor), rng, steps, "gateway network")
        stage = network.lowered(held_out)

    def refined(factor: float) -> Codec:
        chain = rescaled(factor)
        assert chain.bound is not None
        clamp = np.where(chain.bound == 0, 0, stage.clamp).astype(np.int16)
        return msgspec.structs.replace(chain, gateway_network=msgspec.structs.replace(stage, clamp=clamp))

    codec = refined(land(problem, refined, factor))
    return replace(trained, codec=codec, rescaled=refined)


def _worth_a_pilot(problem: Problem) -> bool:
    """A bound that the user gave has no room for the clamp."""
    return (
        problem.options.gateway_network
        and problem.target.bound is None
        and problem.signal.front_end is None
        and len(problem.signal.channels) <= tuning.MOST_CELLS
        and problem.options.effort >= tuning.LEAST_EFFORT
        and problem.samples >= tuning.LEAST_SAMPLES
    )
