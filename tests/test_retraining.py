"""Round the loop of docs/own-fleet.md, in a city whose destinations change half way."""

import signal
import sys

import numpy as np
import pytest

from . import city
from .helpers import TINY_MODEL, command
from .runtime.service.sidecar import Service
from .runtime.service.test_archive import events_of, stop

pytest.importorskip("torch")
NEW_PLACES_KM = np.roll(city.PLACES_KM, 5, axis=0)


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")
def test_archive_refresh_compare_switch_and_switch_back(tmp_path):
    folder, run = tmp_path / "trips", tmp_path / "run"
    first_run, serving, candidate = TINY_MODEL.parent, tmp_path / "serving", tmp_path / "candidate"
    serving.symlink_to(first_run)
    candidate.symlink_to(first_run)
    options = "--model", serving / TINY_MODEL.name, "--shadow", candidate / TINY_MODEL.name
    options += "--archive", folder, "--archive-callers", "--state", tmp_path / "fleet.db"
    now = city.FIRST_START + 30 * 86_400

    def stats_after(count, places_km=NEW_PLACES_KM):
        nonlocal now
        service.send(events_of(city.simulate(count, now, first_start=now, places_km=places_km)))
        now += 600 * count + 1200 * bool(count)
        return service.ask(f"/v1/stats?now={now}")

    def relink(link, target):
        link.unlink()
        link.symlink_to(target)
        logged = len(service.log)
        service.process.send_signal(signal.SIGHUP)
        service.wait_for("now serving", logged)
        return logged

    with Service(*options) as service:
        assert stats_after(100, city.PLACES_KM)["model_state"] == "too_few_trips"
        stats = stats_after(200, city.PLACES_KM)
        assert (stats["model_state"], stats["shadow"]["verdict"]) == ("fine", "no_different")
        assert stats_after(900)["model_state"] == "retrain"
        assert stop(service) == 0

    with Service(*options) as service:
        days = sorted(folder.glob("trips-*"))[-2:]
        refresh = "--init", serving, "--out", run, "--prefixes", 150_000
        newer = run / TINY_MODEL.name
        for step in (
            ("training.train", folder, *refresh),
            ("export", run, "-o", newer),
            ("training.evaluate", newer, *days),
            ("training.simulate", newer, *days, "--cabs", 5, "--workers", 1),
        ):
            result = command(*step)
            assert result.code == 0, result.err
        service.wait_for("in the shadow", relink(candidate, run))
        assert stats_after(0)["shadow"]["verdict"] == "too_few_trips"  # It has learnt the rest.

        stats = stats_after(300)
        shadow = stats["shadow"]
        assert (stats["model_state"], shadow["verdict"]) == ("retrain", "better")
        assert shadow["difference_low_m"] < shadow["difference_m"] < shadow["difference_high_m"] < 0

        for source, state in ((run, "fine"), (first_run, "retrain")):
            relink(serving, source)
            stats = stats_after(50)
            assert stats["model_state"] == state
            assert (stats["model"]["id"] == shadow["model_id"]) == (state == "fine")
