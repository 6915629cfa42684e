"""Proof that a model is safe to turn into C. Each stage checks itself; this checks what surrounds them."""

import math
import re

import numpy as np

from qcs_embed import limits
from qcs_embed.codec.checks import need, need_array
from qcs_embed.codec.stage import Codec
from qcs_embed.model import Model, Signal
from qcs_embed.model.packet import TAG_BITS


def check(model: Model) -> None:
    need(re.fullmatch("[0-9a-f]{16}", model.id), "id")
    need(all(0 <= tag < 1 << TAG_BITS for tag in model.tags) and model.tag != model.format1_tag, "tag")
    need(limits.MIN_PACKET <= model.packet <= limits.MAX_PACKET, "packet size")
    model.codec.check()
    need(model.max_delay is None or model.max_delay >= model.codec.hop, "cap on a packet's rows")
    _check_signal(model.signal, model.codec)


def _check_signal(signal: Signal, codec: Codec) -> None:
    need(signal.channels and (signal.sample_rate is None or 0 < signal.sample_rate < math.inf), "signal")
    if front := signal.front_end:
        need_array(front.matrix, "float64", (codec.channels_in, codec.channels_out), "matrix")
        need(np.isfinite(front.matrix).all() and 0 <= front.noise < math.inf and codec.hop == 1, "front end")
        need(front.sparsity is None or 0 < front.sparsity <= codec.channels_out, "front end")
    need((len(signal.inputs), len(signal.outputs)) == (codec.channels_in, codec.channels_out), "channels")
    for channel in (*signal.inputs, *signal.channels):
        need(0 < channel.scale < 1e300 and 0 < channel.deviation < 1e300 and abs(channel.offset) < 1e300, "channel")
        need(channel.bits == codec.sample_bits, "channel")
