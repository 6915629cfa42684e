"""Writing so that a crash, a full disk or Ctrl-C leaves the old file or the new one, never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from qcs_embed.errors import InputError


def check_writable(path: Path) -> None:
    """For use before long work, so that a bad --out does not waste it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    check_parent(path)


def check_parent(path: Path) -> None:
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Give another --out.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    check_writable(path)
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Give another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
