"""The facts in words, for the terminal and the page alike. Each function gives None where there is nothing to say."""

from dataclasses import asdict

from qcs_embed import radio
from qcs_embed.evaluation.delivery import LOSS_RUN
from qcs_embed.evaluation.errors import Place, window_rows
from qcs_embed.evaluation.scoring import prdn
from qcs_embed.host.harness import USUAL_CALLS
from qcs_embed.model.repair import WHOLE_SHARE
from qcs_embed.report.facts import Facts
from qcs_embed.support.wording import listed, plain

CHANNELS_NAMED, FILES_NAMED = 8, 3
OWN_UNITS = "in the recording's own units"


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


def size(count: float) -> str:
    units = (("GB", 1e9), ("MB", 1e6), ("kB", 1e3))
    unit, each = next(((unit, each) for unit, each in units if count >= each), ("bytes", 1))
    return f"{number(count / each)} {unit}"


def source(facts: Facts) -> str | None:
    """What the figures were measured on."""
    names = listed(map(plain, facts.files), FILES_NAMED)
    if facts.evaluation:
        rows, rate = facts.evaluation.rows, facts.sample_rate
        length = duration(rows / rate) if rate else f"{rows:,} rows"
        return facts.measured_on if facts.evaluation.drawn else f"{names or facts.measured_on} ({length})"
    if facts.score and not facts.sparse:
        return f"the part of {names or 'the training recording'} that training held back for validation"
    return facts.measured_on


def segment(facts: Facts, index: int) -> str:
    """By its file's name, if each file gave one segment."""
    if facts.evaluation and len(facts.files) == len(facts.evaluation.trip.originals):
        return plain(facts.files[index])
    return f"segment {index + 1:,}"


def place(facts: Facts, at: Place) -> str:
    row = f"vector {at.row // window_rows(facts.model) + 1:,}" if facts.sparse else f"row {at.row + 1:,}"
    several = facts.evaluation and len(facts.evaluation.trip.originals) > 1
    return row + (f" of {segment(facts, at.segment)}" if several else "")


def largest_error(facts: Facts, channel: int) -> str:
    assert facts.evaluation
    score = facts.evaluation.channels[channel]
    return plain(f"{number(score.max_error)} {score.unit} on {score.name}, at {place(facts, score.max_error_at)}")


def headline(facts: Facts) -> str:
    if not (score := facts.score):
        return "Rate and error are unknown: the model holds no figures from training. Run eval on a recording."
    if not facts.changes:
        return f"{score.bits_per_sample:.3f} bits a sample. The recording never changes, so NMSE has no meaning."
    error = "No error" if facts.exact else f"NMSE {score.nmse_db:.2f} dB (PRDN {number(prdn(score.nmse_db))}%)"
    return (
        f"{error} at {score.bits_per_sample:.3f} bits a sample, on {facts.measured_on}, "
        f"in packets of up to {facts.packet} bytes."
    )


def saving(facts: Facts) -> str | None:
    if not (times := facts.times_smaller):
        return None
    change = f"{number(times)} times smaller" if times >= 1 else f"{number(1 / times)} times larger"
    return f"That is {change} than raw {facts.raw_bits:g}-bit {facts.raw_name}."


def worst_case(facts: Facts) -> str | None:
    if facts.fixed_rate:
        return None
    return f"No input takes over {number(facts.worst_bits)} bits a sample, in packets of {facts.packet_in_use} bytes."


def costs(facts: Facts) -> str | None:
    """What the table of cores includes."""
    if not facts.core:
        return None
    calls, whole = ", ".join(USUAL_CALLS), facts.targets[facts.core].flash_of_all_calls
    cores: dict[str, list[str]] = {}
    for core, cost in facts.targets.items():
        cores.setdefault(cost.mean_from, []).append(core)
    means = (rows if len(cores) == 1 else f"{rows} for {', '.join(names)}" for rows, names in cores.items())
    return (
        f"Flash is code and tables at -O2 for the calls {calls}; with every call a {facts.core} takes {whole:,}.\n"
        f"Cycles are modelled. The mean is on {'; on '.join(means)}. "
        f"The worst window is {'a whole burst' if facts.model.signal.bursts else 'from a search'}, with a margin."
    )


