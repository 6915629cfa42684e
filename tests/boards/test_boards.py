"""The firmware on whole boards in QEMU and Renode, and the flash command. No test here touches a real probe."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import models
import numpy as np
import predictive_models
import pytest
import serial
import transform_models
from elftools.elf.elffile import ELFFile
from numpy.testing import assert_array_equal
from programs import FROZEN

from qcs_embed import boards, modelfile, reference
from qcs_embed.boards import emulation, link, replay
from qcs_embed.boards.sampling import plan_sampling
from qcs_embed.cli import main
from qcs_embed.codegen import generator
from qcs_embed.errors import CheckError, InputError
from qcs_embed.framing import Deframer, Kind, Report, Source, frame
from qcs_embed.model.packet import Event
from qcs_embed.verification import stimuli
from qcs_embed.verification.costs import Build
from qcs_embed.verification.emulator.encoder import Cost

pytestmark = pytest.mark.slow

CHEAP = Cost(cycles=100, worst_cycles=100, flash=0, ram=0, stack=0)  # so that the board samples


def of_counts(model, rate=360.0, **changes):
    """As if trained on an ADC's readings."""
    channels = tuple(replace(channel, **{"deviation": 100.0} | changes) for channel in model.signal.channels)
    return replace(model, signal=replace(model.signal, sample_rate=rate, channels=channels), packet=51)


MODELS = {
    "fixed": of_counts(models.fixed(), offset=512.0),  # a replay has to interrupt the ADC
    "variable": models.variable(),
    "transform": transform_models.model(hop=128, trellis=True, units=8, follows=True),
    "predictive": predictive_models.predictive(),
    "int32": of_counts(transform_models.model(channels=2, sample_bits=32)),
    "wide": models.fixed(hop=2, channels=64),
    "slow": of_counts(models.fixed(hop=4, channels=1, hidden=(100, 100)), rate=1000.0),
    "narrow": of_counts(models.fixed(channels=1), scale=1 / 16),
}


def write_export(model, board, folder):
    generator.write(generator.sources(model, "ecg"), folder)
    modelfile.save(model, folder / "model.qcs")
    return boards.build(model, "ecg", board, folder, CHEAP)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    @cache
    def make(board, kind):
        folder = tmp_path_factory.mktemp("export") / "a [name], with $igns"
        write_export(MODELS[kind], board, folder)
        return folder

    return make


@pytest.fixture
def emulate(need):
    def start(folder, **options):
        firmware = boards.find_firmware(folder)
        need(firmware.board.emulator.program)
        return boards.emulate(firmware, **options)

    return start


@pytest.fixture
def remake(tmp_path, need):
    """Builds a moved copy of an export with its own Makefile."""

    def make(folder, *variables):
        shutil.copytree(folder, tmp_path / "moved")
        command = [need("make"), "-B", f"ZIG={sys.executable} -m ziglang", *variables]
        subprocess.run(command, cwd=tmp_path / "moved" / "firmware", check=True, capture_output=True)
        return tmp_path / "moved"

    return make


def overheard(url, ask=False):
    """The frames that a listener gets, until ten seconds of silence."""
    port = serial.serial_for_url(url, timeout=10, do_not_open=True)
    port.reset_input_buffer = lambda: None  # keep the first bytes after the boot
    with port:
        port.write(frame(Kind.ASK) * ask)
        deframer = Deframer()
        while data := port.read():
            yield from deframer.feed(data)


def payloads(frames, kind):
    return (found.payload for found in frames if found.kind == kind)


def boot_of(model, packets):
    return reference.Decoder(model).decode(packets[0]).boot


def encoded(model, rows, boot, flush=False):
    encoder = reference.Encoder(model)
    encoder.boot(boot)
    return encoder.push(rows.astype(np.int16)) + (encoder.flush() if flush else [])


def qemu_ramp(rows, channels):
    """What QEMU's STM32 ADC gives: each reading is 7 more than the last."""
    return (7 * np.arange(1, rows * channels + 1) % 4096).reshape(rows, channels)


