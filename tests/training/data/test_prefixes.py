"""Training's tensors must show the network just what the runtime will."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from runtime import Trip
from runtime.core.geo import GLOBE, haversine_km
from runtime.engine.loop import encoded
from runtime.engine.spec import INPUTS
from training.data import dataset
from training.data.augmentation import Augmentation
from training.data.describe import describe
from training.data.prefixes import Prefixes
from training.fitting import run
from training.fitting.loop import Trainer
from training.model.losses import Loss
from training.model.network import Network
from training.recipes import DEFAULT, PAPER, RECIPES

from ... import city
from ...helpers import as_columns

CPU = torch.device("cpu")


def prepared(trips, recipe, device=CPU):
    columns = as_columns(trips)
    data = dataset.Dataset(dataset.City((10.0, 50.0), GLOBE, 15.0), [columns], columns, Counter())
    spec = describe(data, recipe, city.ZONE, "")
    return data, spec, Prefixes(data, spec, recipe, city.PLACES_KM, device)


def last_s(trip):
    return trip.start_time + 15 * (len(trip.points) - 1) if trip.times is None else trip.times[-1]


@given(st.sampled_from([DEFAULT, PAPER]), st.booleans(), st.integers(0, 999))
def test_a_cut_equals_the_runtimes_view_of_the_trip_so_far(recipe, timed, seed):
    random, trips = np.random.default_rng(seed), city.simulate(12, seed)
    if timed:
        for trip in trips:
            trip.times = trip.start_time + np.cumsum(random.integers(1, 70, len(trip.points)))
    lasts = [int(random.integers(len(trip.points))) for trip in trips]
    _, spec, prefixes = prepared(trips, recipe)
    batch = prefixes.cut(torch.arange(len(trips)), torch.tensor(lasts))

    so_far = [
        replace(t, points=t.points[: n + 1], times=t.times[: n + 1] if timed else None)
        for t, n in zip(trips, lasts, strict=True)
    ]
    feed, _ = encoded(spec, as_columns(so_far))
    as_of = np.array([last_s(t) for t in so_far])
    for name in INPUTS:
        assert getattr(batch, name).numpy() == pytest.approx(feed[name], abs=1e-5)
    ends_s = [last_s(t) for t in trips]
    assert batch.remaining_s[:, 0].tolist() == (ends_s - as_of).tolist()
    assert spec.plane.to_degrees(batch.destination_km.numpy()) == pytest.approx(
        np.array([t.points[-1] for t in trips])
    )


def test_a_small_fleet_has_some_trips_moved_far_away_whole():
    torch.manual_seed(0)
    batch = prepared(city.simulate(50), DEFAULT.sized_for(5_000))[2].draw(4_000)
    last_km = batch.window_km[:, -2:]
    is_exiled = batch.label_weights.sum(1) == 0
    assert is_exiled.float().mean() == pytest.approx(DEFAULT.exiled_share, abs=0.01)
    assert last_km[is_exiled].norm(dim=1).median() > 40 > last_km[~is_exiled].norm(dim=1).max()
    assert (batch.destination_km - last_km).norm(dim=1).max() < 20
    assert DEFAULT.sized_for(200_000).exiled_share == 0


def test_only_the_map_beyond_the_town_is_blurred():
    torch.manual_seed(0)
    recipe = replace(DEFAULT, jitter_km=0, exiled_share=0)
    _, spec, prefixes = prepared(city.simulate(200), recipe)
    in_town = prefixes.cut(torch.arange(200), torch.ones(200, dtype=torch.int64))
    augment, taxi = Augmentation(recipe, spec, 30.0, CPU), spec.info.inputs.index("taxi_id")
    seen = augment(in_town)
    assert torch.equal(seen.window_km, in_town.window_km)
    assert torch.equal(seen.destination_km, in_town.destination_km)
    assert torch.equal(seen.ids[:, taxi], in_town.ids[:, taxi])

    far = in_town._replace(
        window_km=in_town.window_km + 50, destination_km=in_town.destination_km + 50
    )
    seen = augment(far)
    assert (seen.destination_km - far.destination_km).norm(dim=1).median() > 3
    to_go_km, seen_km = (of.destination_km - of.window_km[:, -2:] for of in (far, seen))
    assert (seen_km - to_go_km).norm(dim=1).median() < 0.3 * to_go_km.norm(dim=1).median()
    assert (seen.ids[:, taxi] == 0).float().mean() > 0.7


def test_the_papers_window_pads_as_published():
    _, spec, prefixes = prepared([Trip([(10, 50 + step / 100) for step in range(9)])], PAPER)
    window_km = prefixes.cut(torch.tensor([0]), torch.tensor([2])).window_km.reshape(-1, 2)
    steps = (spec.plane.to_degrees(window_km.numpy())[:, 1] - 50) * 100
    assert steps.round().tolist() == [0, 1, 2, 2, 2, 0, 0, 0, 1, 2]


@pytest.mark.parametrize(
    "recipe", [DEFAULT, RECIPES["distilled"], PAPER], ids=lambda recipe: recipe.name
)
def test_no_step_reads_a_value_back_from_the_device(recipe):
    # A meta tensor has no values, so a read raises, and so does a tensor left on the CPU.
    meta = torch.device("meta")
    trips = [
        replace(t, times=t.start_time + 20.0 * np.arange(len(t.points))) for t in city.simulate(200)
    ]
    data, spec, prefixes = prepared(trips, recipe, meta)
    state = run.start(data, spec, replace(recipe, optimiser="adagrad"), 0, city.PLACES_KM)
    centres_km = state.network.centres_km
    teachers = [Network(recipe.teacher(200), spec, centres_km).to(meta).eval()] * recipe.teachers
    assert Trainer(state, prefixes, meta, teachers).train_block().device == meta
    assert state.step > 1


@pytest.mark.parametrize("distance", ["equirectangular", "haversine"])
def test_the_distance_loss_is_the_metric_and_has_a_slope_at_zero(distance):
    first_km = torch.tensor([[0.0, 0.0], [3, -4], [-60, 90]], requires_grad=True)
    second_km = torch.tensor([[0.0, 0.0], [-1, 2], [20, 5]])
    found_km = Loss(replace(PAPER, distance=distance), 50.0).distance_km(first_km, second_km)
    true_km = haversine_km(
        *(city.PLANE.to_degrees(km.detach().numpy()) for km in (first_km, second_km))
    )
    assert found_km.tolist() == pytest.approx(true_km, abs=0.011)
    found_km.sum().backward()
    assert first_km.grad.isfinite().all()
