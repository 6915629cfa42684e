"""How the generated C stores a layer. firmware/common/qcs_layer.h describes the same order from the kernels' side."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arithmetic import Layer


def c_array(values: ArrayLike) -> str:
    """Integers as C initialisers, without the braces: indented lines of at most 110 columns."""
    # C reads -2147483648 as the negative of a number too big for an int32_t.
    words = ("INT32_MIN" if value == -(2**31) else str(value) for value in np.ravel(values).tolist())
    return textwrap.fill(", ".join(words), 110, initial_indent="    ", subsequent_indent="    ")


def distinct_tables(layers: Sequence[Layer]) -> list[tuple[int, ...]]:
    return list(dict.fromkeys(tuple(layer.table.tolist()) for layer in layers if layer.table is not None))


def table_number(layer: Layer, tables: list[tuple[int, ...]]) -> int | None:
    return None if layer.table is None else tables.index(tuple(layer.table.tolist()))


HELPERS: dict[str, Any] = {helper.__name__: helper for helper in (c_array, distinct_tables, table_number)}
