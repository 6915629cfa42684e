"""A range coder with 15-bit probabilities. Twin of qcs_range_writer.h and qcs_range_reader.h.

The low end of the interval is one long integer here, so carries need no code.
"""

from dataclasses import dataclass

TOTAL = 1 << 15
SMALLEST_RANGE = 1 << 24


class Malformed(Exception):
    """No encoder writes these bytes."""


@dataclass
class RangeWriter:
    low: int = 0
    range: int = 2**32 - 1
    length: int = 0

    def put(self, start: int, size: int) -> None:
        unit = self.range >> 15
        self.low, self.range = self.low + unit * start, unit * size
        while self.range < SMALLEST_RANGE:
            self.low, self.range, self.length = self.low << 8, self.range << 8, self.length + 1

    def put_bits(self, value: int, count: int) -> None:
        self.put(value << (15 - count), TOTAL >> count)

    def put_rare(self, happened: bool, odds: int) -> None:
        """A flag that is set once in 2**odds times."""
        rare = TOTAL >> odds
        self.put(TOTAL - rare, rare) if happened else self.put(0, TOTAL - rare)

    def finish(self) -> bytes:
        """The reader pads with zeros, so one more byte is always enough, and sometimes none."""
        whole = -(-self.low >> 32)
        if self.length and whole << 32 < self.low + self.range:
            return whole.to_bytes(self.length)
        return (-(-self.low >> 24)).to_bytes(self.length + 1)


class RangeReader:
    def __init__(self, data: bytes) -> None:
        self.data, self.length = data, 0
        self.offset, self.range = int.from_bytes(data[:4].ljust(4, b"\0")), 2**32 - 1

    def peek(self) -> int:
        slot = self.offset // (self.range >> 15)
        if slot >= TOTAL:
            raise Malformed
        return slot

    def take(self, start: int, size: int) -> None:
        unit = self.range >> 15
        self.offset, self.range = self.offset - unit * start, unit * size
        while self.range < SMALLEST_RANGE:
            byte = int.from_bytes(self.data[self.length + 4 : self.length + 5])
            self.offset, self.range, self.length = self.offset << 8 | byte, self.range << 8, self.length + 1
        if self.length > len(self.data):
            raise Malformed

    def take_bits(self, count: int) -> int:
        value = self.peek() >> (15 - count)
        self.take(value << (15 - count), TOTAL >> count)
        return value

    def take_rare(self, odds: int) -> bool:
        rare = TOTAL >> odds
        happened = self.peek() >= TOTAL - rare
        self.take(TOTAL - rare, rare) if happened else self.take(0, TOTAL - rare)
        return happened

    def finish(self) -> None:
        if len(self.data) > self.length + 1:
            raise Malformed
