"""Tables in which several series share the rows, and a column says which each row belongs to."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.recording.clock import Clock
from qcs_embed.recording.options import MAX_COLUMNS, ReadOptions, check_width
from qcs_embed.recording.samples import is_date
from qcs_embed.recording.table import Column, Kind, Table, find_columns, name_columns
from qcs_embed.recording.titles import words_of
from qcs_embed.support.wording import counted, listed

SOURCE_NAME = re.compile(r"\b(id|sensor|channel|ch|node|device|table|series|tag|address|addr)$")
SERIES_NAME = re.compile(
    r"^(sensor|channel|field|signal|variable|metric|parameter|quantity|series|axis)( name| type)?$"
)
RUN_NAME = re.compile(r"run|trial|subject|session|activity|label|class|user|participant|rep|test|experiment|gesture")


def side_by_side(table: Table, clocks: Sequence[Clock], options: ReadOptions) -> tuple[Table, list[Clock]] | None:
    """A column for each series, if the table holds several: one after another, or taking turns."""
    if not table.may_hold_time:
        return None
    clock = next((clock for clock in clocks if not clock.is_index), None)
    ticks = clock.ticks if clock else np.arange(len(table.values), dtype=float)
    timing = [clock.column for clock in clocks]
    others = [column for column in table.columns if column not in timing]
    numbers = [column for column in others if column.kind == Kind.NUMBER]
    dated = bool(clock and is_date(ticks[0] * (clock.seconds_per_tick or 0)))
    choices = [(key, each) for key in others if (each := _series_rows(table, key, ticks, dated, len(numbers)))]
    if not choices:
        if clock and dated and not options.ignore_time:
            _refuse_repeated_dates(table, clock)
        return None
    key, series = max(
        choices, key=lambda each: (len(each[1]), bool(each[0].labels), "unit" not in each[0].name.lower())
    )
    # A number that never changes within a series only names it.
    signals = [c for c in numbers if any(_varies(table.values[rows, c.number - 1]) for rows in series.values())]
    parts = [
        (f"{label} {column.label}" if len(signals) > 1 else label, column, rows)
        for label, rows in series.items()
        for column in signals
        if np.isfinite(table.values[rows, column.number - 1]).any()
    ]
    if not parts:
        return None
    check_width(len(parts))
    columns = name_columns([title for title, _, _ in parts], [column.unit for _, column, _ in parts])
    chosen = find_columns(columns, options.columns) if options.columns else columns

    times = {column: ticks[parts[column.number - 1][2]] for column in chosen}
    if not clock:  # then their first rows go together
        times = {column: each - each[0] for column, each in times.items()}
    steps = {column: float(np.median(abs(np.diff(each)))) for column, each in times.items()}
    if max(steps.values()) > 1.25 * min(steps.values()):
        raise InputError(
            f"column {key.label} tells apart series that differ in rate: "
            f"{listed(f'{column.label} (step {step:.4g})' for column, step in steps.items())}.\n"
            "Choose some of one rate with --columns."
        )
    lead = max(chosen, key=lambda column: len(times[column]))
    lead_rows = parts[lead.number - 1][2]
    values = np.full((len(lead_rows), len(columns)), np.nan)
    unmatched = 0
    for column in chosen:
        _, source, rows = parts[column.number - 1]
        found = _same_instants(times[lead], times[column], steps[lead])
        values[found >= 0, column.number - 1] = table.values[rows[found[found >= 0]], source.number - 1]
        unmatched += len(rows) - len(np.unique(found[found >= 0]))
    notes = [*table.notes, f"a channel for each series in column {key.label}"]
    notes += [f"{counted(unmatched, 'value')} at times that {lead.label} lacks dropped"] if unmatched else []
    wide = replace(table, values=values, columns=columns, notes=notes, locate=lambda row: table.locate(lead_rows[row]))
    return wide, [replace(clock, ticks=ticks[lead_rows])] if clock else []


def _series_rows(table: Table, key: Column, ticks: np.ndarray, dated: bool, numbers: int) -> dict[str, np.ndarray]:
    """The rows of each series, if this column tells series apart."""
    name, values = " ".join(words_of(key.name)), table.values[:, key.number - 1]
    dates_repeat = dated and bool((np.diff(ticks) < 0).any())
    if not (key.labels or (key.kind == Kind.NUMBER and (SOURCE_NAME.search(name) or dates_repeat))):
        return {}
    rows = np.flatnonzero(np.isfinite(values + ticks))
    codes, steps = values[rows], np.diff(ticks[rows])
    kinds, sizes = np.unique(codes, return_counts=True)
    if not 1 < len(kinds) <= MAX_COLUMNS or sizes.min() < 3 or len(rows) < 0.9 * len(ticks) or (kinds % 1).any():
        return {}
    changes = np.diff(codes) != 0
    turns_back = steps * np.sign(np.median(np.sign(steps))) < 0
    says_series = bool(SERIES_NAME.search(name))
    # Runs of one sensor also start again from zero, but they cannot share dates.
    may_be_runs = not dated and not says_series and (numbers > 1 + (not key.labels) or RUN_NAME.search(name))
    stacked = turns_back[changes].all() and not may_be_runs
    # A state such as "hot" comes and goes too, but not at even intervals.
    apart = [np.diff(np.flatnonzero(codes == kind)) for kind in kinds]
    regular = all(np.mean(abs(each - np.median(each)) <= 1) >= 0.8 for each in apart)
    take_turns = regular and max(np.median(each) for each in apart) > 1 and changes.mean() > 0.15
    if not (stacked or (take_turns and (key.labels or SOURCE_NAME.search(name))) or (says_series and key.labels)):
        return {}
    return {key.labels[int(k)] if key.labels else f"{key.name} {k:.0f}": rows[codes == k] for k in kinds}


def _refuse_repeated_dates(table: Table, clock: Clock) -> None:
    """Series that nothing names. Splitting between them would make them one channel."""
    again = np.flatnonzero(np.diff(clock.ticks) < 0) + 1
    if len(again) and np.array_equal(clock.ticks[: again[0]], clock.ticks[again[0] : 2 * again[0]]) and again[0] > 2:
        raise InputError(
            f"{table.locate(again[0])}, column {clock.column.label}: the same dates begin again, as for another series."
            "\nSave the series side by side, or add a column that names each row's series."
        )


def _varies(values: np.ndarray) -> bool:
    return bool((values != values[0]).any())


def _same_instants(wanted: np.ndarray, stamps: np.ndarray, step: float) -> np.ndarray:
    """For each wanted time, the position of the stamp that goes with it, or -1."""
    offset = stamps[0] - wanted[0] if abs(stamps[0] - wanted[0]) < 0.9 * step else 0  # sensors are read in turn
    if len(stamps) == len(wanted) and (abs(stamps - offset - wanted) <= step / 2).all():
        return np.arange(len(wanted))
    order = np.argsort(stamps, kind="stable")
    found = order[np.searchsorted(stamps[order] - offset, wanted - step / 2).clip(max=len(order) - 1)]
    return np.where(abs(stamps[found] - offset - wanted) < step / 2, found, -1)
