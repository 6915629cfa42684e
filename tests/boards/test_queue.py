"""The queue of packets for a busy radio."""

from pathlib import Path

import programs

from qcs_embed.codegen import generator

HERE = Path(__file__).parent


def test_packets_leave_whole_and_in_order_and_the_promised_number_fits(need, tmp_path):
    options = (*programs.SANITIZE, f"-I{generator.FIRMWARE / 'encoder'}")
    assert programs.run(programs.build(need("gcc"), tmp_path / "queue", *options, HERE / "queue.c")) == "passed\n"
