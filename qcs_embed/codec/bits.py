"""Strings of bits, top bit first. Twin of qcs_bit_writer.h and qcs_bit_reader.h."""

from typing import NamedTuple

SIZE_BITS, ESCAPE_SIZE = 5, 31
MOST_PADDING = 14  # bits after a body: the sensor fills its last byte, and so does a gateway that rewrites its header
LONG_NUMBER_BITS = 48  # bits: 8,900 years of rows at 1 kHz


class Malformed(Exception):
    """No encoder writes these bytes."""


class Bits(NamedTuple):
    value: int
    length: int

    def padded(self) -> bytes:
        """With zeros to fill the last byte."""
        return (self.value << -self.length % 8).to_bytes((self.length + 7) // 8)


class BitWriter:
    def __init__(self) -> None:
        self.bits = Bits(0, 0)

    def put_bits(self, value: int, count: int) -> None:
        self.bits = Bits(self.bits.value << count | value, self.bits.length + count)

    def put_flag(self, flag: object) -> bool:
        self.put_bits(1 if flag else 0, 1)
        return bool(flag)

    def put_number(self, value: int) -> None:
        """Its length in bits, then all but its leading one. A long one is spelled out in full."""
        self.put_bits(min(value.bit_length(), ESCAPE_SIZE), SIZE_BITS)
        if value.bit_length() >= ESCAPE_SIZE:
            self.put_bits(value, LONG_NUMBER_BITS)
        elif value:
            count = value.bit_length() - 1
            self.put_bits(value - (1 << count), count)


class BitReader:
    def __init__(self, bits: Bits) -> None:
        self._value, self.left = bits

    @classmethod
    def of(cls, data: bytes) -> "BitReader":
        return cls(Bits(int.from_bytes(data), 8 * len(data)))

    def take_bits(self, count: int) -> int:
        if count > self.left:
            raise Malformed
        self.left -= count
        return self._value >> self.left & ((1 << count) - 1)

    def take_flag(self) -> bool:
        return self.take_bits(1) == 1

    def take_number(self) -> int:
        length = self.take_bits(SIZE_BITS)
        if length == ESCAPE_SIZE:
            return self.take_bits(LONG_NUMBER_BITS)
        return 1 << (length - 1) | self.take_bits(length - 1) if length else 0

    def take_rest(self) -> Bits:
        length = self.left
        return Bits(self.take_bits(length), length)
