"""QCS-DNN as Leinonen and Codreanu describe it: the recipes `paper-soft` and `paper`. See docs/qcs-dnn.md."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import nn

from qcs_embed.codec.arithmetic import Network, saturate
from qcs_embed.codec.network import FixedRate, NetworkCodec, Networks, TableQuantizer
from qcs_embed.errors import InputError
from qcs_embed.limits import MAX_LATENTS, MAX_LEVELS
from qcs_embed.measure import decibels
from qcs_embed.options import Budget
from qcs_embed.training import budget
from qcs_embed.training.candidates import Trained
from qcs_embed.training.lowering.guard import with_centre_guard
from qcs_embed.training.lowering.layers import Curve, Dense, Scaling, lower
from qcs_embed.training.lowering.narrowing import with_int8
from qcs_embed.training.lowering.scoring import float_nmse_db
from qcs_embed.training.nn.batches import Batches, batches
from qcs_embed.training.nn.loop import array, descend, fast_products, tensor
from qcs_embed.training.nn.networks import even_latents
from qcs_embed.training.nn.qcs_dnn import Affine, QcsDnn, SoftToHard
from qcs_embed.training.nn.soap import Soap
from qcs_embed.training.problem import Problem

LONGEST_WINDOW = 256  # samples; DecNet grows with its square
STATISTICS_WINDOWS = 4096  # for the linear start, and for the ranges of the integer layers
TANH = Curve(np.tanh, reach=8)  # a sum beyond that saturates
OUTPUT_REACH = 16  # the same for DecNet's last layer, in deviations of a recording or of a non-zero

# paper-soft
SOFT_STEPS, PAPER_BATCH = 32_000, 100  # steps at effort 1
ADAM_RATE, FULL_RATE_LENGTH = 3e-3, 20  # up to the paper's smallest N; wider layers need smaller steps
# Given time, EncNet learns to send analogue values along the slopes of any fixed schedule, which the hard quantizer
# then loses: 9 dB, with four levels. So the steepness follows what it loses.
LEAST_STEEPNESS, MOST_STEEPNESS = 8, 1e5
HARD_LOSS_DB = 0.25  # that is allowed: a steeper quantizer passes less of the gradient
STEERING_STEPS, STEERING_GAIN = 10, 0.1  # between looks at that loss, and the growth for each dB too much
SOFT_CODE_RANGE = 4  # of the first code words; at 1, DecNet's tanh units stay linear for long, which costs 2 dB

# paper
STEPS, BATCH = 6000, 384  # steps at effort 1
SOAP_RATE, SOAP_RATE_LENGTH, SOAP_STRIDE = 1e-2, 30, 3  # the rate at that N; it goes with the root of 1 / N
WEIGHT_DECAY = 0.02
GRADIENT_STEEPNESS = (0.5, 1.5)  # times the levels, first and last: the slopes of neighbouring thresholds just merge
# At this scale the bent identity is almost straight. The networks are then odd functions, as the best ones are for a
# source whose signs are random, and need not learn each sign apart. With the zero biases of the start, it gains 1 dB.
STRAIGHT_SCALE = 64
ENCODER_GAIN, DECODER_GAIN, GAIN_OCTAVES = 0.4, 0.8, 1.25  # of the first hidden units, and how far they spread each way
LOADING, CODE_RANGE = 0.5, 2.2  # a latent's first deviation before its tanh; its code words then have unit variance
RANDOM_SHARE = 0.1  # of the usual random weights, left in the linear start so that units can part ways
RIDGE = 0.01  # of the mean variance, in the fits of the start: keeps its weights small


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
    rng, soft = np.random.default_rng(options.seed), options.recipe == "paper-soft"
    quantizer = SoftToHard(levels, SOFT_CODE_RANGE if soft else CODE_RANGE)
    network = QcsDnn(measurements, latents, length, quantizer, 1 if soft else STRAIGHT_SCALE).to(options.device)
    x = problem.stretches(rng, STATISTICS_WINDOWS, problem.window)
    y = problem.seen_by_sensor(rng, x)
    gains = (1.0, 1.0) if soft else (1 / (float(y.std()) or 1), 1 / (float(x.std()) or 1))  # to unit variance
    build, spare = partial(_integer_codec, problem, network, y, gains), math.inf
    if options.budget != Budget():  # The shape is fixed, so all that a budget can do is refuse it in time.
        budget.refuse_overrun(problem, untrained := build(()))
        spare = (budget.allowance(problem).cycles - budget.built(problem, untrained).cycles) * length

    if soft:
        _train_soft(problem, network, batches(problem, network, rng, PAPER_BATCH))
    else:
        _start_linear(network, gains[0] * y, gains[1] * x, rng)
        _train_hard(problem, network, ((gains[0] * y, gains[1] * x) for y, x in batches(problem, network, rng, BATCH)))
    nmse = float_nmse_db(problem, lambda y: array(network(tensor(gains[0] * y, network))) / gains[1])
    return with_int8(problem, build, nmse, spare)


def _train_soft(problem: Problem, network: QcsDnn, examples: Batches) -> None:
    length, steepness, steps = len(network.layers[-1].matrix), float(LEAST_STEEPNESS), count(1)

    def loss_at(_: float) -> torch.Tensor:
        nonlocal steepness
        y, x = next(examples)
        loss = nn.functional.mse_loss(network.decode(network.quantizer.soft(network.encode(y), steepness)), x)
        if next(steps) % STEERING_STEPS == 0:
            with torch.no_grad():
                lost_db = decibels(float(nn.functional.mse_loss(network(y), x)), float(loss))
            steepness *= math.exp(STEERING_GAIN * (lost_db - HARD_LOSS_DB))
            steepness = min(max(steepness, LEAST_STEEPNESS), MOST_STEEPNESS)
        return loss

    rate = ADAM_RATE * min(1, FULL_RATE_LENGTH / length)
    _descend(problem, torch.optim.Adam(_groups(network, rate), rate, fused=True), loss_at, SOFT_STEPS)


def _train_hard(problem: Problem, network: QcsDnn, examples: Batches) -> None:
    levels, length = len(network.quantizer.steps) + 1, len(network.layers[-1].matrix)

    def loss_at(done: float) -> torch.Tensor:
        y, x = next(examples)
        steepness = levels * float(np.interp(done, (0, 1), GRADIENT_STEEPNESS))
        code_words = network.quantizer.straight_through(network.encode(y), steepness)
        return nn.functional.mse_loss(network.decode(code_words), x)

    rate = SOAP_RATE * min(1, SOAP_RATE_LENGTH / length) ** 0.5
    with fast_products():
        _descend(problem, Soap(_groups(network, rate, WEIGHT_DECAY), rate, SOAP_STRIDE), loss_at, STEPS)


def _groups(network: QcsDnn, rate: float, decay: float = 0) -> list[dict[str, Any]]:
    """The more levels a quantizer has, the smaller are its parameters, and their steps."""
    return [
        {"params": [layer.matrix for layer in network.layers], "weight_decay": decay},
        {"params": network.quantizer.parameters(), "lr": rate / len(network.quantizer.steps)},
    ]


def _descend(
    problem: Problem, optimizer: torch.optim.Optimizer, loss_at: Callable[[float], torch.Tensor], steps: int
) -> None:
    options = problem.options
    for _ in descend(optimizer, loss_at, max(1, round(steps * options.effort)), "training", options.progress):
        pass


@torch.no_grad()
def _start_linear(network: QcsDnn, y: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> None:
    """Each hidden layer holds a few copies of a linear estimate, of the latents or of x, each at another gain.

    A difference of such copies is a dead zone, which is what a sparse estimate needs.
    """

    def fit_layer(layer: Affine, inputs: torch.Tensor, wanted: np.ndarray, gain: float = 1) -> torch.Tensor:
        given, copies = array(inputs), len(layer.matrix) // wanted.shape[1]
        covariance = given.T @ given
        covariance += (RIDGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
        estimator = np.linalg.solve(covariance, given.T @ wanted).T
        gains = gain * 2 ** np.linspace(-GAIN_OCTAVES, GAIN_OCTAVES, copies) if copies > 1 else [gain]
        layer.matrix.mul_(RANDOM_SHARE if copies > 1 else 0)
        layer.matrix[:, :-1] += tensor(np.kron(np.c_[gains], estimator), network)
        return layer(inputs).tanh()

    first, second, *hidden, last = network.layers
    latents = y @ even_latents(y, x, len(second.matrix), rng).T
    u = fit_layer(first, tensor(y, network), latents, ENCODER_GAIN)
    u = network.quantizer.hard(fit_layer(second, u, latents, LOADING))
    for layer in hidden:
        u = fit_layer(layer, u, x, DECODER_GAIN)
    fit_layer(last, u, x)


def _chain(layers: Sequence[Affine], outputs: Scaling, curve: Curve | None) -> list[Dense]:
    placed, source = [], 0
    for layer in layers:
        weights, bias = array(layer.matrix[:, :-1]), array(layer.matrix[:, -1])
        target = source + weights.shape[1] + weights.shape[1] % 2
        ending = (outputs, curve) if layer is layers[-1] else (Scaling.even(len(bias), 32767), TANH)
        placed.append(Dense(weights, bias, source, target, *ending))
        source = target
    return placed


def _integer_codec(
    problem: Problem, network: QcsDnn, y: np.ndarray, gains: tuple[float, float], narrow: Sequence[bool]
) -> NetworkCodec:
    assert problem.window
    y, inputs = gains[0] * y, problem.input_scaling.times(gains[0])
    thresholds, codebook = network.quantizer.tables()
    codes = array(network.quantizer.hard(network.encode(tensor(y, network))))
    latents, latent_scale, code_scale = codes.shape[1], 32768 / TANH.reach, 16384 / np.abs(codebook).max()
    # tanh rises, so comparing its argument with arctanh of the thresholds saves the last activation.
    folded = np.arctanh(np.clip(thresholds, -1 + 1e-9, 1 - 1e-9)) * latent_scale
    quantizer = TableQuantizer(latents, saturate(np.round(folded)), saturate(np.round(codebook * code_scale)))
    encoder = lower(_chain(network.layers[:2], Scaling.even(latents, latent_scale), None), y, inputs, narrow[:2])

    outputs = problem.scaling(problem.window).times(gains[1])
    length, reach = len(outputs.scale), OUTPUT_REACH * gains[1]
    bent = Curve(lambda sums: array(network.output(torch.tensor(sums))), reach)
    if len(problem.signal.channels) == 1:
        chain = _chain(network.layers[2:], outputs, bent)
    else:  # One table cannot hold several channels' units.
        chain = _chain(network.layers[2:], Scaling.even(length, 16384 / reach), bent)
        chain.append(Dense(np.eye(length), np.zeros(length), chain[-1].target, chain[-1].target + length, outputs))
    decoder = lower(chain, codes, Scaling.even(latents, code_scale), narrow[2:])

    networks = Networks(Network(y.shape[1], encoder), Network(latents, decoder))
    return with_centre_guard(problem, networks, FixedRate((quantizer,)))
