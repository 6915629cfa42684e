"""listen into a real InfluxDB on loopback."""

import http.server
import os
import ssl
import threading

import models
import numpy as np
import pytest
from listeners import (
    START,
    InfluxDB,
    Listener,
    Mosquitto,
    at,
    at_rate,
    packets_of,
    samples_of,
    self_signed,
    things_uplink,
    wait_for,
)
from numpy.testing import assert_array_equal

from qcs_embed import gateway, modelfile
from qcs_embed.errors import CheckError, InputError
from qcs_embed.gateway import Receiver, Uplink
from qcs_embed.gateway.outputs import influx
from qcs_embed.host import native
from qcs_embed.model import Channel, Signal

MODEL = at_rate(models.fixed(), 100.0)
SECRET = "s3cret/+word"


def stamped(model, rows, seconds=START):
    encoder = native.Encoder(model)
    encoder.time(seconds)
    return encoder.limit(51, 21) + encoder.push(models.signal(model, rows, rows)) + encoder.flush()


def rows_at(server, names=("ch1", "ch2", "ch3")):
    points = server.query("SELECT * FROM qcs")
    return np.array([[point[name] for name in names] for point in points]), [point["time"] for point in points]


def test_no_row_is_lost_or_doubled_through_kills_of_the_server_and_of_the_receiver(need, tmp_path):
    server, broker = InfluxDB(need("influxd"), tmp_path, SECRET), Mosquitto(need("mosquitto"), tmp_path)
    packets = stamped(MODEL, 21 * 300)
    uplinks = [things_uplink("pump", packet, n, time=at(0.21 * n + 1)) for n, packet in enumerate(packets)]
    modelfile.save(MODEL, tmp_path / "model.qcs")
    url, backlog = server.url.replace("//", "//admin@"), tmp_path / "backlog"
    arguments = tmp_path / "model.qcs", "--mqtt", broker.url, "--client-id=roof", "--influx", url, "--backlog", backlog
    environment, listener = os.environ | {"QCS_INFLUX_TOKEN": SECRET}, None

    def waits(packet):
        return any(packet.hex() in path.read_text() for path in backlog.rglob("*.lp"))

    with broker:
        try:
            with server:
                listener = Listener(tmp_path, *arguments, env=environment).__enter__()
                broker.send(uplinks[:100], qos=1)
            broker.send(uplinks[100:150], qos=1)
            wait_for(lambda: waits(packets[149]))
            with server:
                listener.wait_for_log("is back")
                wait_for(lambda: len(rows_at(server)[1]) == 21 * 150)
            broker.send(uplinks[150:200], qos=0)
            wait_for(lambda: waits(packets[199]))
        finally:
            if listener:
                listener.__exit__()
        assert "s3cret" not in listener.log
        with server, Listener(tmp_path, *arguments, env=environment) as listener:
            broker.send(uplinks[190:], qos=1)
            wait_for(lambda: server.query(f"SELECT packet FROM qcs_records WHERE counter = {len(packets) - 1}"))
            listener.process.terminate()
            assert listener.records() == []
            rows, times = rows_at(server)
            records = server.query("SELECT * FROM qcs_records")
    assert_array_equal(rows, samples_of(MODEL, packets))
    assert times == [START * 10**9 + 10**7 * row for row in range(len(rows))]
    assert [record["packet"] for record in records] == [packet.hex() for packet in packets]
    assert not list(backlog.rglob("*.lp"))


@pytest.fixture(scope="module")
def running(need, tmp_path_factory):
    with InfluxDB(need("influxd"), tmp_path_factory.mktemp("influx")) as server:
        yield server


@pytest.fixture
def server(running):
    running.query("DROP DATABASE plant")
    running.query("CREATE DATABASE plant")
    return running


