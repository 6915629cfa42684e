"""Puts what the receiver made of one device's packets of one model into their records."""

from datetime import UTC, datetime
from functools import cache

from qcs_embed.gateway.format1 import Format1Sensor
from qcs_embed.gateway.records import Record
from qcs_embed.gateway.served import Served
from qcs_embed.model import timing
from qcs_embed.model.packet import NO_BOOT, Event, Mark, TimeSource
from qcs_embed.model.timing import FIRST_DATE, SECOND
from qcs_embed.receiving.packets import Memory, Packet
from qcs_embed.receiving.repairing import Repairer
from qcs_embed.receiving.sensor import Sensor
from qcs_embed.reference.clock import Line

LAST_DATE = 9 * 10**9 * SECOND  # 2255; a count of nanoseconds ends in 2262
_BREAKS = frozenset(("join", "gap", "jump"))
_SOURCES = {source: source.name.lower() for source in TimeSource}


@cache
def _names(events: Event) -> tuple[str, ...]:
    return tuple(str(event.name).lower() for event in events)


class Follower:
    def __init__(self, served: Served, tag: int, memory: Memory) -> None:
        self.served, self._is_heard = served, False
        is_format1 = tag == served.model.format1_tag
        self.sensor = Format1Sensor(served) if is_format1 else Sensor(served.decoder, served.period, memory)
        self.repairer = served.model.repair and Repairer(served.model.repair)
        self._boot, self._end, self._latest = NO_BOOT, 0, 0  # of the rows with the latest time so far

    def describe(self, packet: Packet, record: Record, follows_foreign: bool) -> int:
        """Events, place, time and rows. Returns how many rows.

        Other bytes decode by chance about once in a million. So where the uplink before was foreign, a packet's rows
        are sure only if they start a boot or go on from others.
        """
        assert packet.decoded
        served, mark = self.served, 0
        is_placed = packet.boot != NO_BOOT or record.format == 1
        record.events = list(_names(packet.events))
        if not self._is_heard and (packet.rows or not record.format):
            self._is_heard = True
            if "start" not in record.events or packet.first > packet.skipped:
                record.events = ["join", *(event for event in record.events if event != "jump")]
        if not is_placed:
            mark = Mark.UNPLACED.value
        elif packet.rows or not record.format:
            record.boot, record.row = None if record.format else packet.boot, packet.first * served.stride
        record.lost_rows, record.skipped_rows = packet.lost_rows * served.stride, packet.skipped * served.stride
        if not packet.rows:
            return 0
        if served.period and not self._date(packet, record) and is_placed:
            record.events.append("untimed")
            mark = Mark.UNTIMED.value
        if follows_foreign and not _BREAKS.isdisjoint(record.events):
            mark |= Mark.UNSURE.value
        return served.fill(record, packet.decoded, mark)

    def _date(self, packet: Packet, record: Record) -> bool:
        """False if the time is a guess."""
        line, served = packet.line, self.served
        start, last = line.at(packet.first), line.at(packet.end - 1)
        if not FIRST_DATE <= start <= last < LAST_DATE:
            sampled = packet.end + served.codec.delay * served.codec.hop - 1
            line = Line(sampled, packet.arrival, served.period, TimeSource.ARRIVAL, True)
            start = max(line.at(packet.first), 0)
        record.time, record.time_source = datetime.fromtimestamp(start / SECOND, UTC), _SOURCES[line.source]
        record.period = timing.in_seconds(line.period) / served.stride
        if packet.told.source == TimeSource.SENSOR and packet.told.time < FIRST_DATE:
            record.uptime = packet.told.at(packet.first) / SECOND
        if not line.is_guess and self._reaches_back(packet):
            record.events.append("clock_back")
        return not line.is_guess

    def recall(self, packet: Packet) -> None:
        """For one that an earlier run has written."""
        self._is_heard = True
        if packet.rows and not packet.line.is_guess:
            self._reaches_back(packet)

    def _reaches_back(self, packet: Packet) -> bool:
        """Whether its times start before the last ones given. Rows that fill a gap are not compared."""
        if packet.boot == self._boot != NO_BOOT and packet.first < self._end:
            return False
        is_back = packet.line.at(packet.first) <= self._latest
        last = packet.line.at(packet.end - 1) - timing.idle_time(self.served.model.signal)
        if last > self._latest:
            self._boot, self._end, self._latest = packet.boot, packet.end, last
        return is_back
