"""Two nested loops that steer training toward the wanted error."""

import math

from qcs_embed.training import tuning


def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class LagrangeController:
    """The inner loop, after each step: moves the weight of error against bits until batches have the aimed error."""

    def __init__(self, bits_per_sample: float) -> None:
        self.weight = min(tuning.HIGH_RATE_WEIGHT, tuning.FIRST_WEIGHT_PER_BIT * bits_per_sample + tuning.FIRST_WEIGHT)

    def update(self, error: float, aim: float) -> None:
        excess = min(error / aim - 1, 1)
        self.weight = clamp(self.weight * math.exp(tuning.LAGRANGE_GAIN * excess), *tuning.WEIGHT_RANGE)


class AimController:
    """The outer loop, at each checkpoint: moves the batches' aim until the validation data has the wanted error."""

    def __init__(self, wanted: float) -> None:
        self.wanted = self.aim = wanted

    def update(self, training_error: float, validation_error: float) -> None:
        hardness = clamp(training_error / validation_error, *tuning.HARDNESS_RANGE)
        self.aim = math.sqrt(self.aim * self.wanted * hardness)  # halfway, since the ratio is noisy