@pytest.mark.parametrize(
    ("board", "kind"),
    [
        *((board, "fixed") for board in boards.BOARDS),
        *((board, "variable") for board in ("microbit", "stm32f405", "hifive1")),
        *((board, "transform") for board in ("nrf52840dk", "hifive1")),
        *(("microbit", kind) for kind in ("wide", "int32", "predictive")),
    ],
)
def test_a_replay_gives_the_packets_and_samples_of_the_reference(export, emulate, board, kind):
    model = MODELS[kind]
    rows = models.signal(model, 3001 // model.codec.channels_in).astype(model.codec.dtype)
    with emulate(export(board, kind)) as emulation, link.connect(emulation.url) as line:
        report = line.report()
        packets, again = (list(line.replay(model, [part])) for part in (rows, rows[:9]))
        assert line.report().source == report.source
    source = Source.ADC if kind in ("fixed", "int32") and board != "hifive1" else Source.NONE
    assert report == Report(model.id, model.tag, True, source, 0, 0, 0)
    assert (packets, again) == (reference.encode(model, rows), reference.encode(model, rows[:9]))
    ours, theirs = (
        np.vstack([decoded.samples for decoded in map(reference.Decoder(model).decode, stream)])
        for stream in (packets, reference.encode(model, rows))
    )
    assert ours.shape == rows.shape
    assert_array_equal(ours, theirs)


def test_the_segments_of_a_replay_count_on(export, emulate):
    model = MODELS["variable"]
    with emulate(export("microbit", "variable")) as emulation:
        checked = boards.check_board(model, emulation.url, [models.signal(model, 100)] * 2)
    decoded = list(map(reference.Decoder(model).decode, checked.packets))
    assert [each.first_row for each in decoded if each.events & Event.START] == [0, 100]


def test_a_replay_survives_lost_and_repeated_requests(export, emulate, monkeypatch):
    model, rng = MODELS["variable"], np.random.default_rng(0)
    rows = models.signal(model, 2000)

    def unreliable(*request):
        sent = frame(*request)
        return [sent[:3] + sent[4:], sent * 2, sent][rng.integers(3)]

    monkeypatch.setattr(link, "frame", unreliable)
    monkeypatch.setattr(link, "RETRY_SECONDS", 0.02)
    with emulate(export("hifive1", "variable")) as emulation, link.connect(emulation.url) as line:
        assert list(line.replay(model, [rows])) == reference.encode(model, rows)


def test_adc_readings_are_converted_and_encoded_in_order(export, emulate):
    with emulate(export("stm32f405", "fixed")) as emulation:
        packets = list(islice(payloads(overheard(emulation.url), Kind.PACKET), 12))
    assert packets == encoded(MODELS["fixed"], qemu_ramp(2000, 3) - 512, boot_of(MODELS["fixed"], packets))[:12]


def test_the_microbit_samples_on_its_timer(export, emulate):
    with emulate(export("microbit", "fixed")) as emulation:
        packets = list(islice(payloads(overheard(emulation.url), Kind.PACKET), 2))
    model = MODELS["fixed"]
    assert packets == encoded(model, np.full((999, 3), -512), boot_of(model, packets))[:2]  # QEMU reads 0


def test_two_boots_with_the_same_readings_have_different_numbers(export, emulate):
    boots = set()
    for _ in range(2):
        with emulate(export("microbit", "fixed")) as emulation:
            boots.add(boot_of(MODELS["fixed"], [next(payloads(overheard(emulation.url), Kind.PACKET))]))
    assert len(boots) == 2


def test_the_nrf52840_samples_its_header_pins_in_order(export, emulate):
    with emulate(export("nrf52840dk", "fixed")) as emulation:
        packets = list(islice(payloads(overheard(emulation.url), Kind.PACKET), 3))
    readings = (512 * np.array([1, 2, 4]) + 7 * np.arange(1, 999)[:, None]) % 4096  # the stand-in's AIN1, 2 and 4
    assert packets == encoded(MODELS["fixed"], readings - 512, boot_of(MODELS["fixed"], packets))[:3]


@pytest.mark.parametrize("board", ["microbit", "stm32f405"])
def test_an_adc_that_times_out_is_reported_and_gives_no_rows(export, emulate, monkeypatch, board):
    monkeypatch.setattr(emulation, "ADC_HAS_FLAG", bytes(8))  # so that the firmware waits for QEMU's flag in vain
    with emulate(export(board, "fixed")) as running:
        frames = list(islice(overheard(running.url), 9))
    assert {found.kind for found in frames} == {Kind.REPORT}
    assert [Report.parse(found.payload).timeouts for found in frames] == [0, 1, 2, 4, 8, 16, 32, 64, 128]


def test_an_overrun_leaves_a_gap_of_its_length(export, emulate):
    model = MODELS["slow"]
    with emulate(export("stm32f405", "slow"), slowness=6) as emulation:
        frames = overheard(emulation.url)
        assert Report.parse(next(frames).payload).overruns == 0
        packets = []
        while (found := next(frames)).kind == Kind.PACKET:
            packets.append(found.payload)
        packets.append(next(frames).payload)
        frames.close()
    *before, after = map(reference.Decoder(model).decode, packets)
    rows = sum(len(each.samples) for each in before)
    assert before[-1].events == Event.END and after.events & Event.START
    assert after.skipped_rows == Report.parse(found.payload).overruns > 0
    assert after.first_row == rows + after.skipped_rows
    assert packets[:-1] == encoded(model, qemu_ramp(rows, 1), boot_of(model, packets), flush=True)


def test_a_clipped_reading_is_reported(export, emulate, remake):
    with emulate(remake(export("stm32f405", "narrow"), "EXTRA=-DROW_CYCLES=44444")) as emulation:
        reports = list(islice(payloads(overheard(emulation.url), Kind.REPORT), 4))
    assert [Report.parse(report).clipped for report in reports] == [0, 1, 2, 4]


def test_a_board_that_fails_its_self_test_says_so_and_encodes_nothing(export, emulate, tmp_path, capsys):
    shutil.copytree(export("stm32f405", "fixed"), tmp_path / "bad")
    image = tmp_path / "bad" / "firmware" / "stm32f405.elf"
    golden = stimuli.typical(MODELS["fixed"], 98)[40:48].astype("<i2").tobytes()
    assert image.read_bytes().count(golden) == 1
    image.write_bytes(image.read_bytes().replace(golden, b"\x7f" * len(golden)))
    with emulate(tmp_path / "bad") as emulation, link.connect(emulation.url) as line:
        assert line.report()[2:4] == (False, Source.NONE)
    assert main(["flash", str(tmp_path / "bad"), "--emulate", "--replay"]) == 1
    assert "failed its self-test" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("board", "model", "words"),
    [
        ("stm32f405", of_counts(models.fixed()), "samples PA4, PA5, PA6 at 360 Hz"),
        ("nrf52840dk", of_counts(models.fixed()), "samples A0, A1, A2 at 360 Hz"),
        ("microbit", of_counts(models.fixed(), rate=1 / 60, unit="Counts"), "samples ring 0, ring 1, ring 2"),
        ("hifive1", of_counts(models.fixed()), "no ADC"),
        ("microbit", of_counts(models.fixed(channels=4)), "4 channels"),
        ("microbit", of_counts(models.fixed(), rate=None), "no sample rate"),
        ("microbit", of_counts(models.fixed(), rate=2000.0), "cannot sample at 2000 Hz"),
        *(
            ("microbit", of_counts(models.fixed(), **change), "not the counts")
            for change in ({"unit": "mV"}, {"scale": 2**-8}, {"scale": 3.0}, {"offset": 2048.0}, {"deviation": 0.2})
        ),
    ],
)
def test_the_adc_feeds_only_a_model_of_its_counts(board, model, words):
    plan = plan_sampling(model, boards.BOARDS[board], CHEAP)
    assert words in plan.words
    assert plan.row_cycles == (round(16e6 / model.signal.sample_rate) if words.startswith("samples") else 0)


