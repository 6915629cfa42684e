"""Wrong rows on a simulated bad link, and what packet format 2 costs in bits. Run it in a clone, which has format 1."""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
from running import CACHE, cached
from tables import ROOT, publish

import qcs_embed as qcs

sys.path.append(str(ROOT / "tests"))
import links

FORMAT1_COMMIT = "240fa66"
SIZES = {"244 and 128": (244, 128), "51 and 64": (51, 64), "20": (20,), "11": (11,)}
PACKETS_A_SENSOR = 50_000  # so that one file's rows fit the temporary folder
COUNT_BITS = """
import json, sys, numpy, qcs_embed as qcs
model, files = qcs.load(sys.argv[1]), [numpy.load(path) for path in sys.argv[2:]]
sent = {size: sum(len(packet) for x in files for packet in qcs.encode(model, x, size)) for size in (244, 51, 20, 11)}
print(json.dumps({size: 8 * count / sum(map(len, files)) for size, count in sent.items()}))
"""


def python_of(source: Path, *arguments: object) -> str:
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(source)}
    return subprocess.run(command, cwd=source, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def format1_source() -> Path:
    folder = CACHE.resolve() / FORMAT1_COMMIT
    if not folder.exists():
        archive = subprocess.run(["git", "archive", FORMAT1_COMMIT], cwd=ROOT, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="tar")
    return folder


def packet_cost(model: Path, tests: list[Path]) -> None:
    old, new = (json.loads(python_of(source, "-c", COUNT_BITS, model, *tests)) for source in (format1_source(), ROOT))
    columns = {"Packet, bytes": "", "Format 1, bits a sample": ".4f", "Format 2": ".4f", "More": ".2%"}
    rows = [dict(zip(columns, (size, old[size], new[size], new[size] / old[size] - 1), strict=True)) for size in old]
    publish("packet_cost", columns, rows)


def safety(model: qcs.Model, signal: np.ndarray, sizes: tuple[int, ...], count: int) -> tuple[float, ...]:
    rng, arrived, scores = np.random.default_rng(1), 0, []
    while arrived < count:
        truth = links.Truth(signal)
        packets = links.link(links.sensor(model, truth, sizes, min(count, PACKETS_A_SENSOR), rng), rng)
        scores.append([links.score_live(model, truth, packets), links.score_file(model, truth, packets)])
        arrived += len(packets)
    live, stored = (links.Score(*totals) for totals in np.sum(scores, 0))
    marked = [score.other_rows / (score.good_rows + score.other_rows) for score in (live, stored)]
    return arrived, live.wrong, marked[0], stored.wrong, marked[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="an ECG model of format 1, to spare its training")
    parser.add_argument("--packets", type=int, default=1_000_000, help="for each size; a tenth of it for the largest")
    arguments = parser.parse_args()
    train, tests = (sorted(arguments.data.resolve().glob(f"ecg/*_{part}.npy")) for part in ("train", "test"))
    model = (arguments.model or CACHE / "ecg-format1.qcs").resolve()
    if not arguments.model:
        command = "-m", "qcs_embed", "train", *train, "--nmse", -23, "--out", model
        cached("ecg-format1", train, lambda: python_of(format1_source(), *command))
    packet_cost(model, tests)
    columns = {"Packet, bytes": "", "Packets": ",", "Live: wrong": ",", "Rows marked": ".1%"}
    columns |= {"`decode`: wrong": ",", "Its rows marked": ".1%"}
    signal, rows = np.load(tests[0])[:, None], []
    for name, sizes in SIZES.items():
        count = arguments.packets // 10 if sizes[0] > 100 else arguments.packets
        rows.append(dict(zip(columns, (name, *safety(qcs.load(model), signal, sizes, count)), strict=True)))
    publish("link_safety", columns, rows)


if __name__ == "__main__":
    main()
