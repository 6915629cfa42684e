"""Decoded rows wait on disk, with a ledger of their packets, until the order of all of them is known."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qcs_embed.host import native
from qcs_embed.model.packet import Mark
from qcs_embed.packetfile import StoredPacket

IN_MEMORY = 1 << 22  # bytes
_OF_PLACE = ("first_row", "skipped_rows", "stamp_row", "seconds", "microseconds", "boot", "stamped", "unpaused", "dial")
LEDGER = np.dtype(
    [
        *native.RESULT.descr,
        *((name, "i8") for name in _OF_PLACE),
        ("run", "i8"),  # of the sensor, from one boot
        ("spooled", "i8"),  # the rows in the spool before this packet's
        ("line", "i8"),
        ("arrival", "i8"),  # microseconds since 1970, or 0
    ]
)


class Spool:
    """For one model."""

    def __init__(self, decoder: native.Decoder) -> None:
        self.decoder, self.model, self._rows = decoder, decoder.model, 0
        self._codes, self._marks = (tempfile.SpooledTemporaryFile(IN_MEMORY) for _ in range(2))  # noqa: SIM115
        self._turns = [np.zeros((1, 2), int)]  # each row at which the dial changes, and its new value
        self._row_bytes = self.model.codec.channels_out * self.model.codec.dtype.itemsize

    def close(self) -> None:
        self._codes.close()
        self._marks.close()

    def decode(self, stored: Sequence[StoredPacket], packets: Iterable[bytes]) -> Iterator[np.ndarray]:
        """Decodes `packets` as one sensor's, and gives their ledger in pieces. `stored` says where each came from."""
        done = 0
        for batch in self.decoder.decode_many(packets, self.decoder.new_stream()):
            ledger = np.zeros(len(batch.results), LEDGER)
            for table in (batch.results, batch.places):
                for name in set(table.dtype.names or ()).intersection(LEDGER.names or ()):
                    ledger[name] = table[name]
            sources = stored[done : done + len(ledger)]
            ledger["line"] = [one.line for one in sources]
            ledger["arrival"] = [round(1e6 * one.arrival) if one.arrival else 0 for one in sources]
            ledger["spooled"] = self._rows + np.cumsum(ledger["rows"], dtype=int) - ledger["rows"]
            with_rows = ledger[ledger["rows"] > 0]
            if len(turns := with_rows[np.diff(with_rows["dial"], prepend=self._turns[-1][-1, 1]) != 0]):
                self._turns.append(np.column_stack([turns["spooled"], turns["dial"]]))
            self._seek(self._rows)
            self._codes.write(batch.samples.data)
            if batch.marks.max(initial=0):  # what is not written reads as 0
                self._marks.write(batch.marks.data)
            self._rows, done = self._rows + len(batch.marks), done + len(ledger)
            yield ledger

    def _seek(self, row: int) -> None:
        self._codes.seek(row * self._row_bytes)
        self._marks.seek(row)

    def codes(self, first: int, count: int) -> np.ndarray:
        self._seek(first)
        codec = self.model.codec
        return np.frombuffer(self._codes.read(count * self._row_bytes), codec.dtype).reshape(-1, codec.channels_out)

    def dials(self, first: int, count: int) -> np.ndarray | None:
        """Of each row. None if the dial was never turned."""
        self._turns = [np.vstack(self._turns)] if self._turns[1:] else self._turns
        rows, dials = self._turns[0].T
        return dials[rows.searchsorted(np.arange(first, first + count), "right") - 1] if len(rows) > 1 else None

    def marks(self, first: int, count: int) -> np.ndarray:
        self._seek(first)
        return np.frombuffer(self._marks.read(count).ljust(count, b"\0"), np.uint8)

    def add_mark(self, first: int, count: int, mark: Mark) -> None:
        marks = self.marks(first, count) | np.uint8(mark)
        self._seek(first)
        self._marks.write(marks.data)
