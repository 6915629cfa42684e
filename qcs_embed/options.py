"""What a user asks of training. It is light to import, so that bad options are refused at once."""

import math
from dataclasses import dataclass
from pathlib import Path

from qcs_embed import limits
from qcs_embed.errors import InputError

RECIPES = ("default", "paper", "paper-soft")
DEFAULT_NMSE = -25.0


def _within(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        lowest = "more than 0" if 0 < low < 1e-300 else f"{low:.10g}"
        raise InputError(f"{option} {value:.10g} is out of range. Give {lowest} to {high:.10g}.")


@dataclass(frozen=True)
class Budget:
    """Upper limits for the encoder on a Cortex-M4. None leaves the choice to training."""

    cycles: float | None = None  # mean, for each sample
    flash: int | None = None
    ram: int | None = None

    def __post_init__(self) -> None:
        _within("--max-cycles", self.cycles, 1, 1e9)
        _within("--max-flash", self.flash, 1, 2**31)
        _within("--max-ram", self.ram, 1, 2**31)


DEFAULT_BUDGET = Budget(cycles=600, flash=64_000, ram=16_000)  # for a recording


@dataclass(frozen=True)
class TrainOptions:
    """Each field is the command-line option of the same name."""

    recipe: str = "default"
    sparse: tuple[int, int, int] | None = None
    matrix: Path | None = None
    noise: float | None = None
    window: int | None = None
    latents: int | None = None
    rate: float | None = None
    bytes: int | None = None
    nmse: float | None = None
    max_error: float | None = None
    packet: int = limits.DEFAULT_PACKET
    budget: Budget = Budget()
    effort: float = 1.0
    seed: int = 0
    device: str = "cpu"
    progress: bool = True

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            raise InputError(f"--recipe {self.recipe!r} is unknown. Give one of {', '.join(RECIPES)}.")
        if sum(value is not None for value in (self.rate, self.bytes, self.nmse)) > 1:
            raise InputError("--rate, --bytes and --nmse each set the rate. Give only one.")
        _within("--window", self.window, 1, limits.MAX_FRAME)
        _within("--latents", self.latents, 1, limits.MAX_LATENTS)
        _within("--rate", self.rate, 0.001, 16)
        _within("--bytes", self.bytes, 1, limits.MAX_LATENTS * 10 // 8)
        _within("--nmse", self.nmse, -60, -3)
        _within("--max-error", self.max_error, math.ulp(0), 1e300)
        _within("--noise", self.noise, 0, 1e100)
        _within("--packet", self.packet, limits.MIN_PACKET, limits.MAX_PACKET)
        _within("--effort", self.effort, 0.001, 100)
        _within("--seed", self.seed, 0, 2**32 - 1)
        if self.sparse:
            length, measurements, sparsity = self.sparse
            if not 1 <= sparsity <= measurements <= length <= limits.MAX_SPARSE_LENGTH or length < 2:
                raise InputError(f"--sparse N,M,K needs 1 <= K <= M <= N and 2 <= N <= {limits.MAX_SPARSE_LENGTH}.")

    @property
    def fixed_rate(self) -> bool:
        return self.rate is not None or self.bytes is not None
