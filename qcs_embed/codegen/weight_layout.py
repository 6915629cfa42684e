"""How the generated C stores layers. qcs_dense.h and qcs_lanes.h describe the same orders from the kernels' side."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qcs_embed.codec.arithmetic import Layer

_COLUMNS = 110


class Shape(NamedTuple):
    """The arguments of QCS_KERNEL. Layers of one shape share their code in the encoder."""

    inputs: int
    outputs: int
    bits: int
    shift: int
    activation: str

    @property
    def pairs(self) -> int:
        return (self.inputs + 1) // 2


def shape(layer: Layer) -> Shape:
    # Bytes come in groups of four rows, which would save nothing over two rows of 16 bits.
    bits = 8 if layer.weights.dtype == np.int8 and layer.outputs > 2 else 16
    activation = "QCS_TABLE" if layer.table is not None else "QCS_RELU" if layer.relu else "QCS_LINEAR"
    return Shape(layer.inputs, layer.outputs, bits, layer.shift, activation)


def table(layer: Layer) -> tuple[int, ...]:
    """The layer's table as a value that compares; empty if it has none."""
    return () if layer.table is None else tuple(layer.table.tolist())


def c_array(values: ArrayLike) -> str:
    """Integers as C initialisers, without the braces, in indented lines."""
    return _lines([str(value) for value in np.ravel(values).tolist()])


def _lines(items: Sequence[str]) -> str:
    each = max(1, (_COLUMNS - 4) // (max(map(len, items), default=0) + 2))
    return textwrap.indent(",\n".join(", ".join(items[at : at + each]) for at in range(0, len(items), each)), "    ")


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _padded(values: np.ndarray, *size: int) -> np.ndarray:
    return np.pad(values, [(0, want - have) for want, have in zip(size, values.shape, strict=True)])


def _pair_by_pair(weights: np.ndarray, rows: int, pairs: int) -> np.ndarray:
    """For each pair of inputs in turn, each row's two weights; padded with zeros."""
    return _padded(weights, rows, 2 * pairs).reshape(rows, pairs, 2).transpose(1, 0, 2).ravel()


def _calls(macro: str, values: np.ndarray, arguments: int) -> Iterator[str]:
    return (f"{macro}({', '.join(map(str, row))})" for row in values.reshape(-1, arguments).tolist())


def encoder_table(entries: Sequence[int]) -> str:
    return _lines([*_calls("QCS_ENTRY", np.column_stack([entries, np.roll(entries, -1)]), 2)])


def encoder_words(layer: Layer) -> str:
    """The initialisers of the encoder's stream: each group's biases, then its weights."""
    pairs, bits = shape(layer).pairs, shape(layer).bits
    rows_per_call = 32 // bits
    ends = range((layer.outputs - 1) % 4 + 1, layer.outputs + 1, 4)
    lines = []
    for group in (slice(max(0, end - 4), end) for end in ends):
        rows = _round_up(group.stop - group.start, rows_per_call)
        weights = _pair_by_pair(layer.weights[group], rows, pairs)
        lines.append(_lines([*_calls(f"QCS_B{bits}", _padded(layer.bias[group], rows), rows_per_call)]))
        lines.append(_lines([*_calls(f"QCS_W{bits}", weights, 2 * rows_per_call)]))
    return ",\n".join(lines)


def decoder_weights(layer: Layer) -> np.ndarray:
    """The decoder's panels, always of 16 bits."""
    pairs = shape(layer).pairs
    if layer.outputs <= 4:
        # Whole vectors of inputs, and room for a last load that is wider than the panel.
        panel = _pair_by_pair(layer.weights, _round_up(layer.outputs, 2), _round_up(pairs, 4))
        return _padded(panel, panel.size + 12)
    panels = np.split(layer.weights, range(32, layer.outputs, 32))
    return np.concatenate([_pair_by_pair(panel, _round_up(len(panel), 16), pairs) for panel in panels])


def decoder_bias(layer: Layer) -> np.ndarray:
    return _padded(layer.bias, _round_up(layer.outputs, 16))


def rom_arrays(text: str) -> list[str]:
    """The names of the arrays that this C puts in flash."""
    return re.findall(r"^static const \w+ (\w+)(?:\[\w*\])+ QCS_ROM ", text, re.MULTILINE)


HELPERS: dict[str, Any] = {
    "rom_arrays": rom_arrays,
    "c_array": c_array,
    "layer_shape": shape,
    "layer_table": table,
    "encoder_table": encoder_table,
    "encoder_words": encoder_words,
    "decoder_weights": decoder_weights,
    "decoder_bias": decoder_bias,
}
