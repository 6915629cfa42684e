"""Seeded random gateway networks, which need no training."""

from itertools import pairwise

import models
import msgspec
import numpy as np

from qcs_embed.codec.gateway_network import TAPS, GatewayNetwork


def stage(channels, stride=4, width=18, depth=3, clamp=40):
    rng, cells = np.random.default_rng(0), stride * channels
    *hidden, last = pairwise([cells, *[width] * (depth - 1), cells])
    layers = [models.layer(rng, 0, TAPS * inputs, 0, outputs, "relu") for inputs, outputs in hidden]
    layers.append(models.layer(rng, 0, TAPS * last[0], 0, last[1], gain=0.05))
    gain = np.resize(np.array([300, 65535, 17], np.int32), channels)
    return GatewayNetwork(stride, gain, np.resize(np.array(clamp, np.int16), channels), tuple(layers))


def behind(model, network):
    return models.finish(msgspec.structs.replace(model.codec, gateway_network=network))
