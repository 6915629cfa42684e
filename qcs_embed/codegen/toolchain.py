"""Compiling C for the host and for each core, with the compiler that comes in the ziglang package."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qcs_embed.errors import CheckError

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror")
SHARED_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
FIRMWARE_FLAGS = ("-O2", "-ffreestanding", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections")

FLASH_START, RAM_START = 0x0800_0000, 0x2000_0000
_LINKER_SCRIPT = """\
EXTERN({exports})
SECTIONS {{
    .text {flash} : {{ *(.text*) }}
    .rodata : {{ *(.rodata* .srodata*) }}
    . = {ram};
    .data : {{ *(.data* .sdata*) }}
    .bss : {{ *(.bss* .sbss*) }}
    /DISCARD/ : {{ *(.ARM.exidx* .ARM.extab* .eh_frame*) }}
}}
"""


@dataclass(frozen=True)
class Target:
    name: str
    triple: str
    cpu: str  # zig leaves optional features off unless they are named

    @property
    def flags(self) -> tuple[str, ...]:
        return ("-target", self.triple, f"-mcpu={self.cpu}")


TARGETS = {
    target.name: target
    for target in (
        Target("cortex-m0", "thumb-freestanding-eabi", "cortex_m0"),
        Target("cortex-m0plus", "thumb-freestanding-eabi", "cortex_m0plus"),
        Target("cortex-m4", "thumb-freestanding-eabihf", "cortex_m4+vfp4d16sp"),
        Target("cortex-m7", "thumb-freestanding-eabi", "cortex_m7"),
        Target("cortex-m33", "thumb-freestanding-eabi", "cortex_m33+dsp"),
        Target("rv32imc", "riscv32-freestanding-none", "generic_rv32+m+c"),
    )
}


def _execute(name: str, command: Sequence[str | Path], cwd: Path | None = None) -> str:
    try:
        result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise CheckError(f"Cannot run {name}: {error.strerror}. Install it, or correct QCS_CC.") from None
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
        errors = [line for line in lines if "error" in line] or lines
        raise CheckError(f"{name} failed: " + "\n".join(errors[:2]))
    return result.stdout


def zig(*args: str | Path, cwd: Path | None = None) -> str:
    """Run a zig subcommand, such as cc, ar or objcopy, and return what it printed."""
    return _execute(f"zig {args[0]}", [sys.executable, "-m", "ziglang", *args], cwd)


def _host_cc(*args: str | Path, native: bool = False) -> None:
    """Optimized code for any CPU of this machine's kind, or for this very CPU if `native`."""
    common = ("-O2", *(() if sys.platform == "win32" else ("-fPIC",)))
    if own := shlex.split(os.environ.get("QCS_CC", ""), posix=os.name == "posix"):
        _execute(own[0], [*own, *common, *(["-march=native"] if native else []), *args])
    else:
        # Debugging information would hold the build folder's name, and so make equal builds differ.
        zig("cc", "-mcpu=native" if native else "-mcpu=baseline", "-g0", *common, *args)


def build_shared(sources: Iterable[Path], output: Path, flags: Sequence[str] = (), native: bool = False) -> Path:
    """A shared library for the host. The QCS_CC environment variable names another compiler."""
    _host_cc("-shared", *flags, *sources, "-o", output, native=native)
    return output


def build_static(sources: Iterable[Path], output: Path, flags: Sequence[str] = ()) -> Path:
    """A static library for the host."""
    with tempfile.TemporaryDirectory() as folder:
        objects = {source: Path(folder, f"{source.stem}.o") for source in sources}
        for source, compiled in objects.items():
            _host_cc("-c", *flags, source, "-o", compiled)
        output.unlink(missing_ok=True)  # ar would add to an old archive
        zig("ar", "rcs", output, *objects.values())
    return output


def build_image(
    sources: Iterable[Path], output: Path, target: Target, exports: Sequence[str], flags: Sequence[str] = ()
) -> Path:
    """An ELF file for the emulator, holding the symbols in `exports` and only what they need."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "image.ld")
        script.write_text(_LINKER_SCRIPT.format(exports=" ".join(exports), flash=FLASH_START, ram=RAM_START))
        link = ("-T", script, f"-Wl,-e,{exports[0]}", "-Wl,--gc-sections", "-g")  # without -g, -Os strips symbols
        zig("cc", *target.flags, *FIRMWARE_FLAGS, *flags, *link, *sources, "-o", output)
    return output
