"""Keeps each sample within its bound. Twin of qcs_corrections.h.

The sensor runs the inverse, and lists the samples that miss: for each, the gap from the last one, signed as the
error is, and how far the error passes the bound. A gap of 0 ends the list.
"""

from typing import Any, NamedTuple

import numpy as np

from qcs_embed.codec.arithmetic import bit_length
from qcs_embed.codec.bits import Malformed
from qcs_embed.codec.checks import need_array
from qcs_embed.codec.rangecoder import RangeReader, RangeWriter
from qcs_embed.codec.stage import Stage
from qcs_embed.codec.transform import numbers

LARGEST_BOUND = 2**29
# Misses come in clusters, so each number's table depends on the one before: on how many of these it passes.
GAP_LIMITS, EXCESS_LIMITS = (0, 2, 32), (0, 3)
TABLES = len(GAP_LIMITS) + len(EXCESS_LIMITS) + 2


def _gap_table(last_gap: Any) -> Any:
    return np.searchsorted(GAP_LIMITS, np.abs(last_gap))


def _excess_table(last_excess: Any) -> Any:
    return len(GAP_LIMITS) + 1 + np.searchsorted(EXCESS_LIMITS, np.int64(last_excess) % 2**32)


class Corrections(NamedTuple):
    """The numbers that are sent, in order."""

    frames: np.ndarray
    tables: np.ndarray
    values: np.ndarray
    sign_odds: np.ndarray


class SparseGuard(Stage, tag="sparse_guard", frozen=True):
    bound: np.ndarray  # int32 (channels,), in codes
    edges: np.ndarray  # the tables for gaps, and then for excesses

    def check(self, channels: int) -> None:
        need_array(self.bound, "int32", (channels,), "error bound", 0, LARGEST_BOUND)
        numbers.check_tables(self.edges, TABLES, "tables of the guard")

    @property
    def shifts(self) -> np.ndarray:
        """An excess counts in the largest power of two that the bound leaves room for."""
        return bit_length(2 * self.bound + 1) - 1

    @property
    def least_corrections(self) -> np.ndarray:
        """For an excess of 0. Most misses are narrow, so this aims at the low end of its range."""
        units = 1 << self.shifts
        return self.bound + 1 + np.maximum(units - 1 - self.bound, units >> 2)

    def corrections(self, errors: np.ndarray) -> Corrections:
        """From int64 errors, (frames, channels, hop)."""
        beyond = (np.abs(errors) - self.bound[:, None] - 1 >> self.shifts[:, None]).reshape(len(errors), -1)
        # One more sample, with a sign of 0, ends each frame's list.
        beyond, signs = (np.pad(values.reshape(beyond.shape), [(0, 0), (0, 1)]) for values in (beyond, np.sign(errors)))
        frames, places = np.nonzero(beyond >= 0)
        goes_on = np.diff(frames, prepend=-1) == 0
        gaps = signs[frames, places] * (places - np.where(goes_on, np.roll(places, 1), -1))
        excesses = beyond[frames, places].astype(np.int32)
        last_gaps, last_excesses = (np.where(goes_on, np.roll(values, 1), 0) for values in (gaps, excesses))
        sent = np.column_stack([np.ones(len(gaps), bool), gaps != 0])
        tables, values = (
            np.column_stack([_gap_table(last_gaps), _excess_table(last_excesses)]),
            np.column_stack([gaps, excesses]),
        )
        columns = np.broadcast_arrays(frames[:, None], tables, values, np.array([numbers.EVEN, numbers.UNSIGNED]))
        return Corrections(*(column[sent] for column in columns))

    def corrected(self, errors: np.ndarray) -> np.ndarray:
        """The errors that remain."""
        bound, shifts, least = (values[:, None] for values in (self.bound, self.shifts, self.least_corrections))
        sizes = (np.abs(errors) - bound - 1 >> shifts << shifts) + least
        return np.where(np.abs(errors) > bound, errors - np.sign(errors) * sizes, errors)

    def write(self, writer: RangeWriter, errors: np.ndarray) -> None:
        edges = self.edges.tolist()
        for _, table, value, odds in np.column_stack(self.corrections(errors[None])).tolist():
            numbers.put(writer, edges[table], value, odds)

    def read(self, reader: RangeReader, hop: int) -> np.ndarray:
        """int64 (channels, hop): what to add to the estimate."""
        edges, shifts, least = self.edges.tolist(), self.shifts.tolist(), self.least_corrections.tolist()
        result, place, gap, excess = np.zeros((len(self.bound), hop), np.int64), -1, 0, 0
        while gap := numbers.take(reader, edges[_gap_table(gap)]):
            place += abs(gap)
            if place >= result.size:
                raise Malformed
            excess = numbers.take(reader, edges[_excess_table(excess)], numbers.UNSIGNED)
            channel, row = divmod(place, hop)
            size = (excess % 2**32 << shifts[channel]) + least[channel]
            result[channel, row] = size if gap > 0 else -size
        return result