@pytest.mark.parametrize(
    ("rate", "cycles", "worst", "packet", "words"),
    [
        (4000, 1000, 1000, 244, "samples PA4 at 4000 Hz"),
        (12900, 1000, 1000, 244, "the ADC would take 29% of its time, the encoder 93%"),
        (12900, 10, 10, 244, "the encoder 13% and the UART 6"),
        (4000, 1000, 3_000_000, 244, "readings would come while it encodes a window"),
        (4000, 1000, 1_400_000, 4096, "smaller --packet"),
    ],
)
def test_a_board_does_not_sample_faster_than_it_can_encode_and_send(rate, cycles, worst, packet, words):
    model = replace(of_counts(models.fixed(hop=8, channels=1, groups=((8, 16),)), rate=float(rate)), packet=packet)
    cost = replace(CHEAP, cycles=8 * cycles, worst_cycles=8 * worst)
    plan = plan_sampling(model, boards.BOARDS["stm32f405"], cost)
    assert words in plan.words and bool(plan.row_cycles) == words.startswith("samples")


def test_the_rate_that_a_refusal_offers_is_the_highest_that_is_taken():
    def plan(rate):
        model = of_counts(models.fixed(hop=8, channels=1), rate=float(rate))
        return plan_sampling(model, boards.BOARDS["stm32f405"], replace(CHEAP, cycles=8000))

    offered = int(re.search(r"up to (\d+) Hz", plan(12900).words)[1])
    assert plan(offered).row_cycles and not plan(offered + 1).row_cycles


