"""Each recipe, briefly trained, through real packets. The benchmarks measure them at full effort."""

import numpy as np
import pytest
from commands import heartbeat, refusal, succeed
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

import qcs_embed as qcs
from qcs_embed import measure, modelfile, units
from qcs_embed.codegen import generator
from qcs_embed.model import sparse
from qcs_embed.training.preparation import prepare
from qcs_embed.training.recipes import variable_rate
from qcs_embed.verification import budgeting
from qcs_embed.verification.compare import verify

pytestmark = pytest.mark.slow

WAVELET_BITS = 0.382  # of the best simple codec on the ECG at -23 dB


def train(*arrays, **options):
    return qcs.train(
        qcs.Recording.from_arrays(*arrays) if arrays else None, qcs.TrainOptions(progress=False, **options)
    )


def rare_events(ordinary):
    time, rng = np.arange(len(ordinary)), np.random.default_rng(0)
    return {
        "ten times the gain": (ordinary - ordinary.mean()) * 10 + ordinary.mean(),
        "step": ordinary + 900 * (time > 1000),
        "rail": np.where(time // 700 == 1, 32767, ordinary),
        "spike": ordinary + 3000 * (time == 1234),
        "hum": ordinary + 100 * np.sin(time * 1.05),
        "noise": rng.normal(1000, 300, len(time)),
    }


def block_errors(model, x):
    received = qcs.decode(model, qcs.encode(model, x))
    error = (received.values[:, 0] - x).reshape(-1, 128)
    return np.abs(error).max(), np.square(error).sum(1), received.marks.reshape(-1, 128).any(1)


def assert_verifies(model, folder, held_out):
    generator.write(generator.sources(model), folder)
    assert verify(model, folder, "codec", [], held_out).windows > 250


def test_a_variable_rate_network_reaches_the_error_and_never_smooths_an_event_away(tmp_path):
    model, ordinary = train(heartbeat(60000), nmse=-25, window=16, latents=4, effort=0.15), heartbeat(25600, seed=1)
    assert model.figures.nmse_db == pytest.approx(-25, abs=0.5)
    assert model.figures.lowering_loss_db < 0.1
    assert qcs.evaluate(model, qcs.Recording.from_arrays(ordinary)).comparison.ratio > 1
    assert model.max_errors[0] <= 12 * ordinary.std() * 10 ** (-25 / 20)
    usual = np.quantile(block_errors(model, ordinary)[1], 0.99)
    for name, x in rare_events(ordinary[:2560]).items():
        largest, energy, _ = block_errors(model, np.round(x))
        assert largest <= model.max_errors[0], name
        assert energy.max() <= 3 * usual, name
    assert_verifies(model, tmp_path, ordinary.astype(np.int16)[:, None])


def test_fixed_rate_flags_what_it_cannot_carry(tmp_path):
    model, ordinary = train(heartbeat(60000), bytes=4, window=32, effort=0.1), heartbeat(25600, seed=1)
    assert model.codec.window_bits == 32 and model.max_errors
    assert model.figures.nmse_db < -22
    assert model.figures.lowering_loss_db < 0.1
    _, energy, flagged = block_errors(model, ordinary)
    assert flagged.mean() <= 0.01
    for name, x in rare_events(ordinary[:2560]).items():
        _, errors, flagged = block_errors(model, np.round(x))
        assert flagged.any(), name
        assert flagged[errors > 10 * np.quantile(energy, 0.99)].all(), name
    assert_verifies(model, tmp_path, ordinary.astype(np.int16)[:, None])


def test_too_low_a_fixed_rate_states_no_bound_and_flags_a_louder_machine():
    early, later = np.round(lfilter([1], [1, -0.5], np.random.default_rng(0).normal(0, 1000, (2, 25600))))
    model = train(early, rate=0.3, effort=0.002)
    assert model.max_errors is None
    assert block_errors(model, later)[2].mean() < 0.15
    assert block_errors(model, np.round(1.5 * later))[2].mean() > 0.95


def test_channels_of_very_different_scale_keep_their_units_and_the_asked_bound():
    beats, rng = heartbeat(4000), np.random.default_rng(0)
    x = np.column_stack(
        [beats * 1e-6, 8_000_000 + 200 * np.roll(beats, 9), np.full(4000, 3.3), 40000 + np.roll(beats, 5)]
    )
    model = train(x, nmse=-20, max_error=30, window=4, effort=0.03)
    loud = x.copy()
    loud[::50, [1, 3]] += np.round(rng.normal(0, 500, (80, 2)))
    error = np.abs(qcs.decode(model, qcs.encode(model, loud)).values - loud)
    assert max(model.max_errors) <= 30
    assert (error.max(0) <= model.max_errors).all()
    assert (np.sqrt(np.square(error).mean(0)) < 0.3 * np.array([*x.std(0)[:2], 1, x[:, 3].std()])).all()


@pytest.mark.parametrize(("source", "rate", "nmse"), [((20, 10, 2), 1, -24), ((40, 20, 4), 2, -20)])
def test_the_default_recipe_on_the_sparse_source(source, rate, nmse):
    model = train(sparse=source, rate=rate)
    assert model.codec.window_bits <= rate * source[0]
    fresh = sparse.draw(np.random.default_rng(7), 20000, source[0], source[2])
    assert measure.round_trip(model, [fresh.reshape(-1, 1)]).nmse_db < nmse
    dense = np.random.default_rng(0).normal(size=(20, source[1]))
    assert qcs.decode(model, qcs.encode(model, dense)).marks.all()


def test_a_tight_budget_gives_a_smaller_encoder():
    model = train(sparse=(20, 10, 2), budget=qcs.Budget(cycles=140), effort=0.005)
    assert model.codec.transform.kind == "networks"
    assert budgeting.cost_on_m4(model).cycles <= 140 * 20


def test_the_same_seed_gives_the_same_model():
    one, same, other = (
        train(recipe="paper-soft", sparse=(8, 4, 1), rate=1.5, effort=0.002, seed=seed) for seed in (1, 1, 2)
    )
    assert modelfile.dumps(one) == modelfile.dumps(same) != modelfile.dumps(other)
    assert [layer.outputs for layer in one.codec.encoder.layers + one.codec.decoder.layers] == [20, 4, 32, 32, 32, 8]
    assert len(one.codec.coder.quantizers[0].codebook) == 8


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_users_front_end_takes_y_and_gives_x(tmp_path, recipe):
    matrix, x = (
        sparse.dct_matrix(16, 6),
        np.column_stack([heartbeat(8000), heartbeat(8000, 1) / 1000])[:, : 1 + (recipe == "paper")],
    )
    np.save(tmp_path / "phi.npy", matrix)
    np.save(tmp_path / "x.npy", x)
    options = "--matrix", tmp_path / "phi.npy", "--noise", 0.1, "--recipe", recipe, "--effort", 0.02
    succeed("train", tmp_path / "x.npy", *options, "--out", tmp_path / "m.qcs")
    model, windows = qcs.load(tmp_path / "m.qcs"), x.reshape(-1, 16)
    decoded = qcs.decode(model, qcs.encode(model, windows @ matrix.T)).values.reshape(x.shape)
    assert np.square(decoded - x)[:, 0].mean() < 0.1 * x[:, 0].var()
    assert model.figures.lowering_loss_db < 0.1


def test_validation_is_split_off_by_time_and_no_window_spans_two_files():
    files = [10000 * n + np.arange(1000.0) for n in range(3)]
    problem = prepare(qcs.Recording.from_arrays(*files), qcs.TrainOptions(bytes=4, window=32))
    for whole, early, late in zip(files, problem.train, problem.validation, strict=True):
        assert_array_equal(np.concatenate([early, late])[:, 0], whole)
    codes = problem.scaling(32).apply(problem.stretches(np.random.default_rng(0), 5000, 32))
    windows = np.round(units.from_codes(problem.signal.channels, codes))
    assert (np.diff(windows) == 1).all()
    assert set(windows.ravel()) == set(np.concatenate(problem.train)[:, 0])


def test_a_quiet_ending_is_not_what_validates():
    x = np.concatenate([heartbeat(8000), np.full(2000, 1000)])
    problem = prepare(qcs.Recording.from_arrays(x), qcs.TrainOptions())
    (early, late), (validation,) = problem.train, problem.validation
    assert validation.std() > 0.8 * x.std()
    assert_array_equal(np.concatenate([early, validation, late])[:, 0], x)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rate 1 --nmse -20", "only one"),
        ("--nmse -2.9", "-60 to -3"),
        ("--nmse -60.1", "-60 to -3"),
        ("--nmse nan", "out of range"),
        ("--window 0", "1 to 4096"),
        ("--window 257 --latents 8", "256 is the most"),
        ("--window 1025 --rate 1", "1024 is the most"),
        ("--window 200", "at least 4,000 rows"),
        ("--latents 257", "1 to 256"),
        ("--rate 16.1", "to 16"),
        ("--rate 0.1 --window 16", "8 is the least"),
        ("--bytes 321", "1 to 320"),
        ("--bytes 1 --latents 9", "cannot hold"),
        ("--packet 7", "8 to 4096"),
        ("--effort 0", "0.001 to 100"),
        ("--seed -1", "--seed"),
        ("--max-error 0", "more than 0"),
        ("--max-cycles 5", "smallest encoder"),
        ("--recipe paper --nmse -20", "default recipe"),
        ("--noise 1", "front end"),
        ("--sparse 20,10,2", "one source"),
        ("--sparse 257,10,2", "N <= 256"),
        ("--device tpu", "not available"),
    ],
)
def test_an_option_out_of_range_is_refused(tmp_path, options, cause):
    np.save(tmp_path / "x.npy", heartbeat(2000))
    assert cause in refusal("train", tmp_path / "x.npy", *options.split(), "--out", tmp_path / "m.qcs")
    assert [path.name for path in tmp_path.iterdir()] == ["x.npy"]


