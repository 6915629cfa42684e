"""A model's generated C, built for this machine with a test's own flags."""

from qcs_embed.codegen import toolchain
from qcs_embed.host import harness


def build_both(sources, out, flags):
    """The encoder's library and the decoder's, in `out`, from the folder of sources."""
    return [
        harness.build_library(sources, "codec", side, out / (side + toolchain.SHARED_SUFFIX), flags)
        for side in ("encoder", "decoder")
    ]
