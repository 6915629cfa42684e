"""The time of rows as they come: from the sensor's stamps, or else from arrivals. Twin of qcs_clock.h."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from qcs_embed.model import timing
from qcs_embed.model.packet import Stamp, TimeSource
from qcs_embed.model.timing import FIRST_DATE, SECOND, duration

USUAL_DELAY = 2 * SECOND  # of a link that stores nothing
LATE_ONLY = 3 * SECOND // 2  # of the slack. A packet that seems early shows an error of that and its delay together
LEAST_PACED = 2 * USUAL_DELAY  # in which a backlog gains more than the slack, though single packets may keep pace
LONG_GAP = 2500 * SECOND  # in which a cheap crystal may gain half a second
WORST_TIMER_DIVISOR = 8  # not even an RC oscillator that nobody has trimmed loses more
PACKETS_PER_ROUND = 8  # the promptest of so many packets shows how far a time from arrivals is off
SLEW_DIVISOR = 50  # such a time is corrected by 2% of what passes: twice what an RC oscillator is off by
LEAST_STEP = 5 * SECOND  # a smaller error is always slewed away, so that rows stay in order


class Link(IntEnum):
    """How a packet follows the one before it."""

    DIRECT = 0  # the rows between them account for all the time
    SKIP = 1  # the same, but a stream starts, so the clock may have stepped
    GAP = 2  # a flush, and so a pause, may have been lost
    FLUSH = 3  # nobody knows how long the sensor paused


class Line(NamedTuple):
    """The time of every row, from that of one."""

    row: int
    time: int
    period: int
    source: TimeSource
    is_guess: bool = False  # nothing rules out that it is far off

    def at(self, row: int) -> int:
        return self.time + duration(row - self.row, self.period)

    def as_guess(self) -> "Line":
        return self._replace(source=TimeSource.RATE if self.source == TimeSource.SENSOR else self.source, is_guess=True)

    def agrees_with(self, other: "Line") -> bool:
        return not other.is_guess and abs(self.at(other.row) - other.time) <= USUAL_DELAY


NO_LINE = Line(0, 0, 0, TimeSource.NONE, True)
_NO_STAMP = Stamp(0, 0, 0)


class News(NamedTuple):
    """What one packet, and those around it, tell of time."""

    link: Link
    first: int
    end: int
    sampled: int  # the newest row that the sensor had when it sent the packet
    arrival: int  # 0 if it is not known
    stamp: Stamp | None
    is_behind: bool  # later rows of the boot have come, so its own arrival says little
    ahead: Line  # the nearest of their times that is no guess
    has_dates: bool  # the sensor has given a date before, in any boot
    has_stamps: bool  # the same for any stamp


@dataclass(slots=True)
class Clock:
    """As it stands after some packet of a boot."""

    period: int  # by the sample rate
    slack: int  # how late a prompt packet may be. It may have waited for one more window
    line: Line = NO_LINE  # of that packet
    told: Line = NO_LINE  # the sensor's own time, dated or not
    stamp: Stamp = _NO_STAMP  # the newest
    baseline: Stamp = _NO_STAMP  # the first of the stamps that are known to run on to that one
    is_true: bool = False  # a packet has arrived promptly by those stamps, so the sensor's clock is right
    heard: Line = NO_LINE  # from arrivals
    power_up: int = 0  # the date from which undated stamps count, if it is known
    trusts_power_up: bool = False  # it is no guess, so the next stamp will tell how long a silence was
    end: int = 0
    sampled: int = 0
    arrival: int = 0
    prompt_arrival: int = 0  # the last that bore out `heard`
    moved_at: int = 0  # the arrival at which `heard` last started or stepped
    packets: int = 0  # of this round
    least_lag: int = 0  # in this round
    owed: int = 0  # by which `heard` has yet to move

    def advance(self, news: News) -> Line:
        if news.link >= Link.GAP:
            self.told = self.told.as_guess()
        if news.stamp:
            self._take(news.stamp, news.link)
        told = self.told
        if told.source == TimeSource.SENSOR:
            self.is_true = self.is_true or self._is_prompt(news)
        elif told.source == TimeSource.RATE and told.is_guess and self._shows_no_pause(news):
            told = self.told = told._replace(is_guess=False)
        if told.time >= FIRST_DATE and not told.is_guess:
            line, self.heard = told, NO_LINE
        elif news.arrival and self._wants_arrival(news):
            line = self._by_arrival(news)
        else:
            line, self.heard = told, NO_LINE
        if line.source == TimeSource.NONE:
            line = news.ahead.as_guess()
        self.line, self.end, self.sampled, self.arrival = line, news.end, news.sampled, news.arrival
        return line

    def _take(self, stamp: Stamp, link: Link) -> None:
        """Two stamps of one stream also show the true sample rate, once they differ by more than their rounding."""
        period, time = self.period, timing.time_of(stamp)
        runs_on = link == Link.DIRECT and self.told.source == TimeSource.SENSOR and stamp.row >= self.stamp.row
        if runs_on and not timing.has_stepped(self.stamp, stamp, period):
            rows, passed = stamp.row - self.baseline.row, time - timing.time_of(self.baseline)
            expected = duration(rows, period)
            if (
                timing.rounding(self.baseline, stamp, period)
                < abs(passed - expected)
                <= expected // timing.DRIFT_DIVISOR
            ):
                period = timing.period_between(passed, rows)
        else:
            self.baseline = stamp
            self.is_true &= abs(self.told.at(stamp.row) - time) <= USUAL_DELAY
        if time < self.told.time:  # its timer has wrapped
            self.power_up, self.trusts_power_up = 0, False
        self.stamp, self.told = stamp, Line(stamp.row, time, period, TimeSource.SENSOR)

    def _is_early(self, lag: int) -> bool:
        return lag < LATE_ONLY - self.slack

    def _is_prompt(self, news: News) -> bool:
        lag = news.arrival - self.told.at(news.sampled)
        return news.arrival != 0 and lag <= self.slack and not self._is_early(lag)

    def _shows_no_pause(self, news: News) -> bool:
        """A pause would have made this packet late, and all later rows too. A clock's correction could hide it.

        One that was overtaken is late anyway, and would seem prompt if the sample rate had drifted by as much.
        """
        if self.told.agrees_with(news.ahead):
            return self.is_true or not news.arrival
        return self.is_true and self._is_prompt(news) and not news.is_behind

    def _is_hasty(self, news: News) -> bool:
        """A backlog comes faster than it was sampled."""
        return 2 * (news.arrival - self.arrival) < duration(news.end - self.end, self.period)

    def _wants_arrival(self, news: News) -> bool:
        """Whether arrivals promise better than the sensor's last date, carried over."""
        has_line = self.heard.source != TimeSource.NONE
        if self.told.time < FIRST_DATE:
            return has_line or news.ahead.is_guess
        if has_line:
            return not (self.heard.is_guess and self._is_hasty(news))
        silence = news.arrival - self.arrival - duration(news.sampled - self.sampled, self.period)
        return news.link >= Link.GAP and not news.is_behind and silence > self.slack

    def _by_arrival(self, news: News) -> Line:
        heard, told = self.heard, self.told
        has_uptime = told.source == TimeSource.SENSOR  # a dated one would not have come here
        if heard.source == TimeSource.NONE:
            heard = self._restart(news)
        elif has_uptime and self.power_up and (news.link != Link.DIRECT or (heard.is_guess and self.trusts_power_up)):
            time = self.power_up + told.at(news.first)
            heard = Line(news.first, time, self.period, TimeSource.ARRIVAL, not self.trusts_power_up)
        else:
            heard = heard._replace(row=self.end, time=heard.at(self.end), period=self.period)
            lag = news.arrival - heard.at(news.sampled)
            if news.link >= Link.GAP and news.is_behind:
                # A guess from a late arrival would agree too, with the rows that were live at that time.
                heard = heard._replace(is_guess=heard.is_guess or not heard.agrees_with(news.ahead))
            elif news.link >= Link.GAP and lag > (0 if news.link == Link.FLUSH else self.slack):
                heard = self._restart(news)  # a pause can only make rows later
            elif self._is_early(lag) and duration(news.first - self.end, self.period) > LONG_GAP:
                heard = self._restart(news)
            elif not (news.is_behind or self._was_stored(news, lag)) and news.end > news.first:
                heard = self._steered(heard, news, lag)
        if not heard.is_guess and news.arrival - heard.at(news.sampled) <= self.slack:
            self.prompt_arrival = news.arrival
        if has_uptime:
            self.power_up, self.trusts_power_up = heard.at(news.end) - told.at(news.end), not heard.is_guess
        self.heard = heard
        return heard

    def _was_stored(self, news: News, lag: int) -> bool:
        """Whether it is later than the sensor's timer can have fallen behind. Such a backlog need not be hasty."""
        passed = max(news.arrival - lag - self.prompt_arrival, 0)
        return self.trusts_power_up and lag > LEAST_STEP + self.slack + passed // WORST_TIMER_DIVISOR

    def _restart(self, news: News) -> Line:
        """Only at a stream's start, with no date to come, can nothing better be hoped for."""
        self.packets, self.least_lag, self.owed, self.moved_at = 1, 0, 0, news.arrival
        awaits_date = news.has_dates and self.told.source == TimeSource.SENSOR
        is_guess = news.link != Link.FLUSH or news.is_behind or awaits_date
        return Line(news.sampled, news.arrival, self.period, TimeSource.ARRIVAL, is_guess)

    def _steered(self, heard: Line, news: News, lag: int) -> Line:
        """Towards the promptest arrivals, by stretching this packet's period."""
        rows, is_hasty = news.end - news.first, self._is_hasty(news)
        start, length = heard.at(news.first), duration(rows, self.period)
        most = length // SLEW_DIVISOR
        self.least_lag = min(self.least_lag, lag) if self.packets else lag
        self.packets = min(self.packets + 1, PACKETS_PER_ROUND)
        if self.packets == PACKETS_PER_ROUND and not is_hasty:  # a backlog's end will be prompter still
            self.owed, self.packets = self.least_lag, 0
            if abs(self.owed) > max(LEAST_STEP, PACKETS_PER_ROUND * most):
                heard = heard._replace(is_guess=heard.is_guess or self.owed > 0)  # a backlog may be why
                start, lag, self.owed, self.moved_at = start + self.owed, lag - self.owed, 0, news.arrival
        paid = max(-most, min(self.owed, most))
        self.owed, self.least_lag = self.owed - paid, self.least_lag - paid
        is_late = lag < -LEAST_STEP - self.slack
        self.trusts_power_up &= not is_late
        # A backlog may keep pace too, so that settles nothing where a stamp is to come.
        keeps_pace = news.link == Link.DIRECT and not is_hasty and abs(lag) <= self.slack
        keeps_pace &= news.arrival - self.moved_at >= LEAST_PACED
        is_unheard = news.has_stamps and self.told.source == TimeSource.NONE
        awaits_stamp = news.has_dates or self.trusts_power_up or is_unheard
        is_guess = is_late or (heard.is_guess and (awaits_stamp or not keeps_pace))
        period = timing.period_between(length + paid, rows) if paid else self.period
        return Line(news.first, start, period, TimeSource.ARRIVAL, is_guess)
