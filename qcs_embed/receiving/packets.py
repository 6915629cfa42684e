"""A packet on its way through the receiver, and the memory by which one that comes again is known."""

from collections import OrderedDict
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from qcs_embed.codec.bits import BitReader
from qcs_embed.model import Model, header
from qcs_embed.model.header import UNDER_WAY, Header
from qcs_embed.model.packet import NO_BOOT, Decoded, Event, Stamp
from qcs_embed.reference.clock import NO_LINE, Clock, Line, Link
from qcs_embed.reference.spans import NO_EVENT, Place, Spans, Stretch

REMEMBERED = 100_000  # packets, by a live receiver. A broker has at most 65,535 unacknowledged
RETRY_SECONDS = 60  # a LoRaWAN uplink that comes again this soon, with the same counter, is the same uplink
_START, _END = Event.START.value, Event.END.value  # plain numbers are ten times as fast as flags


class Fate(Enum):
    WHOLE = "it has rows, or would have but for filling the filters"
    PART = "it waits for the other parts"
    ORPHAN = "it is a slice that leans on one that is missing"
    DUPLICATE = "it came before"
    DAMAGED = "bytes that no encoder writes"
    PADDED = "zeros were added to its end. Set the link to carry each packet at its own length"


@dataclass(slots=True, eq=False)
class Packet:
    data: bytes  # once its last part has come, the whole packet
    arrival: int = 0  # microseconds since 1970, or 0
    counter: int | None = None  # LoRaWAN's
    origin: Any = None  # the caller's own
    fate: Fate = Fate.WHOLE
    number: int = 0  # among its sensor's whole packets, as they came
    is_given: bool = False  # to the caller
    pieces: tuple[bytes, ...] = ()  # of a slice, up to this one
    header: Header | None = None  # once it has been needed
    decoded: Decoded | None = None

    # Its place. Firmware that names two boots alike makes two runs of one boot, which are numbered from 0.
    boot: int = NO_BOOT
    run: int = 0
    first: int = 0
    rows: int = 0
    skipped: int = 0
    unpaused: bool = False
    events: Event = NO_EVENT
    lost_rows: int = 0
    fits_twice: bool = False  # its code is proven in two streams, which nothing later can settle

    # Its time.
    stamp: Stamp | None = None  # that it carries
    was_stored: bool = False  # by the sensor, as hindsight shows
    link: Link = Link.DIRECT
    line: Line = NO_LINE
    told: Line = NO_LINE  # by the sensor's clock alone, dated or not
    basis: Stamp | None = None  # of that

    @property
    def end(self) -> int:
        return self.first + self.rows

    def read_header(self, model: Model) -> Header:
        self.header = self.header or header.read(model, BitReader.of(self.data))
        return self.header

    def with_full_header(self, model: Model) -> bytes:
        """As if it had spelled out its place."""
        reader = BitReader.of(self.data)
        full = header.read(model, reader)._replace(form=header.Form.FULL, boot=self.boot, row=self.first)
        writer = header.write(model, full)
        writer.put_bits(*reader.take_rest())
        return writer.bits.padded()

    def stretch(self) -> Stretch:
        """Only the decoder needs to tell apart the ages at which filters fill."""
        events = int(self.events)
        place = Place(self.boot, self.first, 0 if events & _START else UNDER_WAY)
        end_age = 0 if events & _END else UNDER_WAY
        return Stretch(place, self.first + self.rows, end_age, self.skipped, self.unpaused, self.stamp)

    def add_to(self, spans: Spans, stretch: Stretch) -> Clock:
        """Gives it the time that a live decoder would. Returns the clock as it then stands."""
        self.link, clock = spans.add(stretch, self.arrival)
        self.line, self.told, self.basis = clock.line, clock.told, clock.stamp
        return clock


class Sighting(NamedTuple):
    number: int
    counter: int | None
    arrival: int

    def is_another_uplink(self, packet: Packet) -> bool:
        """The counter starts again when a device rejoins, so it is only a hint."""
        if self.counter is None or packet.counter is None:
            return False
        return self.counter != packet.counter or packet.arrival > self.arrival + RETRY_SECONDS * 10**6


class Memory:
    """The newest packets of any number of sensors."""

    def __init__(self, capacity: float = REMEMBERED) -> None:
        self._sightings, self._capacity = OrderedDict[int, Sighting](), capacity
        self.count = 0  # of all packets ever noted

    def reaches_back_to(self, count: int) -> bool:
        return self.count - count < self._capacity

    def look_up(self, sensor: int, data: bytes) -> Sighting | None:
        return self._sightings.get(hash((sensor, data)))

    def note(self, sensor: int, data: bytes, packet: Packet) -> None:
        key = hash((sensor, data))
        self._sightings.pop(key, None)
        self._sightings[key] = Sighting(packet.number, packet.counter, packet.arrival)
        self.count += 1
        if len(self._sightings) > self._capacity:
            self._sightings.popitem(last=False)
