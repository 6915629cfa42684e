"""What export and eval print."""

from qcs_embed.report import quality, sentences, tables
from qcs_embed.report.facts import Facts

_RADIO = sentences.delay, sentences.airtime, sentences.energy, tables.radio, sentences.assumptions
_VERDICT = sentences.headline, sentences.bound, sentences.bound_seen
SHORT = (quality.chosen, *_VERDICT, quality.kept, sentences.verdict, sentences.verified, tables.targets, *_RADIO)
FULL = (*_VERDICT, sentences.windows, tables.channels, sentences.verdict, tables.codecs, sentences.fairness, *_RADIO)


def text(facts: Facts, full: bool) -> str:
    parts = [part(facts) for part in (FULL if full else SHORT)]
    return "\n".join(part if isinstance(part, str) else tables.as_text(part) for part in parts if part)
