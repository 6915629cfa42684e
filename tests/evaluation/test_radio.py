import pytest

from qcs_embed import radio
from qcs_embed.errors import InputError


@pytest.mark.parametrize(
    ("name", "size", "milliseconds"),
    [
        ("eu868-dr5", 10 - 13, 41.216),
        ("eu868-dr0", 10 - 13, 991.232),
        ("eu868-dr0", 51, 2793.472),
        ("us915-dr0", 11, 370.688),
        ("ble", 20, 0.676),
        ("ble-247", 244, 2.468),
    ],
)
def test_airtime(name, size, milliseconds):
    assert 1000 * radio.link(name).airtime(size) == pytest.approx(milliseconds)


@pytest.mark.parametrize("region", ["us915", "as923", "au915"])
def test_payloads_under_a_dwell_limit_are_the_most_that_fit_400_ms(region):
    for rate in radio.DATA_RATES[region]:
        link = radio.link(f"{region}-dr{rate}")
        assert link.airtime(link.payload) <= 0.4
        assert link.payload == 242 or link.airtime(link.payload + 1) > 0.4


def test_a_link_sets_the_packet_size_unless_a_smaller_one_is_asked_for():
    names = "US915-DR0", "eu868-dr2", "ble", "ble-185", "ble-517"
    assert [radio.link(name).packet for name in names] == [11, 51, 20, 182, 512]
    assert radio.link("eu868-dr5", 222).packet == 222


def test_a_day_worked_by_hand():
    link = radio.link("ble-247", radio_ma=10, volts=2, packet_uj=5, cycle_nj=1, raw_bits=8, duty_percent=0.1)
    budget = radio.budget(link, packets=0.5, size=244, cycles=1000, samples=488)
    joules = 2.468e-3 * 0.02 + 5e-6
    assert (budget.coded.packets, budget.raw.packets) == (43200, 172800)
    assert budget.coded.joules == pytest.approx(43200 * joules + 0.0864)
    assert budget.raw.joules == pytest.approx(172800 * joules)
    assert budget.pays and not budget.fits
    costly = radio.budget(link, packets=0.4, size=244, cycles=100_000, samples=488)
    assert costly.fits and not costly.pays


@pytest.mark.parametrize(
    ("arguments", "assumed", "remedy"),
    [
        (["wifi"], {}, "eu868-dr5"),
        (["as923-dr0"], {}, "DR2 to DR6"),
        (["ble-22"], {}, "23 to 517"),
        (["eu868-dr0", 52], {}, "11 to 51"),
        (["ble", None, 0.0], {}, "positive"),
        (["ble"], {"name": 1}, "radio_ma"),
        (["ble"], {"volts": float("nan")}, "out of range"),
        (["ble"], {"duty_percent": 101}, "to 100"),
    ],
)
def test_bad_links_are_refused_with_a_remedy(arguments, assumed, remedy):
    with pytest.raises(InputError, match=remedy):
        radio.link(*arguments, **assumed)
