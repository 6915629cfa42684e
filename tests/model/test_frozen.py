"""Stored models, packets and samples, so that the reference and the C cannot drift together."""

import pytest
from models import FROZEN_RECIPES as RECIPES
from programs import FROZEN, as_lines, build, export, frozen, run, transcript

from qcs_embed import modelfile


@pytest.mark.parametrize("kind", RECIPES)
def test_the_model_file_and_its_tag_are_frozen(kind):
    data = frozen(kind)[0]
    model = modelfile.loads(data)
    assert modelfile.dumps(modelfile.new_model(model.codec, model.signal, model.packet)) == data


@pytest.mark.parametrize("kind", RECIPES)
def test_the_reference_gives_the_frozen_packets_and_samples(kind):
    data, rows, wanted = frozen(kind)
    assert transcript(modelfile.loads(data), rows) == wanted


@pytest.mark.parametrize("kind", RECIPES)
def test_the_c_gives_them_too(need, tmp_path, kind):
    data, rows, wanted = frozen(kind)
    program = build(need("cc"), tmp_path / "c", *export(modelfile.loads(data), tmp_path), FROZEN / "transcript.c")
    assert run(program, given=as_lines(rows).encode()) == wanted
