"""The two guides, run from their own code blocks, but with little training."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import heartbeat, run, succeed
from listeners import START, InfluxDB, Listener, Mosquitto, at, rows_in, things_uplink, wait_for

from qcs_embed import modelfile
from qcs_embed.gateway.envelopes import unwrap
from qcs_embed.host import native
from qcs_embed.model.packet import TimeSource

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
EFFORT = "--effort", 0.01


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def commands(page, broker):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("mqtt://localhost", broker.url)
    return [shlex.split(line)[1:] for line in text.splitlines()]


def listen(command, broker, uplinks):
    with Listener(Path.cwd(), *command[1:]) as listener:
        broker.send(uplinks, qos=1)
        last = unwrap(*uplinks[-1]).packet.hex()
        wait_for(lambda: last in Path("records.jsonl").read_text())
        listener.process.terminate()
        assert listener.records() == []


def tank(minutes, seed):
    rng, minute = np.random.default_rng(seed), np.arange(minutes)
    level = 1500 + 900 * np.sin(minute / 300) + rng.normal(0, 2, minutes)
    readings = np.column_stack([level, 120 + 40 * np.sin(minute / 229) + rng.normal(0, 1, minutes)]).round()
    return pd.DataFrame(readings.astype(int), pd.Index(START + 60 * minute, name="time"), ["level", "temperature"])


def check_a_late_clock_a_failure_and_an_alarm():
    clock = [60 * n + (5 if n < 100 else START) for n in range(300)]
    wakes = [f"{time} {int(n != 150)} 0 {2500 if n >= 200 else 1500} 120" for n, time in enumerate(clock)]
    sent = subprocess.run("./board", input="\n".join(wakes), capture_output=True, text=True, check=True).stdout
    times, packets = zip(*map(str.split, sent.splitlines()), strict=True)
    assert {clock[100], clock[200]} <= set(map(int, times))
    Path("late.txt").write_text("\n".join(packets))
    run("decode", "tank", "late.txt", "--time", "--out", "late.npy")
    times = np.load("late.times.npy")
    assert 201 <= len(times) <= 300 and (times["seconds"] == START + 60 * np.arange(len(times))).all()
    assert (times["source"][:150] == [TimeSource.BACKDATED] * 100 + [TimeSource.SENSOR] * 50).all()


def test_the_lorawan_monitor_puts_each_reading_into_the_database_at_its_minute(need, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, broker = "guide-lorawan.md", Mosquitto(need("mosquitto"), tmp_path)
    server, (export, receive) = InfluxDB(need("influxd"), tmp_path), commands(page, broker)
    tank(6000, 0).to_csv("tank.csv")
    succeed(*export, *EFFORT)
    assert "Push your readings as they are" in Path("tank/encoder/tank_encoder.h").read_text()
    Path("guide.c").write_text(*blocks(page, "c"))
    sources = Path(__file__).with_name("guide_board.c"), "tank/encoder/tank_encoder.c"
    subprocess.run([need("gcc"), "-Wall", "-Werror", "-I.", "-Itank/encoder", *sources, "-o", "board"], check=True)

    truth, failures, power_cut = tank(2000, 1), range(500, 530), 1200
    wakes = [
        f"{time} {int(n not in failures)} {int(n == power_cut)} {level} {temperature}"
        for n, (time, level, temperature) in enumerate(truth.itertuples())
    ]
    sent = subprocess.run("./board", input="\n".join(wakes), capture_output=True, text=True, check=True).stdout
    uplinks = [
        things_uplink("tank-1", bytes.fromhex(packet), n, 2, time=at(int(time) - START + 2))
        for n, (time, packet) in enumerate(map(str.split, sent.splitlines()))
    ]
    assert len(uplinks) < len(truth) / 15
    del uplinks[5]
    check_a_late_clock_a_failure_and_an_alarm()
    receive = [*(word.replace("localhost:8086", f"127.0.0.1:{server.port}") for word in receive), "--backlog=waiting"]
    with broker, server:
        listen(receive, broker, uplinks[:20])
        listen(receive, broker, uplinks[15:])
        points, gaps = (pd.DataFrame(server.query(query)) for query in blocks(page, "sql"))
        marked = {point["time"] for point in server.query("SELECT marks FROM tank")}

    assert (points.time % (60 * 10**9) < 1000).all()  # a late row has nanoseconds of its own
    stored = points.set_index(points.time // 10**9).dropna(subset=truth.columns)
    good = stored[~stored.time.isin(marked)]
    assert (abs(good[truth.columns] - truth.loc[good.index]).max() <= [2, 1]).all()
    assert len(good) > 0.8 * len(truth)
    assert set(points.time_source) == {"sensor", "rate"}
    missing = np.flatnonzero(~truth.index.isin(stored.index))
    skipped, *unsent = np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1)
    assert (len(gaps), Path("records.jsonl").read_text().count("mended"), skipped.tolist()) == (1, 1, list(failures))
    assert all(len(rows) <= 60 and rows[-1] + 1 in (power_cut, len(truth)) for rows in unsent)


def test_a_fleet_loses_no_row_when_its_firmware_is_ahead_of_the_gateway(need, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    broker = Mosquitto(need("mosquitto"), tmp_path)
    with_one, export, *evaluations, with_both, decode = commands("guide-fleet.md", broker)
    for seed, name in enumerate(["first", "more", "other"]):
        pd.DataFrame({"time": np.arange(2000) / 100, "flow": heartbeat(2000, seed)}).to_csv(f"{name}.csv", index=False)
    succeed("export", "first.csv", "--name=pump", "--out=v1", "--max-error=4", *EFFORT)
    succeed(*export, *EFFORT)
    for evaluation in evaluations:
        succeed(*evaluation)

    truth, packets = heartbeat(12_000, 9).astype(np.int16)[:, None], []
    for boot, rows in enumerate(np.split(truth, 2)):
        encoder = native.Encoder(modelfile.load(f"v{boot + 1}/model.qcs"))
        encoder.time(START + 60 * boot)
        packets += encoder.limit(51) + encoder.push(rows) + encoder.flush()
    uplinks = [things_uplink("pump-1", packet, n, time=at(200 + n)) for n, packet in enumerate(packets)]
    with broker:
        listen(with_one, broker, [*uplinks[:-5], things_uplink("pump-2", b"other bytes")])
        assert '"unknown_model"' in Path("records.jsonl").read_text()
        listen(with_both, broker, uplinks[-5:])
    assert abs(rows_in(map(json.loads, Path("records.jsonl").read_text().splitlines())) - truth).max() <= 4

    succeed(*decode)
    table = pd.read_csv("pump-1.csv", parse_dates=["time"])
    assert abs(table.flow - truth[:, 0]).max() <= 4
    assert ((table.time - at(0)).dt.total_seconds() - np.arange(12_000) / 100).abs().max() < 1e-5
