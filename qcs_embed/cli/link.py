"""The options that describe a radio."""

import argparse
from typing import TYPE_CHECKING

from qcs_embed.errors import InputError

if TYPE_CHECKING:
    from qcs_embed.radio import Link


def _assumption(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.replace("-", "_"), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a number, such as radio_ma=44") from None


def add_link_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the radio").add_argument
    add("--link", help="such as eu868-dr5, us915-dr0 or ble-247: sets the packet size, and adds a radio budget")
    add(
        "--assume",
        type=_assumption,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="overrides radio_ma, volts, packet_uj, cycle_nj, duty_percent or raw_bits; repeatable",
    )


def link(arguments: argparse.Namespace) -> "Link | None":
    """Its `packet` is --packet where that is given, and else the most that the link carries beside MAC answers."""
    from qcs_embed import radio

    if arguments.link is None:
        if arguments.assume:
            raise InputError("--assume describes a radio. Give --link too.")
        return None
    return radio.link(arguments.link, arguments.packet, arguments.sample_rate, **dict(arguments.assume))
