"""The axes of a window, and the sizes that follow from them and from the budget."""

from typing import NamedTuple

import numpy as np

from qcs_embed.codec.look_back import stages
from qcs_embed.codec.look_back.constants import FULL_HIDDEN
from qcs_embed.codec.look_back.stages import GROUP, KEPT, Layout
from qcs_embed.training.budget import Footprint

WORTH_CODING = 0.4  # squared steps: a smaller coefficient is sent as 0, even on an axis that is kept
DROPPED_SHARE = 0.006  # of the wanted error: what the axes that are left out could have saved
MOST_DROPPED = 0.8  # of the wanted error: if the axes that fit leave out more, the shape cannot serve
POOLING_SHARE = 0.15  # of the wanted error: what pooling may hide from the predictors
PAIRING_SHARE = 0.03  # the same for the means of two rows, from the sensor's analysis
FEWEST_POOLED = 4  # values of the lead
HEADROOM, RANGE_QUANTILE = 3, 0.999  # coefficients this many times the nearly largest must still fit int16
MOST_AXES = 40  # more take too many cycles
MOST_VECTORS, FEWEST_VECTORS = 240, 32
CLASS_VECTORS = 8  # a shape must have room for so many vectors in each class
USUAL_REACH, USUAL_WINDOWS, USUAL_CYCLES = 1536, 24, 600  # a longer reach pays only with more cycles to search it
FEWEST_WINDOWS = 4

# Estimates for a Cortex-M4. Builds correct them.
FIXED_FLASH, FIXED_RAM = 23_400, 1_700  # with the tables of odds
UNROLLED_FLASH = 6_300  # more, with a full context network
ROW_CYCLES, AXIS_CYCLES = 45, 2.9  # for each sample, and more for each axis
WINDOW_CYCLES, WINDOW_AXIS_CYCLES, CLASS_CYCLES, WEIGHT_CYCLES = 1900, 75, 45, 1.3  # of one trial of one channel
TRIAL_WORK = 165  # what qcs_look_search.h counts for that
LEAST_WORK = 230  # leaves room to look for a new lag about once in four windows


class Cut(NamedTuple):
    """What a shape gives up to fit a tight budget."""

    axes: float  # the share that is kept
    pooling: int  # more than hides next to nothing
    units: int  # of the context network. More than 24 save less than their cycles do in the search
    classes: int  # 32 save 1% more than 14 where the search is free, and lose it where cycles are counted
    reach: float  # the share that is kept. A search that is too dear stops altogether on a noisy signal


CUTS = (
    Cut(axes=1, pooling=0, units=FULL_HIDDEN, classes=14, reach=1),
    Cut(axes=1, pooling=0, units=20, classes=14, reach=1),
    Cut(axes=1, pooling=0, units=12, classes=10, reach=1),
    Cut(axes=0.85, pooling=0, units=8, classes=8, reach=0.75),
    Cut(axes=0.7, pooling=0, units=8, classes=6, reach=0.6),
    Cut(axes=0.7, pooling=1, units=8, classes=5, reach=0.6),
    Cut(axes=0.5, pooling=1, units=8, classes=5, reach=0.6),
)


