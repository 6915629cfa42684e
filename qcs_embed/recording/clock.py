"""Time and index columns: which they are, and their unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.recording.spacing import shortest_common_step
from qcs_embed.recording.table import Column, Kind, Table, find_columns
from qcs_embed.recording.titles import INDEX_NAME, SECONDS_IN, SHORT_TIME_WORDS, TIME_NAME, seconds_east, words_of

UNIX_TIMES = (6e8, 4e9)  # 1989 to 2096, in seconds
TIMER_SPANS = [2**bits / ticks for bits in (15, 16, 24, 31, 32) for ticks in (1, 1e3, 1e6) if 2**bits > 60 * ticks]
LONGEST_BARE_STEP = 0.25  # with no unit, a step of 8.33 is as likely milliseconds as seconds; one of 0.01 is not
FEWEST_ROWS = 10  # in fewer, a signal may look like a clock by chance
JUDGED_ROWS = 10_000  # of a column whose name does not say that it is a clock


@dataclass(frozen=True)
class Clock:
    column: Column
    ticks: np.ndarray  # with wraps undone; NaN where a row has none
    seconds_per_tick: float | None = None
    is_index: bool = False
    guessed: bool = False  # whether the unit is only the likely one
    cycle: float = 0  # rows after which an index starts again, as only a sensor's own does


def find_clocks(table: Table, time_column: str | None) -> list[Clock]:
    """The table's time and index columns, the most telling first."""
    clocks = []
    if table.may_hold_time:
        pairs = list(zip(table.columns, table.values.T, strict=True))
        lone = sum(column.kind == Kind.NUMBER for column in table.columns) == 1  # the only numbers are the signal
        first = next((column for column in table.columns if column.kind != Kind.EMPTY), None)
        found = [_as_clock(c, values, c == first) for c, values in pairs if c.kind == Kind.TIME or not lone]
        clocks = _with_parts(sorted(filter(None, found), key=_rank), pairs)
        if not lone and (seconds := _known_seconds(table, clocks)) is not None:
            taken = [clock.column for clock in clocks]
            others = [
                (column, values) for column, values in pairs if column.kind == Kind.NUMBER and column not in taken
            ]
            clocks += [Clock(c, values, tick) for c, values in others if (tick := _tick_against(seconds, c, values))]
    if time_column is None:
        return clocks
    name, _, unit = time_column.rpartition(":")
    name, unit = (name, unit) if name and unit.casefold() in SECONDS_IN else (time_column, "")
    (column,) = find_columns(table.columns, [name], "--time-column", (Kind.NUMBER, Kind.TIME))
    values = table.values[:, column.number - 1]
    if not _runs_one_way(_known_steps(_unwrapped(values, TIMER_SPANS))):
        raise InputError(f"column {column.label} does not run one way, so it is no time. Give another --time-column.")
    chosen = replace(_as_time(replace(column, unit=unit or column.unit), values), column=column)
    return [chosen, *(clock for clock in clocks if clock.column != column)]


def _rank(clock: Clock) -> tuple[bool, bool, bool, int]:
    return not clock.seconds_per_tick, clock.guessed, clock.is_index, -int(np.count_nonzero(_known_steps(clock.ticks)))


