"""The facts in words, for the terminal and the page alike. Each function gives None where there is nothing to say."""

from dataclasses import asdict

from qcs_embed import radio
from qcs_embed.evaluation.scoring import Place, prdn, window_rows
from qcs_embed.report.facts import Facts
from qcs_embed.support.wording import plain

CHANNELS_NAMED = 8


def number(value: float | None) -> str:
    """Three digits, or all of a large number's."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"


def decibels(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f} dB"


def duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60), ("s", 0.5))
    unit, size = next(((unit, max(size, 1)) for unit, size in units if seconds >= 2 * size), ("ms", 1e-3))
    return f"{number(seconds / size)} {unit}"


def place(facts: Facts, at: Place) -> str:
    row = f"vector {at.row // window_rows(facts.model) + 1:,}" if facts.sparse else f"row {at.row + 1:,}"
    several = facts.evaluation and len(facts.evaluation.trip.originals) > 1
    return row + (f" of segment {at.segment + 1:,}" if several else "")


def headline(facts: Facts) -> str:
    if not (score := facts.score):
        return "Rate and error are unknown: the model holds no figures from training. Run eval on a recording."
    if facts.evaluation and all(channel.nmse_db is None for channel in facts.evaluation.channels):
        return f"{score.bits_per_sample:.3f} bits a sample. The recording never changes, so NMSE has no meaning."
    return (
        f"NMSE {score.nmse_db:.2f} dB (PRDN {number(prdn(score.nmse_db))}%) at {score.bits_per_sample:.3f} bits "
        f"a sample, on {facts.measured_on}, in packets of up to {facts.packet} bytes."
    )


def verdict(facts: Facts) -> str | None:
    if not (comparison := facts.comparison):
        return "The recording is too short or too even to compare with the simple codecs." if facts.evaluation else None
    best, ratio = comparison.matches[0], comparison.ratio
    name = plain(best.name)
    if ratio is None:
        at_rate = "" if best.nmse_db is None else f" At this rate the best, {name}, gives {decibels(best.nmse_db)}."
        return f"No simple codec got the error this low, at any rate tried.{at_rate}"
    if comparison.beaten:
        return f"A simple codec wins: at equal error {name} needs {number(round(100 * (1 - ratio), 1))}% fewer bits."
    return f"This model wins: at equal error the best simple codec, {name}, needs {ratio:.2f} times its bits."


def fairness(facts: Facts) -> str | None:
    if not facts.comparison:
        return None
    where = (
        "The simple codecs were fitted on one half of an excerpt, and all codecs scored on the other."
        if facts.evaluation
        else "The simple codecs were fitted on the training data, and scored on the validation data."
    )
    return f"{where} Only this model's rate counts packet headers."


def bound(facts: Facts) -> str:
    model = facts.model
    if model.max_errors is None:
        return "This model promises no bound on the error of one sample."
    pairs = list(zip(model.signal.channels, model.max_errors, strict=True))
    named = [plain(f"{channel.name} {bound:.6g} {channel.unit}").strip() for channel, bound in pairs[:CHANNELS_NAMED]]
    more = f", and {len(pairs) - len(named)} more channels" if len(pairs) > len(named) else ""
    return f"No {'' if model.codec.entropy else 'unflagged '}sample is off by more than: {', '.join(named)}{more}."


def bound_seen(facts: Facts) -> str | None:
    if not facts.evaluation or facts.evaluation.bound_held is None:
        return None
    share = max(channel.max_unflagged_error / channel.bound for channel in facts.evaluation.channels if channel.bound)
    outcome = "The bound held" if facts.evaluation.bound_held else "THE BOUND WAS BROKEN"
    return f"{outcome}: the largest such error here was {share:.0%} of it."


def windows(facts: Facts) -> str | None:
    if not facts.evaluation:
        return None
    found = facts.evaluation.windows
    flagged = "" if facts.model.codec.entropy else f" {found.flagged:,} flagged ({found.flagged / found.count:.2%})."
    what = "vectors" if facts.sparse else f"windows of {found.rows} rows"
    return (
        f"{found.count:,} {what}: median {decibels(found.median_nmse_db)}, 99th percentile "
        f"{decibels(found.p99_nmse_db)}, worst {decibels(found.worst_nmse_db)} at {place(facts, found.worst_at)}."
        f"{flagged}"
    )


def verified(facts: Facts) -> str | None:
    if not facts.verified:
        return None
    cores = f" and on emulated {', '.join(facts.verified.targets)}" if facts.verified.targets else ""
    return (
        f"Verified: the C against the Python reference, on this machine{cores}: "
        f"{facts.verified.windows:,} windows, {facts.verified.mismatches:,} mismatches."
    )


def delay(facts: Facts) -> str | None:
    if facts.delay is None:
        return None
    return f"At {facts.sample_rate:g} Hz a packet takes {duration(facts.delay)} to fill, on average."


def airtime(facts: Facts) -> str | None:
    if not (link := facts.link):
        return None
    if not (budget := facts.budget):
        lacking = "a rate from eval" if not facts.score else "a --target" if facts.sample_rate else "--sample-rate"
        return f"{link.name}: the radio budget needs {lacking}."
    needed, allowed = budget.coded.airtime_seconds, budget.allowed_seconds
    limit = f"the airtime that a {link.assumptions.duty_percent:g}% duty cycle allows"
    limit = limit if allowed < radio.DAY else "all the airtime there is"
    if budget.fits:
        outcome = f"The stream fits {link.name}: it takes {number(100 * needed / allowed)}% of {limit}."
    else:
        outcome = f"The stream does not fit {link.name}: it needs {number(needed / allowed)} times {limit}."
    if facts.packet != link.packet:
        outcome += f" That is for packets of {facts.packet} bytes, not the link's {link.packet}: run eval with --link."
    return outcome


def energy(facts: Facts) -> str | None:
    if not (budget := facts.budget):
        return None
    coded, raw = budget.coded.joules, budget.raw.joules
    if budget.pays:
        return f"Radio and encoding take {number(coded)} J a day, {number(raw / coded)} times less than raw samples."
    return (
        f"Encoding costs more than it saves: {number(coded)} J a day, against {number(raw)} J for raw samples. "
        "Train with a lower --max-cycles, or send raw samples."
    )


def assumptions(facts: Facts) -> str | None:
    if not (facts.link and facts.budget):
        return None
    values = " ".join(f"{name}={value:g}" for name, value in asdict(facts.link.assumptions).items())
    return f"Assumed (change with --assume): {values}; cycles of a {facts.core}."
