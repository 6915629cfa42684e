"""A recording through real packets and back, and how well that went."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qcs_embed import units
from qcs_embed.errors import InputError
from qcs_embed.host import harness, native
from qcs_embed.model import Model, Signal, sparse
from qcs_embed.model.signal import Bursts
from qcs_embed.recording import Recording, match
from qcs_embed.recording.blocks import blocks

# Optimized C takes five times as long to build, and then runs ten times as fast. That pays from so many samples on.
WORTH_OPTIMIZING = 1 << 20


def fitted(recording: Recording, signal: Signal) -> Recording:
    """A recording of x, with its columns in the model's order."""
    names = [channel.name for channel in signal.channels] if signal.named else None
    recording = match(recording, names, len(signal.channels), signal.sample_rate)
    for channel, unit in zip(signal.channels, recording.units, strict=True):
        if unit and channel.unit and unit != channel.unit:
            raise InputError(
                f"{channel.name!r} is in {unit!r}, but the model takes {channel.unit!r}. Convert it first."
            )
    if (bursts := signal.bursts) and (longest := max(map(len, recording.segments))) < bursts.rows:
        raise InputError(
            f"A burst has {bursts.rows:,} rows, and the recording's longest stretch {longest:,}. Record for longer."
        )
    return recording


def burst_places(bursts: Bursts, segment: np.ndarray) -> list[slice]:
    """Of the whole bursts, one after the other."""
    return [slice(start, start + bursts.rows) for start in range(0, len(segment) - bursts.rows + 1, bursts.rows)]


def fitted_input(recording: Recording, signal: Signal) -> Recording:
    """The same for what goes into the encoder, which behind a front end is rows of y."""
    if not signal.front_end:
        return fitted(recording, signal)
    if len(recording.names) < len(signal.inputs):
        raise InputError(
            f"Behind a front end, the encoder takes rows of y = Φx, with {len(signal.inputs)} values each, and the "
            f"recording's have {len(recording.names)}.\nGive the measurements. To try the model on a recording of x, "
            "use eval."
        )
    return match(recording, None, len(signal.inputs), None)


def whole_outputs(signal: Signal, x: np.ndarray) -> np.ndarray:
    """The rows of x that a front end can measure: all but a last partial window."""
    return x[: len(x) // signal.rows_per_input * signal.rows_per_input]


def encoder_input(signal: Signal, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What the sensor sees of x, as int16 codes."""
    if signal.front_end:
        x = sparse.measure(
            rng, signal.front_end, whole_outputs(signal, x).reshape(-1, signal.front_end.matrix.shape[1])
        )
    if len(x) == 0:
        return np.zeros((0, len(signal.inputs)), np.int16)
    return np.concatenate([units.to_codes(signal.inputs, x[block], block.start) for block in blocks(x)])


def power(signal: Signal, segments: Sequence[np.ndarray]) -> float:
    """The denominator of NMSE, in training deviations.

    Each segment is taken about its own mean, but the sparse source about zero, as its paper has it.
    """
    deviation, total = np.array([channel.deviation for channel in signal.channels]), 0.0
    for x in segments:
        mean = 0 if signal.sparsity else x.mean(0, dtype=float)
        total += sum(np.square((x[block] - mean) / deviation).sum() for block in blocks(x))
    return total


def decibels(error: float, whole: float) -> float:
    """Finite even for a perfect copy or a constant signal, so that it can go into JSON."""
    return float(10 * np.log10(max(error, 1e-30) / max(whole, 1e-15)))


class Stream(NamedTuple):
    packets: list[bytes]
    rows: np.ndarray  # how many the decoder gave for each packet

    @property
    def bytes(self) -> int:
        return sum(map(len, self.packets))


@dataclass(frozen=True)
class RoundTrip:
    """Tuples have one entry a segment, and each segment was a stream of its own."""

    model: Model
    originals: tuple[np.ndarray, ...]  # (rows, channels) in the recording's units
    codes: tuple[np.ndarray, ...]  # what the decoder gave, in the same shape
    marks: tuple[np.ndarray, ...]  # (rows,)
    streams: tuple[Stream, ...]

    @property
    def packets(self) -> int:
        return sum(len(stream.packets) for stream in self.streams)

    @property
    def bytes(self) -> int:
        return sum(stream.bytes for stream in self.streams)

    def decoded(self, segment: int, rows: slice = slice(None)) -> np.ndarray:
        return units.from_codes(self.model.signal.channels, self.codes[segment][rows])

    @property
    def bits_per_sample(self) -> float:
        return 8 * self.bytes / sum(x.size for x in self.originals)

    @property
    def power(self) -> float:
        return power(self.model.signal, self.originals)

    @property
    def nmse_db(self) -> float:
        deviation = np.array([channel.deviation for channel in self.model.signal.channels])
        parts = (
            (x[rows] - self.decoded(n, rows)) / deviation for n, x in enumerate(self.originals) for rows in blocks(x)
        )
        return decibels(sum(np.square(part).sum() for part in parts), self.power)


def library_for(model: Model, segments: Sequence[np.ndarray], side: str) -> Path:
    """The one that gets through these soonest, its build included."""
    return harness.cached_library(model, side, optimized=sum(x.size for x in segments) >= WORTH_OPTIMIZING)


def bits_sent(model: Model, segments: Sequence[np.ndarray]) -> int:
    """Each segment is a stream of its own."""
    encoder, rng = native.Encoder(model, library_for(model, segments, "encoder")), np.random.default_rng(0)
    encoder.limit(model.packet)
    streams = (encoder.push(encoder_input(model.signal, x, rng)) + encoder.flush() for x in segments)
    return 8 * sum(len(packet) for packets in streams for packet in packets)


def round_trip(
    model: Model, segments: Sequence[np.ndarray], packet: int | None = None, max_delay: int | None = None
) -> RoundTrip:
    """Segments are (rows, channels) of x, in the model's order. Behind a front end, y is formed with seeded noise."""
    signal, rng = model.signal, np.random.default_rng(0)
    originals = tuple(whole_outputs(signal, x) for x in segments if len(x) >= signal.rows_per_input)
    if not originals:
        raise InputError(f"The recording is shorter than one window. Give at least {signal.rows_per_input} rows.")
    encoder = native.Encoder(model, library_for(model, segments, "encoder"))
    decoder = native.Decoder(model, library_for(model, segments, "decoder"))
    encoder.limit(model.packet if packet is None else packet, max_delay)
    codes, marks, streams = [], [], []
    for x in originals:
        packets = encoder.push(encoder_input(signal, x, rng)) + encoder.flush()
        batches = list(decoder.decode_many(packets))
        codes.append(np.concatenate([batch.samples for batch in batches]).reshape(x.shape))
        marks.append(np.concatenate([batch.marks for batch in batches]).repeat(signal.rows_per_output))
        streams.append(Stream(packets, np.concatenate([batch.results["rows"] for batch in batches], dtype=int)))
    return RoundTrip(model, originals, tuple(codes), tuple(marks), tuple(streams))
