"""What a source hands to the receiver."""

from datetime import datetime
from typing import NamedTuple

from qcs_embed.framing import Report

PATIENCE = 10.0  # seconds that a stop waits for what is still on its way


class Uplink(NamedTuple):
    """One packet. The counter and the port are LoRaWAN's, where a network server gave them."""

    device: str
    packet: bytes
    time: datetime | None = None
    counter: int | None = None
    port: int | None = None


class BoardReport(NamedTuple):
    device: str
    report: Report


class Unreadable(NamedTuple):
    """`origin` is a topic or a port, since the device is not known."""

    origin: str
    reason: str


Message = Uplink | BoardReport | Unreadable
