"""What the readers of all formats share."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType

from qcs_embed.errors import InputError
from qcs_embed.recording.options import ReadOptions
from qcs_embed.support.wording import listed, printable


def extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"reading this format needs another package. Run: pip install {module.partition('.')[0]}"
        ) from error


@contextmanager
def parsing(kind: str, remedy: str = "Check that it is whole, or save it again") -> Iterator[None]:
    """On a damaged file, these libraries raise errors of nearly any type."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"cannot be read as {kind} ({printable(str(error))[:120]}).\n{remedy}.") from error


def main_table(sizes: Mapping[str, int], options: ReadOptions, noun: str) -> str:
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
