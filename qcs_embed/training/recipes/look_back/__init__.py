"""The recipe for the look-back chain: short pilots choose the window, and the best one trains on within the budget."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.lib.stride_tricks import sliding_window_view

from qcs_embed.codec.arithmetic import saturate
from qcs_embed.codec.look_back import LookBackCodec
from qcs_embed.codec.look_back.stages import HOPS, MOST_CHANNELS, MOST_WORK
from qcs_embed.training import tuning
from qcs_embed.training.candidates import Trained, allowance, land
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.look_back import runs, shapes
from qcs_embed.training.recipes.look_back.fitting import Fitting, plain_steps
from qcs_embed.training.target import STEP_IN_RMS
from qcs_embed.verification.budgeting import cost_on_m4

# At an effort of 1. Turns and samples each go with the square root of the effort, since gains fall off quickly.
PILOT_TURNS, PILOT_SAMPLES = 5, 300_000
FINAL_TURNS, FINAL_SAMPLES = 32, 1_500_000
LEAST_SHARE, MOST_SHARE = 0.2, 2.0
MOST_REUSE = 8  # a turn takes at most this many times the training data
PILOT_GAIN = 0.85  # the rest of training leaves about this share of a pilot's bits
FIRST_HOP = 64
HOPELESS = 2.5  # times the cost to beat: no other window makes up for that
HURRIED_EFFORT = 0.05  # under this, the first window that serves is taken
FIRST_FACTOR = 1.7  # on the step under --nmse: most coefficients are near zero, and so have less error than rounding
SMALLEST_BOUND = 4  # in codes: under this, and with no other target, a predictor wins
MOST_WIDENING = 1.5  # if varied data needs more axes than this, as a steady tone does, it is not used
FEWEST_WINDOWS = 16  # in the longest training segment, or there is nothing to look back at

# On a Cortex-M4, for each sample. Builds correct these.
LEAST_CYCLES = 330  # with no search at all
FIXED_CYCLES, WORK_CYCLES = 230, 42  # the latter for each unit of a window's work
BUILDS = 5  # the most that are tried against the budget
HARD_GAIN = 1.5  # a signal this many times stronger uses up all the work that it is allowed
CLOSE_ENOUGH = 0.96  # of the cycles


class Pilot(NamedTuple):
    cost: float
    fitting: Fitting | None


def fit(problem: Problem) -> Trained | None:
    if not _can_serve(problem):
        return None
    share = float(np.clip(math.sqrt(problem.options.effort), LEAST_SHARE, MOST_SHARE))
    cost, fitting = _best_pilot(problem, _samples(problem, share * PILOT_SAMPLES))
    if fitting is None or PILOT_GAIN * cost > problem.to_beat or not _meet_budget(fitting):
        return None
    turns, samples = round(share * FINAL_TURNS), _samples(problem, share * FINAL_SAMPLES)
    for turn in range(turns):
        if turn == turns // 3:
            fitting.tune(samples)
        fitting.land()
        fitting.learn(samples, 1 - (turn + 1) / turns)
    fitting.land()
    if not _meet_budget(fitting):
        return None
    fitting.settings = fitting.settings._replace(factor=fitting.settings.factor * land(problem, fitting.codec))
    limits = _rms_limits(problem, fitting.codec())

    def guarded(factor: float) -> LookBackCodec:
        codec = fitting.codec(factor)
        return structs.replace(codec, steps=structs.replace(codec.steps, rms_limits=limits))

    # The limits move the error, so the step is set once more.
    fitting.settings = fitting.settings._replace(factor=fitting.settings.factor * land(problem, guarded))
    return Trained(guarded(1), guarded)


def _rms_limits(problem: Problem, codec: LookBackCodec) -> np.ndarray:
    """Many errors just under the bound could hide a small new signal, so no window may be much worse than is usual."""
    decoded = np.concatenate(problem.round_trip(codec).codes)
    squares = np.square(decoded - np.concatenate(problem.validation_inputs).astype(float))
    blocks = [block.mean(0) for block in np.array_split(squares, max(1, len(squares) // tuning.GUARD_ROWS))]
    return (
        np.ceil(np.sqrt(tuning.VARIABLE_TOLERANCE * np.quantile(blocks, tuning.WORST_QUANTILE, axis=0)))
        .clip(1, 65535)
        .astype(np.int32)
    )


def _can_serve(problem: Problem) -> bool:
    target = problem.target
    if target.snr_db is not None and not target.only_down:  # The step follows the level only downward.
        return False
    if target.rms is None and target.bound_at().max() < SMALLEST_BOUND:
        return False
    affordable = allowance(problem).cycles > LEAST_CYCLES and target.bits_per_cycle * LEAST_CYCLES < problem.to_beat
    return affordable and problem.sample_bits == 16 and len(problem.signal.channels) <= MOST_CHANNELS


def _samples(problem: Problem, wanted: float) -> int:
    return round(min(wanted, MOST_REUSE * problem.samples))


def _best_pilot(problem: Problem, samples: int) -> Pilot:
    """Walks from the first window to longer ones while they do better, and else to shorter ones."""
    longest = min(max(map(len, problem.train_inputs)) // FEWEST_WINDOWS, (problem.target.max_rows or 2**31) // 2)
    hops = [hop for hop in HOPS if hop <= longest and problem.window in (None, hop)]
    best, first = Pilot(math.inf, None), min(hops, key=lambda hop: abs(hop - FIRST_HOP), default=0)
    for way in [hop for hop in hops if hop >= first], [hop for hop in reversed(hops) if hop < first]:
        for hop in way:
            pilot = _pilot(problem, hop, samples)
            if pilot.cost >= best.cost:
                break
            best = pilot
            if best.cost > HOPELESS * problem.to_beat or problem.options.effort < HURRIED_EFFORT:
                return best
        if best.fitting and best.fitting.hop != first:
            break
    return best


def _plan(
    problem: Problem, rng: np.random.Generator, hop: int, samples: int, factor: float, vary: bool
) -> shapes.Shape | None:
    steps = np.maximum(factor * plain_steps(problem), 1)
    streams = [x / steps for x in runs.draw(rng, problem.train_inputs, hop, samples, vary) if len(x) > hop]
    windows = np.concatenate([sliding_window_view(x, hop + 1, 0)[:: hop // 2] for x in streams]).reshape(-1, hop + 1)
    error = (factor * STEP_IN_RMS) ** -2
    return shapes.plan(windows[:, 1:] - windows[:, :1], error, len(steps), problem.options.packet, allowance(problem))


def _pilot(problem: Problem, hop: int, samples: int) -> Pilot:
    rng, budget = np.random.default_rng([problem.options.seed, hop]), allowance(problem)
    factor = 1.0 if problem.target.nmse_db is None else FIRST_FACTOR
    shape, varied = (_plan(problem, rng, hop, samples, factor, vary) for vary in (False, True))
    if shape and varied and len(varied.axes) <= MOST_WIDENING * len(shape.axes):
        shape = varied._replace(varied=True)
    elif problem.target.only_down:  # Axes that hold only today's tones would lose a weak new one, unasked.
        shape = None
    if shape is None:
        return Pilot(math.inf, None)
    fitting = Fitting(problem, shape, factor, (budget.cycles - FIXED_CYCLES) * hop / WORK_CYCLES, rng)
    for turn in range(PILOT_TURNS):
        fitting.learn(samples, 1)
        if turn:
            bits = fitting.land()
    return Pilot(problem.cost(bits, LEAST_CYCLES, hop, 1), fitting)


def _hard_rows(problem: Problem) -> np.ndarray:
    """The validation data, roughest segments first, and made stronger."""
    steps = plain_steps(problem)
    segments = sorted(problem.validation_inputs, key=lambda x: -np.abs(np.diff(x / steps, axis=0)).sum() / len(x))
    rows = np.concatenate([x.mean(0) + HARD_GAIN * (x - x.mean(0)) for x in segments])
    return saturate(np.rint(rows))


def _meet_budget(fitting: Fitting) -> bool:
    """Builds the encoder, and cuts the classes, the reach and the search until it fits, even on a hard signal."""
    problem, learner, fitted = fitting.problem, fitting.learner, None
    budget, hard = allowance(problem), _hard_rows(problem)
    for _ in range(BUILDS):
        codec, work = fitting.codec(), fitting.settings.work
        built = cost_on_m4(problem.model(codec), hard)
        cycles = built.cycles / codec.frame_out
        if built.flash > budget.flash or built.ram > budget.ram:
            used = learner.shape._replace(most_vectors=len(codec.classes.basis))
            shape = (used if built.flash > budget.flash else learner.shape).shrunk(
                built.flash - budget.flash, built.ram - budget.ram, codec.channels_in
            )
            if shape is None:
                return False
            learner.shape = shape
        elif cycles <= budget.cycles:
            fitted = fitting.settings
            if cycles > CLOSE_ENOUGH * budget.cycles or work == MOST_WORK:
                break
        spare = (1 + CLOSE_ENOUGH) / 2 * budget.cycles - cycles
        work = round(np.clip(work + spare * fitting.hop / WORK_CYCLES, 0, MOST_WORK))
        fitting.settings = fitting.settings._replace(work=work)
    fitting.settings = fitted or fitting.settings
    return fitted is not None
