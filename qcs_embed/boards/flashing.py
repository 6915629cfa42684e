"""Starting an export's firmware, on a board or in QEMU, and checking it against Python."""

import re
import shutil
import socket
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from qcs_embed import modelfile, reference
from qcs_embed.boards import BOARDS, Board
from qcs_embed.errors import CheckError, InputError
from qcs_embed.framing import Report
from qcs_embed.model import Model

LOOPBACK = "127.0.0.1"
_INSTALL = {
    "pyocd": "Install it with: pip install pyocd",
    "openocd": "Install OpenOCD (Debian: openocd).",
    "qemu-system-arm": "Install QEMU (Debian: qemu-system-arm).",
    "qemu-system-riscv32": "Install QEMU (Debian: qemu-system-misc).",
}
_NO_PROBE = re.compile("No connected debug probes|no device found|unable to open ftdi device")


@dataclass(frozen=True)
class Firmware:
    model: Model
    board: Board
    image: Path  # the ELF file; the others lie beside it


def find_firmware(folder: Path) -> Firmware:
    images = [image for name in BOARDS if (image := folder / "firmware" / f"{name}.elf").is_file()]
    if len(images) != 1:
        raise InputError(
            f"{folder} holds firmware for {len(images) or 'no'} boards.\n"
            f"Give a folder written by export with --board, which is one of {', '.join(BOARDS)}."
        )
    return Firmware(modelfile.load(folder / "model.qcs"), BOARDS[images[0].stem], images[0])


def _installed(command: Sequence[str]) -> list[str]:
    """Also looks where pip puts programs, since that folder need not be on the PATH."""
    path = shutil.which(command[0]) or shutil.which(command[0], path=sysconfig.get_path("scripts"))
    if not path:
        raise InputError(f"{command[0]} is not installed.\n{_INSTALL[command[0]]}")
    return [str(Path(path).absolute()), *command[1:]]


def _failure(tool: str, output: str) -> CheckError:
    lines = output.strip().splitlines() or ["it printed nothing"]
    return CheckError(f"{tool} failed: {next((line for line in lines if 'error' in line.lower()), lines[-1])}")


def program(firmware: Firmware) -> None:
    """Writes the image through the board's debug probe, and starts it."""
    board = firmware.board
    # In an empty folder: OpenOCD reads a path as Tcl, and both tools run scripts that they find where they start.
    with tempfile.TemporaryDirectory() as work:
        shutil.copyfile(firmware.image.with_suffix(".hex"), Path(work, "image.hex"))
        result = subprocess.run(
            _installed(board.programmer), cwd=work, input="", capture_output=True, text=True, errors="replace"
        )
    output = result.stdout + result.stderr
    if _NO_PROBE.search(output):
        raise InputError(
            f"Found no debug probe for the {board.name}.\n"
            "Plug it in and check that you may use the USB device, or try the firmware with --emulate."
        )
    if unknown := re.search(r"Target type (\w+) not recognized", output):
        raise InputError(f"pyOCD does not know this chip yet.\nRun once: pyocd pack install {unknown[1]}")
    if result.returncode:
        raise _failure(board.programmer[0], output)


@dataclass(frozen=True)
class Emulation:
    url: str  # of the board's UART, which takes one client at a time
    process: subprocess.Popen[str]


@contextmanager
def emulate(firmware: Firmware, slowness: int = 0) -> Iterator[Emulation]:
    """The board boots when its first client connects. An instruction takes 2**slowness ns of the board's time."""
    command = [
        *_installed(firmware.board.qemu),
        *("-nodefaults", "-display", "none", "-kernel", firmware.image.name),
        *("-icount", f"shift={slowness}"),  # so that a busy host causes no overruns
        *("-serial", f"tcp:{LOOPBACK}:0,server=on,wait=on,nodelay=on"),
    ]
    with subprocess.Popen(
        command, cwd=firmware.image.parent, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stderr
            output = ""
            for line in process.stderr:
                output += line
                if waiting := re.search(rf"waiting for connection.*{LOOPBACK}:(\d+)", line):
                    yield Emulation(f"socket://{LOOPBACK}:{waiting[1]}", process)
                    return
            raise _failure("QEMU", output)
        finally:
            process.kill()


@contextmanager
def relay(announce: Callable[[str], object]) -> Iterator[Callable[[bytes], object]]:
    """Opens a port, waits for one listener, and gives a function that sends to it. Ends when the listener leaves."""
    with socket.create_server((LOOPBACK, 0)) as server:
        announce(f"socket://{LOOPBACK}:{server.getsockname()[1]}")
        listener, _ = server.accept()

    def send(data: bytes) -> None:
        with suppress(ConnectionError):  # the check goes on without its audience
            listener.sendall(data)

    with listener:
        listener.settimeout(1)
        with suppress(TimeoutError, ConnectionError):
            listener.recv(64)  # pyserial drops what arrives while it opens a port: wait for a sign of life
        listener.settimeout(None)
        yield send
        with suppress(ConnectionError):
            while listener.recv(4096):
                pass


def check_report(model: Model, report: Report) -> None:
    if report.model_id != (wanted := modelfile.model_id(model)):
        raise CheckError(f"The board runs model {report.model_id}, and this export is {wanted}.\nFlash it again.")
    if not report.passed:
        raise CheckError("The board failed its self-test, and will encode nothing.\nFlash an unchanged export again.")


def check_packets(model: Model, rows: np.ndarray, packets: Sequence[bytes], damaged: int) -> None:
    """`damaged` counts the frames that the line spoilt meanwhile."""
    wanted = reference.encode(model, rows)
    for number, (ours, theirs) in enumerate(zip_longest(wanted, packets), 1):
        if ours != theirs:
            remedy = (
                f"{damaged} frames were damaged on the line: check the wiring, and try again."
                if damaged
                else "Do not use this firmware; please report the fault."
            )
            raise CheckError(f"The board differs from Python at packet {number:,} of {len(wanted):,}.\n{remedy}")
