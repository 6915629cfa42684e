"""The README's first figure, from a short seeded training. benchmarks/compression.py measures it at full effort."""

import pytest

import qcs_embed as qcs
from qcs_embed import measure
from qcs_embed.evaluation import baselines

pytestmark = pytest.mark.slow

NMSE_DB, LEAST_RATIO = -23, 1.9  # this effort gives 2.0, with no network on the gateway


def test_the_default_recipe_keeps_its_lead_on_real_ecg(recordings):
    training, test = (qcs.read(sorted(recordings.glob(f"ecg/*_{part}.npy"))) for part in ("train", "test"))
    model = qcs.train(training, qcs.TrainOptions(nmse=NMSE_DB, effort=0.04, seed=0, progress=False))
    trip = measure.round_trip(model, test.segments)
    point = baselines.Point(trip.bits_per_sample, trip.nmse_db)
    best = baselines.matches(baselines.curves(model.signal, training.segments, test.segments, point), *point)[0]
    assert trip.nmse_db < NMSE_DB + 0.5
    assert best.bits_per_sample / trip.bits_per_sample > LEAST_RATIO
