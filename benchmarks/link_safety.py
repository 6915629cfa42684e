"""Wrong rows on a simulated bad link."""

import argparse
import logging
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tables import ROOT, publish

import qcs_embed as qcs
from qcs_embed.codegen import generator
from qcs_embed.exporting import javascript

sys.path.append(str(ROOT / "tests"))
import links
import models

CASES = "244", "51", "20", "11", "244 slices", "20 slices"
SLICES_FAULTS = links.Faults(loss=0.005, burst=0.00025)  # with more, few rows would be left to score
SAFETY_COLUMNS = {"Packet, bytes": "", "Through": "", "Packets": ",", "Wrong": ",", "Sure": ".1%", "Backlog": ".1%"}
SIGNAL_ROWS = 20_011
PACKETS_A_SENSOR = 25_000  # so that one file's rows fit the temporary folder


def safety(case: str, count: int, seed: int, model: qcs.Model, package: Path) -> Iterator[dict[str, object]]:
    size, faults = int(case.split()[0]), SLICES_FAULTS if model.restart_every else links.Faults()
    ways = {
        "C": links.through_c,
        "JavaScript": partial(links.through_javascript, package=package),
        "`listen`": links.through_listen,
        "`decode`": links.through_decode,
    }

    def simulate(sensor: int, *manner: Any) -> tuple[int, list[links.Score]]:
        rng = np.random.default_rng([seed, size, sensor])
        noise = rng.integers(-5000, 5000, (SIGNAL_ROWS, 1)).astype(np.int16)  # so that a row out of place shows
        truth = links.Truth(models.signal(model, SIGNAL_ROWS) // 4 + noise)
        arrived = links.link(links.sensor(model, truth, [size], PACKETS_A_SENSOR, rng, *manner[:1]), rng, *manner[1:])
        scores = [links.score(model, truth, way(model, arrived)) for way in ways.values()]
        print(case, sensor, len(arrived), *map(tuple, scores), file=sys.stderr, flush=True)
        return len(arrived), scores

    arrived, scores = 0, list[list[links.Score]]()
    while arrived < count:
        more, new = simulate(len(scores), links.Habits(), faults)
        arrived, scores = arrived + more, [*scores, new]
    _, backlogs = simulate(0, links.STEADY, links.BACKLOG)
    alike = defaultdict(list)  # ways with the same figures share a row
    for way, totals, backlog in zip(ways, np.sum(scores, 0), backlogs, strict=True):
        rows, sure_rows, *wrong = totals
        alike[sum(wrong), sure_rows / rows, backlog.sure_rows / backlogs[-1].rows].append(way)
    for figures, names in alike.items():
        yield dict(zip(SAFETY_COLUMNS, (case, ", ".join(names), arrived, *figures), strict=True))


def link_safety(cases: list[str], count: int, seed: int) -> None:
    plain, rows = models.variable(bound=2000, step=11), []
    plain = replace(plain, signal=replace(plain.signal, sample_rate=100.0))
    logging.disable(logging.WARNING)
    for case in cases:
        model = replace(plain, restart_every=10 if case.endswith("slices") else None)
        with tempfile.TemporaryDirectory() as work:
            generator.write(generator.sources(model, "codec"), Path(work))
            javascript.build(model, Path(work), "codec")
            packets = count // 4 if model.restart_every else count
            rows += safety(case, packets, seed, model, Path(work, javascript.FOLDER))
    publish("link_safety", SAFETY_COLUMNS, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=1_000_000, help="for each size; a quarter of it for slices")
    parser.add_argument("--cases", nargs="+", default=CASES, help="a size in bytes, perhaps with 'slices'")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    link_safety(arguments.cases, arguments.packets, arguments.seed)


if __name__ == "__main__":
    main()
