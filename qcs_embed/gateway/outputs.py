"""Records as JSON Lines or CSV, in a file or on standard output."""

import csv
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from qcs_embed.errors import InputError
from qcs_embed.files import check_writable
from qcs_embed.gateway.receiver import Output, Record
from qcs_embed.tabular import as_text

_CSV_FIELDS = ("time", "device", "model", "counter", "row", "events", "lost_rows", "detail", "marks")


def _resume(path: Path, append: bool, opening: bytes) -> bytes:
    """Checks a file that has records already, and gives what must come before the next one."""
    if not append:
        raise InputError(f"{path} exists. Give --append to add to it, or another --out.")
    with path.open("rb") as file:
        if file.read(len(opening)) != opening:
            raise InputError(
                f"{path} has another format or other columns, so --append would mix them. Give a new --out."
            )
        file.seek(-1, os.SEEK_END)
        return b"" if file.read() == b"\n" else b"\n"  # a power cut may have left half a line


@contextmanager
def _opened(path: Path | None, append: bool, header: bytes) -> Iterator[BinaryIO]:
    if path is None:
        yield _send(sys.stdout.buffer, header)
        return
    if not path.exists() or path.is_dir():
        check_writable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
    elif path.stat().st_size:
        header = _resume(path, append, header or b'{"time":')
    with path.open("ab") as file:
        yield _send(file, header)


def _send(file: BinaryIO, data: bytes) -> BinaryIO:
    file.write(data)
    file.flush()
    return file


@contextmanager
def open_json_lines(path: Path | None = None, append: bool = False) -> Iterator[Output]:
    """One line for each record."""
    encoder = msgspec.json.Encoder()

    def write(records: Sequence[Record]) -> None:
        _send(file, encoder.encode_lines(records))

    with _opened(path, append, b"") as file:
        yield write


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _csv_rows(record: Record, columns: Sequence[str]) -> Iterator[list[Any]]:
    count = max(map(len, record.values.values()), default=1)
    origin = record.time.isoformat(), as_text(record.device), record.model, record.counter
    news: tuple[Any, ...] = " ".join(record.events), record.lost_rows or None, as_text(record.detail or "")
    blank, marks = [None] * count, [""] * count
    for mark, rows in record.marks.items():
        for row in rows:
            marks[row] = f"{marks[row]} {mark}".lstrip()
    values = (record.values.get(column, blank) for column in columns)
    for row, cells in enumerate(zip(marks, *values, strict=True)):
        yield [*origin, None if record.row is None else record.row + row, *news, *cells]
        news = None, None, None


@contextmanager
def open_csv(columns: Sequence[str], path: Path | None = None, append: bool = False) -> Iterator[Output]:
    """One line for each row, with the record's events on its first. A record with no rows still gets a line."""

    def write(records: Sequence[Record]) -> None:
        _send(file, _csv(row for record in records for row in _csv_rows(record, columns)))

    with _opened(path, append, _csv([[*_CSV_FIELDS, *map(as_text, columns)]])) as file:
        yield write
