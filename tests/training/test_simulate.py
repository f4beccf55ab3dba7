import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from runtime import Fleet
from runtime.core.geo import haversine_km
from runtime.predictor import BUNDLED_MODEL, model_of
from training.evaluation.replay import rules, study, words
from training.evaluation.replay.days import cabs_at_work, days_of
from training.evaluation.replay.shift import Shift, Streets
from training.evaluation.replay.study import Contender, Study
from training.evaluation.replay.traffic import Traffic
from training.fitting.demand import learn_demand

from .. import city
from ..browser import LAPTOP, PHONE, chromium, new_tab, overflow_px  # noqa: F401
from ..helpers import TINY_MODEL, as_columns, assert_same, command

NOON = city.FIRST_START + 12 * 3600
A4_TEXT = {"width": 672, "height": 1001}
RIDE = "call_type", "caller_id", "stand_id"
STANDS = {str(row): place for row, place in enumerate(city.PLACES.tolist())}


def rushes(days, jobs, every_s=40):
    """Every fare begins at the first stand, and ends anywhere."""
    return [
        replace(
            trip,
            points=trip.points[::-1],
            start_time=NOON + 86_400 * (row // jobs) + every_s * (row % jobs),
        )
        for row, trip in enumerate(city.simulate(days * jobs, 4, places_km=city.PLACES_KM[[0, 0]]))
    ]


def write(path, trips):
    return city.write_rows(path, city.trip_rows(trips))


def simulate(path, *options):
    return command("training.simulate", TINY_MODEL, path, "--workers", 1, *options)


@pytest.fixture(scope="module")
def day(tiny):
    return days_of(as_columns(rushes(1, 40, every_s=90)), tiny.info, 1, Counter())[0]


@pytest.fixture(scope="module")
def town(tiny, day):
    spec = model_of(tiny).spec
    streets = Streets(Traffic([day], spec.plane), city.PLACES)
    return Study(tiny, learn_demand(day.pickups, day.requested_s, spec), streets, STANDS)


@pytest.fixture(scope="module", autouse=True)
def few_settings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "CAPS_S", (400,))
        patch.setattr(study, "QUEUE_WEIGHTS", (0, 0.1))
        yield


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """The run's figures, and the folder of its files."""
    folder = tmp_path_factory.mktemp("simulate")
    rows = [("name", "lon", "lat"), *((name, *place) for name, place in STANDS.items())]
    options = "--stands", city.write_rows(folder / "stands.csv", rows), "--report", folder
    (folder / "index.html").write_text("the evaluation's")
    result = simulate(
        write(folder / "a & b.csv", rushes(7, 30, 180)), "--cabs", 4, "--json", *options
    )
    assert result.code == 0, result.err
    assert "3/3, comparing: shift 1 of" in result.err
    return json.loads(result.out), folder


def test_every_empty_km_is_counted_and_no_lost_job_is_charged(town, day):
    class Shuttle:
        """Cab 0 takes the first job, and is then parked at a far stand."""

        def pair(self, waiting, idle):
            return waiting[waiting == 0], idle[: int(0 in waiting)]

        def park(self, idle):
            return idle, city.PLACES[[5]]

    outcome = Shift(day, 1, town.streets).run(Shuttle())
    to_pickup_km = haversine_km(city.PLACES[0], day.pickups[0])
    to_stand_km = haversine_km(day.dropoffs[0], city.PLACES[5])
    assert outcome.pickup_km == pytest.approx(to_pickup_km, rel=0.01)
    assert outcome.empty_km == pytest.approx(to_pickup_km + to_stand_km, rel=0.01)
    assert (outcome.lost_share, outcome.wait_s < 60) == (39 / 40, True)


def test_a_drive_takes_about_as_long_as_the_trips_did_and_varies(town):
    origins, ends = (city.PLACES[[row] * 50] for row in (3, 0))
    km, drives_s = town.streets.traffic.drives(origins, ends, NOON, np.linspace(0, 0.99, 50))
    assert km == pytest.approx(haversine_km(origins, ends), rel=0.01)
    assert 0.7 < np.median(drives_s / km * city.STEP_KM / 15) < 1.6
    assert len(set(drives_s.tolist())) > 3


