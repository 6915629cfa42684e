"""Follows the streams of many devices and several models, and says in a record what each message gave."""

import logging
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from qcs_embed import units
from qcs_embed.errors import InputError
from qcs_embed.framing import Report
from qcs_embed.gateway.messages import BoardReport, Message, Unreadable, Uplink
from qcs_embed.host import native
from qcs_embed.model import Channel, Model
from qcs_embed.model.packet import Decoded, Event, Mark, Status, tag_of
from qcs_embed.support.wording import plain

_log = logging.getLogger(__name__)
DEFAULT_DEVICES = 20_000
_MARKS = [(name.lower(), mark.value) for name, mark in Mark.__members__.items()]
_UNEXPECTED_PLACE = Event.GAP | Event.JUMP


class Record(msgspec.Struct, omit_defaults=True):
    """What one message gave. docs/gateway.md gives each field's meaning."""

    time: datetime
    device: str
    events: list[str]
    model: str | None = None
    counter: int | None = None
    row: int | None = None
    lost_rows: int = 0
    detail: str | None = None
    marks: dict[str, list[int]] = {}
    values: dict[str, list[float]] = {}


Output = Callable[[Sequence[Record]], None]


def _names(events: Event) -> list[str]:
    return [str(event.name).lower() for event in events]


def _column_names(channels: Sequence[Channel]) -> list[str]:
    """Printable, and different from each other and from a record's fields, so that each can head a column."""
    names: list[str] = []
    for channel in channels:
        name = plain(channel.name)
        while name in names or name in Record.__struct_fields__:
            name += "_"
        names.append(name)
    return names


@dataclass(slots=True)
class _Stream:
    state: Any
    next_row: int | None = None  # None until a packet has shown where the stream stands


class _Served:
    """One model, with what all of its streams share."""

    def __init__(self, decoder: native.Decoder) -> None:
        model = decoder.model
        self.signal, self.id, self.decoder = model.signal, model.id, decoder
        self.channels, self.columns = model.signal.channels, _column_names(model.signal.channels)
        # Counts stay integers, which are shorter and faster to write.
        self._whole = all(c.scale % 1 == c.offset % 1 == 0 and c.scale + abs(c.offset) < 2**36 for c in self.channels)
        self._as_they_are = units.is_identity(self.channels)

    def fill(self, record: Record, decoded: Decoded) -> int:
        """Puts in the recording's rows, of which a decoded row may hold several. Returns how many."""
        values = decoded.samples.reshape(-1, len(self.channels))
        if not self._as_they_are:
            values = units.from_codes(self.channels, values).astype(int if self._whole else float, copy=False)
        record.values = dict(zip(self.columns, values.T.tolist(), strict=True))
        if np.count_nonzero(decoded.marks):
            marks = decoded.marks.repeat(self.signal.rows_per_output)
            record.marks = {name: rows for name, bit in _MARKS if (rows := (marks & bit).nonzero()[0].tolist())}
        return len(values)


