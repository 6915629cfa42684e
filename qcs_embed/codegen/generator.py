"""A model as C. Logic is copied from firmware/; templates/ adds the data and thin wrappers."""

import math
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from qcs_embed import modelfile, units
from qcs_embed.codegen import weight_layout
from qcs_embed.errors import InputError
from qcs_embed.model import Model
from qcs_embed.model.packet import max_frame_bytes, max_frames
from qcs_embed.version import __version__

DEFAULT_NAME = "codec"
FIRMWARE = Path(str(files("qcs_embed") / "firmware"))
TEMPLATES = Path(str(files("qcs_embed") / "templates"))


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
    result.globals.update(weight_layout.HELPERS)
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
    codec, entropy = model.codec, model.codec.entropy
    codes = codec.decoder.inputs // codec.span
    return {
        "name": name,
        "NAME": name.upper(),
        "version": __version__,
        "id": modelfile.model_id(model),
        "model": model,
        "codec": codec,
        "codes": codes,
        "span_rows": codec.span * codec.hop,
        "history_cells": codec.span * codes if codec.delay else 2,
        "max_frames": max_frames(codec),
        "max_rows": max_frames(codec) * codec.hop,
        "frame_bytes": max_frame_bytes(codec),
        "padding_bits": codec.window_bits - sum(quantizer.count * quantizer.bits for quantizer in codec.quantizers),
        "step_layers": (len(entropy.layers) - entropy.trunk) // codec.latents if entropy else 0,
        "identity": units.is_identity(model.signal.inputs),
        "counts": _count_conversion(model),
    }


def render_folder(folder: str, values: Mapping[str, Any]) -> dict[str, str]:
    """Every template under templates/FOLDER, by the path that it takes in an export."""
    templates = environment().list_templates(filter_func=lambda path: path.startswith(f"{folder}/"))
    return {
        path.removesuffix(".j2").replace("NAME", values["name"]): environment().get_template(path).render(values)
        for path in templates
    }


def sources(model: Model, name: str = DEFAULT_NAME) -> dict[str, str]:
    """The text of encoder/ and decoder/, by relative path. The same model and name give the same text."""
    values, texts = context(model, name), dict[str, str]()
    for side in ("encoder", "decoder"):
        runtime = sorted([*FIRMWARE.glob("common/*.h"), *FIRMWARE.glob(f"{side}/*.h")])
        texts |= {f"{side}/{path.name}": path.read_text("utf-8") for path in runtime} | render_folder(side, values)
    return texts


def write(texts: Mapping[str, str], folder: Path) -> None:
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8", newline="\n")
