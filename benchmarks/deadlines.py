"""Bits under a deadline on a link that loses nothing, against simple codecs that meet it too.

    python benchmarks/deadlines.py DATA [CASE ...] [--effort X]

A simple codec pays two bytes a packet, and fills its last byte. It may lean on earlier packets, as ours do.
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from compression import FITTED_EXCERPTS, plain_signal
from running import trained
from tables import Row, publish

import qcs_embed as qcs
from qcs_embed import measure
from qcs_embed.evaluation import baselines

PEER_HEADER_BITS, FILLING_BITS, RICE_PARAMETER_BITS = 16, 3.5, 4


class Case(NamedTuple):
    folder: str
    rate: float  # Hz
    seconds: float
    options: str
    packet: int = 244
    bounds: tuple[int, ...] = ()  # where the error is set by them


CASES = {
    "ecg2": Case("ecg2", 360, 1, "--nmse -20"),
    "ecg2-20-bytes": Case("ecg2", 360, 1, "--nmse -20", 20),
    "ecg2-within-10": Case("ecg2", 360, 1, "--max-error 10", bounds=(10, 10)),
    "ppg": Case("ppg", 125, 1, "--nmse -30"),
    "imu-0.5s": Case("imu", 104.2, 0.5, "--nmse -20"),
    "room": Case("environment", 1 / 60, 900, "--max-error 10,50,10,20 --link eu868-dr0", 51, (10, 50, 10, 20)),
    "ecg": Case("ecg", 360, 1, "--nmse -23"),
    "imu": Case("imu", 104.2, 1, "--nmse -20"),
    "emg": Case("emg", 200, 1, "--nmse -15"),
    "eeg64": Case("eeg64", 160, 1, "--nmse -20"),
    "vibration": Case("vibration", 12900, 1, "--nmse -10"),
    "mains": Case("mains", 400, 1, "--nmse -50"),
    "environment": Case("environment", 1 / 60, 900, "--nmse -30"),
    "air": Case("air", 1 / 3600, 21600, "--nmse -20"),
}
COLUMNS = {"Case": "", "Options": "", "Deadline, s": ",g", "Effort": "g", "Codec": "", "NMSE, dB": ".1f"}
COLUMNS |= {"Bits a sample": ".3f", "Bytes a packet": ".1f", "Delta and Rice": ".2f"}
COLUMNS |= {"Best simple codec": "", "Ratio": ".2f"}


def with_packets(bits: float, samples: int, packet: int) -> float:
    """Bits a sample, for a peer that sends so many samples within each deadline."""
    packets = math.ceil(bits * samples / (8 * packet - PEER_HEADER_BITS))
    return bits + (packets * PEER_HEADER_BITS + FILLING_BITS) / samples


def delta_and_rice(test: list[np.ndarray], steps: np.ndarray, rows: int, packet: int) -> float:
    """Rounded to the steps. Each channel has the best Rice parameter for each deadline's rows."""
    changes = [np.diff(np.rint(x / steps).astype(np.int64), axis=0) for x in test]
    blocks = np.concatenate([x[: len(x) // rows * rows].reshape(-1, rows, x.shape[1]) for x in changes])
    folded = np.where(blocks < 0, -2 * blocks - 1, 2 * blocks)
    lengths = np.min([((folded >> k) + 1 + k).sum(1) for k in range(1 << RICE_PARAMETER_BITS)], 0)
    return with_packets((lengths.mean() + RICE_PARAMETER_BITS) / rows, blocks[0].size, packet)


def score(data: Path, name: str, effort: float) -> Row:
    case = CASES[name]
    paths = {part: sorted((data / case.folder).glob(f"*{part}.npy")) for part in ("train", "test")}
    train, test = ([x.reshape(len(x), -1) for x in map(np.load, some)] for some in paths.values())
    options = (
        f"{case.options} --sample-rate {case.rate!r} --max-latency {case.seconds} --packet-loss 0 --effort {effort}"
    )
    stem = f"deadline-{name.removesuffix('-20-bytes')}-{effort:g}"  # a model serves any packet size
    model = qcs.load(trained(stem, *paths["train"], *options.split())[0])
    trip, signal, rows = (
        measure.round_trip(model, test, case.packet),
        plain_signal(train),
        int(case.rate * case.seconds),
    )

    deviations = np.array([channel.deviation for channel in signal.channels])
    error = sum(np.square((x - trip.decoded(n)) / deviations).sum() for n, x in enumerate(test))
    samples, nmse = sum(x.size for x in test), measure.decibels(error, measure.power(signal, test))
    steps = 2 * np.array(case.bounds) + 1 if case.bounds else deviations * math.sqrt(12 * error / samples)
    peers = {"delta and Rice": delta_and_rice(test, np.maximum(steps, 1), rows, case.packet)}
    if not case.bounds:  # the others promise none
        near, fit = baselines.Point(trip.bits_per_sample, nmse), baselines.excerpt(signal, train, FITTED_EXCERPTS)
        for match in baselines.matches(baselines.curves_in_full(signal, fit, test, near, rows), *near):
            if match.bits_per_sample:
                peers[match.name] = with_packets(match.bits_per_sample, rows * len(deviations), case.packet)
    best = min(peers, key=peers.__getitem__)
    cells = (
        name,
        f"`{case.options}`",
        case.seconds,
        effort,
        model.codec.describe(),
        nmse,
        trip.bits_per_sample,
        trip.bytes / trip.packets,
    )
    peer = peers["delta and Rice"], f"{peers[best]:.3f}, {best}", peers[best] / trip.bits_per_sample
    return dict(zip(COLUMNS, (*cells, *peer), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--effort", type=float, default=1, help="of training")
    arguments = parser.parse_args()
    for case in arguments.cases:
        publish("deadlines", COLUMNS, [score(arguments.data, case, arguments.effort)], order=list(CASES))


if __name__ == "__main__":
    main()
