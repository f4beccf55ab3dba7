import json
from collections import Counter
from dataclasses import replace

import pytest

from runtime import Fleet
from runtime.predictor import BUNDLED_MODEL, model_of
from training.evaluation.replay import runs, shift
from training.evaluation.replay.demand import days_of
from training.evaluation.replay.runs import Contender, play

from .. import city
from ..helpers import ROOT, as_columns, command

MODEL = ROOT / "reference" / "format-2" / "model.onnx"
NOON = city.FIRST_START + 12 * 3600


def rushes(days, jobs, every_s=40):
    return [
        replace(trip, start_time=NOON + 86_400 * (row // jobs) + every_s * (row % jobs))
        for row, trip in enumerate(city.simulate(days * jobs, 4))
    ]


def day_of(predictor, trips, overlay=1):
    return days_of(as_columns(trips), predictor.info, overlay, Counter())[0]


def dropoff(cabs, known_share=0.0):
    return Contender(runs.DROPOFF, cabs, (("empty_weight", 1),), known_share)


EVERY_RULE = [
    Contender(runs.FIRST_COME, 1),
    Contender(runs.PAIRING, 1),
    Contender(runs.CAPPED, 1, (("cap_s", 2000), ("growth", 1))),
    dropoff(1),
    Contender(runs.TRUE_ENDINGS, 1, (("empty_weight", 1),)),
]


@pytest.fixture(scope="module")
def trips_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulate") / "trips.csv"
    return city.write_rows(path, city.trip_rows(rushes(3, 12)))


def test_with_one_cab_and_one_job_at_a_time_all_rules_agree(tiny):
    day = day_of(tiny, rushes(1, 8, every_s=2400))
    first, *others = (play(tiny, day, contender) for contender in EVERY_RULE)
    assert first.lost_share == 0
    assert 0 < first.mean_wait_s < 900
    assert all(other == pytest.approx(first) for other in others)


def test_a_lost_job_is_charged_at_least_as_much_as_any_that_is_served(tiny):
    day = day_of(tiny, rushes(1, 30))
    none_sent = shift.Shift(day, 3, model_of(tiny).spec).run(lambda waiting, idle: [])
    assert none_sent[:4] == (shift.LOST_WAIT_S, shift.LOST_WAIT_S, shift.LOST_EMPTY_KM, 1)
    overrun = play(tiny, day, Contender(runs.PAIRING, 3))
    assert 0 < overrun.lost_share < 1
    assert overrun.lost_share * shift.LOST_EMPTY_KM < overrun.empty_km < shift.LOST_EMPTY_KM


def test_the_fleet_is_told_the_past_alone_and_knows_each_cabs_state(tiny, monkeypatch):
    day = day_of(tiny, rushes(1, 40))
    streets, forecast, checked = shift.Shift(day, 10, model_of(tiny).spec), Fleet.forecast, []

    def checking(fleet, *, now):
        for cab in fleet.cabs(now=now + 1):
            row = int(cab.taxi_id)
            on_job = "busy" if streets.pickup_s[row] <= now else "unavailable"
            assert cab.state == ("idle" if streets.free_s[row] <= now else on_job)
            checked.append(cab.state)
        assert all(cab.as_of <= now for cab in fleet.cabs(now=now + 600))
        return forecast(fleet, now=now)

    monkeypatch.setattr(Fleet, "forecast", checking)
    streets.run(runs.rules.Dropoff(streets, tiny, empty_weight=1, known_share=0.5))
    assert set(checked) == {"idle", "busy", "unavailable"}


def test_in_a_rush_dropoff_drives_less_than_the_simple_rules(tiny):
    day = day_of(tiny, rushes(1, 300, every_s=25))
    first_come, pairing, ours = (
        play(tiny, day, contender)
        for contender in (Contender(runs.FIRST_COME, 26), Contender(runs.PAIRING, 26), dropoff(26))
    )
    assert ours.empty_km < pairing.empty_km < first_come.empty_km
    assert 0.6 < ours.holds_in_band / ours.holds < 1


def test_dates_are_laid_over_each_other_by_time_of_day(tiny):
    day = day_of(tiny, rushes(3, 5), overlay=2)
    assert (day.requested_s - NOON).tolist() == [40 * (row // 2) for row in range(10)]
    assert list(map(str, day.dates)) == ["2014-06-02", "2014-06-03"]


def test_the_command_tunes_on_some_days_and_reports_on_others(trips_file, tmp_path, monkeypatch):
    for rule, settings in runs.SETTINGS.items():
        monkeypatch.setitem(runs.SETTINGS, rule, settings[::4][:2])
    arguments = MODEL, trips_file, "--cabs", 4, "--workers", 1
    result = command("training.simulate", *arguments, "--json", "--report", tmp_path)
    figures = json.loads(result.out)
    assert (figures["tuning_days"], figures["jobs"]) == ([["2014-06-02"]], 24)
    assert [fleet["size"] for fleet in figures["fleets"]] == ["tight", "normal", "slack"]
    entries = {entry["rule"]: entry for entry in figures["fleets"][1]["rules"]}
    assert len(entries) == 5
    paired = entries["dropoff"]["minus_capped"]["empty_km"]
    difference = entries["dropoff"]["empty_km"] - entries["capped_pairing"]["empty_km"]
    assert paired["interval"][0] <= paired["mean"] == pytest.approx(difference)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "What the replay leaves out" in page
    assert f"{entries['dropoff']['empty_km']:.3f}" in page
    assert (tmp_path / "trade-off.png").read_bytes().startswith(b"\x89PNG")


def test_figures_that_would_mislead_come_with_a_caution(tmp_path, monkeypatch):
    for rule, settings in runs.SETTINGS.items():
        monkeypatch.setitem(runs.SETTINGS, rule, settings[:1])

    def simulate(cabs, later_s):
        trips = [replace(trip, start_time=trip.start_time + later_s) for trip in rushes(2, 8)]
        path = city.write_rows(tmp_path / "trips.csv", city.trip_rows(trips))
        result = command("training.simulate", MODEL, path, "--cabs", cabs, "--workers", 1)
        return result.out + result.err

    few, many = simulate(1, 0), simulate(9, 400 * 86_400)
    for caution in ("Try more cabs", "training days", "1 cab, 8 jobs each"):
        assert (caution in few, caution in many) == (True, False)
    assert ("more cabs than jobs" in few, "more cabs than jobs" in many) == (False, True)
    assert "no interval" in few


def test_trips_of_another_city_are_refused_with_the_reason(trips_file):
    result = command("training.simulate", BUNDLED_MODEL, trips_file, "--cabs", 4)
    result.assert_refused("no finished trip")
    assert "36 trips are not replayed" in result.err


def test_workers_give_the_figures_of_one_process(tiny):
    days = days_of(as_columns(rushes(2, 6)), tiny.info, 1, Counter())
    alone, shared = (
        runs.play_all(tiny, days, [dropoff(2)], workers=workers, title="") for workers in (1, 2)
    )
    assert alone == shared


def test_trips_that_cannot_be_replayed_are_refused(trips_file, tmp_path):
    def simulate(path, *options):
        return command("training.simulate", MODEL, path, "--cabs", 4, *options)

    simulate(trips_file, "--overlay", 4).assert_refused("--overlay 4", "have 3")
    simulate(trips_file, "--overlay", 2).assert_refused("another day")
    simulate(trips_file, "--tune-on", trips_file).assert_refused("another day")
    undated = [replace(trip, start_time=None) for trip in rushes(1, 5)]
    simulate(city.write_rows(tmp_path / "a.csv", city.trip_rows(undated))).assert_refused(
        "start time"
    )
