"""The gateway: packets of one sensor in, rows out. Twin of qcs_gateway.h."""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from qcs_embed.codec.bits import MOST_PADDING, BitReader, Malformed
from qcs_embed.model import Model, header, parts, repair, slices, timing
from qcs_embed.model import packet as wire
from qcs_embed.model.forms import Kind, kind_of
from qcs_embed.model.header import Form, Header
from qcs_embed.model.packet import NO_BOOT, NO_TIMING, Decoded, Event, Mark, Status, TimeSource, Timing
from qcs_embed.reference import extras, format1
from qcs_embed.reference.bodies import Context, Frames, read_body
from qcs_embed.reference.clock import NO_LINE, Line
from qcs_embed.reference.output import RECENT_PACKETS, nothing, rows_of
from qcs_embed.reference.pasts import STEADY_BYTES, Past, Pasts, piece_fingerprint
from qcs_embed.reference.repair_reader import RepairReader
from qcs_embed.reference.spans import Place, Spans, Stretch
from qcs_embed.reference.track import PROOF, Guess, Track

SEEN_PACKETS = 512  # whose bytes are known again
OVERLAPS = 3  # for the live rows, a backlog, and a packet that is not yet placed
MOST_UNFINISHED = 2  # packets in parts: a live one, and one of a backlog


@dataclass
class _Unfinished:
    held: list[parts.Part]
    is_reported: bool = False  # as lost


