"""Times one sweep twice: a point at a time on one core, and then with its default settings on two.

    python benchmarks/sweep_speed.py [--effort X] [RECORDING...]

It takes about four minutes, needs Linux to pin the cores, and means something only on a quiet machine.
With no recording it trains on a synthetic one. The exit status is 1 if two cores gain less than the bar.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BAR = 1.7
QUALITIES = ("-20", "-21", "-22", "-23")  # close together, so that the points take about as long as each other


def synthetic(path: Path) -> Path:
    rng, rows = np.random.default_rng(0), 100_000
    phase = np.cumsum(0.05 + 0.01 * np.sin(np.arange(rows) / 700))
    np.save(path, (3000 * np.sin(phase) ** 9 + rng.normal(0, 30, rows)).astype(np.int16))
    return path


def timed(arguments: list[str | Path], cores: list[int], work: Path) -> tuple[float, dict[str, bytes]]:
    """Seconds, and the models. Each run has a cache of its own, so that neither builds on the other's libraries."""
    command = [sys.executable, "-m", "qcs_embed", "sweep", *arguments, "--out", work / "models"]
    os.sched_setaffinity(0, cores)
    start = time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | {"QCS_CACHE": str(work / "cache")})
    return time.perf_counter() - start, {path.name: path.read_bytes() for path in work.glob("models/*.qcs")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path, nargs="*")
    parser.add_argument("--effort", default="0.1")
    options = parser.parse_args()
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        parser.error("this needs two cores")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        recordings = options.recordings or [synthetic(work / "signal.npy")]
        arguments = [*recordings, "--effort", options.effort, "--nmse", *QUALITIES]
        # Two cores go first: whatever the first run leaves warm then counts against the gain.
        two, parallel_models = timed(arguments, cores[:2], work / "two")
        one, serial_models = timed(arguments, cores[:1], work / "one")
    same = parallel_models == serial_models
    print(f"One core {one:.1f} s, two cores {two:.1f} s: {one / two:.2f} times faster (the bar is {BAR}).")
    print("The models are the same bytes." if same else "THE MODELS DIFFER.")
    return int(one / two < BAR or not same)


if __name__ == "__main__":
    sys.exit(main())
