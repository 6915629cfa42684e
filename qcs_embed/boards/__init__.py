"""Whole firmware for real boards. See docs/boards.md."""

from qcs_embed.boards.catalog import BOARDS, Board
from qcs_embed.boards.image import Sizes, build
from qcs_embed.boards.sampling import Sampling, plan_sampling

__all__ = ["BOARDS", "Board", "Sampling", "Sizes", "build", "plan_sampling"]
