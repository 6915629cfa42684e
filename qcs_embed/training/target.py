"""What a variable-rate recipe must reach, in codes."""

from dataclasses import dataclass

import numpy as np

DEFAULT_BOUND = 11  # times the RMS error: ordinary errors stay under it, so the bound costs next to no bits
LEAST_RMS = 12**-0.5  # codes: what rounding to a code costs, so no step need be finer
STEP_IN_RMS = 12**0.5  # of plain rounding
EXACT_RMS = 0.25  # codes: stands for a channel whose bound is 0
LEVEL_ROWS = 256  # a stretch's level is each channel's RMS about its own mean, over about this many rows


@dataclass(frozen=True, eq=False)
class Target:
    """Arrays have one entry a channel. A recipe minimises bits + bits_per_cycle × cycles within these limits."""

    # The RMS error at the training level; None if only the bound matters. Without nmse_db it sets the step, as
    # sqrt(12) × rms: a step that grew until it made this error would erase any weak line that training did not hold.
    rms: np.ndarray | None
    bound: np.ndarray | None = None  # the largest error of one sample, where 0 is exact; None: DEFAULT_BOUND × rms
    nmse_db: float | None = None  # if set, one factor on rms makes validation land on this
    snr_db: float | None = None  # if set, the step follows each stretch's level, to keep the error this far under it
    only_down: bool = False  # the step follows the level only below the one that rms gives
    max_rows: int | None = None  # latency: (frames in a packet + span - 1) × hop must not exceed it
    bits_per_cycle: float = 0.0  # what the radio sends on the energy of one encoder cycle

    def bound_at(self, factor: float = 1.0) -> np.ndarray:
        """int32: the bound that goes with `factor` times rms."""
        if self.bound is not None:
            return self.bound
        assert self.rms is not None
        return np.clip(DEFAULT_BOUND * factor * self.rms - 0.5, 0, 2**31 - 1).astype(np.int32)
