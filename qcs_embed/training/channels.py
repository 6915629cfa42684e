"""Chooses how each channel's readings become integer codes: reading = offset + scale × code."""

import math
from typing import NamedTuple

from qcs_embed.training.readings import Readings

HEADROOM, LEAST_HEADROOM = 16, 2  # times the training peak: where precision allows it, and at the least
WIDE_CODES = 2**24  # between the lowest and the highest reading, where samples take 32 bits
CONSTANT_REACH = 2  # times its own size, that a constant channel may move either way


class Conversion(NamedTuple):
    scale: float
    offset: float


class Need(NamedTuple):
    """What one channel asks of its codes."""

    readings: Readings
    precision: float  # the largest scale that keeps rounding well under the wanted error
    stated: tuple[float, float] | None = None  # the sensor's range, from --input-range
    wild: tuple[float, ...] = ()  # error codes, which get room only where that costs no precision

    @property
    def limits(self) -> tuple[float, float]:
        return self.stated or (self.readings.low, self.readings.high)

    @property
    def peak(self) -> float:
        low, high = self.limits
        return (high - low) / 2

    @property
    def finest(self) -> float:
        """The smallest scale at which 16 bits hold the range."""
        return self.peak * (1 if self.stated else LEAST_HEADROOM) / 32766

    @property
    def resolution(self) -> float | None:
        return self.readings.resolution


def as_counts(need: Need) -> Conversion | None:
    """Counts that fit int16 or uint16 stay as they are, however little of that range the recording used."""
    low, high = need.limits
    for offset in (0, 32768):
        if need.readings.places == 0 and offset - 32768 <= low and high <= offset + 32767:
            return Conversion(1.0, float(offset))
    return None


def narrow(need: Need) -> Conversion:
    """For 16 bits. The scale is the readings' own resolution where that will do, and else a power of two."""
    if counts := as_counts(need):
        return counts
    middle = sum(need.limits) / 2
    reach = max([need.peak * (1 if need.stated else HEADROOM), *(abs(code - middle) for code in need.wild)])
    if not reach:
        return for_constant(middle, need.resolution)
    if not need.stated and need.readings.places != 0:  # A supply that hardly moved in training may yet run down.
        reach = max(reach, abs(middle))
    wanted = max(min(reach / 32766, need.precision), need.finest)
    own = need.resolution if need.readings.places == 0 else need.readings.step or need.resolution
    if own and own >= need.finest and 2 * own > wanted:
        if need.resolution and math.isclose(own, need.resolution, rel_tol=1e-3):
            return on_decimals(need)
        return Conversion(own, need.readings.low + own * round((middle - need.readings.low) / own))
    exponent = min(math.ceil(math.log2(reach / 32766)), math.floor(math.log2(need.precision)))
    scale = 2.0 ** max(exponent, math.ceil(math.log2(need.finest or reach / 32766)))
    return Conversion(scale, round(middle / scale) * scale)


def on_decimals(need: Need) -> Conversion:
    """One code for each step of the last decimal place."""
    assert need.resolution
    return Conversion(need.resolution, float(round(sum(need.limits) / 2, need.readings.places)))


def for_constant(value: float, resolution: float | None) -> Conversion:
    """A battery at 3.3 V shows neither its range nor its last digit, so both are taken generously."""
    reach = CONSTANT_REACH * abs(value) or 1.0
    scale = 10.0 ** math.ceil(math.log10(reach / 32766))
    return Conversion(min(scale, 1.0) if resolution == 1 else scale, value)


def wide(need: Need) -> Conversion:
    """For 32 bits."""
    low, high = need.limits
    for offset in (0, 2**31):
        if need.resolution == 1 and offset - 2**31 <= low and high < offset + 2**31:
            return Conversion(1.0, float(offset))
    if need.resolution and high - low <= WIDE_CODES * need.resolution:
        near_zero = max(-low, high) <= WIDE_CODES * need.resolution
        return Conversion(need.resolution, 0.0) if near_zero else on_decimals(need)
    scale = 2.0 ** math.floor(math.log2(max(need.precision, 2 * (high - low) / WIDE_CODES)))
    return Conversion(scale, round((low + high) / 2 / scale) * scale)
