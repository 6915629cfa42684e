"""Proof that a model is safe to turn into C: no overflow, no index out of range, no cell read before it is written."""

import math
from collections.abc import Sequence

import numpy as np

from qcs_embed import limits
from qcs_embed.codec.arithmetic import TABLE_SIZE, Layer, worst_accumulator
from qcs_embed.errors import InputError
from qcs_embed.model import KERNEL_OVERREAD, MIXTURE_PARAMETERS, Codec, Entropy, Guard, Model, Network, Pursuit, Signal
from qcs_embed.model.packet import TAG_BITS


def check(model: Model) -> None:
    _need(0 <= model.tag < 1 << TAG_BITS, "tag")
    _need(limits.MIN_PACKET <= model.packet <= limits.MAX_PACKET, "packet size")
    _check_codec(model.codec)
    _check_signal(model.signal, model.codec)


def _need(condition: object, what: str) -> None:
    if not condition:
        raise InputError(f"The model is not valid: bad {what}. Train it again, or restore it from a copy.")


def _array(values: np.ndarray, dtype: str, shape: tuple[int, ...], what: str, *within: int) -> None:
    _need(values.dtype == dtype and values.shape == shape and values.size, what)
    _need(not within or within[0] <= values.min() <= values.max() <= within[1], what)


def _size(network: Network) -> int:
    return network.result.stop - network.result.start


def _check_layers(layers: Sequence[Layer], written: np.ndarray, inputs: slice) -> None:
    """Marks in `written` what the layers write. They must leave the `inputs` alone."""
    _need(len(layers) <= limits.MAX_LAYERS, "number of layers")
    for layer in layers:
        _need(layer.weights.ndim == 2 and layer.weights.size and layer.weights.dtype in ("int8", "int16"), "weights")
        _array(layer.bias, "int32", (layer.outputs,), "bias")
        _need(worst_accumulator(layer.weights, layer.bias) < 2**31, "weights, which could overflow an accumulator")
        _need(0 <= layer.shift <= 31, "shift")
        if layer.table is not None:
            _array(layer.table, "int16", (TABLE_SIZE,), "activation table")
            _need(not layer.relu, "activation")
        source, target = (
            slice(layer.source, layer.source + layer.inputs),
            slice(layer.target, layer.target + layer.outputs),
        )
        _need(min(source.start, target.start) >= 0 and max(source.stop, target.stop) <= len(written), "layer place")
        apart = all(target.stop <= other.start or other.stop <= target.start for other in (source, inputs))
        _need(layer.source % 2 == 0 and apart and not layer.weights[:, ~written[source]].any(), "layer place")
        written[target] = True


def _check_network(network: Network) -> None:
    _need(0 < network.inputs <= limits.MAX_CELLS, "network size")
    _check_layers(network.layers, np.arange(limits.MAX_CELLS) < network.inputs, slice(0, network.inputs))
    _need(
        all(layer.source + layer.inputs <= network.cells - KERNEL_OVERREAD for layer in network.layers), "layer place"
    )


def _check_codec(codec: Codec) -> None:
    largest = limits.MAX_VARIABLE_FRAME if codec.entropy else limits.MAX_FRAME
    _need(codec.hop > 0 and 0 < codec.frame_in <= largest and 0 < codec.frame_out <= largest, "window")
    _need(1 <= codec.span <= (limits.MAX_SPAN if codec.entropy else 1), "span")
    _check_network(codec.encoder)
    _check_network(codec.decoder)
    _need(codec.encoder.inputs == codec.span * codec.frame_in and _size(codec.decoder) == codec.frame_out, "shape")
    _need(0 < codec.latents <= limits.MAX_LATENTS and bool(codec.quantizers) != bool(codec.entropy), "quantizer")
    for quantizer in codec.quantizers:
        levels = quantizer.codebook.size
        _need(quantizer.count > 0 and 2 <= levels <= limits.MAX_LEVELS, "number of levels")
        _array(quantizer.codebook, "int16", (levels,), "code book")
        _array(quantizer.thresholds, "int16", (levels - 1,), "thresholds")
        _need((np.diff(quantizer.thresholds.astype(int)) >= 0).all(), "order of thresholds")
    _need(codec.entropy or sum(quantizer.count for quantizer in codec.quantizers) == codec.latents, "quantizer")
    if codec.pursuit:
        _check_pursuit(codec.pursuit, codec)
    else:
        _need(codec.decoder.inputs == codec.span * codec.latents, "shape")
    _check_guard(codec.guard, codec)
    if codec.entropy:
        _check_entropy(codec.entropy, codec)


