"""Compiling C for the host, other gateways and each core, with the compiler that comes in the ziglang package."""

import importlib.util
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qcs_embed.errors import CheckError, InputError

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror")
SHARED_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
FIRMWARE_FLAGS = ("-O2", "-ffreestanding", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections")
_REPEATABLE = ("-g0",)  # debugging information would hold the build folder's name, and so make equal builds differ
_NO_LIBC = ("-nostdlib", "-rtlib=compiler-rt")  # the latter has memcpy, which the compiler may call by itself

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


@dataclass(frozen=True)
class Gateway:
    """A kind of machine that decodes."""

    name: str
    triple: str
    suffix: str  # of a shared library
    link_flags: tuple[str, ...] = ()


GATEWAYS = {
    gateway.name: gateway
    for gateway in (
        # Without a C library, one build serves every release of glibc, and musl.
        Gateway("aarch64-linux", "aarch64-linux-gnu", ".so", _NO_LIBC),
        Gateway("x86_64-linux", "x86_64-linux-gnu", ".so", _NO_LIBC),
        Gateway("x86_64-windows", "x86_64-windows-gnu", ".dll", (*_NO_LIBC, "-s", "-Wl,--gc-sections")),
        Gateway("aarch64-macos", "aarch64-macos.11.0", ".dylib"),
        Gateway("x86_64-macos", "x86_64-macos.10.15", ".dylib"),
    )
}


def this_machine() -> str:
    """Its name, in the form of those in GATEWAYS. A 32-bit Python is told apart, since its kernel may have 64 bits."""
    cpu = platform.machine().lower()
    cpu = {"amd64": "x86_64", "arm64": "aarch64"}.get(cpu, cpu)
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    return f"{cpu}-{system}" if sys.maxsize > 2**32 else f"{cpu}-{system}-32bit"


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
    if not importlib.util.find_spec("ziglang"):
        raise InputError("This install has no C compiler. To decode, give the export's folder in place of its model.")
    return _execute(f"zig {args[0]}", [sys.executable, "-m", "ziglang", *args], cwd)


def has_compiler() -> bool:
    """The gateway's install has none."""
    return bool(os.environ.get("QCS_CC") or importlib.util.find_spec("ziglang"))


def _cc(*args: str | Path, native: bool = False, gateway: Gateway | None = None) -> None:
    """Optimized code for any CPU of the gateway's kind, or else of this machine's; for this very CPU if `native`."""
    is_windows = (gateway.suffix if gateway else SHARED_SUFFIX) == ".dll"
    common = ("-O2",) if is_windows else ("-O2", "-fPIC")
    if gateway:
        zig("cc", "-target", gateway.triple, "-ffreestanding", *_REPEATABLE, *common, *args)
    elif own := shlex.split(os.environ.get("QCS_CC", ""), posix=os.name == "posix"):
        _execute(own[0], [*own, *common, *(["-march=native"] if native else []), *args])
    else:
        zig("cc", "-mcpu=native" if native else "-mcpu=baseline", *_REPEATABLE, *common, *args)


def _naming_flag(library: Path) -> str:
    """Or the library would be known by the folder where it was built, and its import library by its first source."""
    return {
        ".so": f"-Wl,-soname,{library.name}",
        ".dylib": f"-Wl,-install_name,@rpath/{library.name}",
        ".dll": f"-Wl,--out-implib={library.with_suffix('.lib')}",
    }[library.suffix]


def build_shared(
    sources: Iterable[Path],
    output: Path,
    flags: Sequence[str] = (),
    native: bool = False,
    gateway: Gateway | None = None,
) -> Path:
    """For the gateway, or else for this machine, where the QCS_CC environment variable names another compiler."""
    link = [_naming_flag(output), *(gateway.link_flags if gateway else ())]
    _cc("-shared", *flags, *link, *sources, "-o", output, native=native, gateway=gateway)
    return output


def build_static(
    sources: Iterable[Path], output: Path, flags: Sequence[str] = (), gateway: Gateway | None = None
) -> Path:
    """For the gateway, or else for this machine."""
    with tempfile.TemporaryDirectory() as folder:
        objects = {source: Path(folder, f"{source.stem}.o") for source in sources}
        for source, compiled in objects.items():
            _cc("-c", *flags, source, "-o", compiled, gateway=gateway)
        output.unlink(missing_ok=True)  # ar would add to an old archive
        zig("ar", "rcs", output, *objects.values())
    return output


def build_webassembly(sources: Iterable[Path], output: Path, flags: Sequence[str] = ()) -> Path:
    """A module that imports nothing, and exports every function that is not static. Its heap is the caller's."""
    link = (*_NO_LIBC, "-Wl,--no-entry", "-Wl,--export-dynamic", "-Wl,--export=__heap_base")
    target = ("-target", "wasm32-freestanding", "-mcpu=mvp+simd128+bulk_memory+sign_ext", "-fvisibility=default")
    zig("cc", *target, "-O2", *_REPEATABLE, *flags, *link, *sources, "-o", output)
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
