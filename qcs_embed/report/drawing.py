"""One look for every plot, and Matplotlib's output as SVG that is the same on every run."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

INK, GREY, BLUE, RED = "#1c2430", "#98a1ad", "#0b63ce", "#c8372d"
OTHERS = ("#e08a00", "#2a9d6f", "#8e5bb5", "#6b7480", "#c9619b", "#8c6d31")
WIDTH = 4.4  # inches: narrow enough to read on a phone, and two fit side by side on a desk
LEFT, RIGHT, BOTTOM, TOP = 0.62, 0.18, 0.45, 0.1
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "qcs",
    "text.parse_math": False,  # a $ in a channel's name is just a $
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "grid.color": "#e9ecf0",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.2,
    "legend.edgecolor": "none",
    "legend.fontsize": 8,
}
Arguments = ParamSpec("Arguments")


def as_svg(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Markup]:
    """Matplotlib escapes all text, so the result is safe inside a page."""

    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Markup:
        # The browser draws the text, so a glyph that Matplotlib's own font lacks is no cause for a warning.
        with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            file, metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
            draw(*args, **kwargs).savefig(file, format="svg", metadata=metadata)
        return Markup(file.getvalue()[file.getvalue().index("<svg") :])

    return drawn


def panels(count: int = 1, height: float = 2.4, gap: float = 0) -> tuple[Figure, list[Any]]:
    """Axes of `height` inches, one over another. Fixed margins spare the slow search for a layout."""
    total = count * (height + gap) + BOTTOM + TOP
    figure = Figure((WIDTH, total))
    margins = {
        "left": LEFT / WIDTH,
        "right": 1 - RIGHT / WIDTH,
        "bottom": BOTTOM / total,
        "top": 1 - (TOP + gap) / total,
    }
    axes = figure.subplots(count, sharex=True, squeeze=False, gridspec_kw=margins | {"hspace": gap / height})
    return figure, list(axes[:, 0])


def rate_axis(axes: Any, low: float, high: float) -> None:
    axes.set(xscale="log", xlim=(low, high), xlabel="Bits a sample")
    steps = (1, 3) if high > 200 * low else (1, 2, 5) if high > 12 * low else (1, 1.5, 2, 3, 5, 7)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), major_formatter="{x:.3g}")
    axes.minorticks_off()
