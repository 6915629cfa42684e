"""Packets as text: one a line, in hex, then a space and its CRC-32."""

import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from qcs_embed.limits import MAX_PACKET
from qcs_embed.support.files import replacing

LONGEST_LINE = 2 * MAX_PACKET + 64
DAMAGED = b""  # no decoder takes it


def write(packets: Iterable[bytes], path: Path) -> tuple[int, int]:
    """Returns the number of packets, and their bytes."""
    count = size = 0
    with replacing(path) as file:
        for packet in packets:
            file.write(f"{packet.hex()} {zlib.crc32(packet):08x}\n".encode())
            count, size = count + 1, size + len(packet)
    return count, size


def read(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each packet with its line number. Bare hex is read too, but not among lines with checksums: there it is a cut."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = ((number, line.split()) for number, line in enumerate(_bounded_lines(file), 1) if line.strip())
        head = list(islice(lines, 16))
        checked = any(len(fields) == 2 and _parse(fields, True) for _, fields in head)
        for number, fields in chain(head, lines):
            yield number, _parse(fields, checked)


def _bounded_lines(file: TextIO) -> Iterator[str]:
    read_line = partial(file.readline, LONGEST_LINE)
    for line in iter(read_line, ""):
        rest = line
        while len(rest) == LONGEST_LINE and not rest.endswith("\n"):
            line, rest = "too long", read_line()
        yield line


def _parse(fields: list[str], checked: bool) -> bytes:
    try:
        packet = bytes.fromhex(fields[0])
    except ValueError:
        return DAMAGED
    intact = [field.lower() for field in fields[1:]] == [f"{zlib.crc32(packet):08x}"] or (
        len(fields) == 1 and not checked
    )
    return packet if intact else DAMAGED
