"""A model as C. Logic is copied from firmware/; templates/ adds the data and thin wrappers."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from qcs_embed import limits, units
from qcs_embed.codegen import transform_layout, weight_layout
from qcs_embed.errors import InputError
from qcs_embed.model import Model, packet
from qcs_embed.version import __version__

DEFAULT_NAME = "codec"
_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent  # a wheel's, or a clone's
FIRMWARE, TEMPLATES = _ROOT / "firmware", _ROOT / "templates"
_SHARED_SIZES = {
    "QCS_PACKET_MIN": limits.MIN_PACKET,
    "QCS_PACKET_MAX": limits.MAX_PACKET,
    "QCS_LONGEST_HEADER": packet.LONGEST_HEADER,
    "QCS_TAG_BITS": packet.TAG_BITS,
    "QCS_RANDOM_BOOT_BITS": packet.RANDOM_BOOT_BITS,
}


def check_name(name: str) -> None:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,31}", name):
        raise InputError(f"--name {name!r} cannot start a C name. Give a letter, then up to 31 letters, digits or _.")
    if name.lower().partition("_")[0] == "qcs":
        raise InputError(f"--name {name!r} would clash with the runtime's own qcs_ names. Give another.")


def c_comment(text: str) -> str:
    """Keeps only characters that cannot end a comment or a line, or form a trigraph."""
    return re.sub(r"[^A-Za-z0-9 _.,:;()+=%^/-]", "_", text)[:60]


@cache
def environment() -> jinja2.Environment:
    result = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    result.filters.update(weight_layout.HELPERS, c_comment=c_comment)
    result.globals.update(weight_layout.HELPERS | transform_layout.HELPERS)
    return result


def _count_conversion(model: Model) -> dict[str, list[int]] | None:
    """Offsets and shifts, if the sensor can turn integer readings into codes with no floats."""
    channels = model.signal.inputs
    shifts = [round(math.log2(channel.scale)) for channel in channels]
    offsets = [round(channel.offset) for channel in channels]
    exact = all(
        (2.0**shift, offset) == (c.scale, c.offset) for c, shift, offset in zip(channels, shifts, offsets, strict=True)
    )
    fits = max(map(abs, shifts)) <= 24 and max(map(abs, offsets)) < 2**31
    return {"shifts": shifts, "offsets": offsets} if exact and fits else None


def context(model: Model, name: str) -> dict[str, Any]:
    """What every template may use."""
    check_name(name)
    codec, signal = model.codec, model.signal
    values = {
        "name": name,
        "NAME": name.upper(),
        "version": __version__,
        "id": model.id,
        "model": model,
        "codec": codec,
        "row_rate": (signal.sample_rate or 0.0) / signal.rows_per_output,
        "span_rows": codec.span * codec.hop,
        "max_frames": packet.max_frames(codec),
        "model_frames": packet.frames_per_packet(codec, model.packet, model.max_delay),
        "max_rows": packet.max_frames(codec) * codec.hop,
        "frame_bytes": packet.max_frame_bytes(codec),
        "whole_bytes": packet.max_whole_bytes(codec),
        "shared_sizes": _SHARED_SIZES,
        "identity": units.is_identity(signal.inputs),
        "counts": _count_conversion(model),
    }
    return values | {"section": partial(_section, values)}


def _section(values: Mapping[str, Any], macro: str) -> str:
    """What each stage's template adds at one place in the C, and last the chain's own. Any may have nothing to add."""
    texts = []
    for stage in (*values["codec"].all_stages, values["codec"]):
        if (TEMPLATES / "stages" / f"{stage.kind}.j2").exists():
            module = environment().get_template(f"stages/{stage.kind}.j2").make_module({**values, "stage": stage})
            if hasattr(module, macro):
                texts.append(getattr(module, macro)().rstrip())
    return "\n".join(texts)


def render_folder(folder: str, values: Mapping[str, Any]) -> dict[str, str]:
    """Every template under templates/FOLDER, by the path that it takes in an export."""
    templates = environment().list_templates(filter_func=lambda path: path.startswith(f"{folder}/"))
    return {
        path.removesuffix(".j2").replace("NAME", values["name"]): environment().get_template(path).render(values)
        for path in templates
    }


def _runtime_of(texts: Iterable[str]) -> dict[str, str]:
    """The headers of firmware/ that these texts include, at any depth, by name."""
    paths = {path.name: path for path in FIRMWARE.glob("*/qcs_*.h")}
    reached, waiting = dict[str, str](), list(texts)
    while waiting:
        for header in re.findall(r'^#include "(qcs_\w+\.h)"', waiting.pop(), re.MULTILINE):
            if header in paths and header not in reached:
                reached[header] = paths[header].read_text("utf-8")
                waiting.append(reached[header])
    return dict(sorted(reached.items()))


def sources(model: Model, name: str = DEFAULT_NAME) -> dict[str, str]:
    """The text of encoder/ and decoder/, by relative path. The same model and name give the same text."""
    values, texts = context(model, name), dict[str, str]()
    for side in ("encoder", "decoder"):
        rendered = render_folder(side, values)
        texts |= {f"{side}/{header}": text for header, text in _runtime_of(rendered.values()).items()} | rendered
    return texts


def write(texts: Mapping[str, str], folder: Path) -> None:
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8", newline="\n")
