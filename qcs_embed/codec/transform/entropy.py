"""A frame's levels as bits. Twin of qcs_levels.h.

A group of eight that is likely to be empty starts with a flag. Every other level is a number under the table that
its predicted scale picks.
"""

from typing import Any, NamedTuple

import numpy as np

from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.rangecoder import TOTAL, RangeReader, RangeWriter
from qcs_embed.codec.stage import Stage
from qcs_embed.codec.transform import contexts, numbers
from qcs_embed.codec.transform.contexts import Surroundings
from qcs_embed.codec.transform.quantizers import GROUP, NEXT_STATE, bands, groups, indices_and_states, occupied_groups
from qcs_embed.codec.transform.scale_models import SCALES, ContextNetwork, WeightedSum

# Until a flagged group has shown a level, the table depends on the place in the group, and only roughly on the scale.
WAITING_SCALES = 6
WAITING_TABLES = GROUP * WAITING_SCALES
SIGN_CONTEXTS = 2 * 3 * 3 * 3  # an odd place or an even one; the signs of the parent, and of the last two levels
LONGEST_MEMORY = 5


class Layout(NamedTuple):
    """What the level coder must know of the other stages."""

    lapped: bool
    coarse: int
    states: int  # 2 under a trellis, whose odd states have their own tables; else 1
    dtype: np.dtype  # of a level; differences wrap in it


class Symbols(NamedTuple):
    """What is sent for some frames. The first three are for each group, and the others for each level."""

    flagged: np.ndarray
    flag_slots: np.ndarray
    occupied: np.ndarray
    coded: np.ndarray
    tables: np.ndarray
    values: np.ndarray
    sign_odds: np.ndarray


def table_of(scale: Any, waiting: Any, place: Any, odd: Any, states: int) -> np.ndarray:
    early = place % GROUP * WAITING_SCALES + np.minimum(scale >> 2, WAITING_SCALES - 1)
    return np.where(waiting, early, WAITING_TABLES + scale) * states + odd


