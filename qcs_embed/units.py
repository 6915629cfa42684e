"""Between the user's units and the int16 codes that the codec handles."""

from collections.abc import Sequence

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.model import Channel


def is_identity(channels: Sequence[Channel]) -> bool:
    """Whether readings are codes already."""
    return all(channel.scale == 1 and channel.offset == 0 for channel in channels)


def input_range(channel: Channel) -> tuple[float, float]:
    return channel.offset - 32768 * channel.scale, channel.offset + 32767 * channel.scale


def to_codes(channels: Sequence[Channel], values: np.ndarray, first_row: int = 0) -> np.ndarray:
    """(rows, channels) readings to int16. One that does not fit is an error, since clipping would hide it."""
    if values.dtype == np.int16 and is_identity(channels):
        return np.ascontiguousarray(values)
    offset, scale = np.array([(channel.offset, channel.scale) for channel in channels]).T
    codes = np.floor((values - offset) / scale + 0.5)
    outside = ~((codes >= -32768) & (codes <= 32767))
    if outside.any():
        row, column = np.argwhere(outside)[0]
        low, high = input_range(channels[column])
        raise InputError(
            f"Row {first_row + row + 1} of {channels[column].name!r} is {values[row, column]:g}, outside the model's "
            f"range of {low:g} to {high:g}.\nCheck its units, or train on a recording that reaches such values."
        )
    return np.ascontiguousarray(codes, np.int16)


def from_codes(channels: Sequence[Channel], codes: np.ndarray) -> np.ndarray:
    offset, scale = np.array([(channel.offset, channel.scale) for channel in channels]).T
    return offset + scale * codes
