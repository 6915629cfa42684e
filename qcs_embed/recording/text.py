"""Delimited text to a table. The first lines give the layout, and pandas parses the rest."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from qcs_embed.errors import InputError
from qcs_embed.recording.cells import CLOCK, DATE, QUANTITY, decimal_mark, kind_of, to_numbers, to_seconds, unit_of
from qcs_embed.recording.layout import (
    COMMENT,
    Dialect,
    column_kinds,
    find_columns,
    is_row,
    stated_rate,
)
from qcs_embed.recording.options import ReadOptions, check_width
from qcs_embed.recording.printouts import to_plain_rows
from qcs_embed.recording.table import Column, Kind, Table
from qcs_embed.support.wording import counted

HEAD_LINES = 1000
SAMPLE_ROWS = 100
# A NUL would end a cell early, and leave a shorter number.
REPLACEMENTS = {"\r\r\n": "\n", "\r\n": "\n", "\r": "\n", "\0": "\ufffd", "\ufeff": "", "−": "-"}


def parse(text: str, options: ReadOptions, line_word: str = "line") -> Table:
    if text[:4096].strip("\0").count("\0") > 8:
        raise InputError("this is not text, nor a known kind of recording. Save it as CSV, WAV or .npy.")
    for old, new in REPLACEMENTS.items():
        text = text.replace(old, new) if old[0] in text else text
    text, dialect, labels = to_plain_rows(text, _sample(text), options.decimal)
    kinds = column_kinds([dialect.split(line) for line in _sample(text)])
    check_width(len(kinds) - (kinds[-1] == Kind.EMPTY))
    if Kind.NUMBER not in kinds:
        raise InputError("no column holds plain numbers. Separate the values with commas, semicolons, tabs or spaces.")
    head = _head(text)
    start = _first_row(head, dialect, kinds)
    columns = find_columns([labels] if labels else head[:start], dialect, kinds)
    rows = {number: dialect.split(line) for number, line in enumerate(head[start:][:SAMPLE_ROWS], start + 1)}
    decimal = options.decimal or _decimal_mark(rows, head[:start], dialect, kinds, line_word)

    body, notes = _without_ending(text.split("\n", start)[-1], dialect, kinds)
    if start and _is_cut_off(head[start - 1], dialect, kinds):
        notes.insert(0, "cut-off first line dropped")
    frame, skipped = _only_rows(_parse_cells(body, dialect, decimal, columns), columns)
    columns = [_as_found(column, frame[column.number - 1]) for column in columns]
    line_numbers = frame.index.to_numpy() + start + 1
    return Table(
        _to_values(frame, columns, decimal),
        columns,
        stated_rate(head[:start]),
        [*notes, *skipped],
        may_hold_time=True,
        locate=lambda row: f"{line_word} {line_numbers[row]}",
    )


def _head(text: str) -> list[str]:
    return [found[0] for found in islice(re.finditer(r"(?m)^.*", text), HEAD_LINES)]


def _sample(text: str) -> list[str]:
    """Lines that are likely to be rows: the last of the head, being furthest from any title."""
    lines = [line for line in _head(text) if re.search(r"\d", line) and not COMMENT.match(line)]
    if not lines:
        raise InputError(f"there are no numbers in the first {HEAD_LINES} lines. Check that this is the right file.")
    return lines[-SAMPLE_ROWS:]


def _first_row(head: Sequence[str], dialect: Dialect, kinds: Sequence[Kind]) -> int:
    for index, line in enumerate(head):
        cells = dialect.split(line)
        below = "".join(head[index + 1 : index + 2])
        if not COMMENT.match(line) and is_row(cells, kinds) and not _is_numbered_header(cells, below, kinds):
            return index
    raise InputError(f"there is no row of numbers in the first {HEAD_LINES} lines. Check that this is the right file.")


def _is_numbered_header(cells: list[str], below: str, kinds: Sequence[Kind]) -> bool:
    """Such as "0,1,2" or ",0,1" from pandas, or "time,1,2" from an oscilloscope."""
    numbers = [str(number) for number in range(len(cells))]
    if kinds[0] != Kind.TEXT and kind_of(cells[0]) in (Kind.TEXT, Kind.EMPTY):
        return cells[1:] in (numbers[1:], numbers[:-1]) and len(cells) > 2
    return cells == numbers and below.count(".") >= len(cells) > 1


def _decimal_mark(
    rows: dict[int, list[str]], above: Sequence[str], dialect: Dialect, kinds: Sequence[Kind], line_word: str
) -> str:
    pairs = {number: cells for number, cells in rows.items() if len(cells) == 2 and cells[1].isdigit()}
    if dialect.separator == "," and len(kinds) == 2 and 2 * len(pairs) > len(rows) and kinds[0] == Kind.NUMBER:
        header = next((line for line in reversed(above) if line.strip() and not COMMENT.match(line)), "")
        padded = any(re.match(r"0\d", cells[1]) or cells[0] == "-0" for cells in pairs.values())
        if "," not in header and (header or padded) and not any("." in cells[0] for cells in pairs.values()):
            number, cells = next(iter(pairs.items()))
            raise InputError(
                f"line {number}: {','.join(cells)} could be one number or two. "
                "Give --decimal , for one or --decimal . for two."
            )
    numbers = [
        (f"{line_word} {number}", found["number"])
        for number, cells in rows.items()
        for cell, kind in zip(cells, kinds, strict=False)
        if kind == Kind.NUMBER and (found := QUANTITY.fullmatch(cell))
    ]
    if dialect.separator == "," and not any("," in cell for _, cell in numbers):
        return "."
    return decimal_mark(numbers)


def _is_cut_off(line: str, dialect: Dialect, kinds: Sequence[Kind]) -> bool:
    cells = dialect.split(line.rstrip("\ufffd"))
    found = [kind_of(cell) for cell in cells]
    is_whole = found.count(Kind.NUMBER) >= kinds.count(Kind.NUMBER)
    return not is_whole and bool(cells) and found[0] in (Kind.NUMBER, Kind.TIME)


def _without_ending(body: str, dialect: Dialect, kinds: Sequence[Kind]) -> tuple[str, list[str]]:
    """Drop a footer, and a last row that the logger did not finish."""
    end, footer = len(body), 0
    notes: list[str] = []
    while (start := body.rfind("\n", 0, end) + 1) > 0:
        line = body[start:end]
        cells = dialect.split(line)
        is_total = kinds[0] != Kind.TEXT and bool(cells) and cells[0][:1].isalpha() and kind_of(cells[0]) == Kind.TEXT
        if _is_cut_off(line, dialect, kinds) and not notes and (end == len(body) or not is_row(cells, kinds)):
            notes.append("cut-off last line dropped")
        elif is_row(cells, kinds) and not is_total:
            break
        else:
            footer += any(cells) and not COMMENT.match(line)
        end = start - 1
    return body[:end], notes + ([f"{counted(footer, 'line')} after the last row skipped"] if footer else [])


def _parse_cells(body: str, dialect: Dialect, decimal: str, columns: Sequence[Column]) -> pd.DataFrame:
    """A row for each line, and one spare column that shows up lines with too many values."""
    width = len(columns) + 1
    header = dialect.separator.join(map(str, range(width)))
    if any(mark in body for mark in "#%/"):  # a quote in a comment would swallow the lines after it
        body = re.sub(rf"\n(?=[ \t]*[#%/]){COMMENT.pattern[:-3]}.*", "\n#", body)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(f"{header}\n{body}\n".encode()),
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                quotechar=dialect.quote,
                decimal=decimal,
                usecols=range(width),
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
            )
    except pd.errors.ParserError as error:
        raise InputError(f"the rows cannot be split ({str(error).strip()}). Look for a stray quote.") from error
    return frame.set_axis(range(width), axis="columns")


def _only_rows(frame: pd.DataFrame, columns: Sequence[Column]) -> tuple[pd.DataFrame, list[str]]:
    """Without comments, empty lines and repeats of the header."""
    empty = frame.isna().all(axis="columns")
    if len(columns) == 1 and empty.mean() < 0.4:  # unless double-spaced, this is how one column shows a missing value
        empty[:] = False
    skip, notes = empty, [f"{counted(empty.sum(), 'empty line')} skipped"] if empty.any() else []
    if frame[0].dtype.kind == "O":
        skip = skip | frame[0].eq("#")
    signal = next(column for column in reversed(columns) if column.kind == Kind.NUMBER)
    if signal.name and (cells := frame[signal.number - 1]).dtype.kind == "O":
        repeats = cells.isin([signal.name, f"{signal.name} ({signal.unit})", f"{signal.name} [{signal.unit}]"])
        skip = skip | repeats
        notes += [f"{counted(repeats.sum(), 'repeated header')} skipped"] if repeats.any() else []
    return frame[~skip] if skip.any() else frame, notes


def _as_found(column: Column, cells: pd.Series) -> Column:
    """What only the cells can show: a unit after each number, or numbers in a column that starts out empty."""
    if column.kind == Kind.EMPTY and column.name and cells.dtype.kind == "f" and cells.notna().any():
        return replace(column, kind=Kind.NUMBER)
    return replace(column, unit=unit_of(cells) or column.unit)


def _to_values(frame: pd.DataFrame, columns: Sequence[Column], decimal: str) -> np.ndarray:
    values = np.full((len(frame), len(columns)), np.nan)
    for index, column in enumerate(columns):
        cells = frame[index]
        if column.kind == Kind.NUMBER:
            values[:, index] = to_numbers(cells, decimal, column.unit)
        elif column.kind == Kind.TIME:
            if index and DATE.fullmatch(str(frame.iloc[0, index - 1])) and CLOCK.match(str(cells.iloc[0])):
                cells = frame[index - 1].astype(str) + " " + cells.astype(str)
            values[:, index] = to_seconds(cells)
    spare = frame[len(columns)].dropna()
    overfull = spare.index[~spare.astype(str).str.match(r"\s*($|#|//)").astype(bool)]
    values[frame.index.get_indexer(overfull)] = np.nan
    return values
