"""Compiling C for the host, other gateways and each core, with the compiler that comes in the ziglang package."""

import functools
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qcs_embed.errors import CheckError, InputError
from qcs_embed.support.cache import cached

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror")
SHARED_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
FIRMWARE_FLAGS = ("-O2", "-ffreestanding", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections")
_REPEATABLE = ("-g0",)  # debugging information would hold the build folder's name, and so make equal builds differ
_UNOPTIMIZED = ("-O0", "-fno-sanitize=undefined")  # zig would add its sanitizer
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


def _zig_program() -> str:
    """The program itself: `python -m ziglang` would start an interpreter for each call."""
    spec = importlib.util.find_spec("ziglang")
    if not spec or not spec.origin:
        raise InputError("This install has no C compiler. To decode, give the export's folder in place of its model.")
    return str(Path(spec.origin).with_name("zig"))


def zig(*args: str | Path, cwd: Path | None = None) -> str:
    """Run a zig subcommand, such as cc, ar or objcopy, and return what it printed."""
    return _execute(f"zig {args[0]}", [_zig_program(), *args], cwd)


def has_compiler() -> bool:
    """The gateway's install has none."""
    return bool(os.environ.get("QCS_CC") or importlib.util.find_spec("ziglang"))


@functools.cache
def this_cpu() -> str:
    """What code built for this very CPU may rely on."""
    return repr((platform.machine(), np.show_config("dicts").get("SIMD Extensions")))


@dataclass(frozen=True)
class Compiler:
    """A command that takes gcc's arguments. It compiles each text once, whatever folder or process asks for it."""

    command: tuple[str, ...]
    flags: tuple[str, ...] = ()

    def run(self, *args: str | Path) -> str:
        name = "zig cc" if self.command[1:] == ("cc",) else self.command[0]
        return _execute(name, [*self.command, *self.flags, *args])

    def compile(self, source: Path, flags: Sequence[str] = ()) -> Path:
        """The object file, in the cache. What is not C, such as a library, is returned as it is."""
        if source.suffix != ".c":
            return source
        # The preprocessor runs each time. Its output stands for the source, every header, and the flags -I and -D.
        text = self.run(*flags, "-E", "-P", source)
        others = [flag for flag in (*self.flags, *flags) if not flag.startswith(("-I", "-D"))]
        depends_on = (self.command, _version(self.command), this_cpu(), others, source.name, text)
        return cached(depends_on, ".o", lambda output: self.run(*flags, "-c", source, "-o", output))

    def build(
        self, sources: Iterable[Path], output: Path, flags: Sequence[str] = (), link: Sequence[str | Path] = ()
    ) -> Path:
        """Both the compiler and the linker get `flags`, and the linker alone gets `link`."""
        self.run(*flags, *link, *(self.compile(source, flags) for source in sources), "-o", output)
        return output


@functools.cache
def _version(command: tuple[str, ...]) -> str:
    return Compiler(command).run("--version")


def zig_cc(*flags: str) -> Compiler:
    return Compiler((_zig_program(), "cc"), (*_REPEATABLE, *flags))


def _compiler_for(gateway: Gateway | None, native: bool = False) -> Compiler:
    """Optimized code for any CPU of the gateway's kind, or else of this machine's; for this very CPU if `native`."""
    is_windows = (gateway.suffix if gateway else SHARED_SUFFIX) == ".dll"
    common = ("-O2",) if is_windows else ("-O2", "-fPIC")
    if gateway:
        return zig_cc("-target", gateway.triple, "-ffreestanding", *common)
    if own := shlex.split(os.environ.get("QCS_CC", ""), posix=os.name == "posix"):
        return Compiler(tuple(own), (*common, *(["-march=native"] if native else [])))
    return zig_cc("-mcpu=native" if native else "-mcpu=baseline", *common)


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
    optimized: bool = True,
) -> Path:
    """For the gateway, or else for this machine, where the QCS_CC environment variable names another compiler."""
    compiler = _compiler_for(gateway, native)
    objects = [compiler.compile(source, flags if optimized else (*flags, *_UNOPTIMIZED)) for source in sources]
    link = ["-shared", _naming_flag(output), *(gateway.link_flags if gateway else ())]
    return _compiler_for(gateway).build(objects, output, flags, link)  # zig builds a runtime for each CPU it links for


def build_static(
    sources: Iterable[Path], output: Path, flags: Sequence[str] = (), gateway: Gateway | None = None
) -> Path:
    """For the gateway, or else for this machine."""
    with tempfile.TemporaryDirectory() as folder:
        compiler = _compiler_for(gateway)
        objects = [shutil.copy(compiler.compile(source, flags), Path(folder, f"{source.stem}.o")) for source in sources]
        output.unlink(missing_ok=True)  # ar would add to an old archive
        zig("ar", "rcs", output, *objects)
    return output


def build_webassembly(sources: Iterable[Path], output: Path, flags: Sequence[str] = ()) -> Path:
    """A module that imports nothing, and exports every function that is not static. Its heap is the caller's."""
    link = (*_NO_LIBC, "-Wl,--no-entry", "-Wl,--export-dynamic", "-Wl,--export=__heap_base")
    target = ("-target", "wasm32-freestanding", "-mcpu=mvp+simd128+bulk_memory+sign_ext", "-fvisibility=default")
    return zig_cc(*target, "-O2").build(sources, output, flags, link)


def build_image(
    sources: Iterable[Path],
    output: Path,
    target: Target,
    exports: Sequence[str],
    flags: Sequence[str] = (),
    flash_start: int = FLASH_START,
) -> Path:
    """An ELF file for the emulator, holding the symbols in `exports` and only what they need."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "image.ld")
        script.write_text(_LINKER_SCRIPT.format(exports=" ".join(exports), flash=flash_start, ram=RAM_START))
        link = ("-T", script, f"-Wl,-e,{exports[0]}", "-Wl,--gc-sections", "-g")  # without -g, -Os strips symbols
        return zig_cc(*target.flags, *FIRMWARE_FLAGS).build(sources, output, flags, link)
