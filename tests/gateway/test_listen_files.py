"""A file of records through stops and kills, and what decode makes of it."""

import csv
import json
from datetime import datetime

import models
import numpy as np
import pytest
from commands import succeed
from listeners import at, at_rate, packets_of

from qcs_embed import gateway, modelfile
from qcs_embed.errors import InputError
from qcs_embed.gateway import Receiver, Uplink
from qcs_embed.gateway.outputs import csv_lines, files, journal, rows
from qcs_embed.host import native

MODEL = at_rate(models.variable(bound=300), 8.0)
DEVICE = '=a "b",\\ c=100%'
PACKETS = packets_of(MODEL, 400, size=20, max_delay=16)  # with parts, short headers and overlapping windows
UPLINKS = [Uplink(DEVICE, packet, at(n), n, 2) for n, packet in enumerate(PACKETS)]
OPENERS = {
    "jsonl": gateway.open_json_lines,
    "csv": lambda path, append: gateway.open_csv(["ch1"], path, append),
    "lp": gateway.open_line_protocol,
}


@pytest.fixture(scope="module")
def decoder():
    return native.Decoder(MODEL)


def run(path, uplinks, *given):
    with OPENERS[path.suffix[1:]](path, True) as output:
        gateway.listen([uplinks], Receiver(given), [output])
    return [line for line in path.read_bytes().splitlines(keepends=True) if b"duplicate" not in line]


@pytest.mark.parametrize("suffix", OPENERS)
@pytest.mark.parametrize("counted", [True, False], ids=["lorawan", "bare"])
def test_after_a_kill_at_any_byte_the_file_ends_as_if_there_had_been_none(tmp_path, decoder, suffix, counted):
    uplinks = UPLINKS if counted else [uplink._replace(counter=None, port=None) for uplink in UPLINKS]
    whole, path = b"".join(run(tmp_path / f"whole.{suffix}", uplinks, decoder)), tmp_path / f"cut.{suffix}"
    line_ends = np.flatnonzero(np.frombuffer(whole, np.uint8) == ord("\n")) + 1
    rng = np.random.default_rng(0)
    for size in [3, len(whole) - 1, len(whole), *rng.integers(len(whole), size=8), *rng.choice(line_ends, 8)]:
        path.write_bytes(whole[:size])
        assert b"".join(run(path, uplinks, decoder)) == whole
    assert whole[:3] in path.with_name(f"{path.name}.unfinished").read_bytes()


@pytest.mark.parametrize("suffix", OPENERS)
def test_a_restart_reads_only_the_end_of_a_long_file(tmp_path, decoder, suffix, monkeypatch):
    path = tmp_path / f"records.{suffix}"
    before = run(path, UPLINKS, decoder)
    monkeypatch.setattr(files, "READ_BACK", path.stat().st_size // 2)
    with OPENERS[suffix](path, True) as output:
        earlier = list(dict.fromkeys(written.uplink for written in output.take_earlier()))  # one that waits comes twice
    assert earlier == UPLINKS[-len(earlier) :] != UPLINKS
    assert run(path, UPLINKS[-10:], decoder) == before


@pytest.mark.parametrize("suffix", OPENERS)
def test_a_restart_with_the_missing_model_writes_its_rows_once(tmp_path, decoder, suffix):
    path, other = tmp_path / f"records.{suffix}", at_rate(models.variable(1), 8.0)
    whole = run(tmp_path / f"whole.{suffix}", UPLINKS, decoder)[suffix == "csv" :]
    kept = run(path, UPLINKS[:30], other)
    assert run(path, [], other) == kept
    run(path, UPLINKS[25:40], other, decoder)
    assert run(path, UPLINKS[35:], other, decoder) == kept + whole


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_decode_places_what_the_receiver_could_not(tmp_path, decoder, suffix):
    path, model = tmp_path / f"records.{suffix}", tmp_path / "model.qcs"
    modelfile.save(MODEL, model)
    (tmp_path / "packets").write_text("\n".join(packet.hex() for packet in PACKETS))
    run(path, UPLINKS[20:30], decoder)  # it stops before a full header comes
    run(path, [*UPLINKS[30:], *UPLINKS[:20], *UPLINKS[5:9]], decoder)
    assert "unplaced" in path.read_text()
    for name, given in [("clean", "packets"), ("later", path)]:
        succeed("decode", model, tmp_path / given, "--place", "--out", tmp_path / f"{name}.csv")
    assert (tmp_path / "later.csv").read_text() == (tmp_path / "clean.csv").read_text()


def test_each_line_of_a_csv_has_its_rows_time(tmp_path, decoder):
    run(tmp_path / "rows.csv", UPLINKS[:8], decoder)
    run(tmp_path / "rows.jsonl", UPLINKS[:8], decoder)
    with (tmp_path / "rows.csv").open(newline="") as file:
        times = [datetime.fromisoformat(line["time"]).timestamp() for line in csv.DictReader(file) if line["ch1"]]
    records = map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())
    wanted = [
        datetime.fromisoformat(record["time"]).timestamp() + n * record["period"]
        for record in records
        for n in range(len(record.get("values", {}).get("ch1", [])))
    ]
    assert times == pytest.approx(wanted, abs=1e-6, rel=0)
    assert len(set(times)) == len(times) > 16


