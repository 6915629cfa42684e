"""What Python needs to know of each board. Its port is firmware/board/NAME.c."""

from dataclasses import dataclass
from typing import NamedTuple

KB = 1024
STACK = 2 * KB
APP_FLASH = 12 * KB  # the application, the port and the golden rows
APP_RAM = STACK + 3 * KB  # the queue of readings, and a frame from the host


class Region(NamedTuple):
    start: int
    size: int


@dataclass(frozen=True)
class Adc:
    bits: int
    pins: tuple[str, ...]  # in the order of the channels
    clock_hz: int  # of the CPU, which the timer counts
    fastest: int  # readings a second that leave most of the CPU to the encoder


@dataclass(frozen=True)
class Board:
    name: str
    core: str  # a key of toolchain.TARGETS
    flash: Region
    ram: Region
    adc: Adc | None
    qemu: tuple[str, ...]
    programmer: tuple[str, ...]  # writes image.hex to the board, and starts it

    @property
    def flash_for_encoder(self) -> int:
        return self.flash.size - APP_FLASH

    @property
    def ram_for_encoder(self) -> int:
        return self.ram.size - APP_RAM


def _pyocd(target: str) -> tuple[str, ...]:
    return ("pyocd", "load", "--no-wait", "--target", target, "image.hex")


BOARDS = {
    board.name: board
    for board in (
        Board(
            "microbit",
            "cortex-m0",
            Region(0, 256 * KB),
            Region(0x2000_0000, 16 * KB),
            Adc(10, ("ring 0", "ring 1", "ring 2"), 16_000_000, 4000),
            ("qemu-system-arm", "-machine", "microbit"),
            _pyocd("nrf51822"),
        ),
        Board(
            "stm32f405",
            "cortex-m4",
            Region(0x0800_0000, 1024 * KB),
            Region(0x2000_0000, 128 * KB),
            Adc(12, tuple(f"PA{pin}" for pin in range(8)), 16_000_000, 16000),
            ("qemu-system-arm", "-machine", "netduinoplus2"),
            _pyocd("stm32f405rgtx"),
        ),
        Board(
            "hifive1",
            "rv32imc",
            Region(0x2040_0000, 12 * KB * KB),  # the first 4 MB are the boot loader's
            Region(0x8000_0000, 16 * KB),
            None,
            ("qemu-system-riscv32", "-machine", "sifive_e"),
            (
                "openocd",
                *("-c", "gdb_port disabled; tcl_port disabled; telnet_port disabled"),
                *("-f", "board/sifive-hifive1.cfg"),
                *("-c", "program image.hex verify; resume 0x20400000; exit"),
            ),
        ),
    )
}
