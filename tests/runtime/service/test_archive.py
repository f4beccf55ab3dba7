"""`--archive` and `--shadow`, and the manual's alert in the real promtool."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest

from runtime import Fleet
from runtime.core.trips import concatenate
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.predictor import BUNDLED_MODEL
from runtime.service.archive import Archive

from ... import city
from ...helpers import ROOT, TINY_MODEL, command
from ..fleet.driving import START, drive
from .sidecar import Service, event, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
SAMPLE = ROOT / "reference" / "archive-1"
IDS = ("trip_id", "call_type", "caller_id", "stand_id")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "trips"


def events_of(trips):
    events = []
    for trip in trips:
        cab, times = trip.taxi_id, range(trip.start_time, 2**31, 15)
        ids = {name: getattr(trip, name) for name in IDS}
        events.append(event("trip_started", cab, times[0], **ids))
        for time_s, (x, y) in zip(times, trip.points, strict=False):
            events.append(event("fix", cab, time_s, longitude=x, latitude=y))
        events.append(event("trip_ended", cab, time_s))
    return events


def serving(folder, *options):
    return Service("--model", TINY_MODEL, "--archive", folder, *options)


def stop(service):
    service.process.terminate()
    return service.process.wait(60)


def assert_holds(folder, trips):
    """As training reads it."""
    read = concatenate(list(Reader(ReadOptions(), city.ZONE).finished([folder])))
    assert not read.problems
    found = [
        (read.labels["trip_id"][row], read.start_time[row], read.points[first:last].tolist())
        for row, (first, last) in enumerate(zip(read.starts, read.ends, strict=True))
    ]
    assert sorted(found) == sorted((trip.trip_id, trip.start_time, trip.points) for trip in trips)
    return read


def test_a_stop_leaves_every_trip_in_private_files_and_a_second_feed_adds_none(folder):
    trips = city.simulate(200)
    for fed in (trips[:150], trips):
        with serving(folder) as service:
            service.send(events_of(fed))
            again = (
                command("runtime.serve", "--port", 0, "--archive", folder) if fed is trips else 0
            )
            assert stop(service) == 0
        assert_holds(folder, fed)
    again.assert_refused("another service is writing")
    days = sorted(folder.glob("trips-*"))
    assert [path.name for path in days] == ["trips-2014-06-02.jsonl", "trips-2014-06-03.jsonl"]
    assert not any("caller" in path.read_text() for path in days)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert (stat.S_IMODE(folder.stat().st_mode), modes) == (0o700, {0o600})


def test_kills_and_a_full_disk_lose_and_double_nothing(folder, tmp_path):
    import resource

    trips, options = city.simulate(300), ("--state", tmp_path / "fleet.db", "--archive-callers")
    with serving(folder, *options) as service:
        service.send(events_of(trips[:100]))
    # It writes as it starts, which is after its last snapshot. The kill then tears a line.
    with serving(folder, *options) as service:
        until(lambda: service.metrics()["dropoff_trips_archived_total"] == 90)
        service.send(events_of(trips[100:200]))
    (day,) = folder.glob("trips-*")
    os.truncate(day, day.stat().st_size - 100)
    with serving(folder, *options) as service:
        until(lambda: service.metrics()["dropoff_trips_archived_total"] == 101)
        service.send(events_of(trips[200:]))
        limit = max(path.stat().st_size for path in folder.iterdir()) // 2
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        assert stop(service) == 0
        assert "the archive cannot be written" in service.log
    assert_holds(folder, trips[:190])
    with serving(folder, *options) as service:
        assert stop(service) == 0
    assert set(assert_holds(folder, trips).labels["caller_id"]) > {"2001", "2002"}


def test_trips_wait_in_snapshots_while_the_archive_fails(tiny, folder):
    fleet = Fleet(tiny, keep_finished=True)
    drive(fleet, 7, "01110", start=START + 3600)
    with closing(Archive(folder, city.ZONE, 90, False)) as archive:
        (blocked := folder / "trips-2014-06-02.jsonl").mkdir()
        archive.take_from(fleet, at_once=True)
        assert (archive.has_failed, archive.trips_written) == (True, 0)
        blocked.rmdir()
        archive.take_from(Fleet.restore(fleet.snapshot(), tiny))
        assert (archive.has_failed, archive.trips_written) == (False, 1)


def test_with_no_state_a_stop_says_that_trips_are_lost_and_any_id_is_harmless(folder):
    with serving(folder) as service:
        odd = [each | {"taxi_id": 'é\ud800"\n'} for each in events_of(city.simulate(1))]
        service.ask("/v1/events", {"events": odd})
        service.send(events_of(city.simulate(150))[-500:])
        (folder / "trips-2014-06-03.jsonl").mkdir()
        assert stop(service) == 1
        assert re.search(r"\(Is a directory\).*are lost", service.log, re.DOTALL)


def test_only_its_own_files_are_deleted_so_long_after_they_were_written(tiny, folder):
    folder.mkdir()
    ages = {"trips-2001-01-01.jsonl": 6.9, "trips-2030-01-01.jsonl": 7.1, "mine.jsonl": 99}
    for name, days in ages.items():
        (folder / name).write_text("{}\n")
        os.utime(folder / name, (time.time() - days * 86_400,) * 2)
    with closing(Archive(folder, city.ZONE, 7, False)) as archive:
        archive.take_from(Fleet(tiny, keep_finished=True))
    assert {path.name for path in folder.glob("*.jsonl")} == ages.keys() - {
        "trips-2030-01-01.jsonl"
    }


def test_the_stored_sample_opens_whole_and_takes_no_trip_twice(folder):
    shutil.copytree(SAMPLE, folder, copy_function=shutil.copyfile)
    trips = city.simulate(7, first_start=START + 84_600)
    read = assert_holds(folder, trips[:6])
    for name in ("taxi_id", *IDS):
        assert [*read.labels[name]] == [
            getattr(t, name) and str(getattr(t, name)) for t in trips[:6]
        ]
    assert read.durations_s(0).tolist() == [15 * (len(trip.points) - 1) for trip in trips[:6]]
    with serving(folder) as service:
        service.send(events_of(trips))
        stop(service)
    assert_holds(folder, trips)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--demo", "--archive", "trips"], "made-up trips"),
        (["--archive-callers"], "need --archive"),
        (["--archive", "trips", "--state", "trips/fleet.db"], "--state elsewhere"),
        (["--model", TINY_MODEL, "--shadow", BUNDLED_MODEL], "another city"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("runtime.serve", "--port", 0, *options).assert_refused(words)


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_the_manuals_alert_fires_on_the_services_own_metrics(tmp_path):
    page = (ROOT / "docs" / "production.md").read_text()
    (tmp_path / "rules.yml").write_text(re.search(r"```yaml\n([^`]+)```", page)[1])
    scrapes = []
    with Service("--model", TINY_MODEL) as service:
        for days, places_km in ((20, city.PLACES_KM), (10, -city.PLACES_KM)):
            start = int(time.time()) - days * 86_400
            service.send(events_of(city.simulate(300, first_start=start, places_km=places_km)))
            scrapes.append(service.metrics())
        text = service.request("/metrics").text
    # A day of the healthy city, and then a day of the changed one.
    series = [
        {"series": name, "values": " ".join(f"{scrape[name]}+0x1439" for scrape in scrapes)}
        for name in scrapes[0]
        if name.startswith("dropoff_model_state")
    ]
    firing = [{"exp_labels": {"state": "retrain"}}]
    looks = [
        {"eval_time": f"{hours}h", "alertname": "DropoffNeedsRetraining", "exp_alerts": alerts}
        for hours, alerts in ((23, []), (25, []), (31, firing))
    ]
    test = {"interval": "1m", "input_series": series, "alert_rule_test": looks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    for arguments in ("check rules rules.yml", "test rules test.yml", "check metrics"):
        options = {"cwd": tmp_path, "input": text, "text": True, "timeout": 60}
        subprocess.run(["promtool", *arguments.split()], check=True, **options)