@pytest.mark.parametrize(
    ("rows", "channels", "options"),
    [
        (256, 1, {"nmse": -3, "window": 1, "latents": 1, "packet": 8, "seed": 2**32 - 1}),
        (256, 1, {"nmse": -60, "window": 2, "packet": 4096}),
        (300, 64, {"nmse": -3, "window": 1, "latents": 64}),
        (20480, 1, {"bytes": 1, "window": 1024}),
        (5120, 1, {"bytes": 320, "window": 256, "latents": 256}),
        (256, 1, {"rate": 16, "window": 1}),
        (0, 0, {"sparse": (2, 1, 1), "rate": 4}),
    ],
)
def test_the_ends_of_each_range_train(rows, channels, options):
    x = [np.column_stack([np.roll(heartbeat(rows), n) for n in range(channels)])] if rows else []
    model = train(*x, effort=0.001, **options)
    assert model.figures.nmse_db < options.get("nmse", 0.5) + 0.5


def test_residuals_make_up_for_too_few_latents_in_the_longest_window():
    assert train(heartbeat(5120), nmse=-10, window=256, latents=2, effort=0.001).figures.nmse_db < -9.5


def test_too_little_data_says_how_much_is_needed():
    with pytest.raises(qcs.InputError, match="at least 256 rows, and has 255"):
        train(heartbeat(255))


