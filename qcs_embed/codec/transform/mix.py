"""A rotation of the channels' coefficients. Twin of qcs_mix.h."""

import numpy as np

from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.stage import Stage
from qcs_embed.codec.transform.fixed_point import times


def _product(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = np.zeros_like(values)
    for channel, column in enumerate(matrix.T):
        result += times(values[..., channel, None, :] << 1, column[:, None])
    return result


class Mix(Stage, tag="mix", frozen=True):
    """Slow and fast parts of a signal have other sources, so each range of coefficients has its own matrix.

    It works in steps, not in codes: channels whose steps differ widely keep their own errors.
    """

    ends: tuple[int, ...]  # of each range
    matrices: np.ndarray  # int16 (ranges, components, channels), in Q15

    def describe(self) -> str:
        return "mixed channels"

    def check(self, channels: int, hop: int) -> None:
        need(self.ends and self.ends[-1] == hop and (np.diff((0, *self.ends)) > 0).all(), "ranges of the mix")
        need_array(self.matrices, "int16", (len(self.ends), channels, channels), "mix")

    def _apply(self, matrices: np.ndarray, values: np.ndarray) -> np.ndarray:
        ranges = np.split(values, self.ends[:-1], -1)
        return np.concatenate([_product(matrix, part) for matrix, part in zip(matrices, ranges, strict=True)], -1)

    def forward(self, coefficients: np.ndarray) -> np.ndarray:
        """Of (..., channels, hop)."""
        return self._apply(self.matrices, coefficients)

    def inverse(self, components: np.ndarray) -> np.ndarray:
        return self._apply(self.matrices.swapaxes(1, 2), components)
