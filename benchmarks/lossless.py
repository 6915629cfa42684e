"""Exact and bounded coding of real recordings, through the command, beside FLAC, WavPack, pcodec and SZ3.

    python benchmarks/lossless.py DATA [CASE ...]

DATA holds the folders that docs/benchmarks.md describes. It needs the programs flac and wavpack, and the `benchmarks`
extra. Each case takes about half a minute.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pcodec
import pysz
from running import CACHE, cached, code, qcs_embed, trained
from tables import Row, publish

import qcs_embed as qcs
from qcs_embed import packetfile
from qcs_embed.host import native
from qcs_embed.verification.budgeting import cost_on_m4


class Case(NamedTuple):
    folder: str
    options: str
    bounds: tuple[int, ...] = (0,)


EXACT = "--lossless --packet 4096"
CASES = {
    "ecg": Case("ecg", EXACT),
    "ecg2": Case("ecg2", EXACT),
    "ppg": Case("ppg", EXACT),
    "imu": Case("imu", EXACT),
    "eeg64": Case("eeg64", EXACT),
    "emg": Case("emg", EXACT),
    "vibration": Case("vibration", EXACT),
    "mains": Case("mains", EXACT),
    "environment": Case("environment", EXACT),
    "air": Case("air", EXACT),
    "ecg2-150-cycles": Case("ecg2", f"{EXACT} --max-cycles 150"),
    "ecg2-80-cycles": Case("ecg2", f"{EXACT} --max-cycles 80"),
    "ecg-latency": Case("ecg", "--lossless --max-latency 0.25 --sample-rate 360"),
    "ecg-within-2": Case("ecg", "--max-error 2", (2,)),
    "ecg-within-8": Case("ecg", "--max-error 8", (8,)),
    "environment-within": Case("environment", "--max-error 10,50,20,20 --packet 51", (10, 50, 20, 20)),
}
OURS = {"Case": "", "Options": "", "Bits a sample": ".3f"}
COSTS = {
    "M4 cycles a sample": ",.0f",
    "Flash": ",",
    "RAM": ",",
    "Decoded, million a second": ".0f",
    "Training, s": ".0f",
}
TIMED_SAMPLES = 4_000_000


def files(data: Path, case: Case, part: str) -> list[Path]:
    if not (paths := sorted((data / case.folder).glob(f"*{part}.npy"))):
        raise SystemExit(f"{data / case.folder} holds no *{part}.npy. docs/benchmarks.md describes DATA.")
    return paths


def flac(x: np.ndarray) -> int:
    options = "-8 -e -p -l 32 --lax --no-padding --no-seektable --force-raw-format --endian=little --sign=signed"
    command = f"flac {options} --bps=16 --sample-rate=44100 --channels={x.shape[1]} -s -c -".split()
    return len(subprocess.run(command, input=x.astype("<i2").tobytes(), capture_output=True, check=True).stdout)


def wavpack(x: np.ndarray) -> int:
    with tempfile.TemporaryDirectory() as folder:
        raw, coded = Path(folder, "rows.raw"), Path(folder, "rows.wv")
        x.astype("<i2").tofile(raw)
        subprocess.run(
            ["wavpack", "-q", "-hh", "-x6", f"--raw-pcm=44100,16,{x.shape[1]}", raw, "-o", coded], check=True
        )
        return coded.stat().st_size


def by_pairs(coder: Callable[[np.ndarray], int]) -> Callable[[np.ndarray], int]:
    """The audio codecs predict one channel from another only in stereo."""
    return lambda x: sum(map(coder, np.split(x, range(2, x.shape[1], 2), axis=1)))


def pco(x: np.ndarray) -> int:
    config = pcodec.ChunkConfig(compression_level=12)
    return sum(len(pcodec.standalone.simple_compress(np.ascontiguousarray(column), config)) for column in x.T)


def sz3(x: np.ndarray, bounds: tuple[int, ...]) -> int:
    """Each channel alone, with the better of its two predictors."""

    def size(column: np.ndarray, bound: int, algorithm: int) -> int:
        config = pysz.szConfig()
        # Its output rounds to within the bound if it keeps under half a count more.
        config.errorBoundMode, config.absErrorBound = pysz.szErrorBoundMode.ABS, bound + 0.499
        config.cmprAlgo = algorithm
        return len(pysz.sz.compress(column.astype(np.float32), config)[0])

    algorithms = pysz.szAlgorithm.INTERP_LORENZO, pysz.szAlgorithm.LORENZO_REG
    return sum(min(size(column, bound, one) for one in algorithms) for column, bound in zip(x.T, bounds, strict=True))


def peers(case: Case, paths: list[Path]) -> dict[str, float]:
    """Bits a sample, on whole files."""
    coders = {"FLAC": by_pairs(flac), "WavPack": by_pairs(wavpack), "pcodec": pco}
    if any(case.bounds):
        coders = {"SZ3": lambda x: sz3(x, case.bounds)}

    def run() -> dict[str, float]:
        test = [x.reshape(len(x), -1) for x in map(np.load, paths)]
        return {name: 8 * sum(map(coder, test)) / sum(x.size for x in test) for name, coder in coders.items()}

    return cached(f"peers-{case.folder}-{max(case.bounds)}", [Path(__file__), *paths], run)


def decoding_speed(model: qcs.Model, packets: list[bytes], samples: int) -> float:
    """Million samples a second of CPU, at best, from Python."""
    seconds = []
    for _ in range(max(3, TIMED_SAMPLES // samples)):
        decoder, start = native.Decoder(model), time.process_time()
        for _batch in decoder.decode_many(packets):
            pass
        seconds.append(time.process_time() - start)
    return samples / min(seconds) / 1e6


def score(data: Path, name: str) -> Row:
    case, coded, decoded = CASES[name], CACHE / f"{name}.hex", CACHE / f"{name}.npy"
    path, training = trained(f"lossless-{name}", *files(data, case, "train"), *case.options.split())
    paths, model = files(data, case, "test"), qcs.load(path)
    qcs_embed("encode", path, *paths, "--out", coded)
    qcs_embed("decode", path, coded, "--out", decoded)
    test = np.concatenate([x.reshape(len(x), -1) for x in map(np.load, paths)])
    if not (np.abs(np.load(decoded).reshape(test.shape) - test) <= case.bounds).all():
        raise SystemExit(f"{name} broke its bound.")
    packets = [stored.packet for stored in packetfile.read(coded)]
    bits, others, cost = 8 * sum(map(len, packets)) / test.size, peers(case, paths), cost_on_m4(model, test)
    return others | {
        "Case": name,
        "Options": f"`{case.options}`",
        "Bits a sample": bits,
        "Codec": model.codec.describe(),
        "M4 cycles a sample": cost.cycles / model.codec.frame_in,
        "Flash": cost.flash,
        "RAM": cost.ram,
        "Decoded, million a second": decoding_speed(model, packets, test.size),
        "Training, s": training.cpu_seconds,
        "code": code(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    rows = [score(arguments.data, name) for name in arguments.cases]
    publish("lossless", OURS | dict.fromkeys(("FLAC", "WavPack", "pcodec", "SZ3"), ".3f"), rows, list(CASES))
    publish("lossless-costs", {"Case": "", "Codec": ""} | COSTS, rows, list(CASES))


if __name__ == "__main__":
    main()
