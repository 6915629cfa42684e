"""From a recording, or the sparse source, to an integer model with its validation figures."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from qcs_embed.errors import InputError
from qcs_embed.evaluation import baselines
from qcs_embed.host import measure
from qcs_embed.model import Figures, Model
from qcs_embed.modelfile import new_model
from qcs_embed.options import Budget, TrainOptions
from qcs_embed.recording import Recording
from qcs_embed.training.candidates import Trained
from qcs_embed.training.preparation import prepare
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes import sparse_search
from qcs_embed.verification import budgeting


def train(recording: Recording | None, options: TrainOptions) -> Model:
    """With no recording, options.sparse gives the source. The same inputs give the same model on one machine."""
    return solve(prepare(recording, options))


def solve(problem: Problem, keep: Callable[[Model], object] = lambda _: None) -> Model:
    """`keep` gets the model as soon as there is one, and again with its figures, so that no failure can lose it."""
    budget, rows = problem.options.budget, problem.validation_inputs[0]
    trained = _by_pursuit(problem) or _by_gradient(problem)
    keep(model := new_model(trained.codec, problem.signal, problem.options.packet))
    if (
        budget.cycles
        and (excess := budgeting.cost_on_m4(model, rows).cycles / model.codec.frame_out / budget.cycles) > 1
    ):
        # What residuals cost is known only after training, so try once more, leaving room for them.
        tighter = replace(problem.options, budget=replace(budget, cycles=max(1, 0.95 * budget.cycles / excess)))
        with suppress(InputError):
            trained = _by_gradient(replace(problem, options=tighter))
            keep(model := new_model(trained.codec, problem.signal, problem.options.packet))
    trip = measure.round_trip(model, problem.validation)
    point = baselines.Point(trip.bits_per_sample, trip.nmse_db)
    curves = baselines.curves(problem.signal, problem.train, problem.validation, point, problem.target.max_rows)
    float_db = trip.nmse_db if trained.float_nmse_db is None else trained.float_nmse_db
    figures = Figures(
        problem.options.recipe,
        trip.nmse_db,
        float_db,
        trip.bits_per_sample,
        curves,
        trained.lowering_loss_db,
        model.packet,
    )
    keep(model := replace(model, figures=figures))
    budgeting.check(model, budget, rows)
    return model


def _by_pursuit(problem: Problem) -> Trained | None:
    options = problem.options
    if options.recipe != "default" or options.latents or not problem.sparsity or not sparse_search.atoms_for(problem):
        return None
    trained = sparse_search.fit(problem)
    if options.budget != Budget():
        model = new_model(trained.codec, problem.signal, options.packet)
        if budgeting.overruns(model, budgeting.cost_on_m4(model), options.budget):
            return None
    return trained


def _by_gradient(problem: Problem) -> Trained:
    from qcs_embed.training.nn import loop  # torch takes seconds to import
    from qcs_embed.training.recipes import fixed_rate, paper, variable_rate

    with loop.seeded(problem.options):
        recipe = paper if problem.options.recipe != "default" else fixed_rate if problem.bits else variable_rate
        return recipe.fit(problem)
