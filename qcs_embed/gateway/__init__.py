"""The live receiver: a source gives messages, a Receiver turns them into records, and outputs take those."""

from qcs_embed.gateway.broker import Broker
from qcs_embed.gateway.messages import Uplink
from qcs_embed.gateway.mqtt import Publisher, check_no_feedback, from_mqtt
from qcs_embed.gateway.outputs import open_csv, open_json_lines
from qcs_embed.gateway.receiver import Receiver, Record, listen
from qcs_embed.gateway.serial_port import from_serial

__all__ = [
    "Broker",
    "Publisher",
    "Receiver",
    "Record",
    "Uplink",
    "check_no_feedback",
    "from_mqtt",
    "from_serial",
    "listen",
    "open_csv",
    "open_json_lines",
]