@pytest.fixture(scope="module")
def ecg(recordings):
    return [qcs.read(sorted(recordings.glob(f"ecg/*_{part}.npy"))) for part in ("train", "test")]


def test_fixed_rate_on_real_ecg_beats_a_klt_with_as_many_unquantized_latents(ecg):
    training, test = ecg
    model = qcs.train(training, qcs.TrainOptions(window=128, bytes=8, latents=11, effort=0.04, progress=False))
    fit, held_out = (np.vstack([x[: len(x) // 128 * 128].reshape(-1, 128) for x in part.segments]) for part in ecg)
    centred = held_out - fit.mean(0)
    axes = np.linalg.eigh(np.cov(fit.T))[1][:, -11:]
    klt_error = np.square(centred - centred @ axes @ axes.T).sum()
    klt_db = measure.decibels(klt_error, sum(x.var() * x.size for x in test.segments))
    assert measure.round_trip(model, test.segments).nmse_db < min(klt_db - 1, -17)


def test_the_variable_rate_network_keeps_its_ratio_on_real_ecg(ecg):
    training, test = ecg
    problem = prepare(training, qcs.TrainOptions(nmse=-23, window=16, effort=0.1, progress=False))
    (trained,) = variable_rate.fit(problem)
    trip = measure.round_trip(problem.model(trained.codec), test.segments)
    assert trip.nmse_db < -22.5
    assert WAVELET_BITS / trip.bits_per_sample > 1.25
