"""What the benchmarks that go through the installed command share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"
COMMAND = (sys.executable, "-m", "qcs_embed")


class Run(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory


def qcs_embed(*arguments: object) -> Run:
    start, one_thread = time.perf_counter(), os.environ | {"OMP_NUM_THREADS": "1"}
    log = RESULTS / f"log-{os.getpid()}.txt"
    RESULTS.mkdir(exist_ok=True)
    with log.open("a") as errors:
        process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=errors, text=True, env=one_thread
        )
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"qcs-embed {arguments[0]} failed. See {log}.")
    return Run(output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def trained(name: str, *arguments: object) -> tuple[Path, float]:
    """The model and its training time in CPU seconds. One that an earlier run finished is not trained again."""
    model, note = RESULTS / f"{name}.qcs", RESULTS / f"{name}.json"
    words = list(map(str, arguments))
    if not note.exists() or json.loads(note.read_text())["arguments"] != words:
        run = qcs_embed("train", *arguments, "--out", model)
        note.write_text(json.dumps({"arguments": words, "cpu_seconds": run.cpu_seconds}))
    return model, json.loads(note.read_text())["cpu_seconds"]


def evaluated(model: Path, *arguments: object) -> dict[str, Any]:
    return json.loads(qcs_embed("eval", model, *arguments, "--json").output)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")
