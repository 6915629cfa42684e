"""Builds the decoder's libraries for this machine and for other gateways, and checks those that can run here."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from qcs_embed.codegen import generator, toolchain
from qcs_embed.errors import CheckError
from qcs_embed.host import exports, harness, native
from qcs_embed.model import Model
from qcs_embed.verification import stimuli
from qcs_embed.verification.compare import Expected

HARNESS = generator.FIRMWARE / "harness" / "qcs_harness_decoder.c"
_DLL_ENTRY = generator.FIRMWARE / "harness" / "qcs_dll_entry.c"
_FRAMES_CHECKED = 16  # to show a sound build; verification takes the same source through far more


def build(draft: Path, name: str, model_file: bytes, gateways: Sequence[str]) -> list[Path]:
    """Returns the shared libraries that this machine can load."""
    here = toolchain.this_machine()
    own = _build_pair(draft, name, draft / "decoder", None)
    others = {
        machine: _build_pair(draft, name, draft / "decoder" / machine, toolchain.GATEWAYS[machine])
        for machine in dict.fromkeys(gateways)
    }
    libraries = {
        machine: exports.Library(path.relative_to(draft).as_posix(), exports.checksum(path.read_bytes()))
        for machine, path in ({here: own} | others).items()
    }
    index = exports.Index(exports.checksum(model_file), exports.interface(), libraries)
    (draft / exports.INDEX_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(index)) + b"\n")
    return [own, others[here]] if here in others else [own]


def _build_pair(draft: Path, name: str, folder: Path, gateway: toolchain.Gateway | None) -> Path:
    """The shared library is the static one linked to the harness. So Python can call it, and one check covers both."""
    folder.mkdir(exist_ok=True)
    static = folder / f"lib{name}_decoder.a"
    shared = static.with_suffix(gateway.suffix if gateway else toolchain.SHARED_SUFFIX)
    toolchain.build_static([draft / "decoder" / f"{name}_decoder.c"], static, toolchain.STRICT, gateway)
    sources = [HARNESS, _DLL_ENTRY] if gateway and gateway.suffix == ".dll" else [HARNESS]
    return toolchain.build_shared(
        [*sources, static], shared, harness.flags_for(draft, name, "decoder"), gateway=gateway
    )


def check(model: Model, libraries: Sequence[Path]) -> None:
    """Raises CheckError unless each decodes as the reference does."""
    expected = Expected(model, stimuli.typical(model, _FRAMES_CHECKED))
    for library in libraries:
        # Windows cannot delete a library that is loaded, so a copy is.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as work:
            mismatches = expected.decoder_mismatches(native.Decoder(model, Path(shutil.copy(library, work))))
        if mismatches:
            raise CheckError(
                f"{library.name} differs from the reference in {mismatches} packets.\n"
                "Do not use this code; please report the fault."
            )