def test_flash_says_what_the_export_decided(tmp_path):
    built = write_export(of_counts(models.fixed(channels=1), rate=12900.0), "stm32f405", tmp_path)
    assert "cannot keep up" in built.sampling and boards.find_firmware(tmp_path).sampling == built.sampling


@pytest.mark.parametrize("board", boards.BOARDS)
def test_the_makefile_gives_the_same_three_images_anywhere(export, remake, board):
    original = export(board, "fixed") / "firmware"
    moved = remake(original.parent) / "firmware"
    for path in original.iterdir():
        assert path.read_bytes() == (moved / path.name).read_bytes()
        for place in (sys.prefix, tempfile.gettempdir(), generator.FIRMWARE.parent, Path.home() / ".cache"):
            assert os.fsencode(place) + b"/" not in path.read_bytes()

    start, binary = boards.BOARDS[board].flash.start, (moved / f"{board}.bin").read_bytes()
    with (moved / f"{board}.elf").open("rb") as file:
        segments = [(segment["p_paddr"], segment.data()) for segment in ELFFile(file).iter_segments("PT_LOAD")]
    wanted = {at + n: byte for at, data in segments for n, byte in enumerate(data)}
    assert dict(enumerate(binary, start)) == wanted
    in_hex, base = {}, 0
    for record in (bytes.fromhex(line[1:]) for line in (moved / f"{board}.hex").read_text().split()):
        if record[3] == 4:
            base = int.from_bytes(record[4:6]) << 16
        elif record[3] == 0:
            in_hex.update(enumerate(record[4:-1], base + int.from_bytes(record[1:3])))
    assert in_hex == wanted


@pytest.mark.parametrize("board", boards.BOARDS.values(), ids=boards.BOARDS)
def test_the_application_fits_in_what_the_budgets_leave(tmp_path, board):
    model = MODELS["fixed"]
    sizes = write_export(model, board.name, tmp_path)
    cost = Build.in_folder(model, tmp_path, "ecg", board.core).measure(models.signal(model, 4 * model.codec.hop))
    assert sizes.flash == (tmp_path / "firmware" / f"{board.name}.bin").stat().st_size
    assert sizes.flash - cost.flash <= board.flash.size - board.flash_for_encoder
    assert sizes.ram - cost.ram <= board.ram.size - board.ram_for_encoder


def test_a_model_too_big_is_refused_with_the_sizes(tmp_path):
    with pytest.raises(InputError, match=r"needs 3\d\d,\d+ bytes of flash and [\d,]+ of RAM.* 262,144 and 16,384"):
        write_export(models.fixed(hidden=(400, 400)), "microbit", tmp_path)
    assert not list(tmp_path.glob("firmware/microbit.[ebh]*"))


