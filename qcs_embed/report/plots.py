"""The page's plots."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from qcs_embed.evaluation.scoring import Comparison, Evaluation, Place
from qcs_embed.model import Codec
from qcs_embed.report.drawing import BLUE, GREY, INK, OTHERS, RED, as_svg, panels, rate_axis
from qcs_embed.support.wording import plain

STRETCH_ROWS, MOST_CHANNELS, LONGEST_NAME = 512, 6, 48
SPECTRUM_ROWS, SPECTRUM_WINDOWS = 256, 256
MOST_QUANTIZERS = 32


def shown_channels(evaluation: Evaluation) -> list[int]:
    """All of them, or those with the most error."""
    channels = evaluation.trip.model.signal.channels
    errors = [score.rms_error / channel.deviation for score, channel in zip(evaluation.channels, channels, strict=True)]
    return sorted(np.argsort(errors, stable=True)[-MOST_CHANNELS:].tolist())


@as_svg
def stretch(evaluation: Evaluation, at: Place, sample_rate: float | None) -> Figure:
    """Original and decoded, and the error under them, around the window at `at`."""
    trip, window, shown = evaluation.trip, evaluation.windows.rows, shown_channels(evaluation)
    whole, length = trip.originals[at.segment], max(STRETCH_ROWS, 2 * window)
    start = max(0, min(at.row + (window - length) // 2, len(whole) - length))
    rows = slice(start, start + length)
    original, decoded = whole[rows], trip.decoded(at.segment, rows)
    times = np.arange(len(original)) / (sample_rate or 1)
    alone = len(shown) == 1
    figure, axes = panels(len(shown) + alone, 1.25 if len(shown) <= 2 else 0.62, 0.2)
    for panel, n in zip(axes, shown, strict=False):
        score = evaluation.channels[n]
        panel.plot(times, original[:, n], color=GREY, linewidth=1.8)
        panel.plot(times, decoded[:, n], color=BLUE, linewidth=0.8)
        panel.set_title(plain(f"{score.name} ({score.unit})" if score.unit else score.name)[:LONGEST_NAME])
    if alone:
        axes[1].plot(times, original - decoded, color=RED, linewidth=0.8)
        axes[1].set_title("Error")
        largest = 1.08 * evaluation.channels[0].max_error or 1  # one scale for both stretches
        axes[1].set_ylim(-largest, largest)
    for panel in axes:
        panel.axvspan(*(np.array([0, window]) + at.row - start) / (sample_rate or 1), color="#fdf3d7", zorder=0)
        panel.locator_params("y", nbins=3)
        panel.yaxis.set_major_formatter("{x:.8g}")
        panel.grid(False, axis="x")
        panel.tick_params(bottom=panel is axes[-1])
    axes[-1].set(xlabel="Seconds" if sample_rate else "Rows", xlim=(0, len(times) / (sample_rate or 1)))
    return figure


@as_svg
def vector(evaluation: Evaluation, at: Place) -> Figure:
    """One sparse vector, and its estimate."""
    rows = slice(at.row, at.row + evaluation.windows.rows)
    original, decoded = evaluation.trip.originals[at.segment][rows, 0], evaluation.trip.decoded(at.segment, rows)[:, 0]
    figure, (axes,) = panels(height=1.8)
    entries = np.arange(1, len(original) + 1)
    axes.vlines(entries, 0, original, color=GREY, linewidth=min(7, 150 / len(entries)))
    axes.plot(entries, decoded, "o", color=BLUE, markersize=min(4, 200 / len(entries) + 1))
    axes.set(xlabel="Entry of x", ylabel="Value")
    axes.locator_params("x", integer=True)
    return figure


@as_svg
def spectrum(evaluation: Evaluation, sample_rate: float | None) -> Figure:
    """Welch's estimate from windows spread over the recording, with each channel in training deviations."""
    trip = evaluation.trip
    length = min(SPECTRUM_ROWS, max(map(len, trip.originals)))
    hop = max(1, length // 2, evaluation.rows // SPECTRUM_WINDOWS)
    places = [
        (segment, slice(start, start + length))
        for segment, x in enumerate(trip.originals)
        for start in range(0, len(x) - length + 1, hop)
    ]
    places = places[:: max(1, len(places) // SPECTRUM_WINDOWS)]
    original = np.array([trip.originals[segment][rows] for segment, rows in places], float)
    error = original - [trip.decoded(segment, rows) for segment, rows in places]
    taper = np.hanning(length + 2)[1:-1, None] / [channel.deviation for channel in trip.model.signal.channels]
    signal, noise = (
        np.square(np.abs(np.fft.rfft((x - x.mean(1, keepdims=True)) * taper, axis=1))).mean((0, 2)) + 1e-30
        for x in (original, error)
    )
    figure, (axes,) = panels()
    frequencies = np.fft.rfftfreq(length) * (sample_rate or 1)
    axes.plot(frequencies, 10 * np.log10(signal / signal.max()), color=GREY, linewidth=2, label="original")
    axes.plot(frequencies, 10 * np.log10(noise / signal.max()), color=RED, label="error")
    axes.set(xlabel="Hz" if sample_rate else "Cycles a row", ylabel="Power, dB", xmargin=0)
    axes.legend(loc="upper right")
    return figure


@as_svg
def rate_against_error(comparison: Comparison) -> Figure:
    figure, (axes,) = panels(gap=0.45)
    bits, nmse = comparison.bits_per_sample, comparison.nmse_db
    axes.axhline(nmse, color=BLUE, linewidth=0.6, linestyle=":")
    axes.plot(bits, nmse, "o", color=BLUE, markersize=7, zorder=3)
    label = axes.annotate("this model", (bits, nmse), (-7, 0), textcoords="offset points", color=BLUE)
    label.set(ha="right", va="center", bbox={"color": "white", "alpha": 0.85, "pad": 1})
    for match, colour in zip(comparison.matches, cycle(OTHERS)):
        axes.plot(*zip(*comparison.curves[match.name], strict=True), ".-", color=colour, ms=3, label=plain(match.name))
    rates = [bits, *(match.bits_per_sample or bits for match in comparison.matches)]
    errors = [nmse, *(nmse if match.nmse_db is None else match.nmse_db for match in comparison.matches)]
    axes.set(ylabel="NMSE, dB", ylim=(min(errors) - 12, max(errors) + 8))
    rate_axis(axes, min(rates) / 3, max(rates) * 2)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)  # inside, it could hide the model's point
    return figure


@as_svg
def quantizer(codec: Codec) -> Figure:
    """Which code word each latent becomes."""
    figure, (axes,) = panels()
    if codec.entropy:
        axes.stairs(np.arange(-4, 5), np.arange(-4.5, 5), baseline=None, color=BLUE, linewidth=1.4)
        axes.axline((0, 0), slope=1, color=INK, linewidth=0.5, linestyle=":")
        axes.set(xlabel="Latent, in steps", ylabel="Index")
        return figure
    # A pursuit's last quantizer only passes positions on.
    groups = codec.quantizers[: -1 if codec.pursuit else None]
    for group, colour in zip(groups[:MOST_QUANTIZERS], cycle((BLUE, *OTHERS))):
        margin = max(1, np.ptp(group.thresholds.astype(int)) / 10) if len(group.thresholds) > 1 else 1000
        inner = group.thresholds.tolist()
        edges = [min(inner, default=0) - margin, *inner, max(inner, default=0) + margin]
        label = f"{group.count} × {len(group.codebook)} levels"
        axes.stairs(group.codebook, edges, baseline=None, color=colour, linewidth=1.2, label=label)
    axes.set(xlabel="Latent", ylabel="Code word")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params(nbins=5)
    if len(groups) <= 1 + len(OTHERS):
        axes.legend(loc="upper left")
    return figure
