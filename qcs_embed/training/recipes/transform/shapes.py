"""The choices that make a transform chain, and what each costs on a Cortex-M4."""

from typing import NamedTuple

import numpy as np
from scipy.signal.windows import kaiser_bessel_derived

from qcs_embed.codec.transform.transforms import Mdct, Wavelet


class Shape(NamedTuple):
    hop: int
    depth: int = 0  # of a wavelet
    taper: float | None = None  # of an MDCT's window: 0 for a sine, else a Kaiser window's alpha. None: a wavelet
    mixes: int = 0  # ranges of coefficients with a matrix of their own
    trellis: bool = False
    memory: int | None = None
    units: int = 0  # of the context network
    lean: bool = False  # only the features that matter most

    @property
    def span(self) -> int:
        return Wavelet.span if self.taper is None else Mdct.span

    def transform(self) -> Wavelet | Mdct:
        if self.taper is None:
            return Wavelet(self.depth)
        if self.taper:
            window = kaiser_bessel_derived(2 * self.hop, np.pi * self.taper)[: self.hop]
        else:
            window = np.sin(np.pi / 2 * (np.arange(self.hop) + 0.5) / self.hop)
        return Mdct(np.minimum(np.rint(2**15 * window), 2**15 - 1).astype(np.int16))


class Sensor(NamedTuple):
    """What the costs depend on besides the shape."""

    channels: int
    sample_bytes: int
    packet: int
    follows: bool


class Load(NamedTuple):
    """What they depend on in the signal: each is a share of the samples."""

    searched: float = 0.0  # outside quiet groups
    coded: float = 0.0
    nonzero: float = 0.0
    corrected: float = 0.0
    written_again: float = 0.0  # in frames that did not fit their packet


def ram(shape: Shape, sensor: Sensor, level_bytes: int = 2) -> int:
    frame = shape.hop * sensor.channels
    each_sample = shape.span * sensor.sample_bytes + 4 + level_bytes
    each_channel = 8 + level_bytes
    if shape.span > 1:
        each_sample += 2 if shape.memory is None else 3
    if sensor.follows:
        each_channel += 22
    stack = 520 + 8 * shape.units + (5 * sensor.channels if shape.mixes else 0)
    return (
        frame * each_sample
        + sensor.channels * each_channel
        + max(sensor.sample_bytes * frame, sensor.packet)
        + stack
        + 200
    )


def flash(shape: Shape, sensor: Sensor) -> int:
    tables = 5 * shape.hop if shape.span > 1 else 0
    usual = shape.hop * sensor.channels * (1 if shape.lean else 9) // 8
    code = 23_000 + (4_000 if shape.trellis else 0) + 200 * shape.units
    return code + tables + usual + 2 * shape.mixes * sensor.channels**2


def cycles(shape: Shape, sensor: Sensor, load: Load) -> float:
    """For each sample. The terms were fitted to built code; the choice is then checked by building it."""
    fixed: float = 75 if shape.span == 1 else 70 + 9 * shape.hop.bit_length() + (0 if shape.memory is None else 15)
    fixed += (6 if sensor.follows else 0) + 600 / shape.hop
    if shape.mixes:
        fixed += 25 + sensor.channels * (1.9 + 3 * load.nonzero)
    each_group = (10 if shape.lean else 18) + (12 if shape.span > 1 else 0) + (25 if shape.units else 0)
    each_level = (110 if shape.lean else 140) + (50 + 17 * shape.units if shape.units else 0)
    writing = each_group + load.coded * each_level + 50 * load.nonzero + 300 * load.corrected
    return fixed + load.searched * (220 if shape.trellis else 70) + writing * (1 + load.written_again)
