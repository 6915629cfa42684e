"""listen through a real Mosquitto on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from threading import Event, Thread

import models
import numpy as np
import pytest
from listeners import (
    Listener,
    Mosquitto,
    chirpstack_uplink,
    packets_of,
    rows_in,
    samples_of,
    self_signed,
    things_uplink,
    wait_for,
)
from numpy.testing import assert_array_equal

from qcs_embed import gateway, modelfile
from qcs_embed.errors import CheckError, InputError
from qcs_embed.gateway.envelopes import unwrap
from qcs_embed.gateway.outputs import publisher
from qcs_embed.host import native

pytestmark = pytest.mark.slow

MODELS = models.fixed(), models.variable()
SECRET = "s3cret/+word"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("models") / "model.qcs" for _ in MODELS]
    for model, path in zip(MODELS, paths, strict=True):
        modelfile.save(model, path)
    return paths


@pytest.fixture
def broker(need, tmp_path):
    return Mosquitto(need("mosquitto"), tmp_path)


def refusal(*arguments):
    command = [sys.executable, "-m", "qcs_embed", "listen", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, "")
    assert "s3cret" not in result.stderr
    assert len(result.stderr.splitlines()) <= 2
    return result.stderr


def test_a_thousand_devices_and_two_models_through_a_broker_restart(broker, files, tmp_path):
    encoders, decoders = list(map(native.Encoder, MODELS)), list(map(native.Decoder, MODELS))
    new = [encoder.save() for encoder in encoders]
    before, after, wanted = [], [], {}
    for n in range(1000):
        name, wrap = [
            (f"plant/{n}", lambda packet, n=n: things_uplink(str(n), packet)),
            (f"yard/{n - 1}", lambda packet, n=n: things_uplink(str(n - 1), packet, application="yard")),
            (f"{n:016x}", lambda packet, n=n: chirpstack_uplink(f"{n:016x}", packet)),
            (f"raw/{n}", lambda packet, n=n: (f"raw/{n}", packet)),
        ][n % 4]
        kind = n % 3 % 2
        encoder, decoder = encoders[kind], decoders[kind]
        encoder.restore(new[kind])
        packets = encoder.limit(51, 16) + encoder.push(models.signal(MODELS[kind], 100, n)) + encoder.flush()
        before.append(list(map(wrap, packets[:3])))
        after.append(list(map(wrap, packets[4:])))  # one was sent while the broker was down
        stream = decoder.new_stream()
        wanted[name] = np.vstack([decoder.decode(packet, stream).samples for packet in packets[:3] + packets[4:]])
    assert len({rows.tobytes() for rows in wanted.values()}) == 1000

    def interleaved(streams):
        return [stream[n] for n in range(max(map(len, streams))) for stream in streams if n < len(stream)]

    topics = [f"--topic={topic}" for topic in ("v3/#", "application/#", "raw/+")]
    listener = None
    try:
        with broker:
            listener = Listener(tmp_path, *files, "--mqtt", broker.url, *topics).__enter__()
            broker.send([*interleaved(before), ("v3/plant/devices/0/up", b"{")])
            listener.wait_for_records(3001)
        with broker:
            listener.wait_for_log("Listening", times=2)
            broker.send(interleaved(after), qos=1)
            listener.process.terminate()
            records = listener.records()
    finally:
        if listener:
            listener.__exit__()
    streams = defaultdict(list)
    for record in records:
        streams[record["device"]].append(record)
    assert [record["events"] for record in streams.pop("v3/plant/devices/0/up")] == [["bad_message"]]
    assert streams.keys() == wanted.keys()
    for name, stream in streams.items():
        assert_array_equal(rows_in(stream), wanted[name])
        assert [event for record in stream for event in record["events"]] == ["start", "gap", "end"]
        assert sum(record.get("lost_rows", 0) for record in stream) + len(wanted[name]) == 100
    assert "gap 1000" in listener.log
    assert listener.log.count("keeps nothing while") == listener.log.count("QoS 0") == 1


@pytest.mark.parametrize(("number", "more"), [(signal.SIGINT, []), (signal.SIGTERM, ["--client-id", "roof"])])
def test_a_stop_loses_nothing_that_was_on_its_way(broker, files, tmp_path, number, more):
    packets = packets_of(MODELS[0], 7000, max_delay=7)
    with broker, Listener(tmp_path, files[0], "--mqtt", broker.url, "--topic", "raw/+", *more) as listener:
        listener.process.send_signal(signal.SIGSTOP)
        broker.send(("raw/1", packet) for packet in packets)
        listener.process.send_signal(number)
        listener.process.send_signal(signal.SIGCONT)
        assert_array_equal(rows_in(listener.records()), samples_of(MODELS[0], packets))


def test_with_a_client_id_the_broker_keeps_what_was_not_written(broker, files, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    packets, arguments = packets_of(MODELS[0]), [files[0], "--mqtt", broker.url, "--topic=raw/+", "--client-id=roof"]
    with broker:
        with Listener(tmp_path, *arguments) as listener:
            listener.process.terminate()
            assert listener.records() == []
        broker.send((("raw/1", packet) for packet in packets), qos=1)
        messages = gateway.from_mqtt(gateway.Broker.parse(broker.url), Event(), ["raw/+"], "roof")
        assert next(batch for batch in messages if batch)[0].packet == packets[0]
        messages.close()  # as when the disk is full
        with Listener(tmp_path, *arguments) as listener:
            listener.wait_for_records(len(packets))
            listener.process.terminate()
            assert_array_equal(rows_in(listener.records()), samples_of(MODELS[0], packets))


def test_a_killed_receiver_goes_on_and_writes_each_row_once(broker, files, tmp_path):
    packets, out = packets_of(MODELS[1], 20_000, max_delay=16), tmp_path / "records.jsonl"
    arguments = files[1], "--mqtt", broker.url, "--topic=raw/+", "--client-id=roof", "--out", out, "--append"
    with broker:
        with Listener(tmp_path, *arguments) as listener:
            assert "Another listen" in refusal(files[1], "--mqtt", broker.url, "--out", out, "--append")
            listener.process.send_signal(signal.SIGSTOP)
            broker.send((("raw/1", packet) for packet in packets), qos=1)
            listener.process.send_signal(signal.SIGCONT)
            wait_for(lambda: out.stat().st_size)
        with Listener(tmp_path, *arguments) as listener:
            wait_for(lambda: packets[-1].hex() in out.read_text())
            listener.process.terminate()
            assert listener.records() == []
        assert "keeps nothing" not in listener.log
    records = [json.loads(line) for line in out.read_text().splitlines()]
    assert_array_equal(rows_in(records), samples_of(MODELS[1], packets))
    assert {event for record in records for event in record["events"]} <= {"start", "end", "duplicate"}


def test_receivers_that_share_a_subscription_report_no_loss(broker, files, tmp_path):
    packets, folders = packets_of(MODELS[0], 3000, max_delay=21), [tmp_path / "a", tmp_path / "b"]
    arguments = files[0], "--mqtt", broker.url, "--topic", "$share/all/v3/#"
    for folder in folders:
        folder.mkdir()
    with broker, Listener(folders[0], *arguments) as one, Listener(folders[1], *arguments) as other:
        broker.send(things_uplink("pump", packet, n) for n, packet in enumerate(packets))
        for listener in (one, other):
            listener.process.terminate()
        shares = one.records(), other.records()
    records = sorted([*shares[0], *shares[1]], key=lambda record: record["counter"])
    assert min(map(len, shares)) > 50
    assert not any("gap" in record["events"] or "lost_rows" in record for record in records)
    assert_array_equal(rows_in(records), samples_of(MODELS[0], packets))
    assert all(record.get("row", 21 * n) == 21 * n for n, record in enumerate(records))
    assert sum("row" in record for record in records) > 50


def test_records_are_published_under_a_name_that_stays_one_level(broker, files, tmp_path):
    packets, heard, out = packets_of(MODELS[1], 6000, max_delay=16), [], tmp_path / "copy.csv"
    arguments = "--mqtt", broker.url, "--publish", f"{broker.url}/site/decoded", "--out", out
    with broker, broker.client() as client, Listener(tmp_path, files[1], *arguments) as listener:
        client.on_message = lambda _, __, message: heard.append(message)
        client.subscribe("site/#")
        client.publish("unheard", qos=1).wait_for_publish(60)
        broker.send(("application/1/device/1/event/up", chirpstack_uplink("../#+é", packet)[1]) for packet in packets)
        listener.process.terminate()
        assert listener.records() == []
        wait_for(lambda: len(heard) == len(packets))
    assert {message.topic for message in heard} == {"site/decoded/..%2F%23%2B%C3%A9"}
    assert_array_equal(rows_in(json.loads(message.payload) for message in heard), samples_of(MODELS[1], packets))
    assert len(out.read_text().splitlines()) >= 6001


def test_the_publisher_outlasts_a_restart_and_owns_up_to_a_loss(need, tmp_path, monkeypatch):
    settings = "allow_anonymous true", "persistence true", f"persistence_location {tmp_path}/"
    broker, heard = Mosquitto(need("mosquitto"), tmp_path, *settings), []
    target = gateway.Broker.parse(f"{broker.url}/decoded")
    record = gateway.Receiver(MODELS[:1]).take(gateway.Uplink("pump", packets_of(MODELS[0])[0]))
    with broker:
        with broker.client(name="reader") as client:
            client.subscribe("decoded/+", qos=1)
            client.publish("unheard", qos=1).wait_for_publish(60)
        lucky, unlucky = (gateway.Publisher(target, Event()).__enter__() for _ in range(2))
    lucky([record] * 3)
    unlucky([record] * 2)
    with monkeypatch.context() as patch, pytest.raises(CheckError, match="2 records"):
        patch.setattr(publisher, "PATIENCE", 0.2)
        unlucky.__exit__(None)
    with broker:
        lucky.__exit__(None)
        with broker.client(lambda client: setattr(client, "on_message", lambda *call: heard.append(call)), "reader"):
            wait_for(lambda: len(heard) == 3)


def test_a_forbidden_prefix_ends_the_run_and_the_broker_keeps_the_packets(need, files, tmp_path):
    (tmp_path / "rights").write_text("topic raw/#\ntopic unheard\ntopic allowed/#\n")
    packets, settings = packets_of(MODELS[0]), ("allow_anonymous true", f"acl_file {tmp_path}/rights")
    with Mosquitto(need("mosquitto"), tmp_path, *settings) as broker:
        arguments = files[0], "--mqtt", broker.url, "--topic=raw/+", "--client-id=roof", "--format=jsonl", "--publish"
        with Listener(tmp_path, *arguments, f"{broker.url}/forbidden") as listener:
            broker.send((("raw/1", packet) for packet in packets), qos=1)
            assert listener.process.wait(60) == 1
        assert "Not authorized" in listener.log
        with Listener(tmp_path, *arguments, f"{broker.url}/allowed") as listener:
            listener.wait_for_records(len(packets))
            listener.process.terminate()
            assert_array_equal(rows_in(listener.records()), samples_of(MODELS[0], packets))


def test_the_publisher_falls_back_to_mqtt_3(caplog):
    """Against a stand-in that knows only how to answer a connect."""
    levels = []

    def serve():
        for _ in range(2):
            with server.accept()[0] as link:
                levels.append(link.recv(100)[8])
                link.sendall(bytes([0x20, 2, 0, levels[-1] != 4]))  # 1 is "unacceptable protocol version"
                link.recv(100)

    with socket.create_server(("127.0.0.1", 0)) as server:
        Thread(target=serve, daemon=True).start()
        with gateway.Publisher(gateway.Broker("127.0.0.1", server.getsockname()[1], "out"), Event()):
            assert levels == [5, 4]
    assert "lacks MQTT 5" in caplog.text


def test_a_changed_topic_ends_the_old_one_and_a_full_queue_is_told(need, files, tmp_path):
    packets, settings = (
        packets_of(MODELS[0], 7 * 1110, max_delay=7),
        ("allow_anonymous true", "max_queued_messages 1000"),
    )
    with Mosquitto(need("mosquitto"), tmp_path, *settings) as broker:
        arguments = files[0], "--mqtt", broker.url, "--client-id=roof", "--topic"
        with Listener(tmp_path, *arguments, "old/#"):
            pass
        broker.send([("old/1", packets[0])], qos=1)
        with Listener(tmp_path, *arguments, "new/+") as listener:
            listener.process.terminate()
            assert listener.records() == []
        assert "Leaving out 'old/1'" in listener.log
        broker.send(((topic, packet) for packet in packets[:1100] for topic in ("old/1", "new/1")), qos=1)
        with Listener(tmp_path, *arguments, "new/+") as listener:
            listener.wait_for_log("kept 1000 messages")
            broker.send((("new/1", packet) for packet in packets[1100:]), qos=1)
            listener.process.terminate()
            assert len(rows_in(listener.records())) == 7 * 1010
        assert "Back to a gap in new/1" in listener.log
        assert "Leaving out" not in listener.log


def test_only_uplinks_have_a_counter_and_their_time_is_the_servers():
    topic, uplink = chirpstack_uplink("01", b"x")
    assert unwrap(topic, uplink).time.isoformat() == "2026-03-04T05:06:07.123456+00:00"
    assert unwrap(topic, chirpstack_uplink("01", b"")[1]).counter == 0
    status = {"time": "2026-03-04T05:06:07Z", "deviceInfo": {"devEui": "01"}, "margin": 7, "batteryLevel": 80.5}
    join = {"end_device_ids": {"device_id": "pump"}, "join_accept": {"session_key_id": "AQ=="}}
    assert [unwrap(topic, json.dumps(event).encode()).counter for event in (status, join)] == [None, None]


@pytest.mark.parametrize("topic", ["#", "+/+/+", "site/#", "site/+/pump", "$share/group/site/decoded/+"])
def test_the_receiver_will_not_hear_its_own_output(topic):
    target = gateway.Broker.parse("mqtt://127.0.0.1/site/decoded")
    gateway.check_no_feedback(["site/raw/+", "+/+", "site/decoded/+/up"], target)
    with pytest.raises(InputError, match="its own output"):
        gateway.check_no_feedback([topic], target)


def test_tls_is_verified_and_the_password_is_never_shown(need, files, tmp_path):
    (cert, key), passwords = self_signed(need("openssl"), tmp_path), tmp_path / "passwords"
    subprocess.run([need("mosquitto_passwd"), "-c", "-b", passwords, "plant@ttn", SECRET], check=True)
    settings = f"certfile {cert}", f"keyfile {key}", f"cafile {cert}", f"password_file {passwords}"
    packets, trust = packets_of(MODELS[0], 3000), ("--ca-file", cert, "--cert", cert, "--key", key)

    def log_in(client):
        client.tls_set(cert, cert, key)
        client.username_pw_set("plant@ttn", SECRET)

    with Mosquitto(need("mosquitto"), tmp_path, *settings, "require_certificate true") as broker:
        place = f"127.0.0.1:{broker.port}"
        url = f"mqtts://plant@ttn:s3cret%2F+word@{place}"
        assert "not trusted" in refusal(files[0], "--mqtt", url)
        assert "mismatch" in refusal(files[0], "--mqtt", url.replace("127.0.0.1", "localhost"), *trust)
        assert "refused us" in refusal(files[0], "--mqtt", url.replace("word", "ward"), *trust)
        assert "mqtts://" in refusal(files[0], "--mqtt", url.replace("mqtts", "mqtt"))
        environment = os.environ | {"QCS_MQTT_PASSWORD": SECRET}
        with Listener(tmp_path, files[0], "--mqtt", f"mqtts://plant@ttn@{place}", *trust, env=environment) as listener:
            broker.send((things_uplink("pump", packet) for packet in packets), prepare=log_in)
            listener.process.terminate()
            assert_array_equal(rows_in(listener.records()), samples_of(MODELS[0], packets))
    assert "s3cret" not in listener.log + repr(gateway.Broker.parse(url))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--mqtt URL", "Cannot connect to 127.0.0.1"),
        ("--mqtt mqtt://me:s3cret/word@127.0.0.1", "%2F"),
        ("--mqtt me:s3cret@127.0.0.1", "mqtts://"),
        ("URL --mqtt URL", "MODEL"),
        ("--mqtt URL --topic a/b#", "not an MQTT filter"),
        ("--mqtt URL --publish URL", "topic prefix"),
        ("--mqtt URL --publish URL/out --topic #", "its own output"),
        ("--mqtt URL --format influx", "--sample-rate"),
        ("--mqtt URL --sample-rate 1 --influx http://me:s3cret@127.0.0.1/?token=s3cret", "/write?db=NAME"),
        ("--mqtt URL --ca-file ca.pem", "no URL asks for TLS"),
    ],
)
def test_bad_options_are_refused_without_quoting_a_password(broker, files, arguments, cause):
    url = broker.url.replace("//", "//me:s3cret@")  # the broker is not started
    assert cause in refusal(files[0], *arguments.replace("URL", url).split())
