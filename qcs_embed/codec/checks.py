"""What stages use to prove that they are safe to turn into C: no overflow, and no cell read before it is written."""

from collections.abc import Sequence

import numpy as np

from qcs_embed import limits
from qcs_embed.codec.arithmetic import KERNEL_OVERREAD, TABLE_SIZE, Layer, Network, worst_accumulator
from qcs_embed.errors import InputError


def need(condition: object, what: str) -> None:
    if not condition:
        raise InputError(f"The model is not valid: bad {what}. Train it again, or restore it from a copy.")


def need_array(values: np.ndarray, dtype: str, shape: tuple[int, ...], what: str, *within: int) -> None:
    """`within`, if given, is the lowest and the highest value allowed."""
    need(values.dtype == dtype and values.shape == shape and values.size, what)
    need(not within or within[0] <= values.min() <= values.max() <= within[1], what)


def check_layers(layers: Sequence[Layer], written: np.ndarray, inputs: slice) -> None:
    """Marks in `written` what the layers write. They must leave the `inputs` alone."""
    need(len(layers) <= limits.MAX_LAYERS, "number of layers")
    for layer in layers:
        need(layer.weights.ndim == 2 and layer.weights.size and layer.weights.dtype in ("int8", "int16"), "weights")
        need_array(layer.bias, "int32", (layer.outputs,), "bias")
        need(worst_accumulator(layer.weights, layer.bias) < 2**31, "weights, which could overflow an accumulator")
        need(0 <= layer.shift <= 31, "shift")
        if layer.table is not None:
            need_array(layer.table, "int16", (TABLE_SIZE,), "activation table")
            need(not layer.relu, "activation")
        source, target = (
            slice(layer.source, layer.source + layer.inputs),
            slice(layer.target, layer.target + layer.outputs),
        )
        need(min(source.start, target.start) >= 0 and max(source.stop, target.stop) <= len(written), "layer place")
        apart = all(target.stop <= other.start or other.stop <= target.start for other in (source, inputs))
        need(layer.source % 2 == 0 and apart and not layer.weights[:, ~written[source]].any(), "layer place")
        written[target] = True


def check_network(network: Network) -> None:
    need(0 < network.inputs <= limits.MAX_CELLS, "network size")
    check_layers(network.layers, np.arange(limits.MAX_CELLS) < network.inputs, slice(0, network.inputs))
    need(all(layer.source + layer.inputs <= network.cells - KERNEL_OVERREAD for layer in network.layers), "layer place")
