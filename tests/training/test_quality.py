"""What a model keeps, through real packets: with no quality option, and with each of them."""

import numpy as np
import pytest
from commands import heartbeat, run, succeed
from numpy.testing import assert_array_equal
from scipy import signal, stats

import qcs_embed as qcs
from qcs_embed import radio
from qcs_embed.training import trainer
from qcs_embed.training.preparation import prepare
from qcs_embed.verification.budgeting import cost_on_m4

pytestmark = pytest.mark.slow

EFFORT = 0.01


def train(*arrays, sample_rate=None, **options):
    recording = qcs.Recording.from_arrays(*arrays, sample_rate=sample_rate)
    return qcs.train(recording, qcs.TrainOptions(effort=EFFORT, progress=False, **options))


def through(model, x):
    return qcs.decode(model, qcs.encode(model, x)).values.reshape(x.shape)


def bits(model, x):
    return 8 * sum(map(len, qcs.encode(model, x))) / x.size


def error_db(x, decoded):
    return 10 * np.log10(np.square(decoded - x).mean(0) / x.var(0))


def smaller(x, gain):
    return np.round(x.mean() + gain * (x - x.mean()))


def halves(recordings, name, rows):
    """Two stretches of a training file: one to train on, and a later one."""
    x = np.load(recordings / name).astype(float)
    return x[:rows], x[rows : rows + rows // 2]


def test_eeg_on_a_drift_fifty_times_its_size_keeps_its_band(recordings):
    eeg = np.load(recordings / "eeg64/S001R03_train.npy")[:, ::16].astype(float)
    seconds = np.arange(len(eeg))[:, None] / 160
    x = np.round(eeg + 50 * 2**0.5 * eeg.std(0) * np.sin(seconds / [5, 7, 9, 11] + [0, 1, 2, 3]))
    early, later = x[:12000], x[12000:]
    error = through(train(early), later) - later
    (hertz, lost), (_, there) = (signal.welch(y, 160, nperseg=512, axis=0) for y in (error, eeg[12000:]))
    band = (hertz >= 1) & (hertz <= 40)
    assert (10 * np.log10(lost[band].sum(0) / there[band].sum(0)) <= -15).all()


def test_error_codes_in_training_do_not_spoil_the_next_week():
    minutes, rng = np.arange(20160), np.random.default_rng(0)
    x = np.round(
        21 + 2 * np.sin(minutes / 229.2) + np.cumsum(rng.normal(0, 0.004, 20160)) + rng.normal(0, 0.03, 20160), 2
    )
    week, next_week = np.split(x, 2)
    spoiled = week.copy()
    spoiled[rng.choice(10080, 9, replace=False)] = [-9999, -127, 85] * 3
    with pytest.warns(UserWarning, match="-9999, -127, 85"):
        model = train(spoiled)
    clean_db = error_db(next_week, through(train(week), next_week))
    assert error_db(next_week, through(model, next_week)) < clean_db + 1.5


@pytest.fixture(scope="module")
def ecg(recordings):
    early, later = halves(recordings, "ecg/100_train.npy", 80000)
    return train(early), later


def test_the_default_is_far_from_lossless_on_ecg(ecg):
    assert bits(*ecg) <= 1.5


def test_ecg_at_a_tenth_of_its_level_is_kept(ecg):
    model, later = ecg
    quiet = smaller(later, 0.1)
    assert error_db(quiet, through(model, quiet)) <= -15


def test_vibration_at_a_tenth_of_its_level_keeps_its_shape(recordings):
    early, later = halves(recordings, "vibration/train.npy", 50000)
    quiet = smaller(later, 0.1)
    decoded = through(train(early), quiet)
    assert error_db(quiet, decoded) <= -15
    assert stats.kurtosis(decoded, fisher=False) == pytest.approx(stats.kurtosis(quiet, fisher=False), rel=0.05)


def test_a_new_line_beside_strong_harmonics_is_kept():
    time, rng = np.arange(40000), np.random.default_rng(0)
    motor = sum(3000 / n * np.sin(0.0785 * n * time + n) for n in (1, 2, 3, 5)) + rng.normal(0, 15, len(time))
    model, line = train(np.round(motor[:30000])), np.exp(1.234j * time[30000:])
    for amplitude in (60, 400):
        decoded = through(model, np.round(motor[30000:] + amplitude * line.real))
        found = abs(np.average(decoded * line.conj(), weights=np.hanning(len(line)))) * 2
        assert abs(20 * np.log10(found / amplitude)) <= 1


def test_a_constant_battery_and_a_status_word_come_back_as_they_were_read():
    rng = np.random.default_rng(0)

    def status(words):
        return rng.choice(words, 200).repeat(50)

    model = train(np.column_stack([heartbeat(10000), np.full(10000, 3.3), status([0, 1, 4, 257])]))
    later = np.column_stack([heartbeat(10000, 1), np.linspace(3.3, 2.7, 10000).round(3), status([0, 1, 2, 260, 4097])])
    decoded = through(model, later)
    assert_array_equal(decoded[:, 1].round(3), later[:, 1])
    assert_array_equal(decoded[:, 2], later[:, 2])


def test_an_imu_trained_at_rest_takes_real_motion(recordings):
    at_rest = np.round(np.random.default_rng(0).normal([0, 0, 4096, 0, 0, 0], [8, 8, 8, 3, 3, 3], (4000, 6)))
    motion = np.load(recordings / "imu/train.npy")[:4000].astype(float)
    model = train(at_rest)
    assert (np.abs(through(model, motion) - motion) <= model.max_errors).all()


@pytest.mark.parametrize("options", [{}, {"nmse": -23}, {"nmse": -23, "latents": 5, "window": 16}])
def test_an_electrode_offset_costs_next_to_no_bits(recordings, options):
    early, later = halves(recordings, "ecg/213_train.npy", 80000)
    recording, effort = qcs.Recording.from_arrays(early), 0.1 if "latents" in options else EFFORT
    model = qcs.train(recording, qcs.TrainOptions(effort=effort, progress=False, **options))
    assert max(bits(model, later + 600), bits(model, later - 600)) <= 1.1 * bits(model, later)


def test_snr_holds_for_a_machine_that_runs_loud_and_quiet():
    rng = np.random.default_rng(0)
    hum = signal.lfilter([1], [1, -1.6, 0.8], rng.normal(size=(2, 4, 8192)))
    early, later = np.round(hum * [[10], [300], [30], [100]]).reshape(2, -1)
    decoded = through(train(early, snr=20), later)
    assert error_db(later.reshape(4, -1).T[1024:-1024], decoded.reshape(4, -1).T[1024:-1024]) == pytest.approx(
        [-20] * 4, abs=2
    )


def test_max_error_by_name_holds_and_alone_takes_the_fewest_bits(tmp_path):
    x = np.column_stack([heartbeat(8000) / 100, heartbeat(8000, 1)])
    np.savetxt(tmp_path / "x.csv", x, "%g", ",", header="temp,co2", comments="")
    options = "train", tmp_path / "x.csv", "--max-error", "co2=20", "--max-error", "temp=0.1", "--effort", EFFORT
    summary = succeed(*options, "--out", tmp_path / "alone.qcs").out
    succeed(*options, "--nmse", -35, "--out", tmp_path / "both.qcs")
    alone, both = qcs.load(tmp_path / "alone.qcs"), qcs.load(tmp_path / "both.qcs")
    assert (np.abs(through(alone, x) - x) <= [0.1, 20]).all()
    assert bits(alone, x) < bits(both, x)
    assert "Training took" in summary
    assert "RMS error on the validation data: temp" in summary


@pytest.mark.parametrize("options", [{}, {"bytes": 4}])
def test_no_sample_waits_longer_than_the_latency(options):
    x = heartbeat(8000)
    model = train(x, sample_rate=360, max_latency=0.25, **options)
    encoder, decoder = qcs.Encoder(model), qcs.Decoder(model)
    stream, arrived = decoder.new_stream(), 0
    for pushed, row in enumerate(x[:2000].astype(np.int16).reshape(-1, 1, 1), 1):
        assert pushed - arrived <= 90
        arrived += sum(len(decoder.decode(packet, stream).samples) for packet in encoder.push(row))


def test_lossless_gives_back_decimals_and_24_bit_counts():
    x = np.column_stack([heartbeat(4000) / 100, heartbeat(4000, 1) * 4099 - 2**22])
    assert_array_equal(through(train(x[:3000], lossless=True), x), x)


def test_a_link_gives_an_encoder_that_takes_less_energy():
    link, x = radio.link("ble-247"), heartbeat(20000)

    def joules(model):
        cycles = cost_on_m4(model, x.astype(np.int16)[:, None]).cycles / model.codec.hop
        packets = 360 * model.figures.bits_per_sample / 8 / 244
        return radio.budget(link, packets, 244, 360 * cycles, 360).coded.joules

    assert joules(train(x, nmse=-23, link=link)) < 0.8 * joules(train(x, nmse=-23))


def test_a_model_that_misses_its_quality_fails_a_check_and_is_kept(tmp_path, monkeypatch):
    x, choose = heartbeat(4000), trainer.choose
    coarse = prepare(qcs.Recording.from_arrays(x), qcs.TrainOptions(nmse=-20, effort=EFFORT, progress=False))
    monkeypatch.setattr(trainer, "choose", lambda _: choose(coarse))
    np.save(tmp_path / "x.npy", x)
    result = run("train", tmp_path / "x.npy", "--nmse", -30, "--out", tmp_path / "m.qcs")
    (kept,) = tmp_path.glob("*.qcs")
    assert result.status == 1
    assert "more error than asked" in result.err
    assert str(kept) in result.err
    assert qcs.load(kept).figures.nmse_db > -29