class Decoder:
    def __init__(self, model: Model) -> None:
        self.model, self.codec = model, model.codec
        self._arrival = 0
        self._restart(False)

    def _restart(self, is_format1: bool) -> None:
        """A change of format drops all that the stream held."""
        self._is_format1, self._format1 = is_format1, format1.Decoder(self.codec)
        self._spans = Spans(self.codec, timing.period_of(self.model.signal), idle=timing.idle_time(self.model.signal))
        self._track, self._seen = Track(self._spans, self.codec.hop), deque[int](maxlen=SEEN_PACKETS)
        # By the place that it serves: the chain's history, and the frames to come that overlap a lost one.
        self._overlaps: dict[Place, tuple[Any, int]] = {}
        self._repair = self.model.repair and RepairReader(self.model.repair.symbol)
        self._pasts = Pasts()
        self._unfinished: list[_Unfinished] = []  # the newest last
        self._is_interleaved = False  # a packet that was reported lost has gone on after all

    def arrival(self, microseconds: int) -> None:
        self._arrival = microseconds if microseconds >= timing.FIRST_DATE else 0

    def decode(self, packet: bytes) -> Decoded:
        is_frame = repair.is_frame(packet, self.model.format3_tag) and len(packet) <= wire.max_whole_bytes(self.codec)
        decoded = (
            self._unwrap(self._repair, packet) if self._repair and (is_frame or not packet) else self._decode(packet)
        )
        self._arrival = 0
        return decoded

    def _unwrap(self, reader: RepairReader, packet: bytes) -> Decoded:
        """Decodes a frame's own packet or, if it has none or there is no frame, the oldest that has become whole."""
        rest, is_mended = b"", False
        if packet:
            try:
                reader.take(frame := repair.read(packet, reader.symbol))
            except Malformed:
                return nothing(self.codec, Status.PACKET)
            rest = frame.source if frame.kind == repair.Kind.WHOLE else b""
        if not rest:
            if not (found := reader.next_packet()):
                return nothing(self.codec, Status.OK if packet else Status.PACKET)
            rest, is_mended = found
        decoded = self._decode(bytes([self.model.tag >> (wire.TAG_BITS - 8)]) + rest)
        if decoded.status == Status.OK and is_mended:
            decoded = decoded._replace(events=decoded.events | Event.MENDED)
        if decoded.status == Status.OK and reader.has_packet():
            decoded = decoded._replace(events=decoded.events | Event.MORE)
        return decoded

    def _is_recent(self, packet: bytes) -> bool:
        return wire.fingerprint(packet) in islice(self._seen, RECENT_PACKETS)

    def _decode(self, packet: bytes) -> Decoded:
        tag = wire.tag_of(packet)
        if tag is None or len(packet) > self.model.longest_packet:
            return nothing(self.codec, Status.PACKET)
        if tag not in self.model.tags:
            return nothing(self.codec, Status.MODEL)
        is_format1 = tag == self.model.format1_tag
        if is_format1 != self._is_format1:
            self._restart(is_format1)
        if is_format1:
            return self._format1.decode(packet)
        readers = {Kind.PART: self._decode_part, Kind.SLICE: self._decode_piece}
        try:
            return readers.get(kind_of(self.model, packet), self._decode_whole)(packet)
        except Malformed:
            return nothing(self.codec, Status.PACKET)

    def _report_unfinished(self) -> Event:
        """Unless packets are known to come between each other's parts."""
        lost = [one for one in self._unfinished if not (one.is_reported or self._is_interleaved)]
        for one in lost:
            one.is_reported = True
        return Event.PART_LOST if lost else Event(0)

    def _decode_part(self, packet: bytes) -> Decoded:
        """Parts must come in order. Others may come between them."""
        part, events = parts.read(packet), Event(0)
        wanted = (
            one for one in self._unfinished[::-1] if (one.held[0].check, len(one.held)) == (part.check, part.number)
        )
        if unfinished := next(wanted, None):
            self._unfinished = [one for one in self._unfinished if one is not unfinished]
            self._is_interleaved |= unfinished.is_reported
        elif self._is_recent(packet):
            return nothing(self.codec, events=Event.DUPLICATE)
        elif part.number:
            return nothing(self.codec, events=Event.PART_LOST)
        else:
            events = self._report_unfinished()
            if len(self._unfinished) == MOST_UNFINISHED and not self._unfinished.pop(0).is_reported:
                events = Event.PART_LOST
        held = [*unfinished.held, part] if unfinished else [part]
        if 1 + sum(len(one.payload) for one in held) > self.model.longest_packet:
            raise Malformed
        self._seen.appendleft(wire.fingerprint(packet))
        if not part.last:
            self._unfinished.append(_Unfinished(held))
            return nothing(self.codec, events=events)
        whole = parts.join(packet[:1], held)
        if whole is None:
            raise Malformed
        decoded = self._decode_whole(whole)
        return decoded._replace(events=decoded.events | events)

    def _decode_whole(self, packet: bytes) -> Decoded:
        codec, reader, fingerprint = self.codec, BitReader.of(packet), wire.fingerprint(packet)
        head = header.read(self.model, reader)
        is_seen = fingerprint in self._seen
        guess = self._track.best_guess(head, is_seen)
        if self._is_recent(packet) and not self._spans.is_next(_place_of(head, guess), head.skipped):
            return nothing(codec, events=Event.DUPLICATE)
        decoded, _ = self._decode_placed(head, reader, guess, is_seen, None)
        self._seen.appendleft(fingerprint)
        return decoded

    def _decode_piece(self, packet: bytes) -> Decoded:
        """Pieces must come in order, but those of two pasts may take turns."""
        piece, pasts = slices.read(packet), self._pasts
        fingerprint = piece_fingerprint(packet, piece.number)
        past = pasts.room_for(piece.number) if piece.is_cold else pasts.past_of(piece.number)
        is_next = past is not None and past.used > 0 and past.expected == piece.number
        if fingerprint in self._seen and not (is_next and len(piece.payload) <= STEADY_BYTES):
            return nothing(self.codec, events=Event.DUPLICATE)
        if not past:
            pasts.note_orphan(piece.number)
            return nothing(self.codec, events=Event.PART_LOST)
        whole = piece
        if past.joined and not piece.is_cold:
            whole = past.joined._replace(payload=past.joined.payload + piece.payload)
        if (whole is not piece and piece.is_headed) or len(whole.payload) > self.model.longest_packet:
            raise Malformed
        decoded = nothing(self.codec) if piece.has_more else self._decode_slice(past, whole)
        if piece.has_more and whole.is_cold:
            past.context, past.place = None, past.place if is_next else past.place._replace(boot=NO_BOOT)
        past.joined = whole if piece.has_more else None
        pasts.note_taken(past, piece.number)
        self._seen.appendleft(fingerprint)
        return decoded

    def _decode_slice(self, past: Past, whole: slices.Piece) -> Decoded:
        reader, before = BitReader.of(whole.payload), None if whole.is_cold else past.context
        if before:
            past.close()  # a body that proves malformed has spoilt it
        head = header.read_place(self.codec, reader) if whole.is_headed else Header(Form.FULL, 0, *past.place)
        if not whole.is_cold and (head.boot, head.row, head.age) != past.place:
            raise Malformed
        told = Guess(head.boot, head.row, PROOF)
        decoded, frames = self._decode_placed(head._replace(extended=True), reader, told, False, before)
        age = header.age_after(self.codec, head.age, len(frames.windows))
        context = frames.context if head.last_rows is None else None
        self._pasts.note_slice(past, Place(head.boot, head.row + len(decoded.marks), age), context, whole.is_cold)
        return decoded

    def _decode_placed(
        self, head: Header, reader: BitReader, guess: Guess | None, is_seen: bool, past: Context | None
    ) -> tuple[Decoded, Frames]:
        """Decodes and times it. The stream changes only if it is well formed."""
        codec, place = self.codec, _place_of(head, guess)
        history, unsure = self._overlaps.get(place, (None, codec.delay)) if head.age else (None, 0)
        filling = header.filling_frames(codec, head.age)
        if head.last_rows != 0:
            frames = read_body(codec, reader.take_rest(), history, filling, past, head.extended)
        elif reader.left <= MOST_PADDING and not codec.delay:
            frames = Frames([], [], None)
        else:
            raise Malformed
        samples, marks = rows_of(codec, frames, filling, unsure, head.last_rows or codec.hop)
        if codec.gateway_network:
            samples = codec.gateway_network.refined(samples, codec.hop, codec.delay)
        dial = extras.restore(self.model, samples, marks, frames.extras[filling:])

        count, ends = len(frames.windows), head.last_rows is not None
        after = Place(place.boot, place.row + len(marks), 0 if ends else header.age_after(codec, head.age, count))
        is_placed = guess is not None and guess.evidence >= PROOF
        holder = self._spans.holder(place, after.row)
        is_repeat = is_placed and (holder is not None or (is_seen and not self._spans.top(place.boot)))
        if guess and not is_repeat:
            self._keep_overlap(place, after, (frames.history, max(0, unsure - count)))
        if guess:
            self._track.note(guess, len(marks))
        if not is_placed:
            marks |= np.uint8(Mark.UNPLACED)
            return Decoded(samples, marks, Status.OK, Event.JUMP | Event.UNPLACED, 0, dial=dial), frames

        events, lost_rows = self._spans.events_at(place)
        if is_repeat:
            events, lost_rows = events & Event.START | Event.JUMP | Event.LATE, 0
            marks, line = marks | np.uint8(Mark.REPEATED), holder.clock.line.as_guess() if holder else NO_LINE
        else:
            stretch = Stretch(place, after.row, after.age, head.skipped, head.unpaused, head.stamp)
            line = self._spans.add(stretch, self._arrival)[1].line
        if ends:
            events |= Event.END
        if events & Event.GAP:
            events |= self._report_unfinished()
        where = place.boot, place.row, head.skipped, head.stamp, _timing_of(line, place.row)
        return Decoded(samples, marks, Status.OK, events, lost_rows, *where, dial), frames

    def _keep_overlap(self, used: Place, serves: Place, overlap: tuple[Any, int]) -> None:
        """In place of the one that it went on from, or else of the oldest."""
        self._overlaps.pop(used, None)
        if serves.age:
            if not self._overlaps.pop(serves, None) and len(self._overlaps) == OVERLAPS:
                del self._overlaps[next(iter(self._overlaps))]
            self._overlaps[serves] = overlap


def _place_of(head: Header, guess: Guess | None) -> Place:
    return Place(guess.boot, guess.row, head.age) if guess else Place(NO_BOOT, 0, head.age)


def _timing_of(line: Line, row: int) -> Timing:
    if line.source == TimeSource.NONE:
        return NO_TIMING
    return Timing(line.at(row), timing.duration(10**6, line.period), line.source, int(line.is_guess))