def test_dropoff_is_told_what_a_live_fleet_would_know_and_no_more(tiny, town, day):
    shift, compared = Shift(day, 8, replace(town.streets, known_share=0.5)), []

    class Checked(rules.Dropoff):
        def park(self, idle):
            fleet, now_s = Fleet(tiny), shift.now_s
            for cab in shift.on_fares().tolist() if now_s % 600 == 0 else []:
                job, start_s = shift.job[cab], shift.pickup_s[cab]
                fleet.trip_started(
                    cab, time=start_s, **{name: day.trips.labels[name][job] for name in RIDE}
                )
                if shift.is_known[job]:
                    lon, lat = day.dropoffs[job]
                    fleet.destination_known(cab, time=start_s, latitude=lat, longitude=lon)
                for step, (lon, lat) in enumerate(day.trips.between(job, job + 1).points):
                    if (time_s := start_s + 15 * step) <= now_s:
                        fleet.fix(cab, time=time_s, latitude=lat, longitude=lon)
            if live := [replace(p, taxi_id=None) for p in fleet.predict(now=now_s)]:
                assert_same(self._forecast(idle).predictions, live)
                compared.extend(answer.radius_m == 0 for answer in live)
            return rules.NearestStand.park(self, idle)

    shift.run(Checked(shift, model_of(tiny), np.inf, STANDS, 1.5))
    assert set(compared) == {True, False}


def test_knowing_the_demand_cuts_the_wait_unless_drivers_ignore_it(town, day):
    nearest, queue, ours = (
        town.play(Contender(rule, 12, *setting), day)
        for rule, *setting in ((study.NEAREST, 400), (study.QUEUE, 400, 0.1), (study.DROPOFF,))
    )
    assert max(ours.wait_s, queue.wait_s) < 0.6 * nearest.wait_s
    assert ours.turned_share < 0.05
    deaf = replace(town, streets=replace(town.streets, ignore_share=1))
    assert deaf.play(Contender(study.DEMAND, 12, 400), day).wait_s > 0.8 * nearest.wait_s


def test_the_rivals_use_known_destinations_too(tiny):
    """Fares go back and forth, so a busy cab ends where the next call is."""
    there = rushes(1, 1)[0]
    back_s = NOON + 15 * len(there.points) - 40
    trips = [there, replace(there, points=there.points[::-1], start_time=back_s)]
    (day,) = days_of(as_columns(trips), tiny.info, 1, Counter())
    streets = Streets(Traffic([day], model_of(tiny).plane), day.pickups[:1])
    shifts = [Shift(day, 2, replace(streets, known_share=share)) for share in (0, 1)]
    blind, told = (s.run(rules.NearestStand(s, model_of(tiny), 3000)) for s in shifts)
    assert told.pickup_km < 0.1 * blind.pickup_km


def test_dates_of_one_weekday_are_laid_over_each_other_first(tiny):
    days = days_of(as_columns(rushes(9, 3)), tiny.info, 2, Counter())
    assert [[date.day for date in day.dates] for day in days] == [[2, 9], [3, 10], [4, 5], [6, 7]]
    assert (days[0].requested_s - NOON).tolist() == [0, 0, 40, 40, 80, 80]


def test_the_fleet_is_suggested_by_the_busiest_hours(tiny):
    trips = [replace(trip, taxi_id=row % 7) for row, trip in enumerate(rushes(1, 20))]
    late = replace(trips[0], taxi_id="night", start_time=NOON + 9 * 3600)
    assert cabs_at_work(days_of(as_columns([*trips, late]), tiny.info, 1, Counter())) == 7
    unnamed = [replace(trip, taxi_id=None) for trip in trips]
    assert cabs_at_work(days_of(as_columns(unnamed), tiny.info, 1, Counter())) is None


def test_workers_give_the_figures_of_one_process(town, day):
    contenders = [Contender(study.DROPOFF, 6)]
    shared = replace(town, workers=2).play_all(contenders, [day], "")
    assert shared == town.play_all(contenders, [day], "")


