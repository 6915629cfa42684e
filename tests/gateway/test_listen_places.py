"""Where the receiver puts rows, and which packets it takes for duplicates."""

from dataclasses import replace

import models
import msgspec
import numpy as np
import pytest
from listeners import at, at_rate, packets_of, rows_in, samples_of
from numpy.testing import assert_array_equal
from programs import frozen, packets_in

from qcs_embed import modelfile, reference
from qcs_embed.gateway import Receiver, Uplink, listen
from qcs_embed.host import native
from qcs_embed.model import parts
from qcs_embed.model.forms import Kind, kind_of
from qcs_embed.receiving.packets import Memory

FIXED, VARIABLE = models.fixed(), models.variable()


def receive(receiver, packets):
    return [receiver.take(Uplink("pump", packet)) for packet in packets]


def listened(receiver, uplinks):
    records = []
    listen([uplinks], receiver, [records.extend])
    return [record for record in records if record.events != ["waiting"]]


def rows_of(records):
    return rows_in(map(msgspec.to_builtins, records))


def booted(model, boot, rows=300, size=51, max_delay=21):
    encoder = native.Encoder(model)
    encoder.boot(boot)
    return encoder.limit(size, max_delay) + encoder.push(models.signal(model, rows, boot)) + encoder.flush()


@pytest.mark.parametrize("late_by", [1, 2, 30])
def test_a_late_packet_goes_to_its_place_and_only_once(late_by):
    packets = booted(FIXED, 7, 1000)
    link = [*packets[:3], *packets[4 : 4 + late_by], packets[3], *packets[4 + late_by :], *packets]
    records = receive(Receiver([FIXED]), link)
    late = records[3 + late_by]
    assert (late.events, late.boot, late.row) == (["jump", "late"], 7, 63)
    assert [record.events for record in records[len(packets) :]] == [["duplicate"]] * len(packets)
    assert {record.key for record in records[len(packets) :]} == {record.key for record in records[: len(packets)]}
    placed = sorted(records[: len(packets)], key=lambda record: record.row)
    assert_array_equal(rows_of(placed), samples_of(FIXED, packets))


def test_a_duplicate_that_is_no_longer_remembered_is_known_by_its_place(monkeypatch):
    monkeypatch.setattr("qcs_embed.gateway.recent.REMEMBERED", 5)
    monkeypatch.setattr("qcs_embed.gateway.receiver.Memory", lambda: Memory(5))
    packets = booted(FIXED, 7, 8000, 244, 400)
    for counter in (None, 2):
        receiver = Receiver([FIXED])
        for n, packet in enumerate(packets):
            receiver.take(Uplink("pump", packet, at(n), counter and n))
        assert receiver.take(Uplink("pump", packets[2], at(2), counter)).events == ["duplicate"]


def test_a_receiver_that_comes_late_gives_rows_at_once_and_their_place_when_it_knows():
    packets = booted(FIXED, 7, 1000)
    records = receive(Receiver([FIXED]), packets[5:])
    assert [record.events for record in records[:12]] == [["join", "unplaced"], *[["jump", "unplaced"]] * 10, []]
    assert (records[0].row, records[0].marks["unplaced"]) == (None, list(range(21)))
    assert (records[11].boot, records[11].row, records[11].lost_rows) == (7, 16 * 21, 0)
    assert_array_equal(rows_of(records), samples_of(FIXED, packets[5:]))


def test_rows_that_came_without_a_place_or_were_skipped_are_not_lost():
    encoder = native.Encoder(FIXED)
    rows = models.signal(FIXED, 21 * 15)
    packets = encoder.limit(31, 21) + encoder.push(rows) + encoder.skip(1000) + encoder.push(rows[:21])
    records = receive(Receiver([FIXED]), [packets[0], *packets[11:]])
    assert [record.events for record in records[1:3]] == [["jump", "unplaced"], ["gap"]]
    assert sum(record.lost_rows for record in records) == 10 * 21
    assert (records[-1].events, records[-1].row, records[-1].skipped_rows) == (["start"], 21 * 15 + 1000, 1000)


def test_a_packet_that_came_too_early_for_a_place_is_neither_lost_nor_written_again():
    packets = booted(FIXED, 7, 1000, 31, 63)
    records = receive(Receiver([FIXED]), [packets[n] for n in (0, 1, 4, 2, 3, 4, 5, 6, 7)])
    assert [record.events for record in records[2:6]] == [["jump", "unplaced"], [], [], ["duplicate"]]
    assert (records[-1].row, sum(record.lost_rows for record in records)) == (7 * 63, 0)


def test_a_straggler_of_the_boot_before_is_no_reboot():
    old, new = booted(FIXED, 1, 100), booted(FIXED, 2, 100)
    records = receive(Receiver([FIXED]), [*old[:-1], *new[:2], old[-1], *new[2:]])
    assert [(record.boot, record.events) for record in records if record.events] == [
        (1, ["start"]),
        (2, ["start", "reboot"]),
        (1, ["end"]),
        (2, ["end"]),
    ]


