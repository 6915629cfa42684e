"""The names and units of a text file's columns, from the lines above its first row."""

import re
from collections.abc import Sequence
from itertools import pairwise

from qcs_embed.errors import InputError
from qcs_embed.recording.cells import NUMBER, as_number, kind_of
from qcs_embed.recording.layout import COMMENT, Dialect, is_header, is_labelled
from qcs_embed.recording.options import check_width
from qcs_embed.recording.preamble import stated_rate
from qcs_embed.recording.table import Column, Kind, name_columns
from qcs_embed.recording.titles import INDEX_NAME, LIKE_A_UNIT, TIME_NAME, UNIT_WORD

EXPONENT = re.compile(r"[+-]?\d*\.?\d+[eE][+-]?\d+")
LISTED_NAMES = re.compile(
    r"\b(?:col(?:umn)?s?|fields|layout|format|header|names|labels|channels)[\"']?\s*[:=]\s*(?:\[(.*?)\]|(.*))", re.I
)
MOST_EVENTS = 20  # between the header and the first row
TYPED_NAME = re.compile(r"%\w+\((.*)\)")


def read_header(
    above: Sequence[str], dialect: Dialect, kinds: Sequence[Kind], rows: Sequence[Sequence[str]], skipped: int
) -> list[Column]:
    """Titles, comments, settings and events are passed over. `skipped` lines lie above these."""
    width = max(index for index, kind in enumerate(kinds) if kind == Kind.NUMBER) + 1
    lines = [(number, line) for number, line in enumerate(above, skipped + 1) if any(map(str.isalnum, line))]
    lines = [(number, line) for number, line in lines if not line.lstrip('"').startswith("sep=")]  # a hint for Excel
    units: list[str] = []
    for position, (number, line) in reversed(list(enumerate(lines))):
        comment = COMMENT.match(line)
        cells = _titles(line, dialect, kinds)
        filled = [cell for cell in cells if cell]
        if all(map(NUMBER.fullmatch, filled)):  # a cut-off row, or columns that are only numbered
            continue
        if comment and len(kinds) == 1 and " " in cells[0]:  # a remark, not the name of the only column
            continue
        if len(cells) == width - 1 and not comment and position == len(lines) - 1 and _lacks_row_names(cells, rows):
            cells.insert(0, "")
        if _is_setting(cells, kinds) or _is_event(cells, [line for _, line in lines[:position]], dialect, kinds):
            continue
        exact = comment or dialect.separator == " " or len(kinds) == 1
        fits = width <= len(cells) <= len(kinds) if exact else len(cells) >= width
        higher = _titles(lines[position - 1][1], dialect, kinds) if position else []
        if not units and len(higher) >= width and _are_units(filled, higher, len(cells)):
            units = cells
        elif len(higher) >= width and _are_settings(cells, higher):
            continue
        elif fits and not stated_rate([dialect.separator.join(cells)]):
            check_width(len(cells))
            titles = ["" if kind_of(cell) == Kind.TIME else cell for cell in cells] + [""] * (len(kinds) - len(cells))
            return name_columns(titles, units, [*kinds, *[Kind.EMPTY] * (len(titles) - len(kinds))])
        elif not exact and _are_names(filled, len(filled)) and len(filled) > 1 and position == len(lines) - 1:
            raise InputError(
                f"line {number} has {len(cells)} names, but the rows have {len(kinds)} values. "
                f"Name every column, or give --skip-rows {number} to read them without names."
            )
    return name_columns([""] * len(kinds), (), kinds)


def _is_setting(cells: Sequence[str], kinds: Sequence[Kind]) -> bool:
    """Such as "Gain,4" or "Gain,2,2", but not "time,1,2"."""
    values = cells[1:]
    return (
        is_labelled(cells, kinds) and all(map(NUMBER.fullmatch, values)) and 0 < len(set(values)) < max(len(values), 2)
    )


