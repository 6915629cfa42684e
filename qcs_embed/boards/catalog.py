"""What Python needs to know of each board. Its port is firmware/board/NAME.c."""

from dataclasses import dataclass
from typing import NamedTuple

KB = 1024
STACK = 2 * KB  # unless the encoder needs more
APP_STACK = KB  # the application and an interrupt, beside the encoder
APP_FLASH = 12 * KB  # the application, the port and the golden rows
APP_RAM = STACK + KB  # with a frame from the host, but without the queue of readings
TIMER_HZ = 16_000_000  # of the timer that paces the ADC, on every board


class Region(NamedTuple):
    start: int
    size: int


@dataclass(frozen=True)
class Adc:
    bits: int
    pins: tuple[str, ...]  # in the order of the channels
    cpu_hz: int
    wait_factor: float  # how much the flash's wait states may stretch the encoder's modelled cycles
    reading_cycles: int  # of the CPU, which waits for each conversion
    fastest: int  # readings a second at which even a time-out ends before the next row is due
    queue: int  # readings that can wait for the encoder


class Qemu(NamedTuple):
    program: str
    machine: str


class Renode(NamedTuple):
    platform: str  # a file in firmware/renode
    program: str = "renode"


class PyOcd(NamedTuple):
    target: str
    probe_ids: tuple[str, ...] = ("",)  # how the unique id of this board's probe may begin
    probe_name: str = ""  # a part of its description


class OpenOcd(NamedTuple):
    arguments: tuple[str, ...]  # that write image.hex to the board, and start it


@dataclass(frozen=True)
class Board:
    name: str
    core: str  # a key of toolchain.TARGETS
    flash: Region
    ram: Region
    adc: Adc | None
    emulator: Qemu | Renode
    programmer: PyOcd | OpenOcd

    @property
    def flash_for_encoder(self) -> int:
        return self.flash.size - APP_FLASH

    @property
    def ram_for_encoder(self) -> int:
        return self.ram.size - APP_RAM - (2 * self.adc.queue if self.adc else 0)


BOARDS = {
    board.name: board
    for board in (
        Board(
            "nrf52840dk",
            "cortex-m4",
            Region(0, 1024 * KB),
            Region(0x2000_0000, 256 * KB),
            Adc(
                bits=12,
                pins=tuple(f"A{pin}" for pin in range(6)),
                cpu_hz=64_000_000,
                wait_factor=2,  # two wait states, and the cache holds no weights
                reading_cycles=1100,
                fastest=16000,
                queue=4096,
            ),
            Renode("nrf52840dk.repl"),
            PyOcd("nrf52840", probe_name="J-Link"),
        ),
        Board(
            "microbit",
            "cortex-m0",
            Region(0, 256 * KB),
            Region(0x2000_0000, 16 * KB),
            Adc(
                bits=10,
                pins=("ring 0", "ring 1", "ring 2"),
                cpu_hz=16_000_000,
                wait_factor=1,
                reading_cycles=1200,
                fastest=4000,
                queue=1024,
            ),
            Qemu("qemu-system-arm", "microbit"),
            PyOcd("nrf51822", probe_ids=("9900", "9901")),  # from 9903 on they are the v2, an nRF52833
        ),
        Board(
            "stm32f405",
            "cortex-m4",
            Region(0x0800_0000, 1024 * KB),
            Region(0x2000_0000, 128 * KB),
            Adc(
                bits=12,
                pins=tuple(f"PA{pin}" for pin in (4, 5, 6, 7, 0, 1, 2, 3)),
                cpu_hz=16_000_000,
                wait_factor=1,
                reading_cycles=260,
                fastest=16000,
                queue=4096,
            ),
            Qemu("qemu-system-arm", "netduinoplus2"),
            PyOcd("stm32f405rgtx"),  # with any probe, since these boards have none of their own
        ),
        Board(
            "hifive1",
            "rv32imc",
            Region(0x2040_0000, 12 * KB * KB),  # the first 4 MB are the boot loader's
            Region(0x8000_0000, 16 * KB),
            None,
            Qemu("qemu-system-riscv32", "sifive_e"),
            OpenOcd(
                (
                    *("-c", "gdb_port disabled; tcl_port disabled; telnet_port disabled"),
                    *("-f", "board/sifive-hifive1.cfg"),
                    *("-c", "program image.hex verify; resume 0x20400000; exit"),
                )
            ),
        ),
    )
}
