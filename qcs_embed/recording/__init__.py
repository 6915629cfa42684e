"""Recordings, read as people save them. See docs/files.md."""

from qcs_embed.recording.matching import match
from qcs_embed.recording.options import MAX_COLUMNS, MAX_LINE_BYTES, ReadOptions
from qcs_embed.recording.reading import read
from qcs_embed.recording.samples import Recording

__all__ = ["MAX_COLUMNS", "MAX_LINE_BYTES", "ReadOptions", "Recording", "match", "read"]
