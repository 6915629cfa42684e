"""Indices to range-coder symbols, and back. Twin of the same in qcs_predictive_writer.h and qcs_predictive_reader.h."""

import numpy as np

from qcs_embed.codec.bits import Malformed
from qcs_embed.codec.predictive.entropy import (
    ESCAPE,
    LENGTH_BITS,
    SYMBOL_BITS,
    SYMBOL_STARTS,
    symbol_of,
    table_for,
)
from qcs_embed.codec.rangecoder import RangeReader, RangeWriter

MOST_BITS_AT_ONCE = 12  # the coder takes 15, but would round away more of its range


def put_low_bits(writer: RangeWriter, value: int, count: int) -> None:
    """The low `count` bits of the value, the highest first."""
    while count:
        part = min(count, MOST_BITS_AT_ONCE)
        count -= part
        writer.put_bits(value >> count & (1 << part) - 1, part)


def take_low_bits(reader: RangeReader, count: int) -> int:
    value = 0
    while count:
        part = min(count, MOST_BITS_AT_ONCE)
        count -= part
        value = value << part | reader.take_bits(part)
    return value


def put_number(writer: RangeWriter, number: int) -> None:
    writer.put_bits(number.bit_length(), LENGTH_BITS)
    put_low_bits(writer, number, max(number.bit_length() - 1, 0))


def take_number(reader: RangeReader, most_bits: int) -> int:
    length = reader.take_bits(LENGTH_BITS)
    if length > most_bits:
        raise Malformed
    return 1 << length - 1 | take_low_bits(reader, length - 1) if length else 0


def put_folded(writer: RangeWriter, tables: np.ndarray, scale: np.ndarray, folded: int) -> None:
    number, raw_bits = table_for(scale)
    symbol, starts = int(symbol_of(np.asarray(folded), raw_bits)), tables[number].tolist()
    writer.put(starts[symbol], starts[symbol + 1] - starts[symbol])
    if symbol == ESCAPE:
        put_number(writer, folded)
    else:
        put_low_bits(
            writer, folded, int(raw_bits + SYMBOL_BITS[symbol])
        )  # a symbol's range starts at a multiple of its size


def take_folded(reader: RangeReader, tables: np.ndarray, scale: np.ndarray, most_bits: int) -> int:
    number, raw_bits = table_for(scale)
    symbol, starts = int(tables[number].searchsorted(reader.peek(), "right")) - 1, tables[number].tolist()
    if symbol > ESCAPE:
        raise Malformed
    reader.take(starts[symbol], starts[symbol + 1] - starts[symbol])
    if symbol == ESCAPE:
        return take_number(reader, most_bits)
    return int(SYMBOL_STARTS[symbol] << raw_bits) + take_low_bits(reader, int(raw_bits + SYMBOL_BITS[symbol]))
