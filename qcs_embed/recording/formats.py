"""One reader for each kind of file. Each imports its library when called, so that no format pays for another."""

import csv
import importlib
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.recording.channels import find_columns
from qcs_embed.recording.options import MAX_COLUMNS, MAX_LINE_BYTES, ReadOptions, check_width
from qcs_embed.recording.samples import as_matrix
from qcs_embed.recording.table import Table, name_columns
from qcs_embed.support.wording import listed, printable

SMALL_FILE_BYTES = 1 << 16  # loaded outright: each map holds a file open, and a folder may have thousands
RATE_VARIABLE = re.compile(r"(.*\.)?(fs|sr|sfreq|s?rate|(sampl(e|ing)|samp)_?(rate|freq(uency)?))(_?hz)?", re.I)
WAV_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}


def read_text(path: Path, options: ReadOptions) -> Table:
    from ftfy import guess_bytes

    from qcs_embed.recording.text import parse

    _check_line_lengths(path)
    text, _ = guess_bytes(path.read_bytes())
    return parse(text, options)


def read_workbook(path: Path, options: ReadOptions) -> Table:
    from qcs_embed.recording.text import parse

    calamine = _extra("python_calamine")
    with _parsing("a workbook"), calamine.CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    sizes = {name: sum(str(cell)[-1:].isdigit() for row in rows for cell in row) for name, rows in sheets.items()}
    name = _main_table(sizes, options, "sheet")
    # A sheet has the titles, units rows and footers of a text file, so it is read as one.
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_cell_text, row) for row in sheets[name])
    table = parse(text.getvalue(), options, line_word="row")
    return replace(table, notes=[f"sheet {printable(name)}", *table.notes]) if len(sheets) > 1 else table


def read_npy(path: Path, options: ReadOptions) -> Table:
    with _parsing("a NumPy array of numbers"):
        mapped = np.lib.format.open_memmap(path, mode="r")
    array = np.array(mapped) if mapped.nbytes < SMALL_FILE_BYTES else mapped
    if fields := array.dtype.names:
        raise InputError(f"the array has fields ({listed(fields)}). Save them with numpy.savez, or as one matrix.")
    values, notes = _upright(array, options)
    return Table(values, name_columns([""] * values.shape[1]), notes=notes)


def read_npz(path: Path, options: ReadOptions) -> Table:
    with _parsing("a NumPy archive of numbers"), np.load(path, allow_pickle=False) as archive:
        variables = dict(archive)
    return _from_variables(variables, options)


def read_matlab(path: Path, options: ReadOptions) -> Table:
    from scipy.io import loadmat

    with _parsing("a MATLAB file", "Save it with save(..., '-v7')"):
        variables = loadmat(path, simplify_cells=True)
    return _from_variables(variables, options)


def read_sound(path: Path, options: ReadOptions) -> Table:
    import soundfile

    with _parsing("a sound file"), soundfile.SoundFile(path) as sound:
        check_width(sound.channels)
        values = sound.read(dtype="int32" if sound.subtype in WAV_BITS else "float64", always_2d=True)
        if sound.subtype in WAV_BITS:
            values >>= 32 - WAV_BITS[sound.subtype]  # the library scales counts up to fill 32 bits
        return Table(as_matrix(values), name_columns([""] * sound.channels), float(sound.samplerate))


def read_wfdb(path: Path, options: ReadOptions) -> Table:
    wfdb = _extra("wfdb")
    with _parsing("a WFDB record", "Check that its signal files are whole and lie beside it"):
        # The other layout would average a fast channel down to the frame rate.
        record = wfdb.read_record(path.absolute(), layout="expanded")
    about, signals = record.metadata, record.signals
    check_width(about.n_signals)
    columns = name_columns([each.name or "" for each in about.signals], [each.units for each in about.signals])
    rates = [float(about.fs * samples) for samples in signals.samples_per_frame]
    chosen = find_columns(columns, options.columns) if options.columns else columns
    if len({rates[column.number - 1] for column in chosen}) > 1:
        known = listed(f"{column.label} {rates[column.number - 1]:g} Hz" for column in chosen)
        raise InputError(f"the channels differ in rate ({known}). Choose some of one rate with --columns.")
    first = chosen[0].number - 1
    unused = np.full(len(signals.values[first]), np.nan)
    values = [each if rate == rates[first] else unused for each, rate in zip(signals.values, rates, strict=True)]
    return Table(as_matrix(np.column_stack(values)), columns, rates[first])


