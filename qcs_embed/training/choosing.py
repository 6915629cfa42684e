"""Trains the variable-rate chains side by side, each while it can still win, and keeps the one that validates best."""

import math
from dataclasses import replace
from functools import partial
from importlib import import_module
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from qcs_embed import measure
from qcs_embed.codec.stage import Codec
from qcs_embed.errors import InputError
from qcs_embed.training import budget
from qcs_embed.training.candidates import Outlook, Progress, Trained
from qcs_embed.training.detail import lost_detail_db
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes import gateway
from qcs_embed.training.split import excerpt
from qcs_embed.training.step_search import CLOSE_DB, at_target
from qcs_embed.training.target import MISSED_DB, SHARE_PER_DB, bits_at_target
from qcs_embed.training.threads import side_by_side

# Modules of recipes/, simplest first.
RECIPES = ("predictive", "transform", "look_back")
EXACT_RECIPES = ("predictive",)  # the others would send a lossy copy first, and then its errors
WIDE_RECIPES = ("predictive", "transform")  # those that take 32-bit samples
SHAPING_RECIPES = ("transform",)  # those that can give each octave an error of its own
NETWORK_RECIPES = ("variable_rate",)  # only for --latents: it takes minutes, and wins on none of the benchmark's data

OUT_OF_REACH = 1.25  # times the budget. A nearer miss is refused only once its model has been kept
GATEWAY_MARGIN = 0.02  # of the cost: what a gateway network must save, to be worth slower decoding and a wider bound
NEGLIGIBLE_ENDS = 0.01  # a frame's rows over a validation stretch's: under this, its padding costs under 1%
ENDS_SAMPLES = 2**21  # of training data, on which that cost is measured
SHORT_VALIDATION = 2**15  # samples: under this, chance may move one chain's bits against another's by a tenth or more
NEAR_DETAIL_DB = 1  # a chain that loses more of a weak signal lacks its band, which no step mends
FINER_STEPS = (0.9, 0.8, 0.7)  # each is tried in turn, and costs about a tenth more bits


class Candidate(NamedTuple):
    """Ordered by what matters most."""

    excess: float  # over the budget; 1 if it fits
    missed: bool  # the asked error, by so much that the check would fail
    lost_detail_db: float
    cost: float  # in bits a sample, at the asked error
    training_cost: float | None  # the same on the training data, where the validation data is short
    trained: Trained

    @property
    def rank(self) -> tuple[float, bool, float, float]:
        return self.excess, self.missed, self.lost_detail_db, self.cost

    @property
    def serves(self) -> bool:
        return not (self.excess > 1 or self.missed or self.lost_detail_db)

    def against(self, best: "Candidate", margin: float = 0) -> "Candidate":
        """The winner. Short validation data may favour this one by chance, so it must win on the training data too."""
        cost = self.cost
        if best.serves and best.training_cost and self.training_cost:
            cost = max(cost, best.cost * self.training_cost / best.training_cost)
        return min(best, self._replace(cost=cost / (1 - margin)), key=attrgetter("rank"))