def _as_clock(column: Column, values: np.ndarray, is_first: bool) -> Clock | None:
    """The less a column's name says so, the more its values must."""
    if column.kind != Kind.NUMBER:
        return _as_time(column, values) if column.kind == Kind.TIME else None
    words, unit = words_of(column.name), column.unit.casefold()
    says_time = bool(TIME_NAME.search(" ".join(words)))
    hints_time = (bool(SHORT_TIME_WORDS.intersection(words)) and not unit) or unit in SECONDS_IN
    is_bare_first = is_first and not column.name
    says_index = bool(INDEX_NAME.search(" ".join(words)))
    head = values[np.isfinite(values)][: None if says_time else JUDGED_ROWS].astype(np.float64)
    if not np.diff(head).any():
        return None

    is_unix = _unix_tick(head) is not None
    if not (says_time or hints_time or is_unix) and not (head % 1).any():
        steps = np.diff(_uncycled(head))
        ones = np.mean(steps == 1)
        counts_rows = ones >= (0.3 if says_index or is_bare_first else 0.8) and np.mean(steps > 0) >= 0.9
        counts_packets = says_index and bool(np.isin(steps, (0, 1)).all()) and np.count_nonzero(steps) >= FEWEST_ROWS
        if np.ptp(head) >= 3 and (counts_packets or (counts_rows and (says_index or len(head) >= FEWEST_ROWS))):
            cycle = float(np.ptp(head) + 1) if np.diff(head).min() < 0 else 0
            return Clock(column, _uncycled(values), is_index=True, cycle=cycle)
        says_count = says_index or bool({"count", "cnt"}.intersection(words))
        if (says_count or (is_bare_first and ones == 1)) and np.ptp(np.diff(head)) == 0 and steps[0] > 0:
            return Clock(column, _uncycled(values) / steps[0], is_index=True)
    head = _unwrapped(head, TIMER_SPANS)
    if says_time or (is_unix and (hints_time or not column.name)):
        return _as_time(column, values) if _runs_one_way(np.diff(head)) else None
    may_be_time = hints_time or is_unix or (is_bare_first and np.mean(np.diff(head) > 0) >= 0.95)
    return _as_time(column, values) if may_be_time and rises_evenly(head) else None


def _with_parts(clocks: list[Clock], pairs: Sequence[tuple[Column, np.ndarray]]) -> list[Clock]:
    """Time spread over columns: year, month, day, hour and so on, or whole seconds and then their fraction."""
    named = {column.name.casefold(): (column, values) for column, values in pairs if column.kind == Kind.NUMBER}
    parts = {name: SECONDS_IN[name] for name in named if name in SECONDS_IN}
    if {"year", "month", "day"} <= named.keys():
        year, month, day = (named[name][1] for name in ("year", "month", "day"))
        months = np.nan_to_num(12 * (np.where(year < 100, year + 2000, year) - 1970) + month - 1).astype(
            "datetime64[M]"
        )
        seconds = 86_400 * (months.astype("datetime64[D]").astype(float) + day - 1)
        parts |= dict.fromkeys(("year", "month", "day"), 0.0)
    elif {60.0, 3600.0} <= set(parts.values()):
        seconds = np.zeros(len(pairs[0][1]))
    elif whole := next((c for c in clocks if c.seconds_per_tick == 1 and not np.nansum(c.ticks % 1)), None):
        parts = {name: tick for name, tick in parts.items() if tick < 1 and np.nanmax(named[name][1]) * tick < 1}
        seconds = whole.ticks
    else:
        return clocks
    seconds = seconds + sum(named[name][1] * tick for name, tick in parts.items())
    if not parts or not _runs_one_way(_known_steps(seconds)):
        return clocks
    columns = [named[name][0] for name in parts]
    return [*(Clock(column, seconds, 1.0) for column in columns), *(c for c in clocks if c.column not in columns)]


def _as_time(column: Column, values: np.ndarray) -> Clock:
    if column.kind == Kind.TIME:  # minutes and seconds start again each hour
        seconds = values if (values >= 3600).any() else _unwrapped(values, [3600])
        return Clock(column, seconds - seconds_east(f"{column.name} {column.unit}"), 1.0)
    ticks = _unwrapped(values, TIMER_SPANS)
    known = ticks[np.isfinite(ticks)]
    said = [SECONDS_IN[word] for word in (column.unit.casefold(), *words_of(column.name)[::-1]) if word in SECONDS_IN]
    if said and not (known[0] * said[0] > UNIX_TIMES[1] and _unix_tick(known)):
        return Clock(column, ticks, said[0])
    step = np.median(abs(np.diff(known)))
    if tick := _unix_tick(known):
        return Clock(column, ticks, tick, guessed=tick == 1 and bool(step > 1))
    # Spreadsheets count days since 1900, in small fractions too.
    like_seconds = (known % 1).any() and step <= LONGEST_BARE_STEP and not column.unit and not 32e3 < known[0] < 72e3
    return Clock(column, ticks, 1.0 if like_seconds else None, guessed=True)


