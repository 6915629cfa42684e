"""Fits the predictor by weighted least squares, to what the last trial decoded."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from qcs_embed.codec.arithmetic import bit_length
from qcs_embed.codec.predictive.predictor import WEIGHT_BITS, LinearPredictor, Trend
from qcs_embed.training.recipes.predictive.design import Design

USUAL_WEIGHT = 0.2  # the prior deviation of a weight, between channels that are as hard to predict
USUAL_BIAS = 0.05  # the same of a bias, in errors
MOST_USUAL_BIAS = 0.5  # codes: a bias would not shrink with a signal that goes quiet
QUIET_SHARES = {1: (), 3: (0.5, 0.88), 6: (0.25, 0.5, 0.7, 0.85, 0.94)}  # loud rows differ most among themselves
RATE = 1 << 18  # a step of about a thousandth: three times more, or less, loses up to 0.02 bits
COLD_SAMPLES_PER_TAP = 60
LEAST_COLD_STARTS = 2000


class Evidence(NamedTuple):
    """Arrays are (packets, rows, channels), from the training data."""

    points: np.ndarray
    decoded: np.ndarray
    trust: np.ndarray  # one over the size of error that is usual there; less for outliers, and 0 if recalled
    spread: np.ndarray  # (channels,): the usual size of an error


class Regression(NamedTuple):
    """The last three are (packets, rows, channels)."""

    windows: np.ndarray  # (packets, places, taps): the changes that a sample is predicted from...
    places: np.ndarray  # (rows, channels): ...and which window is its own
    targets: np.ndarray
    activity: np.ndarray
    rose: np.ndarray


def fit_predictor(design: Design, evidence: Evidence, centres: np.ndarray, sample_bits: int) -> LinearPredictor:
    channels, warm_row = len(centres), 1 << design.cold_banks - 1
    shifts = np.array([style.mean_shift for style in design.styles], np.int32)
    whole = _regression(evidence, centres, shifts, design.taps, sample_bits)
    starts = _cold_starts(evidence, warm_row, design.taps)
    cold = _regression(starts, centres, shifts, design.taps, sample_bits)
    phases = np.tile(bit_length(np.arange(warm_row)), (len(starts.points), 1))
    shares = QUIET_SHARES[design.levels]
    thresholds = np.quantile(whole.activity[:, warm_row:], shares, axis=(0, 1)).T.reshape(channels, -1)
    banks, spread = design.cold_banks + design.levels * design.sides, evidence.spread
    predictor = LinearPredictor(
        centres=centres,
        mean_shifts=shifts,
        cold_banks=design.cold_banks,
        thresholds=thresholds.astype(np.int32),
        sides=design.sides,
        weights=np.zeros((channels, banks, design.taps), f"int{sample_bits}"),
        biases=np.full((channels, banks), 1 << WEIGHT_BITS[16] - 1, np.int32),  # a half, so that the shift rounds
        adaptive_taps=design.adaptive_taps,
        rates=np.array([0 if style.holds else RATE for style in design.styles], np.int32),
        neighbour_shifts=np.clip(np.ceil(np.log2(np.roll(spread, 1) / spread)), 0, 31).astype(np.int32),
    )
    for channel in (channel for channel, style in enumerate(design.styles) if not style.holds):
        sources = np.arange(channel - design.taps, channel) % channels
        prior = (
            np.append(
                (spread[sources] / spread[channel] / USUAL_WEIGHT),
                1 / min(USUAL_BIAS * spread[channel], MOST_USUAL_BIAS),
            )
            ** 2
        )
        systems = [_moments(cold, starts.trust, channel, phases == bank) for bank in range(design.cold_banks)]
        bank_of = predictor.bank_at(warm_row, channel, whole.activity[..., channel], whole.rose[..., channel])
        bank_of[:, :warm_row] = 0
        warm = [_moments(whole, evidence.trust, channel, bank_of == bank) for bank in range(design.cold_banks, banks)]
        common = _solve(np.sum(warm, 0), prior, np.zeros(len(prior)))[0]  # a bank with few rows leans on the others
        solutions = [_solve(system, prior, np.zeros(len(prior))) for system in systems]
        solutions += [_solve(system, prior, common) for system in warm]
        for bank, (solution, factor) in enumerate(solutions):
            predictor.weights[channel, bank], bias = _rounded(solution, factor, sample_bits)
            predictor.biases[channel, bank] += bias
    return predictor


def _regression(evidence: Evidence, centres: np.ndarray, shifts: np.ndarray, taps: int, sample_bits: int) -> Regression:
    packets, rows, channels = evidence.points.shape
    trends = [Trend.cold(np.tile(centres, (packets, 1)))]
    for row in range(rows):
        trends.append(trends[-1].after(evidence.decoded[:, row], row, shifts, sample_bits))
    trend = Trend(*(np.stack(field, 1) for field in zip(*trends, strict=True)))
    # Row 0 sees its own changes and later rows do not, so it gets a stretch of its own, between zeros.
    stream = np.zeros((packets, 2 * taps + rows * channels))
    stream[:, taps : taps + channels] = trend.change[:, 1]
    stream[:, 2 * taps + channels :] = trend.change[:, 2:].reshape(packets, -1)
    places = np.arange(rows * channels).reshape(rows, channels) + np.where(np.arange(rows) > 0, taps, 0)[:, None]
    windows, targets = sliding_window_view(stream, taps, 1), evidence.points - trend.base[:, :-1]
    return Regression(windows, places, targets, trend.activity[:, :-1], trend.change[:, :-1] > 0)


def _cold_starts(evidence: Evidence, rows: int, taps: int) -> Evidence:
    """Short packets, from anywhere in the long ones."""
    packets, length, _ = evidence.points.shape
    count = min(max(LEAST_COLD_STARTS, COLD_SAMPLES_PER_TAP * taps // rows), packets * (length - rows))
    packet, start = np.divmod(np.linspace(0, packets * (length - rows) - 1, count, dtype=int), length - rows)
    picks = packet[:, None], 1 + start[:, None] + np.arange(rows)
    trust = evidence.trust[picks]
    trust[:, 0] = 1 / (evidence.points.std((0, 1)) + evidence.spread)
    return Evidence(evidence.points[picks], evidence.decoded[picks], trust, evidence.spread)


def _moments(regression: Regression, trust: np.ndarray, channel: int, chosen: np.ndarray) -> np.ndarray:
    """The weighted products of the taps, a one and the target with each other."""
    packet, row = np.nonzero(chosen)
    table = np.ones((len(row), regression.windows.shape[2] + 2))
    table[:, :-2] = regression.windows[packet, regression.places[row, channel]]
    table[:, -1] = regression.targets[packet, row, channel]
    table *= trust[packet, row, channel][:, None]
    return table.T @ table


def _solve(moments: np.ndarray, prior: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the bias, and the upper Cholesky factor of their precision."""
    precision = moments[:-1, :-1] + np.diag(
        prior + 1e-13 * moments.diagonal()[:-1]
    )  # above the rounding of a pure tone
    factor = linalg.cholesky(precision)
    return linalg.cho_solve((factor, False), moments[:-1, -1] + prior * centre), factor


def _rounded(solution: np.ndarray, factor: np.ndarray, sample_bits: int) -> tuple[np.ndarray, int]:
    """Each weight makes up for the rounding of those before it, or a loud tone would leak through."""
    unit, largest = 2.0 ** -WEIGHT_BITS[sample_bits], (1 << sample_bits - 1) - 1
    moved = np.zeros(len(solution))
    for tap in reversed(range(len(solution) - 1)):
        best = solution[tap] - factor[tap, tap + 1 :] @ moved[tap + 1 :] / factor[tap, tap]
        moved[tap] = min(max(round(best / unit), -largest), largest) * unit - solution[tap]
    bias = int(np.clip(solution[-1] * 2 ** WEIGHT_BITS[16], -(2**30), 2**30))
    return np.rint((solution + moved)[:-1] / unit), bias
