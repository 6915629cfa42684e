"""Stored packets, in any order and with any faults, back to rows at their true places and times."""

import json
import random
from dataclasses import replace
from functools import cache
from itertools import zip_longest

import links
import models
import numpy as np
import pandas as pd
import pytest
from commands import refusal, run, succeed
from numpy.testing import assert_allclose, assert_array_equal

import qcs_embed as qcs
from qcs_embed import modelfile, packetfile, reference
from qcs_embed.host import native
from qcs_embed.model import Signal, header
from qcs_embed.model.packet import NO_BOOT, Mark, TimeSource
from qcs_embed.packetfile import StoredPacket
from qcs_embed.receiving.reception import receive

NOON = 1_800_000_000  # 2027-01-15T08:00:00Z


@cache
def model_of(kind="variable"):
    codec = models.fixed(hop=4, channels=1).codec if kind == "fixed" else models.variable(bound=2000, step=11).codec
    return modelfile.new_model(codec, Signal(models.variable().signal.channels, sample_rate=100.0))


def bursts(model, size, lengths, time=None):
    """One list of packets for each burst, and their rows."""
    encoder, rows = native.Encoder(model), models.signal(model, sum(lengths))
    packets = [encoder.limit(size) for _ in lengths]
    for n, burst in enumerate(np.split(rows, np.cumsum(lengths)[:-1])):
        if time:
            encoder.time(time(n))
        packets[n] += encoder.push(burst) + encoder.flush()
    return packets, rows


def joined(lists):
    return [packet for packets in lists for packet in packets]


def decoded_file(tmp_path, packets, *options, status=0, model=None):
    modelfile.save(model or model_of(), tmp_path / "m.qcs")
    packetfile.write(packets, tmp_path / "p.txt")
    result = run("decode", tmp_path / "m.qcs", tmp_path / "p.txt", "--out", tmp_path / "out.csv", *options)
    assert result.status == status, result.err
    return pd.read_csv(tmp_path / "out.csv"), result.err