def _extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"reading this format needs another package. Run: pip install {module}") from error


@contextmanager
def _parsing(kind: str, remedy: str = "Check that it is whole, or save it again") -> Iterator[None]:
    """On a damaged file, these libraries raise errors of nearly any type."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"cannot be read as {kind} ({printable(str(error))[:120]}).\n{remedy}.") from error


def _check_line_lengths(path: Path) -> None:
    """Holds one line's worth at a time, so that a huge file of another kind is refused at once."""
    with path.open("rb") as file:
        while len(block := file.read(MAX_LINE_BYTES + 1)) > MAX_LINE_BYTES:
            end = max(block.rfind(b"\n"), block.rfind(b"\r"))
            if end < 0:
                raise InputError(
                    f"the line at byte {file.tell() - len(block):,} is longer than the limit of "
                    f"{MAX_LINE_BYTES:,} bytes. Save text with a line for each instant."
                )
            file.seek(end + 1 - len(block), io.SEEK_CUR)


def _cell_text(cell: object) -> str:
    # Exponents keep a true number from looking like a group of thousands.
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else np.format_float_scientific(cell)
    return printable(str(cell))


def _upright(array: np.ndarray, options: ReadOptions) -> tuple[np.ndarray, list[str]]:
    """The array with a column for each channel, and a note if that took turning it."""
    values = as_matrix(array)
    rows, columns = values.shape
    lies_flat = columns > rows and (columns > MAX_COLUMNS or columns > 10 * rows)
    turn = array.ndim == 2 and (lies_flat if options.transpose is None else options.transpose)
    check_width(rows if turn else columns)
    if not turn:
        return values, []
    return values.T, [] if options.transpose else [f"shape {values.shape} transposed (--no-transpose keeps it)"]


def _main_table(sizes: Mapping[str, int], options: ReadOptions, noun: str) -> str:
    """The one the user named, or the one far larger than the rest."""
    if options.table is not None:
        if options.table not in sizes:
            raise InputError(f"there is no {noun} {options.table!r}. Give --table one of: {listed(sizes)}.")
        return options.table
    largest = max(sizes.values(), default=0)
    if not largest:
        raise InputError(f"no {noun} holds a series of numbers. Check that this is the right file.")
    rivals = [name for name, size in sizes.items() if 4 * size > largest]
    if len(rivals) > 1:
        raise InputError(f"several {noun}s could be the recording: {listed(rivals)}. Choose one with --table.")
    return rivals[0]


def _numeric(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, dict):  # a struct
            yield from _numeric(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "biuf" and np.size(value):
            yield prefix + name, np.squeeze(value)


def _from_variables(variables: Mapping[str, Any], options: ReadOptions) -> Table:
    """One matrix, or vectors of one length, with any time vector and sample rate saved beside them."""
    numeric = dict(_numeric(variables))
    rates = [float(value) for name, value in numeric.items() if value.ndim == 0 and RATE_VARIABLE.fullmatch(name)]
    arrays = {name: value for name, value in numeric.items() if value.ndim in (1, 2)}
    matrix_lengths = {length for value in arrays.values() if value.ndim == 2 for length in value.shape}
    # Vectors go with a matrix of their length, or else with each other: one candidate stands for them all.
    vectors = {len(value): name for name, value in reversed(arrays.items()) if value.ndim == 1}
    sizes = {
        name: max(value.shape)
        for name, value in arrays.items()
        if options.table or value.ndim == 2 or (vectors[len(value)] == name and len(value) not in matrix_lengths)
    }
    main = _main_table(sizes, options, "variable")
    values, notes = _upright(arrays[main], options)

    parts = {}
    for name, value in arrays.items():
        if name == main and value.ndim == 2:
            parts[name] = values, [""] * values.shape[1]
        elif value.shape == (len(values),) and (
            name == main or (not options.table and arrays[main].ndim == 1) or (np.diff(value) > 0).all()
        ):
            parts[name] = as_matrix(value), [name]
    if unused := [printable(name) for name in arrays if name not in parts]:
        notes.append(f"variables left out: {listed(unused)}")
    titles = [title for _, part_titles in parts.values() for title in part_titles]
    check_width(len(titles))
    sample_rate = next((rate for rate in rates if 0 < rate < np.inf), None)
    # A lone variable's name says nothing about the channel, and often differs from file to file.
    columns = name_columns(titles if len(parts) > 1 else [""] * len(titles))
    return Table(np.hstack([part for part, _ in parts.values()]), columns, sample_rate, notes, len(parts) > 1)
