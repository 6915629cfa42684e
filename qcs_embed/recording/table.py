"""What each format's reader returns: all the file's columns, before any is chosen or checked."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from qcs_embed.support.wording import printable

NAME_AND_UNIT = re.compile(r"(.+?) ?[(\[]([^()\[\]]*)[)\]]")


class Kind(StrEnum):
    NUMBER = "number"
    TIME = "time"  # written as a date or as a clock reading; its values are seconds
    TEXT = "text"
    EMPTY = "empty"


@dataclass(frozen=True)
class Column:
    number: int  # position in the file, from 1
    name: str = ""
    unit: str = ""
    kind: Kind = Kind.NUMBER

    @property
    def label(self) -> str:
        return self.name or str(self.number)


@dataclass(frozen=True)
class Table:
    values: np.ndarray  # (rows, columns); NaN where there is no number
    columns: Sequence[Column]
    sample_rate: float | None = None
    notes: Sequence[str] = ()
    may_hold_time: bool = False  # false where the format holds only signals
    start: float | None = None  # the first row's time in seconds, where the file states it
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"


def name_columns(titles: Sequence[str], units: Sequence[str] = (), kinds: Sequence[Kind] = ()) -> list[Column]:
    """Columns with distinct names. The title "x (mV)" gives a unit, unless the brackets tell titles apart."""
    titles = [printable(title) for title in titles]
    parts = [found.groups() if (found := NAME_AND_UNIT.fullmatch(title)) else (title, "") for title in titles]
    uses = Counter(name.casefold() for name, _ in parts)
    columns: list[Column] = []
    for index, (name, unit) in enumerate(parts):
        if uses[name.casefold()] > 1:
            name, unit = titles[index], ""
        while name and any(name.casefold() == column.name.casefold() for column in columns):
            name = f"{name}_{index + 1}"
        if index < len(units) and units[index]:
            unit = printable(units[index]).strip("()[]")
        columns.append(Column(index + 1, name, unit, kinds[index] if kinds else Kind.NUMBER))
    return columns
