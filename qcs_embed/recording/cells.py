"""What a cell of text holds, and columns of such cells as numbers."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from qcs_embed.errors import InputError
from qcs_embed.recording.options import MAX_COLUMNS
from qcs_embed.recording.table import Kind
from qcs_embed.recording.titles import UNIT

SPACERS = "' \u00a0\u202f’"  # these only ever group thousands
NUMBER = re.compile(rf"[+-]?((\d+|\d{{1,3}}([.,{SPACERS}]\d{{3}})+)([.,]\d+|\.)?|[.,]\d+)([eE][+-]?\d+)?")
QUANTITY = re.compile(rf"(?P<number>{NUMBER.pattern}) ?(?P<unit>{UNIT})?")
THOUSANDS_OR_FRACTION = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
MISSING = re.compile(r"|[+-]?(nan|inf(inity)?)|#?n/?a|null|none|-+|\?|#[\w/]+[!?]", re.IGNORECASE)
CLOCK = re.compile(r"\d+:\d\d(:\d\d)?([.,]\d+|:\d{3})?")
DATE = re.compile(
    r"\d{1,4}(?P<mark>[-/.])\d\d?(?P=mark)\d{1,4}|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d{2,4}", re.IGNORECASE
)
DATE_OR_TIME = re.compile(
    rf"({DATE.pattern})(,?[ T_]+{CLOCK.pattern}[ +:\w-]*)?|{CLOCK.pattern}( ?[AP]M)?", re.IGNORECASE
)
SHORT_DATE = re.compile(r"(\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d?))(?:,?[ T_]+(.*)|$)")  # in an order that it does not show
DAY = 86_400


def kind_of(cell: str) -> Kind:
    if QUANTITY.fullmatch(cell):
        return Kind.NUMBER
    if MISSING.fullmatch(cell):
        return Kind.EMPTY
    cell = cell.strip("[]")
    return Kind.TIME if DATE_OR_TIME.fullmatch(cell) else Kind.TEXT


def as_number(cell: str) -> float:
    """With either decimal mark, and no groups; else NaN."""
    return float(cell.replace(",", ".")) if re.fullmatch(r"-?\d+[.,]?\d*([eE][+-]?\d+)?", cell) else np.nan


def decimal_mark(numbers: Sequence[tuple[str, str]]) -> str:
    """The mark that these (place, number) pairs use. "1,234" alone could be either, and shows nothing."""
    votes: Counter[str] = Counter()
    for _, number in numbers:
        marks = re.findall("[.,]", number)
        if marks and not THOUSANDS_OR_FRACTION.fullmatch(number):
            grouping = marks.count(marks[-1]) > 1
            votes[{".": ",", ",": "."}[marks[-1]] if grouping else marks[-1]] += 1
    if votes:
        return votes.most_common(1)[0][0]
    # A point is a decimal point, unless it stands among numbers like 987.
    among_hundreds = any(re.fullmatch(r"[+-]?\d{3}", number) for _, number in numbers)
    for place, number in numbers:
        if "," in number or ("." in number and among_hundreds):
            raise InputError(
                f"{place}: {number} could be a fraction or thousands. Give the decimal mark: --decimal . or --decimal ,"
            )
    return "."


def unit_of(cells: pd.Series) -> str:
    """The unit after the column's first number, as in "21.5 °C"."""
    quantities = (QUANTITY.fullmatch(str(cell).strip()) for cell in cells[:100])
    return next((found["unit"] or "" for found in quantities if found), "")


