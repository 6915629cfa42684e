"""Rate, error and rare events on real recordings, through the command. Resumable; about 35 minutes on one core.

    python benchmarks/compression.py DATA [CASE ...]

DATA holds ecg/, imu/, vibration/ and environment/, as docs/benchmarks.md describes.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from running import DOCS, evaluated, header, row, trained

import qcs_embed as qcs
from qcs_embed.evaluation import baselines
from qcs_embed.host import measure
from qcs_embed.verification import budgeting

SEEN, UNSEEN = ("100", "101", "103", "105", "115"), ("117", "119", "213")
CASES = {
    "ecg-23": ("ecg", "--nmse -23"),
    "ecg-30": ("ecg", "--nmse -30"),
    "ecg-unseen": ("ecg", "--nmse -23"),
    "ecg-250-cycles": ("ecg", "--nmse -23 --max-cycles 250"),
    "ecg-160-cycles": ("ecg", "--nmse -23 --max-cycles 160"),
    "ecg-100-cycles": ("ecg", "--nmse -18 --max-cycles 100"),
    "ecg-fixed": ("ecg", "--window 128 --bytes 8"),
    "imu": ("imu", "--nmse -20"),
    "vibration": ("vibration", "--nmse -10"),
    "environment": ("environment", "--nmse -30"),
}


def files(data: Path, case: str, part: str) -> list[Path]:
    paths = sorted((data / CASES[case][0]).glob(f"*{part}.npy"))
    patients = SEEN if part == "train" else UNSEEN
    return [path for path in paths if case != "ecg-unseen" or path.name.startswith(patients)]


class Scored(NamedTuple):
    model: qcs.Model
    point: tuple[float, float]  # bits a sample, NMSE
    curves: dict[str, list[tuple[float, float]]]


def score(data: Path, case: str) -> Scored:
    train, test = files(data, case, "train"), files(data, case, "test")
    path, seconds = trained(case, *train, *CASES[case][1].split())
    model, result, recording = qcs.load(path), evaluated(path, *test), qcs.read(test)
    nmse, bits = result["nmse_db"], result["bits_per_sample"]
    curves = baselines.curves_in_full(model.signal, qcs.read(train).segments, recording.segments)
    matches = {match.name: match.bits_per_sample for match in baselines.matches(curves, bits, nmse)}
    name, best = next(iter(matches.items()))
    cost = budgeting.cost_on_m4(model, recording.segments[0])
    assert model.figures and best
    ours = f"{model.figures.nmse_db:.2f}", f"{model.figures.lowering_loss_db:.2f}", f"{nmse:.2f}", f"{bits:.3f}"
    theirs = f"{best:.3f} {name}", f"{best / bits:.2f}", f"{(matches['wavelet-128'] or np.nan) / bits:.2f}"
    row(case, *ours, *theirs, round(cost.cycles / model.codec.frame_in), cost.flash, cost.ram, round(seconds))
    return Scored(model, (bits, nmse), curves)


def plot(cases: list[Scored]) -> None:
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(*np.transpose([case.point for case in cases]), "o-", color="black", label="qcs_embed, in real packets")
    for name in ("wavelet-1024", "wavelet-128", "klt-256", "delta"):
        axes.plot(*np.transpose(cases[0].curves[name]), label=f"{name}, ideal code length")
    axes.set(title="ECG, 8 patients", xlabel="bits a sample", ylabel="NMSE, dB", xlim=(0, 1.4), ylim=(-33, -17))
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    figure.savefig(DOCS / "ecg.png", dpi=100)


def packet_sizes(data: Path, model: qcs.Model) -> None:
    header("Packet, bytes", "Bits a sample", "Over those at 244")
    test = qcs.read(files(data, "ecg-23", "test")).segments
    rates = {size: measure.round_trip(model, test, size).bits_per_sample for size in (244, 51, 20, 11)}
    for size, bits in rates.items():
        row(size, f"{bits:.3f}", f"{bits / rates[244]:.2f}")


def block_errors(model: qcs.Model, x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The largest error, and for each block of 128 its squared error and whether it is flagged."""
    x = np.round(x[: len(x) // 128 * 128])
    received = qcs.decode(model, qcs.encode(model, x))
    error = (received.values[:, 0] - x).reshape(-1, 128)
    return np.abs(error).max(), np.square(error).sum(1), received.marks.reshape(-1, 128).any(1)


def rare_events(data: Path, case: str, model: qcs.Model) -> None:
    ordinary = [np.load(path).astype(float) for path in files(data, case, "test")]
    x, time = ordinary[0], np.arange(len(ordinary[0]))
    events = {
        "ten times the gain": (x - x.mean()) * 10 + x.mean(),
        "steps": x + 800 * (time // 5000 % 2),
        "rails": np.choose(time // 3000 % 4, [x, 32767, x, -32768]),
        "lone spikes": x + 700 * (time % 1777 == 0),
        "mains hum": x + 40 * np.sin(2 * np.pi * time / 6),
        "white noise": np.random.default_rng(0).normal(x.mean(), 100, len(x)),
        "vibration": np.load(data / "vibration/test.npy"),
    }
    if case == "vibration":
        events = {"broken tooth": np.load(data / "vibration/test_fault.npy")}
    usual = np.quantile(np.concatenate([block_errors(model, x)[1] for x in ordinary]), 0.99)
    assert model.max_errors
    for name, parts in {"ordinary": ordinary, **{name: [x] for name, x in events.items()}}.items():
        largest, energy, flagged = (
            np.hstack(column) for column in zip(*(block_errors(model, x) for x in parts), strict=True)
        )
        worst = f"{energy[~flagged].max() / usual:.2f}" if not flagged.all() else "-"
        row(case, name, f"{largest.max():.0f}", model.max_errors[0], worst, f"{flagged.mean():.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    arguments = parser.parse_args()
    figures = "Validation dB", "Lowering loss", "Test dB", "Bits a sample", "Best simple codec", "Ratio"
    header("Case", *figures, "To wavelet-128", "M4 cycles a sample", "Flash", "RAM", "Training CPU s")
    scored = {case: score(arguments.data, case) for case in arguments.cases}
    if {"ecg-23", "ecg-30"} <= set(scored):
        plot([scored["ecg-23"], scored["ecg-30"]])
    if "ecg-23" in scored:
        packet_sizes(arguments.data, scored["ecg-23"].model)
    header("Model", "Input", "Largest error", "Stated bound", "Worst unflagged block / ordinary p99", "Flagged")
    for case in ("ecg-23", "ecg-fixed", "vibration"):
        if case in scored:
            rare_events(arguments.data, case, scored[case].model)
