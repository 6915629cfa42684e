"""What both ends agree on about packets. Twin of firmware/common/qcs_format.h and qcs_api.h."""

from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.limits import MAX_PACKET, MIN_PACKET
from qcs_embed.model import Codec

HEADER_BYTES = 3
TAG_BITS = 10
LONG = 1 << 13  # the packet ends in a part byte
POSITIONS = 1 << 13
FIRST_LAP = 4  # positions below this occur only at the start of a stream
LONGEST_GAP = 7168  # frames; anything further ahead is more likely a packet from the past
LAST_PART, ENDS_STREAM, PART_NUMBERS = 0x80, 0x40, 64
RECENT_PACKETS = 8


class Status(IntEnum):
    OK = 0
    SIZE = -1
    MODEL = -2
    PACKET = -3


class Event(IntFlag):
    START = 1
    END = 2
    GAP = 4
    JUMP = 8
    REBOOT = 16
    DUPLICATE = 32
    PART_LOST = 64


class Mark(IntFlag):
    """What to know about one decoded row."""

    FLAGGED = 1  # fixed rate: the sensor saw that this window decodes badly
    UNSURE = 2  # a neighbour that it overlaps was lost
    LOST = 4  # only in files: a placeholder for a row that never arrived


class Decoded(NamedTuple):
    """What one packet gave. Unless the status is OK, it gave nothing."""

    samples: np.ndarray  # (rows, channels) int16 codes
    marks: np.ndarray  # (rows,) uint8 Mark
    status: Status
    events: Event
    lost_rows: int  # rows missing just before these


def tag_of(packet: bytes) -> int | None:
    return int.from_bytes(packet[:2]) >> (16 - TAG_BITS) if len(packet) >= HEADER_BYTES else None


def advance(position: int, frames: int) -> int:
    position += frames
    return position if position < POSITIONS else position - (POSITIONS - FIRST_LAP)


def next_part(number: int) -> int:
    return number % (PART_NUMBERS - 1) + 1


def max_frames(codec: Codec) -> int:
    return 1024 if codec.entropy else 256


def max_frame_bytes(codec: Codec) -> int:
    """The longest body that one frame can need, with all that ends it."""
    if codec.entropy:
        # An escaped symbol takes just over 33 bits.
        return ((codec.latents + codec.frame_in) * 34 + codec.channels_in * 4) // 8 + 10
    return codec.window_bits // 8 + 3


def frames_per_packet(codec: Codec, size: int, max_delay: int | None) -> int:
    """Checks a user's packet size and cap on rows, and gives the cap in frames."""
    if not MIN_PACKET <= size <= MAX_PACKET:
        raise InputError(f"--packet {size} is out of range. Give {MIN_PACKET} to {MAX_PACKET} bytes.")
    if max_delay is not None and max_delay < codec.hop:
        raise InputError(f"--max-delay {max_delay} is less than one window. Give at least {codec.hop} rows.")
    return min(max_frames(codec), max_delay // codec.hop) if max_delay else max_frames(codec)
