"""The search for the step, on made-up curves of error against step."""

import math
from types import SimpleNamespace

import pytest

from qcs_embed.training.candidates import CLOSE_DB, land


@pytest.mark.parametrize("slope", [0.3, 0.8, 3, 6])
@pytest.mark.parametrize("right_db", [-4, 0.5, 7])
def test_it_lands_however_steeply_the_error_follows_the_step(slope, right_db):
    def miss_db(factor):
        return slope * (20 * math.log10(factor) - right_db)

    problem = SimpleNamespace(target=SimpleNamespace(rms=1, only_down=False), round_trip=float, miss_db=miss_db)
    assert abs(miss_db(land(problem, float))) < CLOSE_DB


def test_an_error_that_jumps_about_gives_the_coarsest_step_that_was_good():
    misses, tried = iter([-1, 1, 2, -2, 3, -3]), []

    def miss_db(factor):
        tried.append((factor, next(misses)))
        return tried[-1][1]

    problem = SimpleNamespace(target=SimpleNamespace(rms=1, only_down=False), round_trip=float, miss_db=miss_db)
    assert land(problem, float) == max(factor for factor, miss in tried if miss < 0)
    assert len(dict(tried)) == len(tried)
