"""Options that several commands have."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qcs_embed.errors import InputError
from qcs_embed.limits import DEFAULT_PACKET
from qcs_embed.options import DEFAULT_NMSE, RECIPES, Budget, TrainOptions

if TYPE_CHECKING:
    from qcs_embed.recording import ReadOptions, Recording

Commands = Any  # what argparse's add_subparsers returns; its type is private


def say(message: str) -> None:
    """For people. Standard output is kept for results."""
    print(message, file=sys.stderr)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading recordings").add_argument
    add("--columns", type=lambda text: tuple(text.split(",")), metavar="A,B", help="by name, or by number from 1")
    add("--sample-rate", type=float, metavar="HZ", help="where the file gives none")
    add("--split-at-gaps", action="store_true", help="treat missing values and jumps in time as breaks")
    add("--ignore-time", action="store_true", help="take the rows as evenly spaced")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark, . or , where the file leaves it open")
    add("--table", metavar="NAME", help="a workbook's sheet or a MATLAB variable")
    add("--transpose", action=argparse.BooleanOptionalAction, help="whether each row of an array is a channel")


def reading_options(arguments: argparse.Namespace, **defaults: Any) -> "ReadOptions":
    """`defaults` fill options that the user did not give."""
    from qcs_embed.recording import ReadOptions

    given = {field.name: getattr(arguments, field.name) for field in fields(ReadOptions)}
    return ReadOptions(**defaults | {name: value for name, value in given.items() if value is not None})


def read_recording(paths: Sequence[Path], arguments: argparse.Namespace, **defaults: Any) -> "Recording":
    """Also says in one line what it read."""
    from qcs_embed.recording import read

    recording = read(paths, reading_options(arguments, **defaults))
    say(recording.summary())
    return recording


def is_model(path: Path) -> bool:
    from qcs_embed.modelfile import MAGIC

    if path.suffix.lower() == ".qcs" or not path.is_file():
        return path.suffix.lower() == ".qcs"
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def check_not_an_input(out: Path, inputs: Sequence[Path]) -> None:
    if out.resolve() in map(Path.resolve, inputs):
        raise InputError(f"{out} is an input, and would be overwritten. Give the output another name.")


def add_packet_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--packet", type=int, metavar="BYTES", help="the largest packet (default: the model's)")
    parser.add_argument("--max-delay", type=int, metavar="ROWS", help="the most rows in one packet")


def _three_numbers(text: str) -> tuple[int, ...]:
    if len(parts := text.split(",")) != 3 or not all(part.strip().isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not three whole numbers such as 20,10,2")
    return tuple(map(int, parts))


def add_training_options(parser: argparse.ArgumentParser, **swept: Any) -> None:
    """`swept` goes to the options that a sweep takes several of."""
    add = parser.add_argument_group("rate: give one").add_argument
    add("--nmse", type=float, metavar="DB", help=f"variable rate, at this error (default {DEFAULT_NMSE:g})", **swept)
    add("--rate", type=float, metavar="BITS", help="fixed rate, in bits for each sample", **swept)
    add("--bytes", type=int, help="fixed rate, in bytes for each window", **swept)
    add = parser.add_argument_group("training").add_argument
    add("--max-error", type=float, metavar="UNITS", help="the largest error of any sample, in the recording's units")
    add("--packet", type=int, metavar="BYTES", help=f"the largest packet (default {DEFAULT_PACKET})")
    add("--window", type=int, metavar="ROWS", help="rows for each frame of indices (default: from the data)")
    add("--latents", type=int, metavar="P", help="indices in each frame (default: from the data)")
    add("--recipe", choices=RECIPES)
    add("--sparse", type=_three_numbers, metavar="N,M,K", help="train on the paper's sparse source")
    add("--matrix", type=Path, metavar="PHI.npy", help="the sensor sees y = PHI x + n, and the recording is x")
    add("--noise", type=float, metavar="DEVIATION", help="of n")
    add("--effort", type=float, metavar="X", help="scales the number of steps (default 1)")
    add("--seed", type=int)
    add("--device", help="cpu (default) or cuda")
    add = parser.add_argument_group("the encoder's budget on a Cortex-M4").add_argument
    add("--max-cycles", type=float, metavar="CYCLES", help="mean, for each sample", **swept)
    add("--max-flash", type=int, metavar="BYTES")
    add("--max-ram", type=int, metavar="BYTES")


def given_training_options(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {field.name: getattr(arguments, field.name, None) for field in fields(TrainOptions)}
    return {name: value for name, value in values.items() if value is not None}


def budget(arguments: argparse.Namespace) -> Budget:
    return Budget(arguments.max_cycles, arguments.max_flash, arguments.max_ram)


def training_options(arguments: argparse.Namespace) -> TrainOptions:
    return TrainOptions(**given_training_options(arguments), budget=budget(arguments))
