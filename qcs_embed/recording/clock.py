"""Time and index columns: which they are, the sample rate they give, and where they jump."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qcs_embed.recording.table import Column, Kind, Table

SECONDS_IN = {
    word: seconds
    for words, seconds in {
        "ns nanos nanosecond nanoseconds": 1e-9,
        "us μs usec micros microsecond microseconds": 1e-6,
        "ms msec millis millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "min minute minutes": 60.0,
        "h hr hour hours": 3600.0,
    }.items()
    for word in words.split()
}
TIME_NAME = re.compile(r"time|stamp|elapsed|epoch|\bdate|zeit|temps\b|tiempo|tempo\b|tijd|millis|micros|seconds")
SHORT_TIME_WORDS = {"t", "ts", "utc", "unix", "tick", "ticks", "clock", *SECONDS_IN}
INDEX_NAME = re.compile(
    r"\b(index|idx|i|n|no|nr|num|number|id|row|record|samples?|seq|sequence|counter|frame|packet)\b|^$"
)
UNIX_TIMES = (6e8, 4e9)  # 1989 to 2096, in seconds
SPREADSHEET_DAYS = (32_000, 72_000)  # about the same years, in days since 1900


@dataclass(frozen=True)
class Clock:
    column: Column
    ticks: np.ndarray
    seconds_per_tick: float | None = None
    is_index: bool = False
    guessed: bool = False  # whether the unit is only the likely one

    @cached_property
    def steps(self) -> np.ndarray:
        return np.diff(self.ticks)

    def jumps(self) -> np.ndarray:
        """For each step, whether rows are missing there or time ran backwards."""
        steps = self.steps
        if not (steps > 0).any():
            return np.zeros(len(steps), bool)
        usual, long = np.percentile(steps[steps > 0], [50, 90], method="lower")
        limit = long + max(usual / 2, 4 * (long - usual))
        # A stamp that was merely late is followed by a short step. On a coarse clock, every step is.
        merely_late = (steps + np.append(steps[1:], usual) <= limit + usual) & (np.nanmedian(steps) > 0)
        backwards = (steps < -usual) & (not self.is_index)  # counters wrap
        return (steps > limit) & ~merely_late | backwards

    def sample_rate(self) -> float | None:
        steps = self.steps[~self.jumps() & np.isfinite(self.steps)]
        changes = np.flatnonzero(steps)
        if len(changes) > 1 and len(changes) < len(steps):  # a coarse clock is right only where it changes
            steps = steps[changes[0] + 1 : changes[-1] + 1]
        if not self.seconds_per_tick or steps.sum() <= 0:
            return None
        return float(f"{len(steps) / (steps.sum() * self.seconds_per_tick):.5g}")


def find_clocks(table: Table) -> list[Clock]:
    """The table's time and index columns, the most telling first."""
    if not table.may_hold_time:
        return []
    found = (as_clock(column, values) for column, values in zip(table.columns, table.values.T, strict=True))
    clocks = [clock for clock in found if clock]
    if sum(column.kind == Kind.NUMBER for column in table.columns) == 1:  # the only numbers are the signal
        clocks = [clock for clock in clocks if clock.column.kind == Kind.TIME]
    return sorted(clocks, key=lambda clock: (not clock.seconds_per_tick, clock.guessed, -np.count_nonzero(clock.steps)))


def as_clock(column: Column, values: np.ndarray) -> Clock | None:
    """A column of numbers is a clock only if its name and its values both say so."""
    if column.kind == Kind.TIME:
        return Clock(column, values, 1.0)
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).casefold())
    name, unit = " ".join(words), column.unit.casefold()
    says_time = bool(TIME_NAME.search(name))
    hints_time = (bool(SHORT_TIME_WORDS.intersection(words)) and not unit) or unit in SECONDS_IN
    says_index = bool(INDEX_NAME.search(name)) and (bool(name) or column.number == 1)
    is_bare_first = column.number == 1 and not column.name
    if column.kind != Kind.NUMBER or not (says_time or hints_time or says_index):
        return None

    ticks = np.where(np.isfinite(values), values.astype(np.float64), np.nan)
    known = ticks[np.isfinite(ticks)]
    steps = np.diff(known)
    if not steps.any():
        return None
    if says_index and not says_time and not hints_time and np.mean(steps == 1) >= 0.9 and known[0] < UNIX_TIMES[0]:
        return Clock(column, ticks, is_index=True)
    one_way = min(np.sum(steps < 0), np.sum(steps > 0)) <= 0.1 * np.count_nonzero(steps)
    if not (one_way if says_time else (hints_time or is_bare_first) and rises_evenly(known)):
        return None

    if stated := [SECONDS_IN[word] for word in (unit, *reversed(words)) if word in SECONDS_IN]:
        return Clock(column, ticks, stated[0])
    for tick in (1, 1e-3, 1e-6, 1e-9):
        if UNIX_TIMES[0] < known[0] * tick < UNIX_TIMES[1]:  # though as seconds, it could be an uptime in finer ticks
            return Clock(column, ticks, tick, guessed=tick == 1 and bool(np.median(abs(steps)) > 1))
    # Fractions are nearly always seconds, or else a spreadsheet's days. Whole numbers could be any unit.
    like_seconds = (known % 1).any() and not unit and not SPREADSHEET_DAYS[0] < known[0] < SPREADSHEET_DAYS[1]
    return Clock(column, ticks, 1.0 if like_seconds else None, guessed=True)


def rises_evenly(values: np.ndarray) -> bool:
    steps = np.diff(values.astype(np.float64))
    if len(steps) < 4:
        return False
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(abs(steps - usual) <= usual / 2) >= 0.9 and np.mean(steps > 0) >= 0.95)
