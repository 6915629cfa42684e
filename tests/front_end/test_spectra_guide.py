"""The pump's guide, run from its own code blocks."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, succeed
from listeners import START, Listener, Mosquitto, at, things_uplink, wait_for
from pages import blocks
from spectra_signals import RATE, machine, with_bearing_fault

pytestmark = pytest.mark.slow

PAGE = "docs/guide-pump.md"
BOARD = """
#include <stdio.h>
#include "guide.c"

static uint32_t now;
uint32_t rtc_seconds(void) { return now; }
void stop_accelerometer(void) {}
void read_block(int16_t rows[BLOCK]) { (void)!fread(rows, sizeof *rows, BLOCK, stdin); }
void radio_send(void *user, const uint8_t *packet, size_t length)
{
    (void)user;
    printf("%u ", (unsigned)now);
    while (length--)
        printf("%02x", *packet++);
    putchar('\\n');
}

int main(void)
{
    on_reset(1);
    for (now = START; now < START + 3 * 3600; now += 3600)
        on_hour();
    on_downlink();
}
"""


def test_the_node_sends_one_uplink_an_hour_and_a_waveform_on_request(need, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    broker = Mosquitto(need("mosquitto"), tmp_path)
    lines = "".join(blocks(PAGE, "sh")).replace("mqtt://localhost", broker.url).splitlines()
    *exports, listen, decode = (shlex.split(line)[1:] for line in lines)
    healthy = machine(5 * 16384, 0)
    pd.DataFrame({"time": np.arange(len(healthy)) / RATE, "az": healthy}).to_csv("pump.csv", index=False)
    for export in exports:
        succeed(*export, "--effort", 0.01, "--target", "cortex-m4")
    assert json.loads(Path("pump/report.json").read_text())["targets"]["cortex-m4"]["ram"] <= 16000
    Path("guide.c").write_text(*blocks(PAGE, "c"))
    Path("board.c").write_text(BOARD)
    sources = "board.c", "pump/encoder/pump_encoder.c", "wave/encoder/wave_encoder.c"
    flags = "-Wall", "-Werror", f"-DSTART={START}", "-Ipump/encoder", "-Iwave/encoder"
    subprocess.run([need("gcc"), *flags, *sources, "-o", "board"], check=True)

    x = np.concatenate([machine(2 * 16384, 1), with_bearing_fault(machine(16384 + 4096, 2), 87.5)])
    sent = subprocess.run("./board", input=x.tobytes(), capture_output=True, check=True).stdout.decode().splitlines()
    times, packets = zip(*map(str.split, sent), strict=True)
    assert [int(time) - START for time in times[:4]] == [0, 3600, 7200, 10800]
    uplinks = [
        things_uplink("pump-1", bytes.fromhex(packet), n, 2, time=at(int(time) - START + 3 + n))
        for n, (time, packet) in enumerate(zip(times, packets, strict=True))
    ]
    with broker, Listener(tmp_path, *listen[1:]) as listener:
        broker.send(uplinks, qos=1)
        wait_for(lambda: packets[-1] in Path("records.jsonl").read_text())
        listener.process.terminate()
    records = [json.loads(line) for line in Path("records.jsonl").read_text().splitlines()]
    waveform = np.concatenate([record["values"]["az"] for record in records if "az" in record.get("values", ())])
    assert np.square(waveform - x[-4096:]).mean() < 0.02 * x[-4096:].var()

    run(*decode)
    assert np.load("bursts.npz")["time"].tolist() == [START, START + 3600, START + 7200]
    capsys.readouterr()
    exec(*blocks(PAGE, "python"))
    assert re.match(r"(88|175|262) Hz has risen by [12]\d dB", capsys.readouterr().out)
