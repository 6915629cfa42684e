"""From coefficients to levels, and back. Twin of qcs_quantizer.h, qcs_rounding.h and qcs_trellis.h.

Both kinds weigh each level's error against a penalty for its bits. The penalty depends on the size of the
neighbours before quantizing, not on the entropy model, so that levels do not change with a frame's place in a packet.
"""

from typing import ClassVar

import numpy as np

from qcs_embed.codec.arithmetic import bit_length
from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.stage import Stage
from qcs_embed.codec.transform.fixed_point import FRACTION, OCTAVE, compand, scale

GROUP = 8  # coefficients that are skipped together if all are small
ACTIVITIES = 12  # classes of the neighbours' size
PENALISED = 9  # levels with a penalty of their own; larger ones share the last
COST_FRACTION = 6  # an error is in Q6 of a step, so a cost is in Q12
ONE = 1 << FRACTION

# The trellis. An even state quantizes to even levels, and an odd state to odd levels and zero. The next state
# follows from the parity of the level's index. Eight zeros lead each state back to itself.
NEXT_STATE = np.array([[0, 2], [7, 5], [1, 3], [6, 4], [2, 0], [5, 7], [3, 1], [4, 6]])
_STATES = len(NEXT_STATE)
_BRANCHES = np.argsort(NEXT_STATE.ravel(), kind="stable").reshape(_STATES, 2)
_SOURCE = _BRANCHES // 2  # the two states that lead to each
_SUBSET = np.array([[0, 2], [3, 1]])[_SOURCE % 2, _BRANCHES % 2]  # the level on that branch, modulo 4
_UNREACHED = 1 << 20


def bands(hop: int) -> np.ndarray:
    """The octave of each coefficient: 0, 1, 2, 2, 3, 3, 3, 3 and so on."""
    return bit_length(np.arange(hop))


def groups(values: np.ndarray) -> np.ndarray:
    return values.reshape(*values.shape[:-1], -1, GROUP)


def occupied_groups(values: np.ndarray) -> np.ndarray:
    """Whether each group holds anything but zeros. Its eight bools are tested as one word."""
    return np.ascontiguousarray(values, bool).view(np.uint64) != 0


def activities(sizes: np.ndarray) -> np.ndarray:
    """The class of each coefficient, from the sizes in its group and in the group before."""
    sums = groups(sizes).sum(-1, dtype=np.int64)
    two_sums = sums + np.concatenate([sums[..., :1], sums[..., :-1]], -1)
    return np.minimum(compand(two_sums >> 8) >> 3, ACTIVITIES - 1).repeat(GROUP, -1)


