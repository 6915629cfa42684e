"""Writing an export's firmware to a board, through its debug probe."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import msgspec

from qcs_embed.boards.catalog import Board, PyOcd
from qcs_embed.boards.image import Firmware
from qcs_embed.boards.tools import failure, installed
from qcs_embed.errors import InputError

_NO_PROBE = re.compile("No connected debug probes|no device found|unable to open ftdi device")


class _Probe(msgspec.Struct):
    unique_id: str
    info: str


class _Probes(msgspec.Struct):
    """What `pyocd json --probes` prints."""

    boards: list[_Probe]


def _no_probe(board: Board) -> InputError:
    return InputError(
        f"Found no debug probe for the {board.name}.\n"
        "Plug it in and check that you may use the USB device, or try the firmware with --emulate."
    )


def _run(board: Board, folder: Path, tool: str, *arguments: str) -> str:
    result = subprocess.run(
        [installed(tool), *arguments], cwd=folder, input="", capture_output=True, text=True, errors="replace"
    )
    output = result.stdout + result.stderr
    if _NO_PROBE.search(output):
        raise _no_probe(board)
    if unknown := re.search(r"Target type (\w+) not recognized", output):
        raise InputError(f"pyOCD does not know this chip yet.\nRun once: pyocd pack install {unknown[1]}")
    if result.returncode:
        raise failure(tool, output)
    return result.stdout


def _own_probe(board: Board, wanted: PyOcd, folder: Path) -> str:
    """The id of the one probe that can be this board's. pyOCD would write to whatever chip is there."""
    listing = _run(board, folder, "pyocd", "json", "--probes")
    try:
        probes = msgspec.json.decode(listing, type=_Probes).boards
    except msgspec.DecodeError:
        raise failure("pyocd", listing) from None
    if not probes:
        raise _no_probe(board)
    own = [p.unique_id for p in probes if p.unique_id.startswith(wanted.probe_ids) and wanted.probe_name in p.info]
    if len(own) != 1:
        found = ", ".join(f"{probe.info!r} ({probe.unique_id})" for probe in probes)
        remedy = "Connect only one." if own else f"This firmware is for an {wanted.target}: see docs/boards.md."
        raise InputError(f"Found {len(own) or 'no'} {board.name} boards among the debug probes: {found}.\n{remedy}")
    return own[0]


def program(firmware: Firmware) -> None:
    """Writes the image, and starts it."""
    board, programmer = firmware.board, firmware.board.programmer
    # In an empty folder: OpenOCD reads a path as Tcl, and both tools run scripts that they find where they start.
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work)
        shutil.copyfile(firmware.image.with_suffix(".hex"), folder / "image.hex")
        if isinstance(programmer, PyOcd):
            chosen = ("--uid", _own_probe(board, programmer, folder), "--target", programmer.target)
            _run(board, folder, "pyocd", "load", "--no-wait", *chosen, "image.hex")
        else:
            _run(board, folder, "openocd", *programmer.arguments)
