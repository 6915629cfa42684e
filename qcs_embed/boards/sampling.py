"""Whether a board may feed its ADC to a model: the model must take that ADC's counts, and the board must keep up."""

import bisect
from typing import NamedTuple

from qcs_embed import reference, units
from qcs_embed.boards.catalog import TIMER_HZ, Adc, Board
from qcs_embed.codegen import generator
from qcs_embed.framing import BAUD, Kind, frame
from qcs_embed.model import Channel, Model
from qcs_embed.verification import stimuli
from qcs_embed.verification.emulator.encoder import Cost

COUNT_UNITS = {"", "adc", "adu", "count", "counts", "lsb", "raw"}
SLOWEST_HZ = 1e-6
TICK_CYCLES = 100  # an allowance for the interrupt of one row, beside its conversions
PUSH_CYCLES = 150  # and for taking it from the queue, and pushing it alone
BYTE_SECONDS = 10 / BAUD  # with a start and a stop bit; the CPU waits for each
CRC_BYTE_CYCLES = 80  # eight rounds of about ten
FRAMING_BYTES = len(frame(Kind.PACKET))
ESCAPE_FACTOR = 1 + 2 / 256  # two byte values are sent as two bytes
MOST_BUSY = 0.8  # the rest is for stretches that cost more than the mean, and for the cycle model's error


class Sampling(NamedTuple):
    row_cycles: int  # 0 if the board takes rows only from a replay
    words: str  # what the board does and why, free of the user's text


class _Load(NamedTuple):
    """Seconds that one row takes of each task."""

    reading: float
    encoding: float
    sending: float

    def busy(self, rate: float) -> float:
        """The share of the time that is needed. Reading interrupts the others, but a byte on its way goes on."""
        reading, encoding, sending = (rate * seconds for seconds in self)
        if reading + encoding >= MOST_BUSY:
            return reading + encoding + sending
        uart_idle = reading * min(1, self.reading / BYTE_SECONDS)
        return encoding / (1 - reading) + sending / (1 - uart_idle)

    def fastest(self, below: float) -> int:
        """The highest whole rate that is safe."""
        return bisect.bisect_left(range(1, int(below) + 1), MOST_BUSY, key=self.busy)


def _could_be_counts(channel: Channel, adc: Adc) -> bool:
    """Counts under another quantity's name would be a wrong signal."""
    low, high = units.input_range(channel)
    holds_every_reading = low <= 0 and high >= 2**adc.bits - 1
    centred_there = 0 <= channel.offset < 2**adc.bits
    varies_like_them = 1 <= channel.deviation <= 2**adc.bits / 2
    return channel.unit.casefold() in COUNT_UNITS and holds_every_reading and centred_there and varies_like_them


def _bytes_per_row(model: Model) -> float:
    """On the validation data, unless training measured another packet size."""
    if model.figures and model.figures.packet == model.packet:
        return model.figures.bits_per_sample * len(model.signal.inputs) / 8
    rows = stimuli.typical(model)
    return sum(map(len, reference.encode(model, rows))) / len(rows)


def _overload(model: Model, adc: Adc, cost: Cost, rate: float) -> str | None:
    """Why the board cannot keep up, if it cannot."""
    channels, hop = len(model.signal.inputs), model.codec.hop
    byte_seconds = (ESCAPE_FACTOR + FRAMING_BYTES / model.packet) * BYTE_SECONDS + CRC_BYTE_CYCLES / adc.cpu_hz
    load = _Load(
        reading=(TICK_CYCLES + channels * adc.reading_cycles) / adc.cpu_hz,
        encoding=(PUSH_CYCLES + adc.wait_factor * cost.cycles / hop) / adc.cpu_hz,
        sending=_bytes_per_row(model) * byte_seconds,
    )
    if load.busy(rate) >= MOST_BUSY:
        return (
            f"it cannot keep up with {rate:g} Hz: the ADC would take {rate * load.reading:.0%} of its time, the "
            f"encoder {rate * load.encoding:.0%} and the UART {rate * load.sending:.0%}. Sample at up to "
            f"{load.fastest(rate)} Hz, or train with a lower --max-cycles or a larger error"
        )
    longest_wait = adc.wait_factor * cost.worst_cycles / adc.cpu_hz + hop * load.sending + model.packet * byte_seconds
    waiting = channels * rate * longest_wait / (1 - rate * load.reading)
    if waiting > adc.queue - channels:
        return (
            f"it cannot keep up with {rate:g} Hz: {waiting:,.0f} readings would come while it encodes a window and "
            f"sends a packet, and {adc.queue:,} can wait. Train with a smaller --packet or --window"
        )
    return None


def _obstacle(model: Model, adc: Adc, cost: Cost) -> str | None:
    channels, rate = model.signal.inputs, model.signal.sample_rate
    if model.signal.front_end:
        return "the model takes a compressive front end's measurements"
    if len(channels) > len(adc.pins):
        return f"the model has {len(channels)} channels, and the board {len(adc.pins)} inputs"
    if generator.context(model, generator.DEFAULT_NAME)["counts"] is None or not all(
        _could_be_counts(channel, adc) for channel in channels
    ):
        return f"the model's units are not the counts of a {adc.bits}-bit ADC"
    if not rate:
        return "the model has no sample rate (train with --sample-rate)"
    if not SLOWEST_HZ <= rate <= adc.fastest / len(channels):
        return f"the board cannot sample at {rate:g} Hz (at most {adc.fastest:,} readings a second)"
    return _overload(model, adc, cost, rate)


def plan_sampling(model: Model, board: Board, cost: Cost) -> Sampling:
    """`cost` is the encoder's on the board's core."""
    adc, rate = board.adc, model.signal.sample_rate
    if obstacle := _obstacle(model, adc, cost) if adc else "the chip has no ADC":
        return Sampling(0, f"The {board.name} encodes only replayed rows, since {obstacle}.")
    assert adc and rate
    pins = ", ".join(adc.pins[: len(model.signal.inputs)])
    return Sampling(
        round(TIMER_HZ / rate),
        f"The {board.name} samples {pins} at {rate:g} Hz, and sends raw counts from 0 to {2**adc.bits - 1}.",
    )
