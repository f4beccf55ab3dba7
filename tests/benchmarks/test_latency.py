"""The races are fair and their sums right. No test here judges a speed."""

import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import inputs, latency, live, timing
from benchmarks.races import EVEN, KNOWN, UNEVEN

from .. import city
from ..helpers import ROOT, TINY_MODEL, as_columns, python
from .scripts import run


def test_every_workload_races_every_rival(capsys):
    options = ("--json", "--seconds", 0.002, "--model", TINY_MODEL, "--against", ROOT)
    report = json.loads(run("latency.py", *options).out)
    rows = {(row["input"], row["with"], row["batch"]): row for row in report["batches"]}
    assert {("Trip", UNEVEN, 4), ("Trip", KNOWN, 1), ("arrays", EVEN, 4096)} <= rows.keys()
    rivals = ["2015, onnxruntime", "2015, 1,808 clusters", "2015, PyTorch", "older Dropoff"]
    assert all(list(row["rivals"]) == rivals for row in rows.values())
    assert [row["question"] for row in report["fleet"]] == ["predict", "rank"]
    for row in report["fleet"]:
        assert row["answered"] == row["rivals"]["older Dropoff"]["answered"] == 448

    latency.print_report(report)
    assert "| 1 Trip, uneven times " in capsys.readouterr().out


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    python("benchmarks/latency.py", "--against", tmp_path).assert_refused("not a checkout")


def test_a_slow_spell_falls_on_all_contenders_alike(monkeypatch):
    now_ns = 0

    def costing(nanoseconds):
        def work():
            nonlocal now_ns
            now_ns += nanoseconds * (3 if now_ns < 1.6e9 else 1)

        return work

    clock = SimpleNamespace(perf_counter=lambda: now_ns / 1e9, perf_counter_ns=lambda: now_ns)
    monkeypatch.setattr(timing, "time", clock)
    timings = timing.interleaved({"quick": costing(10**5), "slow": costing(4 * 10**5)}, 1)
    assert (timings["quick"]["p50_us"], timings["slow"]["p50_us"]) == (300, 1200)


def test_a_live_fleet_sends_uneven_fixes_spread_over_the_seconds():
    timed = live.with_uneven_times(as_columns(city.simulate(50)), 15)
    gaps_s = np.delete(np.diff(timed.times), timed.ends[:-1] - 1)
    assert 7 < gaps_s.min() < 9 < 21 < gaps_s.max() < 23

    seconds = live.script(inputs.as_objects(timed), 150, 600, 15)[-600:]
    kinds = [Counter(event.method for event in events) for events in seconds]
    assert np.mean([of["fix"] for of in kinds]) == pytest.approx(150 / 15, rel=0.02)
    assert max(of["fix"] for of in kinds) < 30
    assert sum(of["trip_ended"] for of in kinds) > 150
