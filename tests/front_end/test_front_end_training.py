"""Variable rate behind a compressive front end."""

import numpy as np
import pytest
from commands import heartbeat

import qcs_embed as qcs
from qcs_embed.training.preparation import prepare
from qcs_embed.training.trainer import solve

pytestmark = pytest.mark.slow

MATRIX = np.random.default_rng(0).integers(0, 2, (24, 64)) / 12**0.5


def options(tmp_path, **more):
    np.save(tmp_path / "phi.npy", MATRIX)
    return qcs.TrainOptions(matrix=tmp_path / "phi.npy", effort=0.01, progress=False, **more)


def test_it_takes_y_gives_rows_of_x_and_follows_an_offset(tmp_path):
    model = qcs.train(qcs.Recording.from_arrays(heartbeat(20_000)), options(tmp_path, nmse=-15))
    assert model.max_errors is None and not model.codec.window_bits
    x = heartbeat(6400, 1)
    with pytest.raises(qcs.InputError, match="rows of y"):
        list(qcs.encode(model, x))
    for offset in (0, 5 * x.std()):
        packets = list(qcs.encode(model, (x + offset).reshape(-1, 64) @ MATRIX.T))
        decoded = qcs.decode(model, packets).values
        assert decoded.shape == (len(x), 1)
        assert 10 * np.log10(np.square(decoded[:, 0] - offset - x).mean() / x.var()) < -14
        assert 8 * sum(map(len, packets)) / len(x) < 0.6


def test_an_error_that_the_estimate_cannot_reach_is_refused_with_one_that_it_can(tmp_path):
    with pytest.raises(qcs.InputError, match=r"errs by -\d+\.\d dB before any coding.\nGive --nmse -\d+\.\d or higher"):
        solve(prepare(qcs.Recording.from_arrays(heartbeat(20_000)), options(tmp_path, nmse=-55)))
