"""The frozen packets and samples on other machines, under qemu-user."""

from itertools import cycle, product

import pytest
from models import FROZEN_RECIPES as RECIPES
from programs import FROZEN, as_lines, export, frozen, run, transcript

from qcs_embed import modelfile
from qcs_embed.codegen import toolchain

MACHINES = {
    # Without AVX2, whose gathers QEMU 7.2 can get wrong. The other tests run it on the real CPU.
    "x86_64-linux-none": "qemu-x86_64 -cpu Nehalem",
    "aarch64-linux-none": "qemu-aarch64",
    "powerpc-linux-eabi": "qemu-ppc",  # big-endian, and 32 bits
}
BARE = "-O2", "-g0", "-ffreestanding", "-nostdlib", "-static", FROZEN / "bare_linux.c"
# Every machine, and every kind of model, meets both signs of char.
CASES = [(*pair, char) for pair, char in zip(product(RECIPES, MACHINES), cycle(["signed", "unsigned"]))]


@pytest.mark.parametrize(("kind", "machine", "char"), CASES)
def test_every_machine_gives_the_frozen_bits(need, tmp_path, kind, machine, char):
    (qemu, *options), (data, rows, _) = MACHINES[machine].split(), frozen(kind)
    sources, program = [*export(modelfile.loads(data), tmp_path), FROZEN / "transcript.c"], tmp_path / "transcript"
    toolchain.zig("cc", "-target", machine, f"-f{char}-char", *toolchain.STRICT, *BARE, *sources, "-o", program)
    assert run(need(qemu), *options, program, given=as_lines(rows).encode()) == transcript(modelfile.loads(data), rows)
