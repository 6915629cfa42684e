"""The receiver and its files, with no link."""

import csv
import json
from dataclasses import replace
from datetime import UTC, datetime

import models
import msgspec
import numpy as np
import pytest
from listeners import chirpstack_uplink, packets_of, rows_in, samples_of, things_uplink
from numpy.testing import assert_array_equal

from qcs_embed import gateway, modelfile, reference
from qcs_embed.errors import InputError
from qcs_embed.gateway import Receiver, Uplink
from qcs_embed.gateway.envelopes import unwrap
from qcs_embed.gateway.messages import Unreadable
from qcs_embed.host import native
from qcs_embed.model import Channel, FrontEnd, Signal
from qcs_embed.model.packet import Event, Mark

FIXED, VARIABLE = models.fixed(), models.variable()
SENT = datetime(2026, 3, 4, 5, 6, 7, 123456, UTC)


def receive(receiver, packets, device="pump"):
    return [msgspec.to_builtins(receiver.take(Uplink(device, packet))) for packet in packets]


def test_both_servers_uplinks_and_bare_packets_are_understood():
    assert unwrap(*things_uplink("pump", b"abcd", 7, 2)) == Uplink("plant/pump", b"abcd", SENT, 7, 2)
    assert unwrap(*things_uplink("pump", b"", 0, 0)) == Uplink("plant/pump", b"", SENT, 0, 0)
    assert unwrap(*chirpstack_uplink("00ff", b"abcd", 7, 2)) == Uplink("00ff", b"abcd", SENT, 7, 2)
    assert unwrap("own/topic", chirpstack_uplink("00ff", b"abcd")[1]).packet == b"abcd"
    assert unwrap("raw/7", b'{"\x80\x01') == Uplink("raw/7", b'{"\x80\x01')


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("v3/a/devices/d/up", things_uplink("d", b"abcd")[1][:-9]),
        ("v3/a/devices/d/up", things_uplink("d", b"abcd")[1].replace(b"YWJj", b"*")),
        ("v3/a/devices/d/up", b'{"end_device_ids": {"device_id": "\xff"}}'),
        ("v3/a/devices/d/up", b'{"a":' + b"[" * 100_000),
        ("application/a/device/d/event/up", b"\x0a\x24protobuf"),
        ("raw/7", b'{"temperature": 20}'),
        ("raw/7", things_uplink("two\nlines", b"abcd")[1]),
        ("raw/7", chirpstack_uplink("", b"abcd")[1]),
        ("raw/" + "7" * 300, b"abcd"),
    ],
    ids=["cut", "base64", "utf-8", "deep", "protobuf", "other json", "newline", "no name", "long name"],
)
def test_a_bad_message_is_counted_and_reported(topic, payload):
    receiver = Receiver([FIXED])
    record = receiver.take(unwrap(topic, payload))
    assert (record.events, record.device, record.values) == (["bad_message"], topic[:256], {})
    assert receiver.counts == {"messages": 1, "bad_message": 1}


def test_every_event_and_mark_of_the_decoder_reaches_the_records():
    events, marks = set(), set()
    for model in (FIXED, VARIABLE):
        whole, parts = packets_of(model, 600, max_delay=24), packets_of(model, 600, 1, size=11)
        link = [*whole[:3], whole[2], *whole[5:18], whole[4], *whole, *parts[::2]]
        for record, decoded in zip(
            receive(Receiver([model]), link), map(reference.Decoder(model).decode, link), strict=True
        ):
            assert record["events"] == [event.name.lower() for event in decoded.events]
            assert record.get("lost_rows", 0) == decoded.lost_rows
            wanted = {mark.name.lower(): np.flatnonzero(decoded.marks & mark.value).tolist() for mark in Mark}
            assert record.get("marks", {}) == {name: rows for name, rows in wanted.items() if rows}
            assert record.get("values", {}).get("ch1", []) == decoded.samples[:, 0].tolist()
            events.update(record["events"])
            marks.update(record.get("marks", ()))
    assert events == {event.name.lower() for event in Event}
    assert marks == {"flagged", "unsure"}


def test_rows_keep_their_numbers_across_a_gap_and_start_again_with_the_stream():
    packets = packets_of(FIXED, max_delay=21)
    records = receive(Receiver([FIXED]), [packets[0], *packets[3:], *packets[1:3], packets[0]])
    assert [record["row"] for record in records[:3]] == [0, 63, 84]
    assert [(record["events"], record["row"]) for record in records[-3:]] == [
        (["gap"], 21),
        ([], 42),
        (["start", "reboot"], 0),
    ]


@pytest.mark.parametrize("first", [5, -9], ids=["gap", "jump"])
def test_a_receiver_that_comes_late_joins(first):
    packets = packets_of(FIXED, 7 * 7500, max_delay=21)
    joined, later = receive(Receiver([FIXED]), [packets[first], packets[first + 2]])
    assert (joined["events"], joined["row"], "lost_rows" in joined) == (["join"], 0, False)
    assert ("gap" in later["events"], later["lost_rows"], later["row"]) == (True, 21, 42)


