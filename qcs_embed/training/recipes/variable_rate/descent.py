"""Trains one shape: minimises bits + weight × error, and keeps the checkpoint that validates best."""

import math
from typing import NamedTuple

import torch

from qcs_embed.training import tuning
from qcs_embed.training.nn.loop import descend, snapshot, tensor
from qcs_embed.training.nn.networks import optimizer_for
from qcs_embed.training.problem import Problem
from qcs_embed.training.recipes.variable_rate.controllers import AimController, LagrangeController
from qcs_embed.training.recipes.variable_rate.network import FilterBank
from qcs_embed.training.recipes.variable_rate.runs import Runs
from qcs_embed.training.recipes.variable_rate.shapes import Shape
from qcs_embed.training.target import DEFAULT_BOUND

TINY = 1e-3  # bits, or of the wanted error: keeps the logs and ratios of a constant signal finite


class Checkpoint(NamedTuple):
    bits: float  # for each sample of the validation data
    error: float
    state: dict[str, torch.Tensor]


class Descent:
    def __init__(self, problem: Problem, shape: Shape) -> None:
        self.problem, self.error = problem, problem.wanted_error
        self.network = FilterBank(shape, self.error).to(problem.options.device)
        self.runs = Runs(problem, shape)
        self._validation = tensor(self.runs.validation(), self.network)
        self._lagrange = LagrangeController(shape.start.bits / shape.frame)
        self._aim = AimController(self.error)

    def batch(self, times: int = 1) -> torch.Tensor:
        return tensor(self.runs.batch(times * self.runs.in_batch), self.network)

    def run(self, steps: int, label: str) -> float:
        """Keeps what validates best, be it the linear start. Returns its bits, carried over to the wanted error."""
        checkpoints = [self.checkpoint()]
        interval = max(tuning.FEWEST_CHECKPOINT_STEPS, steps // tuning.CHECKPOINTS)
        for step in descend(optimizer_for(self.network), self._loss_at, steps, label, self.problem.options.progress):
            if (steps - step) % interval == 0:
                checkpoints.append(self.checkpoint())
                self._aim.update(self._training_error(), checkpoints[-1].error)
        best = min(checkpoints, key=lambda checkpoint: self._bits_at_wanted_error(checkpoint, checkpoints[-1]))
        self.network.load_state_dict(best.state)
        return self._bits_at_wanted_error(best, checkpoints[-1])

    @torch.no_grad()
    def checkpoint(self) -> Checkpoint:
        bits, errors = self.network(self._validation, hard=True)
        # Roughly what the guard does: a frame with an error beyond the bound gets residuals.
        rms = self.error**0.5
        alarms = errors.abs().amax(2, keepdim=True) > DEFAULT_BOUND * rms
        residual_bits = 2 * (1 + errors.abs() / (2 * rms)).log2()
        bits += torch.where(alarms, residual_bits, 0).mean()
        error = torch.where(alarms, errors.square().clamp(max=self.error), errors.square()).mean()
        return Checkpoint(bits.item(), max(error.item(), TINY * self.error), snapshot(self.network))

    def _loss_at(self, done: float) -> torch.Tensor:
        hard = done >= tuning.HARD_FROM
        self.network.log_step.requires_grad_(not hard)
        self.network.follow_baseline()
        bits, errors = self.network(self.batch(), hard)
        error = errors.square().mean()
        if not hard:
            self._lagrange.update(error.item(), self._aim.aim)
        return bits + self._lagrange.weight * error / self._aim.aim

    @torch.no_grad()
    def _training_error(self) -> float:
        _, errors = self.network(self.batch(tuning.HARDNESS_BATCHES), hard=True)
        return errors.square().mean().item()

    def _bits_at_wanted_error(self, checkpoint: Checkpoint, last: Checkpoint) -> float:
        """Rate lies between a line and a power law in log error. Take the worse, so that a miss never looks a gain."""
        slope, miss = self._lagrange.weight, math.log(checkpoint.error / self.error)
        line = checkpoint.bits + slope * miss
        power_law = checkpoint.bits * math.exp(miss * min(slope / max(last.bits, TINY), 1))
        return max(line, power_law) + tuning.MISS_PENALTY * slope * abs(miss)