class Entry:
    """A recipe, as far as it has been taken."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self._problem, self._progress = problem, progress
        self.outlook = Outlook(math.inf, 0)
        self.candidate: Candidate | None = None
        self.refusal: InputError | None = None

    def advance(self) -> None:
        self.outlook = Outlook(math.inf, math.inf)
        try:
            stage = next(self._progress, self.outlook)
            if isinstance(stage, Outlook):
                self.outlook = stage
            else:
                self.candidate = judged(self._problem, stage)
        except InputError as error:  # What one chain cannot meet, another may.
            self.refusal = error


def choose(problem: Problem) -> Trained:
    entries = [Entry(problem, _started(problem, name)) for name in _recipes(problem)]
    if not (best := contest(entries)):
        general = InputError(
            "No codec can meet these options together. Raise the budget or the latency, or drop --window."
        )
        raise next((entry.refusal for entry in entries if entry.refusal), general)
    if best.excess > OUT_OF_REACH:
        budget.refuse_overrun(problem, best.trained.codec)
    # A gateway network needs a chain whose step can change. That one may overtake the best, even from behind.
    able = [one for entry in entries if (one := entry.candidate) and one.serves and one.trained.rescaled]
    if chain := min(able, key=attrgetter("cost"), default=None):
        needed_db = math.log(chain.cost / best.cost / (1 - GATEWAY_MARGIN)) / SHARE_PER_DB
        if refined := gateway.improve(problem, chain.trained, needed_db):
            best = judged(problem, refined).against(best, GATEWAY_MARGIN)
    return best.trained


def contest(entries: list[Entry]) -> Candidate | None:
    """Goes in rounds, so that the winner does not depend on timing. One that was left goes on if the leader fails."""
    while True:
        best = None
        for candidate in filter(None, (entry.candidate for entry in entries)):
            best = candidate.against(best) if best else candidate
        to_beat = min(best.cost if best and best.serves else math.inf, *(entry.outlook.reached for entry in entries))
        hopeful = [entry for entry in entries if entry.outlook.least < math.inf and entry.outlook.least <= to_beat]
        if not hopeful:
            return best
        side_by_side(*(entry.advance for entry in reversed(hopeful)))  # the slowest first


def _recipes(problem: Problem) -> tuple[str, ...]:
    if problem.options.lossless:
        return EXACT_RECIPES
    if problem.sample_bits == 32:
        return WIDE_RECIPES
    return NETWORK_RECIPES if problem.options.latents else RECIPES


def _started(problem: Problem, name: str) -> Progress:
    target = problem.target.with_one_shape(even=name not in SHAPING_RECIPES)
    recipe = import_module(f"qcs_embed.training.recipes.{name}")
    return recipe.fit(problem if target is problem.target else replace(problem, target=target))


def judged(problem: Problem, trained: Trained) -> Candidate:
    """Through real packets and built code, so that no recipe's own estimate counts."""
    if trained.rescaled and problem.miss_db(problem.round_trip(trained.codec)) > 2 * CLOSE_DB:
        trained = at_target(problem, trained)
    trained, lost = _keeping_detail(problem, trained)
    codec = trained.codec
    footprint, ends, trip = side_by_side(
        *(partial(job, problem, codec) for job in (budget.built, _cost_of_ends, Problem.round_trip))
    )

    def cost(bits: float, miss_db: float) -> float:
        """A small miss either way is carried over to the asked error. More accuracy than that was not asked for."""
        counted = max(miss_db, 0 if problem.target.only_down else -2 * CLOSE_DB)
        return problem.cost(bits_at_target(bits, counted), footprint.cycles, codec.hop, codec.span, is_measured=True)

    miss, training_cost = problem.miss_db(trip), None
    if sum(x.size for x in problem.validation) < SHORT_VALIDATION:
        seen = problem.on(problem.train)
        whole = seen.round_trip(codec)
        training_cost = cost(whole.bits_per_sample, seen.miss_db(whole))
    validation_cost = cost(trip.bits_per_sample / ends, miss)
    return Candidate(budget.excess(problem, footprint), miss > MISSED_DB, lost, validation_cost, training_cost, trained)


def _keeping_detail(problem: Problem, trained: Trained) -> tuple[Trained, float]:
    """With the detail that it still loses. A near miss takes a finer step, which costs far less than another chain."""
    lost = lost_detail_db(problem, trained.codec)
    if trained.rescaled and 0 < lost < NEAR_DETAIL_DB:
        for factor in FINER_STEPS:
            if not lost_detail_db(problem, finer := trained.rescaled(factor)):
                return replace(trained, codec=finer), 0.0
    return trained, lost


def _cost_of_ends(problem: Problem, codec: Codec) -> float:
    """How many times more bits stretches as short as the validation data's take than whole recordings do.

    Each stream pays for padding at both ends, which would count against long windows.
    """
    rows = sum(map(len, problem.validation)) // len(problem.validation)
    if codec.hop * codec.span < NEGLIGIBLE_ENDS * rows:
        return 1.0
    whole = [x[: len(x) // rows * rows] for x in excerpt(problem.train, ENDS_SAMPLES) if len(x) >= 2 * rows]
    if not whole:
        return 1.0
    pieces, model = [piece for x in whole for piece in np.split(x, len(x) // rows)], problem.model(codec)
    return measure.bits_sent(model, pieces) / measure.bits_sent(model, whole)
