"""What the command prints to a pipe, and how it ends when the machine falls short."""

import json
import os
import subprocess
import sys

import pytest
from commands import run, succeed

from qcs_embed import modelfile


def test_output_is_utf8_whatever_the_code_page(tmp_path):
    (tmp_path / "in.csv").write_text("R (Ω),I (μA)\n" + "1,2\n3,5\n" * 20, "utf-8")
    command = [sys.executable, "-m", "qcs_embed", "inspect", tmp_path / "in.csv"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "Ω" in subprocess.check_output(command, env=environment).decode("utf-8")
    facts = json.loads(subprocess.check_output([*command, "--json"], env=environment))
    assert facts["channels"][0]["unit"] == "Ω"


def test_a_log_gets_no_progress_bar(tmp_path):
    assert "\r" not in succeed("train", "--effort", 0.002, "--out", tmp_path / "m.qcs").err


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_running_out_of_memory_is_one_line(monkeypatch, library):
    monkeypatch.setattr(modelfile, "load", lambda _: __import__(library).empty(2**58))
    result = run("inspect", "m.qcs")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "Out of memory" in result.err
