"""The manual's examples, run as they are written, but with little training."""

import re
import subprocess
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from commands import heartbeat, succeed
from pages import ROOT, blocks, commands

import qcs_embed
from qcs_embed.cli import _parser

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EFFORT = 0.02
SOURCES = [path for top in ("qcs_embed", "firmware", "templates") for path in (ROOT / top).rglob("*")]
SOURCES += ROOT.glob("benchmarks/*.py")
FILE_NAME = r"(?<![\w./{}*-])((?:[a-z_]+/)*(?:qcs_[a-z0-9_]+\.h|[a-z][a-z0-9_-]*\.(?:py|md)))\b"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for seed, name in enumerate(["ecg", "other", "test"]):
        pd.DataFrame({"lead": heartbeat(2000, seed)}).to_csv(folder / f"{name}.csv", index=False)
    return folder


def test_the_examples_run_from_csv_to_an_emulated_board(folder, monkeypatch, need):
    monkeypatch.chdir(folder)
    lines = [line for block in blocks("docs/recording.md", "sh") for line in commands(block)]
    for line in dict.fromkeys(map(tuple, lines)):
        succeed(*line, *["--effort", EFFORT] * (line[0] == "export"))
    assert len(pd.read_csv("decoded.csv")) == 2000

    for number, code in enumerate(blocks("docs/c-api.md", "c")):
        Path(f"{number}.c").write_text(code)
        subprocess.run(
            [need("gcc"), "-Wall", "-Werror", "-c", "-Iecg/encoder", "-Iecg/decoder", f"{number}.c"], check=True
        )
    assert number >= 1

    need("qemu-system-arm")
    export, flash = commands(blocks("docs/boards.md", "sh")[0])
    succeed(*export, "--effort", EFFORT)
    succeed(*flash)


def test_the_readme_works_with_no_file_of_ones_own(tmp_path, monkeypatch, need):
    monkeypatch.chdir(tmp_path)
    example, export = commands(blocks("README.md", "sh")[0])
    succeed(*example)
    summary = succeed(*export, "--effort", 0.3).out  # with less, the look back may lose a weak tone, and not be taken
    for line in blocks("README.md", "text")[0].splitlines():
        assert line.split()[0] in summary
    Path("main.c").write_text(*blocks("README.md", "c"))
    subprocess.run([need("gcc"), "-Wall", "-Werror", "-c", "-Iecg/encoder", "main.c"], check=True)


def test_the_python_examples_run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(qcs_embed, "TrainOptions", partial(qcs_embed.TrainOptions, effort=EFFORT))
    names = {}
    for code in blocks("docs/python.md", "python"):
        exec(code, names)
    assert names["received"].values.shape == (2000, 1)
    assert names["result"].nmse_db < -15


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    text = page.read_text("utf-8")
    for line in commands(text):
        assert _parser().parse_args(line).run
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_files_that_comments_and_pages_name_exist():
    paths = [*SOURCES, *PAGES, *ROOT.glob("tests/**/*.py")]
    existing = "\n".join(path.as_posix().removesuffix(".j2") for path in paths) + "\n"
    texts = [path for path in [*SOURCES, *PAGES] if path.suffix in {".py", ".h", ".c", ".j2", ".md"}]
    named = {(path.name, name) for path in texts for name in re.findall(FILE_NAME, path.read_text("utf-8"))}
    assert not {(source, name) for source, name in named if f"/{name}\n" not in existing}
