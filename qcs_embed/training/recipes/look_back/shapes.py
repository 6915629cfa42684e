"""The axes of a window, and the sizes that follow from them and from the budget."""

from typing import NamedTuple

import numpy as np

from qcs_embed.codec.look_back import stages
from qcs_embed.codec.look_back.past import TAPS
from qcs_embed.codec.look_back.stages import GROUP, Layout
from qcs_embed.training.candidates import Allowance

WORTH_CODING = 0.4  # squared steps: a smaller coefficient is sent as 0, even on an axis that is kept
DROPPED_SHARE = 0.006  # of the wanted error: what the axes that are left out could have saved
MOST_DROPPED = 0.8  # of the wanted error: if the axes that fit leave out more, the shape cannot serve
POOLING_SHARE = 0.15  # of the wanted error: what pooling may hide from the predictors
FEWEST_POOLED = 4  # values of the lead
HEADROOM, RANGE_QUANTILE = 3, 0.999  # coefficients this many times the nearly largest must still fit int16
MOST_AXES = 40  # more take too many cycles
MOST_VECTORS, FEWEST_VECTORS = 240, 48
USUAL_REACH, USUAL_WINDOWS, USUAL_CYCLES = 1536, 24, 600  # a longer reach pays only with more cycles to search it
FEWEST_WINDOWS = 4

# Estimates for a Cortex-M4. The recipe corrects them from a build.
FIXED_FLASH, VECTOR_FLASH, FIXED_RAM = 37_500, 12, 1_700


class Shape(NamedTuple):
    layout: Layout
    axes: np.ndarray  # (count, hop), orthonormal
    precision: int
    pooling: int
    reach: int
    most_vectors: int
    varied: bool = False  # the axes also hold the data at other speeds and shapes, so training may vary it

    @property
    def vector_flash(self) -> int:
        """A basis vector is stored twice: for the kernels, and in rows."""
        return 4 * len(self.axes) + VECTOR_FLASH

    @property
    def window_ram(self) -> int:
        """For each channel and each window of the reach."""
        return 2 * (self.layout.hop + TAPS + 2)

    def shrunk(self, flash: float, ram: float, channels: int) -> "Shape | None":
        """With at least so many bytes less of each, if that leaves enough. Negative numbers change nothing."""
        vectors = self.most_vectors - GROUP * int(np.ceil(max(flash, 0) / self.vector_flash / GROUP))
        windows = self.reach // self.layout.hop - int(np.ceil(max(ram, 0) / self.window_ram / channels))
        if vectors < FEWEST_VECTORS or windows < FEWEST_WINDOWS:
            return None
        return self._replace(reach=windows * self.layout.hop, most_vectors=vectors)


def plan(windows: np.ndarray, error: float, channels: int, packet: int, budget: Allowance) -> Shape | None:
    """`windows` are (count, hop) in steps, each less the row before it. `error` is the wanted one, in squared steps."""
    hop = windows.shape[1]
    scatter = windows.T @ windows / len(windows)
    # The level is noisy when decoded, so a constant must lie within the axes even if the data could do without.
    axes = np.linalg.eigh(scatter + np.trace(scatter) / hop)[1].T[::-1]
    squares = np.square(windows @ axes.T)
    beyond = np.cumsum(np.maximum(squares - WORTH_CODING, 0).mean(0)[::-1])[::-1]
    count = min(GROUP * int((beyond[::GROUP] > DROPPED_SHARE * error * hop).sum()), MOST_AXES) or GROUP
    largest = np.sqrt(np.quantile(squares.max(1), RANGE_QUANTILE))
    precisions = [one for one in stages.PRECISIONS if HEADROOM * largest * 2**one < 2**15] or [min(stages.PRECISIONS)]
    if squares[:, count:].sum(1).mean() > MOST_DROPPED * error * hop or largest * 2 ** precisions[0] >= 2**15:
        return None

    layout, axes = Layout(hop), axes[:count]
    poolings = (one for one in range(stages.MOST_POOLING, 0, -1) if layout.lead >> one >= FEWEST_POOLED)
    pooling = next((one for one in poolings if _hidden(scatter, axes, one) < POOLING_SHARE * error * hop), 0)
    reach = max(USUAL_REACH, USUAL_WINDOWS * hop) * max(1, round(budget.cycles / USUAL_CYCLES))
    shape = Shape(layout, axes, precisions[-1], pooling, min(reach, stages.LONGEST_REACH), MOST_VECTORS)
    flash = FIXED_FLASH + 2 * count * (2 * hop + sum(layout.predictor_inputs(pooling)))
    ram = FIXED_RAM + packet + 6 * hop + channels * (10 * hop + 14 * count + 250)
    flash += shape.most_vectors * shape.vector_flash
    ram += channels * shape.reach // hop * shape.window_ram
    return shape.shrunk(flash - budget.flash, ram - budget.ram, channels)


def _hidden(scatter: np.ndarray, axes: np.ndarray, pooling: int) -> float:
    """The energy on the axes that cannot be told from the sums of 2^pooling rows."""
    sums = np.eye(len(scatter) >> pooling).repeat(1 << pooling, 1)
    shared = sums @ scatter @ axes.T
    told = shared.T @ np.linalg.lstsq(sums @ scatter @ sums.T, shared)[0]
    return float(np.trace(axes @ scatter @ axes.T - told))
