"""The look-back chain on the gateway. Twin of qcs_look_reader.h."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from qcs_embed.codec.bits import Malformed
from qcs_embed.codec.look_back import past as shared
from qcs_embed.codec.look_back.constants import Parts, edges
from qcs_embed.codec.look_back.past import CHAINED, DROP, FAR, KEEP, LARGE_SIZE, NEAR, Past, saturate
from qcs_embed.codec.rangecoder import TOTAL, RangeReader

LONGEST_GOLOMB = 17  # bits after the leading one
LARGEST_INDEX, LARGEST_CORRECTION = 32767, 65535


def _take_symbol(reader: RangeReader, table: Sequence[int]) -> int:
    symbol = bisect_right(table, reader.peek()) - 1
    if symbol == len(table) - 1:
        raise Malformed
    reader.take(table[symbol], table[symbol + 1] - table[symbol])
    return symbol


def _take_golomb(reader: RangeReader, order: int) -> int:
    count, value = order, 1
    while not reader.take_bits(1):
        count += 1
        if count > LONGEST_GOLOMB:
            raise Malformed
    for _ in range(count):
        value = 2 * value + reader.take_bits(1)
    return value - (1 << order)


def _unfold(number: int) -> int:
    return (number + 1) // 2 if number % 2 else -number // 2


class Reader:
    history = None  # windows do not overlap

    def __init__(self, parts: Parts) -> None:
        self._parts, self._past = parts, Past(parts)
        tables = parts.matching.move_slots, parts.matching.distance_slots, parts.classes.size_slots
        self._move_edges, self._distance_edges, self._size_edges = (edges(slots).tolist() for slots in tables)

    def read(self, reader: RangeReader, context: int, gives_rows: bool) -> np.ndarray:
        self._take_opening(reader, context)
        past, beside, windows = self._past, None, []
        lag = self._take_lag(reader) if context else 0
        for channel in range(self._parts.channels):
            block = past.predict(channel, lag, beside)
            past.weigh_classes(channel, lag, block, beside)
            block.class_ = _take_symbol(reader, block.class_edges)
            tables = self._parts.classes.vector_tables[past.vectors(block.class_)]
            block.indices = [self._take_index(reader, table, LARGEST_INDEX) for table in tables]
            past.restore(block)
            windows.append(self._corrected(reader, channel, past.synthesise(channel, block)))
            past.remember(channel, lag, block, beside, windows[-1])
            beside = block
        past.advance(lag)
        return np.stack(windows, 1).astype(np.int16)

    def skip(self) -> None:
        pass

    def _take_opening(self, reader: RangeReader, context: int) -> None:
        if not context:
            self._past = Past(self._parts)
        for channel in range(self._parts.channels):
            if self._parts.steps.level_exponent is not None and reader.take_rare(shared.NOTCH_ODDS):
                self._past.notches[channel] = reader.take_bits(shared.NOTCH_BITS)
            if not context:
                self._past.begin(channel, _unfold(_take_golomb(reader, shared.LEVEL_ORDER)))

    def _take_lag(self, reader: RangeReader) -> int:
        past, choices, lag = self._past, self._past.lag_choices(), 0
        move = _take_symbol(reader, self._move_edges[choices.context])
        if move in (KEEP, DROP):
            return past.lag if move == KEEP else 0
        if move == FAR:
            slots = TOTAL // (choices.longest - past.hop + 1)
            place = reader.peek() // slots
            reader.take(place * slots, slots)
            lag = past.hop + place
        elif move in (NEAR, CHAINED) and (base := choices.bases[move - NEAR]):
            octave = _take_symbol(reader, self._distance_edges[move - NEAR])
            number = (1 << octave) + reader.take_bits(octave)
            lag = base + _unfold(number if base == past.lag else number - 1)
        if not past.hop <= lag <= choices.longest:
            raise Malformed
        return lag

    def _take_index(self, reader: RangeReader, table: int, largest: int) -> int:
        size = _take_symbol(reader, self._size_edges[table])
        if size == LARGE_SIZE:
            size += _take_golomb(reader, 0)
        if size > largest:
            raise Malformed
        return -size if size and reader.take_bits(1) else size

    def _corrected(self, reader: RangeReader, channel: int, window: np.ndarray) -> np.ndarray:
        if not reader.take_rare(self._parts.steps.guard_odds):
            return window
        table = reader.take_bits(shared.SIZE_TABLE_BITS)
        indices = np.array([self._take_index(reader, table, LARGEST_CORRECTION) for _ in window])
        return saturate(window + self._past.correction_step(channel) * indices)
