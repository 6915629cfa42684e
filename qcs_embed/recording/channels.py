"""From one file's table to a recording: choose the channels, find the rate, and split at gaps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.recording.blocks import finite_runs, pick
from qcs_embed.recording.clock import Clock, find_clocks, rises_evenly
from qcs_embed.recording.matching import same_rate
from qcs_embed.recording.options import ReadOptions
from qcs_embed.recording.samples import Recording, default_names, is_date
from qcs_embed.recording.table import Column, Kind, Table
from qcs_embed.support.wording import counted, listed


def to_recording(table: Table, options: ReadOptions) -> Recording:
    clocks = find_clocks(table)
    if options.columns:
        chosen = find_columns(table.columns, options.columns)
        # The user knows better: a column asked for is a signal.
        clocks = [clock for clock in clocks if clock.column not in chosen]
    else:
        timing = [clock.column for clock in clocks]
        chosen = [column for column in table.columns if column.kind == Kind.NUMBER and column not in timing]
    if not chosen:
        raise InputError("there is no column of numbers besides time. Name the channels with --columns.")

    clock = clocks[0] if clocks and not options.ignore_time else None
    if clock and np.sum(clock.steps < 0) > np.sum(clock.steps > 0):
        table, clock = _oldest_first(table), replace(clock, ticks=clock.ticks[::-1])
    values = pick(table.values, [column.number - 1 for column in chosen])
    spans = _split(table, chosen, values, clock, options)
    segments = tuple(values[span] for span in spans)
    sample_rate, rate_notes = _sample_rate(table, clock, options)

    notes = [*_left_out(table, chosen, clocks), *table.notes, *rate_notes]
    if skipped := len(values) - sum(map(len, segments)):
        notes.append(f"{counted(skipped, 'row')} with missing values dropped")
    rising = [column.label for column, head in zip(chosen, segments[0][:10_000].T, strict=True) if rises_evenly(head)]
    if rising and len(chosen) > 1 and not options.columns:
        notes.append(f"column {listed(rising)} rises evenly but was kept (if it is time, use --columns)")
    named = any(column.name for column in chosen)
    names = tuple(column.name or f"column {column.number}" for column in chosen)
    units = tuple(column.unit for column in chosen)
    names = names if named else default_names(len(chosen))
    starts = tuple(_time_of(span.start, table, clock, sample_rate) for span in spans)
    return Recording(segments, names, units, named, sample_rate, starts, any(map(is_date, starts)), tuple(notes))


def _time_of(row: int, table: Table, clock: Clock | None, sample_rate: float | None) -> float | None:
    if clock and clock.seconds_per_tick and (not clock.guessed or same_rate(clock.sample_rate(), sample_rate)):
        return float(clock.ticks[row] * clock.seconds_per_tick) if np.isfinite(clock.ticks[row]) else None
    return table.start + row / sample_rate if table.start is not None and sample_rate else None


def find_columns(columns: Sequence[Column], wanted: Sequence[str]) -> list[Column]:
    by_name = {str(column.number): column for column in columns}
    by_name |= {f"{column.name} ({column.unit})".casefold(): column for column in columns}
    by_name |= {(column.name or f"ch{column.number}").casefold(): column for column in columns}
    chosen: list[Column] = []
    for name in wanted:
        column = by_name.get(name.strip().casefold())
        if column is None:
            known = listed(column.name for column in columns if column.name)
            numbers = f"numbers from 1 to {len(columns)}"
            raise InputError(f"there is no column {name!r}. Give --columns {numbers}{known and ', or: '}{known}.")
        if column.kind != Kind.NUMBER:
            raise InputError(f"column {column.label} holds no numbers ({column.kind}). Take it out of --columns.")
        if column in chosen:
            raise InputError(f"column {column.label} is asked for twice. Name it once in --columns.")
        chosen.append(column)
    return chosen


def _oldest_first(table: Table) -> Table:
    return replace(
        table,
        values=table.values[::-1],
        notes=[*table.notes, "rows reversed, as time ran backwards"],
        locate=lambda row: table.locate(len(table.values) - 1 - row),
    )


def _left_out(table: Table, chosen: Sequence[Column], clocks: Sequence[Clock]) -> list[str]:
    reasons = {clock.column: "index" if clock.is_index else "time" for clock in clocks}
    labels = []
    for column in table.columns:
        reason = reasons.get(column, "not chosen" if column.kind == Kind.NUMBER else column.kind)
        if column not in chosen and (column.name or column.kind != Kind.EMPTY):
            labels.append(f"{column.name or f'column {column.number}'} ({reason})")
    return [f"left out: {listed(labels)}"] if labels else []


def _split(
    table: Table, chosen: Sequence[Column], values: np.ndarray, clock: Clock | None, options: ReadOptions
) -> tuple[slice, ...]:
    runs = finite_runs(values)
    if runs != [(0, len(values))] and not (options.split_at_gaps and runs):
        row = runs[0][1] if runs and runs[0][0] == 0 else 0
        missing = [column for column, value in zip(chosen, values[row], strict=True) if not np.isfinite(value)]
        cause = f", column {missing[0].label}: the value is missing or is not a number"
        if len(missing) == len(chosen) > 1:
            cause = f": this is not a row of {len(chosen)} numbers"
        remedy = "Use --split-at-gaps to drop such rows and split there, or leave the column out with --columns"
        raise InputError(
            f"{table.locate(row)}{cause}.\n{remedy if runs else 'No row is whole: choose others with --columns'}."
        )

    jumps = np.flatnonzero(clock.jumps()) + 1 if clock else np.empty(0, int)
    if clock and len(jumps) and not options.split_at_gaps:
        steps = clock.steps
        raise InputError(
            f"{table.locate(jumps[0])}, column {clock.column.label}: a step of {steps[jumps[0] - 1]:.4g} where "
            f"{np.median(steps[steps > 0]):.4g} is usual ({counted(len(jumps), 'such gap')} in all).\n"
            "Use --split-at-gaps to split the recording there, or --ignore-time to take the rows as evenly spaced."
        )
    return tuple(
        slice(first, last)
        for start, stop in runs
        for first, last in pairwise([start, *jumps[slice(*np.searchsorted(jumps, [start + 1, stop]))], stop])
    )


def _sample_rate(table: Table, clock: Clock | None, options: ReadOptions) -> tuple[float | None, list[str]]:
    """The option overrules what the file states, which overrules its time column."""
    found = table.sample_rate or (clock.sample_rate() if clock else None)
    unsure = clock is not None and clock.guessed and not table.sample_rate
    if options.sample_rate:
        differs = not unsure and not same_rate(found, options.sample_rate)
        return options.sample_rate, [f"--sample-rate overrules the file's {found:g} Hz"] if differs else []
    if clock and unsure:
        outcome = "was taken as seconds (if not, give --sample-rate)" if found else "gives no rate (use --sample-rate)"
        return found, [f"column {clock.column.label} has no known unit and {outcome}"]
    return found, []
