"""Which rows of a sensor have come, as stretches with none missing, each with its clock. Twin of qcs_spans.h.

A sensor may have several under way at once: the live one, a backlog, the boot before.
"""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from qcs_embed.codec.stage import Codec
from qcs_embed.model import timing
from qcs_embed.model.packet import Event, Stamp, TimeSource
from qcs_embed.reference.clock import NO_LINE, USUAL_DELAY, Clock, Link, News

MOST_SPANS = 16
MOST_MISSES = 2  # packets that fit nowhere, after which the sensor has more likely left a span than lost some
BOOT_WORTH = 1 << 14  # windows: a silent boot is remembered as long as a hole of this size, and no hole longer
LONGEST_COUNTED_GAP = 2**32 - 1
NO_EVENT = Event(0)


class Place(NamedTuple):
    boot: int
    row: int
    age: int  # 0 also where a stream has ended


class Stretch(NamedTuple):
    """The rows of one packet."""

    place: Place
    end: int
    end_age: int
    skipped: int = 0
    unpaused: bool = False
    stamp: Stamp | None = None


@dataclass(slots=True, eq=False)
class Span:
    boot: int
    first: int
    end: int
    age: int  # at its end
    clock: Clock
    used: int = 0  # the count of packets when it last grew
    misses: int = 0  # since then
    has_holes: bool = False  # which were forgotten, to make room


class Spans:
    def __init__(self, codec: Codec, period: int, has_dates: bool = False, idle: int = 0) -> None:
        """`idle` is timing.idle_time."""
        self._idle = idle
        self.all: list[Span] = []  # by boot, then by row
        self.count = 0  # of the packets that were added
        self.newest: Span | None = None
        self.has_stamps = False
        self._hop, self._delay, self._period, self._has_dates = codec.hop, codec.delay, period, has_dates

    def below(self, boot: int, row: int) -> Span | None:
        """The boot's last span that starts at this row or before."""
        return next((span for span in reversed(self.all) if span.boot == boot and span.first <= row), None)

    def top(self, boot: int) -> Span | None:
        return next((span for span in reversed(self.all) if span.boot == boot), None)

    def is_top(self, span: Span) -> bool:
        return span is self.all[-1] or span is self.top(span.boot)

    def drop(self, boot: int) -> None:
        self.all = [span for span in self.all if span.boot != boot]
        self.newest = self.newest if self.newest in self.all else None

    def holder(self, place: Place, end: int) -> Span | None:
        """A span that has some of these rows already. A packet with none is held by one that has gone past it."""
        span = self.below(place.boot, max(place.row, end - 1))
        if span is None or place.row > span.end:
            return None
        if place.row < span.end:
            return span
        # With no overlap, a stream may start at the very row where the end of the one before was expected.
        return span if end == place.row and place.age < span.age and self._delay else None

    def events_at(self, place: Place) -> tuple[Event, int]:
        """What a packet there tells, and the rows missing just before it."""
        events, top = NO_EVENT if place.age else Event.START, self.top(place.boot)
        row, age = (top.end, top.age) if top else (0, 0)
        if place.row < row or (place.row == row and place.age < age and self._delay):
            return events | Event.JUMP | Event.LATE, 0
        if not top and self.newest and self.newest.age:
            events |= Event.REBOOT
        if place.row - row > LONGEST_COUNTED_GAP:
            return events | Event.JUMP, 0
        if (place.row, place.age) != (row, age):
            events |= Event.GAP
        return events, place.row - row

    def add(self, stretch: Stretch, arrival: int) -> tuple[Link, Clock]:
        """For rows that no span holds. The clock has their time."""
        span, link = self._extended(stretch)
        self.count += 1
        span.end, span.age, span.used, span.misses, self.newest = stretch.end, stretch.end_age, self.count, 0, span
        above = [other for other in self.all[self.all.index(span) + 1 :] if other.boot == span.boot]
        if self._period:
            self._time(span.clock, link, stretch, arrival, above)
        if above and above[0].first <= span.end:
            self._merge(span, above[0])
        if len(self.all) > MOST_SPANS:
            self._forget()
        return link, span.clock

    def is_next(self, place: Place, skipped: int) -> bool:
        below = self.below(place.boot, place.row)
        return below is not None and (below.end, below.age) == (place.row - skipped, place.age)

    def link_to(self, stretch: Stretch) -> Link:
        follows = self.is_next(stretch.place, stretch.skipped)
        if stretch.place.age:
            return Link.DIRECT if follows else Link.GAP
        return Link.SKIP if follows and stretch.unpaused else Link.FLUSH

    def _extended(self, stretch: Stretch) -> tuple[Span, Link]:
        """The span that the stretch goes on from, or else a new one."""
        boot, row, _ = stretch.place
        below, link = self.below(boot, row), self.link_to(stretch)
        if below and below.end >= row - stretch.skipped:
            return below, link
        if below:
            clock, below.misses = copy(below.clock), MOST_MISSES
        else:
            clock = Clock(self._period, USUAL_DELAY + timing.duration(self._hop, self._period))
        if not self.top(boot):
            for other in self.all:
                other.misses = MOST_MISSES
        span = Span(boot, row - stretch.skipped, row, 0, clock)
        self.all.insert(sum((other.boot, other.first) <= (boot, row) for other in self.all), span)
        return span, link

    def _time(self, clock: Clock, link: Link, stretch: Stretch, arrival: int, above: list[Span]) -> None:
        """A packet leaves once its last row has been sampled, and the overlap too, unless it ends the stream."""
        sampled = max(stretch.end + (self._delay * self._hop if stretch.end_age else 0) - 1, 0)
        ahead = next((span.clock.line for span in above if not span.clock.line.is_guess), NO_LINE)
        first, stamp, arrival = stretch.place.row, stretch.stamp, arrival and arrival + self._idle
        self.has_stamps |= stamp is not None
        known = self._has_dates, self.has_stamps
        line = clock.advance(News(link, first, stretch.end, sampled, arrival, stamp, bool(above), ahead, *known))
        if line.source == TimeSource.SENSOR and line.time >= timing.FIRST_DATE:
            self._has_dates = True

    def _merge(self, lower: Span, upper: Span) -> None:
        upper.has_holes |= lower.has_holes or lower.end < upper.first
        upper.first = lower.first
        self.all.remove(lower)
        if self.newest is lower:
            self.newest = upper

    def _forget(self) -> None:
        """The smallest hole for the time that it has been open, or a boot that has long been silent."""
        choices, most = [], BOOT_WORTH * self._hop
        for before, span, after in zip([None, *self.all], self.all, [*self.all[1:], None], strict=False):
            silence = self.count - span.used
            if after and after.boot == span.boot:
                choices.append((after.first - span.end, silence, span, after))
            elif not (before and before.boot == span.boot):
                choices.append((most, silence, span, span))
        # Shifted, so that small holes still differ.
        *_, lower, upper = min((one for one in choices if one[1]), key=lambda one: (min(one[0], most) << 16) // one[1])
        if upper is lower:
            self.all.remove(lower)
        else:
            self._merge(lower, upper)
