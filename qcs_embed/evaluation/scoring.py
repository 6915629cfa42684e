"""How a model does on a recording, from real packets, and how the simple codecs do beside it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.evaluation import baselines
from qcs_embed.host import measure
from qcs_embed.host.measure import RoundTrip, decibels
from qcs_embed.model import Model, Signal, sparse
from qcs_embed.model.packet import Mark
from qcs_embed.recording import Recording
from qcs_embed.recording.blocks import BLOCK_SAMPLES
from qcs_embed.verification import stimuli

DRAWN_SAMPLES, DRAW_SEED = 1 << 20, 0x51C5  # a seed that training is unlikely to have had
FEWEST_COMPARED_WINDOWS, FEWEST_COMPARED_ROWS = 4, 64


@dataclass(frozen=True)
class ChannelScore:
    """Errors are in the channel's own units."""

    name: str
    unit: str
    nmse_db: float | None  # None if the channel never changes
    rms_error: float
    max_error: float
    max_unflagged_error: float
    bound: float | None  # what the model promises of unflagged samples


class Place(NamedTuple):
    segment: int
    row: int  # both from 0


@dataclass(frozen=True)
class Windows:
    """A window's NMSE is its own error over the whole recording's variance, so that a quiet one does not look bad."""

    rows: int
    count: int
    flagged: int
    median_nmse_db: float
    p99_nmse_db: float
    worst_nmse_db: float
    median_at: Place
    worst_at: Place


@dataclass(frozen=True)
class Comparison:
    """The model's point and the simple codecs' curves, all from the same samples."""

    nmse_db: float
    bits_per_sample: float
    curves: dict[str, baselines.Curve]

    @property
    def matches(self) -> list[baselines.Match]:
        return baselines.matches(self.curves, self.bits_per_sample, self.nmse_db)

    @property
    def ratio(self) -> float | None:
        """The best simple codec's bits over the model's, at equal error. None if none gets the error that low."""
        best = self.matches[0].bits_per_sample
        return None if best is None else best / self.bits_per_sample

    @property
    def beaten(self) -> bool:
        return self.ratio is not None and self.ratio < 1


@dataclass(frozen=True, eq=False)
class Evaluation:
    nmse_db: float
    bits_per_sample: float
    channels: tuple[ChannelScore, ...]
    windows: Windows
    comparison: Comparison | None  # None if the recording is too short, or never changes
    drawn: bool  # from the sparse source, for want of a recording
    packet: int
    sample_rate: float | None
    trip: RoundTrip

    @property
    def prdn(self) -> float:
        return prdn(self.nmse_db)

    @property
    def rows(self) -> int:
        return sum(map(len, self.trip.originals))

    @property
    def bound_held(self) -> bool | None:
        """None if the model promises none."""
        if self.trip.model.max_errors is None:
            return None
        return all(c.bound and c.max_unflagged_error <= c.bound * (1 + 1e-9) for c in self.channels)

    def first_inputs(self) -> np.ndarray:
        """What the encoder saw first, as int16 codes: enough to count its cycles on."""
        model = self.trip.model
        x = self.trip.originals[0][: stimuli.TYPICAL_FRAMES * window_rows(model)]
        return measure.encoder_input(model.signal, x, np.random.default_rng(0))


def prdn(nmse_db: float) -> float:
    """The RMS error, in percent of the signal's deviation."""
    return 100 * 10 ** (nmse_db / 20)


def evaluate(
    model: Model, recording: Recording | None, packet: int | None = None, max_delay: int | None = None
) -> Evaluation:
    """Scores every sample of the recording, or of fresh draws if the model is for the sparse source."""
    signal, packet = model.signal, model.packet if packet is None else packet
    source = _drawn(signal) if recording is None else fitted(recording, signal)
    trip = measure.round_trip(model, source.segments, packet, max_delay)
    power, samples = trip.power, sum(x.size for x in trip.originals)
    errors = _Errors(trip)
    return Evaluation(
        nmse_db=decibels((errors.squared / errors.deviation**2).sum(), power),
        bits_per_sample=trip.bits_per_sample,
        channels=errors.channels(),
        windows=errors.windows(power / samples),
        comparison=_compare(trip, packet, max_delay),
        drawn=recording is None,
        packet=packet,
        sample_rate=source.sample_rate or signal.sample_rate,
        trip=trip,
    )


