"""One model, with what all of its sensors share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qcs_embed import units
from qcs_embed.gateway.records import Record
from qcs_embed.host import native
from qcs_embed.model import Channel
from qcs_embed.model.packet import Decoded, Mark
from qcs_embed.support.wording import plain

_MARKS = [(name.lower(), mark.value) for name, mark in Mark.__members__.items()]
_EXACT = 2**52  # whole numbers below this are exact in a float


def _column_names(channels: Sequence[Channel]) -> list[str]:
    """Printable, and different from each other and from a record's fields, so that each can head a column."""
    names: list[str] = []
    for channel in channels:
        name = plain(channel.name)
        while not name or name in names or name in Record.__struct_fields__:
            name += "_"
        names.append(name)
    return names


def _holds_counts(channel: Channel) -> bool:
    return channel.scale % 1 == channel.offset % 1 == 0 and max(map(abs, units.input_range(channel))) < _EXACT


class Served:
    def __init__(self, decoder: native.Decoder, sample_rate: float | None) -> None:
        """`sample_rate` counts if the model states none."""
        signal, rate = decoder.model.signal, decoder.model.signal.sample_rate or sample_rate
        self.decoder, self.model, self.codec = decoder, decoder.model, decoder.model.codec
        self.columns = _column_names(signal.channels)
        self.stride = signal.rows_per_output  # rows of the recording in one decoded row
        self.period = self.stride / rate if rate else None  # seconds between decoded rows
        self._channels, self._as_they_are = signal.channels, units.is_identity(signal.channels)
        # Counts stay integers, which are shorter and faster to write.
        self._type = np.int64 if all(map(_holds_counts, signal.channels)) else np.float64

    def decode_alone(self, packet: bytes) -> Decoded:
        return self.decoder.decode(packet, self.decoder.new_stream())

    def decode_on_trial(self, packet: bytes, stream: Any) -> Decoded:
        """The stream stays as it is."""
        copy = self.decoder.new_stream()
        copy[0 : len(stream)] = stream
        return self.decoder.decode(packet, copy)

    def fill(self, record: Record, decoded: Decoded) -> int:
        """Puts in the recording's rows. Returns how many."""
        values = decoded.samples.reshape(-1, len(self._channels))
        if not self._as_they_are:
            values = units.from_codes(self._channels, values).astype(self._type, copy=False)
        record.values = dict(zip(self.columns, values.T.tolist(), strict=True))
        if np.count_nonzero(decoded.marks):
            marks = decoded.marks.repeat(self.stride)
            record.marks = {name: rows for name, bit in _MARKS if (rows := (marks & bit).nonzero()[0].tolist())}
        return len(values)
