"""Finds the packet in an MQTT message: The Things Stack's JSON, ChirpStack 4's, or the bare bytes."""

import re
from datetime import datetime

import msgspec

from qcs_embed.gateway.messages import Unreadable, Uplink

UPLINK_TOPICS = ("v3/+/devices/+/up", "application/+/device/+/event/up")
MAX_NAME = 256
_SERVER_TOPIC = re.compile("v3/[^/]+/devices/[^/]+/|application/[^/]+/device/[^/]+/event/")
_JSON_ERRORS = msgspec.DecodeError, UnicodeDecodeError, RecursionError


class _Application(msgspec.Struct):
    application_id: str


class _DeviceIds(msgspec.Struct):
    device_id: str
    application_ids: _Application | None = None


class _UplinkMessage(msgspec.Struct):
    frm_payload: bytes = b""
    f_cnt: int = 0
    f_port: int = 0


class _DeviceInfo(msgspec.Struct, rename="camel"):
    dev_eui: str


class _Envelope(msgspec.Struct, rename={"device_info": "deviceInfo", "f_cnt": "fCnt", "f_port": "fPort"}):
    """Both servers' fields. They leave out zeros, and events other than uplinks have no payload."""

    end_device_ids: _DeviceIds | None = None
    received_at: datetime | None = None
    uplink_message: _UplinkMessage = msgspec.field(default_factory=_UplinkMessage)

    device_info: _DeviceInfo | None = None
    time: datetime | None = None
    data: bytes = b""
    f_cnt: int = 0
    f_port: int = 0


_decode = msgspec.json.Decoder(_Envelope).decode


def _is_json_object(payload: bytes) -> bool:
    """A packet may well start with a brace, so the whole must parse."""
    try:
        return payload.lstrip().startswith(b"{") and bool(msgspec.json.decode(payload))
    except _JSON_ERRORS:
        return False


def _open(topic: str, payload: bytes) -> Uplink | Unreadable:
    if not _SERVER_TOPIC.match(topic) and not _is_json_object(payload):
        return Uplink(topic, payload)
    try:
        envelope = _decode(payload)
    except _JSON_ERRORS as error:
        return Unreadable(topic, f"not an uplink in JSON: {error}")
    if ids := envelope.end_device_ids:
        # A device's ID is unique only within its application.
        device = f"{ids.application_ids.application_id}/{ids.device_id}" if ids.application_ids else ids.device_id
        message = envelope.uplink_message
        return Uplink(device, message.frm_payload, envelope.received_at, message.f_cnt, message.f_port)
    if info := envelope.device_info:
        return Uplink(info.dev_eui, envelope.data, envelope.time, envelope.f_cnt, envelope.f_port)
    return Unreadable(topic, "JSON with neither end_device_ids nor deviceInfo")


def unwrap(topic: str, payload: bytes) -> Uplink | Unreadable:
    """Any topic and bytes are safe to pass. Names that come out are short and printable."""
    message = _open(topic, payload)
    if 0 < len(message[0]) <= MAX_NAME and message[0].isprintable():
        return message
    return Unreadable(ascii(topic)[1:-1][:MAX_NAME], f"the device's name is not 1 to {MAX_NAME} printable characters")