def worst_segment(facts: Facts) -> str | None:
    if not (facts.evaluation and (worst := facts.evaluation.worst_segment)):
        return None
    error = "" if facts.exact else f"{decibels(worst.nmse_db)} at "
    text = f"Worst of {len(facts.evaluation.segments)}: {segment(facts, worst.segment)}, {error}"
    text += f"{worst.bits_per_sample:.3f} bits a sample"
    if worst.ratio and facts.comparison:
        text += f", where {plain(facts.comparison.matches[0].name)} needs {worst.ratio:.2f} times its bits"
    noisiest = max(facts.evaluation.segments, key=lambda score: score.nmse_db)
    if noisiest is worst or facts.exact:
        return f"{text}."
    return f"{text}. Most error: {segment(facts, noisiest.segment)}, {decibels(noisiest.nmse_db)}."


def verdict(facts: Facts) -> str | None:
    if not (comparison := facts.comparison):
        return "The recording is too short or too even to compare with the simple codecs." if facts.evaluation else None
    best, ratio = comparison.matches[0], comparison.ratio
    name = plain(best.name)
    if ratio is None:
        at_rate = "" if best.nmse_db is None else f" At this rate the best, {name}, gives {decibels(best.nmse_db)}."
        return f"No simple codec got the error this low, at any rate tried.{at_rate}"
    if comparison.beaten:
        return (
            f"A simple codec wins: at equal error {name} needs {number(round(100 * (1 - ratio), 1))}% fewer bits, "
            f"{'' if facts.exact else 'with no error bound, and '}"
            "before the packet headers and any parity that this model's rate includes."
        )
    return f"This model wins: at equal error the best simple codec, {name}, needs {ratio:.2f} times its bits."


def fairness(facts: Facts) -> str | None:
    if not facts.comparison:
        return None
    where = (
        "The simple codecs were fitted on one half of an excerpt, and all codecs scored on the other."
        if facts.evaluation
        else "The simple codecs were fitted on the training data, and scored on the validation data."
    )
    rows = facts.comparison.max_rows
    latency = f" None of them may hold a row back for longer than this model may: {rows:,} rows." if rows else ""
    return f"{where}{latency} Only this model's rate counts packet headers."


def bound(facts: Facts) -> str:
    model = facts.model
    if model.max_errors is None:
        if facts.model.signal.estimate_rows:
            return "The sensor never sees x, so no sample has a bound: what Φ does not measure is lost, with no flag."
        return "This model promises no bound on the error of one sample."
    pairs = list(zip(model.signal.channels, model.max_errors, strict=True))
    named = [plain(f"{channel.name} {bound:.6g} {channel.unit}").strip() for channel, bound in pairs[:CHANNELS_NAMED]]
    more = f", and {len(pairs) - len(named)} more channels" if len(pairs) > len(named) else ""
    units = "" if all(channel.unit for channel, _ in pairs[:CHANNELS_NAMED]) else f", {OWN_UNITS}"
    return f"No {'unflagged ' if facts.fixed_rate else ''}sample is off by more than: {', '.join(named)}{more}{units}."


def bound_seen(facts: Facts) -> str | None:
    if not facts.evaluation or facts.evaluation.bound_held is None:
        return None
    outcome = "The bound held" if facts.evaluation.bound_held else "THE BOUND WAS BROKEN"
    shares = [channel.max_unflagged_error / channel.bound for channel in facts.evaluation.channels if channel.bound]
    return f"{outcome}: the largest such error here was {max(shares):.0%} of it." if shares else f"{outcome}."


def windows(facts: Facts) -> str | None:
    if not facts.evaluation or facts.exact:
        return None
    found = facts.evaluation.windows
    flagged = f" {found.flagged:,} flagged ({found.flagged / found.count:.2%})." if facts.fixed_rate else ""
    what = "vectors" if facts.sparse else f"windows of {found.rows} rows"
    return (
        f"{found.count:,} {what}: median {decibels(found.median_nmse_db)}, 99th percentile "
        f"{decibels(found.p99_nmse_db)}, worst {decibels(found.worst_nmse_db)} at {place(facts, found.worst_at)}."
        f"{flagged}"
    )


def stretches(facts: Facts) -> str | None:
    if not (facts.evaluation and (found := facts.evaluation.stretches)) or facts.exact:
        return None
    quietest, worst = found.quietest, found.worst
    parts = [
        f"median {decibels(found.median_nmse_db)}",
        f"the quietest {decibels(quietest.nmse_db)}, at {place(facts, quietest.at)}, "
        f"where the signal is {decibels(-quietest.level_db)} under its usual level",
        "none is worse" if worst == quietest else f"the worst {decibels(worst.nmse_db)}, at {place(facts, worst.at)}",
    ]
    return f"Stretches of {found.rows} rows, each against its own level: {'; '.join(parts)}."