class Quantizer(Stage, frozen=True):
    exponents: np.ndarray  # int16, for each band: what brings its coefficients to Q10 of its own step
    quiet: int  # in Q10: a group whose sizes all lie under this becomes zeros
    centres: np.ndarray  # int16 (4,), in Q10: added to the sizes of levels 0, 1, 2, and 3 or more

    states: ClassVar[int]  # how many kinds of state the entropy model must tell apart

    def check(self, hop: int) -> None:
        need_array(self.exponents, "int16", (hop.bit_length(),), "steps of the bands", -4 * OCTAVE, 7 * OCTAVE)
        need(ONE // 8 <= self.quiet <= 4 * ONE, "size of a quiet group")
        need_array(self.centres, "int16", (4,), "centres of the levels", -ONE, ONE)

    def measure(self, coefficients: np.ndarray, coarse: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients in Q10 of their step, or zero in quiet groups; and which groups are quiet."""
        exponents = self.exponents[bands(coefficients.shape[-1])]
        limits, most = scale(np.array(self.quiet), -exponents), (largest - 4) * ONE
        quiet = ~occupied_groups((coefficients <= -limits) | (limits <= coefficients))
        quiet[..., : max(coarse // GROUP, 1)] = False
        return np.where(quiet.repeat(GROUP, -1), 0, np.clip(scale(coefficients, exponents), -most, most)), quiet

    def quantize(self, coefficients: np.ndarray, coarse: int, largest: int) -> np.ndarray:
        """int32 levels, smaller than `largest`. The first `coarse` are simply rounded."""
        values, quiet = self.measure(coefficients, coarse, largest)
        sizes = np.abs(values)
        levels = self._choose(sizes, quiet, coarse)
        levels[..., :coarse] = sizes[..., :coarse] + ONE // 2 >> FRACTION
        return np.where(values < 0, -levels, levels).astype(np.int32)

    def restore(self, levels: np.ndarray, coarse: int) -> np.ndarray:
        centres = self.centres[np.abs(np.clip(levels, -3, 3))]
        centres[..., :coarse] = 0
        values = (levels << FRACTION) + np.sign(levels) * centres
        return scale(values, -self.exponents[bands(levels.shape[-1])])

    def _choose(self, sizes: np.ndarray, quiet: np.ndarray, coarse: int) -> np.ndarray:
        raise NotImplementedError


class Rounding(Quantizer, tag="rounding", frozen=True):
    """Rounds each size down or up, whichever costs less."""

    roundings: np.ndarray  # int16 (ACTIVITIES, 2), in Q10: added before rounding down, to sizes under 1 and to others

    states: ClassVar[int] = 1

    def check(self, hop: int) -> None:
        super().check(hop)
        need_array(self.roundings, "int16", (ACTIVITIES, 2), "roundings", 0, ONE - 1)

    def describe(self) -> str:
        return "rate-aware rounding"

    def _choose(self, sizes: np.ndarray, quiet: np.ndarray, coarse: int) -> np.ndarray:
        return sizes + self.roundings[activities(sizes), np.minimum(sizes >> FRACTION, 1)] >> FRACTION


class Trellis(Quantizer, tag="trellis", frozen=True):
    """Trellis-coded quantization (Marcellin and Fischer, 1990): the cheapest path through eight states."""

    penalties: np.ndarray  # int16 (ACTIVITIES, PENALISED + 1), in Q12; the last is for an odd state's zero

    states: ClassVar[int] = 2

    def check(self, hop: int) -> None:
        super().check(hop)
        need_array(self.penalties, "int16", (ACTIVITIES, PENALISED + 1), "penalties", 0, 2**15)

    def describe(self) -> str:
        return "a trellis"

    def _candidates(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(4, ...): the nearest level of each subset, and its cost."""
        subset = np.arange(4, dtype=np.int32).reshape(4, *[1] * sizes.ndim)
        lowest = (sizes >> FRACTION) - 1
        levels = lowest + (subset - lowest & 3)
        levels[3] = np.where(sizes < 7 * ONE // 4, 0, levels[3])
        columns = np.minimum(levels, PENALISED - 1)
        columns[3][levels[3] == 0] = PENALISED
        errors = sizes - (levels << FRACTION) >> FRACTION - COST_FRACTION
        return levels, errors * errors + self.penalties[activities(sizes), columns]

    def _choose(self, sizes: np.ndarray, quiet: np.ndarray, coarse: int) -> np.ndarray:
        hop = sizes.shape[-1]
        levels, costs = (
            np.ascontiguousarray(a.reshape(4, -1, hop).transpose(2, 0, 1)) for a in self._candidates(sizes)
        )
        live = ~quiet.reshape(-1, hop // GROUP).T.repeat(GROUP, 0)
        places = coarse + np.flatnonzero(live[coarse:].any(1))
        runs = np.arange(live.shape[1])

        totals = np.full((_STATES, len(runs)), _UNREACHED, np.int32)
        totals[0] = 0
        took_second = np.empty((hop, _STATES, len(runs)), np.int8)
        for place in places:
            paths = totals[_SOURCE] + costs[place][_SUBSET]
            took_second[place] = paths[:, 1] < paths[:, 0]
            np.minimum(paths[:, 0], paths[:, 1], out=totals, where=live[place])

        chosen, state = np.zeros((hop, len(runs)), np.int32), totals.argmin(0)
        for place in places[::-1]:
            branch = took_second[place, state, runs]
            chosen[place] = levels[place, _SUBSET[state, branch], runs]
            state = np.where(live[place], _SOURCE[state, branch], state)
        return np.where(live, chosen, 0).T.reshape(sizes.shape)


def indices_and_states(levels: np.ndarray, coarse: int) -> tuple[np.ndarray, np.ndarray]:
    """What is sent for a trellis's levels, and whether the state before each is odd."""
    indices = np.sign(levels) * (np.abs(levels) + 1 >> 1)
    indices[..., :coarse] = levels[..., :coarse]
    parities = np.ascontiguousarray(indices.reshape(-1, indices.shape[-1]).T & 1)
    states, state = np.zeros_like(parities), np.zeros(parities.shape[1], int)
    for place in range(coarse, len(parities)):
        states[place], state = state, NEXT_STATE[state, parities[place]]
    return indices, (states & 1).T.reshape(levels.shape)
