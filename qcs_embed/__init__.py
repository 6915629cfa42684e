"""Sensor codecs: trained in torch, run as verified fixed-point C."""
