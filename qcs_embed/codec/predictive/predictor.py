"""Predicts each sample from those decoded before it. Twin of qcs_predictive_predictor.h.

All state has a last axis of packets: the reference runs one, and training runs hundreds side by side.
"""

from typing import NamedTuple

import numpy as np

from qcs_embed.codec.arithmetic import bit_length
from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.predictive.integers import clamp, wrap
from qcs_embed.codec.stage import Stage

WEIGHT_BITS = {16: 12, 32: 24}  # fraction bits of a weight, by the bits of a sample
LARGEST_MAGNITUDE = {16: 1 << 15, 32: 1 << 21}  # larger ones count as this in running means
ADAPTIVE_WEIGHT_BITS = 28
MEAN_BITS = 6
ACTIVITY_BITS, ACTIVITY_SHIFT = 4, 2  # activity follows the size of the last four changes or so
MOST_TAPS, MOST_ADAPTIVE_TAPS, MOST_COLD_BANKS, MOST_THRESHOLDS = 512, 32, 7, 7


class LinearPredictor(Stage, frozen=True, tag="linear_predictor"):
    """A sample is predicted as its channel's running mean, plus a trained and an adaptive filter.

    The trained filter sees the latest changes of all channels, interleaved: how far each sample was from its mean.
    Its weights come from a bank that the row's place in the packet picks, or else the channel's activity.
    The adaptive filter sees what the trained one missed.
    """

    centres: np.ndarray  # (channels,) int32: the means before a packet's first row
    mean_shifts: np.ndarray  # (channels,) int32: a mean spans about 2**shift rows; at 0 it is the last sample
    cold_banks: int  # row r of a packet takes bank bit_length(r), while that is under this
    thresholds: np.ndarray  # (channels, any) int32: later rows take one bank further for each that activity passes
    sides: int  # 2: those banks come in pairs, the second for after a rise
    weights: np.ndarray  # (channels, banks, taps), of a sample's type; the oldest change first
    biases: np.ndarray  # (channels, banks) int32, in 4096ths of a code
    adaptive_taps: int
    rates: np.ndarray  # (channels,) int32: how fast the adaptive weights move
    neighbour_shifts: np.ndarray  # (channels,) int32: bring the miss of the sample before to this channel's size

    @property
    def taps(self) -> int:
        return int(self.weights.shape[2])

    @property
    def banks(self) -> int:
        return self.cold_banks + (int(self.thresholds.shape[1]) + 1) * self.sides

    def check_shape(self, channels: int, sample_bits: int) -> None:
        largest = (1 << sample_bits - 1) - 1
        need(self.weights.ndim == 3 and 2 <= self.taps <= MOST_TAPS and self.taps % 2 == 0, "taps")
        need(self.thresholds.ndim == 2 and self.thresholds.shape[1] <= MOST_THRESHOLDS, "banks")
        need(1 <= self.cold_banks <= MOST_COLD_BANKS and self.sides in (1, 2), "banks")
        need(self.adaptive_taps == 0 or 2 <= self.adaptive_taps <= MOST_ADAPTIVE_TAPS, "adaptive taps")
        need_array(self.centres, "int32", (channels,), "centres", ~largest, largest)
        need_array(self.mean_shifts, "int32", (channels,), "mean shifts", 0, MEAN_BITS)
        need(self.thresholds.dtype == "int32" and len(self.thresholds) == channels, "thresholds")
        need((self.thresholds >= 0).all(), "thresholds")
        need_array(self.weights, f"int{sample_bits}", (channels, self.banks, self.taps), "weights", ~largest, largest)
        need_array(self.biases, "int32", (channels, self.banks), "biases")
        need_array(self.rates, "int32", (channels,), "rates", 0, 1 << 30)
        need_array(self.neighbour_shifts, "int32", (channels,), "neighbour shifts", 0, 31)

    def describe(self) -> str:
        return f"{'adaptive ' if self.adaptive_taps else ''}linear prediction from {self.taps} samples"

    def bank_at(self, row: int, channel: int, activity: np.ndarray, rose: np.ndarray) -> np.ndarray:
        if row.bit_length() < self.cold_banks:
            return np.full(activity.shape, row.bit_length())
        passed = (activity[..., None] > self.thresholds[channel]).sum(-1)
        return self.cold_banks + (passed if self.sides == 1 else 2 * passed + rose)


