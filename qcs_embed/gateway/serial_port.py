"""Messages from a board on a serial line."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from threading import Event

import serial

from qcs_embed.errors import InputError
from qcs_embed.framing import BAUD, DELIMITER, Deframer, Kind, Report, frame
from qcs_embed.gateway.messages import PATIENCE, BoardReport, Message, Unreadable, Uplink

_log = logging.getLogger(__name__)
_POLL, _RETRY = 0.02, 0.25  # seconds


def _messages(port: str, deframer: Deframer, data: bytes) -> list[Message]:
    damaged, frames = deframer.damaged, deframer.feed(data)
    messages: list[Message] = [Unreadable(port, "a damaged frame, or noise")] * (deframer.damaged - damaged)
    for kind, payload in frames:
        if kind == Kind.PACKET:
            messages.append(Uplink(port, payload))
        elif kind == Kind.REPORT:
            report = Report.parse(payload)
            messages.append(BoardReport(port, report) if report else Unreadable(port, "a report of an unknown form"))
    return messages


def _session(port: str, line: serial.SerialBase, stop: Event) -> Iterator[list[Message]]:
    """Until the line breaks, or is empty after a stop."""
    deframer, deadline = Deframer(), float("inf")
    _log.info("Listening to %s", port)
    try:
        line.write(frame(Kind.ASK))  # we may have missed the report at boot
        while time.monotonic() < deadline:
            stopping, data = stop.is_set(), line.read(1 << 14)
            yield _messages(port, deframer, data)
            if stopping:
                deadline = min(deadline, time.monotonic() + PATIENCE * bool(data))
            elif not data:
                time.sleep(_POLL)
    except OSError as error:
        _log.warning("%s: %s. Waiting for it to come back", port, error)
        yield _messages(port, deframer, DELIMITER)  # so that a frame cut short is counted


def from_serial(port: str, stop: Event, baud: int = BAUD) -> Iterator[list[Message]]:
    """Batches, empty ones too, until `stop` is set. `port` is a device, or a pyserial URL such as socket://HOST:PORT."""
    try:
        # Reads must not wait: pyserial drops the bytes that it has gathered if the line breaks meanwhile.
        line = serial.serial_for_url(port, baud, timeout=0, write_timeout=PATIENCE, exclusive=True)
    except (OSError, ValueError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"--serial: {cause}.\nCheck the port, your rights to it, and that nothing else has it open."
        ) from None
    while not stop.is_set() or line.is_open:
        if line.is_open:
            with closing(line):
                yield from _session(port, line, stop)
        else:
            time.sleep(_RETRY)
            yield []
            with suppress(OSError):
                line.open()
