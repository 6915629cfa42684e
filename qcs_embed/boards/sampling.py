"""Whether a board may feed its ADC to a model. Counts under another quantity's name would be a wrong signal."""

from typing import NamedTuple

from qcs_embed import units
from qcs_embed.boards.catalog import Adc, Board
from qcs_embed.codegen import generator
from qcs_embed.model import Channel, Model

COUNT_UNITS = {"", "adc", "adu", "count", "counts", "lsb", "raw"}
SLOWEST_HZ = 1e-6


class Sampling(NamedTuple):
    row_cycles: int  # 0 if the board takes rows only from a replay
    words: str  # what the board does and why, free of the user's text


def _could_be_counts(channel: Channel, adc: Adc) -> bool:
    low, high = units.input_range(channel)
    holds_every_reading = low <= 0 and high >= 2**adc.bits - 1
    centred_there = 0 <= channel.offset < 2**adc.bits
    varies_like_them = 1 <= channel.deviation <= 2**adc.bits / 2
    return channel.unit.casefold() in COUNT_UNITS and holds_every_reading and centred_there and varies_like_them


def _obstacle(model: Model, adc: Adc) -> str | None:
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
    return None


def plan_sampling(model: Model, board: Board) -> Sampling:
    adc, rate = board.adc, model.signal.sample_rate
    if obstacle := _obstacle(model, adc) if adc else "the chip has no ADC":
        return Sampling(0, f"The {board.name} encodes only replayed rows, since {obstacle}.")
    assert adc and rate
    pins = ", ".join(adc.pins[: len(model.signal.inputs)])
    return Sampling(
        round(adc.clock_hz / rate),
        f"The {board.name} samples {pins} at {rate:g} Hz, and sends raw counts from 0 to {2**adc.bits - 1}.",
    )
