"""Each stage of the transform chain against the mathematics that it stands for."""

import numpy as np
import pytest
import pywt
from msgspec.structs import replace
from numpy.testing import assert_array_equal
from scipy.fft import dct
from transform_models import edges as random_edges
from transform_models import model as random_model

from qcs_embed import reference
from qcs_embed.codec.rangecoder import RangeReader, RangeWriter
from qcs_embed.codec.transform import edges, fft, guard, numbers, quantizers
from qcs_embed.codec.transform.fixed_point import compand, expand, scale
from qcs_embed.codec.transform.scaling import Setting
from qcs_embed.codec.transform.transforms import Wavelet
from qcs_embed.errors import InputError
from qcs_embed.training.recipes.transform import excerpts


def miss_db(got, exact):
    return 20 * np.log10(np.linalg.norm(got - exact) / np.linalg.norm(exact))


def test_an_exponent_scales_by_its_power_of_two():
    exponents = np.arange(-640, 641)
    assert np.abs(scale(np.array(-(2**18)), exponents) + 2 ** (18 + exponents / 64)).max() < 2**28 / 2**14
    assert_array_equal(scale(np.array([-13, -12, 11, 12]), -192), [-2, -1, 1, 2])


def test_companding_undoes_expanding():
    codes = np.arange(321)
    assert_array_equal(compand(expand(codes)), codes)
    assert_array_equal(compand(expand(codes[1:]) - 1), codes[:-1])


def test_no_machine_could_round_a_twiddle_otherwise():
    """Both ends make these tables from floats. Each angle is a multiple of this one."""
    exact = 32768 * np.cos(np.pi / (8 * 4096) * np.arange(4 * 4096 + 1))
    assert np.abs(exact % 1 - 0.5).min() > 1e-7


@pytest.mark.parametrize("length", [8, 16, 512, 4096])
def test_the_dct_is_right_to_85_db(length):
    values = np.random.default_rng(0).normal(0, 2**23, (4, length)).astype(np.int32)
    gain = 2**0.5 / 4 if length in (16, 4096) else 1 / 4
    assert miss_db(fft.dct4(values), gain * dct(values.astype(float), 4, norm="ortho")) < -85


@pytest.mark.parametrize(("name", "short_levels", "extra"), [("bior4.4", 0, 2), ("bior2.2", 1, 1)])
def test_the_wavelets_are_the_cdf_9_7_and_5_3(name, short_levels, extra):
    samples = np.random.default_rng(0).normal(0, 2**20, 64).astype(np.int32)
    expected = pywt.dwt(samples.astype(float), name, "reflect")
    for band, exact in zip(np.split(Wavelet(1, short_levels).forward(samples), 2), expected, strict=True):
        exact = exact[extra:-extra]
        assert miss_db(band, exact * (band @ exact) / (exact @ exact)) < -75


@pytest.mark.parametrize(
    "shape", [{"depth": 0}, {"depth": 7, "short_levels": 3}, {"taper": 0}, {"taper": 6, "mix_ends": (4, 256)}], ids=str
)
def test_the_signal_comes_back_to_75_db_while_steps_and_baselines_jump(shape):
    rng, codec = np.random.default_rng(0), random_model(hop=256, channels=3, follows=True, step=5, **shape).codec
    rows = rng.integers(-20000, 20000, (2048, 3)).astype(np.int16)
    framed = excerpts.framed(excerpts.whole([rows]), codec.hop, codec.span)
    size = (len(framed.spans), 3)
    settings = Setting(rng.integers(-8, 1, size, np.int32), rng.integers(-9000, 9000, size, np.int32))
    samples, _ = codec.path.synthesise(codec.path.analyse(framed.spans, settings), settings, None)
    assert miss_db(samples[codec.delay :].swapaxes(1, 2).reshape(rows.shape), rows.astype(float)) < -75


def test_the_trellis_gains_a_decibel_on_plain_rounding_at_the_same_rate():
    trellis = quantizers.Trellis(np.zeros(11, np.int16), 128, np.zeros(4, np.int16), np.zeros((12, 10), np.int16))
    coefficients = np.random.default_rng(0).normal(0, 50 * quantizers.ONE, (16, 1024)).astype(np.int32)
    levels = trellis.quantize(coefficients, 1, 2**15)
    indices, odd = quantizers.indices_and_states(levels, 1)
    assert_array_equal((2 * indices - odd * np.sign(indices))[:, 1:], levels[:, 1:])
    assert 10 * np.log10(2**2 / 12 / np.mean(np.square(coefficients / quantizers.ONE - levels))) > 1.0


