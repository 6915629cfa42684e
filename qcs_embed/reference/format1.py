"""Reads packets of format 1, which no encoder of this release writes. Twin of qcs_format1.h."""

from qcs_embed.codec.bits import BitReader, Malformed
from qcs_embed.codec.rangecoder import RangeReader
from qcs_embed.codec.stage import Codec
from qcs_embed.limits import MAX_PACKET
from qcs_embed.model.packet import Decoded, Event, Status, fingerprint, max_frames
from qcs_embed.reference.bodies import Frames, read_range_coded, read_windows
from qcs_embed.reference.output import Stream, nothing, rows_of

HEADER_BYTES = 3
LONG = 1 << 13  # the packet ends in a part byte
POSITIONS = 1 << 13
FIRST_LAP = 4  # positions below this occur only at the start of a stream
LONGEST_GAP = 7168  # frames; anything further ahead is more likely a packet from the past
LAST_PART, ENDS_STREAM, PART_NUMBERS = 0x80, 0x40, 64


class Decoder:
    def __init__(self, codec: Codec) -> None:
        self.codec, self._stream = codec, Stream()
        self._expected = self._part_position = self._next_part = 0

    def decode(self, packet: bytes) -> Decoded:
        codec, stream = self.codec, self._stream
        if not HEADER_BYTES < len(packet) <= MAX_PACKET:
            return nothing(codec, Status.PACKET)
        header, body, part = int.from_bytes(packet[:HEADER_BYTES]), packet[HEADER_BYTES:], LAST_PART
        long, position = bool(header & LONG), header % POSITIONS
        if long:
            body, part = body[:-1], body[-1]
        number = part % PART_NUMBERS
        among_parts = number > 0 or self._next_part > 0
        continues = number > 0 and (number, position) == (self._next_part, self._part_position)
        in_turn = continues or (not among_parts and position == self._expected)
        if not in_turn and fingerprint(packet) in stream.recent:
            return nothing(codec, events=Event.DUPLICATE)
        events = Event.PART_LOST if among_parts and not continues else Event(0)
        self._next_part = 0
        if continues:
            body = stream.parts + body
        elif number:
            return nothing(codec, events=events)
        if len(body) > MAX_PACKET:
            return nothing(codec, Status.PACKET)
        if part & LAST_PART:
            try:
                decoded = self._decode_body(body, position, long, bool(part & ENDS_STREAM), events)
            except Malformed:
                return nothing(codec, Status.PACKET)
        else:
            stream.parts, self._part_position, self._next_part = body, position, number % (PART_NUMBERS - 1) + 1
            decoded = nothing(codec, events=events)
        stream.recent.append(fingerprint(packet))
        return decoded

    def _locate(self, position: int) -> tuple[Event, int]:
        """What happened since the last packet, and how many rows it cost."""
        expected, events = self._expected, Event.START if position == 0 else Event(0)
        if position < min(expected, FIRST_LAP):
            expected, events = 0, events | Event.REBOOT
        missing = position - expected
        if missing < 0:
            missing += POSITIONS - FIRST_LAP
        if missing > LONGEST_GAP:
            return Event.JUMP, 0
        if missing:
            events |= Event.GAP
        filling = max(0, self.codec.delay - expected)
        return events, max(0, missing - filling) * self.codec.hop

    def _decode_body(self, body: bytes, position: int, long: bool, ends: bool, events: Event) -> Decoded:
        codec, stream = self.codec, self._stream
        last_rows = codec.hop
        if ends:
            if len(body) < 2:
                raise Malformed
            body, last_rows, events = body[:-2], int.from_bytes(body[-2:]), events | Event.END
        located, lost_rows = self._locate(position)
        history, unsure = stream.history, stream.unsure
        if located:
            history, unsure = None, codec.delay if position else 0
        filling = max(0, codec.delay - position)
        frames = self._read(body, long, history, filling)
        count = len(frames.windows)
        if not 1 <= last_rows <= codec.hop or not (count or ends):
            raise Malformed
        samples, marks = rows_of(codec, frames, filling, unsure, last_rows)
        stream.history, stream.unsure = frames.history, max(0, unsure - count)
        self._expected = 0 if ends else position + count
        if self._expected >= POSITIONS:
            self._expected -= POSITIONS - FIRST_LAP
        return Decoded(samples, marks, Status.OK, events | located, lost_rows)

    def _read(self, body: bytes, long: bool, history: object, filling: int) -> Frames:
        codec = self.codec
        if not body:
            return Frames([], [], history)
        if not codec.window_bits:
            reader = RangeReader(body)
            frames = read_range_coded(codec, reader, history, filling, may_be_raw=False)
            if len(body) > reader.length + 1:
                raise Malformed
            return frames
        each = codec.window_bits + 1 if long else codec.window_bits  # a long packet has a flag for each window
        count, bits = 8 * len(body) // each, BitReader.of(body)
        if count > max_frames(codec) or (count * each + 7) // 8 != len(body):
            raise Malformed
        windows = read_windows(codec, bits, count)
        return Frames(windows, [long and bits.take_flag() for _ in range(count)], None)
