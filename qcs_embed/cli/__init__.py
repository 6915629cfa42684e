"""The command line. Each module adds its parsers, and imports what it needs only when it runs, so --help is instant."""

import argparse
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from qcs_embed.cli import coding, evaluating, example, exporting, flashing, inspecting, listening, sweeping
from qcs_embed.errors import CheckError, InputError
from qcs_embed.version import __version__

COMMANDS = (exporting, coding, evaluating, inspecting, sweeping, flashing, listening, example)
_TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory")  # in a RuntimeError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nSee {self.prog} --help.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="qcs-embed", description="Train a codec on a sensor recording, and get verified C for it.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        module.add_parsers(commands)
    return parser


def _fail(status: int, error: BaseException, message: object) -> int:
    message = re.sub(r"://\S*@", "://...@", str(message))  # argparse repeats a mistyped option, password and all
    print(f"error: {message}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    # Our matrices are small, and idle BLAS threads spin on a busy machine.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleaned up, as on Ctrl-C
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # On Windows, a pipe gets a code page that lacks Ω and μ.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        options = _parser().parse_args(arguments)
        return options.run(options) or 0
    except InputError as error:
        return _fail(2, error, error)
    except CheckError as error:
        return _fail(1, error, error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return 1
    except OSError as error:
        return _fail(2, error, f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except ModuleNotFoundError as error:
        return _fail(2, error, f"This needs {error.name}, which is not installed. Run `pip install .` in the clone.")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _TORCH_OUT_OF_MEMORY.search(str(error)):
            raise
        return _fail(1, error, "Out of memory. Give a shorter recording, or close other programs.")
    except KeyboardInterrupt as error:
        return _fail(130, error, "interrupted.")