def _is_event(cells: Sequence[str], earlier: Sequence[str], dialect: Dialect, kinds: Sequence[Kind]) -> bool:
    """A time and some words, under the header. A serial monitor stamps the header too."""
    stamped = any(kind_of(cell) in (Kind.NUMBER, Kind.TIME) for cell in cells[:2]) and kind_of(cells[0]) != Kind.TEXT
    return stamped and any(is_header(dialect.split(line), kinds) for line in earlier[-MOST_EVENTS:])


def _are_names(cells: Sequence[str], count: int) -> bool:
    return (
        len({cell for cell in cells if cell and kind_of(cell) not in (Kind.NUMBER, Kind.TIME)}) == len(cells) == count
    )


def _are_units(filled: Sequence[str], higher: Sequence[str], count: int) -> bool:
    """Most of them look like units; or one surely is, under a line of as many names. "A" could be a name."""
    if 2 * sum(bool(LIKE_A_UNIT.fullmatch(cell)) for cell in filled) > len(filled):
        return True
    return _are_names(higher, count) and any(UNIT_WORD.fullmatch(c) and (len(c) > 1 or c in "s%") for c in filled)


def _are_settings(cells: Sequence[str], higher: Sequence[str]) -> bool:
    """Between the names and the rows, an instrument may say how it treated each column."""
    filled = [cell for cell in cells if cell]
    repeats = len(set(filled)) < len(filled) and _are_names(higher, len(cells))
    return len(filled) < len(cells) - 1 or repeats or any(map(EXPONENT.fullmatch, filled))


def _lacks_row_names(cells: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """R gives no name to its first column, which holds each row's number or name."""
    firsts = [row[0] for row in rows if row and row[0]]
    if len(firsts) < 3:
        return False
    if TIME_NAME.search(cells[0].lower()) or INDEX_NAME.fullmatch(cells[0].lower()):  # then which column is that?
        column = [row[1] for row in rows if len(row) > 1]
        numbers = [as_number(cell) for cell in column if kind_of(cell) != Kind.TIME]
        if not all(earlier < later for earlier, later in pairwise(numbers)):
            return False
    if not all(map(str.isdecimal, firsts)):
        return len(set(firsts)) == len(firsts) and Kind.NUMBER not in map(kind_of, firsts)
    steps = [int(second) - int(first) for first, second in pairwise(firsts)]
    return min(steps) == 1 and 2 * steps.count(1) >= len(steps)


def _titles(line: str, dialect: Dialect, kinds: Sequence[Kind]) -> list[str]:
    numbers_rows = dialect.separator != " " and line.startswith(f"#{dialect.separator}")  # "#" may name an index
    comment = None if numbers_rows and len(dialect.split(line)) == len(kinds) else COMMENT.match(line)
    if comment:  # numpy.savetxt writes its header as a comment
        line = line[comment.end() :]
        for found in LISTED_NAMES.finditer(line):  # as in "# columns: a, b", or a list in JSON
            listing = found[1] or found[2] or ""
            separator = "[,;\t]" if re.search("[,;\t]", listing) else " +"
            names = [name.strip("\"' ") for name in re.split(separator, listing)]
            if len(names) == len(kinds) - (kinds[-1] == Kind.EMPTY):
                return [TYPED_NAME.sub(r"\1", name) for name in names]
    cells = dialect.split(line)
    if dialect.separator == " " and len(cells) > len(kinds):  # names with spaces, or units after them
        spaced = re.split(r"\s{2,}", line.strip())
        cells = spaced if len(spaced) == len(kinds) else re.split(r"\s+(?![(\[])", line.strip())
    if dialect.separator == " " and len(cells) == len(kinds) - 1 and list(kinds[:2]) == [Kind.TIME] * 2:
        cells.insert(0, "date")  # one name over a date and a time
    while cells and not cells[-1]:
        cells.pop()
    return cells
