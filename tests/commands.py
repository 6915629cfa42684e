"""Running the command line in this process, which spares each test the start of Python and torch."""

import contextlib
import io
from typing import NamedTuple

import numpy as np

from qcs_embed.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(list(map(str, arguments)))
    return Result(status, out.getvalue(), err.getvalue())


def succeed(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.err
    return result


def refusal(*arguments):
    """The error of a command that must refuse its input, in a line or two."""
    result = run(*arguments)
    assert result.status == 2, result.err
    message = result.err[result.err.index("error: ") :]
    assert message.count("\n") <= 2
    return message


def heartbeat(rows, seed=0):
    """Sharp beats on a slow wander, in 11-bit counts."""
    rng, time = np.random.default_rng(seed), np.arange(rows)
    beats = np.zeros(rows)
    places = np.cumsum(rng.integers(90, 130, rows // 90))
    beats[places[places < rows]] = 1
    shape = 400 * np.exp(-np.square(np.arange(-12, 13) / 3.5))
    return np.round(1000 + np.convolve(beats, shape, "same") + 80 * np.sin(time / 150) + rng.normal(0, 2, rows))
