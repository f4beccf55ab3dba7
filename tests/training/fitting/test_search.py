import itertools
import math
import re
import time
from dataclasses import replace

import numpy as np
import pytest

from training.fitting.checkpoint import Checkpoint
from training.fitting.search import Search
from training.fitting.trials import Trial
from training.recipes import DEFAULT, PAPER

from ... import city
from ...helpers import ROOT


class Landscape:
    """Trials that take no time, and whose error is a formula of the plan."""

    def __init__(self, error, budget=math.inf, noise=0.0):
        self.error, self.left, self.noise = error, budget, noise
        self.is_timed, self.plans = budget < math.inf, []

    def affordable_prefixes(self):
        return self.left

    def run(self, plan):
        self.plans.append(plan)
        self.left -= plan.prefixes
        luck = np.random.default_rng(len(self.plans)).normal(0, self.noise, 40)
        return Trial(plan, None, self.error(plan) + luck, frozenset())


def falling(plan):
    return 1 + plan.prefixes**-0.5


@pytest.mark.parametrize("best_prefixes", [3_000, 25_000, 140_000, 400_000, 1_200_000, 3_500_000])
def test_the_search_ends_near_the_best_length_wherever_that_is(best_prefixes):
    trials = Landscape(
        lambda plan: 1 + math.log(plan.prefixes / best_prefixes) ** 2 + plan.strength
    )
    chosen = Search(trials, DEFAULT, 55_000).best().plan
    assert 0.8 < chosen.prefixes / best_prefixes < 1.25
    assert chosen.strength == 0


def test_a_longer_run_that_overfits_is_regularised_before_it_is_given_up():
    def error(plan):
        return falling(plan) + (plan.prefixes > 200_000 and not plan.strength)

    chosen = Search(Landscape(error), DEFAULT, 55_000).best().plan
    assert (chosen.prefixes, chosen.strength) == (DEFAULT.usual_prefixes(55_000), 1)
    assert Search(Landscape(error), PAPER, 55_000).best().plan.prefixes < 200_000


def test_a_large_fleet_pays_under_half_as_much_again_for_the_search():
    trials = Landscape(falling)
    assert Search(trials, DEFAULT, 250_000).best().plan.prefixes == 12_500_000
    assert sum(plan.prefixes for plan in trials.plans) < 1.5 * 12_500_000


def test_luck_on_a_few_trips_does_not_take_a_small_fleets_regularisation_away():
    trials = Landscape(lambda plan: 1.0, noise=0.3)
    chosen = Search(trials, DEFAULT, 400).best().plan
    assert chosen.strength == 3
    assert 25_000 <= chosen.prefixes <= 75_000


@pytest.mark.parametrize("budget", [10**5, 10**6, 10**7, 5 * 10**7])
def test_most_of_a_time_limit_goes_to_the_chosen_run(budget):
    trials = Landscape(falling, budget)
    assert Search(trials, DEFAULT, 250_000).best().plan.prefixes > 0.5 * budget
    assert trials.left >= 0


def test_ids_that_only_name_training_trips_are_left_out(workshop, tmp_path):
    # Each cab goes to one place at first, and then to any other: its id misleads.
    trips = city.simulate(1200)
    for row, trip in enumerate(trips):
        place = np.linalg.norm(city.PLACES - trip.points[-1], axis=1).argmin()
        trip.taxi_id = int(place) if row < 1080 else row % 12
    rows = [[row[4], row[5], row[7]] for row in city.trip_rows(trips)]
    file = city.write_rows(tmp_path / "trips.csv", rows)
    result = workshop.train(tmp_path / "run", "--recipe", "small", files=[file])
    assert re.search(r"chosen: .*, without taxi_id", result.err)
    spec = Checkpoint.load(tmp_path / "run").spec
    assert (spec.info.inputs, spec.vocabularies) == (("weekday", "quarter_hour"), {})
    errors_km = [float(km) for km in re.findall(r"trial .* validation (\S+) km", result.err)]
    assert spec.info.validation["mean_km"] < 1.02 * min(errors_km)


def test_minutes_end_a_run_in_time_even_if_the_machine_slows(workshop, tmp_path, monkeypatch):
    ticks, clock = itertools.count(), [0.0]

    def slowing():
        clock[0] += 1 if next(ticks) < 60 else 3
        return clock[0]

    monkeypatch.setattr("training.fitting.loop.tqdm.monitor_interval", 0)
    monkeypatch.setattr(time, "monotonic", slowing)
    result = workshop.train(tmp_path, "--recipe", "small", "--minutes", 3)
    assert result.code == 0, result.err
    assert 120 < clock[0] < 200
    assert Checkpoint.load(tmp_path).finished


def test_minutes_too_few_for_anything_still_give_a_model(workshop, tmp_path):
    result = workshop.train(tmp_path, "--recipe", "small", "--minutes", 1e-6)
    assert result.err.count("trial ") == 1
    assert "% better than the last position" in result.out
    workshop.train(tmp_path, "--minutes", 1, "--prefixes", 9).assert_refused("one of them")


def test_the_verdict_comes_from_the_days_kept_out(workshop, tmp_path):
    # In the last day every cab stays where it is, which no model of the other days expects.
    trips = city.simulate(1300)
    trips[-144:] = [replace(trip, points=trip.points[:1] * 9) for trip in trips[-144:]]
    file = city.write_rows(tmp_path / "trips.csv", city.trip_rows(trips))
    options = ("--recipe", "small", "--prefixes", 20_000)
    result = workshop.train(tmp_path / "run", "--holdout-days", 1, *options, files=[file])
    assert "from the days kept out:\nThe model is no better" in result.out
    figures = Checkpoint.load(tmp_path / "run").spec.info.validation
    assert figures["mean_km"] < figures["last_position_mean_km"]
    assert workshop.train(tmp_path / "run", "--resume", files=[file]).out == result.out
    changed = workshop.train(tmp_path / "run", "--resume", "--holdout-days", 2, files=[file])
    changed.assert_refused("--holdout-days 1", "cannot change")


def test_a_refresh_makes_trials_too_and_each_starts_from_the_old_weights(workshop, tmp_path):
    options = ("--init", ROOT / "reference" / "format-1", "--minutes", 1e-6)
    result = workshop.train(tmp_path, *options, files=[workshop.test_file])
    assert "chosen: 25,000 prefixes" in result.err
    figures = Checkpoint.load(tmp_path / "refresh").spec.info.validation
    # A new network would need many times as long at a tenth of the rate.
    assert figures["mean_km"] < 0.4 * figures["last_position_mean_km"]


def test_teachers_follow_the_plan_that_the_trials_chose(workshop, tmp_path):
    options = ("--recipe", "distilled", "--minutes", 1e-6)
    assert workshop.train(tmp_path, *options, files=[workshop.test_file]).code == 0
    for run in (tmp_path, tmp_path / "teacher-1"):
        state = Checkpoint.load(run)
        assert (state.finished, state.recipe.prefixes, state.recipe.dropout) == (True, 25_000, 0.4)
        assert state.recipe.batch_size == 256  # Or so short a run would have a dozen steps.