def _unix_tick(known: np.ndarray) -> float | None:
    """An uptime in finer ticks can have a Unix time's size, but then its rows would be some odd hours apart."""
    for tick in (1, 1e-3, 1e-6, 1e-9):
        if UNIX_TIMES[0] < known[0] * tick < UNIX_TIMES[1] and UNIX_TIMES[0] < known[-1] * tick < UNIX_TIMES[1]:
            step = np.median(abs(np.diff(known))) * tick
            return tick if step < 950 or abs(step - 600 * round(step / 600)) < 5 else None
    return None


def _known_seconds(table: Table, clocks: Sequence[Clock]) -> np.ndarray | None:
    if clocks and clocks[0].seconds_per_tick:
        return clocks[0].ticks * clocks[0].seconds_per_tick
    return np.arange(len(table.values)) / table.sample_rate if table.sample_rate else None


def _tick_against(seconds: np.ndarray, column: Column, values: np.ndarray) -> float | None:
    """The unit in which a column is this time again, whatever its name."""
    both = np.flatnonzero(np.isfinite(values[:JUDGED_ROWS] + seconds[:JUDGED_ROWS]))
    if len(both) < FEWEST_ROWS or column.unit not in ("", "d", "day", "days"):
        return None
    ours, seconds = _unwrapped(values[both], TIMER_SPANS), seconds[both]
    units = sorted({*SECONDS_IN.values(), 86_400})
    return next((tick for tick in units if np.ptp(ours * tick - seconds) < 0.02 * np.ptp(seconds)), None)


def _known_steps(ticks: np.ndarray) -> np.ndarray:
    return np.diff(ticks[np.isfinite(ticks)])


def _runs_one_way(steps: np.ndarray) -> bool:
    return bool(steps.any() and min(np.sum(steps < 0), np.sum(steps > 0)) <= 0.1 * np.count_nonzero(steps))


def _unwrapped(values: np.ndarray, spans: list[float] | list[int]) -> np.ndarray:
    """A timer wrapped where adding its span makes a backward step an ordinary one."""
    ticks = np.where(np.isfinite(values), values.astype(np.float64), np.nan)
    steps = np.diff(ticks, prepend=ticks[:1])
    if (steps < 0).any() and (steps > 0).any():
        usual = np.median(steps[steps > 0])
        for span in spans:
            wraps = (steps + span >= 0) & (steps + span <= min(4 * usual, span / 2))
            if wraps.any() and np.nanmax(ticks) - np.nanmin(ticks) < span:
                return ticks + span * np.cumsum(wraps)
    return ticks


def _uncycled(values: np.ndarray) -> np.ndarray:
    """A counter starts again after its largest value."""
    ticks = np.where(np.isfinite(values), values.astype(np.float64), np.nan)
    steps = np.diff(ticks, prepend=ticks[:1])
    span = np.nanmax(ticks) - np.nanmin(ticks) + 1
    return ticks + span * np.cumsum(steps < -span / 2)


def rises_evenly(values: np.ndarray) -> bool:
    """With jitter, with rows missing, or in the stairs of a coarse clock."""
    steps = np.diff(values.astype(np.float64))
    rises = steps[steps > 0]
    if len(rises) < 4 or np.mean(steps < 0) > 0.05:
        return False
    if len(rises) < 0.9 * len(steps):
        return bool((steps >= 0).all() and np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.995)
    multiples = rises / shortest_common_step(rises)
    on_grid = (abs(multiples - multiples.round()) < 0.2) | (multiples > 10)
    return bool(max(np.mean(abs(rises / np.median(rises) - 1) <= 0.5), np.mean(on_grid)) >= 0.9)
