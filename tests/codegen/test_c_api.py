"""The generated C as a user meets it."""

import os
import subprocess
import sys

import models
import numpy as np
import pytest
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from listeners import samples_of
from models import FROZEN_RECIPES as RECIPES
from programs import FROZEN, SANITIZE, TESTS, as_lines, build, export, frozen, run

from qcs_embed import modelfile, reference, units
from qcs_embed.codegen import generator, toolchain
from qcs_embed.errors import InputError
from qcs_embed.model import Channel, Signal

HERE = TESTS / "c_api"
RANGE_ERROR, SIZE_ERROR = -4, -1


def model_of(kind):
    return modelfile.loads(frozen(kind)[0])


def with_channels(*channels):
    return modelfile.new_model(models.fixed(channels=len(channels)).codec, Signal(channels))


def test_two_exports_link_into_one_cpp_program(need, tmp_path):
    exports, rows = {"left": model_of("fixed"), "right": model_of("variable")}, frozen("fixed")[1]
    arguments = [part for name, model in exports.items() for part in export(model, tmp_path / name, name)]
    includes, sources = arguments[::2], arguments[1::2]
    objects = [build(need("gcc"), source.with_suffix(".o"), "-c", source) for source in sources]
    strict = "-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"
    run(need("g++"), *strict, *includes, HERE / "two_exports.cpp", *objects, "-o", tmp_path / "both")
    lines = run(tmp_path / "both", given=as_lines(rows).encode()).splitlines()
    for line, model in zip(lines, exports.values(), strict=True):
        assert list(map(int, line.split())) == samples_of(model, reference.encode(model, rows)).ravel().tolist()


@pytest.mark.parametrize("kind", ["fixed", "variable"])
def test_sizes_work_up_to_their_limits_and_are_refused_beyond(need, tmp_path, kind):
    run(build(need("gcc"), tmp_path / "sizes", *SANITIZE, *export(model_of(kind), tmp_path), HERE / "sizes.c"))


@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m4"])
@pytest.mark.parametrize("kind", RECIPES)
def test_the_encoder_keeps_nothing_in_ram_and_calls_no_library(tmp_path, kind, core):
    model, compiled = model_of(kind), tmp_path / "encoder.o"
    # Not freestanding, as in most firmware builds: the compiler may then turn a loop into a call.
    flags = *toolchain.TARGETS[core].flags, *toolchain.STRICT, "-O2", "-fno-stack-protector"
    toolchain.zig("cc", *flags, "-c", *export(model, tmp_path, sides=["encoder"]), "-o", compiled)
    with compiled.open("rb") as file:
        elf = ELFFile(file)
        sizes = {section.name: (section["sh_flags"], section["sh_size"]) for section in elf.iter_sections()}
        symbols = [s for s in elf.get_section_by_name(".symtab").iter_symbols() if s["st_info"]["bind"] != "STB_LOCAL"]
    assert not [name for name, (flags, size) in sizes.items() if size and flags & SH_FLAGS.SHF_WRITE]
    assert sum(size for name, (_, size) in sizes.items() if name.startswith(".rodata")) > model.codec.encoder.macs
    # Only the compiler's own integer helpers.
    helpers = (*(f"__aeabi_{name}" for name in ("idiv", "uidiv", "lmul", "ldiv", "uldiv", "unwind")), "__clzsi2")
    assert [s.name for s in symbols if s["st_shndx"] == "SHN_UNDEF" and not s.name.startswith(helpers)] == []
    assert [s.name for s in symbols if s["st_shndx"] != "SHN_UNDEF" and not s.name.startswith("codec_")] == []


def test_input_converts_readings_as_python_does(need, tmp_path):
    pairs = (1, 2048), (2.0**-4, 512), (256, 2**23), (2, -7), (2.0**24, 1 - 2**31), (2.0**-24, 2**31 - 1)
    channels = [Channel("c", "", float(scale), float(offset), 1.0) for scale, offset in pairs]
    sources = export(with_channels(*channels), tmp_path, sides=["encoder"])
    program, cases = build(need("gcc"), tmp_path / "input", *SANITIZE, *sources, HERE / "input.c"), []
    for number, channel in enumerate(channels):
        ties = channel.offset + channel.scale * np.array([-32768.5, -1.5, -0.5, 0, 0.5, 1.5, 32767.5])
        for reading in (
            np.clip(np.add.outer([*ties, -(2**31), 2**31], [-1, 0, 1]), -(2**31), 2**31 - 1).astype(int).flat
        ):
            try:
                wanted = 0, units.to_codes([channel], np.array([[reading]])).item()
            except InputError:
                wanted = RANGE_ERROR, 32767 if reading > channel.offset else -32768
            cases.append((number, reading, *wanted))
    table = np.array([*cases, (len(channels), 0, SIZE_ERROR, 0)])
    assert run(program, given=as_lines(table[:, :2]).encode()) == as_lines(table[:, 2:])


def test_channel_names_and_units_stay_inside_comments(need, tmp_path):
    texts = "*/ int x; /*", "a*\\\n/ b", "??/", "\n#error\n", "/", "\\", "\0\r\u202e", "{{ name }}", "x" * 5000
    plain, hostile = (with_channels(*(Channel(t, t, 1.0, 0.0, 1.0) for t in each)) for each in (["a"] * 9, texts))
    code = []
    for model in (plain, hostile):
        sources = export(model, tmp_path)
        # Once the comments are gone, only the tag and the id may differ.
        text = run(need("gcc"), *toolchain.STRICT, "-E", "-P", *sources)
        code.append(text.replace(f" {model.tag}u", "").replace(f"){model.tag}u", ")").replace(model.id[:8], ""))
        assert all(text.isascii() for text in generator.sources(model).values())
    assert code[0] == code[1]


@pytest.mark.parametrize(
    "name", ["", "2x", "a-b", "a b", "é", "a\n", "../a", "a;int b", "_a", "qcs", "QCS_x", "a" * 33]
)
def test_a_name_that_is_no_safe_c_prefix_is_refused(name):
    with pytest.raises(InputError, match="--name"):
        generator.sources(model_of("fixed"), name)


def test_the_same_model_gives_the_same_bytes(tmp_path):
    script = """import sys, pathlib
from qcs_embed import modelfile
from qcs_embed.codegen import generator
generator.write(generator.sources(modelfile.load(sys.argv[1])), pathlib.Path())"""
    elsewhere = os.environ | {"PYTHONHASHSEED": "1", "LC_ALL": "C", "PYTHONUTF8": "0", "TZ": "Asia/Tokyo"}
    subprocess.run([sys.executable, "-c", script, FROZEN / "variable.qcs"], cwd=tmp_path, env=elsewhere, check=True)
    written = {
        path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    }
    assert written == {path: text.encode() for path, text in generator.sources(model_of("variable")).items()}
