"""What the formats with a line for each row have in common."""

from collections.abc import Sequence

import msgspec
import numpy as np

from qcs_embed.gateway.records import Record

_encode = msgspec.json.Encoder().encode


def texts(numbers: Sequence[float]) -> list[str]:
    """Each in its shortest exact form. This is several times as fast as str()."""
    return _encode(numbers)[1:-1].decode().split(",")


def microseconds(record: Record, count: int) -> np.ndarray:
    """The time of each row, since 1970."""
    steps = np.arange(count) * (1e6 * (record.period or 0))
    return round(1e6 * record.time.timestamp()) + steps.round().astype(np.int64)


def marks_of(record: Record, count: int) -> list[str]:
    marks = [""] * count
    for mark, rows in record.marks.items():
        for row in rows:
            marks[row] = f"{marks[row]} {mark}".lstrip()
    return marks


def interleaved(count: int, *columns: str | Sequence[str]) -> str:
    """Lines that each take a piece from every column. A string is the same piece for all."""
    pieces = [""] * (count * len(columns))
    for place, column in enumerate(columns):
        pieces[place :: len(columns)] = [column] * count if isinstance(column, str) else column
    return "".join(pieces)
