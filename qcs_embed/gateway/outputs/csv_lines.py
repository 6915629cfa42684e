"""Records as CSV. A record's events stand on its first line, and its packet on its last."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from qcs_embed.gateway.outputs.json_lines import written_in
from qcs_embed.gateway.outputs.rows import interleaved, marks_of, microseconds, texts
from qcs_embed.gateway.records import Record, Written
from qcs_embed.support.tabular import as_text, from_text
from qcs_embed.support.wording import plain

FIELDS = (
    *("time", "device", "model", "counter", "row", "events", "lost_rows", "detail", "marks"),
    *("time_source", "boot", "arrival", "key", "port", "packet"),
)


def _cells(*cells: object) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def _number(number: int | None) -> str:
    return "" if number is None else str(number)


class CsvLines:
    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self.header = self.opening = f"{_cells(*FIELDS, *map(as_text, columns))}\n".encode()

    def encode(self, records: Sequence[Record]) -> bytes:
        return "".join(map(self._lines, records)).encode()

    def _lines(self, record: Record) -> str:
        """Text is quoted once for each record. Numbers need no quotes, and a CSV writer is slow at them."""
        count = record.rows or 1
        times = microseconds(record, count).view("datetime64[us]")
        origin = _cells(as_text(plain(record.device)), record.model, record.counter)
        rows = "" if record.row is None or not record.values else texts(list(range(record.row, record.row + count)))
        news = [",,,,"] * count
        if record.events or record.detail:
            news[0] = (
                f",{_cells(' '.join(record.events), record.lost_rows or None, as_text(plain(record.detail or '')))},"
            )
        arrival = f"{record.arrival:%Y-%m-%dT%H:%M:%S.%f}Z"
        place = f",{record.time_source or ''},{_number(record.boot)},{arrival},{record.key},{_number(record.port)},"
        places = [place] * count
        places[-1] += record.packet or ""
        values: list[str | list[str]] = []
        for name in self._columns:
            values += [",", texts(record.values[name]) if name in record.values else ""]
        time_cells = np.datetime_as_string(times).tolist()
        return interleaved(
            count, time_cells, f"Z,{origin},", rows, news, marks_of(record, count), places, *values, "\n"
        )

    def ends_record(self, line: bytes) -> bool:
        """It has the packet, or else no values."""
        cells = line.rstrip().rsplit(b",", len(self._columns) + 1)[1:]
        return len(cells) > len(self._columns) and (bool(cells[0]) or not any(cells))

    def read(self, line: bytes) -> Written | None:
        try:
            cells = dict(zip(FIELDS, next(csv.reader([line.decode()])), strict=False))
        except (UnicodeDecodeError, csv.Error):
            return None
        return written_in(cells | {"device": from_text(cells.get("device", ""))})
