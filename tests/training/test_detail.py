"""The default quality keeps weak signals beside loud ones, in each chain that training can pick."""

import numpy as np
import pytest
from commands import heartbeat

import qcs_embed as qcs
from qcs_embed import measure
from qcs_embed.training import choosing, detail
from qcs_embed.training.preparation import prepare

pytestmark = pytest.mark.slow

ROWS, RATE = 24_000, 250


def band(low, high, seed, rate=RATE):
    """Noise with the density that white noise of RMS 1 has."""
    hertz, white = np.fft.rfftfreq(ROWS, 1 / rate), np.random.default_rng(seed).normal(size=ROWS)
    return np.fft.irfft(np.fft.rfft(white) * ((low <= hertz) & (hertz <= high)))


def error_db(x, decoded, low, high, rate=RATE):
    hertz, window = np.fft.rfftfreq(len(x), 1 / rate), np.hanning(len(x))
    error, there = (np.abs(np.fft.rfft(y * window))[(low <= hertz) & (hertz <= high)] for y in (decoded - x, x))
    return 10 * np.log10(np.square(error).sum() / np.square(there).sum())


def problem_of(x, **options):
    return prepare(qcs.Recording.from_arrays(x), qcs.TrainOptions(effort=0.001, progress=False, **options))


def model_of(problem, recipe):
    *_, trained = choosing._started(problem, recipe)
    return problem.model(trained.codec)


def through(model, x):
    return measure.round_trip(model, [x[:, None]]).decoded(0)[:, 0]


SECONDS = np.arange(ROWS) / RATE
WEAK_BESIDE_LOUD = {
    "a gap": (100 * band(1, 10, 0) + 900 * band(35, 125, 1), 1, 10, RATE),
    "no gap, on a drift": (100 * band(0, 35, 0) + 900 * band(35, 125, 1) + 5000 * np.sin(SECONDS / 9), 1, 30, RATE),
    "far weaker": (20 * band(1, 10, 0) + 900 * band(35, 125, 1), 1, 10, RATE),
    "sampled fast": (100 * band(2, 20, 0, 2000) + 900 * band(50, 1000, 1, 2000), 2, 20, 2000),
    "fast and weak": (100 * band(110, 120, 0) + 900 * band(0, 100, 1), 110, 120, RATE),
}


@pytest.mark.parametrize("case", WEAK_BESIDE_LOUD)
def test_loud_noise_does_not_pass_for_the_floor(case):
    x, low, high, rate = WEAK_BESIDE_LOUD[case]
    early, later = np.split(np.round(x), [16_000])
    model = model_of(problem_of(early, window=256), "transform")
    assert error_db(later, through(model, later), low, high, rate) < -15


def test_a_chain_with_an_even_error_keeps_it_too_but_in_more_bits():
    early, later = np.split(np.round(WEAK_BESIDE_LOUD["a gap"][0]), [16_000])
    even, chosen = model_of(problem := problem_of(early), "predictive"), problem.model(choosing.choose(problem).codec)
    for model in even, chosen:
        assert error_db(later, through(model, later), 1, 10) < -15
    even_bits, chosen_bits = (measure.round_trip(model, [later[:, None]]).bits_per_sample for model in (even, chosen))
    assert chosen_bits < 0.6 * even_bits


@pytest.mark.parametrize("x", [heartbeat(ROWS), np.round(300 * band(0, 125, 0)), np.round(300 * band(0, 100, 0))])
def test_an_ordinary_spectrum_keeps_an_even_error(x):
    assert problem_of(x).target.bands is None


def test_bursts_do_not_pass_for_the_floor():
    rng = np.random.default_rng(0)
    microamps = np.round(np.where(rng.random(ROWS) < 0.013, rng.normal(120_000, 5000, ROWS), rng.normal(50, 2, ROWS)))
    problem = problem_of(microamps)
    assert problem.target.rms * problem.signal.channels[0].scale < 5


def motor(rows):
    time = np.arange(rows)
    return sum(3000 / n * np.sin(0.0785 * n * time + n) for n in (1, 2, 3, 5)) + 15 * band(0, 125, 0)[:rows]


@pytest.mark.parametrize(("recipe", "options"), [("predictive", {}), ("transform", {}), ("transform", {"window": 16})])
def test_a_weak_new_tone_keeps_its_size(recipe, options):
    model, x = model_of(problem_of(np.round(motor(12_000)), **options), recipe), motor(8000)
    for frequency in (0.03, 0.8, 1.234, 1.6, 3):
        tone = 60 * np.cos(frequency * np.arange(len(x)))
        gain = (through(model, np.round(x + tone)) - x) @ tone / (tone @ tone)
        assert abs(20 * np.log10(gain)) < 1


def test_a_codec_that_shrinks_a_weak_tone_is_found_out():
    problem = problem_of(heartbeat(12_000), window=512)
    *_, trained = choosing._started(problem, "transform")
    assert detail.lost_detail_db(problem, trained.codec) == 0
    assert detail._tone_loss_db(problem, trained.rescaled(2.5)) > 1
