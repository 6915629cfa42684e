"""Stored models, packets and samples, so that the reference and the C cannot drift together.

After a deliberate change of format, raise modelfile.FORMAT_VERSION and run this file as a script.
"""

from functools import partial

import models
import numpy as np
import pytest
from programs import FROZEN, as_lines, build, export, frozen, run, transcript

from qcs_embed import modelfile

RECIPES = {
    "fixed": partial(models.fixed, 1, hop=5, channels=2, groups=((5, 13), (4, 300)), activation="table"),
    "pursuit": partial(models.sparse, 2),
    "variable": partial(models.variable, 3, hop=4, channels=2),
}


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


def freeze():
    for kind, recipe in RECIPES.items():
        model = recipe()
        rows = models.signal(model, 60 * model.codec.hop + 2)
        rows[-30:-20] = np.resize([32767, -32768, -32768], rows[-30:-20].shape)  # a long window among small packets
        modelfile.save(model, FROZEN / f"{kind}.qcs")
        (FROZEN / f"{kind}.rows").write_text(as_lines(rows))
        (FROZEN / f"{kind}.transcript").write_text(transcript(model, rows))


if __name__ == "__main__":
    freeze()
