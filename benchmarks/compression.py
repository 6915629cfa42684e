"""Rate and error on real recordings, through the command, against the best simple codec at the same error.

    python benchmarks/compression.py DATA [CASE ...] [--jobs N] [--effort X]

DATA holds the folders that docs/benchmarks.md describes. Run the same command again to resume:
a case is trained again only if the code or the data have changed.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from running import PACKAGE, Run, cached, code, evaluated, trained
from tables import DOCS, Row, markdown, publish

import qcs_embed as qcs
from qcs_embed import measure
from qcs_embed.evaluation import baselines
from qcs_embed.model import Channel, Signal


class Case(NamedTuple):
    folder: str
    options: str
    link: str = ""  # options for both train and eval


ROOMY = "--packet 4096 --max-cycles 1000 --max-ram"
CASES = {
    "ecg2": Case("ecg2", "--nmse -20"),
    "ecg": Case("ecg", "--nmse -23"),
    "imu": Case("imu", "--nmse -20"),
    "emg": Case("emg", "--nmse -15"),
    "environment": Case("environment", "--nmse -30"),
    "air": Case("air", "--nmse -20"),
    "ppg-roomy": Case("ppg", f"--nmse -30 {ROOMY} 64000"),
    "eeg64-roomy": Case("eeg64", f"--nmse -20 {ROOMY} 128000"),
    "vibration-roomy": Case("vibration", f"--nmse -10 {ROOMY} 64000"),
    "mains-roomy": Case("mains", f"--nmse -50 {ROOMY} 64000"),
    "ppg": Case("ppg", "--nmse -30"),
    "eeg64": Case("eeg64", "--nmse -20"),
    "vibration": Case("vibration", "--nmse -10"),
    "mains": Case("mains", "--nmse -50"),
    "ecg-120-cycles": Case("ecg", "--nmse -23 --max-cycles 120"),
    "ecg2-120-cycles": Case("ecg2", "--nmse -20 --max-cycles 120"),
    "ecg-80-cycles": Case("ecg", "--nmse -23 --max-cycles 80"),
    "ecg2-light": Case("ecg2", "--nmse -20 --max-cycles 250 --max-flash 32000"),
    "ecg-ble": Case("ecg", "--nmse -23", link="--link ble-247 --sample-rate 360"),
    "ecg-fixed": Case("ecg", "--window 128 --bytes 8"),
}
COLUMNS = {
    "Case": "",
    "Options": "",
    "Codec": "",
    "NMSE, dB": ".2f",
    "Bits a sample": ".3f",
    "Best simple codec": "",
    "Ratio": ".2f",
    "M4 cycles a sample": ",.0f",
    "Flash": ",",
    "RAM": ",",
    "Training, s": ".0f",
    "Its CPU time": ".0f",
}
FITTED_EXCERPTS = 2  # the simple codecs are fitted on about a million samples


def files(data: Path, case: str, part: str) -> list[Path]:
    if not (paths := sorted((data / CASES[case].folder).glob(f"*{part}.npy"))):
        raise SystemExit(f"{data / CASES[case].folder} holds no *{part}.npy. docs/benchmarks.md describes DATA.")
    return paths


def segments(data: Path, case: str, part: str) -> list[np.ndarray]:
    return [x.reshape(len(x), -1) for x in map(np.load, files(data, case, part))]


def model_of(data: Path, case: str, effort: float = 1) -> tuple[Path, Run]:
    options = f"{CASES[case].options} {CASES[case].link} --effort {effort:g}".split()
    return trained(f"{case}-{effort:g}", *files(data, case, "train"), *options)


def plain_signal(train: list[np.ndarray]) -> Signal:
    """Each channel weighed by its plain deviation, so that the score does not depend on what training made of it."""
    deviations = np.concatenate(train).std(0)
    return Signal(tuple(Channel("", "", 1.0, 0.0, float(deviation or 1)) for deviation in deviations))


def nmse_db(signal: Signal, test: list[np.ndarray], result: dict[str, Any]) -> float:
    pairs = zip(result["channels"], signal.channels, strict=True)
    error = result["rows"] * sum((score["rms_error"] / channel.deviation) ** 2 for score, channel in pairs)
    return measure.decibels(error, measure.power(signal, test))


def simple_codecs(data: Path, case: str, nmse: float) -> dict[str, baselines.Curve]:
    """Kept apart from the models: only a change to the data or to the simple codecs runs them again."""
    near = baselines.Point(1, round(nmse))

    def run() -> dict[str, baselines.Curve]:
        train, test = segments(data, case, "train"), segments(data, case, "test")
        signal = plain_signal(train)
        return baselines.curves_in_full(signal, baselines.excerpt(signal, train, FITTED_EXCERPTS), test, near)

    inputs = code(PACKAGE / "evaluation" / "baselines"), *files(data, case, "train"), *files(data, case, "test")
    return cached(f"simple-{CASES[case].folder}{near.nmse_db}", inputs, run)


def score(data: Path, name: str, effort: float) -> Row:
    case, (model, training) = CASES[name], model_of(data, name, effort)
    result = evaluated(model, *files(data, name, "test"), *case.link.split())
    signal, test = plain_signal(segments(data, name, "train")), segments(data, name, "test")
    bits, nmse, cost = result["bits_per_sample"], nmse_db(signal, test, result), result["targets"]["cortex-m4"]
    best = baselines.matches(simple_codecs(data, name, nmse), bits, nmse)[0]
    assert best.bits_per_sample
    return {
        "Case": name,
        "Options": f"`{f'{case.options} {case.link}'.strip()}`",
        "Codec": result["codec"],
        "NMSE, dB": nmse,
        "Bits a sample": bits,
        "Best simple codec": f"{best.bits_per_sample:.3f}, {best.name}",
        "Ratio": best.bits_per_sample / bits,
        "M4 cycles a sample": cost["cycles"] / result["window_rows"] / len(signal.channels),
        "Flash": cost["flash"],
        "RAM": cost["ram"],
        "Training, s": training.seconds,
        "Its CPU time": training.cpu_seconds,
        "worst_segment": result["worst_segment"],
        "code": code(),
    }


def packet_sizes(data: Path) -> None:
    model, test = qcs.load(model_of(data, "ecg")[0]), segments(data, "ecg", "test")
    rates = {size: measure.round_trip(model, test, size).bits_per_sample for size in (244, 51, 20, 11)}
    columns = {"Packet, bytes": "d", "Bits a sample": ".3f", "Over those at 244": ".2f"}
    rows = [dict(zip(columns, (size, bits, bits / rates[244]), strict=True)) for size, bits in rates.items()]
    publish("packet-sizes", columns, rows)


def plot(data: Path, ecg: Row) -> None:
    bits, nmse = ecg["Bits a sample"], ecg["NMSE, dB"]
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(bits, nmse, "o", color="black", label="qcs_embed, in real packets")
    for name, curve in simple_codecs(data, "ecg", nmse).items():
        axes.plot(*np.transpose(curve), label=f"{name}, ideal code length")
    axes.set(title="ECG, 8 patients", xlabel="bits a sample", ylabel="NMSE, dB")
    axes.set(xlim=(0, 1.2), ylim=(nmse - 5, nmse + 4))
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small", loc="upper right")
    figure.savefig(DOCS / "ecg.png", dpi=100)


def main() -> int:
    """The exit status is 1 if a case failed. That does not stop the others."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--jobs", type=int, default=1, help="cases at once; each already uses several cores")
    parser.add_argument("--effort", type=float, default=1, help="only results at 1 are stored, and go into the docs")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    rows = {}
    with ProcessPoolExecutor(arguments.jobs) as pool:
        jobs = {pool.submit(score, arguments.data, case, arguments.effort): case for case in arguments.cases}
        for job in as_completed(jobs):
            if job.exception():
                print(f"{jobs[job]}: {job.exception()!r}", file=sys.stderr)
                continue
            rows[jobs[job]] = job.result()
            if arguments.effort == 1:
                publish("compression", COLUMNS, [job.result()], order=list(CASES))
            else:
                print(markdown(COLUMNS, [job.result()]), flush=True)
    if "ecg" in rows and arguments.effort == 1:
        packet_sizes(arguments.data)
        plot(arguments.data, rows["ecg"])
    return int(len(rows) < len(jobs))


if __name__ == "__main__":
    sys.exit(main())
