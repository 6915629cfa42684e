"""An export's encoder as machine code in the emulator, with the reference's methods, and what it costs there."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qcs_embed.codegen.toolchain import TARGETS
from qcs_embed.host import harness
from qcs_embed.model import Model
from qcs_embed.verification.emulator.machine import Machine

CHUNK_SAMPLES = 8192
WAIT_STATES = 2  # as on an nRF52 at 64 MHz
COUNTED_CYCLES = 3_000_000  # counting is slow, so each kind of input stops after about this many


@dataclass(frozen=True)
class Cost:
    cycles: int  # mean for a window of typical input; modelled, not measured on silicon
    worst_cycles: int  # the most seen for one window, hostile input included
    flash: int
    ram: int  # the encoder, its packet buffer and the stack
    stack: int
    flash_reads: int = 0  # mean for a window of typical input: words of weights, tables and constants

    @property
    def cycles_with_waits(self) -> int:
        """With code from a cache, and data from a flash that has wait states."""
        return self.cycles + WAIT_STATES * self.flash_reads


class EmulatedEncoder:
    def __init__(self, model: Model, image: Path, core: str) -> None:
        self.model, self._machine = model, Machine(image, TARGETS[core])
        size, codec = self._call("size"), model.codec
        self._chunk_frames = max(1, min(8, CHUNK_SAMPLES // codec.frame_in))
        self._state, self._scratch = self._machine.allocate(size), self._machine.allocate(size)
        self._input = self._machine.allocate(self._chunk_frames * codec.span * codec.frame_in * codec.dtype.itemsize)
        self._output = self._machine.allocate(
            harness.log_size(model, self._chunk_frames * codec.hop) + 2 * self._chunk_frames * codec.latents
        )
        self._call("init", self._state, max(model.packet, 51))

    def _call(self, function: str, *arguments: int) -> int:
        return self._machine.call(f"qcs_harness_{function}", *arguments, count=False).value

    def _packets(self, function: str, *arguments: int) -> list[bytes]:
        logged = self._call(function, self._state, self._output, *arguments)
        return harness.split_log(self._machine.read(self._output, logged))

    def _place(self, samples: np.ndarray) -> int:
        self._machine.write(self._input, samples.astype(self.model.codec.dtype.newbyteorder("<")).tobytes())
        return self._input

    def limit(self, size: int, max_delay: int | None = None) -> list[bytes]:
        return self._packets("limit", size, max_delay or 0)

    def push(self, rows: np.ndarray) -> list[bytes]:
        size = self._chunk_frames * self.model.codec.hop
        chunks = (rows[start : start + size] for start in range(0, len(rows), size))
        return [packet for chunk in chunks for packet in self._packets("push", self._place(chunk), len(chunk))]

    def close(self) -> list[bytes]:
        return self._packets("close")

    def flush(self) -> list[bytes]:
        return self._packets("flush")

    def skip(self, rows: int) -> list[bytes]:
        return self._packets("skip", rows)

    def boot(self, number: int) -> None:
        self._call("boot", self._state, number)

    def time(self, seconds: int, microseconds: int = 0) -> None:
        self._call("time", self._state, seconds, microseconds)

    def indices(self, spans: np.ndarray) -> np.ndarray:
        found, latents = b"", self.model.codec.latents
        for start in range(0, len(spans), self._chunk_frames):
            chunk = spans[start : start + self._chunk_frames]
            self._call("indices", self._scratch, self._place(chunk), self._output, len(chunk))
            found += self._machine.read(self._output, 2 * len(chunk) * latents)
        return np.frombuffer(found, "<i2").reshape(-1, latents)

    def _count(self, rows: np.ndarray) -> np.ndarray:
        """(windows, 3): cycles, stack and flash reads of pushing each window whole. Packets are dropped, at no cost."""
        hop, calls, total = self.model.codec.hop, [], 0
        fewest = min(32, self.model.codec.span + 2 + CHUNK_SAMPLES // self.model.codec.frame_in)
        self._call("init", self._state, self.model.packet)
        self.boot(1)  # or the first packet's rows would be hashed too, which a long run does not notice
        for window in rows[: len(rows) // hop * hop].reshape(-1, self.model.codec.frame_in):
            call = self._machine.call("qcs_harness_push", self._state, 0, self._place(window), hop)
            calls.append((call.cycles, call.stack, call.flash_reads))
            if (total := total + call.cycles) > COUNTED_CYCLES and len(calls) >= fewest:
                break
        return np.array(calls)

    def cost(self, typical: np.ndarray, hostile: np.ndarray) -> Cost:
        usual = self._count(typical)
        worst_cycles, stack, _ = np.vstack([usual, self._count(hostile)]).max(0).tolist()
        ram = self._call("ram") + self._machine.static_ram + stack
        return Cost(round(usual[:, 0].mean()), worst_cycles, self._machine.flash, ram, stack, round(usual[:, 2].mean()))
