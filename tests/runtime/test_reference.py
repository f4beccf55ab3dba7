"""The two promises: released names keep working, and released models keep their answers."""

import inspect
import json
from dataclasses import fields
from importlib import import_module
from operator import attrgetter

import pytest

import runtime
from runtime import Predictor, Trip
from runtime.engine.loop import Batch
from runtime.predictor import BUNDLED_MODEL, model_of
from runtime.zones import Zones

from ..helpers import FORMAT_1_MODEL, ROOT, TINY_MODEL

VECTORS = {
    FORMAT_1_MODEL: "format-1/vectors.json",
    TINY_MODEL: "format-2/vectors.json",
    BUNDLED_MODEL: "porto-vectors.json",
}
# These believed a leap, or gave an answer that no cab could drive. porto-vectors.json has the like.
SUPERSEDED = {
    ("format-1/vectors.json", "leaving the area"),
    ("format-2/vectors.json", "a jump that the next fix bears out"),
    ("format-2/vectors.json", "leaving the area at 120 km/h"),
    ("format-2/vectors.json", "a known destination out of town"),
}
RIDE = "trip_id taxi_id call_type caller_id stand_id day_type"
SIGNATURES = {
    "Trip": f"points * times start_time {RIDE} destination",
    "Trips": f"points lengths * times start_time {RIDE} destination",
    "Predictor": "model * device",
    "Predictor.predict": "trip",
    "Predictor.predict_batch": "trips",
    "Predictor.forecast": "trips * now idle",
    "Predictor.drive_times": "origins pickups * at",
    "Predictor.reload": "model",
    "Forecast.likely_areas": "count * within_m",
    "Forecast.probability_near": "* latitude longitude within_m free_within_s",
    "Forecast.probability_in": "zones * free_within_s",
    "Forecast.probability_free": "* within_s",
    "Forecast.rank": "* latitude longitude allowed excluded travel_times",
    "Forecast.supply": "zones * within_s",
    "Forecast.arrivals": "jobs * travel_times",
    "Forecast.assign": "jobs * travel_times empty_weight max_drive_s",
    "Forecast.advise": "* stands previous travel_times empty_weight",
    "Job": "job_id * latitude longitude requested_at pickup_at allowed excluded priority",
    "Fleet": "predictor * clock travel_times stale_after_s expire_after_s max_cabs keep_flickers "
    "keep_finished",
    "Fleet.finished_trips": "* at_once",
    "Fleet.trip_started": "taxi_id * time trip_id call_type caller_id stand_id day_type",
    "Fleet.fix": "taxi_id * time latitude longitude occupied received_at measured_at",
    "Fleet.meter": "taxi_id * time occupied received_at",
    "Fleet.sent": "taxi_id * time job_id latitude longitude",
    "Fleet.released": "taxi_id * time job_id",
    "Fleet.off_duty": "taxi_id * time",
    "Fleet.cab": "taxi_id * now",
    "Fleet.trip_ended": "taxi_id * time trip_id",
    "Fleet.destination_known": "taxi_id * time latitude longitude",
    "Fleet.unavailable": "taxi_id * time",
    "Fleet.available": "taxi_id * time",
    "Fleet.snapshot": "",
    "Fleet.restore": "snapshot predictor * clock travel_times stale_after_s keep_finished",
    "Fleet.cabs": "* now",
    "Fleet.trip": "taxi_id * now",
    "Fleet.stats": "* now",
    "Fleet.states": "* now",
    "Fleet.predict": "* now",
    "Fleet.forecast": "* now",
}


@pytest.mark.parametrize("model", VECTORS, ids=["format 1", "format 2", "bundled"])
def test_reference_vectors(model):
    vectors = json.loads((ROOT / "reference" / VECTORS[model]).read_text())
    cases = [case for case in vectors["cases"] if (VECTORS[model], case["name"]) not in SUPERSEDED]
    predictor, trips = Predictor(model), [Trip(**case["trip"]) for case in cases]
    assert predictor.info.id == vectors["model_id"]
    for answers in (predictor.predict_batch(iter(trips)), map(predictor.predict, trips)):
        for case, answer in zip(cases, answers, strict=True):
            for field, value in case["answer"].items():
                expected = pytest.approx(value, abs=vectors["tolerances"].get(field))
                assert getattr(answer, field) == expected, case["name"]

    batch = Batch(model_of(predictor).spec, len(trips), {})
    batch.fill(trips, 0, len(trips))
    for row, case in enumerate(cases):
        for name, values in (case["inputs"] or {}).items():
            expected = pytest.approx(values, abs=vectors["tolerances"][name])
            assert batch.tensors[name][row].tolist() == expected, case["name"]


def test_public_names(tiny):
    errors = "DeviceError DropoffError InputError ModelError"
    classes = "Cab Fleet FleetStats Forecast Prediction Predictions Predictor Trip Trips"
    dispatch = "Advice Arrivals Job LikelyAreas Ranking Step Supply"
    assert set(runtime.__all__) == {*errors.split(), *classes.split(), *dispatch.split()}
    assert all(issubclass(getattr(runtime, name), runtime.DropoffError) for name in errors.split())
    assert [*inspect.signature(Zones).parameters] == ["geojson"]
    info = "id recipe area timezone first_date last_date interval_s inputs validation credit"
    assert [field.name for field in fields(tiny.info)] == info.split()


@pytest.mark.parametrize(("name", "expected"), SIGNATURES.items())
def test_public_arguments(name, expected):
    found = []
    for parameter in inspect.signature(attrgetter(name)(runtime)).parameters.values():
        found += ["*"] * (parameter.kind is parameter.KEYWORD_ONLY and "*" not in found)
        found += [parameter.name] * (parameter.name != "self")
    assert found == expected.split()


READING = (
    "--column --header --taxi-from-filename --latitude-first --hired --vacant --keep-flickers "
    "--date --input-timezone --time-format --max-gap-s"
)
FLAGS = {
    "runtime.predict": "--model --device --format -o --output --zones --plot --at "
    f"--stale-after-s --known-destinations {READING}",
    "runtime.serve": "--model --host --port --state --no-state --stale-after-s --zones --stands "
    "--archive --archive-days --archive-callers --shadow "
    "--osrm --osrm-timeout-s --traccar-meter --traccar-id --tiles --tiles-credit --demo",
    "training.train": "--out --recipe --timezone --device --resume --init --dry-run "
    "--with-callers --all-days --interval-s --credit --seed --prefixes --batch-size --optimiser "
    f"--schedule --rate --compile --minutes --holdout-days {READING}",
    "training.evaluate": f"--answers --against --json --report --known-destinations {READING}",
    "training.simulate": "--cabs --stands --tune-on --overlay --days --tuning-days --known-share "
    f"--ignore-share --empty-weight --workers --json --report {READING}",
    "training.sweep": "--recipe --optimiser --schedule --prefixes --timezone --device --seed "
    f"--batch-size --plot {READING}",
    "export.__main__": f"-o --output --standalone --int8 --refit --trips {READING}",
}


@pytest.mark.parametrize(("module", "expected"), FLAGS.items())
def test_public_flags(module, expected):
    parameters = import_module(module).main.params
    assert {flag for p in parameters for flag in p.opts if flag[0] == "-"} == set(expected.split())
