"""Follows many devices and several models, and says in a record what each message gave."""

import logging
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from datetime import UTC, datetime
from itertools import islice
from math import inf

from qcs_embed.codec.bits import Malformed
from qcs_embed.errors import InputError
from qcs_embed.framing import Report
from qcs_embed.gateway.counters import Counters
from qcs_embed.gateway.follower import LAST_DATE, Follower
from qcs_embed.gateway.messages import BoardReport, Message, Unreadable, Uplink
from qcs_embed.gateway.outputs import RecordFile
from qcs_embed.gateway.recent import Novelty, Recent, key_of
from qcs_embed.gateway.records import Output, Record, Written
from qcs_embed.gateway.served import Served
from qcs_embed.host import native
from qcs_embed.model import Model, repair
from qcs_embed.model.packet import tag_of
from qcs_embed.model.timing import FIRST_DATE, SECOND
from qcs_embed.packetfile.uplinks import STILL_ENCRYPTED
from qcs_embed.receiving.packets import Fate, Memory, Packet
from qcs_embed.receiving.sensor import Sensor
from qcs_embed.reference.repair_reader import Found

_log = logging.getLogger(__name__)
DEFAULT_DEVICES = 20_000
LONGEST_WAIT = 30.0  # seconds, for the packets that would prove one's place or time
_CATCH_UP_BATCH = 256  # records
_LOSSES = ("gap", "part_lost", "reboot")  # a receiver that gets only a share of the packets cannot know of these
_UNSETTLED = (["unknown_model"], ["waiting"], ["part_lost"], ["duplicate"])  # another record may follow these


