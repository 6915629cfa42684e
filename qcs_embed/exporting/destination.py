"""Replaces an export in its folder as a whole, and leaves every other file there alone."""

import hashlib
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from qcs_embed.errors import InputError
from qcs_embed.support.files import check_parent

MANIFEST = ".qcs_export.json"  # each file that the export wrote, with its checksum
ENTRIES = ("encoder", "decoder", "firmware", "README.md", "report.html", "report.json", MANIFEST, "model.qcs")


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _written(folder: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict[str, str])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def check_destination(folder: Path, model_file: bytes | None = None) -> None:
    """For use before long work. A model.qcs that is the very model being exported is not in the way."""
    check_parent(folder / MANIFEST)
    written = _written(folder)
    for entry in ENTRIES:
        path, is_file = folder / entry, "." in entry
        same_model = entry == "model.qcs" and path.is_file() and path.read_bytes() == model_file
        foreign = is_file and entry not in (*written, MANIFEST) and not same_model
        if path.is_symlink() or (path.exists() and (foreign or path.is_file() != is_file)):
            raise InputError(f"{path} is in the way, and no export wrote it. Move it, or give another --out.")


def publish(draft: Path, folder: Path) -> list[Path]:
    """Returns the files that someone had changed: those are kept under a new name."""
    check_destination(folder, (draft / "model.qcs").read_bytes())
    files = {path.relative_to(draft).as_posix(): _checksum(path) for path in sorted(draft.rglob("*")) if path.is_file()}
    (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(files)))
    with ExitStack() as undo:
        if not folder.exists():
            folder.mkdir(parents=True)
            undo.callback(folder.rmdir)
        with tempfile.TemporaryDirectory(prefix=".qcs-", dir=folder) as work:
            new, old = Path(work, "new"), Path(work, "old")
            shutil.copytree(draft, new)
            old.mkdir()
            kept = _carry_over(folder, new)
            # All of the old goes before any of the new comes, so the folder never mixes two models.
            moves = [(folder / entry, old / entry) for entry in reversed(ENTRIES)]
            moves += [(new / entry, folder / entry) for entry in ENTRIES]
            with _uninterrupted(), ExitStack() as move_back:
                for source, target in moves:
                    if source.exists():
                        move_back.callback(source.rename(target).rename, source)
                move_back.pop_all()
                undo.pop_all()
    return kept


def _carry_over(folder: Path, new: Path) -> list[Path]:
    """Copies into the new export what the user has put into the old one."""
    written, kept = _written(folder), []
    for path in (path for entry in ENTRIES for path in (folder / entry, *(folder / entry).rglob("*"))):
        relative = path.relative_to(folder).as_posix()
        target = new / relative
        if relative == MANIFEST or not (path.is_symlink() or path.is_file()):
            continue
        checksum = "link" if path.is_symlink() else _checksum(path)
        if checksum == written.get(relative) or (target.is_file() and checksum == _checksum(target)):
            continue
        if target.exists() or relative in written:
            kept.append(folder / f"{relative}.{checksum[:8]}.kept")
            target = (new if "/" in relative else folder) / kept[-1].relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, target, follow_symlinks=False)
    return kept


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C between a rename and the note of how to undo it would leave the folder half moved."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    before = {
        number: signal.signal(number, lambda n, _: caught.append(n)) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
