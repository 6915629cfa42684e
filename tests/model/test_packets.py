"""What a link may do to packets, and what the decoder makes of it. test_bit_exact ties this C to the reference."""

from functools import cache

import models
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qcs_embed as qcs
from qcs_embed import reference
from qcs_embed.host import native
from qcs_embed.model.packet import LONGEST_GAP, POSITIONS, Event, Mark, Status

KINDS = {"fixed": models.fixed, "variable": models.variable, "wide": lambda: models.fixed(groups=((41, 1024),))}


@cache
def model_of(kind):
    return KINDS[kind]()


@pytest.fixture(params=KINDS)
def model(request):
    return model_of(request.param)


def test_as_many_rows_come_out_as_went_in(model):
    hop, encoder = model.codec.hop, native.Encoder(model)
    for rows in (1, hop - 1, hop, hop + 1, 3 * hop, 40 * hop + 2):
        received = qcs.decode(model, encoder.push(models.signal(model, rows)) + encoder.flush())
        assert received.values.shape == (rows, model.codec.channels_out)
        assert received.losses.count == 0


@pytest.mark.parametrize("size", [11, 12, 51, 4096])
def test_the_packet_size_is_kept_and_changes_no_sample(model, size):
    rows = models.signal(model, 2000)
    packets = list(qcs.encode(model, rows, size))
    assert max(map(len, packets)) <= size
    assert_array_equal(qcs.decode(model, packets).values, qcs.decode(model, qcs.encode(model, rows)).values)


def test_max_delay_caps_the_rows_in_a_packet(model):
    cap, decoder = 3 * model.codec.hop + 1, native.Decoder(model)
    packets = qcs.encode(model, models.signal(model, 500), 4096, cap)
    assert max(len(decoder.decode(packet).samples) for packet in packets) == 3 * model.codec.hop


@pytest.mark.parametrize("size", [11, 60])
def test_a_lost_packet_costs_only_its_rows_and_the_overlap(model, size):
    packets = list(qcs.encode(model, models.signal(model, 2000), size))
    whole = qcs.decode(model, packets)
    for lost in np.linspace(0, len(packets) - 12, 9, dtype=int):
        received = qcs.decode(model, packets[:lost] + packets[lost + 1 :])
        intact = received.marks & (Mark.LOST | Mark.UNSURE) == 0
        assert received.losses.count > 0
        assert_array_equal(received.values[intact], whole.values[intact])
        assert np.count_nonzero(received.marks & Mark.UNSURE) <= model.codec.delay * model.codec.hop
        assert np.isnan(received.values[received.marks == Mark.LOST]).all()
        assert intact.mean() > 0.7


def test_duplicates_give_no_rows(model):
    packets = list(qcs.encode(model, models.signal(model, 300), 20))
    received = qcs.decode(model, [packet for packet in packets for _ in range(2)])
    assert_array_equal(received.values, qcs.decode(model, packets).values)
    assert received.losses.count == 0


def test_gaps_are_measured_across_the_wrap_of_the_position_up_to_the_stated_length():
    model = model_of("fixed")
    hop = model.codec.hop
    packets = list(qcs.encode(model, np.zeros((2 * POSITIONS * hop, 3), np.int16), max_delay=hop))
    for missing, event, rows in [(LONGEST_GAP, Event.GAP, LONGEST_GAP * hop), (LONGEST_GAP + 1, Event.JUMP, 0)]:
        for decoder in (native.Decoder(model), reference.Decoder(model)):
            decoder.decode(packets[5000])
            decoded = decoder.decode(packets[5001 + missing])
            assert (decoded.events, decoded.lost_rows) == (event, rows)


def test_a_reboot_and_a_late_packet_are_reported():
    model = model_of("variable")
    first, second = (list(qcs.encode(model, models.signal(model, 2000, seed), 60)) for seed in (1, 2))
    decoder = native.Decoder(model)
    events = [decoder.decode(packet).events for packet in (first[0], first[1], second[0])]
    assert events == [Event.START, 0, Event.START | Event.REBOOT]
    packets = list(qcs.encode(model, np.zeros((800, 1), np.int16), max_delay=80))
    late = qcs.decode(model, [*packets[:3], packets[4], packets[3]])
    assert "out of order" in late.losses.remarks[1][1]
    assert (late.marks[-80:] & Mark.UNSURE).all()


def test_another_models_packet_is_refused():
    packet = next(qcs.encode(model_of("fixed"), np.zeros((70, 3), np.int16)))
    assert native.Decoder(model_of("wide")).decode(packet).status == Status.MODEL


def test_the_error_bound_holds_for_any_input_even_with_random_weights():
    model, rng = model_of("variable"), np.random.default_rng(0)
    rows = np.concatenate([rng.integers(-32768, 32768, 4000), rng.choice([-32768, 32767], 4000), np.full(99, 32767)])
    received = qcs.decode(model, qcs.encode(model, rows))
    assert np.abs(received.values[:, 0] - rows).max() <= model.max_errors[0]