@pytest.mark.parametrize("seed", range(20))
def test_columns_of_text_read_as_python_would_write_them(seed):
    rng = np.random.default_rng(seed)
    count, edge = int(rng.choice([1, 2, 300])), 10 ** int(rng.integers(0, 18))
    steps = rng.integers(0, 10 ** rng.integers(1, 10), count).cumsum()
    rising, times = max(0, edge - steps[count // 2]) + steps, 1_799_999_999_999_000 + steps
    whole = rng.integers(-edge, edge, count)
    reals = rng.choice([0.5, -1e-300, 1e22], count) * rng.normal(size=count).round(rng.integers(20))
    columns = *rows.rising(rising), b" ", rows.texts(whole), b" ", rows.texts(reals), b" ", *csv_lines._dates(times)
    written = list(zip(*map(str.split, rows.lines(count, *columns, b"\n").decode().splitlines()), strict=True))
    assert written[:2] == [tuple(map(str, rising)), tuple(map(str, whole))]
    assert list(map(float, written[2])) == reals.tolist()
    assert list(written[3]) == [f"{time}Z" for time in times.view("datetime64[us]")]


def test_a_file_that_is_taken_or_of_another_kind_is_left_alone(tmp_path):
    path, released = tmp_path / "records", '{"time": "2026-03-04T05:06:07Z", "device": "pump", "events": []}\n'
    path.write_text(released)
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(InputError, match="--append"), gateway.open_json_lines(path):
        pass
    with pytest.raises(InputError, match="other columns"), gateway.open_csv(["ch1"], path, append=True):
        pass
    with gateway.open_json_lines(path, append=True):  # noqa: SIM117
        with pytest.raises(InputError, match="Another listen"), gateway.open_json_lines(tmp_path / "link", True):
            pass
    assert path.read_text() == released
    with gateway.open_csv(["other"], tmp_path / "rows.csv"):
        pass  # as when the password is wrong
    assert len(run(tmp_path / "rows.csv", [], MODEL)) == 1


def test_the_journal_stays_small_and_keeps_the_newest_packets(tmp_path, decoder, monkeypatch):
    monkeypatch.setattr(journal, "KEPT_BYTES", 3000)
    with gateway.open_journal(tmp_path / "journal") as output:
        gateway.listen(([uplink] for uplink in UPLINKS), Receiver([decoder]), [output])
    with gateway.open_journal(tmp_path / "journal") as output:
        earlier = [written.uplink for written in output.take_earlier()]
    assert (tmp_path / "journal").stat().st_size <= 6000
    assert earlier == UPLINKS[-len(earlier) :]
