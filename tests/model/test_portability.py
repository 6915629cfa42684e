"""The same packets and samples on other machines, under qemu-user."""

from itertools import cycle, product

import models
import pytest
from programs import FROZEN, TESTS, as_lines, export, run, transcript

from qcs_embed import modelfile
from qcs_embed.codegen import toolchain

pytestmark = pytest.mark.slow

MACHINES = {
    # Without AVX2, whose gathers QEMU 7.2 can get wrong. The other tests run it on the real CPU.
    "x86_64-linux-none": "qemu-x86_64 -cpu Nehalem",
    "aarch64-linux-none": "qemu-aarch64",
    "powerpc-linux-eabi": "qemu-ppc",  # big-endian, and 32 bits
}
BARE = "-O2", "-g0", "-ffreestanding", "-nostdlib", "-static", FROZEN / "bare_linux.c"
# Each chain meets the two other machines, and each of those both signs of char.
KINDS = ["fixed", "pursuit", "network", "wavelet", "mdct", "look_back", "predictive", "gateway_network"]
PAIRS = [
    *product(KINDS, list(MACHINES)[1:]),
    *product(["network", "predictive", "gateway_network"], list(MACHINES)[:1]),
]
CASES = [(*pair, char) for pair, char in zip(PAIRS, cycle(["signed", "unsigned", "unsigned"]))]


@pytest.mark.parametrize(("kind", "machine", "char"), CASES)
def test_every_machine_gives_the_bits_of_the_reference(need, tmp_path, kind, machine, char):
    (qemu, *options), model = MACHINES[machine].split(), modelfile.load(FROZEN / "format2" / f"{kind}.qcs")
    rows, program = models.signal(model, 403), tmp_path / "transcript"
    sources = [*export(model, tmp_path), FROZEN / "transcript.c", TESTS / "c_api/division.c"]
    toolchain.zig("cc", "-target", machine, f"-f{char}-char", *toolchain.STRICT, *BARE, *sources, "-o", program)
    assert run(need(qemu), *options, program, given=as_lines(rows).encode()) == transcript(model, rows)
