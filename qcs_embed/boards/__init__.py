"""Whole firmware for real boards. See docs/boards.md."""

from qcs_embed.boards.catalog import BOARDS, Board
from qcs_embed.boards.emulation import Emulation, emulate
from qcs_embed.boards.image import Built, Firmware, build, find_firmware
from qcs_embed.boards.programming import program
from qcs_embed.boards.replay import Checked, check_board, relay, replay_streams

__all__ = [
    "BOARDS", "Board", "Built", "Checked", "Emulation", "Firmware", "build", "check_board", "emulate", "find_firmware",
    "program", "relay", "replay_streams",
]  # fmt: skip
