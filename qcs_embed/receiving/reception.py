"""Puts the runs of all models in order, and gives their rows with a placeholder for each missing one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qcs_embed import units
from qcs_embed.errors import InputError
from qcs_embed.host import native
from qcs_embed.model import Model
from qcs_embed.model.packet import NO_BOOT, Event, Mark, Status, TimeSource, tag_of
from qcs_embed.packetfile import StoredPacket
from qcs_embed.receiving import ledgers
from qcs_embed.receiving.losses import Losses
from qcs_embed.receiving.packets import Fate
from qcs_embed.receiving.repairing import unwrapped
from qcs_embed.receiving.runs import Run, Section, Times, in_order, runs_of
from qcs_embed.receiving.spool import Spool
from qcs_embed.recording.blocks import BLOCK_SAMPLES
from qcs_embed.support.wording import counted, listed

MOST_PLACEHOLDERS = 1 << 30  # samples: five weeks of one ECG lead, and 4 GB as .npy
FEW_PLACEHOLDERS = 1 << 24  # samples; beyond them, the next limit holds too
PLACEHOLDERS_PER_BYTE = 10_000  # of the packets. A second of samples in each hour needs a third of that


class Block(NamedTuple):
    """Rows that follow each other."""

    model: Model
    codes: np.ndarray | None  # (rows, channels); None for placeholders
    marks: np.ndarray  # (rows,) uint8 Mark
    boot: int  # NO_BOOT in format 1, and for unplaced rows
    first_row: int
    clock: Times | None  # if times were asked for, and the rows have a place
    dials: np.ndarray | None = None  # (rows,); None if all are 0

    def values(self, dtype: type = np.float64) -> np.ndarray:
        """In the recording's own units, with NaN for placeholders and missing samples."""
        outputs = self.model.signal.outputs
        if self.codes is None:
            return np.full((len(self.marks), len(outputs)), np.nan, dtype)
        values: np.ndarray = (
            self.codes if units.is_identity(outputs) else units.from_codes(outputs, self.codes)
        ).astype(dtype)
        if self.marks.max(initial=0) >= Mark.MISSING:
            values[units.holes_in(self.codes, self.marks)] = np.nan
        return values

    def bounds(self) -> np.ndarray:
        """The largest error of each value, in the same units. NaN where none is promised."""
        bounds = np.full((len(self.marks), len(self.model.signal.outputs)), np.nan)
        if self.codes is None or self.model.max_errors is None:
            return bounds
        dials = np.zeros(len(bounds), int) if self.dials is None else self.dials
        for dial in np.unique(dials).tolist():
            bounds[dials == dial] = self.model.max_errors_at(dial)
        bounds[self.marks & np.uint8(Mark.FLAGGED | Mark.UNSURE) > 0] = np.nan
        bounds[units.holes_in(self.codes, self.marks)] = np.nan
        return bounds

    def times(self) -> np.ndarray:
        """Seconds; since 1970 from timing.FIRST_DATE on."""
        return self.clock.of(self.first_row, len(self.marks)) if self.clock else np.full(len(self.marks), np.nan)


