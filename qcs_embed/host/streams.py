"""Whole recordings to packets and back, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qcs_embed import units
from qcs_embed.errors import InputError
from qcs_embed.host import measure, native
from qcs_embed.model import Model
from qcs_embed.model.packet import Event, Mark, Status
from qcs_embed.recording import Recording
from qcs_embed.recording.blocks import BLOCK_SAMPLES, blocks

_LOSSES = Event.GAP | Event.JUMP | Event.REBOOT | Event.PART_LOST
_REMARKS = {
    Event.JUMP: "is out of order, or follows a gap too long to measure; its rows are marked unsure",
    Event.REBOOT: "starts a new stream, but the one before did not end; its last rows are missing",
    Event.PART_LOST: "follows a lost part of a window",
}
REMARKS_KEPT = 10


def encode(
    model: Model, recording: Recording | np.ndarray, packet: int | None = None, max_delay: int | None = None
) -> Iterator[bytes]:
    """Each segment becomes a stream of its own. Behind a front end, the rows are y."""
    recording = recording if isinstance(recording, Recording) else Recording.from_arrays(recording)
    segments, encoder = measure.fitted_input(recording, model.signal).segments, native.Encoder(model)
    encoder.limit(model.packet if packet is None else packet, max_delay)
    for rows in segments:
        for block in blocks(rows):
            yield from encoder.push(units.to_codes(model.signal.inputs, rows[block], block.start))
        yield from encoder.flush()


class Rows(NamedTuple):
    codes: np.ndarray  # (rows, channels) int16; zero where the mark is LOST
    marks: np.ndarray  # (rows,) uint8 Mark


@dataclass
class Losses:
    """What went wrong on the way. Packets are numbered as the caller numbered them."""

    statuses: Counter[Status] = field(default_factory=Counter)
    duplicates: int = 0
    count: int = 0
    remarks: list[tuple[int, str]] = field(default_factory=list)  # the first few

    def add(self, number: int, remark: str) -> None:
        self.count += 1
        self.remarks += [(number, remark)][: REMARKS_KEPT - len(self.remarks)]


def decode_rows(model: Model, packets: Iterable[tuple[int, bytes]], losses: Losses) -> Iterator[Rows]:
    """Rows in time order, with a placeholder for each lost one. Raises InputError if no packet is this model's."""
    numbers: list[int] = []

    def unnumbered() -> Iterator[bytes]:
        for number, packet in packets:
            numbers.append(number)
            yield packet

    ended, number = True, 0
    for batch in native.Decoder(model).decode_many(unnumbered()):
        results, given = batch.results, 0
        starts, good = np.cumsum(results["rows"], dtype=int) - results["rows"], results["status"] == Status.OK
        losses.statuses.update(
            {Status(s): int(n) for s, n in zip(*np.unique(results["status"], return_counts=True), strict=True)}
        )
        losses.duplicates += int((results["events"] == Event.DUPLICATE).sum())
        for n in np.flatnonzero(~good | (results["events"] & _LOSSES > 0)):
            status, events, rows, lost_rows = results[n].item()
            losses.add(numbers[n], _remark(Status(status), Event(events), lost_rows))
            if events & Event.JUMP:
                batch.marks[starts[n] : starts[n] + rows] |= np.uint8(Mark.UNSURE)
            yield Rows(batch.samples[given : starts[n]], batch.marks[given : starts[n]])
            yield from _placeholders(lost_rows, model.codec.channels_out)
            given = starts[n]
        yield Rows(batch.samples[given:], batch.marks[given:])
        if len(fresh := results["events"][good & (results["events"] != Event.DUPLICATE)]):
            ended = bool(fresh[-1] & Event.END)
        number = numbers[len(results) - 1]
        del numbers[: len(results)]
    if not losses.statuses[Status.OK]:
        if losses.statuses[Status.MODEL]:
            raise InputError("These packets come from another model. Give the model that encoded them.")
        raise InputError("There is no intact packet. Give one packet a line, in hex, as encode writes them.")
    if not ended:
        losses.add(number, "is the last, but the stream has not ended; its last rows are missing")


def _remark(status: Status, events: Event, lost_rows: int) -> str:
    if status != Status.OK:
        return "comes from another model" if status == Status.MODEL else "is damaged"
    gap = [f"follows a gap of {lost_rows:,} rows"] if events & Event.GAP else []
    return ", and ".join(gap + [remark for event, remark in _REMARKS.items() if events & event])


def _placeholders(rows: int, channels: int) -> Iterator[Rows]:
    size = BLOCK_SAMPLES // channels
    for start in range(0, rows, size):
        count = min(size, rows - start)
        yield Rows(np.zeros((count, channels), np.int16), np.full(count, Mark.LOST, np.uint8))


def values_of(model: Model, rows: Rows, dtype: type = np.float64) -> np.ndarray:
    """In the recording's own units, with NaN for lost rows."""
    outputs = model.signal.outputs
    values: np.ndarray = (rows.codes if units.is_identity(outputs) else units.from_codes(outputs, rows.codes)).astype(
        dtype
    )
    if rows.marks.any():
        values[rows.marks == Mark.LOST] = np.nan
    return values


class Received(NamedTuple):
    values: np.ndarray  # (rows, channels) in the recording's units; NaN where rows were lost
    marks: np.ndarray  # (rows,) Mark bits: 0 for a good row
    losses: Losses


def decode(model: Model, packets: Iterable[bytes]) -> Received:
    """All of one sensor's packets at once. Decoder takes them as they come."""
    losses = Losses()
    rows = Rows(*map(np.concatenate, zip(*decode_rows(model, enumerate(packets, 1), losses), strict=True)))
    return Received(values_of(model, rows), rows.marks, losses)