def waiting_for_a_level(levels: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    seen = contexts.delayed(np.logical_or.accumulate(groups(levels != 0), -1), 1)
    return (flagged[..., None] & ~seen).reshape(levels.shape)


def sign_context(place: Any, parent: Any, last: Any, second_last: Any) -> Any:
    """Of signs, each -1, 0 or 1."""
    return 27 * (place % 2) + 9 * parent + 3 * last + second_last + 13


def sign_contexts(signs: np.ndarray, lapped: bool) -> np.ndarray:
    """For each level, its cell in the flattened `sign_biases`."""
    places = np.arange(signs.shape[-1])
    parents = 0 if lapped else np.where(places < GROUP, 0, signs[..., places // 2])
    cells = sign_context(places, parents, contexts.delayed(signs, 1), contexts.delayed(signs, 2))
    return SIGN_CONTEXTS * bands(len(places) // GROUP).repeat(GROUP) + cells


class LevelCoder(Stage, tag="level_coder", frozen=True):
    usual: np.ndarray  # int16 (channels, hop): each level's mean size in training, companded
    memory: int | None  # an MDCT's bins remember about 2^memory frames; None: `usual` stands in for the past
    carry: np.ndarray  # int8 (channels,), in Q4: how much of the last coarse level predicts the next frame's first
    group_model: WeightedSum | ContextNetwork
    level_model: WeightedSum | ContextNetwork
    flag_slots: np.ndarray  # int16: at each scale, the slots of a group that has a level; larger scales get no flag
    edges: np.ndarray  # the tables for levels: see table_of
    sign_biases: np.ndarray  # int8 (octaves of groups, SIGN_CONTEXTS): added to the odds of a negative sign
    other_sign_biases: np.ndarray  # int8 (channels,): added too, times the sign of the channel before

    def describe(self) -> str:
        return self.level_model.describe()

    def check(self, channels: int, hop: int, layout: Layout) -> None:
        octaves = (hop // GROUP).bit_length()
        need_array(self.usual, "int16", (channels, hop), "usual sizes", 0, 255)
        need(self.memory is None or (layout.lapped and 0 <= self.memory <= LONGEST_MEMORY), "memory")
        need_array(self.carry, "int8", (channels,), "carry", -16, 16)
        self.group_model.check(len(contexts.GROUP_FEATURES), 2 * octaves)
        self.level_model.check(contexts.FEATURES, 2 * octaves)
        need_array(self.flag_slots, "int16", (min(self.flag_slots.size, SCALES),), "odds of flags", 1, TOTAL - 1)
        need(self.edges.ndim == 2 and 0 < self.scale_count(layout.states) <= SCALES, "tables for levels")
        tables = (WAITING_TABLES + self.scale_count(layout.states)) * layout.states
        numbers.check_tables(self.edges, tables, "tables for levels")
        need_array(self.sign_biases, "int8", (octaves, SIGN_CONTEXTS), "odds of signs")
        need_array(self.other_sign_biases, "int8", (channels,), "odds of signs")

    def scale_count(self, states: int) -> int:
        return len(self.edges) // states - WAITING_TABLES

    def symbols(self, levels: np.ndarray, around: Surroundings, layout: Layout) -> Symbols:
        """`levels` are (..., channels, hop), with the coarse ones as differences."""
        hop = levels.shape[-1]
        sets, shared = contexts.weight_sets(hop, around.age), contexts.group_features(around)
        group_scales = self.group_model.scales(shared, sets)
        flagged = group_scales < len(self.flag_slots)
        flagged[..., 0] = False
        flag_slots = self.flag_slots[np.minimum(group_scales, len(self.flag_slots) - 1)]
        occupied = occupied_groups(levels)
        coded = (occupied | ~flagged).repeat(GROUP, -1)

        scales = np.zeros(levels.shape, int)
        scales[coded] = self.level_model.scales(*contexts.features_at(coded, around, shared))
        scales = np.minimum(scales, self.scale_count(layout.states) - 1)
        values, odd = indices_and_states(levels, layout.coarse) if layout.states == 2 else (levels, 0)
        tables = table_of(scales, waiting_for_a_level(levels, flagged), np.arange(hop), odd, layout.states)
        return Symbols(flagged, flag_slots, occupied, coded, tables, values, self.sign_odds(levels, layout.lapped))

    def sign_odds(self, levels: np.ndarray, lapped: bool) -> np.ndarray:
        signs = np.sign(levels)
        sign_biases = (
            contexts.delayed(signs, 1, -2) * self.other_sign_biases[:, None]
            + self.sign_biases.ravel()[sign_contexts(signs, lapped)]
        )
        return np.clip(numbers.EVEN + sign_biases, 0, 255)

    def bits(self, symbols: Symbols) -> np.ndarray:
        """For each frame."""
        odds, coded = symbols.flag_slots / TOTAL, symbols.coded
        flags = -np.log2(np.where(symbols.occupied, odds, 1 - odds))
        values = np.zeros(coded.shape)
        values[coded] = numbers.bits(self.edges, symbols.tables[coded], symbols.values[coded], symbols.sign_odds[coded])
        return flags.sum((-2, -1), where=symbols.flagged) + values.sum((-2, -1))


def differences(levels: np.ndarray, last: np.ndarray, carry: np.ndarray, layout: Layout) -> np.ndarray:
    """The coarse levels less their predictions. `last` is the last coarse level of the frame before."""
    result = levels.copy()
    result[..., 1 : layout.coarse] = np.diff(levels[..., : layout.coarse])
    result[..., 0] -= last * carry + 8 >> 4
    return result.astype(layout.dtype).astype(np.int32)


class LevelContext:
    """What both ends remember of the levels since the context went cold."""

    def __init__(self, coder: LevelCoder, layout: Layout) -> None:
        self._coder, self._layout, self._age = coder, layout, 0
        self._edges: list[list[int]] = coder.edges.tolist()
        self._past = coder.usual if layout.lapped else None
        self.last = np.zeros(len(coder.usual), np.int32)

    def _around(self, sent: np.ndarray) -> Surroundings:
        return contexts.surroundings(contexts.sizes_of(sent), self._past, self._coder.usual, np.array(self._age))

    def _advance(self, levels: np.ndarray, sent: np.ndarray) -> None:
        if self._past is not None and self._coder.memory is not None:
            self._past = contexts.remembered(self._past, contexts.sizes_of(sent), self._age, self._coder.memory)
        self.last, self._age = levels[:, self._layout.coarse - 1].copy(), self._age + 1

    def write(self, writer: RangeWriter, levels: np.ndarray) -> None:
        sent = differences(levels, self.last, self._coder.carry, self._layout)
        symbols = self._coder.symbols(sent, self._around(sent), self._layout)
        by_group = (column.ravel().tolist() for column in (symbols.flagged, symbols.flag_slots, symbols.occupied))
        by_level = np.stack([symbols.tables, symbols.values, symbols.sign_odds], -1).reshape(-1, GROUP, 3)
        for flagged, slots, occupied, group in zip(*by_group, by_level, strict=True):
            if flagged:
                writer.put_flag(occupied, slots)
            if occupied or not flagged:
                for table, value, odds in group.tolist():
                    numbers.put(writer, self._edges[table], value, odds)
        self._advance(levels, sent)

    def read(self, reader: RangeReader) -> np.ndarray:
        sent, coarse = np.zeros(self._coder.usual.shape, np.int32), self._layout.coarse
        for channel in range(len(sent)):
            sent[channel] = _ChannelReader(self._coder, self._layout, self._edges, self._known(sent, channel)).read(
                reader
            )
        levels = sent.copy()
        levels[:, 0] += self.last * self._coder.carry + 8 >> 4
        levels[:, :coarse] = levels[:, :coarse].cumsum(-1).astype(self._layout.dtype)
        self._advance(levels, sent)
        return levels

    def _known(self, sent: np.ndarray, channel: int) -> "_Known":
        pair, coder = slice(max(channel - 1, 0), channel + 1), self._coder
        past = None if self._past is None else self._past[pair]
        around = contexts.surroundings(contexts.sizes_of(sent[pair]), past, coder.usual[pair], np.array(self._age))
        sign_biases = contexts.delayed(np.sign(sent[pair]), 1, 0)[-1] * coder.other_sign_biases[channel]
        sets = contexts.weight_sets(sent.shape[1], np.array(self._age))
        return _Known(
            contexts.group_features(around)[-1], contexts.level_features(around)[-1], sets, sign_biases.tolist()
        )


class _Known(NamedTuple):
    """Of a channel that is yet to be read. The features that come from its own levels are filled in on the way."""

    group_features: np.ndarray
    level_features: np.ndarray
    sets: np.ndarray
    sign_biases: list[int]  # from the channel before


class _ChannelReader:
    def __init__(self, coder: LevelCoder, layout: Layout, edges: list[list[int]], known: _Known) -> None:
        self._coder, self._layout, self._edges, self._known = coder, layout, edges, known
        self._levels: list[int] = []
        self._sizes: list[int] = []
        self._state = 0

    def read(self, reader: RangeReader) -> list[int]:
        coder, sizes = self._coder, self._sizes
        for group, features in enumerate(self._known.group_features):
            features[:2] = sum(sizes[-GROUP:]), sum(sizes[-2 * GROUP : -GROUP])
            if group and not self._layout.lapped:
                parents = sizes[group * GROUP // 2 : (group + 1) * GROUP // 2]
                features[2:4] = 2 * sum(parents), self._known.group_features[group - 1, 2]
            scale = coder.group_model.scales(features, self._known.sets[group])
            flagged = bool(group and scale < len(coder.flag_slots))
            if flagged and not reader.take_flag(int(coder.flag_slots[scale])):
                self._levels += [0] * GROUP
                sizes += [0] * GROUP
                continue
            waiting = flagged
            for _ in range(GROUP):
                level = self._read_level(reader, group, waiting)
                self._levels.append(level)
                sizes.append(min(abs(level), contexts.LARGEST_SIZE) << contexts.SIZE_FRACTION)
                waiting = waiting and not level
        return self._levels

    def _read_level(self, reader: RangeReader, group: int, waiting: bool) -> int:
        coder, layout, known, sizes = self._coder, self._layout, self._known, self._sizes
        place, odd, parent = len(sizes), self._state % 2, 0
        features = known.level_features[place]
        features[:3] = sum(sizes[-1:]), sum(sizes[-2:-1]), sum(sizes[-GROUP:])
        if group and not layout.lapped:
            features[3:5] = sizes[place // 2], sizes[contexts.beside_parent(place)]
            parent = _sign(self._levels[place // 2])
        scale = coder.level_model.scales(np.concatenate([known.group_features[group], features]), known.sets[group])
        table = table_of(min(scale, coder.scale_count(layout.states) - 1), waiting, place, odd, layout.states)
        context = sign_context(place, parent, _sign(sum(self._levels[-1:])), _sign(sum(self._levels[-2:-1])))
        odds = numbers.EVEN + int(coder.sign_biases[group.bit_length(), context]) + known.sign_biases[place]
        level = index = numbers.take(reader, self._edges[table], min(max(odds, 0), 255))
        if layout.states == 2 and place >= layout.coarse:
            level, self._state = 2 * index - odd * _sign(index), int(NEXT_STATE[self._state, index % 2])
        return numbers.wrapped(level, 8 * layout.dtype.itemsize)


def _sign(value: int) -> int:
    return (value > 0) - (value < 0)