def start_flash(*arguments):
    command = [sys.executable, "-m", "qcs_embed", "flash", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_an_emulated_board_serves_a_port_until_it_is_stopped(export, need, capsys):
    need("qemu-system-arm")
    folder = export("microbit", "variable")
    with start_flash(folder, "--emulate") as process:
        try:
            url = process.stdout.readline().strip()
            assert re.fullmatch(r"socket://127\.0\.0\.1:\d+", url)
            assert main(["flash", str(folder), "--serial", url, "--check-only", "--replay"]) == 0
            assert main(["flash", str(export("microbit", "fixed")), "--serial", url, "--check-only"]) == 1
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(10) == 0
    assert re.search(r"(?s)equal to Python's.*The board runs model", capsys.readouterr().err)
    with pytest.raises(InputError, match="Cannot open"), link.connect(url):
        pass


def test_renode_takes_no_fixed_port_and_ends_with_the_emulation(export, emulate):
    with emulate(export("nrf52840dk", "variable")), emulate(export("nrf52840dk", "variable")) as running:
        port = serial.serial_for_url(running.url, timeout=10)
    with port, pytest.raises(serial.SerialException):
        port.read(1000)


def test_an_error_of_renode_is_passed_on(export, need):
    need("renode")
    firmware = boards.find_firmware(export("nrf52840dk", "variable"))
    board = replace(firmware.board, emulator=firmware.board.emulator._replace(platform="missing.repl"))
    with pytest.raises(CheckError, match=r"missing\.repl"), boards.emulate(firmware._replace(board=board)):
        pass


def test_a_listener_gets_a_relayed_recording(export, need, tmp_path):
    need("qemu-system-arm")
    model = MODELS["fixed"]
    readings = np.random.default_rng(0).integers(0, 1024, (500, 3))
    np.savetxt(tmp_path / "walk.csv", readings, "%d", ",")
    wanted = reference.encode(model, (readings - 512).astype(np.int16))
    with start_flash(
        export("stm32f405", "fixed"), "--emulate", "--replay", tmp_path / "walk.csv", "--relay"
    ) as process:
        try:
            report, *frames = islice(overheard(process.stdout.readline().strip(), ask=True), len(wanted) + 1)
            assert process.wait(10) == 0
        finally:
            process.terminate()
        assert "Replayed 500 rows" in process.stderr.read()
    assert Report.parse(report.payload).source == Source.REPLAY
    assert list(payloads(frames, Kind.PACKET)) == wanted


@pytest.mark.parametrize(("damaged", "remedy"), [(0, "report the fault"), (2, "check the wiring")])
def test_a_missing_packet_fails_the_check(damaged, remedy):
    model = MODELS["fixed"]
    rows = models.signal(model, 300)
    with pytest.raises(CheckError, match=remedy):
        replay.check_packets(model, [rows], reference.encode(model, rows)[:-1], damaged)


def test_firmware_of_format_1_is_to_be_exported_again():
    model = modelfile.load(FROZEN / "fixed.qcs")
    with pytest.raises(CheckError, match="format 1"):
        replay.check_report(model, Report(model.id, model.format1_tag, True, Source.NONE, 0, 0, 0))


def test_a_silent_board_is_an_error(monkeypatch):
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.1)
    with pytest.raises(CheckError, match="does not answer"), link.connect("loop://") as line:
        line.report()


V1, V2, DK = ("99000a", "micro:bit"), ("99040b", "micro:bit v2"), ("1050", "Segger J-Link OB-nRF5340-NordicSemi")
LOADS = 'read line < image.hex && [ "$*" = "load --no-wait --uid {} --target {} image.hex" ]'


@pytest.mark.skipif(os.name != "posix", reason="the stand-in tools are shell scripts")
@pytest.mark.parametrize(
    ("board", "probes", "script", "status", "words"),
    [
        ("microbit", [V2, V1, DK], LOADS.format("99000a", "nrf51822"), 0, "Programmed"),
        ("nrf52840dk", [V1, DK], LOADS.format("1050", "nrf52840"), 0, "Programmed"),
        ("microbit", [V2], "true", 2, "no microbit boards among the debug probes: 'micro:bit v2'"),
        ("microbit", [V1, ("99010c", "micro:bit")], "true", 2, "Connect only one"),
        ("nrf52840dk", [V2], "true", 2, "for an nrf52840"),
        ("microbit", [], "true", 2, "no debug probe"),
        ("stm32f405", [DK], "echo Target type stm32f405rgtx not recognized. >&2; exit 1", 2, "pack install stm32f405"),
        ("hifive1", [], "echo Error: no device found >&2; exit 1", 2, "no debug probe"),
        ("hifive1", [], "echo Error: checksum mismatch >&2; echo bye >&2; exit 1", 1, "checksum mismatch"),
        ("hifive1", [], None, 2, "Install OpenOCD"),
    ],
)
def test_only_the_right_board_is_programmed(
    export, tmp_path, monkeypatch, capsys, board, probes, script, status, words
):
    folder, tool = export(board, "fixed"), tmp_path / ("openocd" if board == "hifive1" else "pyocd")
    listing = json.dumps({"status": 0, "boards": [{"unique_id": id, "info": info} for id, info in probes]})
    if script:
        tool.write_text(f"#!/bin/sh\nif [ $1 = json ]; then echo '{listing}'; exit; fi\n{script}\n")
        tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(tmp_path))
    assert main(["flash", str(folder)]) == status
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [([], "for no boards"), (["--replay"], "--serial"), (["--check-only"], "--serial"), (["--relay"], "--replay")],
)
def test_bad_options_name_the_remedy(tmp_path, capsys, options, words):
    assert main(["flash", str(tmp_path), *options]) == 2
    assert words in capsys.readouterr().err


def test_the_id_in_the_firmware_is_that_of_the_saved_model():
    model = modelfile.new_model(MODELS["fixed"].codec, replace(MODELS["fixed"].signal, sample_rate=360))
    assert modelfile.loads(modelfile.dumps(model)).id == model.id
