import json
import struct
from contextlib import suppress
from dataclasses import asdict, astuple
from operator import attrgetter
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runtime import DropoffError, Fleet, InputError
from runtime.fleet import roster
from runtime.predictor import model_of

from ...helpers import ROOT
from .driving import HERE, START, Clock, any_event, any_time, roughly, send, shift

SAMPLE = ROOT / "reference" / "snapshot-1"
PICKUP = {"longitude": -8.61, "latitude": 41.15}
SETTINGS = {"stale_after_s": 100, "expire_after_s": 400}


def answers(fleet, now):
    """All that a host can learn."""
    forecast, stats = fleet.forecast(now=now), fleet.stats(now=now)
    ranking = forecast.rank(**PICKUP)
    found = [len(fleet), stats, fleet.states(now=now), fleet.cabs(now=now)]
    found += [cab[:2] for cab in sorted(ranking)]  # Rounding may swap a tie.
    return found


@pytest.fixture
def short_rounds():
    with patch.object(roster, "_TRIM_EVERY", 6):
        yield


@pytest.mark.usefixtures("short_rounds")
@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_snapshots_and_queries_at_any_time_change_no_answer(porto, random):
    clock = Clock()
    unbroken, broken = (Fleet(porto, clock=clock, **SETTINGS) for _ in range(2))
    for _ in range(random.randint(1, 300)):
        clock.now += random.choice([0, 2, 5, 15, 15, 15, 15, 60] * 8 + [1000])
        event = any_event(random, clock.now)
        for fleet in (unbroken, broken):
            with suppress(DropoffError):
                send(fleet, [event])
        if random.random() < 0.03:
            broken = Fleet.restore(broken.snapshot(), porto, clock=clock)
        if random.random() < 0.3:
            query = random.choice(["states", "predict", "forecast", "cabs", "stats"])
            getattr(broken, query)(now=any_time(random, clock.now))
    for now in (clock.now, any_time(random, clock.now), clock.now - 500):
        assert roughly(answers(broken, now)) == roughly(answers(unbroken, now), exact=True)
    assert broken.snapshot() == unbroken.snapshot()


@settings(max_examples=25)
@given(st.randoms(use_true_random=True))
def test_the_order_of_arrival_changes_no_answer(porto, random):
    events = [any_event(random, START + 10 * step) for step in range(60)]
    found = []
    for _ in range(2):
        fleet = Fleet(porto, clock=Clock(START + 10**6), **SETTINGS)
        for event in random.sample(events, len(events)):
            with suppress(DropoffError):
                send(fleet, [event])
        found.append(answers(fleet, START + 550))
    assert roughly(found[0]) == roughly(found[1], exact=True)


def test_the_stored_sample_opens_whole(porto):
    """It has swept, and holds resting cabs, ended trips, every kind of mark and a future fix."""
    fleet = Fleet.restore((SAMPLE / "fleet.snapshot").read_bytes(), porto)
    expected = json.loads((SAMPLE / "answers.json").read_text())
    assert len(fleet) == expected["len"]
    send(fleet, expected["then"])
    now = expected["now"]
    cabs = [astuple(cab)[:5] for cab in fleet.cabs(now=now)]
    assert json.loads(json.dumps(cabs)) == expected["cabs"]
    for cab, trip in expected["trips"].items():
        found = json.loads(json.dumps(asdict(fleet.trip(cab, now=now)), default=list))
        if not model_of(porto).takes_destinations:
            del trip["destination"]
        assert trip.items() <= found.items()
    stats = asdict(fleet.stats(now=now))
    assert expected["stats"].pop("cabs").items() <= stats["cabs"].items()
    assert expected["stats"].items() <= stats.items()


def test_the_second_formats_sample_opens_whole(tiny):
    """It has every kind of mark, a job, a meter reading, a fast clock and resting cabs; and
    outcomes, scores, pickups and finished trips."""
    sample = ROOT / "reference" / "snapshot-2"
    expected = json.loads((sample / "answers.json").read_text())
    now = expected["now"]
    fleet = Fleet.restore((sample / "fleet.snapshot").read_bytes(), tiny, clock=Clock(now))
    for resting in ("resting", "met"):
        fleet.fix(resting, time=now, **HERE)
    keys = "taxi_id", "state", "longitude", "latitude", "as_of", "job_id", "pickup", "troubles"
    with fleet.finished_trips() as finished:
        found = {
            "cabs": list(map(attrgetter(*keys), fleet.cabs(now=now))),
            "trips": {cab: asdict(fleet.trip(cab, now=now)) for cab in expected["trips"]},
            "finished": list(map(asdict, finished)),
        }
    assert json.loads(json.dumps(found, default=list)).items() <= expected.items()
    stats = asdict(fleet.stats(now=now))
    assert {key: stats[key] for key in expected["stats"]} == pytest.approx(expected["stats"])


def test_a_snapshot_with_any_byte_changed_or_missing_is_refused(tiny):
    whole = send(Fleet(tiny), shift(1, 1)[:4]).snapshot()
    for place in range(len(whole)):
        changed = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (changed, whole[:place]):
            with pytest.raises(InputError, match="snapshot"):
                Fleet.restore(damaged, tiny)


def test_a_later_format_says_to_upgrade(tiny):
    later = Fleet(tiny).snapshot().replace(struct.pack("<H", 2), struct.pack("<H", 3), 1)
    with pytest.raises(InputError, match="upgrade Dropoff"):
        Fleet.restore(later, tiny)


def test_settings_come_back_unless_one_is_given(tiny):
    snapshot = send(Fleet(tiny, stale_after_s=10), [(START, "available", 7, {})]).snapshot()
    assert Fleet.restore(snapshot, tiny).states(now=START + 20) == {"7": "stale"}
    assert Fleet.restore(snapshot, tiny, stale_after_s=30).states(now=START + 20) == {"7": "idle"}


def test_a_path_is_not_a_snapshot(tiny):
    with pytest.raises(InputError, match="is bytes"):
        Fleet.restore("fleet.snapshot", tiny)
