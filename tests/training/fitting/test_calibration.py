"""What a finished run claims about its own sureness."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from runtime import Predictor, Trip
from training.data import dataset
from training.data.describe import describe
from training.data.prefixes import Prefixes
from training.data.reserve import Reserve
from training.fitting import calibration, run
from training.fitting.validation import Validation
from training.recipes import DEFAULT

from ... import city
from ...helpers import as_columns

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data():
    return dataset.load([as_columns(city.simulate(2000))])


@pytest.fixture(scope="module")
def spec(data):
    return describe(data, DEFAULT, city.ZONE, "")


def test_a_share_of_the_hard_trips_is_never_trained_on_and_the_rest_make_up_for_it(data, spec):
    reserve = Reserve(data, spec, 0.5)
    assert 0.02 < reserve.is_hard.mean() < 0.05
    assert 0.3 < reserve.is_kept.sum() / reserve.is_hard.sum() < 0.7

    def drawn(share, trips):
        prefixes = Prefixes(
            data, spec, replace(DEFAULT, reserve=share, augment=False), city.PLACES_KM, CPU
        )
        ends_km = torch.tensor(spec.plane.to_km(data.destinations()[trips])).float()
        torch.manual_seed(0)
        return int((prefixes.draw(50_000).destination_km[:, None] == ends_km).all(2).any(1).sum())

    assert drawn(0.5, reserve.is_kept) == 0 < drawn(0, reserve.is_kept)
    assert drawn(0.5, reserve.is_hard) == pytest.approx(drawn(0, reserve.is_hard), rel=0.35)


def test_stored_coverage_is_not_that_of_the_trips_that_calibrated_it(data, spec):
    """With every other trip four times as slow, what suits one half cannot suit the other."""
    state = run.start(data, spec, replace(DEFAULT, reserve=0), 0, city.PLACES_KM)
    validation = Validation(data.validation, spec, CPU)
    validation.remaining_s = (200 + validation.remaining_s / 4) * 4 ** (validation.sources % 2)
    calibration.calibrate(state, data, validation)
    low_s, *_, high_s, _ = validation.run(state.network).remaining_s.numpy().T
    held = (low_s <= validation.remaining_s) & (validation.remaining_s <= high_s)
    assert held.mean() > 0.7
    assert state.spec.info.validation["time_coverage"] < 0.2


def test_the_band_reaches_zero_for_a_cab_that_has_arrived(workshop):
    answers = Predictor(workshop.model()).predict_batch(city.simulate(200, seed=3))
    assert answers.remaining_low_s.min() == 0
    assert (answers.remaining_low_s == 0).mean() > 0.7


def test_a_known_destination_sharpens_the_time_of_a_cab_that_has_just_set_off(workshop):
    predictor, trips = Predictor(workshop.model()), city.simulate(300, seed=3)
    truth_s = np.array([15 * (len(trip.points) - 1) for trip in trips])
    blind = predictor.predict_batch([Trip(trip.points[:1]) for trip in trips])
    told = predictor.predict_batch([Trip(t.points[:1], destination=t.points[-1]) for t in trips])
    errors_s = [np.abs(answers.remaining_s - truth_s).mean() for answers in (blind, told)]
    assert errors_s[1] < 0.4 * errors_s[0]
    held = (told.remaining_low_s <= truth_s) & (truth_s <= told.remaining_high_s)
    assert 0.6 < held.mean() < 0.97