class Receiver:
    """For one thread. `ports` are the LoRaWAN ports that carry packets; with none given, all do."""

    def __init__(
        self, models: Sequence[Model | native.Decoder], ports: Collection[int] = (), max_devices: int | None = None
    ) -> None:
        decoders = [native.Decoder(given) if isinstance(given, Model) else given for given in models]
        _check_tags([decoder.model for decoder in decoders])
        if max_devices is not None and max_devices < 1:
            raise InputError(f"--max-devices {max_devices} leaves room for no device. Give at least 1.")
        self.counts: Counter[str] = Counter()  # of messages, rows, lost rows, each event and each mark
        self._served: dict[int | None, _Served] = {decoder.model.tag: _Served(decoder) for decoder in decoders}
        self._ports, self._max_devices = ports, max_devices or DEFAULT_DEVICES
        self._streams: OrderedDict[tuple[str, int | None], _Stream] = OrderedDict()
        self._boards: dict[str, Report] = {}

    @property
    def columns(self) -> list[str]:
        """The keys of Record.values, over all models."""
        return list(dict.fromkeys(name for served in self._served.values() for name in served.columns))

    def summary(self) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in self.counts.items() if count)

    def take(self, message: Message) -> Record | None:
        """None for a message that is not meant for us: one with no payload, or on another port."""
        self.counts["messages"] += 1
        if isinstance(message, Unreadable):
            record = Record(datetime.now(UTC), message.origin, ["bad_message"], detail=message.reason)
        elif isinstance(message, BoardReport):
            record = self._report(*message)
        elif message.packet and (not self._ports or message.port is None or message.port in self._ports):
            record = self._packet(message)
        else:
            self.counts["not_for_us"] += 1
            return None
        for event in record.events:
            self.counts[event] += 1
        # Each report, but of other trouble only the first of its kind: the records hold the rest.
        if record.detail and (isinstance(message, BoardReport) or self.counts[record.events[0]] == 1):
            _log.warning("%s: %s", record.device, record.detail)
        return record

    def _runs_another_model(self, device: str) -> bool:
        """A board's report names its model in full, which settles what a tag can only suggest."""
        report = self._boards.get(device)
        return report is not None and all(served.id != report.model_id for served in self._served.values())

    def _report(self, device: str, report: Report) -> Record:
        before, self._boards[device] = self._boards.get(device), report
        mismatch = self._runs_another_model(device)
        news = {
            "report": True,
            "self_test_failed": not report.passed,
            "model_mismatch": mismatch,
            "overrun": report.overruns and report.overruns != (before and before.overruns),
            "adc_timeout": report.timeouts and report.timeouts != (before and before.timeouts),
            "clipped": report.clipped and report.clipped != (before and before.clipped),
        }
        detail = f"{report}" + mismatch * ". That model was not given: give its model.qcs, or flash the board again"
        return Record(datetime.now(UTC), device, [name for name in news if news[name]], report.model_id, detail=detail)

    def _packet(self, uplink: Uplink) -> Record:
        record = Record(uplink.time or datetime.now(UTC), uplink.device, [], counter=uplink.counter)
        tag = tag_of(uplink.packet)
        if tag is None:
            return _refused(record, "bad_packet", "too short for a packet")
        if tag not in self._served or self._runs_another_model(uplink.device):
            return _refused(record, "unknown_model", f"a packet of a model that was not given, with tag {tag}")
        served, key = self._served[tag], (uplink.device, tag)
        stream = self._streams.get(key) or _Stream(served.decoder.new_stream())
        decoded, record.model = served.decoder.decode(uplink.packet, stream.state), served.id
        if decoded.status != Status.OK:
            return _refused(record, "bad_packet", "bytes that no encoder writes")
        self._keep(key, stream)
        if decoded.events:
            _place(record, stream, decoded.events, decoded.lost_rows * served.signal.rows_per_output)
            self.counts["lost_rows"] += record.lost_rows
        if len(decoded.marks):
            record.row, rows = stream.next_row or 0, served.fill(record, decoded)
            stream.next_row = record.row + rows
            self.counts["rows"] += rows
            for mark, marked in record.marks.items():
                self.counts[f"{mark}_rows"] += len(marked)
        if decoded.events and Event.END in decoded.events:
            stream.next_row = 0
        return record

    def _keep(self, key: tuple[str, int | None], stream: _Stream) -> None:
        """Memory stays bounded: the stream that has been silent for longest makes room, and may join again."""
        self._streams[key] = stream
        self._streams.move_to_end(key)
        if len(self._streams) > self._max_devices:
            self._streams.popitem(last=False)
            self.counts["forgotten_devices"] += 1


def _check_tags(models: Sequence[Model]) -> None:
    for tag, count in Counter(model.tag for model in models).items():
        if count > 1:
            ids = " and ".join(model.id for model in models if model.tag == tag)
            raise InputError(
                f"Models {ids} share tag {tag}, so their packets cannot be told apart.\n"
                "Give each model once. If they differ, train one again with another --seed."
            )


def _refused(record: Record, event: str, detail: str) -> Record:
    record.events, record.detail = [event], detail
    return record


def _place(record: Record, stream: _Stream, events: Event, lost_rows: int) -> None:
    """Names the events, and moves the stream's count of rows as they say."""
    if stream.next_row is None and events & _UNEXPECTED_PLACE:  # nothing was lost: we were not listening
        record.events, stream.next_row = ["join", *_names(events & ~_UNEXPECTED_PLACE)], 0
        return
    record.events, record.lost_rows = _names(events), lost_rows
    if events & (Event.START | Event.REBOOT | Event.JUMP):
        stream.next_row = 0
    if stream.next_row is not None:
        stream.next_row += lost_rows


def listen(source: Iterable[Sequence[Message]], receiver: Receiver, outputs: Sequence[Output]) -> None:
    """Runs until the source ends. Each batch is written before the next is asked for, so nothing piles up."""
    for batch in source:
        records = [record for record in map(receiver.take, batch) if record is not None]
        for write in outputs:
            write(records)
