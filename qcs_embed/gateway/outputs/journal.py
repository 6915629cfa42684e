"""The receiver's memory from one run to the next, where no file of records serves as that."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from qcs_embed.gateway.outputs.files import RecordFile, opened
from qcs_embed.gateway.outputs.json_lines import JsonLines
from qcs_embed.gateway.records import Record

KEPT_BYTES = 1 << 25  # about as many records as the receiver remembers


class _Journal(RecordFile):
    def __call__(self, records: Sequence[Record]) -> None:
        super().__call__([msgspec.structs.replace(record, marks={}, values={}) for record in records])
        if self._file.tell() > 2 * KEPT_BYTES:
            with Path(self._file.name).open("rb") as file:
                file.seek(-KEPT_BYTES, os.SEEK_END)
                newest = file.read().partition(b"\n")[2]
            self._file.truncate(0)
            self._file.write(newest)
            self._file.flush()


@contextmanager
def open_journal(path: Path) -> Iterator[RecordFile]:
    """The newest records, without their rows."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with opened(JsonLines(), path, True, _Journal) as journal:
        yield journal
