"""What a stream of packets costs on a radio: airtime and energy. docs/deciding.md gives the sources."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from qcs_embed.errors import InputError
from qcs_embed.limits import MIN_PACKET

DAY = 86400


class DataRate(NamedTuple):
    spreading: int
    bandwidth_khz: int
    payload: int  # the most, with no MAC command in the uplink


class Region(NamedTuple):
    rates: dict[int, DataRate]
    duty_percent: float


def _at_125_khz(first: int, *payloads: int) -> dict[int, DataRate]:
    """Data rates from DR`first` up. The last has spreading factor 7, and each slower one has one more."""
    slowest = 6 + len(payloads)
    return {first + step: DataRate(slowest - step, 125, payload) for step, payload in enumerate(payloads)}


_DWELL_PAYLOADS = (11, 53, 125, 242)  # what fits 400 ms, from spreading factor 10 to 7
_USUAL_PAYLOADS = (51, 51, 51, 115, 242, 242)  # from 12 to 7
_SF7_250_KHZ, _SF8_500_KHZ = DataRate(7, 250, 242), DataRate(8, 500, 242)
REGIONS = {
    "eu868": Region(_at_125_khz(0, *_USUAL_PAYLOADS) | {6: _SF7_250_KHZ}, 1),
    "us915": Region(_at_125_khz(0, *_DWELL_PAYLOADS) | {4: _SF8_500_KHZ}, 100),
    "as923": Region(_at_125_khz(2, *_DWELL_PAYLOADS) | {6: _SF7_250_KHZ}, 1),
    "as923-nodwell": Region(_at_125_khz(0, 51, 51, 115, 115, 242, 242) | {6: _SF7_250_KHZ}, 1),
    "au915": Region(_at_125_khz(2, *_DWELL_PAYLOADS) | {6: _SF8_500_KHZ}, 100),
    "au915-nodwell": Region(_at_125_khz(0, *_USUAL_PAYLOADS) | {6: _SF8_500_KHZ}, 100),
    "in865": Region(_at_125_khz(0, *_USUAL_PAYLOADS), 100),
    "kr920": Region(_at_125_khz(0, *_USUAL_PAYLOADS), 100),
}
# LinkADRAns (2 bytes) and DevStatusAns (3). A stack drops a payload that does not fit beside its MAC answers.
MAC_ANSWER_BYTES = 5
SMALLEST_MTU, LARGEST_MTU, LONGEST_ATTRIBUTE = 23, 517, 512


@dataclass(frozen=True)
class Assumptions:
    """Each field is a name that --assume takes."""

    radio_ma: float  # while on the air
    cycle_nj: float  # for each cycle of the encoder
    duty_percent: float  # of the time, that the radio may be on the air
    volts: float = 3
    packet_uj: float = 0  # more for each packet: waking, and listening for a downlink
    raw_bits: float = 16  # for each sample, when nothing is compressed

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            lowest = 0 if name in ("cycle_nj", "packet_uj") else 0.001
            highest = 100 if name == "duty_percent" else 1e6
            if not lowest <= value <= highest:
                raise InputError(f"--assume {name}={value:g} is out of range. Give {lowest:g} to {highest:.0f}.")


@dataclass(frozen=True)
class Burst:
    """The sensor samples for `seconds` in each `period`, and ends its stream each time."""

    seconds: float
    period: float

    def __post_init__(self) -> None:
        if not 0 < self.seconds <= self.period < math.inf:
            raise InputError(
                f"A burst of {self.seconds:g} s does not fit a period of {self.period:g} s. "
                "Give its length and then its period, as in --burst 2s/1h."
            )


@dataclass(frozen=True)
class Link(ABC):
    name: str
    payload: int  # the most that the link carries in one packet
    packet: int  # what the encoder is told
    assumptions: Assumptions
    sample_rate: float | None  # stands in where neither the model nor a recording has one
    burst: Burst | None = field(default=None, kw_only=True)  # None if the sensor samples nonstop

    @abstractmethod
    def airtime(self, size: float) -> float:
        """Seconds for a packet of `size` bytes."""


@dataclass(frozen=True)
class LoRaWan(Link):
    spreading: int
    bandwidth_khz: int

    def airtime(self, size: float) -> float:
        """With 13 bytes of LoRaWAN, 8 preamble symbols, an explicit header, a CRC and coding rate 4/5."""
        symbol = 2**self.spreading / (1000 * self.bandwidth_khz)
        bits = self.spreading - 2 * (symbol > 0.016)  # slow symbols carry two bits fewer
        return (20.25 + 5 * math.ceil((8 * (size + 13) - 4 * self.spreading + 44) / (4 * bits))) * symbol


@dataclass(frozen=True)
class Ble(Link):
    def airtime(self, size: float) -> float:
        """A notification at 1 Mbit/s. Each fragment has 10 bytes more, two spaces of 150 µs and an empty reply."""
        body = size + 7  # the ATT and L2CAP headers
        return (8 * body + math.ceil(body / 251) * (80 + 2 * 150 + 80)) * 1e-6


def link(
    name: str,
    packet: int | None = None,
    sample_rate: float | None = None,
    burst: Burst | None = None,
    /,
    **assumed: float,
) -> Link:
    """From a name such as eu868-dr5 or ble-247. `packet` may ask for any size that the link carries.

    Without it, a LoRaWAN packet leaves room for MAC answers.
    """
    found = _named(name)
    if unknown := assumed.keys() - asdict(found.assumptions).keys():
        raise InputError(f"--assume {min(unknown)!r} is unknown. Give one of {', '.join(asdict(found.assumptions))}.")
    if packet is not None and not MIN_PACKET <= packet <= found.payload:
        raise InputError(f"--packet {packet} does not suit {found.name}. Give {MIN_PACKET} to {found.payload} bytes.")
    if sample_rate is not None and not 0 < sample_rate < math.inf:
        raise InputError(f"--sample-rate {sample_rate:g} is out of range. Give a positive number of Hz.")
    assumptions = replace(found.assumptions, **assumed)
    return replace(found, packet=packet or found.packet, sample_rate=sample_rate, assumptions=assumptions, burst=burst)


def _named(name: str) -> Link:
    if match := re.fullmatch(r"ble(?:[-:](?:mtu)?(\d{1,6}))?", name.lower()):
        mtu = int(match[1] or SMALLEST_MTU)
        if not SMALLEST_MTU <= mtu <= LARGEST_MTU:
            raise InputError(f"BLE has no MTU of {mtu}. Give {SMALLEST_MTU} to {LARGEST_MTU}, as in --link ble-247.")
        payload = min(mtu - 3, LONGEST_ATTRIBUTE)
        return Ble(f"BLE with an MTU of {mtu}", payload, payload, Assumptions(7.1, 0.17, 100), None)
    if match := re.fullmatch(rf"(?:lorawan[-:])?({'|'.join(REGIONS)})[-:]dr(\d{{1,2}})", name.lower()):
        return _lorawan(match[1], int(match[2]))
    raise InputError(
        f"--link {name!r} is unknown.\n"
        f"Give a region ({', '.join(REGIONS)}) and a data rate, as in eu868-dr5, or an MTU, as in ble-247."
    )


def _lorawan(region: str, rate: int) -> LoRaWan:
    rates, duty_percent = REGIONS[region]
    title = region.upper().replace("-NODWELL", " (no dwell limit)")
    if rate not in rates:
        remedy = f"Give DR{min(rates)} to DR{max(rates)}."
        if f"{region}-nodwell" in REGIONS and rate < min(rates):
            remedy += f" Where the network sets no dwell limit, give {region}-nodwell-dr{rate}."
        raise InputError(f"{title} has no LoRa uplink at DR{rate}. {remedy}")
    spreading, bandwidth_khz, payload = rates[rate]
    packet = max(payload - MAC_ANSWER_BYTES, MIN_PACKET)
    assumptions = Assumptions(29, 0.28, duty_percent)
    return LoRaWan(f"LoRaWAN {title} DR{rate}", payload, packet, assumptions, None, spreading, bandwidth_khz)


@dataclass(frozen=True)
class Day:
    """One day of sending."""

    packets: float
    airtime_seconds: float
    radio_joules: float
    encoder_joules: float

    @property
    def joules(self) -> float:
        return self.radio_joules + self.encoder_joules


@dataclass(frozen=True)
class Budget:
    coded: Day
    raw: Day
    allowed_seconds: float

    @property
    def pays(self) -> bool:
        return self.coded.joules < self.raw.joules

    @property
    def fits(self) -> bool:
        return self.coded.airtime_seconds <= self.allowed_seconds


def budget(link: Link, packets: float, size: float, cycles: float, samples: float) -> Budget:
    """`packets`, `cycles` and the sensor's `samples` are for one second of sampling. `size` is the mean packet."""
    assumed, burst = link.assumptions, link.burst
    seconds = DAY * burst.seconds / burst.period if burst else DAY

    def day(packets: float, size: float, cycles: float) -> Day:
        airtime = seconds * packets * link.airtime(size)
        radio = airtime * assumed.radio_ma * 1e-3 * assumed.volts + seconds * packets * assumed.packet_uj * 1e-6
        return Day(seconds * packets, airtime, radio, seconds * cycles * assumed.cycle_nj * 1e-9)

    raw_bytes = samples * assumed.raw_bits / 8
    raw_packets = raw_bytes / link.payload
    if burst:
        raw_packets = math.ceil(raw_packets * burst.seconds) / burst.seconds
    raw = day(raw_packets, raw_bytes / raw_packets, 0)
    return Budget(day(packets, size, cycles), raw, DAY * assumed.duty_percent / 100)
