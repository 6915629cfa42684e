"""The outside programs that program or emulate a board."""

import shutil
import sysconfig
from pathlib import Path

from qcs_embed.errors import CheckError, InputError

_INSTALL = {
    "pyocd": "Install it with: pip install pyocd",
    "openocd": "Install OpenOCD (Debian: openocd).",
    "qemu-system-arm": "Install QEMU (Debian: qemu-system-arm).",
    "qemu-system-riscv32": "Install QEMU (Debian: qemu-system-misc).",
    "renode": "Install Renode 1.16 (conda-forge: renode-cli).",
}


def installed(tool: str) -> str:
    """Its path. Also looks where pip puts programs, since that folder need not be on the PATH."""
    path = shutil.which(tool) or shutil.which(tool, path=sysconfig.get_path("scripts"))
    if not path:
        raise InputError(f"{tool} is not installed.\n{_INSTALL[tool]}")
    return str(Path(path).absolute())


def failure(tool: str, output: str) -> CheckError:
    lines = output.strip().splitlines() or ["it printed nothing"]
    return CheckError(f"{tool} failed: {next((line for line in lines if 'error' in line.lower()), lines[-1])}")
