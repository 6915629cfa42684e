"""What training took and what it keeps, in the user's units. Each function gives None where there is nothing to say."""

from qcs_embed.report.facts import Facts
from qcs_embed.report.sentences import CHANNELS_NAMED, number
from qcs_embed.support.wording import listed, plain

SAVES_MORE = {
    "default": "For fewer bits, say what you can spare: --max-error in these units, --snr, or --nmse.",
    "lossless": "For fewer bits, give --max-error: even one step of the readings saves over a bit a sample of noise.",
}


def chosen(facts: Facts) -> str:
    return f"Training took {facts.description}."


def kept(facts: Facts) -> str | None:
    if facts.sparse or not (facts.model.figures and facts.model.figures.quality):
        return None
    quality = facts.model.figures.quality
    if quality.asked == "lossless":
        return f"Lossless: each decoded value equals the reading.\n{SAVES_MORE['lossless']}"
    errors = [
        plain(
            f"{channel.name} {number(rms)} {channel.unit}" if rms > channel.scale * 1e-3 else f"{channel.name} 0"
        ).strip()
        for channel, rms in zip(facts.model.signal.channels, quality.rms, strict=False)
    ]
    lines = [f"RMS error on the validation data: {listed(errors, CHANNELS_NAMED)}."]
    if quality.asked == "default":
        quiet = f", and {quality.snr_db:g} dB under a quiet stretch" if quality.snr_db else ""
        lines[0] = f"The default quality keeps each channel down to its noise{quiet}. {lines[0]}"
        lines.append(SAVES_MORE["default"])
    elif quality.asked == "snr" and quality.snr_db:
        lines[0] = f"The error stays about {quality.snr_db:g} dB under each stretch's level. {lines[0]}"
    return "\n".join(lines)
