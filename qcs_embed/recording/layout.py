"""How a text file is laid out, judged from its first lines: separator, columns, header and first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from qcs_embed.errors import InputError
from qcs_embed.recording.cells import NUMBER, UNIT, kind_of
from qcs_embed.recording.options import check_width
from qcs_embed.recording.table import Column, Kind, name_columns

SEPARATORS = "\t;|, "  # in order of preference
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//)+\s*")  # but not a spreadsheet's #N/A or #DIV/0!
UNIT_CELL = re.compile(
    rf"{UNIT}|[(\[].*[)\]]|.*[/°%²^].*|hh:mm.*|-|TS|RN|(?i:sec(ond)?s?|volts?|deg.*|counts?|lsb|raw)"
)
SETTING = re.compile(r"[+-]?\d*\.?\d+[eE][+-]?\d+")
STATED_RATE = re.compile(
    r"\b(?:sampl\w*[ _]?(?:rate|freq\w*)|fs)\W*?(?:[(\[](k?)Hz[)\]])?[\s:=,;\"]*(\d+(?:[.,]\d{1,2}|\.\d+)?)"
    r"\s*(?:(k?)(?:Hz|S/s|sps)|[\s,;\"]*$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str

    def split(self, line: str) -> list[str]:
        line = " ".join(line.split()) if self.separator == " " else line
        cells = next(csv.reader([line], delimiter=self.separator, quotechar=self.quote, skipinitialspace=True))
        return [cell.strip() for cell in cells]


def find_dialect(rows: Sequence[str], decimal: str | None) -> Dialect:
    """The one that yields most numbers and least else. csv.Sniffer takes decimal commas for separators."""
    quote = "'" if any(re.search(r"(^|[,;\t])'[^']*'($|[,;\t])", row) for row in rows) else '"'
    commas_are_decimal = decimal == "," and not any(quote in row for row in rows)

    def score(separator: str) -> tuple[int, int]:
        # Tabs must not pass for spaces, or the words of a date would outnumber the columns.
        split = csv.reader(rows, delimiter=separator, quotechar=quote, skipinitialspace=True)
        kinds = Counter(kind_of(cell.strip()) for cells in split for cell in cells)
        return kinds[Kind.NUMBER], -kinds[Kind.TEXT]

    return Dialect(max(SEPARATORS.replace(",", "") if commas_are_decimal else SEPARATORS, key=score), quote)


def column_kinds(lines: Sequence[Sequence[str]]) -> list[Kind]:
    """What each column mostly holds. A second look leaves out the titles among the lines."""
    kinds = _usual_kinds(lines)
    rows = [cells for cells in lines if Kind.NUMBER in kinds and is_row(cells, kinds)]
    return _usual_kinds(rows) if rows else kinds


def _usual_kinds(rows: Sequence[Sequence[str]]) -> list[Kind]:
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    counts = [Counter(kind_of(row[index]) for row in rows if index < len(row)) for index in range(width)]
    for count in counts:
        count[Kind.NUMBER] *= 4  # a channel with many bad values is to be reported, not left out as text
    kinds = [max((Kind.NUMBER, Kind.TIME, Kind.TEXT), key=count.__getitem__) for count in counts]
    return [kind if count[kind] else Kind.EMPTY for kind, count in zip(kinds, counts, strict=True)]


def is_row(cells: Sequence[str], kinds: Sequence[Kind]) -> bool:
    """Whether a line is a row of data, though perhaps one with a bad or missing value."""
    typed = [index for index, kind in enumerate(kinds) if kind in (Kind.NUMBER, Kind.TIME)]
    if len(cells) <= typed[-1]:
        return False
    found = [(kind_of(cells[index]), kinds[index]) for index in typed]
    fits, words = sum(kind == usual for kind, usual in found), sum(kind == Kind.TEXT for kind, _ in found)
    says_missing = all(kind_of(cell) == Kind.EMPTY for cell in cells) and any(map(str.isalpha, "".join(cells)))
    return fits > words or says_missing


def find_columns(above: Sequence[str], dialect: Dialect, kinds: Sequence[Kind]) -> list[Column]:
    """Names and units from the lines above the first row. Titles and comments are passed over."""
    width = max(index for index, kind in enumerate(kinds) if kind == Kind.NUMBER) + 1
    lines = [(number, line) for number, line in enumerate(above, 1) if any(map(str.isalnum, line))]
    units: list[str] = []
    for position in reversed(range(len(lines))):
        number, line = lines[position]
        comment = COMMENT.match(line)
        cells = _titles(line, dialect, kinds)
        filled = [cell for cell in cells if cell]
        if all(map(NUMBER.fullmatch, filled)):  # a cut-off row, or columns that are only numbered
            continue
        if comment and len(kinds) == 1 and " " in cells[0]:  # a remark, not the name of the only column
            continue
        exact = comment or dialect.separator == " " or len(kinds) == 1
        fits = width <= len(cells) <= len(kinds) if exact else len(cells) >= width
        has_header_above = position > 0 and len(_titles(lines[position - 1][1], dialect, kinds)) >= width
        if not units and has_header_above and 2 * sum(bool(UNIT_CELL.fullmatch(cell)) for cell in filled) > len(filled):
            units = cells
        elif has_header_above and (len(filled) < len(cells) - 1 or any(map(SETTING.fullmatch, filled))):
            continue  # an instrument's settings, between the names and the rows
        elif fits and not STATED_RATE.search(line):
            check_width(len(cells))
            titles = [
                "" if kind_of(cell) == Kind.TIME else cell for cell in [*cells, *[""] * (len(kinds) - len(cells))]
            ]
            return name_columns(titles, units, [*kinds, *[Kind.EMPTY] * (len(titles) - len(kinds))])
        elif not exact and len(filled) > 1 and not any(map(NUMBER.fullmatch, filled)) and position == len(lines) - 1:
            raise InputError(
                f"line {number} has {len(cells)} names, but the rows have {len(kinds)} values. "
                "Name every column, or start that line with # if it is no header."
            )
    return name_columns([""] * len(kinds), (), kinds)


def _titles(line: str, dialect: Dialect, kinds: Sequence[Kind]) -> list[str]:
    comment = COMMENT.match(line)
    line = line[comment.end() :] if comment else line  # numpy.savetxt writes its header as a comment
    cells = dialect.split(line)
    if dialect.separator == " " and len(cells) > len(kinds):  # names with spaces, or units after them
        spaced = re.split(r"\s{2,}", line.strip())
        cells = spaced if len(spaced) == len(kinds) else re.split(r"\s+(?![(\[])", line.strip())
    if dialect.separator == " " and len(cells) == len(kinds) - 1 and list(kinds[:2]) == [Kind.TIME] * 2:
        cells.insert(0, "date")  # one name over a date and a time
    while cells and not cells[-1]:
        cells.pop()
    return cells


def stated_rate(above: Sequence[str]) -> float | None:
    """From a line such as "Sample Rate = 100 Hz"."""
    for found in filter(None, map(STATED_RATE.search, above)):
        return float(found[2].replace(",", ".")) * (1000 if found[1] or found[3] else 1) or None
    return None
