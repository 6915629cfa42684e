"""QCS-DNN as Leinonen and Codreanu describe it: the recipes `paper-soft` and `paper`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from qcs_embed.codec.arithmetic import Network, saturate
from qcs_embed.codec.network import CentreGuard, FixedRate, NetworkCodec, Networks, TableQuantizer
from qcs_embed.errors import InputError
from qcs_embed.limits import MAX_LATENTS, MAX_LEVELS
from qcs_embed.options import Budget
from qcs_embed.training import shape_search, tuning
from qcs_embed.training.candidates import Trained
from qcs_embed.training.lowering.guard import open_guard, with_guard
from qcs_embed.training.lowering.layers import Curve, Dense, Scaling, lower
from qcs_embed.training.lowering.narrowing import with_int8
from qcs_embed.training.lowering.scoring import float_nmse_db
from qcs_embed.training.nn.loop import array, descend, tensor
from qcs_embed.training.problem import Problem

STEPS = 32_000  # at effort 1: a minute or two of one core
BATCH, BATCHES_DRAWN = 100, 100  # the paper's batch, and how many are drawn at a time
RATE, FULL_RATE_LENGTH = 3e-3, 20  # Adam's rate, up to the paper's smallest N
FIRST_STEEPNESS, SOFT_STEEPENING = 0.5, 60  # times the levels; and its growth where the forward pass is soft
LOWERING_WINDOWS = 4096
LONGEST_WINDOW = 256  # samples; DecNet grows with its square
CODE_RANGE = 4  # of the first code words; at 1, DecNet's tanh units stay linear for long, which costs 2 dB
REACH = 8  # a pre-activation beyond this saturates
TANH = Curve(np.tanh, REACH)
BENT_IDENTITY = Curve(lambda u: (np.sqrt(u**2 + 1) - 1) / 2 + u, 2 * REACH)


class SoftToHard(nn.Module):
    """Equation 16: a = Σ d_i tanh(g z − s_i). We learn s_i / g, so that a rising g does not move the thresholds."""

    def __init__(self, levels: int) -> None:
        super().__init__()
        self.steps = nn.Parameter(torch.full((levels - 1,), CODE_RANGE / (levels - 1)))
        self.thresholds = nn.Parameter(torch.linspace(-1, 1, levels + 1)[1:-1].clone())

    def forward(self, z: torch.Tensor, steepness: float, hard: bool) -> torch.Tensor:
        distance = z[..., None] - self.thresholds
        soft = (steepness * distance).tanh()
        if hard:
            soft = soft + (distance.detach().sign() - soft.detach())
        return soft @ self.steps

    def hard(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted thresholds, and the plateaus of the sum."""
        order = np.argsort(array(self.thresholds))
        steps = array(self.steps)[order]
        return array(self.thresholds)[order], np.append(0, 2 * np.cumsum(steps)) - steps.sum()


class QcsDnn(nn.Module):
    def __init__(self, measurements: int, latents: int, levels: int, length: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([measurements, 5 * latents, latents]))
        self.quantizer = SoftToHard(levels)
        self.decoder = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([latents, *[4 * length] * 3, length]))
        for layer in _linears(self.encoder) + _linears(self.decoder):
            nn.init.xavier_normal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def latents(self, y: torch.Tensor) -> torch.Tensor:
        return self.encoder[1](self.encoder[0](y).tanh()).tanh()

    def forward(self, y: torch.Tensor, steepness: float = 1, hard: bool = True) -> torch.Tensor:
        *hidden, last = self.decoder
        u = self.quantizer(self.latents(y), steepness, hard)
        for layer in hidden:
            u = layer(u).tanh()
        u = last(u)
        return ((u.square() + 1).sqrt() - 1) / 2 + u


def _linears(layers: nn.ModuleList) -> list[nn.Linear]:
    return [layer for layer in layers if isinstance(layer, nn.Linear)]


