"""Fits the models that predict a size, by the likelihood of a geometric distribution, or of a flag.

Both have odds `e` for their one parameter. An example with `hits` out of `trials` costs
trials × log(1 + e) - hits × log(e): a size m is m hits of m + 1, and a flag is 0 or 1 of 1.
"""

from typing import NamedTuple

import numpy as np

from qcs_embed.codec.transform.contexts import SIZE_FRACTION
from qcs_embed.codec.transform.fixed_point import compand
from qcs_embed.codec.transform.scale_models import (
    HIDDEN_SHIFT,
    LARGEST_INPUT,
    LARGEST_SUM,
    OUTPUT_SHIFT,
    ContextNetwork,
    WeightedSum,
)
from qcs_embed.training.adam import Adam

SUM_ROUNDS = 25  # of multiplicative updates: twice as many gain under 0.1%
SHARED_EVIDENCE = 4.0  # how firmly a set's weights are tied to those that all sets share
FEWEST_EXAMPLES = 2_000  # for a network; a weighted sum serves where there are fewer
BATCH, LEARNING_RATE, WARM_UP_STEPS = 512, 0.02, 30


class Examples(NamedTuple):
    features: np.ndarray  # int32 (count, features), in Q6
    sets: np.ndarray
    hits: np.ndarray
    trials: np.ndarray

    def sample(self, rng: np.random.Generator, most: int) -> "Examples":
        picks = rng.permutation(len(self.hits))[:most]
        return Examples(*(column[picks] for column in self))


def _fit_sum(x: np.ndarray, hits: np.ndarray, trials: np.ndarray, start: np.ndarray, evidence: float) -> np.ndarray:
    """Weights that stay positive, drawn toward `start` by a gamma prior."""
    weights = start
    for _ in range(SUM_ROUNDS):
        odds = x @ weights
        up, down = (hits / odds) @ x, (trials / (1 + odds)) @ x
        ratio = (up + evidence / weights) / (down + evidence / start)
        weights = np.maximum(weights * ratio**1.5, 1e-7)
    return weights


def weighted_sum(examples: Examples, sets: int, used: np.ndarray, gain: float) -> WeightedSum:
    """Of the `used` features alone. The sum is `gain` times the odds."""
    x = np.column_stack([examples.features[:, used] / 2**SIZE_FRACTION, np.ones(len(examples.hits))]).astype(np.float32)
    hits, trials = examples.hits.astype(np.float32), examples.trials.astype(np.float32)
    even = (
        ((hits.mean() + 0.01) / (x.mean(0) + 0.01) / x.shape[1]).astype(np.float32) if len(x) else np.ones(x.shape[1])
    )
    shared = _fit_sum(x, hits, trials, even, 0.1)
    members = (examples.sets == number for number in range(sets))
    fitted = gain * np.array([_fit_sum(x[m], hits[m], trials[m], shared, SHARED_EVIDENCE) for m in members])
    weights = np.zeros((sets, len(used)), np.int16)
    fitted[:, :-1][:, ~x[:, :-1].any(0)] = 0  # such as the channel before, where there is only one
    weights[:, used] = np.minimum(np.rint(fitted[:, :-1] * 2**10), 2**15 - 1)
    return WeightedSum(weights, np.minimum(np.rint(fitted[:, -1] * 2**16), 2**28).astype(np.int32))


def network(
    examples: Examples, units: int, used: np.ndarray, gain: float, steps: int, rng: np.random.Generator
) -> ContextNetwork:
    """Its scale is 4 log2(16 × gain × odds), as a large weighted sum's is."""
    x = compand(examples.features[:, used]).astype(np.float32)
    mean, spread = x.mean(0), np.maximum(x.std(0), 8)
    x = np.column_stack([(x - mean) / spread, np.ones(len(x), np.float32)])
    hits, trials = examples.hits.astype(np.float32), examples.trials.astype(np.float32)

    inputs = x.shape[1]
    parameters = rng.normal(0, 0.3, inputs * units + units + 1).astype(np.float32)
    hidden, output = parameters[: inputs * units].reshape(inputs, units), parameters[inputs * units :]
    output[-1] = np.log((hits.sum() + 1) / ((trials - hits).sum() + 1)) / 2
    adam = Adam([parameters])
    for step, start in enumerate(rng.integers(max(1, len(x) - BATCH), size=steps)):
        batch = slice(start, start + BATCH)
        active = np.maximum(x[batch] @ hidden, 0)
        log_odds = np.clip(active @ output[:-1] + output[-1], -20, 20)
        # Clipped, so that one huge level that nothing foretold cannot throw the weights.
        slope = np.maximum(trials[batch] / (1 + np.exp(-log_odds)) - hits[batch], -20)
        back = np.where(active > 0, np.outer(slope, output[:-1]), 0)
        gradient = np.concatenate([(x[batch].T @ back).ravel(), slope @ active, [slope.sum()]])
        adam.step([gradient], LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps))
    return _lowered(hidden[:-1] / spread[:, None], hidden[-1], mean, output, used, gain)


def _lowered(
    weights: np.ndarray, bias: np.ndarray, mean: np.ndarray, output: np.ndarray, used: np.ndarray, gain: float
) -> ContextNetwork:
    """Each unit is scaled to fill half of its range. The limits keep even a wild fit from overflowing."""
    bias = bias - mean @ weights
    factors = LARGEST_SUM / 2 / (LARGEST_INPUT * np.abs(weights).sum(0) + np.abs(bias) + 1)
    integers = np.zeros((weights.shape[1], len(used)), np.int16)
    integers[:, used] = np.rint(np.where(mean[:, None] > 0, weights * factors, 0)).T
    per_nat, most = 4 / np.log(2) * 2**OUTPUT_SHIFT, 2**16 // len(factors)
    output_weights = np.clip(np.rint(output[:-1] * per_nat * 2**HIDDEN_SHIFT / factors), -most, most).astype(np.int16)
    output_bias = round(float(output[-1] + np.log(16 * gain)) * per_nat)
    return ContextNetwork(integers, np.rint(bias * factors).astype(np.int32), output_weights, output_bias)