def test_foreign_and_broken_packets_are_reported_and_leave_the_stream_alone():
    receiver, ours = Receiver([FIXED]), packets_of(FIXED)
    records = receive(receiver, [ours[0], packets_of(VARIABLE)[0], b"\x01", ours[1][:3], *ours[1:]])
    assert [record["events"] for record in records[1:4]] == [["unknown_model"], ["bad_packet"], ["bad_packet"]]
    assert_array_equal(rows_in(records), samples_of(FIXED, ours))
    assert (receiver.counts["unknown_model"], receiver.counts["bad_packet"], receiver.counts["gap"]) == (1, 2, 0)


def test_two_models_of_one_tag_are_refused():
    with pytest.raises(InputError, match=f"share tag {FIXED.tag}"):
        Receiver([FIXED, replace(VARIABLE, tag=FIXED.tag)])


def test_other_ports_and_empty_uplinks_are_only_counted():
    receiver, packet = Receiver([FIXED], ports=[2]), packets_of(FIXED)[0]
    taken = [
        receiver.take(Uplink("pump", payload, port=port)) for payload, port in [(packet, 1), (b"", 2), (packet, 2)]
    ]
    assert [record and record.events for record in taken] == [None, None, ["start"]]
    assert receiver.counts["not_for_us"] == 2


def test_the_device_that_was_silent_longest_makes_room():
    receiver, packets = Receiver([FIXED], max_devices=2), packets_of(FIXED, max_delay=14)
    order = [("a", 0), ("b", 0), ("a", 1), ("c", 0), ("a", 2), ("b", 1)]
    assert [receiver.take(Uplink(name, packets[n])).events for name, n in order][-2:] == [[], ["join"]]
    assert receiver.counts["forgotten_devices"] == 2


def test_behind_a_front_end_rows_are_the_recordings_in_its_units():
    measurements = tuple(Channel(f"y{n}", "", 1.0, 0.0, 1.0) for n in range(6))
    channels = Channel("a", "V", 0.25, -3.0, 1.0), Channel("b", "V", 2.0, 0.5, 1.0)
    signal = Signal(channels, front_end=FrontEnd(np.eye(6), 0.0, measurements))
    model = modelfile.new_model(models.fixed(hop=1, channels=6).codec, signal)
    packets = packets_of(model, max_delay=4)
    del packets[1]
    records, decoder = receive(Receiver([model]), packets), native.Decoder(model)
    decoded = list(map(decoder.decode, packets))
    assert_array_equal(rows_in(records), np.vstack([d.samples for d in decoded]).reshape(-1, 2) * [0.25, 2] + [-3, 0.5])
    assert (records[1]["lost_rows"], records[1]["row"]) == (12, 24)
    flagged = sum(len(record.get("marks", {}).get("flagged", [])) for record in records)
    assert flagged == 3 * sum(d.marks.sum() for d in decoded) > 0


def test_csv_holds_all_models_and_all_trouble_and_no_formula(tmp_path):
    channels = tuple(Channel(name, "", 1.0, 0.0, 1.0) for name in ("=1+1", "time", "=1+1"))
    model = modelfile.new_model(FIXED.codec, Signal(channels))
    receiver, packets = Receiver([model, VARIABLE]), packets_of(model, max_delay=21)
    link = [packets[0], packets[0], *packets[2:]]
    messages = [*(Uplink('@pump,"1"', packet) for packet in link), Uplink("b", packets_of(VARIABLE)[0])]
    with gateway.open_csv(receiver.columns, tmp_path / "rows.csv") as output:
        gateway.listen([messages, [Unreadable("-c", "+why")]], receiver, [output])
    with (tmp_path / "rows.csv").open(newline="") as file:
        lines = list(csv.DictReader(file))
    columns = ["'=1+1", "time_", "'=1+1_"]
    assert list(lines[0])[-4:] == [*columns, "ch1"]
    rows = [line for line in lines if line["device"] == '\'@pump,"1"' and line["row"]]
    assert_array_equal([[int(row[name]) for name in columns] for row in rows], samples_of(model, link))
    assert [int(row["row"]) for row in rows] == [*range(21), *range(42, 300)]
    news = [(line["events"], line["lost_rows"]) for line in lines if line["events"]]
    assert news == [("start", ""), ("duplicate", ""), ("gap", "21"), ("end", ""), ("start", ""), ("bad_message", "")]
    marks = np.concatenate([decoded.marks for decoded in map(reference.Decoder(model).decode, link)])
    assert [row["marks"] for row in rows] == ["flagged" * mark for mark in marks.tolist()] != [""] * len(rows)
    assert (lines[-1]["device"], lines[-1]["detail"], lines[-2]["time_"]) == ("'-c", "'+why", "")


def test_an_existing_file_is_only_ever_added_to(tmp_path):
    path, record = tmp_path / "records", Receiver([FIXED]).take(Uplink("pump", packets_of(FIXED)[0]))
    path.write_text('{"time": "cut sh')
    with pytest.raises(InputError, match="--append"), gateway.open_json_lines(path):
        pass
    with pytest.raises(InputError, match="other columns"), gateway.open_csv(["ch1"], path, append=True):
        pass
    with gateway.open_json_lines(path, append=True) as output:
        output([record])
    old, new = path.read_text().splitlines()
    assert (old, json.loads(new)["device"]) == ('{"time": "cut sh', "pump")

    with gateway.open_csv(["other"], tmp_path / "rows"):
        pass  # as when the password is wrong
    for _ in range(2):
        with gateway.open_csv(["ch1"], tmp_path / "rows", append=True) as output:
            output([record])
    assert (tmp_path / "rows").read_text().count("lost_rows") == 1
