"""The facts as JSON. It never holds a sample."""

import json
from dataclasses import asdict
from typing import Any

from qcs_embed import modelfile
from qcs_embed.evaluation.scoring import Comparison, Evaluation, prdn, window_rows
from qcs_embed.report.facts import Facts
from qcs_embed.version import __version__


def dumps(facts: Facts) -> str:
    model, score, verified = facts.model, facts.score, facts.verified
    values = {
        "version": __version__,
        "model": modelfile.model_id(model),
        "measured_on": facts.measured_on,
        "nmse_db": score and score.nmse_db,
        "prdn": score and prdn(score.nmse_db),
        "bits_per_sample": score and score.bits_per_sample,
        "packet": facts.packet,
        "window_rows": window_rows(model),
        "max_errors": model.max_errors,
        "sample_rate": facts.sample_rate,
        "packet_delay_seconds": facts.delay,
        **(_evaluation(facts.evaluation) if facts.evaluation else {}),
        "comparison": facts.comparison and _comparison(facts.comparison),
        "verified": verified and {"windows": verified.windows, "mismatches": verified.mismatches},
        "targets": {core: asdict(cost) for core, cost in facts.targets.items()},
        "radio": _radio(facts),
    }
    return json.dumps(values, indent=2, allow_nan=False) + "\n"


def _evaluation(evaluation: Evaluation) -> dict[str, Any]:
    windows = evaluation.windows
    return {
        "rows": evaluation.rows,
        "packets": evaluation.trip.packets,
        "bytes": evaluation.trip.bytes,
        "bound_held": evaluation.bound_held,
        "windows": asdict(windows) | {"median_at": windows.median_at._asdict(), "worst_at": windows.worst_at._asdict()},
        "channels": list(map(asdict, evaluation.channels)),
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "nmse_db": comparison.nmse_db,
        "bits_per_sample": comparison.bits_per_sample,
        "ratio": comparison.ratio,
        "simple_codec_wins": comparison.beaten,
        "codecs": list(map(asdict, comparison.matches)),
    }


def _radio(facts: Facts) -> dict[str, Any] | None:
    if not (facts.link and facts.budget):
        return None
    link = {"link": facts.link.name, "assumptions": asdict(facts.link.assumptions), "core": facts.core}
    return link | asdict(facts.budget) | {"fits": facts.budget.fits, "pays": facts.budget.pays}
