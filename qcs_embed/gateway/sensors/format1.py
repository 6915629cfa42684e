"""Packets of format 1 hold no boot, row or time, so their rows are counted as they come."""

from qcs_embed.gateway.recent import Delivery, Novelty, Recent
from qcs_embed.gateway.records import Record
from qcs_embed.gateway.sensors.clock import Clock, Link
from qcs_embed.gateway.sensors.sensor import Sensor, event_names
from qcs_embed.gateway.served import Served
from qcs_embed.model.packet import Decoded, Event, Status

_UNEXPECTED_PLACE = Event.GAP | Event.JUMP
_NEW_COUNT = Event.START | Event.REBOOT | Event.JUMP


class Format1Sensor(Sensor):
    def __init__(self, served: Served, recent: Recent) -> None:
        super().__init__(served, recent)
        self._next_row: int | None = None  # None until a packet has shown where the stream stands
        self._clock = Clock(served.period) if served.period else None
        self._clock_rows = 0  # a count that never starts again

    def take(self, delivery: Delivery, record: Record) -> Decoded | None:
        uplink, decoder, record.format = delivery.uplink, self.served.decoder, 1
        if delivery.novelty is Novelty.SAME_BYTES and (uplink.redelivered or self._is_behind(uplink.packet)):
            return self._repeated(record)
        if delivery.novelty is Novelty.SAME_COUNTER and self._is_behind(uplink.packet):
            return self._repeated(record)
        decoded = decoder.decode(uplink.packet, self._stream)
        if decoded.events and Event.DUPLICATE in decoded.events and uplink.counter is not None:
            self._stream, self._next_row = decoder.new_stream(), None  # a steady sensor has reset
            decoded = decoder.decode(uplink.packet, self._stream)
            decoded = decoded._replace(events=decoded.events | Event.REBOOT)
        if decoded.status != Status.OK:
            return self._malformed(record)
        link = self._follow(record, decoded) if decoded.events else Link.DIRECT
        if rows := len(decoded.marks):
            record.row = self._next_row or 0
            self._next_row = record.row + rows * self.served.stride
        if self._clock and (rows or link is not Link.DIRECT):
            first, end = self._clock_rows, self._clock_rows + rows
            self._date(record, self._clock.advance(link, end, self._arrival(delivery, decoded, end), None), first, end)
            self._clock_rows = end
        if decoded.events and Event.END in decoded.events:
            self._next_row = 0
        return decoded

    def _is_behind(self, packet: bytes) -> bool:
        """A steady sensor sends the same bytes in each stream, so they are a duplicate only if they do not fit."""
        return Event.JUMP in self.served.decode_on_trial(packet, self._stream).events

    def _follow(self, record: Record, decoded: Decoded) -> Link:
        """Names the events, and moves the count of rows as they say."""
        events = decoded.events
        if self._next_row is None and events & _UNEXPECTED_PLACE:  # nothing was lost: we were not listening
            record.events, self._next_row = ["join", *event_names(events & ~_UNEXPECTED_PLACE)], 0
            return Link.FLUSH
        record.events, record.lost_rows = event_names(events), decoded.lost_rows * self.served.stride
        if events & _NEW_COUNT:
            self._next_row = 0
        if self._next_row is not None:
            self._next_row += record.lost_rows
        self._clock_rows += decoded.lost_rows
        if events & _NEW_COUNT:
            return Link.FLUSH
        return Link.GAP if Event.GAP in events else Link.DIRECT
