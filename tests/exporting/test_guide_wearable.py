"""docs/guide-wearable.md, run from its own code blocks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import succeed
from numpy.testing import assert_allclose
from pages import blocks, commands
from programs import build, run

from qcs_embed.codegen import generator

pytestmark = pytest.mark.slow

PAGE, NOON = "docs/guide-wearable.md", 1_800_000_000
PATCH = f"""
#include <stdio.h>
void flash_append(uint8_t byte) {{ printf("%02x", byte); }}
void ble_notify(const uint8_t *packet, size_t length) {{ qcs_serial_send(flash_append, 1, packet, length); }}
int main(void)
{{
    start_logging(1, {NOON});
    for (int count, row = 1; scanf("%d", &count) == 1; row++) {{
        on_sample((patch_sample)count);
        if (row % 5000 == 0)
            on_connection(row % 10000);
    }}
    stop_logging();
    return 0;
}}
"""


def test_a_log_with_a_damaged_packet_is_decoded_at_its_true_times(need, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example, export, decode = (line for block in blocks(PAGE, "sh") for line in commands(block))
    succeed(*example)
    succeed(*export, "--effort", 0.02, "--target", "cortex-m4")
    counts = pd.read_csv("patch.csv")["lead"].to_numpy()
    Path("patch.c").write_text(blocks(PAGE, "c")[0] + PATCH)
    sources = "-Ipatch/encoder", f"-I{generator.FIRMWARE / 'serial'}", "patch.c", "patch/encoder/patch_encoder.c"
    log = bytes.fromhex(
        run(build(need("gcc"), tmp_path / "sensor", *sources), given=" ".join(map(str, counts)).encode())
    )
    Path("flash.bin").write_bytes(log + b"\xff" * 100)
    succeed(*decode)
    assert np.abs(pd.read_csv("patch-rows.csv")["lead"] - counts).max() <= 6

    Path("flash.bin").write_bytes(log[:900] + log[910:])
    Path("read-log.mjs").write_text(blocks(PAGE, "js")[0])
    times, values, _ = np.loadtxt(run(need("node"), "read-log.mjs", "flash.bin").splitlines(), delimiter=",").T
    assert 0.7 * len(counts) < len(values) < len(counts)
    assert_allclose(values, counts[np.round(250 * (times - NOON)).astype(int)], atol=6)
