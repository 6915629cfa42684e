"""Orthogonal least squares with look-ahead, in integers. Twin of qcs_pursuit.h and qcs_scatter.h.

Plain greedy pursuit fails on a coherent Φ: close spikes move the peak of Φᵀy to a neighbouring column. So each
choice tries the peak's neighbours and completes each greedily, and later rounds drop some atoms and search again.
"""

from dataclasses import dataclass

import numpy as np

from qcs_embed import limits
from qcs_embed.codec.arithmetic import apply
from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.network.networks import Networks

SMALLEST_NORM = 64  # keeps 1/sqrt(norm) within 17 bits
MOST_CANDIDATES, MOST_ROUNDS = 8, 1024  # so that a window's time stays bounded


class Pursuit(Networks, tag="pursuit", frozen=True):
    """EncNet gives Φᵀy, and a search finds the few columns of Φ that explain y: their amplitudes, then positions."""

    atoms: int
    gram: np.ndarray  # (N, N) int16: ΦᵀΦ, where 16384 is 1
    neighbours: np.ndarray  # (N, candidates) int16: the columns most like each column
    schedule: np.ndarray  # int32 masks: which of the best atoms so far each round keeps
    tolerance: int  # the unexplained energy at which the search stops

    @property
    def latents(self) -> int:
        return 2 * self.atoms

    def describe(self) -> str:
        return f"pursuit of {self.atoms}"

    def latents_of(self, spans: np.ndarray) -> np.ndarray:
        return pursue(self, spans, apply(self.encoder, spans))

    def decoder_input(self, code_words: np.ndarray) -> np.ndarray:
        return scatter(code_words, self.decoder.inputs)

    def check_latents(self, span: int, lowest: np.ndarray, highest: np.ndarray) -> None:
        length = self.decoder.inputs
        need(span == 1 and length == self.encoder.outputs and length <= limits.MAX_SPARSE_LENGTH, "pursuit")
        need(self.atoms <= limits.MAX_ATOMS and 0 <= self.tolerance < 2**31, "pursuit")
        need(lowest[self.atoms :].min() >= 0 and highest[self.atoms :].max() < length, "positions")
        need_array(self.gram, "int16", (length, length), "Gram matrix")
        candidates = min(self.neighbours.size // length, MOST_CANDIDATES)
        need_array(self.neighbours, "int16", (length, candidates), "neighbours", 0, length - 1)
        need_array(self.schedule, "int32", (min(self.schedule.size, MOST_ROUNDS),), "schedule", 0, 2**self.atoms - 2)
        need(self.schedule[0] == 0, "schedule")


def _times(a: np.ndarray, b: np.ndarray, shift: int) -> np.ndarray:
    return (a * b + (1 << shift >> 1)) >> shift


def _clip(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -32768, 32767)


@dataclass(frozen=True)
class _Fit:
    """Gram-Schmidt on the atoms chosen so far, for many windows at once. Lists have one entry an atom."""

    gram: np.ndarray
    correlation: np.ndarray  # (windows, N): of each column with the residual
    norm: np.ndarray  # (windows, N): what is left of each column's squared length
    atoms: tuple[np.ndarray, ...] = ()
    rows: tuple[np.ndarray, ...] = ()
    inverses: tuple[np.ndarray, ...] = ()
    weights: tuple[np.ndarray, ...] = ()

    def peak(self) -> np.ndarray:
        # Unequal ratios differ by at least one part in 2**45, so float64 orders them exactly.
        return (self.correlation**2 / self.norm).argmax(1)

    def extend(self, atom: np.ndarray) -> "_Fit":
        at = np.arange(len(atom)), atom
        inverse = (1 << 26) // np.sqrt(self.norm[at] << 14).astype(np.int64)
        weight = _clip(_times(self.correlation[at], inverse, 12))
        rest = self.gram[atom] - sum(_times(row, row[at][:, None], 14) for row in self.rows)
        row = _clip(_times(_clip(rest), inverse[:, None], 12))
        return _Fit(
            self.gram,
            _clip(self.correlation - _times(row, weight[:, None], 14)),
            np.maximum(self.norm - _times(row, row, 14), SMALLEST_NORM),
            (*self.atoms, atom),
            (*self.rows, row),
            (*self.inverses, inverse),
            (*self.weights, weight),
        )

    def amplitudes(self) -> np.ndarray:
        found = np.zeros((len(self.atoms), len(self.norm)), np.int64)
        windows = np.arange(len(self.norm))
        for level, row in reversed(list(enumerate(self.rows))):
            later = sum(_times(row[windows, self.atoms[n]], found[n], 14) for n in range(level + 1, len(found)))
            found[level] = _clip(_times(_clip(self.weights[level] - later), self.inverses[level], 12))
        return found.T


def _fit(pursuit: Pursuit, correlation: np.ndarray, atoms: np.ndarray) -> _Fit:
    gram = pursuit.gram.astype(np.int64)
    norm = np.broadcast_to(np.maximum(gram.diagonal(), SMALLEST_NORM), correlation.shape)
    fit = _Fit(gram, correlation.astype(np.int64), norm)
    for atom in atoms.T:
        fit = fit.extend(atom)
    return fit


def pursue(pursuit: Pursuit, y: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """(windows, M) and (windows, N) int16 to (windows, 2K): amplitudes, then positions."""
    energy = (y.astype(np.int64) ** 2).sum(1)
    enough = energy - (energy >> 11) - pursuit.tolerance
    best, explained = np.zeros((len(y), pursuit.atoms), np.int64), np.full(len(y), -(2**62))
    for mask in pursuit.schedule:
        active = np.flatnonzero(explained < enough)
        if not len(active):
            break
        kept = [slot for slot in range(pursuit.atoms) if mask >> slot & 1]
        fit = _fit(pursuit, correlation[active], best[active][:, kept])
        for _ in range(max(1, pursuit.atoms - 1 - len(kept))):
            candidates, scores = pursuit.neighbours[fit.peak()], []
            for candidate in candidates.T:
                trial = fit.extend(candidate)
                while len(trial.atoms) < pursuit.atoms:
                    trial = trial.extend(trial.peak())
                score = np.square(trial.weights).sum(0)
                better = (score > explained[active]) & (explained[active] < enough[active])
                best[active[better]], explained[active[better]] = np.transpose(trial.atoms)[better], score[better]
                scores.append(score)
            fit = fit.extend(candidates[np.arange(len(active)), np.argmax(scores, 0)])
    return np.hstack([_fit(pursuit, correlation, best).amplitudes(), best]).astype(np.int16)


def scatter(codes: np.ndarray, length: int) -> np.ndarray:
    """Amplitudes and positions back to (windows, N)."""
    dense, windows = np.zeros((len(codes), length), np.int64), np.arange(len(codes))
    for amplitude, position in zip(*np.split(codes.T, 2), strict=True):
        dense[windows, position] = _clip(dense[windows, position] + amplitude)
    return dense.astype(np.int16)