class Receiver:
    """For one thread.

    `ports` are the LoRaWAN ports that carry packets; with none given, all do. `sample_rate` serves models that state
    none. `shared` says that other receivers get some of each device's packets. With `arrays`, values are NumPy's,
    which the outputs write faster than lists. `clock` times the waits.
    """

    def __init__(
        self,
        models: Sequence[Model | native.Decoder],
        ports: Collection[int] = (),
        max_devices: int | None = None,
        sample_rate: float | None = None,
        shared: bool = False,
        arrays: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if max_devices is not None and max_devices < 1:
            raise InputError(f"--max-devices {max_devices} leaves room for no device. Give at least 1.")
        decoders = [native.Decoder(given) if isinstance(given, Model) else given for given in models]
        if sample_rate and all(one.model.signal.sample_rate not in (None, sample_rate) for one in decoders):
            raise InputError("The model states another sample rate. Export it again with --sample-rate to change it.")
        self._ids = {decoder.model.id for decoder in decoders}
        decoders.sort(key=lambda decoder: not decoder.model.signal.sample_rate)  # of twins, the first serves
        kept = native.one_for_each_model(decoders)
        served = [Served(decoder, sample_rate, arrays) for decoder in kept]
        self._served: dict[int | None, Served] = {tag: one for one in served for tag in one.model.tags}
        self.counts: Counter[str] = Counter()  # of messages, rows, lost rows, each event and each mark
        self._ports, self._max_devices, self._shared = ports, max_devices or DEFAULT_DEVICES, shared
        self._followers: OrderedDict[tuple[str, int], Follower] = OrderedDict()
        self._recent, self._memory, self._boards = Recent(), Memory(), dict[str, Report]()
        self._clock, self._waits = clock, deque[tuple[float, Follower, int]]()  # deadlines, for packets by number
        self._released: list[Record] = []  # the second records of packets, not yet handed out
        self._resumed = set[str]()  # the keys of an earlier run's records, while it is being read back
        self._foreign = OrderedDict[tuple[str, int | None], bool]()  # by device and port: the last uplink was not ours
        self._counters, self._said = Counters(self._max_devices), set[str]()

    @property
    def columns(self) -> list[str]:
        """The keys of Record.values, over all models."""
        return list(dict.fromkeys(name for served in self._served.values() for name in served.columns))

    @property
    def untimed_models(self) -> list[str]:
        """The IDs of those whose rows get no time, for lack of a sample rate."""
        return sorted({served.model.id for served in self._served.values() if not served.period})

    def summary(self) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in self.counts.items() if count)

    def take(self, message: Message, may_wait: bool = False) -> Record | None:
        """None for a message that is not meant for us: one with no payload, or on another port.

        With `may_wait`, a packet whose place or time is not proven gives no rows yet, and released() brings them.
        """
        self.counts["messages"] += 1
        if isinstance(message, Unreadable):
            record = _notice(message.origin, ["bad_message"], message.reason, message.payload)
        elif isinstance(message, BoardReport):
            record = self._report(*message)
        elif message.packet and (not self._ports or message.port is None or message.port in self._ports):
            record = self._follow(message, may_wait)
        else:
            self._counters.follows_loss(_with_usable_time(message), is_packet=False)
            self.counts["not_for_us"] += 1
            return None
        for event in record.events:
            self.counts[event] += 1
        # Each report, but of other trouble only the first of its kind: the records hold the rest.
        is_trouble = record.detail and record.events and not record.rows  # with rows, it only gives their bounds
        if is_trouble and (isinstance(message, BoardReport) or self.counts[record.events[0]] == 1):
            _log.warning("%s: %s", record.device, record.detail)
        return record

    def released(self, at_end: bool = False) -> list[Record]:
        """The rows of earlier packets: of those that later ones have proven, and those that have waited long enough."""
        while self._waits and (at_end or self._waits[0][0] <= self._clock()):
            self._give_up(*self._waits.popleft()[1:])
        records, self._released = self._released, []
        return records

    def resume(self, earlier: Sequence[Written]) -> Iterator[Record]:
        """Goes on where an earlier run stopped. Gives the rows of packets that waited, or whose model it lacked."""
        settled, followed = {written.key for written in earlier if written.events not in _UNSETTLED}, set[str]()
        self._resumed = {written.key for written in earlier}
        for written in earlier:
            is_settled, was_unknown = written.key in settled, written.events == ["unknown_model"]
            is_foreign = was_unknown and (is_settled or written.model not in (None, *self._ids))
            if written.events == ["duplicate"] or written.key in followed or is_foreign:
                continue
            followed.add(written.key)
            record = self._follow(written.uplink, True, written.key, is_settled)
            yield from self.released()
            if not is_settled and record.events not in _UNSETTLED:
                self.counts["decoded_late"] += was_unknown
                yield record
        self._resumed = set()

    def _foreign_model(self, device: str) -> str | None:
        """A board's report names its model in full, which settles what a tag can only suggest."""
        report = self._boards.get(device)
        return report.model_id if report and report.model_id not in self._ids else None

    def _report(self, device: str, report: Report) -> Record:
        before, self._boards[device] = self._boards.get(device), report
        mismatch = self._foreign_model(device)
        news = {
            "report": True,
            "self_test_failed": not report.passed,
            "model_mismatch": mismatch,
            "overrun": report.overruns and report.overruns != (before and before.overruns),
            "adc_timeout": report.timeouts and report.timeouts != (before and before.timeouts),
            "clipped": report.clipped and report.clipped != (before and before.clipped),
        }
        remedy = ". That model was not given: give its model.qcs, or flash the board again" if mismatch else ""
        record = _notice(device, [name for name in news if news[name]], f"{report}{remedy}")
        record.model = report.model_id
        return record

    def _follow(
        self, uplink: Uplink, may_wait: bool, key: str | None = None, is_written: bool = False, is_mended: bool = False
    ) -> Record:
        """All that a packet changes. `key` and `is_written` are for one that an earlier run has seen."""
        uplink = _with_usable_time(uplink)
        follows_loss = self._counters.follows_loss(uplink, is_packet=True)
        arrival = uplink.time.astimezone(UTC) if uplink.time else datetime.now(UTC)
        delivery = self._recent.look_up(uplink, arrival.timestamp())
        key = key or delivery.key
        record = Record(arrival, uplink.device, [], arrival, key, None, None, uplink.counter, uplink.port)
        if uplink.encrypted:
            return _refused(record, "encrypted", f"{STILL_ENCRYPTED}. It was {uplink.packet.hex()}")
        record.packet = uplink.packet.hex()
        follower = self._follower(uplink, record)
        follows_foreign = self._follows_foreign(uplink, is_foreign=follower is None)
        if follower is None:  # not noted, so that it is decoded if it comes again when its model is there
            return record
        data, fate = uplink.packet, Fate.WHOLE
        if follower.repairer and delivery.novelty is not Novelty.REPEAT:
            (data, is_mended), fate = self._unwrap(follower, uplink._replace(time=arrival), may_wait, is_mended)
        origin = record, follows_loss, follows_foreign, is_mended
        packet = Packet(data, round(SECOND * delivery.arrival), uplink.counter, origin)
        packet.is_given, ready = is_written, []
        if not isinstance(follower.sensor, Sensor):
            record.format = 1
            self.counts["format_1_packets"] += not is_written
            self._say_once("%s sends format 1, which has no boot or time: rows count from each start", record.device)
        if delivery.novelty is Novelty.REPEAT:
            packet.fate = Fate.DUPLICATE
        elif fate is not Fate.WHOLE:
            packet.fate = fate
        elif isinstance(follower.sensor, Sensor):
            ready = follower.sensor.take(packet)
            ready += [] if may_wait and not self._shared else follower.sensor.give_up(inf)
        else:
            follower.sensor.take(packet, delivery)
            ready = [packet] if packet.fate is Fate.WHOLE and not is_written else []
        self._release(follower, [one for one in ready if one is not packet])

        if packet in ready:
            self._finish(follower, packet)
        elif packet.fate is Fate.DUPLICATE:
            record = copy(record)
            record.events, record.key = ["duplicate"], delivery.first_key
        elif packet.fate is Fate.ORPHAN:
            record = copy(record)  # its rows may yet follow, if it is only early
            record.events = ["part_lost"]
        elif packet.fate in (Fate.DAMAGED, Fate.PADDED):
            _refused(record, "bad_packet", packet.fate.value)
        elif packet.fate is Fate.WHOLE and is_written:
            follower.recall(packet)
        elif packet.fate is Fate.WHOLE:
            record = copy(record)
            record.events = ["waiting"]
            self._waits.append((self._clock() + LONGEST_WAIT, follower, packet.number))
        is_new_uplink = uplink.counter is not None and delivery.novelty is not Novelty.REPEAT
        if is_new_uplink or packet.fate is not Fate.DUPLICATE:
            self._recent.note(delivery._replace(key=key) if key != delivery.key else delivery)
        return record

    def _follows_foreign(self, uplink: Uplink, is_foreign: bool) -> bool:
        follows = self._foreign.pop((uplink.device, uplink.port), False)
        if is_foreign:
            self._foreign[uplink.device, uplink.port] = True
            if len(self._foreign) > self._max_devices:
                self._foreign.popitem(last=False)
        return follows

    def _unwrap(self, follower: Follower, uplink: Uplink, may_wait: bool, is_mended: bool) -> tuple[Found, Fate]:
        """The newest packet that a frame brings. Older ones are followed first, and get records of their own."""
        if not (follower.repairer and repair.is_frame(uplink.packet, follower.served.model.format3_tag)):
            return Found(uplink.packet, is_mended), Fate.WHOLE
        try:
            found = follower.repairer.take(uplink.packet)
        except Malformed:
            return Found(uplink.packet, False), Fate.DAMAGED
        for older in found[:-1]:
            own = Uplink(uplink.device, older.packet, uplink.time, None, uplink.port)
            if (key := key_of(uplink.device, uplink.packet, older.packet)) not in self._resumed:
                self._released.append(record := self._follow(own, may_wait, key, is_mended=older.is_mended))
                self.counts.update(record.events)
        return (found[-1], Fate.WHOLE) if found else (Found(uplink.packet, False), Fate.PART)

    def _follower(self, uplink: Uplink, record: Record) -> Follower | None:
        """Memory stays bounded: the one that has been silent for longest makes room, and may join again."""
        tag, record.model = tag_of(uplink.packet), self._foreign_model(uplink.device)
        if tag is None:
            _refused(record, "bad_packet", "too short for a packet")
            return None
        if tag not in self._served or record.model:
            detail = f"a packet of a model that was not given, with tag {tag}. Its record keeps it"
            _refused(record, "unknown_model", detail)
            return None
        served = self._served[tag]
        name = uplink.device, served.model.tag if tag == served.model.format3_tag else tag
        record.model = served.model.id
        if name in self._followers:
            self._followers.move_to_end(name)
        else:
            self._followers[name] = Follower(served, tag, self._memory)
            if len(self._followers) > self._max_devices:
                self._give_up(self._followers.popitem(last=False)[1], inf)
                self.counts["forgotten_devices"] += 1
        return self._followers[name]

    def _give_up(self, follower: Follower, number: float) -> None:
        if isinstance(follower.sensor, Sensor):
            self._release(follower, follower.sensor.give_up(number))

    def _release(self, follower: Follower, packets: Iterable[Packet]) -> None:
        for packet in packets:
            self._released.append(record := self._finish(follower, packet))
            for event in record.events:
                self.counts[event] += 1

    def _finish(self, follower: Follower, packet: Packet) -> Record:
        record: Record
        record, follows_loss, follows_foreign, is_mended = packet.origin
        rows = follower.describe(packet, record, follows_foreign)
        if is_mended:
            record.events.append("mended")
        packet.decoded = packet.origin = None  # the sensor may remember it for a while
        if follows_loss and "start" in record.events and not record.row and "gap" not in record.events:
            record.events.append("gap")  # rows count from 0 here, so they show no loss
        if self._shared:
            record.events, record.lost_rows = [event for event in record.events if event not in _LOSSES], 0
        if rows and not follower.served.period:
            self._say_once("Model %s has no sample rate, so rows get only an arrival. Give --sample-rate", record.model)
        if record.lost_rows:
            self.counts["lost_rows"] += record.lost_rows
        self.counts["rows"] += rows
        for mark, marked in record.marks.items():
            self.counts[f"{mark}_rows"] += len(marked)
        return record

    def _say_once(self, warning: str, subject: object) -> None:
        if warning not in self._said:
            self._said.add(warning)
            _log.warning(warning, subject)


