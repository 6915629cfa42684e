"""encode and decode."""

import argparse
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from qcs_embed.cli.shared import (
    Commands,
    add_packet_options,
    add_reading_options,
    check_not_an_input,
    read_recording,
    say,
)
from qcs_embed.errors import CheckError, InputError
from qcs_embed.support.wording import counted, listed, plain

if TYPE_CHECKING:
    from qcs_embed.model import Model

# If a surprise broke the budget of --max-rate, it is tried again with the quality held under each of these dB in turn.
CEILINGS = (0, -6, -12, -18)


def add_parsers(commands: Commands) -> None:
    about = "a recording to packets, one a line: its hex, a space, its CRC-32"
    parser = commands.add_parser("encode", help=about, description=f"Turns {about}.")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("recordings", type=Path, nargs="+", metavar="RECORDING", help="rows of y, behind a front end")
    parser.add_argument("--out", type=Path, required=True, metavar="PACKETS")
    add = parser.add_argument_group("quality and budget").add_argument
    add("--quality", type=int, metavar="DB", help="finer (up to 12) or coarser (down to -18) than the model")
    add("--max-bytes", type=int, metavar="N", help="for each burst: each file, or each run between gaps")
    add("--max-rate", type=float, metavar="BITS", help="a second, over the whole recording")
    add("--keep-missing", action="store_true", help="send missing values as such; they decode as NaN")
    add_packet_options(parser)
    add_reading_options(parser)
    parser.set_defaults(run=_encode)

    about = "packets back to rows, in the recording's own units"
    parser = commands.add_parser("decode", help=about, description=f"Turns {about}.")
    parser.add_argument("models", type=Path, nargs="+", metavar="MODEL", help="a .qcs file, or an export's folder")
    parser.add_argument("packets", type=Path, metavar="PACKETS")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="ends in .csv, .npy, .edf, .bdf or .wav; for spectra, in .npz or .csv",
    )
    parser.add_argument("--time", action="store_true", help="give each row its time, and where that comes from")
    parser.add_argument("--place", action="store_true", help="give each row its boot and number, and leave gaps out")
    parser.add_argument("--bounds", action="store_true", help="give each value its own largest error")
    parser.add_argument("--sample-rate", type=float, metavar="HZ", help="for times, EDF and WAV, if the model has none")
    parser.add_argument("--device", metavar="NAME", help="where the file holds the packets of several")
    parser.add_argument(
        "--port", type=int, action="append", default=[], help="decode only this LoRaWAN port; repeatable"
    )
    parser.set_defaults(run=_decode)


def _encode(arguments: argparse.Namespace) -> None:
    from qcs_embed import modelfile, packetfile, streams

    check_not_an_input(arguments.out, [arguments.model, *arguments.recordings])
    model = modelfile.load(arguments.model)
    # Rows of y may well be wider than they are many.
    recording = read_recording(arguments.recordings, arguments, transpose=False if model.signal.front_end else None)
    options = {name: getattr(arguments, name) for name in ("max_bytes", "max_rate", "keep_missing")}
    for ceiling in (arguments.quality, *(db for db in CEILINGS if arguments.quality is None or db < arguments.quality)):
        options["quality"] = ceiling
        encoding = streams.Encoding(model, recording, arguments.packet, arguments.max_delay, **options)
        count, size = packetfile.write(encoding, arguments.out)
        if not encoding.has_dropped:
            break
    if recording.dated and recording.starts[0]:
        start = datetime.fromtimestamp(recording.starts[0], UTC).isoformat(timespec="seconds")
        say(f"Rows are timed from {start}. A date that the file gives with no zone counts as UTC.")
    if bursts := model.signal.bursts:
        sent, left = (sum(divmod(len(x), bursts.rows)[part] for x in recording.segments) for part in (0, 1))
        each = f"{size / sent:.1f} bytes for each of {counted(sent, 'burst')}"
        say(f"Wrote {arguments.out}: {counted(count, 'packet')}, {size:,} bytes, {each}.")
        if left:
            say(f"Not sent: {counted(left, 'row')} that do not fill a burst.")
        if encoding.has_dropped:
            raise CheckError("No quality fits some bursts into the budget, so they were skipped. Allow more bytes.")
        if (arguments.quality, arguments.max_bytes, arguments.max_rate) != (None,) * 3:
            say(f"No line is off by more than {encoding.max_error_db:g} dB. The statistics' 1% moves in proportion.")
        return
    rate = 8 * size / (recording.rows * model.signal.rows_per_input * len(model.signal.channels))
    say(f"Wrote {arguments.out}: {counted(count, 'packet')}, {size:,} bytes, {rate:.3f} bits a sample.")
    if encoding.has_dropped:
        raise CheckError("The budget held only because packets were left out, so rows are lost. Raise --max-rate.")
    if ceiling != arguments.quality:
        say(f"The budget lost no rows only with --quality {ceiling} as its finest. Give the firmware that too.")
    if (kept := encoding.max_errors) and (arguments.quality, arguments.max_bytes, arguments.max_rate) != (None,) * 3:
        say(f"No sample is off by more than: {_named(model, kept)}.")


