"""What the lines above the first row say about time: a sample rate, an interval, or a start."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from qcs_embed.recording.cells import CLOCK, DATE, as_number, clock_seconds, kind_of, to_seconds
from qcs_embed.recording.clock import UNIX_TIMES
from qcs_embed.recording.table import Kind
from qcs_embed.recording.titles import SECONDS_IN

RATE = r"(?:sampl[a-z]*|scan|(?:output[ _]?)?data)[ _]?(?:rate|freq[a-z]*)|fs|odr|srate|^\W*(?:rate|frequency)"
INTERVAL = (
    r"(?:sampl[a-z]*|log[a-z]*|epoch|scan|record[a-z]*|measure[a-z]*|storage|time)[ _]?(?:interval|period|step|length)"
    r"|delta[ _]?[xt]|dt|x?[ _]?increment|^\W*(?:interval|period)"
)
# A name, perhaps its unit, a value, and then a unit or the end of the setting.
SETTING = re.compile(
    rf"(?<![a-z])(?:(?P<rate>{RATE})|(?P<interval>{INTERVAL}))"
    r"(?:[ _]*(?:in )?[(\[]?(?P<unit>[a-zµμ/:]+?)[)\]]?)?[\s:=,;\"']+"
    r"(?P<value>\d+:\d\d:\d\d(?:\.\d+)?"
    r"|(?:\d+(?:,(?!\d{3}\b)\d+|(?<=\b0),\d+|,\d{3}(?= ?m?s\b)|\.\d*)?|\.\d+)(?:e[+-]?\d+)?)"
    r"(?![\d.])(?:[ ,;\t\"]*(?P<after>[a-zµμ/]+)\b(?![\w\"' ]*[:=])|(?=\s*(?:$|[;\t}\"']|,\D|,$|\w[\w ]*[:=])))",
    re.IGNORECASE,
)
REPEATS = re.compile(r"([,;\t][^;\t]{1,30}?)\1+(?=[,;\t]|$)")  # a setting given for each column
HERTZ_IN = {"": 1.0, "hz": 1.0, "sps": 1.0, "s/s": 1.0, "sa/s": 1.0, "khz": 1e3, "ksps": 1e3, "ks/s": 1e3, "ksa/s": 1e3}


class Opening(NamedTuple):
    first: int  # its first line, from 0
    stop: int
    start: float
    sample_rate: float | None


def stated_rate(above: Sequence[str]) -> float | None:
    """From a line such as "Sample Rate = 100 Hz" or "Interval (ms): 10"."""
    for found in (found for line in above for found in SETTING.finditer(REPEATS.sub(r"\1", line))):
        unit, text = (found["after"] or found["unit"] or "").casefold(), found["value"].replace(",", ".")
        if CLOCK.fullmatch(text):
            rate = 1 / seconds if (seconds := clock_seconds(text)) and found["interval"] else 0
        elif found["rate"] and unit in HERTZ_IN:
            rate = float(text) * HERTZ_IN[unit]
        elif found["rate"] and unit not in SECONDS_IN:
            rate = 0
        else:  # a whole number with no unit could be anything
            seconds = float(text) * SECONDS_IN.get(unit, 0 if unit or float(text) >= 1 else 1)
            rate = 1 / seconds if seconds else 0
        if 0 < rate < math.inf:
            return float(f"{rate:.9g}")
    return None


def opening_rows(head: Sequence[Sequence[str]]) -> Opening | None:
    """Some loggers begin with a start time and then a sample rate, in each column, as if they were rows."""
    first = next((index for index, cells in enumerate(head) if cells and cells[0][:1].isdigit()), 0)
    lines = [[cell for cell in cells if cell] for cells in head[first:]]
    count = 2 if len(lines) > 2 and len({*lines[0]}) == 1 else 1
    cells = list(dict.fromkeys(cell for line in lines[:count] for cell in line))
    starts = {cell: start for cell in cells if (start := _as_start(cell)) is not None}
    samples = [as_number(cell) for line in lines[count:] for cell in line]
    if len(starts) != 1 or not samples or not all(abs(value) < UNIX_TIMES[0] for value in samples[:20]):
        return None
    ((start_cell, start),) = starts.items()
    rest = [as_number(cell) for cell in cells if cell != start_cell]
    if len(rest) == 1 and (rate := rest[0]) > 0:
        # In a file of one column, only its value tells a rate from a first sample.
        low, high = min(samples), max(samples)
        is_round = rate % 5 == 0 or math.log2(rate) % 1 == 0 or (rate % 1 == 0 and any(x % 1 for x in samples))
        if is_round or not 2 * low - high <= rate <= 2 * high - low or len(lines[count]) > 1:
            return Opening(first, first + count, start, rate)
    return Opening(first, first + 1, start, None) if {*lines[0]} == {start_cell} else None


def _as_start(cell: str) -> float | None:
    if DATE.match(cell) and kind_of(cell) == Kind.TIME:
        seconds = float(to_seconds(pd.Series([cell]))[0])
        return seconds if math.isfinite(seconds) else None
    number = as_number(cell)
    return next((number * tick for tick in (1, 1e-3, 1e-6) if UNIX_TIMES[0] < number * tick < UNIX_TIMES[1]), None)
