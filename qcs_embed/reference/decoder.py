"""The gateway: packets of one sensor in, rows out. Twin of qcs_gateway.h and qcs_part_reader.h."""

import numpy as np

from qcs_embed.codec.bits import MOST_PADDING, BitReader, Malformed
from qcs_embed.model import Model, header, parts
from qcs_embed.model import packet as wire
from qcs_embed.model.header import Form
from qcs_embed.model.packet import Decoded, Event, Mark, Status
from qcs_embed.reference import format1
from qcs_embed.reference.bodies import Frames, read_body
from qcs_embed.reference.output import Stream, nothing, rows_of
from qcs_embed.reference.track import Track


class Decoder:
    def __init__(self, model: Model) -> None:
        self.model, self.codec = model, model.codec
        self._restart(model.tag)

    def _restart(self, tag: int) -> None:
        """A change of format drops all that the stream held."""
        self._tag, self._stream, self._track, self._format1 = (
            tag,
            Stream(),
            Track(self.codec),
            format1.Decoder(self.codec),
        )
        self._parts: list[parts.Part] = []

    def decode(self, packet: bytes) -> Decoded:
        tag = wire.tag_of(packet)
        if tag is None or len(packet) > wire.max_whole_bytes(self.codec):
            return nothing(self.codec, Status.PACKET)
        if tag not in self.model.tags:
            return nothing(self.codec, Status.MODEL)
        if tag != self._tag:
            self._restart(tag)
        if tag == self.model.format1_tag:
            return self._format1.decode(packet)
        try:
            return self._decode_part(packet) if parts.is_part(packet) else self._decode_whole(packet)
        except Malformed:
            return nothing(self.codec, Status.PACKET)

    def _decode_part(self, packet: bytes) -> Decoded:
        """Parts must come in order. Others may come between them."""
        part, held, recent = parts.read(packet), self._parts, self._stream.recent
        continues = bool(held) and (part.check, part.number) == (held[0].check, len(held))
        if not continues and wire.fingerprint(packet) in recent:
            return nothing(self.codec, events=Event.DUPLICATE)
        if not continues and part.number:
            return nothing(self.codec, events=Event.PART_LOST)
        events = Event.PART_LOST if held and not continues else Event(0)
        held, self._parts = [*held, part] if continues else [part], []
        if 1 + sum(len(one.payload) for one in held) > wire.max_whole_bytes(self.codec):
            raise Malformed
        recent.append(wire.fingerprint(packet))
        if not part.last:
            self._parts = held
            return nothing(self.codec, events=events)
        whole = parts.join(packet[:1], held)
        if whole is None:
            raise Malformed
        decoded = self._decode_whole(whole)
        return decoded._replace(events=decoded.events | events)

    def _decode_whole(self, packet: bytes) -> Decoded:
        """The stream changes only if the packet is well formed."""
        codec, stream, reader = self.codec, self._stream, BitReader.of(packet)
        head = header.read(codec, reader)
        if head.form == Form.PART:
            raise Malformed
        located = self._track.locate(head)
        if not located.in_turn and wire.fingerprint(packet) in stream.recent:
            return nothing(codec, events=Event.DUPLICATE)
        if head.age == 0:
            history, unsure = None, 0
        elif located.in_turn:
            history, unsure = stream.history, stream.unsure
        else:
            history, unsure = None, codec.delay
        filling = header.filling_frames(codec, head.age)
        if head.last_rows != 0:
            frames = read_body(codec, reader.take_rest(), history, filling)
        elif reader.left <= MOST_PADDING and not codec.delay:
            frames = Frames([], [], None)
        else:
            raise Malformed
        samples, marks = rows_of(codec, frames, filling, unsure, head.last_rows or codec.hop)
        if codec.gateway_network:
            samples = codec.gateway_network.refined(samples, codec.hop, codec.delay)

        count, events = len(frames.windows), located.events
        age = header.age_after(codec, head.age, count)
        if head.last_rows is not None:
            age, events = 0, events | Event.END
        if events & Event.UNPLACED:
            marks |= np.uint8(Mark.UNPLACED)
        elif not events & Event.LATE:
            stream.history, stream.unsure = frames.history, max(0, unsure - count)
        if self._parts and events & Event.GAP:
            self._parts, events = [], events | Event.PART_LOST
        self._track.advance(head, located, len(marks), age)
        stream.recent.append(wire.fingerprint(packet))
        boot, row, _ = located.place
        return Decoded(samples, marks, Status.OK, events, located.lost_rows, boot, row, head.skipped, head.stamp)
