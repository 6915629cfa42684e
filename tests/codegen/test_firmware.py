"""The runtime in firmware/, apart from any model."""

import re

import models
import pytest
from programs import run

from qcs_embed.codegen import generator, toolchain

FOLDERS = sorted({path.parent.name for path in generator.FIRMWARE.glob("*/qcs_*.h")} - {"harness"})
# Pieces of one kernel, which its own header picks by the compiler's macros.
PIECES = re.compile(r"qcs_(dense|lanes)_\w+\.h|qcs_avx2\.h")


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_header_can_be_checked_alone(need, folder):
    headers = [path for path in sorted((generator.FIRMWARE / folder).glob("*.h")) if not PIECES.fullmatch(path.name)]
    includes = [f"-I{generator.FIRMWARE / other}" for other in FOLDERS]
    # The compiler is told nothing but which chain's stand-ins to take. A contract's functions have no body yet.
    strict = "-std=c99", "-Werror=implicit-function-declaration", "-Werror=undef", "-Wno-unused-function"
    run(need("gcc"), "-fsyntax-only", *strict, f"-DQCS_STAND_IN_{folder.upper()}", *includes, "-xc", *headers)


def test_an_export_holds_only_the_headers_that_it_reaches():
    fixed, variable = (generator.sources(model) for model in (models.fixed(), models.variable()))
    assert "encoder/qcs_range_writer.h" in variable.keys() - fixed.keys()
    assert "decoder/qcs_read_fixed.h" in fixed.keys() - variable.keys()
    assert not [path for path in (*fixed, *variable) if re.search("pursuit|format1", path)]


@pytest.mark.parametrize("macro", ["QCS_PACKET_MIN", "QCS_LONGEST_HEADER"])
def test_a_size_that_differs_from_pythons_stops_the_build(need, tmp_path, macro):
    texts = generator.sources(models.variable())
    texts["encoder/qcs_api.h"] = re.sub(rf"(define {macro}) \d+", r"\1 9", texts["encoder/qcs_api.h"])
    generator.write(texts, tmp_path)
    with pytest.raises(AssertionError, match=macro.lower()):
        run(need("gcc"), *toolchain.STRICT, "-fsyntax-only", tmp_path / "encoder/codec_encoder.c")
