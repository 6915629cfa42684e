"""The gateway: packets of one sensor in, rows out. Twin of qcs_gateway.h and qcs_track.h."""

from collections import deque

import numpy as np

from qcs_embed.codec.arithmetic import saturate
from qcs_embed.limits import MAX_PACKET
from qcs_embed.model import Model
from qcs_embed.model import packet as wire
from qcs_embed.model.packet import Decoded, Event, Mark, Status
from qcs_embed.reference.bodies import Frame, read_fixed, read_variable
from qcs_embed.reference.frames import apply, code_words, overlapping, with_history
from qcs_embed.reference.rangecoder import Malformed


def _fingerprint(packet: bytes) -> int:
    """Never 0, which marks an empty place in C."""
    value, words = 0, (int.from_bytes(packet[at : at + 4], "little") for at in range(0, len(packet) + 1, 4))
    for word in (len(packet), *words):
        value = (value ^ word) * 0x9E3779B1 % 2**32
        value ^= value >> 15
    return value or 1


class Decoder:
    def __init__(self, model: Model) -> None:
        self.model, self.codec = model, model.codec
        self._expected, self._unsure = 0, 0  # the next position, and how many frames from there overlap a lost one
        self._history: np.ndarray | None = None
        self._recent: deque[int] = deque(maxlen=wire.RECENT_PACKETS)
        self._parts, self._part_position, self._next_part = b"", 0, 0

    def _nothing(self, status: Status = Status.OK, events: int = 0) -> Decoded:
        return Decoded(
            np.zeros((0, self.codec.channels_out), np.int16), np.zeros(0, np.uint8), status, Event(events), 0
        )

    def decode(self, packet: bytes) -> Decoded:
        if not wire.HEADER_BYTES < len(packet) <= MAX_PACKET:
            return self._nothing(Status.PACKET)
        if wire.tag_of(packet) != self.model.tag:
            return self._nothing(Status.MODEL)
        header, body = int.from_bytes(packet[: wire.HEADER_BYTES]), packet[wire.HEADER_BYTES :]
        long, position = bool(header & wire.LONG), header % wire.POSITIONS
        body, part = (body[:-1], body[-1]) if long else (body, wire.LAST_PART)
        number, fingerprint = part % wire.PART_NUMBERS, _fingerprint(packet)
        continues = number > 0 and (number, position) == (self._next_part, self._part_position)
        in_turn = continues or not (number or self._next_part or position != self._expected)
        if not in_turn and fingerprint in self._recent:
            return self._nothing(events=Event.DUPLICATE)
        events = Event.PART_LOST if not continues and (number or self._next_part) else Event(0)
        body, self._next_part = self._parts * continues + body, 0
        if number and not continues:
            return self._nothing(events=events)
        if len(body) > MAX_PACKET:
            return self._nothing(Status.PACKET)
        if part & wire.LAST_PART:
            try:
                decoded = self._decode_body(body, position, long, bool(part & wire.ENDS_STREAM), events)
            except Malformed:
                return self._nothing(Status.PACKET)
        else:
            self._parts, self._part_position, self._next_part = body, position, wire.next_part(number)
            decoded = self._nothing(events=events)
        self._recent.append(fingerprint)
        return decoded

    def _locate(self, position: int) -> tuple[Event, int]:
        """What happened since the last packet, and how many rows it cost."""
        expected, events = self._expected, Event(0)
        if position < min(expected, wire.FIRST_LAP):
            expected, events = 0, Event.REBOOT
        missing = (
            (position - expected) % (wire.POSITIONS - wire.FIRST_LAP) if position < expected else position - expected
        )
        if missing > wire.LONGEST_GAP:
            return Event.JUMP, 0
        filling = max(0, min(self.codec.delay, expected + missing) - expected)
        return events | Event.GAP * (missing > 0) | Event.START * (position == 0), (missing - filling) * self.codec.hop

    def _decode_body(self, body: bytes, position: int, long: bool, ends: bool, events: Event) -> Decoded:
        codec = self.codec
        last_rows = int.from_bytes(body[-2:]) if ends else codec.hop
        if len(body) < 2 * ends or not 1 <= last_rows <= codec.hop:
            raise Malformed
        body = body[: len(body) - 2 * ends]
        frames = read_variable(codec, body) if codec.entropy else read_fixed(codec, body, long)
        filling = max(0, codec.delay - position)
        if (not frames and not ends) or (len(frames) <= filling and last_rows < codec.hop):
            raise Malformed
        if any(frame.alarm for frame in frames[:filling]):
            raise Malformed
        located, lost_rows = self._locate(position)
        if located:
            self._history, self._unsure = None, codec.delay * (position > 0)
        samples, marks = self._synthesise(frames) if frames else self._nothing()[:2]
        self._expected = 0 if ends else wire.advance(position, len(frames))
        rows = slice(filling * codec.hop, (len(frames) - 1) * codec.hop + last_rows)
        return Decoded(samples[rows], marks[rows], Status.OK, Event(events | located | Event.END * ends), lost_rows)

    def _synthesise(self, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
        codec = self.codec
        codes = with_history(self._history, code_words(codec, np.array([f.indices for f in frames])), codec.delay)
        samples = apply(codec.decoder, overlapping(codes, codec.span)).reshape(len(frames), codec.hop, -1).astype(int)
        marks = np.zeros(len(frames), np.uint8)
        marks[: self._unsure] = Mark.UNSURE
        for n, frame in enumerate(frames):
            if frame.residual is not None:
                samples[n] += frame.residual.reshape(codec.hop, -1) << codec.guard.step
            elif frame.alarm:
                marks[n] = Mark.FLAGGED
        self._history, self._unsure = codes[len(frames) :], max(0, self._unsure - len(frames))
        return saturate(samples).reshape(-1, codec.channels_out), marks.repeat(codec.hop)
