"""The generated C, called through cffi. It has the reference's methods, gives the same bits, and releases the GIL."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cffi
import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.host import harness
from qcs_embed.limits import MAX_PACKET
from qcs_embed.model import Model
from qcs_embed.model.packet import Decoded, Event, Status, frames_per_packet, max_frames

_DECLARATIONS = """
uint32_t qcs_harness_size(void);
int qcs_harness_init(void *, uint32_t);
int32_t qcs_harness_limit(void *, void *, uint32_t, uint32_t);
int32_t qcs_harness_push(void *, void *, const void *, uint32_t);
int32_t qcs_harness_close(void *, void *);
int32_t qcs_harness_flush(void *, void *);
void qcs_harness_indices(void *, const void *, void *, uint32_t);
size_t qcs_harness_desk_size(void);
size_t qcs_harness_stream_size(void);
void qcs_harness_desk_init(void *, void *, void *, size_t, void *);
void qcs_harness_stream_init(void *);
int32_t qcs_harness_decode(void *, void *, const char *, size_t);
size_t qcs_harness_decode_many(void *, void *, const void *, const void *, size_t, void *, void *);
"""
CHUNK_SAMPLES = 1 << 18
BATCH_PACKETS = 1024
RESULT = np.dtype([("status", "i4"), ("events", "u4"), ("rows", "u4"), ("lost_rows", "u4")])
_OK, _NO_EVENT, _new_tuple = Status.OK, Event(0), tuple.__new__


@cache
def _ffi() -> cffi.FFI:
    ffi = cffi.FFI()
    ffi.cdef(_DECLARATIONS)
    return ffi


def _allocate(size: int) -> Any:
    return _ffi().new("uint64_t[]", size // 8 + 1)


def _int16_rows(rows: np.ndarray, width: int) -> np.ndarray:
    if rows.dtype != np.int16 or rows.ndim != 2 or rows.shape[1] != width:
        raise InputError(f"Expected int16 codes of shape (rows, {width}), but got {rows.dtype} {rows.shape}.")
    return np.require(rows, requirements=["C", "A"])


class Encoder:
    """One sensor's stream. Each method gives the packets that it completed."""

    def __init__(self, model: Model, library: Path | None = None) -> None:
        self.model = model
        self._c: Any = _ffi().dlopen(str(library or harness.cached_library(model, "encoder")))
        self._state = _allocate(self._c.qcs_harness_size())
        self._chunk = CHUNK_SAMPLES // model.codec.channels_in
        self._log = np.empty(harness.log_size(model, self._chunk), np.uint8)
        self._c.qcs_harness_init(self._state, MAX_PACKET)

    def _call(self, function: Any, *arguments: Any) -> list[bytes]:
        logged = function(self._state, _ffi().from_buffer(self._log), *arguments)
        return harness.split_log(self._log[:logged].tobytes())

    def limit(self, size: int, max_delay: int | None = None) -> list[bytes]:
        """Sets the largest packet, and the most rows in one."""
        codec = self.model.codec
        return self._call(self._c.qcs_harness_limit, size, frames_per_packet(codec, size, max_delay) * codec.hop)

    def push(self, rows: np.ndarray) -> list[bytes]:
        """Takes (rows, channels) int16 codes."""
        packets = []
        for start in range(0, len(rows), self._chunk):
            chunk = _int16_rows(rows[start : start + self._chunk], self.model.codec.channels_in)
            packets += self._call(self._c.qcs_harness_push, _ffi().from_buffer(chunk), len(chunk))
        return packets

    def close(self) -> list[bytes]:
        """Sends the open packet. The stream carries on."""
        return self._call(self._c.qcs_harness_close)

    def flush(self) -> list[bytes]:
        """Sends all rows so far, and ends the stream."""
        return self._call(self._c.qcs_harness_flush)

    def indices(self, spans: np.ndarray) -> np.ndarray:
        """EncNet and the quantizer alone. The stream is not touched."""
        spans = _int16_rows(spans, self.model.codec.encoder.inputs)
        indices, scratch = (
            np.empty((len(spans), self.model.codec.latents), np.int16),
            _allocate(self._c.qcs_harness_size()),
        )
        self._c.qcs_harness_indices(scratch, _ffi().from_buffer(spans), _ffi().from_buffer(indices), len(spans))
        return indices


class Batch(NamedTuple):
    """Several packets' rows, end to end, and one RESULT for each packet."""

    samples: np.ndarray
    marks: np.ndarray
    results: np.ndarray


class Decoder:
    """For one thread. It has one stream of its own; new_stream() makes another for each further sensor."""

    def __init__(self, model: Model, library: Path | None = None) -> None:
        self.model = model
        self._c: Any = _ffi().dlopen(str(library or harness.cached_library(model, "decoder")))
        capacity = max_frames(model.codec) * model.codec.hop + CHUNK_SAMPLES // model.codec.channels_out
        self._samples = np.empty((capacity, model.codec.channels_out), np.int16)
        self._marks, self._results = np.empty(capacity, np.uint8), np.empty(BATCH_PACKETS, RESULT)
        self._desk, self._stream = _allocate(self._c.qcs_harness_desk_size()), self.new_stream()
        samples, marks, results = map(_ffi().from_buffer, (self._samples, self._marks, self._results))
        self._c.qcs_harness_desk_init(self._desk, samples, marks, capacity, results)
        self._decode = self._c.qcs_harness_decode

    def new_stream(self) -> Any:
        stream = _allocate(self._c.qcs_harness_stream_size())
        self._c.qcs_harness_stream_init(stream)
        return stream

    def decode(self, packet: bytes, stream: Any = None) -> Decoded:
        rows = self._decode(self._desk, self._stream if stream is None else stream, packet, len(packet))
        if rows >= 0:  # The usual case, where each Python call would cost as much as the decoding.
            return _new_tuple(Decoded, (self._samples[:rows].copy(), self._marks[:rows].copy(), _OK, _NO_EVENT, 0))
        status, events, rows, lost_rows = self._results[0].item()
        return Decoded(self._samples[:rows].copy(), self._marks[:rows].copy(), Status(status), Event(events), lost_rows)

    def decode_many(self, packets: Iterable[bytes]) -> Iterator[Batch]:
        """Packets of the decoder's own stream, in bounded memory."""
        source, waiting = iter(packets), list[bytes]()
        while waiting := waiting + list(islice(source, BATCH_PACKETS - len(waiting))):
            lengths = _ffi().new("uint32_t[]", list(map(len, waiting)))
            samples, marks = np.empty_like(self._samples), np.empty_like(self._marks)
            source_and_room = b"".join(waiting), lengths, len(waiting), *map(_ffi().from_buffer, (samples, marks))
            done = self._c.qcs_harness_decode_many(self._desk, self._stream, *source_and_room)
            results, waiting = self._results[:done].copy(), waiting[done:]
            rows = results["rows"].sum()
            yield Batch(samples[:rows], marks[:rows], results)
