"""The .qcs file: a magic number, a version, a SHA-256, and the model as JSON. Nothing in it is ever executed."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from qcs_embed.errors import InputError
from qcs_embed.limits import DEFAULT_PACKET, MAX_MODEL_BYTES
from qcs_embed.model import Codec, Model, Signal, validate
from qcs_embed.model.packet import TAG_BITS
from qcs_embed.support.files import replacing

MAGIC, FORMAT_VERSION = b"\x89QCS", 1
_PREFIX = MAGIC + bytes([FORMAT_VERSION])
_BODY = len(_PREFIX) + hashlib.sha256().digest_size


@dataclass
class _Array:
    type: Literal["int8", "int16", "int32", "float64"]
    shape: tuple[int, ...]
    data: bytes  # little-endian


def _pack(array: np.ndarray) -> _Array:
    return _Array(array.dtype.name, array.shape, array.astype(array.dtype.newbyteorder("<")).tobytes())  # type: ignore[arg-type]


def _json(value: object) -> bytes:
    """Without the defaults of fields that are newer than the format, so that a stored model keeps its id."""
    return msgspec.json.encode(value, enc_hook=_pack).replace(b',"exact":false,"bits":16', b"")


def _unpack(_: type, fields: Any) -> np.ndarray:
    array = msgspec.convert(fields, _Array)
    return np.frombuffer(array.data, np.dtype(array.type).newbyteorder("<")).astype(array.type).reshape(array.shape)


def new_model(codec: Codec, signal: Signal, packet: int = DEFAULT_PACKET) -> Model:
    """A checked model, with a tag drawn from the format version and all that gives its packets their meaning."""
    digest = hashlib.sha256(_PREFIX + _json((codec, signal))).digest()
    model = Model(codec, signal, int.from_bytes(digest[:2]) >> (16 - TAG_BITS), packet)
    validate.check(model)
    return loads(dumps(model))  # a rate of 360 comes back as 360.0, which would change the id later


def dumps(model: Model) -> bytes:
    body = _json(model)
    return _PREFIX + hashlib.sha256(body).digest() + body


def model_id(model: Model) -> str:
    """Names a model for people and for firmware: the start of the checksum in its file."""
    return dumps(model)[len(_PREFIX) :][:8].hex()


def loads(data: bytes, name: object = "The data") -> Model:
    if not data.startswith(MAGIC) or len(data) < _BODY:
        raise InputError(f"{name} is not a qcs_embed model. Give a .qcs file written by train or export.")
    if data[len(MAGIC)] != FORMAT_VERSION:
        raise InputError(f"{name} has format version {data[len(MAGIC)]}, and this release reads 1. Upgrade qcs_embed.")
    if len(data) > MAX_MODEL_BYTES:
        raise InputError(f"{name} is larger than the {MAX_MODEL_BYTES >> 20} MB that a model may be.")
    if hashlib.sha256(data[_BODY:]).digest() != data[len(_PREFIX) : _BODY]:
        raise InputError(f"{name} is damaged: its checksum does not match. Restore it from a copy.")
    try:
        model = msgspec.json.decode(data[_BODY:], type=Model, dec_hook=_unpack)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not a valid model: {error!s:.200}. Restore it from a copy.") from error
    validate.check(model)
    return model


def load(path: Path | str) -> Model:
    with Path(path).open("rb") as file:
        return loads(file.read(MAX_MODEL_BYTES + 1), path)


def save(model: Model, path: Path | str) -> None:
    with replacing(Path(path)) as file:
        file.write(dumps(model))
