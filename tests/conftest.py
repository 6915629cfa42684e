import os
import shutil
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # as the command does; NumPy is not loaded yet


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which are not part of the project."""
    folder = os.environ.get("QCS_DATA")
    if not folder:
        pytest.skip("set QCS_DATA to the folder of real recordings")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def need():
    """need("cmake") gives the program's path. Without it the test skips, except in CI, where it fails."""

    def find(program):
        path = shutil.which(program) or shutil.which(program, path="/usr/sbin")
        if not path:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
        return path

    return find
