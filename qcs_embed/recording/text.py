"""Delimited text to a table. The first lines give the layout, and pandas parses the rest."""

import io
import re
import warnings
from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from qcs_embed.errors import InputError
from qcs_embed.recording.cells import DATE, QUANTITY, decimal_mark, kind_of, to_values
from qcs_embed.recording.header import read_header
from qcs_embed.recording.layout import COMMENT, Dialect, column_kinds, first_row, is_header, is_labelled, is_row
from qcs_embed.recording.options import ReadOptions, check_width
from qcs_embed.recording.preamble import Opening, opening_rows, stated_rate
from qcs_embed.recording.printouts import to_plain_rows
from qcs_embed.recording.samples import is_date
from qcs_embed.recording.table import Column, Kind, Table
from qcs_embed.recording.titles import name_and_unit
from qcs_embed.support.wording import counted

HEAD_LINES = 1000
SAMPLE_ROWS = 100
MOST_SETTINGS = 10  # lines. Further down, a line of unknown words is a fault among the rows
# A NUL would end a cell early, and leave a shorter number.
REPLACEMENTS = {"\r\r\n": "\n", "\r\n": "\n", "\r": "\n", "\0": "\ufffd", "\ufeff": "", "−": "-"}


def parse(text: str, options: ReadOptions, line_word: str = "line") -> Table:
    if text[:4096].strip("\0").count("\0") > 8:
        raise InputError("this is not text, nor a known kind of recording. Save it as CSV, WAV or .npy.")
    for old, new in REPLACEMENTS.items():
        text = text.replace(old, new) if old[0] in text else text
    skipped = options.skip_rows or 0
    *passed_over, text = text.split("\n", skipped)
    if len(passed_over) < skipped:
        raise InputError(f"--skip-rows {skipped} leaves nothing. Give a smaller number.")
    text, dialect, labels = to_plain_rows(text, _sample(text), options.decimal)
    kinds = column_kinds([dialect.split(line) for line in _sample(text)])
    check_width(len(kinds) - (kinds[-1] == Kind.EMPTY))
    if Kind.NUMBER not in kinds:
        raise InputError("no column holds plain numbers. Separate the values with commas, semicolons, tabs or spaces.")
    head = _head(text)
    start = first_row(head, dialect, kinds)
    above, notes = head[:start], []
    opening = opening_rows([dialect.split(line) for line in head[:SAMPLE_ROWS]])
    if opening.lines and start <= opening.lines.stop:
        start, above = opening.lines.stop, head[: opening.lines.start]
        notes.append(f"start time{' and rate' if opening.sample_rate else ''} read from above the rows")
    else:  # a date among the titles is no start
        opening = Opening()
        notes += ["cut-off first line dropped"] if above and _is_cut_off(above[-1], dialect, kinds) else []
    first_line = skipped + start + 1
    rows = {number: dialect.split(line) for number, line in enumerate(head[start:][:SAMPLE_ROWS], first_line)}
    columns = read_header([labels] if labels else above, dialect, kinds, list(rows.values()), skipped)
    decimal = options.decimal or _decimal_mark(rows, above, dialect, kinds, line_word)

    body, ending = _without_ending(text.split("\n", start)[-1], dialect, kinds)
    frame, dropped = _only_rows(_parse_cells(body, dialect, decimal, columns), columns)
    frame.index += first_line
    notes += ending + dropped
    values, columns = to_values(frame, columns, decimal)
    _refuse_another_header(frame, values, columns, line_word)
    settings = {cells[0] for cells in map(dialect.split, above) if is_labelled(cells, kinds)}
    values[_overfull_or_settings(frame, settings)] = np.nan
    if any(DATE.match(cell) for cell in rows[first_line]) and not any(map(is_date, values[0])):
        notes.append("the date could be read in several ways or is unset, so times are not dated")
    sample_rate = opening.sample_rate or stated_rate([*passed_over[:HEAD_LINES], *above, *_beside(above, dialect)])
    line_numbers = frame.index
    return Table(
        values, columns, sample_rate, notes, True, opening.start, lambda row: f"{line_word} {line_numbers[row]}"
    )


def _beside(above: Sequence[str], dialect: Dialect) -> list[str]:
    """Settings whose values lie under their names, written out as name and value."""
    lines = pairwise(map(dialect.split, above))
    pairs = (pair for names, values in lines for pair in zip(names, values, strict=False))
    return [f"{name}={value}" for name, value in pairs if not re.search(r"\d", name)]


def _refuse_another_header(frame: pd.DataFrame, values: np.ndarray, columns: Sequence[Column], line_word: str) -> None:
    """What lies above it is settings or another series, and splitting there would make them samples of this one."""
    kinds, units = [column.kind for column in columns], {column.unit for column in columns}
    names = {name_and_unit(column.name)[0] for column in columns}
    blank = np.isnan(values).all(axis=1, where=[kind in (Kind.NUMBER, Kind.TIME) for kind in kinds])
    for line, *cells in frame[blank].drop_duplicates()[:HEAD_LINES].astype(str).fillna("").itertuples():
        titles = {name_and_unit(cell.strip())[0].strip("()[]") for cell in cells} - {""} - units
        if is_header(cells, kinds) and titles - names and (titles & names or line in frame.index[:MOST_SETTINGS]):
            raise InputError(
                f"{line_word} {line} starts another table, with other names. Give --skip-rows {line - 1} to read "
                "from there. If the lines above it are samples too, save each table as a file of its own."
            )


def _head(text: str) -> list[str]:
    return [found[0] for found in islice(re.finditer(r"(?m)^.*", text), HEAD_LINES)]


def _sample(text: str) -> list[str]:
    """Lines that are likely to be rows: the last of the head, being furthest from any title."""
    lines = [line for line in _head(text) if re.search(r"\d", line) and not COMMENT.match(line)]
    if not lines:
        raise InputError(f"there are no numbers in the first {HEAD_LINES} lines. Check that this is the right file.")
    return lines[-SAMPLE_ROWS:]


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
        if _is_cut_off(line, dialect, kinds) and not notes and (end == len(body) or not is_row(cells, kinds)):
            notes.append("cut-off last line dropped")
        elif is_row(cells, kinds) and not is_labelled(cells, kinds):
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


def _overfull_or_settings(frame: pd.DataFrame, settings: set[str]) -> np.ndarray:
    """Rows with a value in the spare column, and those in which a logger that starts again repeats its settings."""
    spare = frame.iloc[:, -1]
    overfull = spare.notna().to_numpy(copy=True)
    overfull[overfull] = ~spare[overfull].astype(str).str.match(r"\s*($|#|//)")
    return overfull | frame[0].isin(settings).to_numpy() if settings else overfull
