"""QCS-DNN and the unrolled DecNet: the quantizer against its equation, and short seeded trainings."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import qcs_embed as qcs
from qcs_embed import measure
from qcs_embed.evaluation.baselines.compressive import qcs_ce_nmse
from qcs_embed.model import sparse
from qcs_embed.training.lowering.layers import Scaling
from qcs_embed.training.nn.qcs_dnn import SoftToHard, bent_identity
from qcs_embed.training.nn.unrolled import Unrolled
from qcs_embed.verification.budgeting import cost_on_m4

pytestmark = pytest.mark.slow

LEVELS, SHIFTS, STEEPNESS = np.array([0.3, 1.1, 0.6]), np.array([2.5, -3.75, 0.625]), 5  # d, s and g


def equation_16(z, levels=LEVELS, shifts=SHIFTS, steepness=STEEPNESS):
    return sum(d * np.tanh(steepness * z - s) for d, s in zip(levels, shifts, strict=True))


def slope_of(function):
    return (function(1e-6) - function(-1e-6)) / 2e-6


@pytest.fixture
def quantizer():
    quantizer = SoftToHard(4, 1).double()
    quantizer.steps.data, quantizer.thresholds.data = torch.tensor(LEVELS), torch.tensor(SHIFTS / STEEPNESS)
    return quantizer


def test_the_soft_quantizer_is_equation_16(quantizer):
    z = np.linspace(-1, 1, 41)
    assert_allclose(quantizer.soft(torch.tensor(z), STEEPNESS).detach(), equation_16(z), atol=1e-12)


def test_the_hard_quantizer_is_the_limit_of_equation_16(quantizer):
    thresholds, code_words = quantizer.tables()
    assert_allclose([*thresholds, *code_words], [-0.75, 0.125, 0.5, -2, 0.2, 1.4, 2])
    z = np.linspace(-0.99, 0.99, 40)
    assert_allclose(quantizer.hard(torch.tensor(z)), equation_16(z, shifts=1e6 * SHIFTS, steepness=1e6 * STEEPNESS))


def test_straight_through_gives_hard_values_and_the_gradients_of_equation_16(quantizer):
    z = quantizer.centres[::7].clone().requires_grad_()
    values, points = quantizer.straight_through(z, STEEPNESS), z.detach().numpy()
    assert_allclose(values.detach(), quantizer.hard(z))
    values.sum().backward()
    assert_allclose(z.grad, slope_of(lambda h: equation_16(points + h)), atol=1e-6)
    moves = STEEPNESS * np.eye(3)
    expected = [slope_of(lambda h, move=move: equation_16(points, shifts=SHIFTS + h * move).sum()) for move in moves]
    assert_allclose(quantizer.thresholds.grad, expected, rtol=1e-6)


def test_the_bent_identity_is_the_papers():
    u = np.linspace(-9, 9, 37)
    assert_allclose(bent_identity(torch.tensor(u)), (np.sqrt(u**2 + 1) - 1) / 2 + u)


def train(source, **options):
    return qcs.train(None, qcs.TrainOptions(sparse=source, progress=False, **options))


def lead_over_qcs_ce(model, rate):
    """In dB, on fresh draws through the generated C."""
    front_end = model.signal.front_end
    fit, test = np.split(sparse.draw(np.random.default_rng(7), 6000, model.codec.frame_out, front_end.sparsity), [1000])
    return qcs_ce_nmse(front_end, fit, test, rate) - measure.round_trip(model, [test.reshape(-1, 1)]).nmse_db


@pytest.mark.parametrize(
    ("options", "rate", "lead_db"),
    [
        ({"recipe": "paper", "effort": 0.12}, 1, 1.4),
        ({"recipe": "paper-soft", "effort": 0.1}, 1, -0.5),  # a quantizer that stays too soft loses 5 dB here
        ({"latents": 10, "effort": 0.15}, 2, 3.4),
    ],
)
def test_a_short_training_stands_against_qcs_ce(options, rate, lead_db):
    model = train((20, 10, 2), rate=rate, **options)
    assert model.codec.window_bits == 20 * rate
    assert lead_over_qcs_ce(model, rate) > lead_db
    assert abs(model.figures.lowering_loss_db) < 0.1


def test_a_light_sensor_mixes_y_only_if_the_budget_allows(tmp_path):
    np.save(tmp_path / "phi.npy", 50 * np.random.default_rng(0).normal(size=(21, 35)))
    options = {"matrix": tmp_path / "phi.npy", "latents": 21, "rate": 2, "effort": 0.05}
    roomy = train((35, 21, 3), **options)
    tight = train((35, 21, 3), budget=qcs.Budget(cycles=0.9 * cost_on_m4(roomy).cycles / 35), **options)
    for model, layers in (roomy, 1), (tight, 0):
        assert len(model.codec.encoder.layers) == layers and model.codec.window_bits == 70
        assert model.figures.nmse_db < -16


@pytest.mark.parametrize(("length", "latents"), [(1, 1), (8, 3), (19, 10)])
def test_the_unrolled_networks_layers_compute_what_it_does(length, latents):
    rng = np.random.default_rng(0)
    matrix, codes = rng.normal(size=(latents, length)), rng.normal(size=(5, latents))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = Unrolled(matrix, matrix.T / latents).double()
        network.estimates.data += torch.randn_like(network.estimates) / 10
    memory = np.hstack([codes, np.full((5, 1000), 99.0)])
    for layer in network.layers(Scaling.even(length, 1)):
        sums = memory[:, layer.source :][:, : layer.weights.shape[1]] @ layer.weights.T + layer.bias
        memory[:, layer.target :][:, : len(layer.bias)] = sums if layer.scaling else np.maximum(sums, 0)
    assert_allclose(sums, network(torch.tensor(codes)).detach(), atol=1e-5)
