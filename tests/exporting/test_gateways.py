"""The decoder's libraries in an export: for this machine, and for other gateways."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import models
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qcs_embed
from qcs_embed import CheckError, InputError, modelfile
from qcs_embed.codegen import generator, toolchain
from qcs_embed.exporting import libraries
from qcs_embed.host import exports, harness
from qcs_embed.model import Figures

pytestmark = pytest.mark.slow

MODEL = models.variable(channels=2)
ARM_LIBC = "/usr/aarch64-linux-gnu"  # where Debian puts it
# The other two differ from these only in the CPU, and each further target takes seconds to set up.
GATEWAYS = ("aarch64-linux", "x86_64-windows", "aarch64-macos")


def draft(folder, model=MODEL, gateways=()):
    generator.write(generator.sources(model, "ecg"), folder)
    modelfile.save(model, folder / "model.qcs")
    return libraries.build(folder, "ecg", modelfile.dumps(model), gateways)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    draft(folder, gateways=GATEWAYS)
    return folder


@pytest.fixture(scope="module")
def packets():
    return list(qcs_embed.encode(MODEL, models.signal(MODEL, 1000)))


def samples_from(decoder, packets):
    return np.vstack([decoder.decode(packet).samples for packet in packets])


def test_the_library_for_aarch64_gives_the_same_rows_under_qemu(export, packets, tmp_path, need):
    if not Path(ARM_LIBC).is_dir():
        need("libc6-arm64-cross")  # not a program, so this skips or fails
    folder, program = export / "decoder/aarch64-linux", tmp_path / "example"
    link = folder / "libecg_decoder.so", "-Wl,-rpath,$ORIGIN"
    toolchain.zig("cc", "-target", "aarch64-linux-gnu", "-O2", export / "decoder/example.c", *link, "-o", program)
    shutil.copy(link[0], tmp_path)
    lines = "\n".join(map(bytes.hex, packets))
    rows = subprocess.check_output([need("qemu-aarch64"), "-L", ARM_LIBC, program], input=lines, text=True)
    wanted = samples_from(qcs_embed.Decoder(MODEL), packets)
    assert_array_equal(np.loadtxt(rows.splitlines(), delimiter=",")[:, :2], wanted)


def test_the_libraries_for_windows_and_macos_know_their_own_names_and_no_build_folder(export):
    windows, macos = export / "decoder/x86_64-windows", export / "decoder/aarch64-macos"
    assert sorted(path.suffix for path in windows.glob("libecg_decoder.*")) == [".a", ".dll", ".lib"]
    assert len(list(windows.iterdir())) == 3
    for name in (b"libecg_decoder.dll\0", b"ecg_decode\0", b"qcs_harness_decode\0"):
        assert name in (windows / "libecg_decoder.lib").read_bytes()
    assert b"@rpath/libecg_decoder.dylib\0" in (macos / "libecg_decoder.dylib").read_bytes()
    for library in export.glob("decoder/**/libecg_decoder.*"):
        assert str(export).encode() not in library.read_bytes()


def test_a_library_that_decodes_wrongly_fails_the_check(tmp_path):
    with pytest.raises(CheckError, match="differs from the reference"):
        libraries.check(MODEL, draft(tmp_path, models.variable(seed=1, channels=2)))


def test_a_folder_decodes_with_its_own_library(export, packets, monkeypatch):
    wanted = samples_from(qcs_embed.Decoder(MODEL), packets)
    monkeypatch.delattr(harness, "cached_library")
    assert_array_equal(samples_from(exports.open_decoder(export), packets), wanted)


def edit_index(folder, **changes):
    path = folder / exports.INDEX_FILE
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "decoder/libecg_decoder.so").write_bytes(b"\x7fELF"), "damaged"),
        (lambda folder: (folder / exports.INDEX_FILE).unlink(), "this release"),
        (lambda folder: edit_index(folder, interface="older"), "this release"),
        (lambda folder: edit_index(folder, model="other"), "another model"),
        (lambda folder: edit_index(folder, libraries={}), f"--gateway {toolchain.this_machine()}"),
    ],
)
def test_a_library_that_does_not_serve_is_never_loaded(export, packets, tmp_path, monkeypatch, spoil, cause):
    folder = shutil.copytree(export, tmp_path / "copy")
    spoil(folder)
    assert len(samples_from(exports.open_decoder(folder), packets)) == 1000
    monkeypatch.setattr(toolchain, "has_compiler", lambda: False)
    with pytest.raises(InputError, match=re.escape(cause)):
        exports.open_decoder(folder)


def test_a_damaged_library_in_the_cache_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("QCS_CACHE", str(tmp_path))
    library = harness.cached_library(MODEL, "decoder")
    whole = library.read_bytes()
    library.write_bytes(whole[: len(whole) // 2])
    assert harness.cached_library(MODEL, "decoder").read_bytes() == whole


def test_the_library_that_training_built_serves_the_finished_model():
    finished = replace(MODEL, figures=Figures("variable", -20.0, -20.0, 1.0))
    assert harness.cached_library(finished, "decoder") == harness.cached_library(MODEL, "decoder")