def _named(model: "Model", bounds: tuple[float, ...]) -> str:
    pairs = zip(model.signal.channels, bounds, strict=True)
    return listed(plain(f"{channel.name} {bound:.6g} {channel.unit}").strip() for channel, bound in pairs)


def _decode(arguments: argparse.Namespace) -> None:
    from qcs_embed import packetfile, rowfile
    from qcs_embed.host import exports
    from qcs_embed.receiving.bursts import have_bursts
    from qcs_embed.receiving.packets import Fate
    from qcs_embed.receiving.reception import receive
    from qcs_embed.recording import ReadOptions
    from qcs_embed.rowfile import bursts

    check_not_an_input(arguments.out, [*arguments.models, arguments.packets])
    given = ReadOptions(sample_rate=arguments.sample_rate).sample_rate
    decoders = [exports.open_decoder(path) for path in arguments.models]
    if is_spectral := have_bursts([decoder.model for decoder in decoders]):
        bursts.check_destination(arguments.out)
    else:
        rowfile.check_destination(arguments.out, arguments.place)
    if arguments.bounds and (is_spectral or rowfile.is_edf(arguments.out)):
        raise InputError("--bounds has no place in this kind of file. It is for rows in .csv, .npy or .wav.")
    rate = rowfile.rate_for(arguments.out, [decoder.model for decoder in decoders], given)
    timed = arguments.time or is_spectral or rowfile.is_edf(arguments.out)
    packets = packetfile.of_one_sensor(packetfile.read(arguments.packets), arguments.device, arguments.port)
    with receive(decoders, packets, not arguments.place, timed, rate) as reception:
        reception, loosest = replace(reception, with_bounds=arguments.bounds), reception.loosest_bounds()
        written = (
            bursts.write(reception, arguments.out) if is_spectral else rowfile.write(reception, arguments.out, rate)
        )
    (total, marked), losses, noun = written, reception.losses, "burst" if is_spectral else "row"
    duplicates = f", leaving out {counted(losses.duplicates, 'duplicate')}" if losses.duplicates else ""
    say(f"Wrote {arguments.out}: {counted(total, noun)} from {counted(len(packets), 'packet')}{duplicates}.")
    if losses.mended:
        say(f"Parity has mended {counted(losses.mended, 'packet')}.")
    if loosest:
        more = "" if arguments.bounds else " --bounds gives each value's own."
        say(f"The sensor lowered its quality. No sample is off by more than: {_named(*loosest)}.{more}")
    if reception.runs > 1 and not (arguments.place or timed):
        say(f"They come from {reception.runs:,} boots, in turn. --place or --time tells them apart.")
    if losses.repeated_start:
        say(
            f"Line {losses.repeated_start:,} repeats the start of a boot, and was dropped with the other repeats. If "
            "the sensor started again with the same readings, those rows are lost: let its firmware give each boot a "
            "number, with NAME_encoder_boot."
        )
    if marked:
        counts = ", ".join(f"{rows:,} {str(mark.name).lower()} ({mark.value})" for mark, rows in marked.items())
        marks = "Bursts marked" if is_spectral else f"Rows marked in {rowfile.place_of_marks(arguments.out)}"
        say(f"{marks}: {counts}.")
    for number, remark in losses.remarks:
        say(f"Line {number:,} {remark}.")
    if losses.padded:
        say(f"{counted(losses.padded, 'packet')} could not be read: {Fate.PADDED.value}.")
    if losses.count:
        more = f" ({losses.count - len(losses.remarks):,} more places)" if losses.count > len(losses.remarks) else ""
        raise CheckError(f"Packets were lost or damaged{more}. All that could be decoded was written.")
