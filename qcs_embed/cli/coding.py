"""encode and decode."""

import argparse
from pathlib import Path

from qcs_embed.cli.shared import (
    Commands,
    add_packet_options,
    add_reading_options,
    check_not_an_input,
    read_recording,
    say,
)
from qcs_embed.errors import CheckError
from qcs_embed.support.wording import counted


def add_parsers(commands: Commands) -> None:
    about = "a recording to packets, one a line: its hex, a space, its CRC-32"
    parser = commands.add_parser("encode", help=about, description=f"Turns {about}.")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("recordings", type=Path, nargs="+", metavar="RECORDING", help="rows of y, behind a front end")
    parser.add_argument("--out", type=Path, required=True, metavar="PACKETS")
    add_packet_options(parser)
    add_reading_options(parser)
    parser.set_defaults(run=_encode)

    about = "packets back to rows, in the recording's own units"
    parser = commands.add_parser("decode", help=about, description=f"Turns {about}.")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("packets", type=Path, metavar="PACKETS")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="ends in .csv or .npy")
    parser.set_defaults(run=_decode)


def _encode(arguments: argparse.Namespace) -> None:
    from qcs_embed import modelfile
    from qcs_embed.host import packetfile, streams

    check_not_an_input(arguments.out, [arguments.model, *arguments.recordings])
    model = modelfile.load(arguments.model)
    # Rows of y may well be wider than they are many.
    recording = read_recording(arguments.recordings, arguments, transpose=False if model.signal.front_end else None)
    count, size = packetfile.write(
        streams.encode(model, recording, arguments.packet, arguments.max_delay), arguments.out
    )
    rate = 8 * size / (recording.rows * model.codec.channels_out)
    say(f"Wrote {arguments.out}: {counted(count, 'packet')}, {size:,} bytes, {rate:.3f} bits a sample.")


def _decode(arguments: argparse.Namespace) -> None:
    from qcs_embed import modelfile
    from qcs_embed.host import packetfile, rowfile, streams

    check_not_an_input(arguments.out, [arguments.model, arguments.packets])
    model, losses = modelfile.load(arguments.model), streams.Losses()
    packets = ((stored.line, stored.packet) for stored in packetfile.read(arguments.packets))
    total, marked = rowfile.write(model, streams.decode_rows(model, packets, losses), arguments.out)
    duplicates = f", leaving out {counted(losses.duplicates, 'duplicate')}" if losses.duplicates else ""
    say(
        f"Wrote {arguments.out}: {counted(total, 'row')} from {counted(losses.statuses.total(), 'packet')}{duplicates}."
    )
    if marked:
        place = "the last column" if arguments.out.suffix.lower() == ".csv" else rowfile.marks_path(arguments.out)
        counts = ", ".join(f"{rows:,} {str(mark.name).lower()} ({mark.value})" for mark, rows in marked.items())
        say(f"Rows marked in {place}: {counts}.")
    for number, remark in losses.remarks:
        say(f"Line {number:,} {remark}.")
    if losses.count:
        more = f" ({losses.count - len(losses.remarks):,} more places)" if losses.count > len(losses.remarks) else ""
        raise CheckError(f"Packets were lost or damaged{more}. All that could be decoded was written.")
