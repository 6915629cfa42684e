"""example."""

import argparse
from pathlib import Path

from qcs_embed.cli.shared import Commands, say
from qcs_embed.errors import InputError


def add_parsers(commands: Commands) -> None:
    about = "two minutes of a made-up ECG, to try the other commands on"
    parser = commands.add_parser("example", help=about, description=f"Writes {about}.")
    parser.add_argument("out", type=Path, metavar="FILE.csv")
    parser.add_argument("--seed", type=int, default=0, help="another one gives another recording")
    parser.set_defaults(run=_write)


def _write(arguments: argparse.Namespace) -> None:
    from qcs_embed.recording import example

    if arguments.out.exists():
        raise InputError(f"{arguments.out} exists already. Give another name.")
    say(f"Wrote {arguments.out}: {example.write(arguments.out, seed=abs(arguments.seed)):,} rows.")