@pytest.mark.parametrize("kind", ["variable", "fixed"])
@pytest.mark.parametrize("size", [8, 11, 20, 51, 244])
def test_any_order_and_any_duplicates_give_the_clean_result(kind, size):
    model, rng = model_of(kind), np.random.default_rng(size)
    lengths = [3001, 8, 1, 2500, 4, 4096, 77] if size >= 32 else [3000, 8, 2504, 4096, 79]  # see the next test
    packets = joined(bursts(model, size, lengths)[0])
    clean = qcs.decode(model, packets)
    doubled = [*packets, *(packets[n] for n in rng.integers(len(packets), size=len(packets) // 3))]
    jostled = np.argsort(np.arange(len(doubled)) + rng.uniform(0, 6, len(doubled)))
    for order in (rng.permutation(len(doubled)), range(len(doubled))[::-1], jostled):
        received = qcs.decode(model, [doubled[n] for n in order])
        assert received.losses.remarks == []
        assert_array_equal(received.values, clean.values)
        assert_array_equal(received.marks, clean.marks)
    assert len(clean.values) == 9687 and clean.losses.count == 0


def test_small_packets_in_no_order_are_marked_where_two_could_swap():
    model = model_of("fixed")
    packets = joined(bursts(model, 11, [3001, 2501, 4097])[0])  # streams that start within a window
    clean, shuffled = (qcs.decode(model, order) for order in (packets, random.Random(0).sample(packets, len(packets))))
    found = shuffled.marks[: len(clean.marks)] != Mark.LOST
    assert 0.95 < found.mean() < 1 and (shuffled.marks[len(found) :] & Mark.UNPLACED).all()
    assert_array_equal(shuffled.values[: len(found)][found], clean.values[found])


def simulated(sizes, habits=links.Habits(), faults=links.Faults(), count=3000):  # noqa: B008
    model, rng = model_of(), np.random.default_rng(0)
    truth = links.Truth(models.signal(model, 20011) // 4 + rng.integers(-5000, 5000, (20011, 1)).astype(np.int16))
    return model, truth, links.link(links.sensor(model, truth, sizes, count, rng, habits), rng, faults)


@pytest.mark.parametrize("sizes", [(244, 128), (51, 64), (20, 51, 11), (11, 8)], ids=str)
def test_on_a_bad_link_no_good_row_is_wrong_and_hindsight_only_helps(sizes):
    model, truth, arrived = simulated(sizes)
    ways = links.through_c, links.through_listen, links.through_decode
    c, live, stored = (links.score(model, truth, way(model, arrived)) for way in ways)
    bare = links.score(model, truth, links.through_listen(model, arrived, counted=False))
    unclocked = links.score(model, truth, links.through_decode(model, arrived, with_arrivals=False))
    assert {score[2:] for score in (c, live, stored, bare, unclocked)} == {(0, 0, 0)}
    assert 0.3 * stored.rows < c.sure_rows < live.sure_rows <= stored.sure_rows
    assert live.rows > 0.99 * stored.rows


def test_the_score_sees_a_wrong_place_a_wrong_time_and_a_row_given_twice():
    model, truth, arrived = simulated([244], count=300)
    given = list(links.through_c(model, arrived))
    assert links.score(model, truth, [one._replace(first=one.first + 1) for one in given]).misplaced > 100
    assert links.score(model, truth, [one._replace(last_time=one.last_time + 5) for one in given]).mistimed > 100
    assert links.score(model, truth, given * 2).twice > 100


@pytest.mark.parametrize("size", [244, 51, 20])
def test_a_backlog_between_live_packets_is_placed_and_timed_as_it_comes(size):
    model, truth, arrived = simulated([size], links.STEADY, links.BACKLOG, 5000)
    c, live = (links.score(model, truth, way(model, arrived)) for way in (links.through_c, links.through_listen))
    assert c[2:] == live[2:] == (0, 0, 0)
    assert c.sure_rows > 0.97 * live.rows and live.sure_rows > 0.99 * live.rows


@pytest.mark.parametrize("size", [51, 20])
def test_the_c_places_and_times_as_its_reference_does(size):
    model, _, arrived = simulated([size], faults=links.Faults(backlog=0.002), count=1000)
    for shift in (0, 3 * links.DAY):  # a sensor that is heard late is timed by other rules
        decoders = native.Decoder(model), reference.Decoder(model)
        for packet, time, _ in arrived:
            for decoder in decoders:
                decoder.arrival(round(1e6 * (time + shift)))
            ours, wanted = (decoder.decode(packet) for decoder in decoders)
            assert (ours.samples.tolist(), ours.marks.tolist()) == (wanted.samples.tolist(), wanted.marks.tolist())
            assert ours[2:] == wanted[2:]


@pytest.mark.parametrize("size", [11, 51, 244])
def test_the_end_of_one_burst_and_the_start_of_the_next_are_never_joined(size):
    model = model_of()
    (first, second), rows = bursts(model, size, [1003, 1500])
    for lost in (1, 2, 3):
        received = qcs.decode(model, first[:-lost] + second[lost:])
        good = received.marks == 0
        assert len(good) == len(rows) and 0.2 < good.mean() < 1 and received.losses.count
        assert np.abs(received.values - rows)[good].max() <= model.max_errors[0]


def test_a_lost_stream_of_one_packet_leaves_a_gap_of_its_length():
    model = model_of()
    packets, _ = bursts(model, 244, [5, 9, 3, 4])
    received = qcs.decode(model, joined([packets[0], packets[0], *packets[2:]]))
    assert np.flatnonzero(received.marks == Mark.LOST).tolist() == list(range(5, 14))
    assert (received.losses.count, received.losses.duplicates) == (1, 1)


def boots(numbers, rows):
    encoders = [native.Encoder(model_of()) for _ in numbers]
    for encoder, number in zip(encoders, numbers, strict=True):
        encoder.boot(number)
    return [encoder.push(x) + encoder.flush() for encoder, x in zip(encoders, rows, strict=True)]


def test_numbered_boots_are_put_in_order_and_a_silent_one_is_reported(tmp_path):
    steady = np.zeros((3, 1), np.int16)
    table, words = decoded_file(tmp_path, joined(boots([8, 5, 6], [steady] * 3)), "--place", status=1)
    assert (table["boot"].tolist(), table["row"].tolist()) == ([5] * 3 + [6] * 3 + [8] * 3, [0, 1, 2] * 3)
    assert "follows 1 boot with no packet" in words


def test_two_runs_that_bear_one_boot_are_kept_apart():
    rows = [models.signal(model_of(), 900, seed) for seed in (1, 2)]
    received = qcs.decode(model_of(), joined(boots([1, 1], rows)))
    assert not received.marks.any()
    assert np.abs(received.values - np.vstack(rows)).max() <= model_of().max_errors[0]


def test_a_reboot_whose_first_packet_is_lost_invents_no_rows():
    first, second = boots([1, 2], [models.signal(model_of(), 900, seed) for seed in (1, 2)])
    assert len(qcs.decode(model_of(), first + second[1:]).values) == 1800


def test_skipped_rows_keep_their_place_and_are_no_loss(tmp_path):
    encoder, rows = native.Encoder(model_of()), np.zeros((20, 1), np.int16)
    encoder.time(NOON, 500_000)
    packets = encoder.push(rows) + encoder.flush() + encoder.skip(30) + encoder.push(rows) + encoder.flush()
    table, _ = decoded_file(tmp_path, packets, "--time")
    assert table["mark"].tolist() == [0] * 20 + [Mark.SKIPPED] * 30 + [0] * 20
    assert table.loc[50, ["time", "time_source"]].tolist() == ["2027-01-15T08:00:01.000000Z", "sensor"]


def test_gaps_too_long_to_fill_are_refused_with_the_way_out(tmp_path):
    encoder = native.Encoder(model_of())
    packets = encoder.skip(2**31) + encoder.push(np.zeros((2, 1), np.int16)) + encoder.flush()
    table, _ = decoded_file(tmp_path, packets, "--place")
    assert table["row"].tolist() == [2**31, 2**31 + 1]
    assert "--place" in refusal("decode", tmp_path / "m.qcs", tmp_path / "p.txt", "--out", tmp_path / "out.npy")


def seconds_of(table):
    return (pd.to_datetime(table["time"]) - pd.Timestamp(NOON, unit="s", tz="UTC")).dt.total_seconds().to_numpy()


@pytest.mark.parametrize("size", [11, 51, 244])
def test_a_time_called_the_sensors_is_true_whatever_is_lost(tmp_path, size):
    lengths, rng = [700, 1301, 40, 2000], np.random.default_rng(0)
    packets = joined(bursts(model_of(), size, lengths, lambda n: NOON + 3600 * n)[0])
    truth = np.concatenate([3600 * n + np.arange(length) / 100 for n, length in enumerate(lengths)])
    table, _ = decoded_file(tmp_path, packets, "--time")
    assert set(table["time_source"]) == {"sensor"}
    assert_allclose(seconds_of(table), truth, atol=2e-6)
    table, _ = decoded_file(tmp_path, [p for p in packets if rng.random() > 0.1], "--time", status=1)
    known = table["time_source"] == "sensor"
    assert 0 < known.mean() < 1
    assert_allclose(seconds_of(table[known]), truth[np.flatnonzero(known)], atol=2e-6)


def test_encode_takes_the_times_from_the_recording(tmp_path):
    modelfile.save(model_of(), tmp_path / "m.qcs")
    times = np.concatenate([np.arange(300), np.arange(1000, 1200)]) / 100 + 0.25
    pd.DataFrame({"time": [f"{NOON + t:.2f}" for t in times], "x": 7}).to_csv(tmp_path / "in.csv", index=False)
    said = succeed("encode", tmp_path / "m.qcs", tmp_path / "in.csv", "--split-at-gaps", "--out", tmp_path / "p.txt")
    assert "timed from 2027-01-15T08:00:00+00:00" in said.err and "no zone" in said.err
    succeed("decode", tmp_path / "m.qcs", tmp_path / "p.txt", "--time", "--out", tmp_path / "out.npy")
    assert_allclose(np.load(tmp_path / "out.times.npy")["seconds"] - NOON, times, atol=1e-4)


def records(path, packets, device="pump", **fields):
    with path.open("a") as file:
        for n, packet in enumerate(packets):
            more = {name: value(n) for name, value in fields.items()}
            print(json.dumps({"device": device, "events": [], "packet": packet.hex(), **more}), file=file)


def at(seconds):
    return pd.Timestamp(NOON + seconds, unit="s", tz="UTC").isoformat()


def test_without_stamps_the_promptest_arrival_gives_the_time_and_it_is_marked(tmp_path):
    model = model_of("fixed")
    packets = list(qcs.encode(model, np.zeros((400, 1), np.int16), max_delay=100))[:4]
    records(tmp_path / "r.jsonl", packets, arrival=lambda n: at(n + 0.99 + (0.5, 0.3, 0, 0.7)[n]))
    modelfile.save(model, tmp_path / "m.qcs")
    run("decode", tmp_path / "m.qcs", tmp_path / "r.jsonl", "--time", "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert set(table["time_source"]) == {"arrival"}
    assert_allclose(seconds_of(table), np.arange(400) / 100, atol=1e-5)


def test_a_steady_sensor_that_resets_is_told_from_a_duplicate_by_the_links_counter(tmp_path):
    (packet,) = qcs.encode(model_of(), np.zeros((5, 1), np.int16))
    records(tmp_path / "r.jsonl", [packet] * 4, counter=lambda n: (7, 7, 8, 9)[n])
    modelfile.save(model_of(), tmp_path / "m.qcs")
    succeed("decode", tmp_path / "m.qcs", tmp_path / "r.jsonl", "--out", tmp_path / "out.npy")
    assert len(np.load(tmp_path / "out.npy")) == 15


def test_one_device_is_picked_and_its_models_follow_each_other(tmp_path):
    paths, rows = [tmp_path / "old.qcs", tmp_path / "new.qcs"], np.zeros((40, 1), np.int16)
    for path, model in zip(paths, (model_of(), model_of("fixed")), strict=True):
        modelfile.save(model, path)
        records(tmp_path / "r.jsonl", qcs.encode(model, rows))
    records(tmp_path / "r.jsonl", qcs.encode(model_of(), rows[:3]), "fan")
    arguments = "decode", *paths, tmp_path / "r.jsonl", "--out", tmp_path / "out.npy"
    assert "'fan', 'pump'" in refusal(*arguments)
    succeed(*arguments, "--device", "pump")
    wanted = [qcs.decode(model, qcs.encode(model, rows)).values for model in (model_of(), model_of("fixed"))]
    assert_array_equal(np.load(tmp_path / "out.npy"), np.vstack(wanted)[:, 0])


def stepping(model, size, clocks, rows=1000):
    """A stream of so many rows on each clock, which says that at row 0 it was so many seconds."""
    encoder, packets = native.Encoder(model), []
    encoder.limit(size)
    for row in range(0, rows * len(clocks), 50):
        encoder.time(*divmod(round(1e6 * (clocks[row // rows] + row / 100)), 10**6))
        packets += encoder.push(models.signal(model, 50, row))
    return packets + encoder.flush()


@pytest.mark.parametrize("size", [20, 244])
@pytest.mark.parametrize("unset", [3, links.YEAR_2000])
def test_rows_from_before_the_clock_was_set_get_their_true_date_and_say_so(tmp_path, size, unset):
    table, _ = decoded_file(tmp_path, stepping(model_of(), size, [unset, NOON]), "--time")
    assert table["time_source"].tolist() == ["backdated"] * 1000 + ["sensor"] * 1000
    assert_allclose(seconds_of(table), np.arange(2000) / 100, atol=2e-6)


@pytest.mark.parametrize("step", [-3600, 2])
def test_a_step_is_sent_at_once_and_no_row_lies_between_the_clocks(tmp_path, step):
    packets = stepping(model_of(), 51, [NOON, NOON + step])
    wanted = np.arange(2000) / 100 + np.repeat([0, step], 1000)
    assert_allclose(seconds_of(decoded_file(tmp_path, packets, "--time")[0]), wanted, atol=2e-6)
    for decoded in map(native.Decoder(model_of()).decode, packets):
        assert decoded.time.start == round(1e6 * (NOON + wanted[decoded.first_row]))
        assert decoded.time[1:] == (10**10, TimeSource.SENSOR, 0)
    encoder = reference.Encoder(model_of())
    twin = encoder.limit(51)
    for row in range(0, 2000, 50):
        encoder.time(*divmod(round(1e6 * (NOON + wanted[row])), 10**6))
        twin += encoder.push(models.signal(model_of(), 50, row))
    assert twin + encoder.flush() == packets


def test_a_step_that_the_encoder_did_not_see_gives_no_time_between_either(tmp_path):
    """So a released encoder sends it, and one whose model has no rate."""
    blind = replace(model_of(), signal=replace(model_of().signal, sample_rate=None))
    table, _ = decoded_file(tmp_path, stepping(blind, 244, [NOON, NOON + 3600], 3000), "--time")
    errors = seconds_of(table) - np.arange(6000) / 100
    assert set(errors.round(3)) == {0, 3600} and (errors[3000:] > 1).all()
    assert set(table["time_source"][:3000][errors[:3000] > 1]) == {"backdated"}


@pytest.mark.parametrize("size", [20, 51])
def test_a_stream_that_has_not_ended_may_come_in_any_order(size):
    packets = joined(bursts(model_of(), size, [4000])[0])[:-3]
    clean, late = qcs.decode(model_of(), packets), [*packets[:-12], *packets[-11:-3], packets[-12], *packets[-3:]]
    for order in (late, random.Random(0).sample(packets, len(packets))):
        received = qcs.decode(model_of(), order)
        assert_array_equal(received.values, clean.values)
        assert not received.marks.any()


def test_two_boots_that_begin_alike_are_both_kept_once_they_differ_or_else_it_is_said(tmp_path):
    flat = np.zeros((3000, 1), np.int16)
    rows = [np.vstack([flat, models.signal(model_of(), 900, seed)]) for seed in (1, 2)]
    first, second = (list(qcs.encode(model_of(), x, 51)) for x in rows)
    received = qcs.decode(model_of(), first + second)
    assert first[:3] == second[:3] and not received.marks.any()
    assert np.abs(received.values - np.vstack(rows)).max() <= model_of().max_errors[0]
    assert "NAME_encoder_boot" in decoded_file(tmp_path, first + first)[1]


@pytest.mark.parametrize("dated", [True, False])
def test_two_sensors_in_one_file_are_reported(tmp_path, dated):
    packets = []
    for seed in (1, 2):
        encoder = native.Encoder(model_of())
        if dated:
            encoder.time(NOON + seed)
        packets.append(encoder.push(models.signal(model_of(), 2000, seed)) + encoder.flush())
    mixed = joined(packets) if dated else [packet for pair in zip_longest(*packets) for packet in pair if packet]
    assert "two sensors" in decoded_file(tmp_path, mixed, status=1)[1]


@pytest.mark.parametrize("dated", [True, False])
def test_a_sensor_that_goes_to_another_model_and_back_gives_its_rows_in_order(dated):
    encoders, packets = [native.Encoder(model_of(kind)) for kind in ("variable", "fixed")], []
    for turn in range(3):
        encoder = encoders[turn % 2]
        packets += encoder.skip(400) if turn == 2 else []
        if dated:
            encoder.time(NOON + 4 * turn)
        packets += encoder.push(np.zeros((400, 1), np.int16)) + encoder.flush()
    stored = [StoredPacket(n, packet) for n, packet in enumerate(packets, 1)]
    with receive([native.Decoder(encoder.model) for encoder in encoders], stored) as reception:
        blocks = [(block.model, len(block.marks)) for block in reception.blocks()]
    assert blocks == [(encoders[turn % 2].model, 400) for turn in range(3)]


def test_zeros_that_a_link_has_added_are_named(tmp_path):
    packets = list(qcs.encode(model_of(), models.signal(model_of(), 900), 51))
    assert "Line 3 is padded with zeros" in decoded_file(tmp_path, [*packets[:2], packets[2] + bytes(9)], status=1)[1]
    packetfile.write([packet.ljust(64, b"\0") for packet in packets], tmp_path / "p.txt")
    assert "zeros were added" in refusal("decode", tmp_path / "m.qcs", tmp_path / "p.txt", "--out", tmp_path / "o.csv")


def test_a_code_that_fits_two_streams_under_way_is_not_believed_for_the_wrong_one():
    model, hop = model_of("fixed"), model_of("fixed").codec.hop
    rival = boot_whose_code_meets(hop, 5, 1, 5)
    streams = [of_boot(model, boot, 12) for boot in (1, rival)]
    mixed = [packet for pair in zip(*streams, strict=True) for packet in pair]
    for decoder in (native.Decoder(model), reference.Decoder(model)):
        boots = [decoder.decode(packet).boot for packet in mixed]
        assert boots[8:12] == [1, rival, NO_BOOT, NO_BOOT] and boots[-2:] == [1, rival]


def of_boot(model, boot, windows):
    """One narrow packet for each window, but for the full headers."""
    encoder = native.Encoder(model)
    encoder.boot(boot)
    return encoder.limit(20, model.codec.hop) + encoder.push(models.signal(model, windows * model.codec.hop, boot))


def boot_whose_code_meets(hop, window, other_boot, other_window):
    wanted = header.place_code(header.Form.NARROW, hop, other_boot, other_window * hop)
    return next(n for n in range(3, 1 << 20) if header.place_code(header.Form.NARROW, hop, n, window * hop) == wanted)


@pytest.mark.parametrize("decoder", [native.Decoder, reference.Decoder])
def test_a_code_that_goes_on_from_the_boot_before_is_not_believed_for_the_new_one(decoder):
    model = model_of("fixed")
    old, new = of_boot(model, 1, 12), of_boot(model, boot_whose_code_meets(model.codec.hop, 3, 1, 5), 12)
    *_, last = map(decoder(model).decode, [*old[:5], *new[:3], old[5]])
    assert last.boot == NO_BOOT


@pytest.mark.parametrize("decoder", [native.Decoder, reference.Decoder])
def test_a_stream_that_has_long_been_silent_takes_no_strangers_packet(decoder):
    model = model_of("fixed")
    old, live = of_boot(model, 1, 12), of_boot(model, 2, 100)
    stranger = of_boot(model, boot_whose_code_meets(model.codec.hop, 3, 1, 5), 12)[3]
    *_, last = map(decoder(model).decode, [live[0], *old[:5], *live[1:], stranger])
    assert last.boot == NO_BOOT


@pytest.mark.parametrize("decoder", [native.Decoder, reference.Decoder])
def test_a_late_packet_is_not_taken_for_the_next_of_another_stream(decoder):
    model = model_of("fixed")
    live, backlog = of_boot(model, 1, 12), of_boot(model, boot_whose_code_meets(model.codec.hop, 3, 1, 5), 12)
    arrived = [live[0], *backlog[:2], *backlog[4:7], *live[1:5], backlog[3]]
    *_, last = map(decoder(model).decode, arrived)
    assert last.boot == NO_BOOT


@pytest.mark.parametrize("decoder", [native.Decoder, reference.Decoder])
def test_after_a_stranger_a_wide_code_far_ahead_waits_for_the_next(decoder):
    model = model_of()
    own, others = (list(qcs.encode(model, models.signal(model, 9000, seed), 51)) for seed in (1, 2))
    far = next(n for n in range(40, 50) if not any(header.is_full(model, packet) for packet in own[n : n + 2]))
    for between, is_believed in (([], True), ([others[2]], False)):
        *_, first, second = map(decoder(model).decode, [*own[:3], *between, *own[far : far + 2]])
        assert (first.boot != NO_BOOT, second.boot != NO_BOOT) == (is_believed, True)


def test_a_backlog_does_not_show_that_a_clock_which_is_ahead_is_right():
    """The clock steps on and back, and the sensor then pauses for as long. Only the first step is heard of."""
    model, ahead = model_of(), 3000
    encoder, streams = native.Encoder(model), []
    encoder.limit(51)
    for n, clock in enumerate([NOON, NOON + ahead, NOON, NOON + ahead + 0.9]):
        encoder.time(*divmod(round(1e6 * (clock + 8 * n)), 10**6))
        streams.append(encoder.push(models.signal(model, 800, n)) + encoder.skip(0))
    packets = [*streams[0], *streams[1][:-2], *streams[2][2:-2], *streams[3][2:]]
    live = NOON + ahead + 32.9 - np.linspace(0.5, 0, len(packets))
    stored = [StoredPacket(n, packet, None, time) for n, (packet, time) in enumerate(zip(packets, live, strict=True))]
    with receive([native.Decoder(model)], stored, fill_gaps=False, timed=True) as reception:
        third = [block for block in reception.blocks() if 1600 <= block.first_row < 2400]
    assert third and all((block.marks & Mark.UNTIMED).all() for block in third)


def test_what_decodes_among_foreign_bytes_is_unsure_unless_it_starts_a_boot_or_goes_on():
    model = model_of("fixed")
    packets = list(qcs.encode(model, models.signal(model, 3000), 244))
    foreign = bytes([packets[0][0] ^ 1]) + packets[0][1:]
    clean, mixed = qcs.decode(model, packets), qcs.decode(model, joined([foreign, packet] for packet in packets))
    assert_array_equal(mixed.marks, clean.marks)
    for before, mark in (([], 0), ([foreign], Mark.UNSURE)):
        assert qcs.decode(model, [*before, packets[2]]).marks[-1] == mark
