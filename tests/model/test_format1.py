"""Models and packets of format 1 still open. The files in tests/frozen/ are never written again."""

import hashlib

import numpy as np
import pytest
from models import FROZEN_RECIPES as RECIPES
from numpy.testing import assert_array_equal
from programs import FROZEN, TESTS, as_lines, build, export, frozen, packets_in, replayed, run, transcript

import qcs_embed as qcs
from qcs_embed import modelfile, reference

pytestmark = pytest.mark.parametrize("kind", RECIPES)


def test_the_model_keeps_its_id_and_its_tag_when_it_is_stored_again(kind):
    data, _, text = frozen(kind)
    model = modelfile.loads(modelfile.dumps(modelfile.loads(data)))
    assert model.id == hashlib.sha256(data[37:]).hexdigest()[:16]
    assert model.format1_tag == int.from_bytes(packets_in(text)[0][:2]) >> 6 != model.tag


def test_the_reference_gives_the_frozen_samples(kind):
    data, _, wanted = frozen(kind)
    assert replayed(reference.Decoder(modelfile.loads(data)), packets_in(wanted)) == wanted


def test_the_c_gives_them_too(need, tmp_path, kind):
    data, _, wanted = frozen(kind)
    sources = export(modelfile.loads(data), tmp_path, sides=["decoder"])
    assert run(build(need("cc"), tmp_path / "c", *sources, TESTS / "c_api/replay.c"), given=wanted.encode()) == wanted


def test_a_program_of_that_release_still_compiles_and_now_sends_format_2(need, tmp_path, kind):
    data, rows, _ = frozen(kind)
    model = modelfile.loads(data)
    program = build(need("cc"), tmp_path / "c", *export(model, tmp_path), FROZEN / "transcript.c")
    assert run(program, given=as_lines(rows).encode()) == transcript(model, rows)


def test_both_formats_give_the_same_samples_but_for_raw_frames(kind):
    data, rows, text = frozen(kind)
    model = modelfile.loads(data)
    old, new = qcs.decode(model, packets_in(text)), qcs.decode(model, qcs.encode(model, rows))
    assert old.losses.count == new.losses.count == 0
    assert_array_equal(old.marks, new.marks)
    raw = (new.values == rows).all(1) & (old.values != rows).any(1)
    near_raw = np.convolve(raw, np.ones(2 * model.codec.span * model.codec.hop), "same") > 0
    assert near_raw.mean() < 0.7
    assert_array_equal(old.values[~near_raw], new.values[~near_raw])