def fit(problem: Problem) -> Trained:
    options, length = problem.options, len(problem.signal.outputs) * problem.hop
    assert problem.bits and problem.window
    if length > LONGEST_WINDOW:
        raise InputError(
            f"The paper's networks grow too large beyond {LONGEST_WINDOW} samples a window. Lower --window."
        )
    measurements = len(problem.input_scaling.scale)
    latents = options.latents or min(measurements, problem.bits, MAX_LATENTS)
    levels = min(2 ** (problem.bits // latents), MAX_LEVELS)
    network, rng = QcsDnn(measurements, latents, levels, length).to(options.device), np.random.default_rng(options.seed)
    hard = options.recipe == "paper"

    y, batches, spare = (
        problem.seen_by_sensor(rng, problem.stretches(rng, LOWERING_WINDOWS, problem.window)),
        _batches(problem, network, rng),
        math.inf,
    )
    if options.budget != Budget():  # The shape is fixed, so all that a budget can do is refuse it in time.
        spare = shape_search.richest(
            problem, [network], lambda _: np.zeros(3), lambda network: _lower(problem, network, y, ())
        )[1]

    def loss_at(done: float) -> torch.Tensor:
        y, x = next(batches)
        # A soft forward pass must end up steep, or it tells little about the hard quantizer.
        steepness = levels * (FIRST_STEEPNESS + done if hard else FIRST_STEEPNESS * SOFT_STEEPENING**done)
        return nn.functional.mse_loss(network(y, steepness, hard), x)

    # Wide layers need smaller steps, and so do the quantizer's many small parameters.
    quantizer: dict[str, Any] = {"params": network.quantizer.parameters(), "lr": RATE / levels}
    weights: dict[str, Any] = {"params": [*network.encoder.parameters(), *network.decoder.parameters()]}
    optimizer = torch.optim.Adam([weights, quantizer], RATE * min(1, FULL_RATE_LENGTH / length), fused=True)
    for _ in descend(optimizer, loss_at, max(1, round(STEPS * options.effort)), "training", options.progress):
        pass
    nmse = float_nmse_db(problem, lambda y: array(network(tensor(y, network))))
    trained = with_int8(problem, partial(_lower, problem, network, y), nmse, spare)
    codec = with_guard(problem, trained.codec, tuning.PAPER_TOLERANCE)
    return replace(trained, codec=codec)


def _batches(
    problem: Problem, network: QcsDnn, rng: np.random.Generator
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Drawn many at a time, since drawing one costs as much as training on it."""
    assert problem.window
    while True:
        x = problem.stretches(rng, BATCHES_DRAWN * BATCH, problem.window)
        yield from zip(
            tensor(problem.seen_by_sensor(rng, x), network).split(BATCH), tensor(x, network).split(BATCH), strict=True
        )


def _chain(layers: nn.ModuleList, outputs: Scaling, curve: Curve | None) -> list[Dense]:
    placed, source = [], 0
    for layer in _linears(layers):
        target = source + layer.in_features + layer.in_features % 2
        ending = (outputs, curve) if layer is layers[-1] else (Scaling.even(layer.out_features, 32767), TANH)
        placed.append(Dense(array(layer.weight), array(layer.bias), source, target, *ending))
        source = target
    return placed


def _lower(problem: Problem, network: QcsDnn, y: np.ndarray, narrow: Sequence[bool]) -> NetworkCodec:
    assert problem.window
    thresholds, codebook = network.quantizer.hard()
    codes = codebook[thresholds.searchsorted(array(network.latents(tensor(y, network))))]
    latents, code_scale = codes.shape[1], 16384 / np.abs(codebook).max()
    # tanh rises, so comparing its argument with arctanh of the thresholds saves the last activation.
    folded = np.arctanh(np.clip(thresholds, -1 + 1e-9, 1 - 1e-9)) * 32768 / REACH
    quantizer = TableQuantizer(latents, saturate(np.round(folded)), saturate(np.round(codebook * code_scale)))
    encoder = lower(
        _chain(network.encoder, Scaling.even(latents, 32768 / REACH), None), y, problem.input_scaling, narrow[:2]
    )

    outputs = problem.scaling(problem.window)
    length = len(outputs.scale)
    if len(problem.signal.channels) == 1:
        chain = _chain(network.decoder, outputs, BENT_IDENTITY)
    else:  # One table cannot hold several channels' units.
        chain = _chain(network.decoder, Scaling.even(length, 1024), BENT_IDENTITY)
        chain.append(Dense(np.eye(length), np.zeros(length), chain[-1].target, chain[-1].target + length, outputs))
    decoder = lower(chain, codes, Scaling.even(latents, code_scale), narrow[2:])

    channels = len(problem.signal.inputs)
    wide, centre = open_guard(channels), saturate(np.round(problem.input_scaling.offset[:channels]))
    guard = CentreGuard(wide.bound, wide.gain, wide.refill, wide.capacity, wide.step, centre)
    networks = Networks(Network(y.shape[1], encoder), Network(latents, decoder))
    return NetworkCodec(problem.hop, 1, channels, len(problem.signal.outputs), networks, FixedRate((quantizer,)), guard)
