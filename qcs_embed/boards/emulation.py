"""Booting an export's firmware in QEMU or Renode, with the board's UART on a local port."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qcs_embed.boards.catalog import Qemu, Renode
from qcs_embed.boards.image import Firmware
from qcs_embed.boards.link import LOOPBACK
from qcs_embed.boards.tools import failure, installed
from qcs_embed.codegen import generator

ADC_HAS_FLAG = (0xADCF1A65ADCF1A65).to_bytes(8, "little")  # see firmware/board/cortex_m.h


@dataclass(frozen=True)
class Emulation:
    url: str  # of the board's UART, which takes one client at a time
    process: subprocess.Popen[str]


def _qemu(emulator: Qemu, image: bytes, folder: Path, slowness: int) -> list[str]:
    (folder / "image.elf").write_bytes(image.replace(ADC_HAS_FLAG, bytes(8)))
    return [
        *("-machine", emulator.machine, "-nodefaults", "-display", "none", "-kernel", "image.elf"),
        *("-icount", f"shift={slowness}"),  # so that a busy host causes no overruns
        *("-serial", f"tcp:{LOOPBACK}:0,server=on,wait=on,nodelay=on"),
    ]


def _renode(emulator: Renode, image: bytes, folder: Path) -> list[str]:
    shutil.copytree(generator.FIRMWARE / "renode", folder, dirs_exist_ok=True)
    (folder / "image.elf").write_bytes(image)
    commands = (
        "mach create",
        f"machine LoadPlatformDescription @{emulator.platform}",
        "sysbus LoadELF @image.elf",
        "cpu VectorTableOffset 0",
        "python \"execfile('serve_uart.ipy')\"",
    )
    # Without --console, the monitor would take commands from any machine on the network, at port 1234.
    options = ("--console", "--disable-gui", "--hide-log", "--plain", "--config", "config")
    return [*options, "--execute", "; ".join(commands)]


@contextmanager
def emulate(firmware: Firmware, slowness: int = 0) -> Iterator[Emulation]:
    """The board boots when its first client connects. In QEMU an instruction takes 2**slowness ns of its time."""
    emulator, image = firmware.board.emulator, firmware.image.read_bytes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as work:
        if isinstance(emulator, Qemu):
            arguments = _qemu(emulator, image, Path(work), slowness)
        else:
            arguments = _renode(emulator, image, Path(work))
        command = [installed(emulator.program), *arguments]
        with subprocess.Popen(
            command, cwd=work, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                yield Emulation(_await_port(emulator.program, process), process)
            finally:
                process.kill()


def _await_port(program: str, process: subprocess.Popen[str]) -> str:
    assert process.stdout
    output = ""
    for line in process.stdout:
        output += line
        if waiting := re.search(rf"waiting for connection.*{LOOPBACK}:(\d+)", line):
            return f"socket://{LOOPBACK}:{waiting[1]}"
        if "There was an error executing" in line:  # Renode would now wait for the next command
            raise failure(program, line.strip() + " " + process.stdout.readline())
    raise failure(program, output)