def _drawn(signal: Signal) -> Recording:
    if not (signal.front_end and signal.front_end.sparsity):
        raise InputError("This model was trained on a recording. Give a recording to evaluate it on.")
    length = signal.rows_per_output
    x = sparse.draw(np.random.default_rng(DRAW_SEED), DRAWN_SAMPLES // length, length, signal.front_end.sparsity)
    return Recording.from_arrays(x.ravel())


def fitted(recording: Recording, signal: Signal) -> Recording:
    """The recording in the model's channels. Behind a front end, a row may also hold a whole vector x."""
    if len(recording.names) == len(signal.outputs) != len(signal.channels):
        rate = recording.sample_rate and recording.sample_rate * signal.rows_per_output
        vectors = (x.reshape(-1, len(signal.channels)) for x in recording.segments)
        recording = Recording.from_arrays(*vectors, sample_rate=rate)
    return measure.fitted(recording, signal)


def _compare(trip: RoundTrip, packet: int, max_delay: int | None) -> Comparison | None:
    model = trip.model
    fit, test = baselines.halves(model.signal, trip.originals)
    if sum(map(len, fit)) < max(FEWEST_COMPARED_ROWS, FEWEST_COMPARED_WINDOWS * window_rows(model)):
        return None
    if not (ours := measure.round_trip(model, test, packet, max_delay)).power:
        return None
    point = baselines.Point(ours.bits_per_sample, ours.nmse_db)
    curves = baselines.curves_in_full(model.signal, fit, test, point, max_delay)
    return Comparison(point.nmse_db, point.bits_per_sample, curves)


def window_rows(model: Model) -> int:
    """Rows of the recording for each frame of indices."""
    return model.codec.hop * model.signal.rows_per_output


class _Errors:
    """One pass over a round trip, a block at a time."""

    def __init__(self, trip: RoundTrip) -> None:
        self.trip, self.window, channels = trip, window_rows(trip.model), trip.model.signal.channels
        self.deviation = np.array([channel.deviation for channel in channels])
        self.squared, self.largest, self.largest_unflagged = np.zeros((3, len(channels)))
        self.flagged, self._means = 0, list[np.ndarray]()
        size = self.window * max(1, BLOCK_SAMPLES // (self.window * len(channels)))
        for segment, x in enumerate(trip.originals):
            for rows in (slice(start, start + size) for start in range(0, len(x), size)):
                self._add(np.abs(x[rows] - trip.decoded(segment, rows)), trip.marks[segment][rows] & Mark.FLAGGED > 0)

    def _add(self, error: np.ndarray, flagged: np.ndarray) -> None:
        squares, starts = np.square(error), np.arange(0, len(error), self.window)
        self.squared += squares.sum(0)
        self.largest = np.maximum(self.largest, error.max(0))
        self.largest_unflagged = np.maximum(self.largest_unflagged, error.max(0, where=~flagged[:, None], initial=0))
        self.flagged += int(flagged[starts].sum())
        sums = np.add.reduceat(squares @ self.deviation**-2.0, starts)
        self._means.append((sums / np.diff(starts, append=len(error)) / error.shape[1]).astype(np.float32))

    def channels(self) -> tuple[ChannelScore, ...]:
        trip, signal, scores = self.trip, self.trip.model.signal, []
        rows, bounds = sum(map(len, trip.originals)), trip.model.max_errors or [None] * len(signal.channels)
        for n, (channel, bound) in enumerate(zip(signal.channels, bounds, strict=True)):
            alone = replace(trip.model, signal=replace(signal, channels=(channel,)))
            power = replace(trip, model=alone, originals=tuple(x[:, n : n + 1] for x in trip.originals)).power
            nmse = decibels(self.squared[n] / channel.deviation**2, power) if power > 1e-20 * rows else None
            errors = np.sqrt(self.squared[n] / rows), self.largest[n], self.largest_unflagged[n]
            rms, largest, unflagged = map(float, errors)
            scores.append(ChannelScore(channel.name, channel.unit, nmse, rms, largest, unflagged, bound))
        return tuple(scores)

    def windows(self, power: float) -> Windows:
        """`power` is the denominator of NMSE, for one sample."""
        means = np.concatenate(self._means)
        firsts = np.cumsum([0, *(-(-len(x) // self.window) for x in self.trip.originals)])

        def place(mean: float) -> Place:
            number = int(np.argmax(means == mean))
            segment = int(np.searchsorted(firsts, number, "right")) - 1
            return Place(segment, (number - int(firsts[segment])) * self.window)

        levels = np.quantile(means, [0.5, 0.99, 1], method="higher").tolist()
        median, p99, worst = (decibels(level, power) for level in levels)
        return Windows(self.window, len(means), self.flagged, median, p99, worst, place(levels[0]), place(levels[2]))