def test_the_command_tunes_on_some_days_and_answers_from_others(week):
    figures, _ = week
    assert (figures["tuning_days"], figures["jobs"]) == ([["2014-06-02"], ["2014-06-03"]], 150)
    (fleet,) = figures["fleets"]
    assert fleet["rules"]["queue_rule"]["queue_weight"] == 0.1
    gap = fleet["dropoff_minus"]["nearest_stand"]["wait_s"]
    waits_s = [fleet["rules"][rule]["wait_s"] for rule in ("nearest_stand", "dropoff")]
    assert gap["interval"][0] < gap["mean"] == pytest.approx(np.diff(waits_s)[0])
    assert figures["decision"] == "saves"
    saved_min = figures["verdict"][0].removeprefix("With your 4 cabs, Dropoff saves")
    assert float(saved_min.split()[0]) == pytest.approx(-30 * gap["mean"] / 60, rel=0.05)
    assert "endings of busy cabs add little" in figures["verdict"][-1]
    assert "Nearest stand" in words.as_text(figures)


def test_the_report_opens_with_the_answer_and_fits(week, chromium):  # noqa: F811
    figures, folder = week
    assert (folder / "index.html").read_text() == "the evaluation's"
    with new_tab(chromium) as tab:
        tab.goto((folder / "simulation.html").as_uri())
        assert tab.locator("#verdict h1, #verdict h1 ~ p").all_inner_texts() == figures["verdict"]
        assert tab.locator("#warnings li").all_inner_texts() == figures["warnings"] != []
        assert "a & b.csv: 5 days, 2014-06-04 to 2014-06-08" in tab.inner_text("#sources")
        for size, media in (PHONE, "screen"), (LAPTOP, "screen"), (A4_TEXT, "print"):
            tab.set_viewport_size(size)
            tab.emulate_media(media=media)
            assert overflow_px(tab) == 0
            assert tab.locator("#verdict h1 + p").bounding_box()["y"] < size["height"] / 2


def test_too_few_days_are_called_that_with_how_many_it_takes(week):
    assert study.paired(np.array([-5.0, -6, -7])) == {
        "mean": -6,
        "interval": None,
        "days_needed": 4,
    }
    assert study.paired(np.zeros(5))["days_needed"] is None
    figures = json.loads(json.dumps(week[0]))
    gaps = figures["fleets"][0]["dropoff_minus"]["nearest_stand"]
    gaps["score_s"] = study.paired(np.array([-900.0, 500, -700, 400, -300]))
    assert words.verdict(figures)[1][0].endswith("cabs: it needs about 41.")
    assert words.changes(figures["fleets"][0])[1][-1].endswith("% (too few days)")


def test_figures_that_would_mislead_say_so(tmp_path):
    def said(cabs, later_s):
        trips = [replace(trip, start_time=trip.start_time + later_s) for trip in rushes(2, 30, 10)]
        result = simulate(write(tmp_path / "trips.csv", trips), "--cabs", cabs)
        return result.out + result.err

    few, many = said(1, 0), said(31, 400 * 86_400)
    assert few.startswith("1 day is too few to say what Dropoff would save your 1 cab")
    for words_for_few in ("try more cabs", "training days", "Another fleet: 2 cabs"):
        assert (words_for_few in few, words_for_few in many) == (True, False)
    assert many.startswith("With 31 cabs for 30 jobs a day, no way of dispatching can be told")


def test_what_cannot_be_replayed_is_refused(tmp_path):
    path = write(tmp_path / "trips.csv", rushes(3, 6))
    simulate(path, "--overlay", 4).assert_refused("--overlay 4", "have 3")
    simulate(path, "--overlay", 2).assert_refused("another day")
    simulate(path, "--tune-on", path).assert_refused("another day")
    simulate(path, "--ignore-share", "nan").assert_refused("from 0 to 1")
    swapped = city.write_rows(tmp_path / "stands.csv", [("lat", "lon"), city.PLACES[0].tolist()])
    simulate(path, "--stands", swapped).assert_refused("swapping")
    elsewhere = command("training.simulate", BUNDLED_MODEL, path)
    elsewhere.assert_refused("no finished trip")
    assert "18 trips not replayed" in elsewhere.err
    undated = [replace(trip, start_time=None) for trip in rushes(1, 5)]
    simulate(write(path, undated)).assert_refused("start time")
