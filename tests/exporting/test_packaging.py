"""The two installs, built from a clone as Git makes it on Windows: with no symbolic links, and with CRLF."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import models
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from packaging.requirements import Requirement

import qcs_embed
from qcs_embed import framing, modelfile, packetfile
from qcs_embed.codegen import generator

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
MODEL = modelfile.load(ROOT / "tests/frozen/variable.qcs")
PIP_MEGABYTES = 26  # pip and setuptools, which a new environment has


def requirements(project):
    return tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]


def install(project, folder, *options):
    command = [sys.executable, "-m", "build", "--no-isolation", *options, "--outdir", folder, project]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return os.environ | {"PYTHONPATH": str(folder / "site"), "PATH": "", "QCS_CACHE": str(folder / "cache")}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    def as_on_windows(source, target):
        assert not Path(source).is_symlink()
        Path(target).write_text(Path(source).read_text("utf-8"), "utf-8", newline="\r\n")

    clone = tmp_path_factory.mktemp("clone")
    for name in ("qcs_embed", "templates", "firmware", "gateway"):
        assert not any(path.is_symlink() for path in (ROOT / name).iterdir())
        shutil.copytree(ROOT / name, clone / name, False, shutil.ignore_patterns("__pycache__"), as_on_windows)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        as_on_windows(ROOT / name, clone / name)
    return clone


@pytest.fixture(scope="module")
def export(clone, tmp_path_factory):
    """By the full wheel, built through the sdist, outside the clone and with no compiler on the path."""
    folder = tmp_path_factory.mktemp("full")
    environment = install(clone, folder)

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=environment, text=True)

    assert python("-c", "import qcs_embed; print(qcs_embed.__file__)").startswith(str(folder))
    options = "--board", "stm32f405", "--target", "cortex-m4", "--sample-rate", "100"
    python("-m", "qcs_embed", "export", ROOT / "tests/frozen/variable.qcs", *options)
    return folder / "qcs_export"


def test_the_wheel_exports_the_same_sources(export):
    assert json.loads((export / "report.json").read_text())["verified"]["mismatches"] == 0
    assert (export / "firmware/stm32f405.hex").exists()
    assert (export / "decoder/js/viewer.html").exists()
    for path, text in generator.sources(modelfile.load(export / "model.qcs")).items():
        assert (export / path).read_bytes() == text.encode()


def needed_by(texts):
    for requirement in map(Requirement, texts):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            distribution = metadata.distribution(requirement.name)
            yield distribution
            yield from needed_by(distribution.requires or [])


@pytest.fixture(scope="module")
def light(clone, tmp_path_factory):
    """Starts the command with only the gateway's wheel and its dependencies in sight."""
    folder = tmp_path_factory.mktemp("light")
    environment = install(clone / "gateway", folder, "--wheel")
    for distribution in needed_by(requirements(clone / "gateway")):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (folder / "site" / name).exists():
                (folder / "site" / name).symlink_to(distribution.locate_file(name))

    def start(*arguments):
        command = [sys.executable, "-S", "-m", "qcs_embed", *map(str, arguments)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=folder, env=environment, text=True, stdout=pipe, stderr=pipe)

    return start, folder / "site"


def test_the_gateways_install_is_small_and_a_part_of_the_full_one(light):
    files = [Path(folder, name) for folder, _, names in os.walk(light[1], followlinks=True) for name in names]
    assert sum(path.stat().st_size for path in files) / 1e6 + PIP_MEGABYTES < 120
    assert set(requirements(ROOT / "gateway")) < set(requirements(ROOT))


@pytest.fixture
def packets():
    return list(qcs_embed.encode(MODEL, models.signal(MODEL, 300)))


def test_the_gateways_install_decodes_from_a_folder(light, export, packets, tmp_path):
    packetfile.write(packets, tmp_path / "p.txt")

    def finish(*arguments):
        process = light[0](*arguments)
        return process.communicate(timeout=100)[1], process.returncode

    for suffix in ("npy", "edf", "wav"):
        errors, status = finish("decode", export, tmp_path / "p.txt", "--out", tmp_path / f"rows.{suffix}")
        assert status == 0, errors
    assert_array_equal(np.load(tmp_path / "rows.npy"), qcs_embed.decode(MODEL, packets).values)
    errors, status = finish("decode", export / "model.qcs", tmp_path / "p.txt", "--out", tmp_path / "rows.csv")
    assert (status, "give the export's folder" in errors) == (2, True)
    errors, status = finish("export")
    assert (status, "pip install ." in errors) == (2, True)


def test_the_gateways_install_listens_with_a_folder(light, export, packets):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(100)
        with light[0]("listen", export, "--serial", f"socket://127.0.0.1:{server.getsockname()[1]}") as process:
            try:
                with server.accept()[0] as line:
                    line.recv(64)  # its request for a report, after which nothing that arrives is thrown away
                    line.sendall(b"".join(framing.frame(framing.Kind.PACKET, packet) for packet in packets))
                    records = [json.loads(process.stdout.readline()) for _ in packets]
            finally:
                process.send_signal(signal.SIGINT)
    values = [value for record in records for value in record.get("values", {}).get("ch1", [])]
    assert_array_equal(values, qcs_embed.decode(MODEL, packets).values[:, 0])