def test_names_stay_text(server, tmp_path):
    names, devices = ('a b,c=1 "', "time", "end\\"), ['x y,z=1 "\\', "#a\\ b", "100%5C", 'é"']
    model = modelfile.new_model(
        MODEL.codec, Signal(tuple(Channel(name, "", 1e-7, 0.0, 1.0) for name in names), True, 1)
    )
    packet, receiver = packets_of(model, 7)[0], Receiver([model])
    messages = [*(Uplink(device, packet) for device in devices), gateway.messages.Unreadable("t", 'a "\\\n1')]
    with gateway.Influx(server.url, backlog=tmp_path) as output:
        gateway.listen([messages], receiver, [output])
    for stored in ['x y,z=1 "%5C', "#a%5C b", "100%255C", 'é"']:
        points = [point for point in server.query("SELECT * FROM qcs") if point["device"] == stored]
        rows = [[point[name] for name in ('a b,c=1 "', "time_", "end%5C")] for point in points]
        assert_array_equal(rows, samples_of(model, [packet]) * 1e-7)
    assert [point["detail"] for point in server.query("SELECT detail FROM qcs_records")] == ['a "\\ 1']


def test_rows_that_claim_one_time_do_not_replace_each_other(server, tmp_path):
    packets = stamped(MODEL, 100) + stamped(MODEL, 101)  # the clock starts from the same date at each boot
    with gateway.Influx(server.url + "&precision=s", backlog=tmp_path) as output:
        gateway.listen([[Uplink("pump", packet) for packet in packets]], Receiver([MODEL]), [output])
    times = rows_at(server)[1]
    assert (len(times), times[0], times[-1] // 1000) == (201, START * 10**9, (START + 1) * 10**6)


def test_points_that_the_server_refuses_are_kept_and_reported(server, tmp_path):
    records = list(map(Receiver([MODEL]).take, (Uplink("pump", packet) for packet in stamped(MODEL, 100))))
    server.query("ALTER RETENTION POLICY autogen ON plant DURATION 1h SHARD DURATION 1h")
    records[0].time = at(-(10**9))
    with pytest.raises(CheckError, match="refused points"), gateway.Influx(server.url, backlog=tmp_path) as output:
        output(records)
    (kept,) = tmp_path.rglob("*.refused")
    assert records[0].packet in kept.read_text()
    with pytest.raises(InputError, match="database not found"), gateway.Influx(server.url + "s", backlog=tmp_path):
        pass


def test_a_token_goes_only_to_a_trusted_server_and_a_stop_owns_up_to_what_waits(need, tmp_path, monkeypatch):
    """Against a stand-in for version 2, which repeats the token in its errors."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append((self.path, self.headers["Authorization"]))
            self.send_response(401 if "wrong" in self.path else 503 if body else 400)
            self.end_headers()
            self.wfile.write(self.headers["Authorization"].encode())

        def log_message(self, *_):
            pass

    monkeypatch.setattr(influx, "PATIENCE", 0.1)
    record = Receiver([MODEL]).take(Uplink("pump", stamped(MODEL, 7)[0]))
    cert, key = self_signed(need("openssl"), tmp_path)
    serving, trusting = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), gateway.tls_context(cert, None, None)
    serving.load_cert_chain(cert, key)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        stand_in.socket = serving.wrap_socket(stand_in.socket, server_side=True)
        threading.Thread(target=stand_in.serve_forever, daemon=True).start()
        url = f"https://127.0.0.1:{stand_in.server_port}/api/v2/write?org=us&bucket="
        with pytest.raises(InputError, match="certificate"), gateway.Influx(url + "b", SECRET, backlog=tmp_path):
            pass
        assert not requests
        with (
            pytest.raises(InputError, match=r"401 Token \.\.\."),
            gateway.Influx(url + "wrong", SECRET, tls=trusting, backlog=tmp_path),
        ):
            pass
        with (
            pytest.raises(CheckError, match="1 request"),
            gateway.Influx(url + "b", SECRET, tls=trusting, backlog=tmp_path) as output,
        ):
            output([record])
        stand_in.shutdown()
    assert set(requests[1:]) == {("/api/v2/write?org=us&bucket=b", f"Token {SECRET}")}
