"""A wheel, built through the sdist, must carry the templates and the C."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_wheel_exports_outside_the_checkout_with_no_compiler_on_the_path(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "import qcs_embed; print(qcs_embed.__file__)").startswith(str(tmp_path))
    python(
        "-m", "qcs_embed", "export", ROOT / "tests/frozen/variable.qcs", "--board", "stm32f405", "--target", "cortex-m4"
    )
    assert json.loads((tmp_path / "qcs_export/report.json").read_text())["verified"]["windows"] > 0
    assert (tmp_path / "qcs_export/firmware/stm32f405.hex").exists()
