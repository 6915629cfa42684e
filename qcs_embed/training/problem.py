"""What a recipe trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qcs_embed import units
from qcs_embed.host import measure
from qcs_embed.model import Channel, Codec, Model, Signal, sparse
from qcs_embed.modelfile import new_model
from qcs_embed.options import TrainOptions
from qcs_embed.training import tuning
from qcs_embed.training.lowering.layers import Scaling
from qcs_embed.training.target import Target


@dataclass(frozen=True)
class Problem:
    options: TrainOptions
    signal: Signal
    train: list[np.ndarray]  # segments of x, each (rows, channels) in the recording's units
    validation: list[np.ndarray]
    window: int | None  # rows of x in one window; None at variable rate, where the recipe may choose
    bits: int | None  # for each window; None at variable rate
    target: Target = field(default_factory=lambda: Target(None))  # at fixed rate, only its bound counts

    def model(self, codec: Codec) -> Model:
        return new_model(codec, self.signal, self.options.packet)

    def round_trip(self, codec: Codec) -> measure.RoundTrip:
        """The validation data through the generated C, in real packets. It compiles the model."""
        return measure.round_trip(self.model(codec), self.validation, max_delay=self.target.max_rows)

    def miss_db(self, trip: measure.RoundTrip) -> float:
        """How much more error the validation data got than the target asks."""
        assert self.target.nmse_db is not None
        return trip.nmse_db - self.target.nmse_db

    @cached_property
    def wanted_error(self) -> float:
        """The target as a mean square of normalised values."""
        assert self.target.nmse_db is not None
        return 10 ** (self.target.nmse_db / 10) * self.power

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
        return mean, np.array([channel.deviation for channel in self.signal.channels])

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


def _scaling(channels: Sequence[Channel], mean: np.ndarray, spread: np.ndarray | float) -> Scaling:
    offset, scale = np.array([(channel.offset, channel.scale) for channel in channels]).T
    return Scaling(spread / scale, (mean - offset) / scale)
