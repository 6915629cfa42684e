"""The sensor: rows in, packets out. Twin of qcs_sensor.h, qcs_guard.h and qcs_sender.h."""

import numpy as np

from qcs_embed.model import Codec, Model
from qcs_embed.model import packet as wire
from qcs_embed.reference.bodies import FixedBody, Frame, VariableBody
from qcs_embed.reference.frames import apply, code_words, indices_of, overlapping, with_history


class _Guard:
    """A bound on each sample's error, and a token bucket on squared error."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.credit = codec, codec.guard.capacity

    def judge(self, indices: np.ndarray, error: np.ndarray) -> Frame:
        guard, error = self.codec.guard, error.reshape(self.codec.hop, -1)
        self.credit = min(self.credit + guard.refill, guard.capacity)
        cost = int((np.square(np.minimum(np.abs(error), guard.bound) * guard.gain).sum(0) >> 24).sum())
        alarm = bool((np.abs(error) > guard.bound).any()) or cost > self.credit
        self.credit -= guard.refill if alarm else cost
        if alarm and self.codec.entropy:
            step = guard.step.astype(np.int64)
            return Frame(indices, True, ((error + (1 << step >> 1)) >> step).ravel())
        return Frame(indices, alarm)


class _Sender:
    def __init__(self, model: Model) -> None:
        self.model, self.size, self.max_frames = model, model.packet, wire.max_frames(model.codec)
        self.position = 0
        self.packets: list[bytes] = []
        self._open([])

    def _open(self, frames: list[Frame]) -> None:
        self.frames, self.body = frames, (VariableBody if self.model.codec.entropy else FixedBody)(self.model.codec)
        for frame in frames:
            self.body.add(frame)

    def _fits(self, ends: bool) -> bool:
        long = ends or self.body.needs_long
        return wire.HEADER_BYTES + len(self.body.finish(long)) + 2 * ends + long <= self.size

    def add(self, frame: Frame, last_rows: int) -> None:
        self.frames.append(frame)
        self.body.add(frame)
        if len(self.frames) > 1 and not self._fits(last_rows > 0):
            self._open(self.frames[:-1])
            self.send()
            self._open([frame])
        if last_rows:
            self.send(last_rows)
        else:
            self.send_if_full()

    def send_if_full(self) -> None:
        full = len(self.frames) >= self.max_frames or not self._fits(False)
        if isinstance(self.body, FixedBody):
            full |= (len(self.frames) + 1) * self.model.codec.window_bits > 8 * (self.size - wire.HEADER_BYTES)
        if full:
            self.send()

    def end(self) -> None:
        """For a stream whose last frame was added before anyone knew that it was the last."""
        if not self._fits(True):
            self.send()
        self.send(self.model.codec.hop)

    def send(self, last_rows: int = 0) -> None:
        if not self.frames and not last_rows:
            return
        long = last_rows > 0 or self.body.needs_long or not self._fits(False)
        header = (self.model.tag << 14 | wire.LONG * long | self.position).to_bytes(wire.HEADER_BYTES)
        body = self.body.finish(long) + (last_rows.to_bytes(2) if last_rows else b"")
        number, room = 0, self.size - wire.HEADER_BYTES - 1
        while long and len(body) > room:
            self.packets.append(header + body[:room] + bytes([number]))
            number, body = wire.next_part(number), body[room:]
        self.packets.append(
            header + body + bytes([number | wire.LAST_PART | wire.ENDS_STREAM * (last_rows > 0)]) * long
        )
        self.position = 0 if last_rows else wire.advance(self.position, len(self.frames))
        self._open([])


class Encoder:
    """Each method gives the packets that it completed."""

    def __init__(self, model: Model) -> None:
        self.codec, self._sender = model.codec, _Sender(model)
        self._restart()

    def _restart(self) -> None:
        self._rows: np.ndarray | None = None  # the hops that the next frame sees again, then an unfinished hop
        self._history: np.ndarray | None = None
        self._guard, self._frames = _Guard(self.codec), 0

    def _sent(self) -> list[bytes]:
        packets, self._sender.packets = self._sender.packets, []
        return packets

    def limit(self, size: int, max_delay: int | None = None) -> list[bytes]:
        self._sender.size, self._sender.max_frames = size, wire.frames_per_packet(self.codec, size, max_delay)
        self._sender.send_if_full()
        return self._sent()

    def push(self, rows: np.ndarray) -> list[bytes]:
        """Takes (rows, channels) int16."""
        if len(rows):
            self._take(rows, 0)
        return self._sent()

    def close(self) -> list[bytes]:
        self._sender.send()
        return self._sent()

    def flush(self) -> list[bytes]:
        if self._rows is not None:
            partial = len(self._rows) % self.codec.hop
            padding = -partial % self.codec.hop + self.codec.delay * self.codec.hop
            if padding:
                self._take(self._rows[-1:].repeat(padding, 0), partial or self.codec.hop)
            else:
                self._sender.end()
            self._restart()
        return self._sent()

    def _take(self, rows: np.ndarray, last_rows: int) -> None:
        codec = self.codec
        self._rows = rows = with_history(self._rows, rows, codec.delay * codec.hop)
        count = len(rows) // codec.hop - codec.delay
        if not count:
            return
        spans = overlapping(rows[: len(rows) // codec.hop * codec.hop].reshape(-1, codec.frame_in), codec.span)
        indices = indices_of(codec, spans)
        errors = spans[:, : codec.frame_in].astype(np.int64) - self._estimates(indices)
        for n in range(count):
            # The first frames only fill the filters: nothing comes out for them.
            frame = self._guard.judge(indices[n], errors[n]) if self._frames >= codec.delay else Frame(indices[n])
            self._sender.add(frame, last_rows * (n == count - 1))
            self._frames += 1
        self._rows = rows[count * codec.hop :]

    def _estimates(self, indices: np.ndarray) -> np.ndarray:
        codec = self.codec
        if codec.guard.centre is not None:
            return np.tile(codec.guard.centre, codec.hop)
        assert codec.monitor
        codes = with_history(self._history, code_words(codec, indices), codec.delay)
        self._history = codes[len(indices) :]
        return apply(codec.monitor, overlapping(codes, codec.span))


def encode(model: Model, rows: np.ndarray, size: int | None = None, max_delay: int | None = None) -> list[bytes]:
    """One whole stream."""
    encoder = Encoder(model)
    return encoder.limit(size or model.packet, max_delay) + encoder.push(rows) + encoder.flush()
