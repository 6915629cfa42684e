"""Everything that the C of a look-back codec is given, under its names there. The reference reads the same tables."""

from typing import Any, NamedTuple

import numpy as np

from qcs_embed.codec.arithmetic import Layer
from qcs_embed.codec.look_back import scales
from qcs_embed.codec.look_back.stages import Axes, Classes, Layout, Matching, Search, Steps
from qcs_embed.codec.rangecoder import TOTAL

LOUDNESS_ROWS = 512  # the loudness is taken over this many rows: enough to hold one beat of a slow pulse
FULL_HIDDEN = 24  # units of the context network. Training takes fewer only to fit a tight budget
MOVES = 5  # of a lag; the other symbols of their tables are never sent
CLASS_ODDS = np.rint(2 ** (13 - np.arange(12 * scales.BIT + 1) / scales.BIT)).astype(np.int16)  # by cost


class Parts(NamedTuple):
    layout: Layout
    steps: Steps
    axes: Axes
    matching: Matching
    classes: Classes
    search: Search

    @property
    def channels(self) -> int:
        return len(self.steps.exponents)

    @property
    def level_windows(self) -> int:
        return LOUDNESS_ROWS // self.layout.hop

    @property
    def sizes(self) -> dict[str, int]:
        """The macros that set the sizes of arrays, or shifts."""
        return {
            "QCS_LEAD": self.layout.lead,
            "QCS_TAP": self.layout.tap,
            "QCS_ANALYSED_ROWS": self.axes.rows_as_one,
            "QCS_REACH": self.matching.reach,
            "QCS_POOLING": self.matching.pooling,
            "QCS_AXES": self.axes.count,
            "QCS_CLASSES": self.classes.count,
            "QCS_HIDDEN": self.classes.hidden.outputs,
            "QCS_SAVES_FLASH": int(self.classes.hidden.outputs < FULL_HIDDEN),
            "QCS_CELLS": self.layout.cells,
            "QCS_PRECISION": self.steps.precision,
            "QCS_LOUDNESS_WINDOWS": self.level_windows,
        }

    @property
    def settings(self) -> dict[str, int]:
        """The other macros."""
        steps, search = self.steps, self.search
        return {
            "QCS_BOOST": steps.boost,
            "QCS_FADE": steps.fade,
            "QCS_GUARD_ODDS": steps.guard_odds,
            "QCS_FOLLOWS": int(steps.level_exponent is not None),
            "QCS_LOUDNESS_EXPONENT": steps.level_exponent or 0,
            "QCS_BLEND": self.matching.blend,
            "QCS_WORK": search.work,
        }

    @property
    def decoder_layers(self) -> list[Layer]:
        return [*self.matching.predictors, self.classes.hidden, self.classes.logits, self.axes.synthesis]

    @property
    def encoder_layers(self) -> list[Layer]:
        return [*self.decoder_layers, self.axes.sensor_analysis]

    @property
    def decoder_tables(self) -> dict[str, np.ndarray]:
        """All fit int16."""
        matching, classes = self.matching, self.classes
        return {
            "qcs_look_mantissas": scales.MANTISSAS,
            "qcs_logarithms": scales.LOGARITHMS,
            "qcs_class_odds": CLASS_ODDS,
            "qcs_exponents": self.steps.exponents,
            "qcs_channel_centres": self.steps.centres,
            "qcs_move_edges": edges(matching.move_slots),
            "qcs_distance_edges": edges(matching.distance_slots),
            "qcs_size_edges": edges(classes.size_slots),
            "qcs_first_vectors": classes.first_vectors,
            "qcs_basis": classes.basis,
            "qcs_vector_tables": classes.vector_tables,
            "qcs_centroids": classes.centroids,
            "qcs_traits": classes.traits,
        }

    @property
    def encoder_tables(self) -> dict[str, np.ndarray]:
        return self.decoder_tables | {
            "qcs_move_edges": edges(self.matching.move_slots[:, :MOVES]),
            "qcs_move_bits": bits(self.matching.move_slots[:, :MOVES]),
            "qcs_distance_bits": bits(self.matching.distance_slots),
            "qcs_size_bits": size_bits(self.classes),
            "qcs_zero_bits": zero_bits(self.classes),
            "qcs_dead_zones": dead_zones(self.classes, self.steps.precision),
        }


def edges(slots: np.ndarray) -> np.ndarray:
    return np.pad(np.cumsum(slots, 1), [(0, 0), (1, 0)])


def bits(slots: np.ndarray) -> np.ndarray:
    return np.array([[scales.log2(TOTAL) - scales.log2(count) for count in table] for table in slots.tolist()])


def size_bits(classes: Classes) -> np.ndarray:
    """With the sign."""
    result = bits(classes.size_slots)
    result[:, 1:] += scales.BIT
    return result


def zero_bits(classes: Classes) -> np.ndarray:
    """What each class takes if all its indices are 0."""
    by_vector = bits(classes.size_slots)[classes.vector_tables, 0]
    return np.array([one.sum() for one in np.split(by_vector, classes.first_vectors[1:-1])])


def worth(bits: Any, precision: int) -> Any:
    """In squared units: a bit is worth an eighth of a squared step."""
    return bits << (2 * precision - 7)


def dead_zones(classes: Classes, precision: int) -> np.ndarray:
    """For each basis vector, the largest square of a value for which 0 costs no more than 1."""
    table_bits, one = size_bits(classes), (1 << precision) + classes.centroids.astype(int)
    lengths = (one * one + worth(table_bits[:, 1] - table_bits[:, 0], precision)) // (2 * one)
    return np.square(np.clip(lengths, 1 << precision >> 1, 2 << precision))[classes.vector_tables]