def _check_pursuit(pursuit: Pursuit, codec: Codec) -> None:
    length = codec.decoder.inputs
    _need(length == _size(codec.encoder) and length <= limits.MAX_SPARSE_LENGTH, "pursuit")
    _need(0 < pursuit.atoms <= limits.MAX_ATOMS and 0 <= pursuit.tolerance < 2**31, "pursuit")
    _need(len(codec.quantizers) == 2 and codec.quantizers[1].count == pursuit.atoms, "pursuit")
    _need(0 <= codec.quantizers[1].codebook.min() <= codec.quantizers[1].codebook.max() < length, "positions")
    _array(pursuit.gram, "int16", (length, length), "Gram matrix")
    _array(
        pursuit.neighbours, "int16", (length, min(pursuit.neighbours.size // length, 8)), "neighbours", 0, length - 1
    )
    _array(pursuit.schedule, "int32", (min(pursuit.schedule.size, 1024),), "schedule", 0, 2**pursuit.atoms - 2)
    _need(pursuit.schedule[0] == 0, "schedule")


def _check_guard(guard: Guard, codec: Codec) -> None:
    shape = (codec.channels_in,)
    _array(guard.bound, "int32", shape, "error bound", 0, 65535)
    _array(guard.gain, "int32", shape, "error gain", 0, 2**31 - 1)
    _array(guard.step, "int16", shape, "residual step", 0, 15)
    _need((guard.bound.astype(int) * guard.gain < 2**26).all(), "error gain")
    _need(0 <= guard.refill <= guard.capacity <= 2**30, "error budget")
    if guard.centre is not None:
        _array(guard.centre, "int16", shape, "centre")
        _need(not codec.entropy and not guard.projection, "guard")
    if monitor := codec.monitor:
        _check_network(monitor)
        _need(_size(monitor) == codec.frame_in, "guard")
    if codec.entropy:
        _need(not guard.projection and ((1 << guard.step.astype(int) >> 1) <= guard.bound).all(), "residual step")


def _check_entropy(entropy: Entropy, codec: Codec) -> None:
    _need(1 <= entropy.shift <= 8, "quantizer step")
    _need(1 <= entropy.past <= 4 and 0 <= entropy.trunk < len(entropy.layers), "prior")
    _array(entropy.sigmoid, "int16", (TABLE_SIZE,), "sigmoid table", 0, 32767)
    _need((np.diff(entropy.sigmoid) >= 0).all(), "sigmoid table")
    _array(entropy.sharpness, "int16", (256,), "sharpness table", 1, 32767)
    prior = codec.prior
    assert prior
    depth, odd = divmod(len(entropy.layers) - entropy.trunk, codec.latents)
    _need(not odd and prior.inputs <= limits.MAX_CELLS, "prior")
    written, inputs = np.zeros(limits.MAX_CELLS, bool), slice(0, prior.inputs)
    current = prior.inputs - codec.latents
    written[:current] = True
    _check_layers(entropy.layers[: entropy.trunk], written, inputs)
    for latent, first in enumerate(range(entropy.trunk, len(entropy.layers), depth)):
        _check_layers(entropy.layers[first : first + depth], written, inputs)
        last = entropy.layers[first + depth - 1]
        _need(last.outputs == MIXTURE_PARAMETERS and last.target == entropy.layers[-1].target, "prior")
        written[current + latent] = True
    _need(len(prior.layers) <= limits.MAX_LAYERS, "number of layers")
    _need(all(layer.source + layer.inputs <= prior.cells - KERNEL_OVERREAD for layer in prior.layers), "layer place")


def _check_signal(signal: Signal, codec: Codec) -> None:
    _need(signal.channels and (signal.sample_rate is None or 0 < signal.sample_rate < math.inf), "signal")
    if front := signal.front_end:
        _array(front.matrix, "float64", (codec.channels_in, codec.channels_out), "matrix")
        _need(np.isfinite(front.matrix).all() and 0 <= front.noise < math.inf and codec.hop == 1, "front end")
        _need(front.sparsity is None or 0 < front.sparsity <= codec.channels_out, "front end")
    _need((len(signal.inputs), len(signal.outputs)) == (codec.channels_in, codec.channels_out), "channels")
    for channel in (*signal.inputs, *signal.channels):
        _need(0 < channel.scale < 1e300 and 0 < channel.deviation < 1e300 and abs(channel.offset) < 1e300, "channel")
        _need(channel.bits in (16, 32) and channel.bits == signal.channels[0].bits, "channel")
