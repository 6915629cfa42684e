"""Running the installed command, and keeping what is slow until its code or its data change."""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import qcs_embed as installed
from qcs_embed.codegen.generator import FIRMWARE, TEMPLATES
from qcs_embed.support.files import replacing

CACHE = Path(__file__).parent / "cache"
PACKAGE = Path(installed.__file__).parent
COMMAND = (sys.executable, "-m", "qcs_embed")


class Run(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory


def qcs_embed(*arguments: object) -> Run:
    start, one_thread = time.perf_counter(), os.environ | {"OMP_NUM_THREADS": "1"}
    log = CACHE / f"log-{os.getpid()}.txt"
    CACHE.mkdir(exist_ok=True)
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


def fingerprint(inputs: Iterable[object]) -> str:
    """A path counts by the bytes of its file, and anything else by its text."""
    whole = hashlib.sha256()
    for item in inputs:
        whole.update(hashlib.sha256(item.read_bytes() if isinstance(item, Path) else str(item).encode()).digest())
    return whole.hexdigest()[:12]


@cache
def code(*folders: Path) -> str:
    """The fingerprint of the product's Python, C and templates, or of some folders of them."""
    paths = (path for folder in folders or (PACKAGE, FIRMWARE, TEMPLATES) for path in folder.rglob("*"))
    return fingerprint(sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts))


def cached(name: str, inputs: Iterable[object], compute: Callable[[], Any]) -> Any:
    """What `compute` gives, as JSON would hold it. Name `code()` among the inputs if the result depends on it."""
    note, key = CACHE / f"{name}.json", fingerprint(inputs)
    if not note.exists() or json.loads(note.read_text())["key"] != key:
        CACHE.mkdir(exist_ok=True)
        note.unlink(missing_ok=True)  # if compute() stops half way, the files that it left belong to no key
        text = json.dumps({"key": key, "result": compute()})
        with replacing(note) as file:
            file.write(text.encode())
    return json.loads(note.read_text())["result"]


def trained(name: str, *arguments: object) -> tuple[Path, Run]:
    """The model, and the run that trained it. Give the recordings as paths."""
    model = CACHE / f"{name}.qcs"
    return model, Run(*cached(name, [code(), *arguments], lambda: qcs_embed("train", *arguments, "--out", model)))


def evaluated(model: Path, *arguments: object) -> dict[str, Any]:
    """What `eval --json` prints. The page, which brings the Cortex-M4's costs with it, lies beside the model."""

    def evaluate() -> Any:
        return json.loads(qcs_embed("eval", model, *arguments, "--json", "--html", model.with_suffix(".html")).output)

    return cached(f"{model.stem}-eval", [code(), model, *arguments], evaluate)
