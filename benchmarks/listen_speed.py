"""Whether listen keeps up, on one core and in flat memory, with uplinks that come through Mosquitto.

    python benchmarks/listen_speed.py [--model MODEL.qcs [--rows CODES.npy]] [--format csv] [--rate 5000] [--seconds 30]

It needs Linux, mosquitto and psutil. Without a model it uses one of the tests', at variable rate.
"""

import argparse
import itertools
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import models
from listeners import Listener, Mosquitto, things_uplink

from qcs_embed import modelfile
from qcs_embed.host import native
from qcs_embed.model import Model
from qcs_embed.verification import stimuli

DEVICES, PACKET_BYTES, STEPS = 1000, 51, 20  # STEPS bursts a second


def one_stream(model: Model, rows: np.ndarray, count: int) -> list[bytes]:
    encoder = native.Encoder(model)
    packets = encoder.limit(PACKET_BYTES)
    while len(packets) < count:
        packets += encoder.push(rows)
    return packets[:count]


def run(model: Model, rows: np.ndarray, form: str, rate: int, seconds: int, folder: Path) -> None:
    packets = one_stream(model, rows, rate * seconds // DEVICES)
    uplinks = iter([things_uplink(f"d{d}", packet, n) for n, packet in enumerate(packets) for d in range(DEVICES)])
    modelfile.save(model, folder / "model.qcs")
    arguments = folder / "model.qcs", "--format", form, "--out", os.devnull
    with (
        Mosquitto(shutil.which("mosquitto") or "/usr/sbin/mosquitto", folder) as broker,
        Listener(folder, *arguments, "--mqtt", broker.url) as listener,
        broker.client() as client,
    ):
        process, memory = psutil.Process(listener.process.pid), []
        process.cpu_affinity(process.cpu_affinity()[-1:])
        idle, start = sum(process.cpu_times()[:2]), time.monotonic()
        for step in range(1, STEPS * seconds + 1):
            for topic, payload in itertools.islice(uplinks, rate // STEPS):
                client.publish(topic, payload)
            time.sleep(max(0, start + step / STEPS - time.monotonic()))
            if step % (STEPS * seconds // 5) == 0:
                memory.append(f"{process.memory_info().rss / 2**20:.1f}")
        client.publish("unheard", qos=1).wait_for_publish()
        listener.process.terminate()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # so that its times can still be read
        busy, took = sum(process.cpu_times()[:2]) - idle, time.monotonic() - start
        listener.records()
    sent = len(packets) * DEVICES
    print(f"sent     {sent} packets of {sum(map(len, packets)) / len(packets):.1f} bytes, from {DEVICES} devices")
    print(f"received {listener.log.splitlines()[-1]}")
    print(f"time     {took:.1f} s, with {busy:.1f} s of one core: {sent / busy:.0f} packets a second of CPU time")
    print(f"memory   {', '.join(memory)} MB, after each fifth")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=modelfile.load, default=models.variable(hop=16, latents=8, bound=60000))
    parser.add_argument("--rows", type=np.load, help="int16 encoder input; synthetic by default")
    parser.add_argument("--format", default="jsonl")
    parser.add_argument("--rate", type=int, default=5000, help="packets a second to send")
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    model, rows = arguments.model, arguments.rows
    rows = stimuli.typical(model) if rows is None else rows.reshape(len(rows), -1)
    with tempfile.TemporaryDirectory() as folder:
        run(model, rows, arguments.format, arguments.rate, arguments.seconds, Path(folder))


if __name__ == "__main__":
    main()
