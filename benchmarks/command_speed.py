"""Time and memory of the commands on growing recordings, and the decoder against basis pursuit.

    python benchmarks/command_speed.py DATA

It uses the ecg-23 model of compression.py, and trains it if that has not run.
"""

import sys
import tempfile
import timeit
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from compression import CASES, files
from running import header, qcs_embed, row, trained

import qcs_embed as qcs
from qcs_embed.evaluation.baselines.solvers import basis_pursuit
from qcs_embed.model import sparse


def commands(data: Path, work: Path) -> None:
    train = files(data, "ecg-23", "train")
    model, ecg = (
        trained("ecg-23", *train, *CASES["ecg-23"][1].split())[0],
        np.concatenate([np.load(path) for path in train]),
    )
    recording, packets = work / "x.npy", work / "packets.txt"
    lines = {
        "encode": (model, recording, "--out", packets),
        "decode": (model, packets, "--out", work / "y.npy"),
        "eval": (model, recording),
        "train": (recording, "--nmse", -23, "--effort", 0.02, "--out", work / "m.qcs"),
    }
    header("Command", "Million samples", "Seconds", "Million samples a second", "Peak MB")
    for samples in (1000, len(ecg), 10 * len(ecg), 10**8):
        np.save(recording, np.resize(ecg, samples))
        for command in list(lines)[: 4 if len(ecg) <= samples < 10**8 else 2]:
            run = qcs_embed(command, *lines[command])
            row(
                command,
                f"{samples / 1e6:.3g}",
                f"{run.seconds:.1f}",
                f"{samples / run.seconds / 1e6:.1f}",
                round(run.megabytes),
            )
    header("Command", "Seconds")
    for line in (["--help"], *[["export", model, "--out", work / "export"]] * 2):
        row(line[0], f"{qcs_embed(*line).seconds:.2f}")


def against_basis_pursuit(source: str, recipe: str) -> None:
    # How well a network is trained does not change its time.
    model = qcs.load(trained(f"timed-{source}-{recipe}", "--sparse", source, "--recipe", recipe, "--effort", 0.01)[0])
    front_end, rng = model.signal.front_end, np.random.default_rng(0)
    assert front_end and front_end.sparsity
    y = sparse.measure(rng, front_end, sparse.draw(rng, 20000, model.codec.channels_out, front_end.sparsity))
    full, single = list(qcs.encode(model, y)), list(qcs.encode(model, y[:200], max_delay=1))
    decoder, solve = qcs.Decoder(model), partial(basis_pursuit, front_end.matrix, penalty=0.05)
    tasks = (
        (lambda: list(decoder.decode_many(full)), len(y)),
        (lambda: solve(y[:500]), 500),
        (lambda: list(map(decoder.decode, single)), 200),
        (lambda: list(map(solve, y[:20, None])), 20),
    )
    times = np.reshape([min(timeit.repeat(task, number=1)) / windows * 1e9 for task, windows in tasks], (2, 2))
    row(source, recipe, *(f"{cell:,.0f}" for ours, theirs in times for cell in (ours, theirs, theirs / ours)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        commands(Path(sys.argv[1]), Path(folder))
    columns = "Basis pursuit", "Ratio"
    header("N,M,K", "Recipe", "In batch: decoder, ns a window", *columns, "Alone: decoder", *columns)
    for source, recipe in product(("20,10,2", "60,30,6"), ("paper", "default")):
        against_basis_pursuit(source, recipe)
