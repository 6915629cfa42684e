"""Decoded rows as .csv or .npy, with their marks."""

import csv
import io
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from qcs_embed import units
from qcs_embed.errors import InputError
from qcs_embed.host.streams import Rows, values_of
from qcs_embed.model import Model
from qcs_embed.model.packet import Mark
from qcs_embed.recording.blocks import BLOCK_SAMPLES
from qcs_embed.support.files import check_writable, replacing
from qcs_embed.support.tabular import as_text


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".npy"):
        raise InputError(f"Cannot tell the format from the name {path.name}. End --out in .csv or .npy.")
    check_writable(path)


def marks_path(path: Path) -> Path:
    return path.with_suffix(".marks.npy")


def write(model: Model, source: Iterable[Rows], path: Path) -> tuple[int, Counter[Mark]]:
    """Returns the rows, and how many have each mark. Any marks go into a last column, or beside a .npy."""
    check_destination(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    total, marked = 0, Counter[Mark]()
    # Both formats must know what is to come before their first byte, so the rows wait on disk.
    with tempfile.TemporaryFile(dir=path.parent) as codes, tempfile.TemporaryFile(dir=path.parent) as marks:
        for rows in source:
            codes.write(rows.codes.data)
            marks.write(rows.marks.data)
            total += len(rows.marks)
            if rows.marks.any():
                marked += Counter({mark: int(np.count_nonzero(rows.marks & np.uint8(mark))) for mark in Mark})
        spooled = _read_back(codes, marks, model.codec.channels_out)
        with replacing(path) as file:
            if path.suffix.lower() == ".csv":
                _write_csv(model, spooled, file, bool(marked))
            else:
                _write_npy(model, spooled, file, total)
                if marked or marks_path(path).exists():  # Marks of an earlier run must not stand beside new rows.
                    with replacing(marks_path(path)) as beside:
                        _write_header(beside, np.uint8, (total,))
                        beside.writelines(
                            rows.marks.data for rows in _read_back(codes, marks, model.codec.channels_out)
                        )
    return total, marked


def _read_back(codes: BinaryIO, marks: BinaryIO, channels: int) -> Iterator[Rows]:
    codes.seek(0)
    marks.seek(0)
    while block := marks.read(BLOCK_SAMPLES // channels):
        yield Rows(
            np.frombuffer(codes.read(2 * channels * len(block)), np.int16).reshape(-1, channels),
            np.frombuffer(block, np.uint8),
        )


def _write_header(file: BinaryIO, dtype: type, shape: tuple[int, ...]) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})


def _write_npy(model: Model, source: Iterable[Rows], file: BinaryIO, total: int) -> None:
    channels, dtype = model.codec.channels_out, np.float32 if units.is_identity(model.signal.outputs) else np.float64
    _write_header(file, dtype, (total,) if channels == 1 else (total, channels))
    file.writelines(values_of(model, rows, dtype).data for rows in source)


def _write_csv(model: Model, source: Iterable[Rows], file: BinaryIO, with_marks: bool) -> None:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(
        [as_text(title) for title in _titles(model)] + ["mark"] * with_marks
    )
    file.write(header.getvalue().encode())
    line = ",".join(["%.15g"] * model.codec.channels_out + ["%d"] * with_marks) + "\n"
    for rows in source:
        table = np.column_stack([values_of(model, rows), *[rows.marks] * with_marks])
        file.write((line * len(table) % tuple(table.ravel().tolist())).encode())


def _titles(model: Model) -> list[str]:
    signal = model.signal
    suffixes = [f"_{n + 1}" for n in range(signal.rows_per_output)] if signal.front_end else [""]
    return [c.name + suffix + (f" ({c.unit})" if c.unit else "") for suffix in suffixes for c in signal.channels]