def to_numbers(cells: pd.Series, decimal: str, unit: str) -> np.ndarray:
    """NaN for each cell that is not a number, or is in another unit."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64)
    is_text = cells.map(type).eq(str).to_numpy()  # the parser has done each long stretch that was clean
    numbers = cells.where(~is_text).to_numpy(np.float64, copy=True)
    grouping = re.escape(SPACERS + {".": ",", ",": "."}[decimal])
    grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}([{grouping}]\d{{3}})+({re.escape(decimal)}\d*)?")
    plain = re.compile(rf"[+-]?(\d+([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?")

    def to_number(cell: str) -> float:
        cell = cell.strip().removesuffix(unit).rstrip()
        if grouped.fullmatch(cell):
            cell = re.sub(f"[{grouping}]", "", cell)
        return float(cell.replace(decimal, ".")) if plain.fullmatch(cell) else np.nan

    numbers[is_text] = [to_number(cell) for cell in cells[is_text].tolist()]
    return numbers


def to_seconds(cells: pd.Series) -> np.ndarray:
    """Dates and clock readings as seconds since 1970 UTC, or since the first midnight; NaN for other cells."""
    cells = cells.fillna("").astype(str).str.strip("[] ")
    example = next((cell for cell in cells if kind_of(cell) == Kind.TIME), "")
    if "," in example:
        cells = cells.str.replace(r"(?<=\d),(?=\d)", ".", regex=True)
    if re.search(r":\d\d:\d{3}", example):  # milliseconds after a third colon
        cells = cells.str.replace(r":(?=\d{3})", ".", regex=True)
    if CLOCK.fullmatch(example):
        seconds = np.array([clock_seconds(cell) for cell in cells.tolist()])
    elif SHORT_DATE.match(example):
        seconds = _short_date_seconds(cells)
    else:
        seconds = _date_seconds(cells)
    if DATE.match(example):
        return seconds
    midnights = np.diff(seconds, prepend=seconds[0]) < -0.9 * DAY
    return seconds + DAY * np.cumsum(midnights)


def clock_seconds(cell: str) -> float:
    try:
        match cell.split(":"):
            case hours, minutes, seconds:
                return 3600 * int(hours) + 60 * int(minutes) + float(seconds)
            case minutes, seconds if "." in seconds:
                return 60 * int(minutes) + float(seconds)
            case hours, minutes:
                return 3600 * int(hours) + 60 * int(minutes)
    except ValueError:
        pass
    return np.nan


def _date_seconds(cells: pd.Series) -> np.ndarray:
    for form in ("ISO8601", None, "mixed"):  # from the fastest to the most forgiving
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on each format it has to infer
            times = pd.to_datetime(cells, format=form, utc=True, errors="coerce")
        if times.notna().sum() > 0.99 * cells.str.contains(r"\d").sum():
            break
    return (times - pd.Timestamp("1970", tz="UTC")).dt.total_seconds().to_numpy(np.float64)


def _short_date_seconds(cells: pd.Series) -> np.ndarray:
    """Is 01/02/03 in January? The wrong order turns each midnight into a leap of a month or a year."""
    parts = cells.str.extract(f"^{SHORT_DATE.pattern}")
    codes, dates = pd.factorize(parts[0])
    orders = ["dmy", "ymd"] if "." in dates[0] else ["dmy", "ymd", "mdy"]
    readings = [np.array([_days(text, order) for text in dates]) for order in orders]
    faults = [(np.isnan(days).sum(), np.nansum(abs(np.diff(days)))) for days in readings]
    days, *rivals = (days for days, fault in zip(readings, faults, strict=True) if fault == min(faults))
    if not all(np.array_equal(days, rival, equal_nan=True) for rival in rivals):
        days = days - days[0]  # the time of day is known, and the date is not
    clock = _date_seconds("1970-01-01 " + parts[1].fillna("00:00"))
    return np.where(codes >= 0, DAY * days[codes] + clock, np.nan)


def _days(text: str, order: str) -> float:
    """Since 1970."""
    part = dict(zip(order, map(int, re.split(r"\D", text)), strict=True))
    year = part["y"] if part["y"] > 99 else 1970 + (part["y"] - 70) % 100
    try:
        return (date(year, part["m"], part["d"]) - date(1970, 1, 1)).days
    except ValueError:
        return np.nan


def to_labels(cells: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """A text column's different cells, and each row's position in them. With very many, none."""
    codes, labels = pd.factorize(cells)
    if len(labels) > MAX_COLUMNS:
        return np.full(len(cells), np.nan), ()
    merged, stripped = pd.factorize(labels.astype(str).str.strip())
    return np.append(merged, np.nan)[codes], tuple(stripped)  # an empty cell has code -1
