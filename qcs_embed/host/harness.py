"""Builds generated C together with firmware/harness/, through which Python and the emulator call it."""

import functools
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qcs_embed import modelfile
from qcs_embed.codegen import generator, toolchain
from qcs_embed.limits import MAX_PACKET
from qcs_embed.model import Model
from qcs_embed.model.packet import LONGEST_HEADER, max_frame_bytes
from qcs_embed.support.cache import cached

ENCODER_CALLS = tuple(
    f"qcs_harness_{call}"
    for call in ("init", "size", "ram", "limit", "push", "close", "flush", "skip", "boot", "time", "indices")
)
_DIAL_CALLS = tuple(f"qcs_harness_{call}" for call in ("quality", "budget", "arguments", "push_missing"))  # if any
# What the stated flash includes. A linker drops each call that a firmware does not make.
USUAL_CALLS = ("init", "boot", "time", "limit", "push", "close", "flush")


def _sources(folder: Path, name: str, side: str) -> list[Path]:
    return [folder / side / f"{name}_{side}.c", generator.FIRMWARE / "harness" / f"qcs_harness_{side}.c"]


def flags_for(folder: Path, name: str, side: str) -> list[str]:
    return [*toolchain.STRICT, f"-DQCS_NAME={name}", f"-DQCS_UPPER={name.upper()}", f"-I{folder / side}"]


def build_library(
    folder: Path, name: str, side: str, output: Path, flags: Sequence[str] = (), optimized: bool = True
) -> Path:
    """One side of the sources in `folder`, for this machine. The decoder picks its own kernel as it runs."""
    flags = [*flags_for(folder, name, side), *flags]
    return toolchain.build_shared(
        _sources(folder, name, side), output, flags, native=side == "encoder", optimized=optimized
    )


def build_image(folder: Path, name: str, target: toolchain.Target, output: Path) -> Path:
    """The encoder in `folder`, for the emulator."""
    sources, flags = _sources(folder, name, "encoder"), flags_for(folder, name, "encoder")
    return toolchain.build_image(sources, output, target, (*ENCODER_CALLS, *_DIAL_CALLS), flags)


def build_bare_image(folder: Path, name: str, target: toolchain.Target, output: Path, every_call: bool) -> Path:
    """The encoder as a firmware links it, with no harness: for the usual calls, or for all that its header declares."""
    source = folder / "encoder" / f"{name}_encoder.c"
    declared = re.findall(rf"^\w.* \*?({name}_\w+)\(", source.with_suffix(".h").read_text("utf-8"), re.MULTILINE)
    calls = declared if every_call else [f"{name}_encoder_{call}" for call in USUAL_CALLS]
    return toolchain.build_image([source], output, target, calls, flags_for(folder, name, "encoder"))


def cached_library(model: Model, side: str, optimized: bool = True) -> Path:
    """Where the model and the release are as last time, not even the C is generated again."""

    def build(output: Path) -> None:
        generator.write(generator.sources(model), output.parent)
        build_library(output.parent, generator.DEFAULT_NAME, side, output, optimized=optimized)

    stored = modelfile.dumps(replace(model, figures=None))  # training adds them last, and no C holds them
    depends_on = (_release(), toolchain.this_cpu(), os.environ.get("QCS_CC"), hashlib.sha256(stored).digest())
    return cached((*depends_on, side, optimized), toolchain.SHARED_SUFFIX, build)


@functools.cache
def _release() -> bytes:
    """A digest of all that makes a model's C, which is far quicker to take than to generate that C."""
    python = Path(modelfile.__file__).parent.rglob("*.py")
    paths = sorted([*python, *generator.FIRMWARE.rglob("*.[ch]"), *generator.TEMPLATES.rglob("*.j2")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def log_size(model: Model, rows: int) -> int:
    """Room for all packets that `rows` more rows and a flush can give, even in the smallest parts."""
    pushed = model.codec.pushed
    frames = (rows // pushed.rows + 1) * -(-pushed.chain_rows // model.codec.hop) + model.codec.span
    size = 5 * (frames * (max_frame_bytes(model.codec) + LONGEST_HEADER) + MAX_PACKET)  # 2 of 10 bytes may be payload
    if model.repair:
        size += 5 * model.repair.most_sent(frames, max_frame_bytes(model.codec))[0]
    return size


def split_log(log: bytes) -> list[bytes]:
    packets, start = [], 0
    while start < len(log):
        end = start + 2 + log[start] + 256 * log[start + 1]
        packets.append(log[start + 2 : end])
        start = end
    return packets
