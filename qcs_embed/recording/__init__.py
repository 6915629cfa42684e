"""Recordings, read as people save them. See docs/files.md."""

from typing import TYPE_CHECKING, Any

from qcs_embed.recording.matching import match
from qcs_embed.recording.options import MAX_COLUMNS, MAX_LINE_BYTES, ReadOptions
from qcs_embed.recording.samples import Recording

if TYPE_CHECKING:
    from qcs_embed.recording.reading import read

__all__ = ["MAX_COLUMNS", "MAX_LINE_BYTES", "ReadOptions", "Recording", "match", "read"]


def __getattr__(name: str) -> Any:
    """Reading needs pandas, which the gateway's install leaves out."""
    if name != "read":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from qcs_embed.recording.reading import read

    return read
