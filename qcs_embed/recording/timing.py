"""When each row of a table was sampled: the sample rate, the gaps, and the time of any row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.recording.clock import Clock
from qcs_embed.recording.matching import same_rate
from qcs_embed.recording.options import ReadOptions
from qcs_embed.recording.samples import is_date
from qcs_embed.recording.spacing import LONGEST_BATCH, Spacing, find_spacing, rate_change
from qcs_embed.recording.table import Table
from qcs_embed.support.wording import counted

STATED_RATE_TOLERANCE = 0.1  # a short run of a host's stamps gives the rate no better than this
SLOWER_ROWS = 16  # this many equal gaps in a row are another rate


@dataclass(frozen=True)
class Timing:
    sample_rate: float | None
    notes: list[str]
    jumps: np.ndarray  # the rows that follow a gap
    complaint: str = ""  # about the first of them
    seconds: np.ndarray | None = None  # for each row


def find_timing(table: Table, clocks: Sequence[Clock], options: ReadOptions) -> Timing:
    clocks = [clock for clock in clocks if np.isfinite(clock.ticks).sum() > 1]
    if not clocks:
        return Timing(*_sample_rate(table, None, None, options), np.empty(0, int))
    clock, ticks = clocks[0], _filled(clocks[0].ticks)
    index = next((each for each in clocks if each.is_index), None)
    counts = np.diff(_filled(index.ticks)) if index else None
    skips = np.zeros(len(ticks) - 1, bool) if counts is None else (counts > 1) | (counts < 0)
    by_index = Spacing(1.0, skips, True)
    spacing = by_index if clock.is_index else _spacing(table, clock, ticks, None if skips.any() else index, options)
    gaps = spacing.gaps
    complaint = _complaint(table, clock, ticks, spacing) if gaps.any() else ""
    if index and not spacing.exact and skips.any():  # the index shows what the stamps are too rough for
        gaps = gaps | skips
        complaint = complaint or _complaint(table, index, _filled(index.ticks), by_index)

    step = spacing.step * (clock.seconds_per_tick or 0)
    found = _rounded_rate(step) if step else None
    sample_rate, notes = _sample_rate(table, clock, found, options)
    if spacing.rounded:
        notes.append("regular double steps in time taken for rounding, not for lost rows")
    seconds = None
    if clock.seconds_per_tick and (not clock.guessed or same_rate(found, sample_rate)):
        seconds = _dated(ticks * clock.seconds_per_tick, clocks[1:])
    return Timing(sample_rate, notes, np.flatnonzero(gaps) + 1, complaint, seconds)


def _rounded_rate(step: float) -> float:
    """A slow logger is set to a round step. At a rounded rate, its rows' times would drift."""
    return 1 / float(f"{step:.5g}") if step > 1 else float(f"{1 / step:.5g}")


def _spacing(table: Table, clock: Clock, ticks: np.ndarray, unbroken: Clock | None, options: ReadOptions) -> Spacing:
    stated, tick = options.sample_rate or table.sample_rate, clock.seconds_per_tick
    second = 1 / (tick or 1e-3)  # with no unit, milliseconds are the likeliest
    spacing = find_spacing(ticks, second, second / stated if stated and tick else None, counted=unbroken is not None)
    if change := rate_change(ticks, spacing):
        raise InputError(_rate_changes(table, clock, *change))
    if unbroken and unbroken.cycle:  # the sensor's own count can hide only whole cycles
        return spacing._replace(gaps=spacing.gaps & (abs(np.diff(ticks)) > spacing.step * unbroken.cycle / 2))
    return spacing


def _dated(seconds: np.ndarray, others: Sequence[Clock]) -> np.ndarray:
    """A sensor's fine uptime, moved onto a host's dates if they lie beside it."""
    for other in [] if is_date(seconds[0]) else others:
        offsets = _filled(other.ticks) * (other.seconds_per_tick or 0) - seconds
        if is_date(offsets[0] + seconds[0]) and np.ptp(offsets) < LONGEST_BATCH:
            return seconds + np.median(offsets)
    return seconds


def _filled(ticks: np.ndarray) -> np.ndarray:
    known = np.isfinite(ticks)
    return ticks if known.all() else np.interp(np.arange(len(ticks)), np.flatnonzero(known), ticks[known])


def _complaint(table: Table, clock: Clock, ticks: np.ndarray, spacing: Spacing) -> str:
    first = int(np.argmax(spacing.gaps))
    steps = np.diff(ticks[first : first + SLOWER_ROWS + 1])
    if len(steps) == SLOWER_ROWS and np.allclose(steps, steps[0], rtol=0.25, atol=0) and not clock.is_index:
        return _rate_changes(table, clock, first, steps.mean())
    return (
        f"{table.locate(first + 1)}, column {clock.column.label}: a step of {steps[0]:.4g} where "
        f"{spacing.step:.4g} is usual ({counted(int(spacing.gaps.sum()), 'such gap')} in all).\n"
        "Use --split-at-gaps to split the recording there. If the column is wrong and no row is missing, "
        "use --ignore-time."
    )


def _rate_changes(table: Table, clock: Clock, row: int, step: float) -> str:
    return (
        f"near {table.locate(row)}, column {clock.column.label}: the sample rate changes, with steps of {step:.4g} "
        "from there.\nA recording has one rate: save each part as a file of its own. "
        "If the column is wrong and the rate is steady, use --ignore-time."
    )


def _sample_rate(
    table: Table, clock: Clock | None, found: float | None, options: ReadOptions
) -> tuple[float | None, list[str]]:
    """The option overrules the file. A stated rate is more exact than the stamps, unless they plainly disagree."""
    unsure = clock is not None and clock.guessed
    notes = []
    if table.sample_rate and found and not unsure and abs(found / table.sample_rate - 1) > STATED_RATE_TOLERANCE:
        notes.append(f"the time column overrules the stated {table.sample_rate:g} Hz")
    elif table.sample_rate:
        found, unsure = table.sample_rate, False
    if options.sample_rate:
        differs = not unsure and not same_rate(found, options.sample_rate)
        return options.sample_rate, [f"--sample-rate overrules the file's {found:g} Hz"] if differs else []
    if clock and unsure:
        outcome = "was taken as seconds (if not, give" if found else "gives no rate (give"
        remedy = f"--sample-rate, or the unit as in --time-column {clock.column.number}:ms"
        notes.append(f"column {clock.column.label} has no known unit and {outcome} {remedy})")
    return found, notes
