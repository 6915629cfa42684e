"""The sensor's choice of a lag, and of each channel's class and indices. Twin of qcs_look_choice.h.

A cost is squared error plus what the bits are worth, in squared units.
"""

from typing import NamedTuple

import numpy as np

from qcs_embed.codec.arithmetic import Layer
from qcs_embed.codec.look_back.constants import worth
from qcs_embed.codec.look_back.past import LARGE_SIZE, Block, dense, saturate
from qcs_embed.codec.look_back.scales import BIT, MANTISSA_BITS, log2, log_steps, top_bit, within
from qcs_embed.codec.look_back.search import CONTEXT_WORK, GROUP_WORK, INDEX_WORK, PREDICTION_WORK, Target
from qcs_embed.codec.look_back.stages import GROUP

NEVER = 2**31 - 1
MOST_ENERGY = 1 << 26  # so that the costs of all channels add up within 31 bits


class Choice(NamedTuple):
    cost: int
    lag: int
    blocks: list[Block]


class Chooser:
    def __init__(self, target: Target, groups: list[Layer]) -> None:
        self._target, self._past, self._effort, self._groups = target, target.past, target.effort, groups
        self._classes, self._precision = target.past.parts.classes, target.past.precision

    def choose(self, lags: list[int]) -> Choice:
        best = Choice(NEVER, 0, [])
        for lag in lags:
            best = self._try_lag(lag, best.cost) or best
        return best

    def _worth(self, bits: int) -> int:
        return worth(int(bits), self._precision)

    def _hope(self, energy: int) -> int:
        """The least that this much energy is likely to cost. A trial ends once even that would not win."""
        left = within(energy, 0, MOST_ENERGY)
        octaves = log_steps(left >> (self._precision + 1), self._precision)
        return min(left, self._worth(self._effort.hope * octaves // BIT))

    def _try_lag(self, lag: int, limit: int) -> Choice | None:
        cost = self._worth(self._target.code_lag(lag).bits) if self._past.context else 0
        blocks: list[Block] = []
        for channel in range(self._past.parts.channels):
            tried = self._try_channel(channel, lag, blocks[-1] if blocks else None, limit - cost)
            if tried is None:
                return None
            cost += tried[0]
            blocks.append(tried[1])
        return Choice(cost, lag, blocks)

    def _try_channel(self, channel: int, lag: int, beside: Block | None, limit: int) -> tuple[int, Block] | None:
        self._effort.debt += PREDICTION_WORK
        block = self._past.predict(channel, lag, beside)
        residual = saturate(self._target.coefficients[channel] - block.prediction)
        hope = self._hope(int(residual @ residual))
        if hope >= limit:
            return None
        self._effort.debt += CONTEXT_WORK
        self._past.weigh_classes(channel, lag, block, beside)

        likeliest, found = int(block.costs.argmin()), False
        bits = log2(block.class_odds) - BIT * MANTISSA_BITS + block.costs + self._target.tables["qcs_zero_bits"]
        for class_ in [likeliest, *(other for other in range(self._classes.count) if other != likeliest)]:
            naming = self._worth(bits[class_])
            if naming + hope < limit and (tried := self._try_class(class_, residual, naming, limit)):
                (limit, block.indices), block.class_, found = tried, class_, True
        if not found:
            return None
        self._past.restore(block)
        return limit, block

    def _try_class(self, class_: int, residual: np.ndarray, cost: int, limit: int) -> tuple[int, list[int]] | None:
        """`cost` starts as that of naming the class and sending only zeros."""
        vectors, energy, indices = self._past.vectors(class_), int(residual @ residual), list[int]()
        for first in range(vectors.start, vectors.stop, GROUP):
            if indices and cost + self._hope(energy) >= limit:
                return None
            self._effort.debt += GROUP_WORK
            for vector, value in enumerate(dense(self._groups[first // GROUP], residual).tolist(), first):
                more, index = self._quantize(vector, value)
                cost, energy = cost + more, energy - value * value
                indices.append(index)
        cost += within(energy, 0, MOST_ENERGY)
        return (cost, indices) if cost < limit else None

    def _quantize(self, vector: int, value: int) -> tuple[int, int]:
        """What the best index costs more than 0 would for a value of 0, and that index."""
        if value * value <= int(self._target.tables["qcs_dead_zones"][vector]):
            return value * value, 0
        self._effort.debt += INDEX_WORK
        table, length = self._classes.vector_tables[vector], abs(value)
        table_bits = self._target.tables["qcs_size_bits"][table]

        def cost_of(size: int) -> int:
            error = length - (size << self._precision) - int(self._classes.centroids[table])
            escape = BIT * (1 + 2 * top_bit(size - LARGE_SIZE + 1)) if size >= LARGE_SIZE else 0
            return error * error + self._worth(table_bits[min(size, LARGE_SIZE)] + escape - table_bits[0])

        nearest = (length + (1 << self._precision >> 1)) >> self._precision
        size = min(nearest, max(1, nearest - 1), key=cost_of)
        return cost_of(size), -size if value < 0 else size
