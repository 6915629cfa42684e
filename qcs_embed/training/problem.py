"""What a recipe trains on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qcs_embed import measure, radio, units
from qcs_embed.codec.stage import Codec
from qcs_embed.limits import MAX_PACKET
from qcs_embed.model import Channel, Model, Signal, sparse
from qcs_embed.modelfile import new_model
from qcs_embed.options import TrainOptions
from qcs_embed.training import tuning
from qcs_embed.training.lowering.layers import Scaling
from qcs_embed.training.target import EXACT_RMS, LEAST_RMS, LEVEL_ROWS, MOST_MARGIN_DB, Target
from qcs_embed.training.threads import side_by_side

PACKET_LOSS = 0.01  # assumed, to weigh a long window's bits against the rows that one lost packet takes with it
SLICE_BITS = 30  # its header, its ending and the filling of its last byte
BOUND_IN_RMS = 4  # where a network must keep a bound alone: few errors then need a residual


@dataclass(frozen=True)
class Problem:
    options: TrainOptions
    signal: Signal
    train: list[np.ndarray]  # segments of x, each (rows, channels) in the recording's units
    validation: list[np.ndarray]
    window: int | None  # rows of x in one window; None at variable rate, where the recipe may choose
    bits: int | None  # for each window; None at variable rate
    target: Target = field(default_factory=lambda: Target(None))  # at fixed rate, only its bound counts
    notes: tuple[str, ...] = ()  # what the user should know of the data
    spent: tuple[float, float, float] = (0, 0, 0)  # of the budget, by a front end that the recipes do not see

    def model(self, codec: Codec) -> Model:
        max_delay = self.max_delay(codec.hop, codec.span)
        return new_model(codec, self.signal, self.options.packet, max_delay, self.options.slices)

    def max_delay(self, hop: int, span: int) -> int | None:
        """The most rows in one packet that keep the latency. Under one hop, the shape cannot."""
        if self.target.max_rows is None:
            return None
        return (self.target.max_rows // hop - span + 1) * hop

    @property
    def context_bytes(self) -> int:
        """The most that are coded from one cold start to the next: a packet, or the slices between two restarts."""
        return min(self.options.packet * (self.options.slices or 1), MAX_PACKET)

    def context_rows(self, hop: int, span: int) -> int | None:
        """The same in rows, if the latency caps them."""
        max_delay = self.max_delay(hop, span)
        return max_delay and max_delay * (self.options.slices or 1)

    def round_trip(self, codec: Codec) -> measure.RoundTrip:
        """The validation data through the generated C, in real packets. It compiles the model."""
        model = self.model(codec)
        side_by_side(*(partial(measure.library_for, model, self.validation, side) for side in ("encoder", "decoder")))
        return measure.round_trip(model, self.validation)

    def cost(self, bits: float, cycles: float, hop: int, span: int, is_measured: bool = False) -> float:
        """What training minimises, in bits for each sample that arrives. `bits` and `cycles` are for each sample.

        A row is lost with any packet that holds a part of the frames it lies in, which counts against long windows.
        A recipe's estimate is of one long context, so unless the bits are measured, slices add theirs.
        """
        if self.options.slices and not is_measured:
            samples = (self.max_delay(hop, span) or math.inf) * len(self.signal.channels)
            bits += max(SLICE_BITS / samples, bits * SLICE_BITS / (8 * self.options.packet))
        packets_in_frame = bits * hop * len(self.signal.channels) / (8 * self.options.packet)
        needed = max(1, packets_in_frame) + (span - 1) * packets_in_frame
        if link := self.options.link:  # With a limit on cycles, the user has weighed them already.
            most_samples = (self.max_delay(hop, span) or math.inf) * len(self.signal.channels)
            bits = radio.price(link, bits, 0 if self.options.budget.cycles else cycles, most_samples)
        return bits if self.options.slices else bits * (1 + PACKET_LOSS * (needed - 1))

    def miss_db(self, trip: measure.RoundTrip) -> float:
        """How much more error the validation data got than the target asks."""
        if self.target.nmse_db is not None:
            return max(trip.nmse_db - self.target.nmse_db, -MOST_MARGIN_DB)
        if self.target.rms is None:
            return 0.0
        errors, allowed = self.stretch_errors(trip)
        return self.target.miss_db(errors, None if self.target.only_down else allowed)

    def stretch_errors(self, trip: measure.RoundTrip) -> tuple[np.ndarray, np.ndarray]:
        """(stretches, channels) mean squares in codes: each one's error, and what following its level allows."""
        assert self.target.rms is not None and self.target.snr_db is not None
        pairs = zip(self.validation_inputs, trip.codes, strict=True)
        errors = np.vstack([_by_stretch(np.square(x - decoded.astype(float)), np.mean) for x, decoded in pairs])
        levels = np.vstack([_by_stretch(x, np.var) for x in self.validation_inputs])
        most = np.square(self.target.rms) if self.target.only_down else np.inf
        return errors, np.maximum(np.minimum(levels * 10 ** (-self.target.snr_db / 10), most), LEAST_RMS**2)

    def on(self, validation: list[np.ndarray]) -> "Problem":
        return replace(self, validation=validation)

    def scaled(self, gain: float) -> "Problem":
        """With validation data of another size, about its own mean."""
        codes = (np.round(x.mean(0) + gain * (x - x.mean(0))) for x in self.validation_inputs)
        return self.on([units.from_codes(self.signal.channels, x) for x in codes])

    @property
    def sample_bits(self) -> int:
        return self.signal.channels[0].bits

    @cached_property
    def wanted_rms(self) -> np.ndarray:
        """In codes, for a recipe that needs an RMS error even where only the bound is given."""
        if self.target.rms is not None:
            return self.target.rms
        return np.maximum(self.target.bound_at() / BOUND_IN_RMS, EXACT_RMS)

    @cached_property
    def wanted_error(self) -> float:
        """The same as a mean square of normalised values."""
        return float(np.square(self.wanted_rms / self.scaling(1).scale).mean())

    @property
    def samples(self) -> int:
        """In the training data."""
        return sum(x.size for x in self.train)

    @property
    def sparsity(self) -> int | None:
        return self.signal.sparsity

    @property
    def hop(self) -> int:
        """Rows that go into a fixed-rate encoder for each window."""
        assert self.window
        return self.window // self.signal.rows_per_output

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """What the networks take as zero and as one. The paper's source is left as it is."""
        if self.sparsity:
            return np.zeros(1), np.ones(1)
        mean = np.sum([x.sum(0, dtype=float) for x in self.train], 0) / sum(map(len, self.train))
        scale, deviation = np.array([(channel.scale, channel.deviation) for channel in self.signal.channels]).T
        if self.bits or self.target.nmse_db is not None:
            return mean, deviation
        rms = self.wanted_rms * scale  # so that each channel's wanted error counts the same
        return mean, rms * np.sqrt(np.square(deviation / rms).mean())

    def normalised(self, x: np.ndarray) -> np.ndarray:
        return ((x - self._moments[0]) / self._moments[1]).astype(np.float32)

    def scaling(self, rows: int) -> Scaling:
        """From normalised rows of x, end to end, to their codes."""
        return _scaling(self.signal.channels, *self._moments).tile(rows)

    @cached_property
    def input_scaling(self) -> Scaling:
        """The same for what a fixed-rate encoder sees."""
        assert self.window
        front_end = self.signal.front_end
        if not front_end:
            return self.scaling(self.window)
        spread = 1 if self.sparsity else fmean(channel.deviation for channel in front_end.measurements)
        return _scaling(front_end.measurements, front_end.matrix @ np.tile(self._moments[0], self.window), spread)

    @cached_property
    def power(self) -> float:
        """The validation data's variance for each sample, in training deviations: what NMSE is taken against."""
        power = measure.power(self.signal, self.validation) / sum(x.size for x in self.validation)
        return power if power > 1e-9 else 1.0

    @cached_property
    def validation_inputs(self) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        return [measure.encoder_input(self.signal, x, rng) for x in self.validation]

    @cached_property
    def train_inputs(self) -> list[np.ndarray]:
        """The training segments as the encoder gets them: (rows, channels) codes."""
        rng = np.random.default_rng(0)
        return [measure.encoder_input(self.signal, x, rng) for x in self.train]

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.concatenate([self.normalised(x) for x in self.train])

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.array([len(x) for x in self.train])

    def stretches(self, rng: np.random.Generator, count: int, rows: int, vary: bool = False) -> np.ndarray:
        """(count, rows × channels), normalised, from anywhere within a segment. `vary` adds random gain and offset."""
        if self.sparsity:
            return sparse.draw(rng, count, rows, self.sparsity).astype(np.float32)
        starts = np.maximum(self._lengths - rows + 1, 0)  # how many each segment offers
        picks = rng.integers(starts.sum(), size=count)
        segments, unused = np.cumsum(starts).searchsorted(picks, "right"), self._lengths - starts
        picks += (np.cumsum(unused) - unused)[segments]  # skips the ends of the segments before
        channels = len(self.signal.channels)
        x = sliding_window_view(self._rows, (rows, channels))[picks, 0]
        if vary:
            shortfall = (tuning.JITTER_SAMPLES / self.samples) ** tuning.JITTER_EXPONENT
            strength = np.clip(tuning.JITTER * shortfall, tuning.JITTER, tuning.MOST_JITTER)
            gain, offset = rng.normal(0, strength, (2, count, 1, channels)).astype(np.float32)
            x = x * np.exp(gain) + tuning.OFFSET_JITTER * offset
        return x.reshape(count, -1)

    def seen_by_sensor(self, rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
        """Normalised windows of x to normalised encoder inputs."""
        front_end = self.signal.front_end
        if not front_end:
            return x
        mean, spread = (np.tile(moment, x.shape[1] // len(moment)) for moment in self._moments)
        offset, scale = np.array([(channel.offset, channel.scale) for channel in front_end.measurements]).T
        codes = (sparse.measure(rng, front_end, x * spread + mean) - offset) / scale
        return self.input_scaling.undo(codes).astype(np.float32)

    def error_db(self, decoded: Sequence[np.ndarray]) -> float:
        """NMSE of the validation segments, each given as codes that may run on past its end."""
        channels, error = self.signal.channels, 0.0
        deviation = np.array([channel.deviation for channel in channels])
        for x, codes in zip(self.validation, decoded, strict=True):
            error += np.square(
                (x - units.from_codes(channels, codes.reshape(-1, len(channels))[: len(x)])) / deviation
            ).sum()
        return measure.decibels(error, self.power * sum(x.size for x in self.validation))


def _by_stretch(x: np.ndarray, statistic: Callable[..., np.ndarray]) -> np.ndarray:
    rows = min(LEVEL_ROWS, len(x))
    return statistic(x[: len(x) // rows * rows].reshape(-1, rows, x.shape[1]), axis=1)


def _scaling(channels: Sequence[Channel], mean: np.ndarray, spread: np.ndarray | float) -> Scaling:
    offset, scale = np.array([(channel.offset, channel.scale) for channel in channels]).T
    return Scaling(spread / scale, (mean - offset) / scale)
