import numpy as np
import pytest
import scipy.signal

from qcs_embed.errors import InputError
from qcs_embed.evaluation import baselines
from qcs_embed.evaluation.baselines import compressive, entropy, excerpts, solvers
from qcs_embed.model import Channel, FrontEnd, Signal, sparse

PAPER = FrontEnd(sparse.dct_matrix(20, 10), sparse.PAPER_NOISE, (), 2)


def signal(channels=1, front_end=None):
    return Signal((Channel("x", "", 1.0, 0.0, 1.0),) * channels, front_end=front_end)


def bits_at(curves, nmse_db):
    return {match.name: match.bits_per_sample for match in baselines.matches(curves, 1, nmse_db)}


def test_rates_on_a_gauss_markov_source_lie_just_above_its_rate_distortion_bound():
    x = scipy.signal.lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(200_000, 1)), axis=0)
    bound = np.log2(1 - 0.95**2) / 2 + 30 / 6.0206
    bits = bits_at(baselines.curves(signal(), [x[:150_000]], [x[150_000:]]), -30)
    # A scalar quantizer costs a quarter of a bit.
    assert bound + 0.2 < bits["klt-64"] < bound + 0.4
    assert all(bound + 0.2 < value < bound + 0.6 for value in bits.values())


def test_code_length_is_the_entropy_and_pays_for_a_wrong_fit():
    rng, group = np.random.default_rng(0), np.zeros(1, np.int32)

    def cells(largest):
        return entropy.cells(rng.integers(-largest, largest + 1, 50_000).astype(np.float32), group)

    for largest in 1, 7, 255:
        assert entropy.code_length(cells(largest), cells(largest)) / 50_000 == pytest.approx(
            np.log2(2 * largest + 1), abs=0.03
        )
    assert entropy.code_length(cells(1), cells(7)) / 50_000 > 8


@pytest.mark.parametrize(
    ("shape", "segments", "names"),
    [((1, 1), 1, {"delta"}), ((20, 3), 50, {"delta", "klt-16"}), ((200, 64), 1, {"delta", "klt-8", "wavelet-128"})],
)
@pytest.mark.filterwarnings("error")
def test_short_wide_and_constant_recordings_give_finite_curves(shape, segments, names):
    parts = np.random.default_rng(0).integers(-99, 99, (2, segments, *shape)).astype(np.int16)
    parts[..., 0] = 1024
    curves = baselines.curves(signal(shape[1]), list(parts[0]), list(parts[1]))
    assert set(curves) == names
    for bits, nmse in (np.array(curve).T for curve in curves.values()):
        assert np.isfinite([np.log(bits), nmse]).all()
        assert (np.diff(bits) > 0).all() and (np.diff(nmse) < 0).all()


@pytest.mark.parametrize("lengths", [[6_000_000], [700_000] * 8, [900] * 5000, [2_000_000, *[5] * 3000, 2_000_000]])
def test_halves_are_bounded_spread_and_share_no_row(lengths):
    rows = np.arange(sum(lengths), dtype=np.int32)[:, None]
    fit, test = map(np.concatenate, baselines.halves(signal(), np.split(rows, np.cumsum(lengths)[:-1])))
    assert len(np.intersect1d(fit, test)) == 0
    for half in fit, test:
        assert len(half) == pytest.approx(excerpts.SAMPLES, rel=0.1)
        assert np.histogram(half, 4, (0, len(rows)))[0].min() > len(half) / 8


def test_basis_pursuit_meets_the_conditions_for_a_minimum():
    rng = np.random.default_rng(0)
    y = sparse.measure(rng, PAPER, sparse.draw(rng, 50, 20, 2))
    x = solvers.basis_pursuit(PAPER.matrix, y, 0.05, rounds=3000)
    pull = (y - x @ PAPER.matrix.T) @ PAPER.matrix / 0.05
    assert np.abs(pull).max() < 1.01
    np.testing.assert_allclose(pull[x != 0], np.sign(x[x != 0]), atol=0.01)


def test_matching_pursuit_recovers_sparse_vectors_through_an_incoherent_matrix():
    rng = np.random.default_rng(0)
    matrix, x = rng.normal(size=(60, 80)) * rng.uniform(0.5, 2, 80), sparse.draw(rng, 30, 80, 3)
    np.testing.assert_allclose(solvers.matching_pursuit(matrix, x @ matrix.T, 3), x, atol=1e-6)


def test_qcs_ce_gives_the_known_figures_on_the_papers_source():
    fit, test = (sparse.draw(np.random.default_rng(seed), 10_000, 20, 2) for seed in (5, 6))
    found = [compressive.qcs_ce_nmse(PAPER, fit, test, rate) for rate in (1, 1.5, 2, 3)]
    assert found == pytest.approx([-7.2, -10.3, -12.4, -14.4], abs=0.3)
    with pytest.raises(InputError, match=r"0\.5 or more"):
        compressive.qcs_ce_nmse(PAPER, fit, test, 0.4)


def test_a_smooth_recording_behind_a_front_end_is_recovered_from_cosines():
    front_end = FrontEnd(np.random.default_rng(0).normal(size=(24, 64)), 0.0, ())
    x = 1000 + 50 * np.sin(np.arange(4000)[:, None] / [30, 47])
    curves = baselines.curves(signal(2, front_end), [x[:2001]], [x[2001:]])
    assert curves["QCS-CE"][-1][1] < -20 and curves["OMP"][-1][1] < -20


def test_matches_interpolate_and_admit_what_a_codec_never_reaches():
    curves = {"stalls": [(2.0, -5.0), (4.0, -6.0)], "good": [(1.0, -10.0), (4.0, -30.0)]}
    good, stalls = baselines.matches(curves, 1.0, -20)
    assert (good.name, good.bits_per_sample, good.nmse_db) == ("good", pytest.approx(2), -10)
    assert (stalls.bits_per_sample, stalls.nmse_db) == (None, None)
