"""The facts as tables, for the terminal and the page alike. The first row holds the headings."""

from qcs_embed.report.facts import Facts
from qcs_embed.report.sentences import decibels, duration, number
from qcs_embed.support.wording import plain

Table = list[list[str]]


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in table)
    return "\n".join("  " + "  ".join(cells).rstrip() for cells in lines)


def channels(facts: Facts) -> Table:
    if not facts.evaluation:
        return []
    scores, bounded = facts.evaluation.channels, facts.model.max_errors is not None
    columns = {
        "Channel": [plain(f"{score.name} ({score.unit})" if score.unit else score.name) for score in scores],
        "NMSE": [decibels(score.nmse_db) for score in scores],
        "RMS error": [number(score.rms_error) for score in scores],
        "Largest error": [number(score.max_error) for score in scores],
    }
    if not facts.model.codec.entropy:
        columns["Largest unflagged"] = [number(score.max_unflagged_error) for score in scores]
    if bounded:
        columns["Bound"] = [number(score.bound) for score in scores]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def codecs(facts: Facts) -> Table:
    if not (comparison := facts.comparison):
        return []
    ours = comparison.bits_per_sample
    rows = [["Codec", "Bits a sample at equal error", "NMSE at equal rate"]]
    rows.append(["this model", number(ours), decibels(comparison.nmse_db)])
    for match in comparison.matches:
        bits = "not reached" if match.bits_per_sample is None else number(match.bits_per_sample)
        rows.append([plain(match.name), bits, decibels(match.nmse_db)])
    return rows


def targets(facts: Facts) -> Table:
    if not facts.targets:
        return []
    rows = [["Core", "Flash, bytes", "RAM with stack", "Modelled cycles a window", "Worst seen", "Cycles a sample"]]
    for core, cost in facts.targets.items():
        counts = cost.flash, cost.ram, cost.cycles, cost.worst_cycles
        rows.append([core, *(f"{count:,}" for count in counts), number(cost.cycles / facts.model.codec.frame_out)])
    return rows


def radio(facts: Facts) -> Table:
    if not facts.budget:
        return []
    rows = [["Each day", "Packets", "Airtime", "Radio, J", "Encoding, J"]]
    for name, day in {"this model": facts.budget.coded, "raw samples": facts.budget.raw}.items():
        joules = map(number, (day.radio_joules, day.encoder_joules))
        rows.append([name, number(day.packets), duration(day.airtime_seconds), *joules])
    return rows
