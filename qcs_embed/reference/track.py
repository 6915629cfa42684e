"""Follows one sensor's place from packet to packet. Twin of qcs_track.h."""

from dataclasses import dataclass
from typing import NamedTuple

from qcs_embed.codec.stage import Codec
from qcs_embed.model.header import UNDER_WAY, Form, Header, place_code, row_of_code
from qcs_embed.model.packet import NO_BOOT, Event

# How far from the expected place a short header is believed at once. One of another boot or phase gives a random place,
# so each window of reach adds to the odds of a wrong one.
WIDE_AHEAD, WIDE_BEHIND = 6, 3  # packets like the last; behind, for one that is two places late
NARROW_AHEAD = 16  # windows: one lost packet or two, at odds of 1 in 4,000
LONGEST_COUNTED_GAP = 2**32 - 1


class Place(NamedTuple):
    boot: int = NO_BOOT
    row: int = 0
    age: int = 0  # 0 also where a stream has ended


NOWHERE = Place()


class Located(NamedTuple):
    place: Place
    events: Event
    lost_rows: int = 0
    in_turn: bool = False  # it follows the packet before with nothing between


@dataclass
class Track:
    codec: Codec
    expected: Place = NOWHERE
    former: Place = NOWHERE  # where the boot before stood, since its packets may still come
    usual_rows: int = 0  # in the longest of the newest packets
    guess: int | None = None  # where the packet before ended, if it was too far off to be believed alone

    def place_of(self, header: Header) -> Place:
        if header.form == Form.FULL:
            return Place(header.boot, header.row, header.age)
        hop, (boot, row, _) = self.codec.hop, self.expected
        if boot == NO_BOOT:
            return NOWHERE
        if self.guess is None:
            ahead, behind = NARROW_AHEAD, 0
            if header.form == Form.WIDE:
                windows = self.usual_rows // hop
                ahead, behind = WIDE_AHEAD * windows, min(WIDE_BEHIND * windows, row // hop)
            lowest, highest = row - behind * hop, row + ahead * hop
            for nearby in (lowest, highest):  # they may lie in two laps
                found = row_of_code(header.form, header.code, hop, boot, nearby)
                if lowest <= found <= highest:
                    return Place(boot, found, UNDER_WAY)
        for exact in (self.expected, Place(boot, self.guess or row), self.former):
            if exact.boot != NO_BOOT and place_code(header.form, hop, exact.boot, exact.row) == header.code:
                return Place(exact.boot, exact.row, UNDER_WAY)
        return NOWHERE

    def locate(self, header: Header) -> Located:
        """Changes nothing, since the packet may yet prove malformed."""
        place = self.place_of(header)
        if place.boot == NO_BOOT:
            return Located(place, Event.JUMP | Event.UNPLACED)
        events = Event.START if place.age == 0 else Event(0)
        if place.boot == self.expected.boot:
            before = self.expected
        elif place.boot == self.former.boot:
            before = self.former
        else:
            before = Place(place.boot)
        # With no overlap, a stream may start at the very row where the end of the one before was expected.
        if place.row < before.row or (place.row == before.row and place.age < before.age and self.codec.delay):
            return Located(place, events | Event.JUMP | Event.LATE)
        if place.boot != self.expected.boot and self.expected.age != 0:
            events |= Event.REBOOT
        if place.row - before.row > LONGEST_COUNTED_GAP:
            return Located(place, events | Event.JUMP)
        if place != before:
            return Located(place, events | Event.GAP, place.row - before.row)
        return Located(place, events, in_turn=place == self.expected)

    def advance(self, header: Header, located: Located, rows: int, age: int) -> None:
        """After a well-formed packet of this many rows, whose stream goes on at this age."""
        hop = self.codec.hop
        if located.events & Event.UNPLACED:
            if self.expected.boot != NO_BOOT:
                self.guess = row_of_code(header.form, header.code, hop, self.expected.boot, self.expected.row) + rows
        elif not located.events & Event.LATE:
            if located.place.boot != self.expected.boot:
                self.former = self.expected
            self.expected, self.guess = Place(located.place.boot, located.place.row + rows, age), None
            self.usual_rows = max(rows, hop, self.usual_rows - self.usual_rows // 4)
