"""The paper's source, and compressive front ends in general."""

import numpy as np

from qcs_embed.model import FrontEnd

PAPER_NOISE = 0.01


def dct_matrix(length: int, measurements: int) -> np.ndarray:
    """The first rows of the orthonormal DCT-II, with columns scaled to unit norm."""
    rows = np.cos(np.pi * np.outer(np.arange(measurements), np.arange(length) + 0.5) / length)
    rows[0] /= np.sqrt(2)
    return rows / np.linalg.norm(rows, axis=0)


def draw(rng: np.random.Generator, count: int, length: int, sparsity: int) -> np.ndarray:
    """(count, length) vectors with uniform supports and standard normal non-zeros."""
    x = np.zeros((count, length))
    support = rng.random((count, length)).argpartition(sparsity - 1, 1)[:, :sparsity]
    np.put_along_axis(x, support, rng.normal(size=support.shape), 1)
    return x


def measure(rng: np.random.Generator, front_end: FrontEnd, x: np.ndarray) -> np.ndarray:
    """y = Φx + n, for each row of x."""
    return x @ front_end.matrix.T + rng.normal(0, front_end.noise, (len(x), len(front_end.matrix)))
