"""encode, decode and inspect, as a user runs them."""

import json
import subprocess
import sys
import zlib

import models
import numpy as np
import pandas as pd
import pytest
from commands import refusal, run, succeed
from msgspec.structs import replace
from numpy.testing import assert_array_equal

from qcs_embed import modelfile
from qcs_embed.model import Channel, Signal

NAMES = ["=1+cmd", "b, or c", "z"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Lossless in codes, so that each decoded value is known."""
    channels = tuple(Channel(name, "mV", 0.25, 100.0, 50.0) for name in NAMES)
    path = tmp_path_factory.mktemp("model") / "m.qcs"
    modelfile.save(
        modelfile.new_model(models.variable(channels=3, bound=0, step=0).codec, Signal(channels, True, 100.0)), path
    )
    return path


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(100 + np.random.default_rng(0).integers(-400, 400, (403, 3)) / 4, columns=NAMES)
    table.to_csv("in.csv", index=False)
    return table


@pytest.fixture
def lines(model, table, tmp_path):
    succeed("encode", model, "in.csv", "--out", "p.txt")
    return (tmp_path / "p.txt").read_text().splitlines()


def test_rows_come_back_in_their_units_with_columns_matched_by_name(model, table, tmp_path):
    table[NAMES[::-1]].to_csv("turned.csv", index=False)
    succeed("encode", model, "turned.csv", "--out", "p.txt", "--packet", 51)
    for line in (tmp_path / "p.txt").read_text().splitlines():
        packet, checksum = line.split()
        assert len(packet) <= 102
        assert int(checksum, 16) == zlib.crc32(bytes.fromhex(packet))
    succeed("decode", model, "p.txt", "--out", "out.npy")
    succeed("decode", model, "p.txt", "--out", "out.csv")
    assert_array_equal(np.load("out.npy"), table)
    assert_array_equal(pd.read_csv("out.csv"), table)
    assert list(pd.read_csv("out.csv")) == ["'=1+cmd (mV)", "b, or c (mV)", "z (mV)"]


def test_bare_hex_from_windows_is_read(model, table, lines, tmp_path):
    (tmp_path / "p.txt").write_text("".join(f"{line.split()[0].upper()}\r\n" for line in lines) + "\r\n", "utf-8-sig")
    succeed("decode", model, "p.txt", "--out", "out.npy")
    assert_array_equal(np.load("out.npy"), table)


@pytest.mark.parametrize(
    "damage",
    [lambda line: line[:9] + "01"[line[9] == "0"] + line[10:], lambda line: line[:40], lambda _: "\x00é" * 9000],
    ids=["flipped", "cut", "noise"],
)
def test_a_damaged_line_costs_only_its_packet(model, table, lines, tmp_path, damage):
    (tmp_path / "p.txt").write_text("\n".join([*lines[:3], damage(lines[3]), *lines[4:]]), "utf-8")
    result = run("decode", model, "p.txt", "--out", "out.csv")
    assert result.status == 1
    assert "Line 4 is damaged" in result.err
    decoded = pd.read_csv("out.csv")
    good = decoded.pop("mark") == 0
    assert 0.7 < good.mean() < 1
    assert_array_equal(decoded[good], table[good])
    assert run("decode", model, "p.txt", "--out", "out.npy").status == 1
    assert_array_equal(np.load("out.marks.npy") == 0, good)


def test_a_file_cut_short_is_reported(model, lines, tmp_path):
    (tmp_path / "p.txt").write_text("\n".join(lines[:-1]))
    result = run("decode", model, "p.txt", "--out", "out.npy")
    assert result.status == 1
    assert "has not ended" in result.err


def test_flagged_windows_are_marked_in_the_file(tmp_path):
    model = models.fixed()
    guard = replace(model.codec.guard, bound=np.full(3, 20000, np.int32), gain=np.zeros(3, np.int32))
    modelfile.save(modelfile.new_model(replace(model.codec, guard=guard), model.signal), tmp_path / "m.qcs")
    rows = np.zeros((70, 3), np.int16)
    rows[30, 1] = 32767
    np.save(tmp_path / "in.npy", rows)
    succeed("encode", tmp_path / "m.qcs", tmp_path / "in.npy", "--out", tmp_path / "p.txt")
    assert "7 flagged" in succeed("decode", tmp_path / "m.qcs", tmp_path / "p.txt", "--out", tmp_path / "out.csv").err
    assert np.flatnonzero(pd.read_csv(tmp_path / "out.csv")["mark"]).tolist() == list(range(28, 35))


def test_bad_input_is_refused_and_the_old_output_stays(model, table, lines, tmp_path):
    table.assign(z=1e6).to_csv("loud.csv", index=False)
    table.rename(columns={"z": "z (V)"}).to_csv("volts.csv", index=False)
    np.save("two.npy", np.zeros((50, 2)))
    modelfile.save(models.variable(), "other.qcs")
    assert "outside the model's range" in refusal("encode", model, "loud.csv", "--out", "p.txt")
    assert "takes 'mV'" in refusal("encode", model, "volts.csv", "--out", "p.txt")
    assert "2 channels" in refusal("encode", model, "two.npy", "--out", "p.txt")
    assert "Hz" in refusal("encode", model, "in.csv", "--sample-rate", 50, "--out", "p.txt")
    for option, value in [("--packet", 7), ("--packet", 4097), ("--max-delay", 7)]:
        assert option in refusal("encode", model, "in.csv", option, value, "--out", "p.txt")
    assert "would be overwritten" in refusal("encode", model, "in.csv", "--out", "in.csv")
    assert "another model" in refusal("decode", "other.qcs", "p.txt", "--out", "out.csv")
    assert "no intact packet" in refusal("decode", model, "in.csv", "--out", "out.csv")
    assert ".csv or .npy" in refusal("decode", model, "p.txt", "--out", "out.xlsx")
    assert "No such file" in refusal("decode", model, "none.txt", "--out", "out.csv")
    assert (tmp_path / "p.txt").read_text().splitlines() == lines
    assert not [*tmp_path.glob("out.*"), *tmp_path.glob(".*")]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "checksum"),
        (lambda data: data[:100] + b"\0" + data[101:], "checksum"),
        (lambda data: data[:4] + b"\x09" + data[5:], "version 9"),
        (lambda data: b"", "not a qcs_embed model"),
    ],
)
def test_a_damaged_model_is_refused(model, tmp_path, damage, cause):
    (tmp_path / "bad.qcs").write_bytes(damage(model.read_bytes()))
    assert cause in refusal("inspect", tmp_path / "bad.qcs")


def test_a_model_that_could_overflow_is_refused(tmp_path):
    model = models.fixed()
    model.codec.encoder.layers[0].weights[0, :2] = 32767
    modelfile.save(model, tmp_path / "m.qcs")
    assert "overflow" in refusal("inspect", tmp_path / "m.qcs")


def test_inspect_describes_models_and_recordings(model, table):
    facts = json.loads(succeed("inspect", model, "--json").out)
    assert (facts["rate"], facts["window"], facts["channels"][2]["max_error"]) == ("variable", 8, 0.125)
    facts = json.loads(succeed("inspect", "in.csv", "--json").out)
    assert (facts["rows"], facts["channels"][2]["max"]) == (403, table["z"].max())
    assert "rows: 403" in succeed("inspect", "in.csv").out


def test_only_training_imports_torch_and_help_imports_no_numpy(model, table):
    script = f"""
import sys
from qcs_embed.cli import _parser, main
_parser()
assert "numpy" not in sys.modules
for line in ("encode M in.csv --out p.txt", "decode M p.txt --out o.csv", "eval M in.csv", "inspect M"):
    assert main([{str(model)!r} if word == "M" else word for word in line.split()]) == 0
import qcs_embed.exporting.exporter, qcs_embed.gateway, qcs_embed.training.trainer
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
