"""The queue of packets for a busy radio."""

from dataclasses import replace
from pathlib import Path

import models
import numpy as np
import programs
import pytest
from numpy.testing import assert_array_equal

from qcs_embed import reference
from qcs_embed.codegen import generator
from qcs_embed.model.packet import Event

HERE = Path(__file__).parent


def test_packets_leave_whole_and_in_order_and_the_promised_number_fits(need, tmp_path):
    options = (*programs.SANITIZE, *(f"-I{generator.FIRMWARE / folder}" for folder in ("common", "encoder")))
    assert programs.run(programs.build(need("gcc"), tmp_path / "queue", *options, HERE / "queue.c")) == "passed\n"


def radio(need, folder, model):
    """A function that gives the packets that were sent, and the number dropped."""
    options = (*programs.SANITIZE, *programs.export(model, folder, sides=["encoder"]))
    program = programs.build(need("gcc"), folder / "radio", *options, HERE / "busy_radio.c")

    def send(rows, busy=0, ready=0):
        *lines, dropped = programs.run(program, busy, ready, given=rows.tobytes()).split()
        return list(map(bytes.fromhex, lines)), int(dropped)

    return send


@pytest.mark.parametrize("packet", [8, 32])
def test_the_size_macro_holds_all_that_one_call_sends(need, tmp_path, packet):
    model = replace(models.variable(hop=64, bound=1, step=1), packet=packet)
    noise = np.random.default_rng(0).integers(-32768, 32768, (640, 1)).astype(np.int16)
    assert radio(need, tmp_path, model)(noise) == (reference.encode(model, noise), 0)


def test_an_overflow_shows_as_a_gap(need, tmp_path):
    model = replace(models.fixed(), packet=51)
    rows = models.signal(model, 200 * model.codec.hop)
    whole, (packets, dropped) = reference.encode(model, rows), radio(need, tmp_path, model)(rows, busy=20, ready=100)
    assert dropped == len(whole) - len(packets) > 0
    clean = np.vstack([each.samples for each in map(reference.Decoder(model).decode, whole)])
    decoded = list(map(reference.Decoder(model).decode, packets))
    assert sum(bool(each.events & Event.GAP) for each in decoded) == 1
    assert sum(each.lost_rows + len(each.samples) for each in decoded) == len(rows)
    for each in decoded:
        assert_array_equal(each.samples, clean[each.first_row :][: len(each.samples)])
