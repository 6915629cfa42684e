import argparse
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from qcs_embed.cli.shared import Commands, add_reading_options, read_recording, say
from qcs_embed.errors import CheckError, InputError
from qcs_embed.support.wording import counted

if TYPE_CHECKING:
    import numpy as np

    from qcs_embed.boards import Emulation, Firmware
    from qcs_embed.model import Model


def add_parsers(commands: Commands) -> None:
    summary = "program a board with an export's firmware, or boot it in an emulator"
    parser = commands.add_parser("flash", help=summary, description=summary)
    parser.add_argument("folder", type=Path, metavar="DIR", help="written by export --board")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--emulate", action="store_true", help="boot in QEMU or Renode, and print its serial port")
    where("--serial", metavar="PORT", help="the board's serial port, to read the result of its self-test")
    add = parser.add_argument
    add("--check-only", action="store_true", help="with --serial: the board is programmed already")
    add(
        "--replay",
        type=Path,
        nargs="*",
        metavar="RECORDING",
        help="send rows through the board, and compare its packets with Python's (default: synthetic rows)",
    )
    add("--relay", action="store_true", help="with --replay: print a port, and pass the packets on to listen there")
    add_reading_options(parser)
    parser.set_defaults(run=_run)


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.check_only and not arguments.serial:
        raise InputError("--check-only needs the board's port. Add --serial PORT.")
    if arguments.replay is not None and not (arguments.serial or arguments.emulate):
        raise InputError("--replay needs a serial line. Add --serial PORT, or --emulate.")
    if arguments.relay and arguments.replay is None:
        raise InputError("--relay passes on a replay. Add --replay RECORDING.")


def _streams(model: "Model", arguments: argparse.Namespace) -> list["np.ndarray"]:
    from qcs_embed import boards

    if arguments.replay is None:
        return []
    if not arguments.replay:
        say("No recording was given, so the replay is of synthetic rows.")
        return boards.replay_streams(model)
    return boards.replay_streams(model, read_recording(arguments.replay, arguments))


def _check(model: "Model", url: str, streams: list["np.ndarray"], pass_on: Callable[[bytes], object]) -> None:
    from tqdm import tqdm

    from qcs_embed import boards

    rows = sum(map(len, streams))
    with tqdm(total=rows, unit="row", leave=False, disable=None if rows else True) as bar:
        report, packets = boards.check_board(model, url, streams, pass_on, bar.update)
    say(f"The board reports: {report}.")
    if rows:
        sent = f"{counted(len(packets), 'packet')} of {sum(map(len, packets)):,} bytes in all"
        say(f"Replayed {counted(rows, 'row')}: {sent}, equal to Python's.")


def _announce(folder: Path, url: str) -> None:
    print(url, flush=True)
    say(f"In another terminal: qcs-embed listen {folder / 'model.qcs'} --serial {url}")


def _serve(firmware: "Firmware", emulation: "Emulation", folder: Path) -> None:
    _announce(folder, emulation.url)
    say(f"The emulated {firmware.board.name} has no sensor: to see a real signal, add --replay RECORDING --relay.")
    say("Stop with Ctrl-C.")
    with suppress(KeyboardInterrupt):
        emulation.process.wait()
        raise CheckError(f"The emulator stopped with status {emulation.process.returncode}. Start it again.")


def _run(arguments: argparse.Namespace) -> None:
    _check_options(arguments)
    from qcs_embed import boards

    firmware = boards.find_firmware(arguments.folder)
    streams = _streams(firmware.model, arguments)  # first, so that a bad recording leaves the board alone
    with ExitStack() as stack:
        emulation = stack.enter_context(boards.emulate(firmware)) if arguments.emulate else None
        if not emulation and not arguments.check_only:
            boards.program(firmware)
            say(f"Programmed the {firmware.board.name}.")
        if not streams:
            say(firmware.sampling)
        pass_on: Callable[[bytes], object] = len
        if arguments.relay:
            pass_on = stack.enter_context(boards.relay(lambda url: _announce(arguments.folder, url)))
        if url := emulation.url if emulation else arguments.serial:
            _check(firmware.model, url, streams, pass_on)
        if arguments.relay:
            say("Stop listen to finish.")
        elif emulation and not streams:
            _serve(firmware, emulation, arguments.folder)