def parity(facts: Facts) -> str | None:
    if not (repair := facts.model.repair):
        return None
    return (
        f"Packets carry parity for a loss of {repair.percent:g}%, which these figures include: "
        f"{repair.share / WHOLE_SHARE:.0%} more in a stream, and {repair.last_share / WHOLE_SHARE:.0%} in a burst."
    )


def loss(facts: Facts) -> str | None:
    if not (facts.evaluation and (found := facts.evaluation.loss)):
        return None
    parts = [
        f"With {number(found.packets)}% of the packets lost at random, {number(found.lost_rows + found.unsure_rows)}% "
        f"of the rows are lost or unsure: {number(found.lost_rows)}% lost, and {number(found.unsure_rows)}% unsure.",
        facts.model.repair and f"Parity mends {number(found.mended_rows)}%.",
        len(facts.evaluation.segments) > 1 and f"{number(found.whole_segments)}% of the segments lose none.",
        f"If packets are lost in runs of {LOSS_RUN} on average, {number(found.lost_rows_in_runs)}% of the rows are.",
    ]
    return " ".join(part for part in parts if isinstance(part, str))


def verified(facts: Facts) -> str | None:
    if not facts.verified:
        return None
    cores = f" and on emulated {', '.join(facts.verified.targets)}" if facts.verified.targets else ""
    return (
        f"Verified: the C against the Python reference, on this machine{cores}: "
        f"{facts.verified.windows:,} windows, all equal."
    )


def delay(facts: Facts) -> str | None:
    if not (latency := facts.latency) or facts.sparse:
        return None
    rate = facts.sample_rate
    mean, worst = (duration(rows / rate) if rate else f"{number(rows)} rows" for rows in latency)
    if facts.evaluation:
        age = f"{mean} old on average, and at worst {worst}"
    else:
        age = f"about {mean} old, and at most {worst}"
    text = f"When a packet leaves, its oldest sample is {age}."
    return f"At {rate:g} Hz a packet takes {duration(facts.delay)} to fill, on average. {text}" if facts.delay else text


def airtime(facts: Facts) -> str | None:
    if not (link := facts.link):
        return None
    if not (budget := facts.budget):
        lacking = "a rate from eval" if not facts.score else "a --target" if facts.sample_rate else "--sample-rate"
        return f"{link.name}: the radio budget needs {lacking}."
    needed, allowed = budget.coded.airtime_seconds, budget.allowed_seconds
    limit = f"the airtime that a {link.assumptions.duty_percent:g}% duty cycle allows"
    limit = limit if allowed < radio.DAY else "all the airtime there is"
    if budget.fits and isinstance(link, radio.Flash):
        coded, raw = (duration(radio.DAY * link.capacity / day.billed) for day in (budget.coded, budget.raw))
        outcome = f"The stream fills {link.name} in {coded}, where raw samples take {raw}."
    elif budget.fits and link.billed_in:
        coded, raw = (f"{number(day.packets)} messages and {number(day.billed)}" for day in (budget.coded, budget.raw))
        outcome = f"On {link.name} the stream takes {coded} {link.billed_in} a day, where raw samples take {raw}."
    elif budget.fits:
        outcome = f"The stream fits {link.name}: it takes {number(100 * needed / allowed)}% of {limit}."
    else:
        outcome = f"The stream does not fit {link.name}: it needs {number(needed / allowed)} times {limit}."
    if facts.packet != link.packet:
        outcome += f" That is for packets of {facts.packet} bytes, not the link's {link.packet}: run eval with --link."
    return outcome


def medium(facts: Facts) -> str:
    return "Writing" if isinstance(facts.link, radio.Flash) else "Radio"


def energy(facts: Facts) -> str | None:
    if not (budget := facts.budget):
        return None
    coded, raw = budget.coded.joules, budget.raw.joules
    if budget.pays:
        saved = f"{number(raw / coded)} times less than raw samples"
        return f"{medium(facts)} and encoding take {number(coded)} J a day, {saved}."
    against = f"{number(coded)} J a day, against {number(raw)} J for raw samples"
    if budget.coded.radio_joules >= raw:
        return f"The packets cost more than raw samples in full ones: {against}. Allow more latency, or more error."
    return f"Encoding costs more than it saves: {against}. Train with a lower --max-cycles, or send raw samples."


def assumptions(facts: Facts) -> str | None:
    if not (facts.link and facts.budget):
        return None
    values = " ".join(f"{name}={value:.10g}" for name, value in asdict(facts.assumptions).items())
    burst = facts.link.burst
    sampling = f"bursts of {duration(burst.seconds)} every {duration(burst.period)}" if burst else "nonstop sampling"
    return f"Assumed (change with --assume and --burst): {values}; cycles of a {facts.core}; {sampling}."
