"""LoRaWAN uplinks in the JSON of The Things Stack and of ChirpStack 4."""

from datetime import datetime
from typing import NamedTuple

import msgspec


class Uplink(NamedTuple):
    """One packet. The counter and the port are LoRaWAN's, where a network server gave them."""

    device: str
    packet: bytes
    time: datetime | None = None
    counter: int | None = None
    port: int | None = None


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


class Envelope(msgspec.Struct, rename={"device_info": "deviceInfo", "f_cnt": "fCnt", "f_port": "fPort"}):
    """Both servers' fields. They leave out zeros, and events other than uplinks have no payload."""

    end_device_ids: _DeviceIds | None = None
    received_at: datetime | None = None
    uplink_message: _UplinkMessage = msgspec.field(default_factory=_UplinkMessage)

    device_info: _DeviceInfo | None = None
    time: datetime | None = None
    data: bytes = b""
    f_cnt: int = 0
    f_port: int = 0

    def uplink(self) -> Uplink | None:
        """None if neither server wrote this."""
        if ids := self.end_device_ids:
            # A device's ID is unique only within its application.
            device = f"{ids.application_ids.application_id}/{ids.device_id}" if ids.application_ids else ids.device_id
            message = self.uplink_message
            return Uplink(device, message.frm_payload, self.received_at, message.f_cnt, message.f_port)
        if info := self.device_info:
            return Uplink(info.dev_eui, self.data, self.time, self.f_cnt, self.f_port)
        return None
