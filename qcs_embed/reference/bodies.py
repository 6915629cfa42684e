"""A packet's body: frames as bytes, at fixed and at variable rate. Twin of qcs_write_*.h and qcs_read_*.h."""

from dataclasses import dataclass, replace

import numpy as np

from qcs_embed.model import Codec
from qcs_embed.model.packet import max_frames
from qcs_embed.reference.prior import Mixture, Prior
from qcs_embed.reference.rangecoder import Malformed, RangeReader, RangeWriter

ALARM_ODDS = 8


@dataclass(frozen=True)
class Frame:
    indices: np.ndarray
    alarm: bool = False  # the guard tripped: a flag at fixed rate, a residual at variable rate
    residual: np.ndarray | None = None


def _stop_odds(frames: int) -> int:
    return max(3, frames.bit_length())


def _widths(codec: Codec) -> list[int]:
    return [quantizer.bits for quantizer in codec.quantizers for _ in range(quantizer.count)]


class FixedBody:
    """Each window's indices, then, in a long packet only, one flag bit a window."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.bits, self.flags = codec, "", ""

    @property
    def needs_long(self) -> bool:
        return "1" in self.flags

    def add(self, frame: Frame) -> None:
        fields = (f"{index:0{width}b}" for index, width in zip(frame.indices, _widths(self.codec), strict=True))
        self.bits += "".join(fields).ljust(self.codec.window_bits, "0")
        self.flags += "01"[frame.alarm]

    def finish(self, long: bool) -> bytes:
        bits = self.bits + self.flags * long
        return (int("0" + bits, 2) << -len(bits) % 8).to_bytes((len(bits) + 7) // 8)


class VariableBody:
    """Range-coded frames, with a stop flag after each."""

    needs_long = False

    def __init__(self, codec: Codec) -> None:
        self.prior, self.writer, self.channels = Prior(codec), RangeWriter(), codec.channels_in

    def add(self, frame: Frame) -> None:
        if self.prior.frames:
            self.writer.put_rare(False, _stop_odds(self.prior.frames))
        self.prior.frame(lambda latent, mixture: mixture.write(self.writer, int(frame.indices[latent])))
        self.writer.put_rare(frame.alarm, ALARM_ODDS)
        if frame.residual is not None:
            for channel in frame.residual.reshape(-1, self.channels).T:
                self._add_residual(channel)

    def _add_residual(self, values: np.ndarray) -> None:
        entropy, total = self.prior.entropy, min(int(np.abs(values).sum()), 131071)
        fits = (n for n in range(15) if total * int(entropy.sharpness[16 * n + 8]) <= 1700 * len(values))
        width = next(fits, 15)
        self.writer.put_bits(width, 4)
        mixture = Mixture.for_residual(entropy, width)
        for value in values.tolist():
            mixture.write(self.writer, value)

    def finish(self, long: bool) -> bytes:
        if not self.prior.frames:
            return b""
        writer = replace(self.writer)
        writer.put_rare(True, _stop_odds(self.prior.frames))
        return writer.finish()


def read_fixed(codec: Codec, body: bytes, long: bool) -> list[Frame]:
    count = 8 * len(body) // (codec.window_bits + long)
    if count > max_frames(codec) or (count * (codec.window_bits + long) + 7) // 8 != len(body):
        raise Malformed
    bits = np.unpackbits(np.frombuffer(body, np.uint8)).astype(np.int16)
    windows = bits[: count * codec.window_bits].reshape(count, codec.window_bits)
    fields = np.split(windows, np.cumsum(_widths(codec)), 1)[:-1]
    indices = np.stack([field @ (1 << np.arange(field.shape[1])[::-1]) for field in fields], 1).astype(np.int16)
    if (indices >= [len(quantizer.codebook) for quantizer in codec.quantizers for _ in range(quantizer.count)]).any():
        raise Malformed
    return [Frame(row, long and bool(bits[windows.size + n])) for n, row in enumerate(indices)]


def read_variable(codec: Codec, body: bytes) -> list[Frame]:
    prior, reader = Prior(codec), RangeReader(body)
    frames: list[Frame] = []
    while body and not (frames and reader.take_rare(_stop_odds(len(frames)))):
        if len(frames) == max_frames(codec):
            raise Malformed
        frame = Frame(prior.frame(lambda _, mixture: mixture.read(reader)))
        if reader.take_rare(ALARM_ODDS):
            mixtures = (Mixture.for_residual(prior.entropy, reader.take_bits(4)) for _ in range(codec.channels_in))
            channels = [[mixture.read(reader) for _ in range(codec.hop)] for mixture in mixtures]
            frame = Frame(frame.indices, True, np.ravel(channels, "F"))
        frames.append(frame)
    reader.finish()
    return frames
