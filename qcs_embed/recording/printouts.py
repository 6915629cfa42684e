"""Rows as firmware prints them, such as "10:00:00.000 -> (1, 2)" or "x:1,y:2", rewritten as plain rows."""

import re
from collections.abc import Sequence

from qcs_embed.recording.cells import kind_of
from qcs_embed.recording.layout import Dialect, find_dialect
from qcs_embed.recording.table import Kind

MONITOR_STAMP = re.compile(r"(?m)^(\d\d:\d\d:\d\d\.\d+) ->")  # as the Arduino serial monitor starts each line
WRAPPED = re.compile(r"(?m)^(\S+ -> )?(?:[(\[]([^()\[\]\n]*)[)\]]|([^;\n]*);) *$")  # (1, 2) or [1, 2] or 1,2;
LABEL = re.compile(r"([^\W\d][\w.]*) ?[:=] *(?=[-+.\d]|nan)")


def to_plain_rows(text: str, sample: Sequence[str], decimal: str | None) -> tuple[str, Dialect, str]:
    """The plain text, its dialect, and a header if the rows had labels. Line numbers do not change."""
    if 2 * sum(bool(WRAPPED.match(line)) for line in sample) > len(sample):
        text, *sample = (WRAPPED.sub(r"\1\2\3", part) for part in (text, *sample))
    dialect = find_dialect([LABEL.sub("", MONITOR_STAMP.sub("", line)) for line in sample], decimal)
    if any(map(MONITOR_STAMP.match, sample)):
        text, *sample = (MONITOR_STAMP.sub(rf"\1{dialect.separator}", part) for part in (text, *sample))

    usual = sample[len(sample) // 2]
    labels, cells = LABEL.findall(usual), dialect.split(LABEL.sub("", usual))
    kinds = [kind_of(cell) for cell in cells if cell]
    stamps = ["time"] if kinds[:1] == [Kind.TIME] else []
    is_usual = 2 * sum(LABEL.findall(line) == labels for line in sample) > len(sample)
    if not labels or not is_usual or len(kinds) != len(stamps + labels) or Kind.TEXT in kinds:
        return text, dialect, ""
    # A row with other labels keeps them, and so shows up as a bad row.
    row = re.compile("(?m)^(.*?)" + "(.*?)".join(rf"\b{re.escape(label)} ?[:=] *" for label in labels))
    return row.sub(lambda found: "".join(found.groups()), text), dialect, dialect.separator.join(stamps + labels)
