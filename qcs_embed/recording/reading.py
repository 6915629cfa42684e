"""Files and folders to one recording."""

import gzip
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from qcs_embed.errors import InputError
from qcs_embed.recording import formats, instruments
from qcs_embed.recording.channels import to_recording
from qcs_embed.recording.libraries import parsing
from qcs_embed.recording.matching import match
from qcs_embed.recording.options import ReadOptions
from qcs_embed.recording.samples import Recording
from qcs_embed.recording.table import Table
from qcs_embed.support.wording import counted, listed

READERS: dict[str, Callable[[Path, ReadOptions], Table]] = {
    ".npy": formats.read_npy,
    ".npz": formats.read_npz,
    ".mat": formats.read_matlab,
    ".hea": instruments.read_wfdb,
    ".parquet": formats.read_parquet,
    ".tdms": instruments.read_tdms,
    ".json": instruments.read_edge_impulse,
    **dict.fromkeys((".edf", ".bdf"), instruments.read_edf),
    **dict.fromkeys((".wav", ".flac"), instruments.read_sound),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), formats.read_workbook),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".log", ".dat", ".lvm"), formats.read_text),
}
NOT_A_RECORDING = re.compile(r"\.|~\$|__MACOSX|readme|licen[cs]e", re.IGNORECASE)


def read(paths: Sequence[Path | str], options: ReadOptions = ReadOptions()) -> Recording:  # noqa: B008 (it is frozen)
    """Read files and folders as one recording, with at least one segment for each file."""
    files = list(dict.fromkeys(file for path in paths for file in _files(Path(path))))
    if not files:
        raise InputError("No recording was given. Name a file or a folder.")
    recordings = {}
    for file in files:
        with _naming(file):
            recordings[file] = to_recording(_table(file, options), options)
    return _join(recordings)


def _table(file: Path, options: ReadOptions) -> Table:
    if file.suffix.lower() == ".gz":
        # Windows cannot delete an array while it is mapped.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            unpacked = Path(folder, f"unpacked{Path(file.stem).suffix}")
            with parsing("a gzip file"), gzip.open(file) as source, unpacked.open("wb") as target:
                shutil.copyfileobj(source, target)
            return _table(unpacked, options)
    reader = READERS.get(file.suffix.lower(), formats.read_text)
    table = reader(file, options)
    if not (skipped := options.skip_rows) or reader in (formats.read_text, formats.read_workbook):  # those skip lines
        return table
    if skipped >= len(table.values):
        raise InputError(f"--skip-rows {skipped} leaves nothing. Give a smaller number.")
    start = table.start + skipped / table.sample_rate if table.start is not None and table.sample_rate else None
    return replace(table, values=table.values[skipped:], start=start, locate=lambda row: table.locate(row + skipped))


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}. Check the path and its permissions.") from error


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        # PhysioNet users name a record by its signal file, or with no suffix.
        header = path.with_suffix(".hea")
        if path.suffix.lower() in ("", ".dat", ".mat") and header.is_file():
            return [header]
        if not path.is_file():
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if _suffix(file) in READERS
        and file.is_file()
        and not any(map(NOT_A_RECORDING.match, file.relative_to(path).parts))
    ]
    if not files:
        raise InputError(f"{path}: the folder holds no recording. Name files, or use one of {' '.join(READERS)}.")
    headers = [file for file in files if file.suffix == ".hea"]
    files = [file for file in files if _suffix(file) != ".json"] or files  # beside recordings, JSON describes them
    return sorted(headers or files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _join(recordings: dict[Path, Recording]) -> Recording:
    first_file = next((file for file, recording in recordings.items() if recording.named), next(iter(recordings)))
    first = recordings[first_file]
    if len(recordings) == 1:
        return first
    sample_rate = next((recording.sample_rate for recording in recordings.values() if recording.sample_rate), None)
    units, parts = first.units, []
    for file, recording in recordings.items():
        with _naming(file):
            if len(recording.names) != len(first.names):
                raise InputError(
                    f"it has {counted(len(recording.names), 'channel')}, and {first_file} has {len(first.names)}. "
                    "Choose the same ones with --columns, or leave a file out."
                )
            names = first.names if first.named else None
            part = match(recording, names, len(first.names), sample_rate, owner="an earlier file")
            for name, ours, theirs in zip(first.names, part.units, units, strict=True):
                if ours and theirs and ours != theirs:
                    raise InputError(f"{name} is in {ours} here and in {theirs} in an earlier file. Convert one.")
        units = tuple(known or new for known, new in zip(units, part.units, strict=True))
        parts.append(part)

    sources: dict[str, list[str]] = {}
    for file, part in zip(recordings, parts, strict=True):
        for note in part.notes:
            sources.setdefault(note, []).append(file.name)
    notes = [note if len(files) == len(parts) else f"{listed(files, 2)}: {note}" for note, files in sources.items()]
    segments = tuple(segment for part in parts for segment in part.segments)
    dated = any(part.dated for part in parts)
    starts = tuple(start if part.dated == dated else None for part in parts for start in part.starts)
    return Recording(
        segments, first.names, units, first.named, sample_rate, starts, dated, (f"{len(parts)} files", *notes)
    )