@pytest.mark.parametrize("model", [FIXED, VARIABLE], ids=["fixed", "variable"])
@pytest.mark.parametrize("rows", [7, 300])
@pytest.mark.parametrize("rejoins", [False, True])
def test_the_counter_tells_a_steady_sensor_that_reset_from_a_redelivery(model, rows, rejoins):
    packets, receiver = packets_of(model, rows, max_delay=16), Receiver([model])
    uplinks = [
        Uplink("pump", packet, at(600 * boot + n), n if rejoins else len(packets) * boot + n)
        for boot in range(3)
        for n, packet in enumerate(packets)
    ]
    records, again = listened(receiver, uplinks), listened(receiver, uplinks)
    records = [record for record in records if record.events != ["duplicate"]]  # a boot's first, until its second came
    assert_array_equal(rows_of(records), np.tile(samples_of(model, packets), (3, 1)))
    assert len({record.key for record in records}) == len(records)
    assert [(record.key, record.events) for record in again] == [(record.key, ["duplicate"]) for record in records]
    retry = receiver.take(uplinks[-1]._replace(time=at(1205 + len(packets))))
    assert (retry.key, retry.events) == (records[-1].key, ["duplicate"])


def test_a_lost_boot_of_one_packet_shows_in_the_boots_or_in_the_counter():
    records = receive(Receiver([FIXED]), [booted(FIXED, boot, 5)[0] for boot in (1, 2, 4, 3)])
    assert ["gap" in record.events for record in records] == [False, False, True, False]
    receiver, ports = Receiver([FIXED], ports=[2]), {1: 2, 2: 9, 3: 2, 5: 9, 6: 2, 7: 2}
    uplinks = [Uplink("pump", packets_of(FIXED, 5, n)[0], at(n), n, port) for n, port in ports.items()]
    assert ["gap" in record.events for record in map(receiver.take, uplinks) if record] == [False, False, True, False]


def test_firmware_that_always_gives_one_boot_loses_no_rows():
    def run(seed):
        encoder = native.Encoder(FIXED)
        encoder.boot(0)
        return encoder.limit(51, 21) + encoder.push(models.signal(FIXED, 210, seed))

    records = receive(Receiver([FIXED]), run(1) + run(2))
    assert [record.row for record in records] == [*range(0, 210, 21)] * 2
    assert records[10].events == ["start", "reboot"]


def test_parts_join_in_any_order_and_one_that_is_missing_is_reported():
    model = models.variable(bound=3, step=1)
    packets = booted(model, 1, 64, 11, 8)
    assert all(kind_of(model, packet) is Kind.PART for packet in packets[2:])
    groups = {}
    for packet in packets:
        groups.setdefault(parts.read(packet).check if kind_of(model, packet) is Kind.PART else packet, []).append(
            packet
        )
    backwards = [packet for group in groups.values() for packet in reversed(group)]
    records = receive(Receiver([model]), backwards + packets)
    assert_array_equal(rows_of(records), samples_of(model, packets))
    assert {event for record in records for event in record.events} == {"start", "end", "duplicate"}
    del packets[len(packets) // 2]
    records = receive(Receiver([model]), packets)
    assert [record.events for record in records if record.lost_rows] == [["gap", "part_lost"]]
    assert [record.packet for record in records] == [packet.hex() for packet in packets]


@pytest.mark.parametrize("kind", models.FROZEN_RECIPES)
def test_format_1_decodes_beside_format_2_and_counts_its_rows(kind, caplog):
    data, rows, text = frozen(kind)
    model, old = modelfile.loads(data), packets_in(text)
    new, receiver = reference.encode(model, rows, 51), Receiver([at_rate(model, 50.0), model])
    records = receive(receiver, [*old[:2], *new, *old[3:]])
    first = [record for record in records if record.format == 1]
    assert_array_equal(rows_of(first), samples_of(model, [*old[:2], *old[3:]]))
    assert_array_equal(rows_of(record for record in records if not record.format), samples_of(model, new))
    row = 0
    for record in first:
        row += record.lost_rows
        assert (record.boot, record.row) == (None, row if record.values else None)
        assert record.period == (0.02 if record.values else None)
        row += record.rows
    assert row == len(rows)
    assert caplog.text.count("format 1") == 1


def test_format_1_repeats_are_new_only_where_they_fit():
    data, _, text = frozen("fixed")
    packets, receiver = packets_in(text), Receiver([modelfile.loads(data)])
    first = receive(receiver, packets[:-4])
    assert receiver.take(Uplink("pump", packets[5])).events == ["duplicate"]
    first += receive(receiver, packets[-4:])
    assert receiver.take(Uplink("pump", packets[5], redelivered=True)).events == ["duplicate"]
    second = receive(receiver, packets)  # a steady sensor's next stream
    assert_array_equal(rows_of(second), rows_of(first))
    assert {one.key for one in first if one.values}.isdisjoint(one.key for one in second)
    counted = [receiver.take(Uplink("tank", packets[0], at(n), n)) for n in (1, 2, 2)]
    assert [record.events for record in counted] == [["start"], ["start", "reboot"], ["duplicate"]]


def test_a_model_with_another_rate_or_packet_size_is_the_same_model():
    stored = replace(at_rate(FIXED, 50.0), packet=46)
    (record, *_) = receive(Receiver([FIXED, stored]), packets_of(FIXED))
    assert (record.model, record.period) == (FIXED.id, 0.02)


def test_what_decodes_after_foreign_bytes_on_its_port_is_unsure_unless_it_starts_a_boot_or_goes_on():
    packets = booted(FIXED, 7, 2000, 244, None)
    foreign = Uplink("pump", bytes([packets[0][0] ^ 1]) + packets[0][1:], port=2)
    mixed = [uplink for packet in packets for uplink in (foreign, Uplink("pump", packet, port=2))]
    assert not any("unsure" in record.marks for record in listened(Receiver([FIXED]), mixed))
    for port, unsure in ((1, False), (2, True)):
        *_, lone = listened(Receiver([FIXED]), [foreign, Uplink("pump", packets[2], port=port)])
        assert lone.rows and (len(lone.marks.get("unsure", ())) == lone.rows) == unsure