@dataclass(frozen=True)
class Reception:
    runs: int
    sections: list[Section]
    unplaced: list[tuple[Spool, np.ndarray]]
    losses: Losses
    fills_gaps: bool
    timed: bool
    marks_times: bool = True  # as untimed, where they are guesses
    with_bounds: bool = False  # for a file

    @property
    def models(self) -> list[Model]:
        """Those that gave rows. They have the same channels."""
        spools = [*(one.spool for one in self.sections), *(spool for spool, ledger in self.unplaced if len(ledger))]
        return [spool.model for spool in dict.fromkeys(spools)]

    def count_marks(self) -> tuple[int, Counter[Mark]]:
        """All rows, and how many have each mark."""
        total, marked = 0, Counter[Mark]()
        for block in self.blocks(with_codes=False):
            total += len(block.marks)
            if block.marks.any():
                marked += Counter({mark: int(np.count_nonzero(block.marks & np.uint8(mark))) for mark in Mark})
        return total, marked

    def loosest_bounds(self) -> tuple[Model, tuple[float, ...]] | None:
        """If the dial made any rows coarser than their model: that model, and the largest errors that they may have."""
        turned = ((int(b.dials.min()), b.model) for b in self.blocks(with_codes=False) if b.dials is not None)
        dial, model = min(turned, key=lambda pair: pair[0], default=(0, None))
        return (model, bounds) if model and dial < 0 and (bounds := model.max_errors_at(dial)) else None

    def blocks(self, with_codes: bool = True) -> Iterator[Block]:
        for section in self.sections:
            yield from self._blocks_of(section, with_codes)
        for spool, ledger in self.unplaced:
            for first, count in ledger[ledger["rows"] > 0][["spooled", "rows"]].tolist():
                marks = spool.marks(first, count) | np.uint8(Mark.UNPLACED)
                yield Block(spool.model, spool.codes(first, count), marks, NO_BOOT, 0, None, spool.dials(first, count))

    def _blocks_of(self, section: Section, with_codes: bool) -> Iterator[Block]:
        spool, model, boot, times = section.spool, section.spool.model, section.boot, section.times
        # A pause may lie anywhere among lost rows.
        gap_times = times._replace(source=TimeSource.RATE) if times and times.source != TimeSource.ARRIVAL else times
        size = max(1, BLOCK_SAMPLES // model.codec.channels_out)
        row = section.first_row - section.lost - section.skipped
        for missing, mark in ((section.lost, Mark.LOST), (section.skipped, Mark.SKIPPED)):
            for start in range(0, missing if self.fills_gaps else 0, size):
                marks = np.full(min(size, missing - start), mark, np.uint8)
                yield Block(model, None, marks, boot, row + start, gap_times)
            row += missing
        for start in range(0, section.rows, size):
            first, count = section.spooled + start, min(size, section.rows - start)
            marks = spool.marks(first, count)
            if section.events & Event.JUMP and boot == NO_BOOT:
                marks = marks | np.uint8(Mark.UNSURE)
            if times and times.is_guess and self.marks_times:
                marks = marks | np.uint8(Mark.UNTIMED)
            codes = spool.codes(first, count) if with_codes else None
            yield Block(model, codes, marks, boot, row + start, times, spool.dials(first, count))


@contextmanager
def receive(
    decoders: Sequence[native.Decoder],
    packets: Iterable[StoredPacket],
    fill_gaps: bool = True,
    timed: bool = False,
    sample_rate: float | None = None,
) -> Iterator[Reception]:
    """One sensor's packets, of any of these models. Raises InputError if none of them decodes."""
    models, ordered = [decoder.model for decoder in decoders], _as_they_arrived(packets)
    losses, by_tag = Losses(), _by_tag(ordered, models)
    tags = {tag for model in models for tag in model.tags}
    suspects = [] if tags.issuperset(by_tag) else _after_foreign(ordered, tags)
    losses.statuses[Status.OK] = sum(map(len, by_tag.values()))
    size = sum(len(stored.packet) for some in by_tag.values() for stored in some)
    with ExitStack() as stack:
        runs, unplaced = list[Run](), []
        for decoder in native.one_for_each_model(decoders):
            spool, model = stack.enter_context(closing(Spool(decoder))), decoder.model
            if model.format1_tag is not None and model.format1_tag in by_tag:
                placed = ledgers.of_format1(spool, by_tag.pop(model.format1_tag), losses)
                _mark_strays(spool, placed, suspects)
                runs += runs_of(spool, placed)
            if model.tag in by_tag:
                placed, rest = ledgers.of_format2(spool, unwrapped(model, by_tag.pop(model.tag), losses), losses)
                _mark_strays(spool, np.concatenate([placed, rest]), suspects)
                runs += runs_of(spool, placed)
                unplaced.append((spool, rest))
        for tag, others in by_tag.items():
            for stored in others:
                losses.refuse(stored.line, Status.PACKET if tag is None else Status.MODEL)
        reception = Reception(len(runs), in_order(runs, timed, sample_rate, losses), unplaced, losses, fill_gaps, timed)
        _check(reception, size)
        yield reception


def _as_they_arrived(packets: Iterable[StoredPacket]) -> list[StoredPacket]:
    ordered = list(packets)
    if all(stored.arrival is not None or not stored.packet for stored in ordered):
        ordered.sort(key=lambda stored: stored.arrival or 0)  # the servers' consoles save the newest first
    return ordered


def _by_tag(ordered: Sequence[StoredPacket], models: Sequence[Model]) -> dict[int | None, list[StoredPacket]]:
    by_tag = defaultdict[int | None, list[StoredPacket]](list)
    for model in models:  # formats 2 and 3 make one stream
        if model.format3_tag is not None:
            by_tag[model.format3_tag] = by_tag[model.tag]
    for stored in ordered:
        by_tag[tag_of(stored.packet)].append(stored)
    seconds = {model.format3_tag for model in models} - {None}
    return {tag: some for tag, some in by_tag.items() if some and tag not in seconds}


def _after_foreign(ordered: Sequence[StoredPacket], tags: set[int]) -> list[int]:
    """The lines that follow, on their port, bytes of no model that was given."""
    was_foreign, lines = dict[int | None, bool](), []
    for stored in ordered:
        if was_foreign.get(stored.port):
            lines.append(stored.line)
        was_foreign[stored.port] = tag_of(stored.packet) not in (None, *tags)
    return lines


def _mark_strays(spool: Spool, ledger: np.ndarray, suspects: Sequence[int]) -> None:
    """Other bytes decode by chance about once in a million, but then hardly start a boot or go on from other rows."""
    strays = np.isin(ledger["line"], suspects) & (ledger["events"] & (Event.GAP | Event.JUMP) > 0)
    for first, count in ledger[strays][["spooled", "rows"]].tolist():
        spool.add_mark(first, count, Mark.UNSURE)


def _check(reception: Reception, packet_bytes: int) -> None:
    if not (models := reception.models):
        if reception.losses.padded:
            raise InputError(f"No packet is intact: {Fate.PADDED.value}.")
        if reception.losses.statuses[Status.MODEL]:
            raise InputError("These packets come from another model. Give the model that encoded them.")
        raise InputError("There is no intact packet. Give one packet a line, in hex, as encode writes them.")
    if len({tuple((channel.name, channel.unit) for channel in model.signal.outputs) for model in models}) > 1:
        raise InputError(
            f"Models {listed(model.id for model in models)} have different channels, and cannot share one table.\n"
            "Decode the file once with each."
        )
    missing = sum(section.lost + section.skipped for section in reception.sections)
    most = min(MOST_PLACEHOLDERS, max(FEW_PLACEHOLDERS, PLACEHOLDERS_PER_BYTE * packet_bytes))
    if reception.fills_gaps and missing * models[0].codec.channels_out > most:
        raise InputError(
            f"The gaps add up to {counted(missing, 'row')}, too many to fill with placeholders.\n"
            "Give --place, which numbers the rows and leaves the gaps out."
        )
