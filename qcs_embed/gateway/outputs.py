"""Records as JSON Lines or CSV, in a file or on standard output."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain, repeat
from pathlib import Path

import msgspec

from qcs_embed.errors import InputError
from qcs_embed.gateway.receiver import Output, Record
from qcs_embed.support.files import check_writable
from qcs_embed.support.tabular import as_text

_CSV_FIELDS = ("time", "device", "model", "counter", "row", "events", "lost_rows", "detail", "marks")
_Encode = Callable[[Sequence[Record]], bytes]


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
def _opened(path: Path | None, append: bool, header: bytes, encode: _Encode) -> Iterator[Output]:
    """The header waits for the first batch, so a run that fails to connect leaves nothing in the next one's way."""
    if path and (not path.exists() or path.is_dir()):
        check_writable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
    elif path and path.stat().st_size:
        header = _resume(path, append, header or b'{"time":')

    def write(records: Sequence[Record]) -> None:
        nonlocal header
        file.write(header + encode(records))
        file.flush()
        header = b""

    with path.open("ab") if path else nullcontext(sys.stdout.buffer) as file:
        yield write


def open_json_lines(path: Path | None = None, append: bool = False) -> AbstractContextManager[Output]:
    """One line for each record."""
    return _opened(path, append, b"", msgspec.json.Encoder().encode_lines)


def _cells(*cells: object) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def _csv_lines(record: Record, columns: Sequence[str]) -> str:
    """Text is quoted once for each record. Numbers need no quotes, and a CSV writer is slow at them."""
    count = max(map(len, record.values.values()), default=1)
    origin = _cells(record.time.isoformat(), as_text(record.device), record.model, record.counter)
    news = _cells(" ".join(record.events), record.lost_rows or None, as_text(record.detail or ""))
    numbers = [""] if record.row is None else map(str, range(record.row, record.row + count))
    marks = [""] * count
    for mark, rows in record.marks.items():
        for row in rows:
            marks[row] = f"{marks[row]} {mark}".lstrip()
    values = (map(str, record.values[name]) if name in record.values else repeat("") for name in columns)
    lines = zip(repeat(origin), numbers, chain([news], repeat(",,")), marks, *values, strict=False)
    return "\n".join(map(",".join, lines)) + "\n"


def open_csv(columns: Sequence[str], path: Path | None = None, append: bool = False) -> AbstractContextManager[Output]:
    """One line for each row, with the record's events on its first. A record with no rows still gets a line."""

    def encode(records: Sequence[Record]) -> bytes:
        return "".join(_csv_lines(record, columns) for record in records).encode()

    return _opened(path, append, f"{_cells(*_CSV_FIELDS, *map(as_text, columns))}\n".encode(), encode)
