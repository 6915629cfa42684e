"""The default recipe at variable rate: a filter bank, a learned entropy model, and a small network to decode."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from qcs_embed.host import measure
from qcs_embed.model import Codec, Network
from qcs_embed.model.packet import HEADER_BYTES
from qcs_embed.modelfile import new_model
from qcs_embed.options import DEFAULT_NMSE
from qcs_embed.training import augment, shape_search
from qcs_embed.training.candidates import Trained
from qcs_embed.training.lowering.guard import open_guard, with_guard
from qcs_embed.training.lowering.layers import Scaling, lower
from qcs_embed.training.lowering.narrowing import with_int8
from qcs_embed.training.lowering.scoring import edge_padded
from qcs_embed.training.nn.loop import array, descend, tensor
from qcs_embed.training.nn.networks import Refined, optimizer_for
from qcs_embed.training.nn.prior import Prior
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.variable_rate import shapes
from qcs_embed.training.recipes.variable_rate.shapes import Shape
from qcs_embed.training.target import DEFAULT_BOUND

STEPS, PILOT_STEPS, PILOTS, RATE = 18_000, 750, 10, 1e-2
BATCH_LATENTS, LONGEST_RUN = 14_000, 32
HARD_FROM = 0.8  # the share of the steps after which EncNet is frozen, and the rest train on real indices
GUARD_TOLERANCE = 2.4
CLOSE_DB = 0.15


class Stream(nn.Module):
    def __init__(self, shape: Shape, error: float) -> None:
        super().__init__()
        start, span = shape.start, shape.span
        self.shape, (latents, frame) = shape, start.axes.shape
        # The transform covers the middle of the span. Training grows the overlap on both sides.
        filters, lead = np.zeros((latents, span * frame)), (span - 1) * start.hop // 2 * (frame // start.hop)
        filters[:, lead : lead + frame] = start.axes
        inverse = np.hstack([part.T for part in np.split(filters, span, 1)[::-1]])
        self.encoder = Refined(filters, ())
        input_gain = np.tile(1 / (start.step * np.maximum(start.spread, 0.5)), span)
        self.decoder = Refined(inverse, shape.decoder, input_gain, 4 * error**0.5)
        self.prior = Prior(start.spread, shape.prior)
        self.log_step = nn.Parameter(torch.zeros(latents))

    @property
    def step(self) -> torch.Tensor:
        return self.log_step.exp() * self.shape.start.step

    def analyse(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(runs, samples) to latents in steps, and their indices, each (runs, frames, latents)."""
        frame = self.shape.start.axes.shape[1]
        z = self.encoder(x.unfold(1, self.shape.span * frame, frame)) / self.step
        return z, z.detach().round()

    def histories(self, indices: torch.Tensor) -> torch.Tensor:
        return (indices * self.step).unfold(1, self.shape.span, 1).transpose(2, 3).flatten(2)

    def forward(self, x: torch.Tensor, hard: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """Bits for each sample, and errors as (runs, frames, samples). A run is a packet: its context starts cold."""
        z, indices = self.analyse(x)
        coded = indices if hard else z + torch.rand_like(z) - 0.5
        if not hard:
            indices = z + (indices - z).detach()
        decoded = self.decoder(self.histories(indices))
        wanted = x.view(len(x), -1, decoded.shape[2])[:, self.shape.span - 1 : z.shape[1]]
        return self.prior(indices, self.log_step.exp(), coded).sum(2).mean() / decoded.shape[2], decoded - wanted


class Training:
    """Minimises bits + weight × error, and steers the weight so that validation lands on the wanted error."""

    def __init__(self, problem: Problem, shape: Shape, error: float) -> None:
        self.problem, self.error, self.rng = problem, error, np.random.default_rng(problem.options.seed)
        self.network = Stream(shape, error).to(problem.options.device)
        start, lengths = shape.start, [len(x) for x in problem.train]
        in_packet = 8 * (problem.options.packet - HEADER_BYTES) / start.bits
        frames = max(
            shape.span, round(min(max(in_packet, 2 * shape.span), LONGEST_RUN, np.median(lengths) // start.hop // 2))
        )
        self.rows = min(frames + shape.span - 1, max(lengths) // start.hop) * start.hop
        self.runs = max(4, BATCH_LATENTS // (frames * max(8, len(start.axes))))
        self.weight, self.aim = min(0.7, 0.3 * start.bits / start.axes.shape[1] + 0.02), error
        joined = problem.normalised(np.concatenate(problem.validation))
        rows = max(self.rows, min(len(joined), round(min(in_packet, 256)) * start.hop) // start.hop * start.hop)
        runs = np.pad(joined, [(0, max(0, rows - len(joined))), (0, 0)], "edge")
        self.validation = tensor(runs[: len(runs) // rows * rows].reshape(-1, rows * joined.shape[1]), self.network)

    def batch(self, runs: int) -> torch.Tensor:
        x, strange = self.problem.stretches(self.rng, runs, self.rows, vary=True), math.ceil(augment.SHARE * runs)
        rows = min(2 * self.rows, max(map(len, self.problem.train)))
        longer = self.problem.stretches(self.rng, strange, rows, vary=True).reshape(strange, rows, -1)
        x[:strange] = augment.varied(self.rng, longer, self.rows).reshape(strange, -1)
        return tensor(x, self.network)

    def _loss_at(self, done: float) -> torch.Tensor:
        hard = done >= HARD_FROM
        self.network.log_step.requires_grad_(not hard)
        bits, errors = self.network(self.batch(self.runs), hard)
        error = errors.square().mean()
        if not hard:
            self.weight = min(max(self.weight * math.exp(0.01 * min(error.item() / self.aim - 1, 1)), 1e-3), 3)
        return bits + self.weight * error / self.aim

    @torch.no_grad()
    def checkpoint(self) -> tuple[float, float, dict[str, torch.Tensor]]:
        bits, errors = self.network(self.validation, hard=True)
        # Roughly what the guard does: a frame with an error beyond the bound gets residuals.
        rms = self.error**0.5
        alarms = errors.abs().amax(2, keepdim=True) > DEFAULT_BOUND * rms
        bits += (alarms * 2 * (1 + errors.abs() / (2 * rms)).log2()).mean()
        error = torch.where(alarms, errors.square().clamp(max=self.error), errors.square()).mean()
        state = {name: value.clone() for name, value in self.network.state_dict().items()}
        return bits.item(), max(error.item(), 1e-3 * self.error), state

    def run(self, steps: int, label: str) -> float:
        """Keeps what validates best, be it the linear start. Returns its bits, carried over to the wanted error."""
        checkpoints, interval = [self.checkpoint()], max(50, steps // 25)
        for step in descend(
            optimizer_for(self.network, RATE), self._loss_at, steps, label, self.problem.options.progress
        ):
            if (steps - step) % interval == 0:
                checkpoints.append(self.checkpoint())
                with torch.no_grad():  # Validation data may be easier or harder than training data.
                    errors = self.network(self.batch(4 * self.runs), hard=True)[1]
                ratio = errors.square().mean().item() / checkpoints[-1][1]
                self.aim = math.sqrt(self.aim * self.error * min(max(ratio, 0.25), 4))

        def score(checkpoint: tuple[float, float, dict[str, torch.Tensor]]) -> float:
            # Rate lies between a line and a power law in log error. Take the worse, so that a miss never looks a gain.
            bits, miss = checkpoint[0], math.log(checkpoint[1] / self.error)
            power_law = bits * math.exp(miss * min(self.weight / max(checkpoints[-1][0], 1e-3), 1))
            return max(bits + self.weight * miss, power_law) + 0.1 * self.weight * abs(miss)

        best = min(checkpoints, key=score)
        self.network.load_state_dict(best[2])
        return score(best)

    @torch.no_grad()
    def float_nmse_db(self) -> float:
        network, decoded = self.network, []
        hop, span = network.shape.start.hop, network.shape.span
        for x in self.problem.validation:
            padded = edge_padded(self.problem.normalised(x), hop, span)
            indices = network.analyse(tensor(padded.reshape(1, -1), network))[1]
            decoded.append(self.problem.scaling(hop).apply(array(network.decoder(network.histories(indices))[0])))
        return self.problem.error_db(decoded)

    @torch.no_grad()
    def lower(self, x: torch.Tensor, narrow: Sequence[bool] = ()) -> Codec:
        network, problem = self.network, self.problem
        (latents, frame), hop, span = network.shape.start.axes.shape, network.shape.start.hop, network.shape.span
        indices = network.analyse(x)[1]
        shift = int(np.clip(np.log2(32767 / 16 / (indices.abs().max().item() + 1)), 2, 6))
        codes = Scaling(2**shift / array(network.step), np.zeros(latents))
        # The quantizer rounds down. A dead zone would only cost bits, since a predicted mean is seldom zero.
        halfway = Scaling(codes.scale, np.full(latents, (2**shift - 1) / 2))
        spans = array(x.unfold(1, span * frame, frame).flatten(0, 1))
        encoder = Network(
            span * frame, lower(network.encoder.layers(halfway), spans, problem.scaling(span * hop), narrow[:1])
        )
        histories = array(network.histories(indices).flatten(0, 1))
        decoder = Network(
            span * latents, lower(network.decoder.layers(problem.scaling(hop)), histories, codes.tile(span), narrow[1:])
        )
        entropy = network.prior.lower(indices, network.log_step.exp(), shift)
        return Codec(hop, span, frame // hop, frame // hop, encoder, decoder, open_guard(frame // hop), entropy=entropy)


def train(problem: Problem) -> Trained:
    options, rng = problem.options, np.random.default_rng(problem.options.seed)
    target_db = options.nmse or DEFAULT_NMSE
    error, estimate = 10 ** (target_db / 10) * problem.power, partial(shapes.estimate, problem)
    # No more steps than the data can bear.
    steps = options.effort * min(STEPS, 6000 + 0.03 * sum(x.size for x in problem.train))

    ladders = shape_search.contenders(problem, shapes.ladders(problem, rng, error), estimate, PILOTS)
    if len(ladders) > 1:
        pilot_steps = max(1, round(PILOT_STEPS * options.effort))
        ladders.sort(key=lambda ladder: Training(problem, ladder[0], error).run(pilot_steps, "trying a shape"))

    def untrained(shape: Shape) -> Codec:
        training = Training(problem, shape, error)
        return training.lower(training.batch(16))

    shape, spare_cycles = shape_search.richest(problem, ladders[0], estimate, untrained)
    training = Training(problem, shape, error)
    training.run(max(1, round(steps)), "training")
    return _land(training, target_db, spare_cycles)


class Attempt(NamedTuple):
    miss: float  # dB better than asked
    bits: float
    trained: Trained

    @property
    def rank(self) -> tuple[int, float]:
        """The nearest of those on target; else the cheapest of those better than asked; else the nearest."""
        on_target = abs(self.miss) < 3 * CLOSE_DB
        return (0, abs(self.miss)) if on_target else (1, self.bits) if self.miss > 0 else (2, -self.miss)


def _land(training: Training, target_db: float, spare_cycles: float) -> Trained:
    """Turns the step until real packets, residuals and all, give the wanted NMSE on the validation data."""
    problem, x = training.problem, training.batch(8 * training.runs)
    rms = min(training.error, 10 ** (target_db / 10)) ** 0.5 * problem.scaling(1).scale

    def lowered() -> Trained:
        return with_int8(problem, partial(training.lower, x), training.float_nmse_db(), spare_cycles)

    def attempt(trained: Trained, tolerance: float = GUARD_TOLERANCE) -> Attempt:
        codec = with_guard(problem, trained.codec, tolerance, rms)
        trip = measure.round_trip(new_model(codec, problem.signal, problem.options.packet), problem.validation)
        return Attempt(target_db - trip.nmse_db, trip.bits_per_sample, replace(trained, codec=codec))

    def turn_step(decibels: float, most: float) -> None:
        training.network.log_step.data += min(max(decibels * math.log(10) / 16, -most), most)

    for _ in range(6):  # The float model gets close at little cost.
        turn_step(measure.decibels(training.error, training.checkpoint()[1]), 0.15)
    attempts = [attempt(lowered())]
    while len(attempts) < 6 and abs(attempts[-1].miss) >= CLOSE_DB:
        turn_step(attempts[-1].miss, 0.4)
        attempts.append(attempt(lowered()))
        before, now = attempts[-2:]
        if (before.miss > 1 and now.bits >= before.bits) or now.miss - 0.05 < before.miss < -1:
            break  # Under a tight bound a coarser step only adds residuals, and with few latents a finer one only bits.
    best = min(attempts, key=attrgetter("rank"))
    # Where the budget allows too few latents for any step to get there, a stricter guard sends the rest.
    if best.miss <= -3 * CLOSE_DB:
        strict, lax = 10 ** (best.miss / 10) / 200, GUARD_TOLERANCE  # A 99th percentile is under 100 times the mean.
        for _ in range(9):
            again = attempt(best.trained, tolerance := math.sqrt(strict * lax))
            strict, lax = (tolerance, lax) if again.miss > 0 else (strict, tolerance)
            best = min(best, again, key=attrgetter("rank"))
            if abs(best.miss) < 2 * CLOSE_DB:
                break
    return best.trained
