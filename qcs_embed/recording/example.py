"""A made-up recording, for trying the product with no file of one's own."""

from pathlib import Path

import numpy as np

from qcs_embed.support.files import replacing

SAMPLE_RATE = 250
BEATS_A_MINUTE, BEAT_JITTER = 70, 0.04
# The P, Q, R, S and T waves of a heartbeat: seconds from the peak, width in seconds, and height in ADC counts.
WAVES = ((-0.18, 0.025, 30), (-0.03, 0.008, -35), (0, 0.01, 280), (0.03, 0.009, -60), (0.27, 0.05, 70))
MIDSCALE, BREATHING, BREATHS_A_SECOND, NOISE = 2048, 25, 0.25, 2


def write(path: Path, seconds: int = 120, seed: int = 0) -> int:
    """A heartbeat as a 12-bit ADC would see it, as CSV. Returns the rows."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    peaks = np.cumsum(rng.normal(1, BEAT_JITTER, 2 * seconds)) * 60 / BEATS_A_MINUTE
    nearest = peaks[np.searchsorted((peaks[1:] + peaks[:-1]) / 2, time)]
    beats = sum(height * np.exp(-0.5 * np.square((time - nearest - lag) / width)) for lag, width, height in WAVES)
    counts = (
        MIDSCALE + beats + BREATHING * np.sin(2 * np.pi * BREATHS_A_SECOND * time) + rng.normal(0, NOISE, len(time))
    )
    with replacing(path) as file:
        np.savetxt(file, np.column_stack([time, counts.round()]), "%.3f,%d", header="time (s),lead", comments="")
    return len(time)
