"""What later packets add to the time that the clock gave a packet as it came."""

from collections.abc import Sequence

from qcs_embed.codec.stage import Codec
from qcs_embed.model import timing
from qcs_embed.model.packet import Event, Stamp, TimeSource
from qcs_embed.model.timing import FIRST_DATE, SECOND, duration, time_of
from qcs_embed.receiving.packets import Packet
from qcs_embed.reference.clock import NO_LINE, PACKETS_PER_ROUND, USUAL_DELAY, Line, Link
from qcs_embed.reference.spans import Spans

CRYSTAL_DIVISOR = 5000  # twice a cheap crystal's error: two stamps that agree this well have no pause between them


def mend_times(packets: Sequence[Packet], period: int) -> None:
    """For packets of one run, in the order of their rows. Goes from the last to the first."""
    stamp, to_stamp = None, Link.DIRECT  # the nearest later stamp, and the weakest link on the way to it
    sure, to_sure = NO_LINE, Link.DIRECT  # the same for a time that is no guess
    shifts: dict[Stamp | None, int] = {}  # for the stamps of a clock that had not been set: from them to the date
    for packet, following in zip(reversed(packets), [None, *reversed(packets)], strict=False):
        link = _link_between(packet, following) if following else Link.DIRECT
        to_stamp, to_sure = max(to_stamp, link), max(to_sure, link)
        if stamp:
            line = _by_stamps(packet, stamp, to_stamp, shifts, period)
            is_dated = line.time >= FIRST_DATE and not line.is_guess
            if is_dated or (packet.line.is_guess and packet.line.source != TimeSource.ARRIVAL):
                packet.line = line
        may_have_stepped = to_sure == Link.SKIP and sure.source == TimeSource.SENSOR
        if packet.line.is_guess and to_sure <= Link.SKIP and not (sure.is_guess or may_have_stepped):
            packet.line = sure if sure.source == TimeSource.SENSOR else sure._replace(period=period)
        elif packet.line.is_guess and sure == packet.told._replace(is_guess=False):
            packet.line = sure  # it has been shown to hold for later rows
        if not packet.line.is_guess:
            sure, to_sure = packet.line, Link.DIRECT
        if packet.stamp:
            stamp, to_stamp = packet.stamp, Link.DIRECT


def _link_between(packet: Packet, following: Packet) -> Link:
    """The link that `following` has may be to a packet that is not here, or may date from before this one came."""
    if (following.link == Link.FLUSH or int(packet.events) & Event.END.value) and not following.unpaused:
        return Link.FLUSH
    return min(following.link, Link.GAP) if following.first - following.skipped == packet.end else Link.GAP


def _shifted(line: Line, shift: int) -> Line:
    return line._replace(time=line.time + shift, source=TimeSource.BACKDATED) if shift else line


def _by_stamps(packet: Packet, later: Stamp, link: Link, shifts: dict[Stamp | None, int], period: int) -> Line:
    """The packet's time, between its own basis and a later stamp. Notes the shift for that basis, if it has one."""
    basis, told, shift = packet.basis, packet.told, shifts.get(later, 0)
    is_proven = told.source == TimeSource.SENSOR
    from_later = _shifted(Line(later.row, time_of(later), period, TimeSource.SENSOR), shift)
    if basis and told.source != TimeSource.NONE and basis.row <= later.row:
        rows = later.row - basis.row
        expected = duration(rows, period)
        step, most_drift = time_of(later) - time_of(basis) - expected, expected // timing.DRIFT_DIVISOR
        tolerance = min(expected // CRYSTAL_DIVISOR, SECOND) + timing.rounding(basis, later, period)
        if abs(step) <= tolerance or (
            is_proven and link == Link.DIRECT and not timing.has_stepped(basis, later, period)
        ):
            if step and rows:
                period = timing.period_between(expected + max(-most_drift, min(step, most_drift)), rows)
            shifts[basis] = shift
            return _shifted(Line(basis.row, time_of(basis), period, TimeSource.SENSOR), shift)
        # The clock was set; or one that had not been set went back, as a timer does when it wraps.
        if step > timing.YEAR or (shift and step < 0 and timing.has_stepped(basis, later, period)):
            if is_proven and link <= Link.SKIP:
                shifts[basis] = shift + step
        elif shift:
            shifts[basis] = shift
    if link == Link.DIRECT and not is_proven:
        return from_later
    # Where a released encoder let its clock step within a stream, the row of the step is not known.
    if link == Link.DIRECT:
        return from_later._replace(source=TimeSource.BACKDATED)
    return from_later.as_guess() if told.source == TimeSource.NONE else _shifted(told, shifts.get(basis, 0))


def time_whole_run(packets: Sequence[Packet], codec: Codec, period: int, has_dates: bool, idle: int = 0) -> None:
    """Runs the clock over a stored run in the order of its rows, and then mends what it gave."""
    spans, overlap = Spans(codec, period, has_dates, idle), codec.delay * codec.hop
    spans.has_stamps = any(packet.stamp for packet in packets)
    stretches = [packet.stretch() for packet in packets]
    _advance_arrivals(packets, [stretch.end + (overlap if stretch.end_age else 0) for stretch in stretches], period)
    is_true = False
    for packet, stretch in zip(packets, stretches, strict=True):
        clock = packet.add_to(spans, stretch)
        # An arrival that was made up is only the latest time possible, so it cannot show that the clock is right.
        is_true = clock.is_true = clock.is_true and (is_true or not packet.was_stored)
    # A stored packet's arrival was made up from later ones, so it cannot tell on which side of it a pause lay.
    is_vague = False
    for before, packet in zip([None, *packets], packets, strict=False):
        is_vague &= packet.was_stored
        if packet.was_stored and packet.line.source == TimeSource.ARRIVAL:
            is_vague |= not before or abs(_offset(packet, packet.first) - _offset(before, packet.first)) > USUAL_DELAY
            packet.line = packet.line.as_guess() if is_vague else packet.line
    mend_times(packets, period)


def _offset(packet: Packet, row: int) -> int:
    """Of its time from the sensor's own, if that has any."""
    return packet.line.at(row) - packet.told.at(row)


def _advance_arrivals(packets: Sequence[Packet], sampled: Sequence[int], period: int) -> None:
    """No row was sampled later than the ones after it allow, but for what the sample rate may have drifted."""
    prompt = prompt_row = since = 0
    for packet, row in zip(reversed(packets), reversed(sampled), strict=True):
        passed, since = duration(prompt_row - row, period), since + 1
        lag = packet.arrival - (prompt - passed) if prompt else 0
        packet.was_stored = lag > passed // timing.DRIFT_DIVISOR + USUAL_DELAY and prompt > 0
        if packet.was_stored or (0 < lag <= USUAL_DELAY and since <= PACKETS_PER_ROUND):
            packet.arrival -= lag
        elif packet.arrival:
            prompt, prompt_row, since = packet.arrival, row, 0
