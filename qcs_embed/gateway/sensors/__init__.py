"""Follows one device's packets of one model: which are new, and where and when their rows belong."""

from qcs_embed.gateway.sensors.format1 import Format1Sensor
from qcs_embed.gateway.sensors.format2 import Format2Sensor
from qcs_embed.gateway.sensors.sensor import Sensor

__all__ = ["Format1Sensor", "Format2Sensor", "Sensor"]