class Trend(NamedTuple):
    """What follows from one channel's samples alone, or from several channels' at once."""

    mean: np.ndarray  # in 64ths of a code
    change: np.ndarray  # how far the last sample was from the mean before it
    activity: np.ndarray  # a running mean of the changes' sizes, in sixteenths

    @classmethod
    def cold(cls, centres: np.ndarray) -> "Trend":
        zeros = np.zeros(centres.shape, np.int64)
        return cls(centres.astype(np.int64) << MEAN_BITS, zeros, zeros)

    @property
    def base(self) -> np.ndarray:
        return self.mean >> MEAN_BITS

    def after(self, values: np.ndarray, row: int, shifts: np.ndarray, sample_bits: int) -> "Trend":
        """The first row's change is from the centre, and says nothing of activity."""
        change = clamp(values - self.base, sample_bits)
        mean = self.mean + ((values << MEAN_BITS) - self.mean >> np.minimum(shifts, row.bit_length()))
        if row == 0:
            return Trend(mean, change, self.activity)
        size = np.minimum(np.abs(change), LARGEST_MAGNITUDE[sample_bits]) << ACTIVITY_BITS
        return Trend(mean, change, self.activity + (size - self.activity >> ACTIVITY_SHIFT))


class Prediction(NamedTuple):
    value: np.ndarray
    trained: np.ndarray  # the value without the adaptive filter
    bank: np.ndarray


class Predicting:
    """A predictor's state, from the start of some packets on."""

    def __init__(self, predictor: LinearPredictor, sample_bits: int, packets: int) -> None:
        self.predictor, self.sample_bits = predictor, sample_bits
        self.weights = predictor.weights.astype(np.int64)
        self.biases = predictor.biases.astype(np.int64) << WEIGHT_BITS[sample_bits] - WEIGHT_BITS[16]
        self.trends = [Trend.cold(np.full(packets, centre)) for centre in predictor.centres]
        self.changes = np.zeros((packets, predictor.taps), np.int64)
        # The first of a channel's misses is that of the sample before, then come its own, the newest first.
        self.misses = np.zeros((len(predictor.centres), predictor.adaptive_taps, packets), np.int64)
        self.adaptive_weights = np.zeros_like(self.misses)
        self.last_miss = np.zeros(packets, np.int64)

    def predict(self, row: int, channel: int) -> Prediction:
        trend, bits = self.trends[channel], self.sample_bits
        bank = self.predictor.bank_at(row, channel, trend.activity, trend.change > 0)
        total = np.vecdot(self.weights[channel, bank], self.changes) + self.biases[channel, bank]
        trained = clamp(trend.base + (wrap(total, 2 * bits) >> WEIGHT_BITS[bits]), bits)
        if not self.predictor.adaptive_taps:
            return Prediction(trained, trained, bank)
        self.misses[channel, 0] = self.last_miss >> self.predictor.neighbour_shifts[channel]
        weights = self.adaptive_weights[channel] >> ADAPTIVE_WEIGHT_BITS - WEIGHT_BITS[bits]
        total += (weights * self.misses[channel]).sum(0)
        return Prediction(clamp(trend.base + (wrap(total, 2 * bits) >> WEIGHT_BITS[bits]), bits), trained, bank)

    def learn(self, row: int, channel: int, values: np.ndarray) -> None:
        trend = self.trends[channel].after(values, row, self.predictor.mean_shifts[channel], self.sample_bits)
        self.trends[channel] = trend
        self.changes[:, :-1] = self.changes[:, 1:]
        self.changes[:, -1] = trend.change
        if row == 0 and channel == len(self.trends) - 1:
            self.changes[:] = 0  # they were offsets, which must not matter later

    def adapt(self, channel: int, misses: np.ndarray, indices: np.ndarray, octaves: np.ndarray) -> None:
        """A step of sign-error LMS, divided by the expected size of the error: 2**octaves."""
        gain = np.sign(indices) * (int(self.predictor.rates[channel]) >> np.minimum(octaves, 31))
        self.adaptive_weights[channel] = wrap(self.adaptive_weights[channel] + gain * self.misses[channel], 32)
        self.misses[channel, 2:] = self.misses[channel, 1:-1]
        self.misses[channel, 1] = self.last_miss = clamp(misses, self.sample_bits)


def error_octaves(scales: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """About log2 of an error's expected size, in codes; 0 for a scale of one step or less and the exact step."""
    return bit_length(scales >> 8) + bit_length(steps >> 5)