class Shape(NamedTuple):
    layout: Layout
    axes: np.ndarray  # (count, hop), orthonormal
    analysis: np.ndarray  # the axes themselves, or their best estimate from the means of two rows
    precision: int
    pooling: int
    units: int
    classes: int
    channels: int
    packet: int
    reach: int
    most_vectors: int = MOST_VECTORS
    varied: bool = False  # the axes also hold the data at other speeds and shapes, so training may vary it

    def footprint(self, work: float, vectors: int, windows: int | None = None) -> Footprint:
        hop, count, inputs = self.layout.hop, len(self.axes), self.layout.predictor_inputs(self.pooling)
        context = self.units * (stages.FEATURES + self.classes)
        trial = WEIGHT_CYCLES * (inputs[KEPT] * count + context)
        trial += WINDOW_CYCLES + WINDOW_AXIS_CYCLES * count + CLASS_CYCLES * self.classes
        halved = (
            1 if np.array_equal(self.analysis, self.axes) else 0.75
        )  # of the work and the weights between rows and axes
        cycles = ROW_CYCLES + AXIS_CYCLES * halved * count + trial / hop * (1 + work / TRIAL_WORK)
        flash = FIXED_FLASH + 2 * (count * (2 * halved * hop + sum(inputs)) + context + vectors * (count + 2))
        flash += UNROLLED_FLASH if self.units >= FULL_HIDDEN else 0
        patterns = 2 * (self.reach // hop if windows is None else windows) * (hop + self.layout.taps + 2)
        ram = FIXED_RAM + self.packet + 6 * hop + self.channels * (10 * hop + 14 * count + 250 + patterns)
        return Footprint(cycles, flash, ram)

    def _affordable(self, room: Footprint) -> np.ndarray:
        """The work, the vectors and the windows of reach that would each use up the room."""
        nothing, one = np.array(self.footprint(0, 0, 0)), np.array(self.footprint(1, 1, 1))
        return (room - nothing) / (one - nothing) + 1e-6

    def work_within(self, room: Footprint) -> int:
        return int(np.clip(self._affordable(room)[0], 0, stages.MOST_WORK))

    def within(self, room: Footprint) -> "Shape":
        """With fewer vectors and a shorter reach where they would not fit, but no less than it needs."""
        _, vectors, windows = self._affordable(room).astype(int).tolist()
        return self._replace(
            most_vectors=min(self.most_vectors, max(vectors // GROUP * GROUP, FEWEST_VECTORS)),
            reach=min(self.reach, max(windows, FEWEST_WINDOWS) * self.layout.hop),
        )


def plan(windows: np.ndarray, error: float, channels: int, packet: int, budget: Footprint) -> Shape | None:
    """`windows` are (count, hop) in steps, each less the row before it. `error` is the wanted one, in squared steps."""
    hop = windows.shape[1]
    scatter = windows.T @ windows / len(windows)
    # The baseline is noisy when decoded, so a constant must lie within the axes even if the data could do without.
    axes = np.linalg.eigh(scatter + np.trace(scatter) / hop)[1].T[::-1]
    squares = np.square(windows @ axes.T)
    beyond = np.cumsum(np.maximum(squares - WORTH_CODING, 0).mean(0)[::-1])[::-1]
    count = min(GROUP * int((beyond[::GROUP] > DROPPED_SHARE * error * hop).sum()), MOST_AXES) or GROUP
    largest = np.sqrt(np.quantile(squares.max(1), RANGE_QUANTILE))
    precisions = [one for one in stages.PRECISIONS if HEADROOM * largest * 2**one < 2**15] or [min(stages.PRECISIONS)]
    if largest * 2 ** precisions[0] >= 2**15:
        return None

    layout = Layout(hop)
    poolings = [one for one in range(stages.MOST_POOLING + 1) if layout.lead >> one >= FEWEST_POOLED]
    free = max(one for one in poolings if not one or _hidden(scatter, axes[:count], one) < POOLING_SHARE * error * hop)
    reach = max(USUAL_REACH, USUAL_WINDOWS * hop) * max(1, round(budget.cycles / USUAL_CYCLES))
    for cut in CUTS:
        kept, pooling = GROUP * max(1, round(cut.axes * count / GROUP)), min(free + cut.pooling, poolings[-1])
        if squares[:, kept:].sum(1).mean() > MOST_DROPPED * error * hop:
            return None
        rows = int(cut.reach * min(reach, stages.LONGEST_REACH)) // hop * hop
        analysis = used = axes[:kept]
        if cut.axes < 1 and _hidden(scatter, used, 1) < PAIRING_SHARE * error * hop:
            analysis = _estimate(scatter, used, 1)
        shape = Shape(layout, used, analysis, precisions[-1], pooling, cut.units, cut.classes, channels, packet, rows)
        shape = shape.within(budget)
        if shape.footprint(LEAST_WORK, max(shape.most_vectors, CLASS_VECTORS * cut.classes)).within(budget):
            return shape
    return None


def _estimate(scatter: np.ndarray, axes: np.ndarray, pooling: int) -> np.ndarray:
    """(axes, hop): the map that best tells the axes from the sums of 2^pooling rows."""
    sums = np.eye(len(scatter) >> pooling).repeat(1 << pooling, 1)
    return np.linalg.lstsq(sums @ scatter @ sums.T, sums @ scatter @ axes.T)[0].T @ sums


def _hidden(scatter: np.ndarray, axes: np.ndarray, pooling: int) -> float:
    """The energy on the axes which that map misses."""
    missed = axes - _estimate(scatter, axes, pooling)
    return float(np.trace(missed @ scatter @ missed.T))