def test_an_empty_group_leaves_the_trellis_in_its_state():
    states = np.arange(8)
    for _ in range(quantizers.GROUP):
        states = quantizers.NEXT_STATE[states, 0]
    assert_array_equal(states, np.arange(8))


def test_numbers_come_back_in_the_bits_that_training_expects():
    rng, writer = np.random.default_rng(0), RangeWriter()
    table = random_edges(rng, 1, 9)
    values = np.append(np.int64(rng.choice([-1, 1], 500) * 2 ** rng.uniform(-1, 31, 500)), [2**31 - 1, -(2**31)])
    odds = rng.integers(40, 216, len(values))
    for value, one in zip(values.tolist(), odds.tolist(), strict=True):
        numbers.put(writer, table[0].tolist(), value, one)
    sent = writer.finish()
    reader = RangeReader(sent.padded())
    assert [numbers.take(reader, table[0].tolist(), one) for one in odds.tolist()] == values.tolist()
    assert sent.length == pytest.approx(numbers.bits(table, np.zeros(len(values), int), values, odds).sum(), rel=0.002)


def test_the_guard_brings_any_error_within_its_bound():
    rng, writer = np.random.default_rng(0), RangeWriter()
    bound = np.array([*range(18), 1000, guard.LARGEST_BOUND], np.int32)
    stage = guard.SparseGuard(bound, random_edges(rng, guard.TABLES, 12))
    errors = np.tile([*range(-70, 70), 1001, -3001, 3 * 2**30 - 1, 1 - 3 * 2**30], (len(bound), 1))
    stage.write(writer, errors)
    left = errors - stage.read(RangeReader(writer.finish().padded()), errors.shape[1])
    assert_array_equal(left, stage.corrected(errors))
    assert (np.abs(left) <= bound[:, None]).all()
    assert_array_equal(left[np.abs(errors) <= bound[:, None]], errors[np.abs(errors) <= bound[:, None]])


def test_only_rows_that_repeat_are_continued():
    noise = np.random.default_rng(0).normal(0, 20, (256, 1))
    tone = 9000 * np.sin(2 * np.pi * np.arange(256) / 12.5)[:, None]
    assert edges.period(np.int16(tone + noise)) % 25 == 0
    assert edges.period(np.int16(noise)) == edges.period(np.zeros((256, 1), np.int16)) == 1


def test_a_lost_packet_costs_an_mdct_one_more_window():
    model = random_model(hop=32, taper=0, memory=2, follows=True, trellis=True)
    rows = np.random.default_rng(0).normal(5000, 2 ** np.linspace(5, 10, 640)[:, None]).astype(np.int16)
    packets = reference.encode(model, rows, max_delay=128)
    whole, lossy = reference.Decoder(model), reference.Decoder(model)
    expected = [whole.decode(packet) for packet in packets][2]
    got = [lossy.decode(packet) for packet in (packets[0], packets[2])][1]
    assert got.marks[:32].all() and not got.marks[32:].any()
    assert_array_equal(got.samples[32:], expected.samples[32:])


@pytest.mark.parametrize(
    ("stage", "field", "change"),
    [
        ("scaling", "exponents", lambda values: values + np.int16(2000)),
        ("scaling", "change_slots", lambda values: 0 * values),
        ("transform", "window", lambda values: values[:-1]),
        ("mix", "ends", lambda ends: ends[::-1]),
        ("quantizer", "penalties", lambda values: -values),
        ("coder", "edges", lambda values: values[:, ::-1]),
        ("coder", "edges", lambda values: values[:90]),
        ("coder", "level_model", lambda network: replace(network, weights=network.weights * np.int16(30))),
        ("guard", "bound", lambda values: -values),
    ],
)
def test_an_unsafe_model_is_refused(stage, field, change):
    codec = random_model(channels=2, taper=0, mix_ends=(8, 32), trellis=True, units=8).codec
    changed = replace(getattr(codec, stage), **{field: change(getattr(getattr(codec, stage), field))})
    with pytest.raises(InputError, match="not valid"):
        replace(codec, **{stage: changed}).check()
