"""From the JSON of an older model file to today's."""

from typing import Any

from qcs_embed.model.packet import TAG_BITS


def from_version_1(fields: dict[str, Any], checksum: bytes) -> dict[str, Any]:
    """Optional fields become tagged stages. The model keeps the id that its firmware reports, and its old tag."""
    codec = dict(fields["codec"])
    networks = {"encoder": codec.pop("encoder"), "decoder": codec.pop("decoder")}
    pursuit, entropy, quantizers = (codec.pop(name, None) for name in ("pursuit", "entropy", "quantizers"))
    guard = dict(codec["guard"])
    stages = {
        "transform": {**networks, **pursuit, "kind": "pursuit"} if pursuit else {**networks, "kind": "networks"},
        "coder": {**entropy, "kind": "variable_rate"} if entropy else {"quantizers": quantizers, "kind": "fixed_rate"},
        "guard": guard | {"kind": "centre_guard" if guard.get("centre") else "guard"},
    }
    return fields | {
        "codec": codec | stages | {"kind": "network"},
        "id": checksum[:8].hex(),
        "tag": fields["tag"] ^ 1 << (TAG_BITS - 1),  # models whose tags differed still differ
        "format1_tag": fields["tag"],
    }
