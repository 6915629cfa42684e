"""Time and memory of the commands on growing recordings, and the decoder against basis pursuit.

    python benchmarks/command_speed.py DATA

It uses the ecg-23 model of compression.py, and trains it if that has not run.
"""

import sys
import tempfile
import timeit
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from compression import CASES, files
from running import header, qcs_embed, row, trained

import qcs_embed as qcs
from qcs_embed import sparse
from qcs_embed.baselines.solvers import basis_pursuit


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


def _time(call: Callable[[Any], object], inputs: Iterable[Any], windows: int) -> float:
    """Nanoseconds a window."""
    return min(timeit.repeat(lambda: list(map(call, inputs)), number=1)) / windows * 1e9


def against_basis_pursuit() -> None:
    header(
        "N,M,K",
        "Recipe",
        "In batch: decoder, ns a window",
        "Basis pursuit",
        "Ratio",
        "Alone: decoder",
        "Basis pursuit",
        "Ratio",
    )
    for source in ("20,10,2", "60,30,6"):
        for recipe in ("paper", "default"):  # How well a network is trained does not change its time.
            model = qcs.load(
                trained(f"timed-{source}-{recipe}", "--sparse", source, "--recipe", recipe, "--effort", 0.01)[0]
            )
            front_end, rng = model.signal.front_end, np.random.default_rng(0)
            assert front_end and front_end.sparsity
            y = sparse.measure(rng, front_end, sparse.draw(rng, 20000, model.codec.channels_out, front_end.sparsity))
            decoder, packets, alone = (
                qcs.Decoder(model),
                list(qcs.encode(model, y)),
                list(qcs.encode(model, y[:200], max_delay=1)),
            )
            solve = partial(basis_pursuit, front_end.matrix, penalty=0.05)
            cells = []
            for ours, theirs in (
                (
                    _time(lambda pair: list(pair[0].decode_many(pair[1])), [(decoder, packets)], len(y)),
                    _time(solve, [y[:500]], 500),
                ),
                (_time(decoder.decode, alone, 200), _time(solve, y[:20, None], 20)),
            ):
                cells += [round(ours), round(theirs), round(theirs / ours)]
            row(source, recipe, *cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        commands(Path(sys.argv[1]), Path(folder))
    against_basis_pursuit()
