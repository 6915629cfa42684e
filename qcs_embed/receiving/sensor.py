"""Follows one sensor's packets of one model: which are new, and where and when their rows belong."""

from collections import Counter, deque
from itertools import count

import numpy as np

from qcs_embed.codec.bits import Malformed
from qcs_embed.host import native
from qcs_embed.model import header, slices, timing
from qcs_embed.model.forms import Kind, kind_of
from qcs_embed.model.header import Form, Header
from qcs_embed.model.packet import NO_BOOT, RANDOM_BOOT, Decoded, Event, Status, max_whole_bytes
from qcs_embed.model.timing import idle_time
from qcs_embed.receiving import neighbours
from qcs_embed.receiving.hindsight import mend_times
from qcs_embed.receiving.joining import Joiner
from qcs_embed.receiving.packets import Fate, Memory, Packet, Sighting
from qcs_embed.receiving.slicing import Slicing
from qcs_embed.reference.clock import Link
from qcs_embed.reference.sender import FULL_EVERY, FULL_HEADERS_PER_STAMP
from qcs_embed.reference.spans import NO_EVENT, Spans

LOOK_AHEAD = 2 * FULL_HEADERS_PER_STAMP * max(FULL_EVERY.values())  # packets: to the next stamp, with a backlog between
MOST_UNFINISHED = 8  # packets in parts, for a live receiver; a part later than so many others' is left to decode
STARTS_KEPT = 16  # boots whose first packet is known to have come
_ENDS = Event.START | Event.END
_names = count()


def starts_boot(head: Header) -> bool:
    return head.form == Form.FULL and head.age == 0 and head.row == head.skipped


