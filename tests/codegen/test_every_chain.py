"""What the packet layer promises, whichever chain it carries."""

import models
import numpy as np
import pytest
from chains import CHAINS
from programs import export, run

import qcs_embed as qcs
from qcs_embed.codegen import toolchain
from qcs_embed.host import native


@pytest.fixture(scope="module", params=CHAINS)
def model(request):
    return CHAINS[request.param]()


def test_gcc_has_no_warning(need, tmp_path, model):
    run(need("gcc"), *toolchain.STRICT, "-fsyntax-only", *export(model, tmp_path))


def test_deep_sleep_changes_no_packet(model):
    rows, encoder, packets = models.signal(model, 3000), native.Encoder(model), []
    for burst in np.array_split(rows, 41):
        packets += encoder.push(burst)
        saved, encoder = encoder.save(), native.Encoder(model)
        encoder.restore(saved)
    assert packets + encoder.flush() == list(qcs.encode(model, rows))


@pytest.mark.parametrize("size", [51, 244])
def test_a_loss_costs_only_its_rows_and_their_overlap(model, size):
    rows, rng = models.signal(model, 6001), np.random.default_rng(size)
    packets = list(qcs.encode(model, rows, size))
    clean, lossy = (qcs.decode(model, sent) for sent in (packets, [p for p in packets[:-1] if rng.random() > 0.05]))
    good = np.flatnonzero(lossy.marks == 0)
    assert 0.3 * len(rows) < len(good) < len(rows)
    assert (lossy.values[good] == clean.values[good]).all()
    assert (np.abs(clean.values - rows) <= model.max_errors).all()


def test_noise_costs_at_most_17_and_a_half_bits_a_sample(model):
    rows = np.random.default_rng(0).integers(-32768, 32768, (5000, model.codec.channels_in))
    assert 8 * sum(map(len, qcs.encode(model, rows))) / rows.size <= 17.5
