"""One model for each of several rates and budgets."""

from qcs_embed.sweep.points import Point, Sweep, grid, sweep

__all__ = ["Point", "Sweep", "grid", "sweep"]