class Sensor:
    """A packet whose place or time is not yet proven waits for those after it. With no `period`, rows get no time."""

    def __init__(self, decoder: native.Decoder, period: int, memory: Memory, is_live: bool = True) -> None:
        self._decoder, self._model, self._stream = decoder, decoder.model, decoder.new_stream()
        self._period, self._spans = period, Spans(decoder.model.codec, period, idle=idle_time(decoder.model.signal))
        self._memory, self._name, self._since = memory, next(_names), memory.count
        self._orphans = next(_names)  # the name under which the memory holds them
        limits = (MOST_UNFINISHED, 2 * max_whole_bytes(decoder.model.codec)) if is_live else (np.inf, np.inf)
        self.joiner, self._slicing = Joiner(*limits), Slicing(decoder.model)
        self._count = self._restarted_at = 0  # as Packet.number
        self._runs, self._started = Counter[int](), deque[int](maxlen=STARTS_KEPT)  # by boot
        self._placed = deque[neighbours.Edge](maxlen=neighbours.NEAR)  # the newest
        self._unplaced: list[Packet] = []  # with those that have been given so, since they were not lost
        self._untimed: list[Packet] = []
        self._echo: list[Packet] = []  # repeats, from one of a boot's start on: they may be a second boot's
        self._echo_of = Sighting(0, None, 0)  # that start's first coming

    def take(self, packet: Packet) -> list[Packet]:
        """Sets its fate. Gives the packets that are ready now, which may be earlier ones, and need not include it."""
        packet.number = self._count
        kind = kind_of(self._model, packet.data)
        if kind is Kind.PART and not self._completes(packet):
            return []
        self._count += 1
        before = self._memory.look_up(self._name, packet.data)
        if kind is Kind.SLICE:
            ready = self._take_piece(packet, before)
        elif before and not (before.number < self._restarted_at and before.is_another_uplink(packet)):
            ready = self._take_repeat(packet, before)
        else:
            ready = self._take_new(packet)
        if self._unplaced or self._untimed:
            ready += self.give_up(self._count - LOOK_AHEAD)
            while self._unplaced and self._unplaced[0].number <= self._count - LOOK_AHEAD:
                del self._unplaced[0]
        return ready

    def give_up(self, number: float) -> list[Packet]:
        """The waiting packets up to this number, as they are: with no place, or with a time that is a guess."""
        ready = []
        while self._untimed and self._untimed[0].number <= number:
            ready.append(self._untimed.pop(0))
        for packet in self._unplaced:
            if packet.number > number:
                break
            if not packet.is_given and packet.fate is Fate.WHOLE:
                ready.append(packet)
        return _given(ready)

    def _completes(self, part: Packet) -> bool:
        """Even one that looks like a duplicate is tried: parts are so short that those of two packets may be equal."""
        part.fate = Fate.DUPLICATE if self._memory.look_up(self._name, part.data) else Fate.PART
        self._memory.note(self._name, part.data, part)
        try:
            whole = self.joiner.add(part)
        except Malformed:
            part.fate, whole = Fate.DAMAGED, None
        if whole:
            part.data, part.fate = whole, Fate.WHOLE
        return bool(whole)

    def _take_piece(self, packet: Packet, before: Sighting | None) -> list[Packet]:
        try:
            piece = slices.read(packet.data)
        except Malformed:
            packet.fate = Fate.DAMAGED
            return []
        # An orphan that came again would count as one more sign of another boot, and close a good past.
        is_old_orphan = self._memory.look_up(self._orphans, packet.data) and not self._slicing.is_next(piece)
        if self._slicing.is_repeat(piece, packet.number - before.number) if before else is_old_orphan:
            packet.fate = Fate.DUPLICATE
            return []
        ready = []
        for taken in self._slicing.take(packet, piece, lambda data: self._decoder.decode(data, self._stream)):
            self._memory.note(self._name, taken.data, taken)
            if taken.decoded and taken.fate is Fate.WHOLE:
                ready += self._take_decoded(taken, taken.decoded)
        if packet.fate is Fate.ORPHAN:
            self._memory.note(self._orphans, packet.data, packet)
        return ready

    def _take_repeat(self, packet: Packet, before: Sighting) -> list[Packet]:
        """A packet is its bytes and its place. Only a sensor with steady readings sends equal bytes for two places."""
        head, newest, packet.fate = packet.read_header(self._model), self._spans.newest, Fate.DUPLICATE
        if starts_boot(head):
            self._echo, self._echo_of = [packet], before
        elif 0 < len(self._echo) < LOOK_AHEAD:
            self._echo.append(packet)
        if self._echo and before.is_another_uplink(packet):
            start = self._echo[0].read_header(self._model)
            is_dated = start.stamp and timing.time_of(start.stamp) >= timing.FIRST_DATE
            goes_on = len(self._echo) == 2 and before.number == self._echo_of.number + 1
            is_whole_boot = head is start and head.last_rows is not None
            if start.boot >= RANDOM_BOOT and not is_dated and (goes_on or is_whole_boot):
                return self._restart(start.boot, self._echo)
        hop = self._model.codec.hop
        if (
            head.form == Form.NARROW
            and newest
            and header.place_code(head.form, hop, newest.boot, newest.end) == head.code
        ):
            packet.rows = len(self._decoder.decode(packet.data, self._decoder.new_stream()).marks)
            if all(packet.data != other.data for other in self._unplaced):
                self._unplaced.append(packet)  # the next packet may show that it is new
        return []

    def _take_new(self, packet: Packet) -> list[Packet]:
        for data in packet.pieces or [packet.data]:
            decoded = packet.decoded = self._decoder.decode(data, self._stream)
        if decoded.status != Status.OK:
            packet.fate = fate_of_refused(self._decoder, packet.data)
            return []
        self._memory.note(self._name, packet.data, packet)
        return self._take_decoded(packet, decoded)

    def _take_decoded(self, packet: Packet, decoded: Decoded) -> list[Packet]:
        packet.rows, is_full = len(decoded.marks), header.is_full(self._model, packet.data)
        if decoded.events and Event.DUPLICATE in decoded.events:
            packet.fate = Fate.DUPLICATE
            return []
        if decoded.boot == NO_BOOT or not (is_full or self._decoder.is_current or not decoded.events):
            return self._wait(packet)
        packet.boot, packet.first, packet.stamp = decoded.boot, decoded.first_row, decoded.stamp
        if decoded.events:
            packet.events, packet.skipped = decoded.events & _ENDS, decoded.skipped_rows
            head = packet.read_header(self._model)
            if self._is_taken(packet, head):
                return self._take_rival(packet, head)
            packet.unpaused = head.unpaused
            if starts_boot(head):
                self._started.append(packet.boot)
        self._echo = []
        if self._unplaced and (
            is_full or decoded.events or packet.number - self._unplaced[-1].number <= neighbours.NEAR
        ):
            return self._add_with_neighbours(packet)
        return self._add(packet)

    def _wait(self, packet: Packet) -> list[Packet]:
        packet.boot, packet.first, packet.events = NO_BOOT, 0, Event.JUMP | Event.UNPLACED
        packet.read_header(self._model)
        self._unplaced.append(packet)
        return []

    def _is_taken(self, packet: Packet, head: Header) -> bool:
        if starts_boot(head) and packet.boot in self._started:
            return True
        holder = self._spans.holder(packet.stretch().place, packet.end)
        # Where a hole was forgotten, bytes that have never come show that it is this packet's.
        return bool(packet.rows and holder and not (holder.has_holes and self._memory.reaches_back_to(self._since)))

    def _take_rival(self, packet: Packet, head: Header) -> list[Packet]:
        """For rows that have come already, in a packet that is not remembered."""
        if starts_boot(head):
            return self._restart(head.boot, [packet])
        if not self._memory.reaches_back_to(self._since) or (
            packet.pieces and not slices.read(packet.pieces[0]).is_cold
        ):
            packet.fate = Fate.DUPLICATE
            return []
        if head.form != Form.FULL:
            return self._wait(packet)
        since = self._placed[-1].number if self._placed else -1
        unplaced = [one for one in self._unplaced if one.number > since and one.fate is Fate.WHOLE]
        return self._restart(head.boot, [*self._echo, *unplaced, packet])

    def _restart(self, boot: int, packets: list[Packet]) -> list[Packet]:
        """The sensor has started again under the same boot, and these packets are the first of its new run."""
        self._unplaced = [one for one in self._unplaced if one not in packets]
        ready = self.give_up(np.inf)
        self._stream, self._unplaced, self._echo = self._decoder.new_stream(), [], []
        self._runs[boot] += 1
        self._restarted_at = min(one.number for one in packets)
        self._started = deque((other for other in self._started if other != boot), STARTS_KEPT)
        self._spans.drop(boot)
        self._placed.clear()
        for packet in sorted(packets, key=lambda one: one.number):
            packet.fate = Fate.WHOLE
            ready += self._take_new(packet)
        if first := next((one for one in packets if one.boot == boot), None):
            first.events |= Event.REBOOT
        return ready

    def _add_with_neighbours(self, anchor: Packet) -> list[Packet]:
        edge = neighbours.Edge(anchor.number, anchor.boot, anchor.first, anchor.end)
        placed = neighbours.place_around(edge, self._placed, self._unplaced, self._spans, self._model.codec.hop)
        self._unplaced = [one for one in self._unplaced if one.boot == NO_BOOT]
        ready, events, lost_rows = [], NO_EVENT, 0  # of packets that were given with no place, and so with no loss
        for packet in sorted([anchor, *placed], key=lambda one: (one.boot == anchor.boot, one.first, one.rows)):
            if packet is not anchor:  # Again, now with its overlap; and the decoder learns of it.
                packet.decoded = self._decoder.decode(packet.with_full_header(self._model), self._stream)
                packet.fate, packet.events = Fate.WHOLE, NO_EVENT
            was_given = packet.is_given
            ready += self._add(packet)
            if was_given:
                events, lost_rows = events | packet.events & (Event.GAP | Event.PART_LOST), lost_rows + packet.lost_rows
            else:
                packet.events, packet.lost_rows = packet.events | events, packet.lost_rows + lost_rows
                events, lost_rows = NO_EVENT, 0
        return ready

    def _add(self, packet: Packet) -> list[Packet]:
        """For one that has its place."""
        spans, stretch, newest = self._spans, packet.stretch(), self._spans.newest
        packet.run = self._runs[packet.boot]
        self._placed.append(neighbours.Edge(packet.number, packet.boot, packet.first, stretch.end))
        is_in_turn = newest and spans.is_top(newest) and (newest.boot, newest.end, newest.age) == stretch.place
        below = newest if is_in_turn else spans.below(packet.boot, packet.first)
        ends_doubt = not below or below.clock.line.is_guess or below.end != packet.first
        holder = None
        if not is_in_turn:
            self._name_events(packet)
            holder = spans.holder(stretch.place, stretch.end)
        if holder:
            packet.link, packet.line = Link.GAP, holder.clock.line.as_guess()
        else:
            packet.add_to(spans, stretch)
        if packet.is_given or not self._period:
            return _given([packet])
        if not _has_date(packet):
            self._untimed.append(packet)
            return []
        if not (self._untimed and (ends_doubt or packet.stamp)):
            return _given([packet])
        of_boot = [packet, *(one for one in self._untimed if one.boot == packet.boot)]
        of_boot.sort(key=lambda one: (one.first, one.rows))
        mend_times(of_boot, self._period)
        self._untimed = [one for one in self._untimed if not _has_date(one)]
        return _given([one for one in of_boot if one is packet or _has_date(one)])

    def _name_events(self, packet: Packet) -> None:
        """Unlike the decoder, it counts no skipped rows as lost, nor those from before it listened."""
        stretch = packet.stretch()
        events, missing = self._spans.events_at(stretch.place)
        packet.lost_rows = max(missing - packet.skipped, 0) if self._spans.count else 0
        if not packet.lost_rows and (not self._spans.count or self._spans.link_to(stretch) == Link.SKIP):
            events &= ~Event.GAP
        if Event.GAP in events and self.joiner.give_up():
            events |= Event.PART_LOST
        numbered = [span.boot for span in self._spans.all if span.boot < RANDOM_BOOT]
        if numbered and max(numbered) + 1 < packet.boot < RANDOM_BOOT:  # no packet came of the boots between
            events |= Event.GAP
        packet.events |= events


def _has_date(packet: Packet) -> bool:
    return not packet.line.is_guess and packet.line.time >= timing.FIRST_DATE


def _given(packets: list[Packet]) -> list[Packet]:
    """Each only once."""
    fresh = [packet for packet in packets if not packet.is_given]
    for packet in fresh:
        packet.is_given = True
    return fresh


def fate_of_refused(decoder: native.Decoder, data: bytes) -> Fate:
    """A packet may itself end in some zeros."""
    shortest = len(data.rstrip(b"\0"))
    lengths = range(shortest, min(len(data), shortest + 4))
    trials: list[Decoded] = [decoder.decode(data[:length], decoder.new_stream()) for length in lengths]
    return Fate.PADDED if any(trial.status == Status.OK for trial in trials) else Fate.DAMAGED
