"""Work on (rows, channels) arrays that may be larger than memory."""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np

BLOCK_SAMPLES = 1 << 20


def blocks(values: np.ndarray) -> Iterator[slice]:
    """Row ranges small enough to copy."""
    step = BLOCK_SAMPLES // values.shape[1]
    return (slice(start, start + step) for start in range(0, len(values), step))


def pick(values: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """values[:, columns], without bringing a mapped file into memory."""
    step = columns[1] - columns[0] if len(columns) > 1 else 1
    if list(columns) == list(range(columns[0], columns[-1] + step, step)):
        return values[:, columns[0] :: step][:, : len(columns)]
    if not isinstance(values, np.memmap) or values.size <= BLOCK_SAMPLES:
        return values[:, columns]
    with tempfile.TemporaryFile() as scratch:
        for rows in blocks(values):
            scratch.write(values[rows, columns].tobytes())
        scratch.flush()
        return np.memmap(scratch, values.dtype, "r", shape=(len(values), len(columns)))


def finite_runs(values: np.ndarray) -> list[tuple[int, int]]:
    """(start, stop) of each run of rows in which every value is finite."""
    if values.dtype.kind != "f":
        return [(0, len(values))]
    edges: list[int] = []
    for rows in blocks(values):
        in_run = len(edges) % 2 == 1
        finite = np.isfinite(values[rows]).all(axis=1)
        edges += (rows.start + np.flatnonzero(np.diff(finite, prepend=in_run))).tolist()
    return list(zip(edges[::2], [*edges[1::2], len(values)], strict=False))
