"""Adam with weight decay, for networks too small to be worth importing torch for."""

from collections.abc import Sequence

import numpy as np

MOMENTUM, SMOOTHING = 0.9, 0.99
DECAY = 0.01  # keeps a network modest about signals that it has not seen
LEAST_POWER = 1e-8  # for a weight whose gradient is always zero


class Adam:
    def __init__(self, parameters: Sequence[np.ndarray]) -> None:
        self._parameters, self._steps = parameters, 0
        self._means, self._powers = ([np.zeros_like(one) for one in parameters] for _ in range(2))

    def step(self, gradients: Sequence[np.ndarray], rate: float) -> None:
        """Changes the parameters in place."""
        self._steps += 1
        for weights, gradient, mean, power in zip(self._parameters, gradients, self._means, self._powers, strict=True):
            mean += (1 - MOMENTUM) * (gradient - mean)
            power += (1 - SMOOTHING) * (gradient**2 - power)
            weights -= rate * (mean / np.sqrt(power / (1 - SMOOTHING**self._steps) + LEAST_POWER) + DECAY * weights)
