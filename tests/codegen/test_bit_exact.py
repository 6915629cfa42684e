"""The C against the reference, on random integer models."""

from functools import partial

import models
import numpy as np
import pytest
from libraries import build_both
from numpy.testing import assert_array_equal

from qcs_embed import reference
from qcs_embed.codegen import generator
from qcs_embed.errors import CheckError
from qcs_embed.host import native
from qcs_embed.verification import stimuli
from qcs_embed.verification.compare import Expected, verify

MODELS = {
    "2 levels, under a byte": partial(models.fixed, 1, hop=1, channels=5, groups=((3, 2),), monitor=False),
    "1024 levels, tables": partial(models.fixed, 2, groups=((9, 1024), (2, 3)), activation="table"),
    "13 levels, int8": partial(models.fixed, 3, hop=33, channels=1, hidden=(17, 5), dtype=np.int8),
    "pursuit": partial(models.sparse, 4),
    "pursuit of one": partial(models.sparse, 5, length=6, atoms=1),
    "variable": partial(models.variable, 6),
    "variable, no overlap, exact": partial(
        models.variable, 7, hop=5, channels=3, span=1, shift=1, past=1, bound=0, step=0
    ),
    "variable, widest": partial(models.variable, 8, hop=1, channels=2, span=4, latents=1, shift=8, past=4),
}
UBSAN = ("-fsanitize=undefined", "-fsanitize-trap=undefined")


@pytest.fixture(scope="module", params=MODELS)
def case(request, tmp_path_factory):
    model, folder = MODELS[request.param](), tmp_path_factory.mktemp("sources")
    generator.write(generator.sources(model), folder)
    rows = np.vstack([models.signal(model, 60 * model.codec.hop), stimuli.hostile(model)])
    return model, folder, Expected(model, rows)


@pytest.mark.parametrize(
    "flags",
    [("-O0", *UBSAN, "-DQCS_ASSERT(holds)=((holds) ? (void)0 : __builtin_trap())"), ("-O2",)],
    ids=["O0-ubsan", "O2"],
)
def test_c_gives_the_bits_of_the_reference(case, flags, tmp_path):
    model, folder, expected = case
    encoder, decoder = build_both(folder, tmp_path, flags)
    assert len(np.unique(expected.indices)) > 1
    assert expected.encoder_mismatches(native.Encoder(model, encoder)) == 0
    assert expected.decoder_mismatches(native.Decoder(model, decoder)) == 0

    rng, ours, theirs = np.random.default_rng(0), reference.Decoder(model), native.Decoder(model, decoder)
    for packet in expected.packets[-60:]:
        damaged = bytearray(packet + rng.bytes(rng.integers(2)))
        damaged[rng.integers(1, len(damaged))] ^= 1 << rng.integers(8)
        for wanted, got in zip(ours.decode(bytes(damaged)), theirs.decode(bytes(damaged)), strict=True):
            assert_array_equal(got, wanted)

    one_by_one = [decoded.samples for decoded in map(native.Decoder(model, decoder).decode, expected.packets)]
    batches = [batch.samples for batch in native.Decoder(model, decoder).decode_many(expected.packets)]
    assert_array_equal(np.vstack(batches), np.vstack(one_by_one))


@pytest.mark.parametrize("kind", ["1024 levels, tables", "pursuit", "variable"])
def test_machine_code_gives_the_bits_of_the_reference(kind, tmp_path):
    model, cores = MODELS[kind](), ["cortex-m0plus", "cortex-m4", "cortex-m33", "rv32imc"]
    generator.write(generator.sources(model), tmp_path)
    verified = verify(model, tmp_path, "codec", cores)
    assert verified.windows > 250
    assert list(verified.targets) == cores
    assert all(model.codec.encoder.macs / 2 < cost.cycles <= cost.worst_cycles for cost in verified.targets.values())


@pytest.mark.parametrize(
    ("side", "place"), [("encoder", "cortex-m4"), ("encoder", "the portable encoder"), ("decoder", "the decoder")]
)
def test_a_corrupted_weight_fails_verification(side, place, tmp_path):
    model, corrupted = models.fixed(), models.fixed()
    getattr(corrupted.codec, side).layers[-1].weights[0, 0] ^= 0x400
    right, wrong = generator.sources(model), generator.sources(corrupted)
    generator.write({path: (wrong if path.startswith(side) else right)[path] for path in right}, tmp_path)
    with pytest.raises(CheckError, match=place):
        verify(model, tmp_path, "codec", ["cortex-m4"])
