"""Which candidate wins, on made-up costs."""

import pytest

from qcs_embed.training import choosing
from qcs_embed.training.choosing import Candidate, Contest


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        ((1, 1), (0.9, 0.8), "second"),
        ((1, 1), (0.9, 1.3), "first"),  # by chance, on short validation data
        ((1, 1), (1.1, 0.5), "first"),  # it has learned the training data by heart
        ((1, None), (0.9, None), "second"),
        ((1, 1, True), (1.5, 2), "second"),  # the first misses the asked error
    ],
)
def test_a_later_chain_must_win_on_all_the_evidence(monkeypatch, first, second, winner):
    def candidate(name, cost, training_cost, missed=False):
        return Candidate(1, missed, False, cost, training_cost, name, [])

    candidates = {"first": candidate("first", *first), "second": candidate("second", *second)}
    monkeypatch.setattr(choosing, "judged", lambda problem, name: candidates[name])
    contest = Contest(None)
    for name in candidates:
        contest._enter(name, 0)
    assert contest.best.trained == winner
