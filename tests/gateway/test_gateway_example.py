"""The C gateway example, built in each way that the decoder can be found."""

import os
import shlex
import shutil
import subprocess
from dataclasses import replace

import models
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from qcs_embed import reference, units
from qcs_embed.codegen import generator, toolchain

MODEL = models.fixed()
CHANNELS = tuple(replace(channel, scale=0.25, offset=-3.0) for channel in MODEL.signal.channels)
MODEL = replace(MODEL, signal=replace(MODEL.signal, channels=CHANNELS))
PACKETS = reference.encode(MODEL, models.signal(MODEL, 400), 51)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_decodes(program):
    printed = run(program, input="".join(f"{packet.hex()} 0123abcd\n" for packet in PACKETS))
    decoded = list(map(reference.Decoder(MODEL).decode, PACKETS))
    wanted = [np.column_stack([units.from_codes(CHANNELS, each.samples), each.marks]) for each in decoded]
    assert_array_equal(np.loadtxt(printed.splitlines(), delimiter=","), np.vstack(wanted))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, need):
    """decoder/, its build/, and the library installed and then moved to prefix/."""
    folder, cmake = tmp_path_factory.mktemp("gateway"), need("cmake")
    generator.write(generator.sources(MODEL, "ecg"), folder)
    run(cmake, "-S", folder / "decoder", "-B", folder / "build", f"-DCMAKE_C_FLAGS={' '.join(toolchain.STRICT)}")
    run(cmake, "--build", folder / "build")
    run(cmake, "--install", folder / "build", "--prefix", folder / "first")
    (folder / "first").rename(folder / "prefix")
    return folder


def test_the_folder_builds_its_own_example(folder):
    assert_decodes(folder / "build" / "example")


def test_find_package_finds_the_installed_decoder(folder, tmp_path, need):
    shutil.copy(folder / "decoder" / "example.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(gateway C)
        find_package(ecg_decoder REQUIRED)
        add_executable(gateway example.c)
        target_link_libraries(gateway ecg::decoder)""")
    run(need("cmake"), "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}")
    run(need("cmake"), "--build", tmp_path / "build")
    assert_decodes(tmp_path / "build" / "gateway")


@pytest.mark.parametrize("place", ["prefix", "decoder"])
def test_pkg_config_finds_the_decoder_installed_or_in_place(folder, tmp_path, need, place):
    shutil.copy(folder / "decoder" / "example.c", tmp_path)
    if place == "decoder":
        toolchain.build_static([folder / "decoder" / "ecg_decoder.c"], folder / "decoder" / "libecg_decoder.a")
    (description,) = (folder / place).rglob("*.pc")
    environment = os.environ | {"PKG_CONFIG_PATH": str(description.parent)}
    flags = run(need("pkg-config"), "--cflags", "--libs", "ecg_decoder", env=environment)
    run(need("cc"), "example.c", *shlex.split(flags), "-o", "gateway", cwd=tmp_path)
    assert_decodes(tmp_path / "gateway")


@pytest.mark.parametrize(
    ("second", "words"), [("", "rows lost"), ("12zz", "not hex"), ("abc", "not hex"), ("00", "status -")]
)
def test_the_example_reports_a_lost_or_bad_packet(folder, second, words):
    lines = [PACKETS[0].hex(), second, PACKETS[2].hex()]
    result = subprocess.run(folder / "build" / "example", input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 1
    assert words in result.stderr
