"""Arrivals that seem to bear out a wrong time, through the C and its reference."""

from dataclasses import replace
from itertools import dropwhile

import models
import numpy as np
import pytest

from qcs_embed import reference
from qcs_embed.host import native
from qcs_embed.model import header
from qcs_embed.model.packet import TimeSource
from qcs_embed.packetfile import StoredPacket
from qcs_embed.receiving.reception import receive

NOON, RATE, ROWS, DELAY = 1_800_000_000, 100, 96, 0.3  # rows in a packet, and the seconds that it travels
OUTAGE = 10**7  # rows
MODEL = models.variable(bound=2000, step=11)
MODEL = replace(MODEL, signal=replace(MODEL.signal, sample_rate=float(RATE)))
decoders = pytest.mark.parametrize("decoder", [native.Decoder, reference.Decoder])


class Sensor:
    """Its clock, if any, reads `start` at noon, and runs `pace` times as fast as it should, as does its sampling."""

    def __init__(self, start, pace=1):
        self.encoder, self.start, self.pace, self.row, self.gained = native.Encoder(MODEL), start, pace, 0, 0
        self.encoder.limit(244, ROWS)

    def packets(self, count):
        """Each with the time at which it arrives."""
        sent = []
        while len(sent) < count:
            if self.start:
                self.encoder.time(*divmod(round(1e6 * (self.start + self.row / RATE - self.gained)), 10**6))
            self.row += MODEL.codec.hop
            sent += [(one, self.true_time(self.row) + DELAY) for one in self.encoder.push(np.zeros((8, 1), np.int16))]
        return sent

    def true_time(self, row):
        return NOON + row / RATE / self.pace - self.gained

    def after_an_outage(self, gained):
        """Three packets with no stamp, from a full header on, once the sampling has gained so many seconds."""
        self.encoder.skip(OUTAGE)
        self.row, self.gained = self.row + OUTAGE, gained
        sent = dropwhile(lambda one: not header.is_full(MODEL, one[0]), self.packets(40)[1:])
        return list(sent)[:3]


def times(decoder, arrivals):
    """Of the packets that have a place: the first row, and its time."""
    found = []
    for packet, seconds in arrivals:
        decoder.arrival(round(1e6 * seconds))
        if (decoded := decoder.decode(packet)).time.source != TimeSource.NONE:
            found.append((decoded.first_row, decoded.time))
    return found


def worst_error(sensor, found):
    return max((abs(time.start / 1e6 - sensor.true_time(row)) for row, time in found if not time.is_guess), default=0)


@decoders
@pytest.mark.parametrize("start", [NOON, 1], ids=["dated", "uptime"])
@pytest.mark.parametrize("gained", [0, 2.3, 4])
def test_a_time_carried_over_an_outage_is_not_borne_out_by_an_early_arrival(decoder, start, gained):
    sensor, decoder = Sensor(start), decoder(MODEL)
    times(decoder, sensor.packets(10))
    found = times(decoder, sensor.after_an_outage(gained))
    assert len(found) == 3 and worst_error(sensor, found) < 1
    assert gained or not any(time.is_guess for _, time in found)


@decoders
def test_nor_by_a_packet_that_is_as_late_as_that_time_is_wrong(decoder):
    sensor, decoder = Sensor(NOON), decoder(MODEL)
    times(decoder, sensor.packets(10))
    (late, due), *_ = sensor.after_an_outage(8)
    found = times(decoder, [*sensor.packets(100), (late, due + 8)])
    assert found[-1][0] < found[0][0] and worst_error(sensor, found) < 1


@decoders
def test_a_backlog_that_keeps_pace_does_not_move_rows_which_an_uptime_has_timed(decoder):
    sensor = Sensor(1)
    live, stored = sensor.packets(20), [(packet, due + 3000) for packet, due in sensor.packets(100)]
    found = times(decoder(MODEL), live + stored)
    assert worst_error(sensor, found) < 1 and not any(time.is_guess for _, time in found)


@decoders
def test_but_arrivals_still_correct_a_timer_that_is_a_tenth_slow(decoder):
    sensor = Sensor(1, pace=0.9)
    found = times(decoder(MODEL), sensor.packets(600))
    assert worst_error(sensor, found) < 8 and np.mean([time.is_guess for _, time in found]) < 0.15


@decoders
def test_one_packet_that_keeps_pace_does_not_make_a_backlog_live(decoder):
    sensor = Sensor(None)
    live, _, stored = sensor.packets(20), sensor.packets(1), sensor.packets(20)
    delays = [3000 - max(n - 2, 0) * 0.9 * ROWS / RATE for n in range(len(stored))]
    found = times(
        decoder(MODEL), live + [(packet, due + late) for (packet, due), late in zip(stored, delays, strict=True)]
    )
    assert len(found) > 35 and worst_error(sensor, found) < 1


def test_rows_before_an_outage_are_not_moved_by_what_the_sampling_gained_in_it():
    sensor = Sensor(None)
    arrivals = sensor.packets(20) + sensor.after_an_outage(17)
    stored = [StoredPacket(n, packet, None, due) for n, (packet, due) in enumerate(arrivals)]
    with receive([native.Decoder(MODEL)], stored, fill_gaps=False, timed=True) as reception:
        block = next(reception.blocks())
    assert len(block.marks) > 19 * ROWS and not block.marks.any()
    assert np.abs(block.times() - NOON - np.arange(len(block.marks)) / RATE).max() < 1


@decoders
def test_packets_that_were_held_over_a_pause_do_not_take_the_time_of_those_after_it(decoder):
    sensor, pause = Sensor(NOON), 900
    before = sensor.packets(70)
    sensor.encoder.flush()
    sensor.start += pause
    _, held, (overtaken, _), *_ = (one for one in before if header.is_full(MODEL, one[0]))
    late = [(packet, due + pause) for packet, due in (held, *sensor.packets(3))]
    row, time = times(decoder(MODEL), [*before[:5], *late, (overtaken, late[-1][1])])[-1]
    assert row < 70 * ROWS and time.is_guess


@decoders
def test_the_log_of_a_boot_that_was_never_heard_waits_for_its_stamp_though_it_keeps_pace(decoder):
    live, unheard = Sensor(1), Sensor(NOON)
    unheard.encoder.boot(7)
    log = [(packet, due + 9000) for packet, due in unheard.packets(100)[1:]]
    decoder = decoder(MODEL)
    times(decoder, live.packets(5))
    found = times(decoder, log)
    assert worst_error(unheard, found) < 1 and not found[-1][1].is_guess


@decoders
def test_a_step_forward_is_a_guess_until_packets_keep_pace(decoder):
    sensor = Sensor(None)
    live, stored = sensor.packets(20), sensor.packets(40)
    delays = 60 - 0.45 * ROWS / RATE * np.arange(len(stored))  # too slow to be hasty
    late = [(packet, due + delay) for (packet, due), delay in zip(stored, delays, strict=True)]
    found = times(decoder(MODEL), live + late)
    assert len(found) == 60 and worst_error(sensor, found) < 1