def _with_usable_time(uplink: Uplink) -> Uplink:
    if uplink.time and not (uplink.time.tzinfo and FIRST_DATE < SECOND * uplink.time.timestamp() < LAST_DATE):
        return uplink._replace(time=None)
    return uplink


def _refused(record: Record, event: str, detail: str) -> Record:
    record.events, record.detail = [event], detail
    return record


def _notice(device: str, events: list[str], detail: str, payload: bytes = b"") -> Record:
    now = datetime.now(UTC)
    return Record(now, device, events, now, key_of(device, payload or now), detail=detail)


def listen(source: Iterable[Sequence[Message]], receiver: Receiver, outputs: Sequence[Output]) -> None:
    """Runs until the source ends. Each batch is written before the next is asked for, so nothing piles up."""
    # A file comes last, since a later run takes what it holds as delivered to all.
    outputs = sorted(outputs, key=lambda output: isinstance(output, RecordFile))
    if outputs and isinstance(outputs[-1], RecordFile):
        caught_up = receiver.resume(outputs[-1].take_earlier())
        while records := list(islice(caught_up, _CATCH_UP_BATCH)):
            for write in outputs:
                write(records)
    for batch in source:
        records = []
        for message in batch:
            record = receiver.take(message, may_wait=True)
            records += [*receiver.released(), *filter(None, [record])]
        records += receiver.released()
        for write in outputs:
            write(records)
    if records := receiver.released(at_end=True):
        for write in outputs:
            write(records)
