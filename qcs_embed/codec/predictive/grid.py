"""Channels whose codes sit on a coarse grid, such as ADC counts that were scaled and printed. Twin of
qcs_predictive_grid.h."""

import numpy as np

from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.stage import Stage

FRACTION_BITS = 30
RECIPROCAL_BITS = 31
WIDEST_SPACING = 1 << 14


class Grid(Stage, frozen=True, tag="grid"):
    """Point n of a channel is the code origin + n × whole + ((n × fraction + phase) >> 30).

    The predictor works on points. A code that is on no point is sent as its nearest point and a remainder.
    Arrays are (channels,) int32.
    """

    whole: np.ndarray  # 1 where a channel has no grid, and its points are its codes
    fraction: np.ndarray
    origin: np.ndarray
    phase: np.ndarray
    odds: np.ndarray  # a code is off the grid once in 2**odds times

    @property
    def reciprocal(self) -> np.ndarray:
        spacing = (self.whole.astype(np.int64) << FRACTION_BITS) + self.fraction
        return ((1 << FRACTION_BITS + RECIPROCAL_BITS) + spacing // 2) // spacing

    def check_shape(self, channels: int) -> None:
        need_array(self.whole, "int32", (channels,), "grid", 1, WIDEST_SPACING)
        for part in self.fraction, self.phase:
            need_array(part, "int32", (channels,), "grid", 0, (1 << FRACTION_BITS) - 1)
        need_array(self.origin, "int32", (channels,), "grid", 0, WIDEST_SPACING)
        need_array(self.odds, "int32", (channels,), "grid", 1, 15)
        need(not (self.fraction | self.origin)[self.whole == 1].any(), "grid")

    def points(self, codes: np.ndarray) -> np.ndarray:
        """(..., channels) codes to the points nearest them."""
        return (
            (codes.astype(np.int64) - self.origin) * self.reciprocal + (1 << RECIPROCAL_BITS - 1)
        ) >> RECIPROCAL_BITS

    def codes(self, points: np.ndarray) -> np.ndarray:
        return self.origin + points * self.whole + ((points * self.fraction + self.phase) >> FRACTION_BITS)
