"""The look-back recipe, on made-up subjects that each repeat a shape of their own."""

import numpy as np
import pytest
from look_back_models import pulses

import qcs_embed as qcs
from qcs_embed import measure
from qcs_embed.options import Budget
from qcs_embed.training.preparation import prepare
from qcs_embed.training.recipes import look_back
from qcs_embed.verification.budgeting import cost_on_m4

BUDGET = Budget(cycles=520, flash=52_000, ram=6_000)
SUBJECTS = [pulses(16_000, period=200 + 15 * seed, seed=seed) for seed in range(8)]


def problem_of(segments=SUBJECTS, **options):
    recording = qcs.Recording.from_arrays(*segments)
    return prepare(recording, qcs.TrainOptions(effort=0.04, progress=False, **options))


@pytest.fixture(scope="module")
def fitted():
    problem = problem_of(nmse=-28, budget=BUDGET)
    *_, trained = look_back.fit(problem)
    return problem, trained


def test_it_reaches_the_target_within_the_budget(fitted):
    problem, trained = fitted
    trip = problem.round_trip(trained.codec)
    assert trip.nmse_db == pytest.approx(-28, abs=0.3)
    cost = cost_on_m4(trip.model, SUBJECTS[0])
    assert cost.cycles / trained.codec.frame_in <= BUDGET.cycles
    assert cost.flash <= BUDGET.flash and cost.ram <= BUDGET.ram


def test_it_learns_an_unseen_subject_within_a_packet(fitted):
    problem, trained = fitted
    model = problem.model(trained.codec)
    unseen = [pulses(20_000, period=260, seed=seed).astype(float) for seed in (97, 98, 99)]
    whole, short = (measure.round_trip(model, unseen, size).bits_per_sample for size in (244, 40))
    assert whole < 0.65 * short  # the headers of the short packets account for a fifth


@pytest.mark.parametrize(
    "options", [{"snr": 20}, {"lossless": True}, {"window": 16}, {"budget": Budget(cycles=150)}], ids=str
)
def test_it_declines_what_it_cannot_serve(options):
    assert not list(look_back.fit(problem_of(**options)))


def test_its_first_outlook_holds_what_it_goes_on_to_reach(fitted):
    problem, trained = fitted
    outlook = next(look_back.fit(problem))
    assert outlook.least < problem.round_trip(trained.codec).bits_per_sample < 1.1 * outlook.reached


@pytest.mark.parametrize(
    ("rows", "hops"), [(360, [32, 72, 120, 256]), (125, [24, 56, 120]), (None, [32, 64, 128, 256])]
)
def test_its_windows_nearly_divide_the_deadline(rows, hops):
    recording = qcs.Recording.from_arrays(*SUBJECTS, sample_rate=1)
    assert look_back._hops(prepare(recording, qcs.TrainOptions(nmse=-28, max_latency=rows))) == hops


def test_a_tight_budget_gives_a_leaner_shape():
    def shape(budget):
        return look_back._plan(problem_of(nmse=-28, budget=budget), np.random.default_rng(0), 64, 50_000, 1.7, False)

    ample, lean = shape(Budget()), shape(Budget(cycles=250, flash=32_000))
    assert lean.units < ample.units and lean.classes < ample.classes
    assert lean.footprint(look_back.shapes.LEAST_WORK, lean.most_vectors).within((250, 32_000, 16_000))


def test_by_default_it_leaves_a_steady_tone_to_a_chain_that_would_keep_a_new_one():
    tone = np.rint(3000 * np.sin(0.7 * np.arange(20_000)))[:, None]
    assert not list(look_back.fit(problem_of([tone])))
