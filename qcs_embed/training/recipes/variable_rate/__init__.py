"""The network chain at variable rate: a filter bank, a learned entropy model, and a small network to decode."""

import math

from qcs_embed.training import tuning
from qcs_embed.training.candidates import Trained
from qcs_embed.training.problem import Problem


def fit(problem: Problem) -> Trained | None:
    # It cannot follow the level, and a brief training wins nothing. Then it serves only where nothing else does.
    hopeless = problem.target.nmse_db is None or problem.options.effort < tuning.LEAST_WINNING_EFFORT
    if hopeless and problem.to_beat < math.inf:
        return None
    from qcs_embed.training.recipes.variable_rate import pilots  # torch takes seconds to import

    return pilots.fit(problem)
