import shutil
import signal
from dataclasses import replace

import pytest

from runtime import Predictor
from runtime.commands.stands import read_stands
from runtime.engine.spec import METADATA_KEY
from runtime.predictor import BUNDLED_MODEL, model_of

from ...helpers import FORMAT_1_MODEL
from .sidecar import NOW, Service, as_json, fleet_of, morning


def test_advice_is_the_librarys_and_keeps_to_the_stands(tmp_path):
    (path := tmp_path / "stands.csv").write_text(
        "name,latitude,longitude\nStation,41.149,-8.586\nSquare,41.147,-8.611\n"
    )
    expected = fleet_of(Predictor(), morning()).forecast(now=NOW).advise(stands=read_stands(path))
    with Service("--stands", path) as service:
        service.send(morning())
        advice = service.ask("/v1/advise", {"now": NOW})["advice"]
    assert advice == as_json(expected)
    assert {each["stand"] for each in advice} == {"Station", "Square"}


def test_a_model_with_no_demand_says_how_to_get_one():
    with Service("--model", FORMAT_1_MODEL) as service:
        service.request("/v1/advise", {}).assert_refused(409, "demand")


def test_a_model_that_could_not_advise_does_not_replace_one_that_does(tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.load(shutil.copy(BUNDLED_MODEL, path := tmp_path / "city.onnx"))
    spec = replace(model_of(Predictor()).spec, demand=None)
    onnx.helper.set_model_props(model, {METADATA_KEY: spec.to_json()})
    with Service("--model", path) as service:
        service.send(morning())
        advice = service.ask("/v1/advise", {"now": NOW})["advice"]
        onnx.save(model, path)
        service.process.send_signal(signal.SIGHUP)
        service.wait_for("keeping the model .*demand")
        assert len(service.ask("/v1/advise", {"now": NOW})["advice"]) == len(advice) > 0
