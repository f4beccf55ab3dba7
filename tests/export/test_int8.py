from dataclasses import replace

import numpy as np
import onnx
import pytest

from export import quantise
from export.random_trips import random_trips
from export.standalone_host import Host
from runtime import DeviceError, Predictor, Trip
from runtime.core.predictions import points_of
from runtime.engine.checksum import KEY
from runtime.engine.loop import encoded
from runtime.engine.model import Model
from runtime.predictor import BUNDLED_MODEL

from .. import city
from ..helpers import TINY_MODEL, assert_same, command, errors_km


def to_int8(workshop, source, out, *options):
    return command("export", source, "--int8", "--trips", workshop.test_file, "-o", out, *options)


@pytest.fixture(scope="module")
def int8(workshop):
    result = to_int8(workshop, workshop.model(), path := workshop.folder / "int8.onnx")
    assert "probability moved" in result.out, result
    return path


def test_it_is_smaller_and_as_good_on_other_trips(workshop, int8):
    wide, narrow, trips = Predictor(workshop.model()), Predictor(int8), city.simulate(500, 9)
    asked = [replace(trip, points=trip.points[: 1 + row % 12]) for row, trip in enumerate(trips)]
    ends = [trip.points[-1] for trip in trips]
    before_km, after_km = (errors_km(of.predict_batch(asked), ends).mean() for of in (wide, narrow))
    assert after_km == pytest.approx(before_km, abs=0.01)
    assert int8.stat().st_size < 0.6 * workshop.model().stat().st_size
    assert narrow.info == replace(wide.info, id=narrow.info.id) != wide.info
    assert int8.read_bytes().count(KEY) == 1


def test_an_answer_does_not_depend_on_its_batch(int8):
    predictor, trips = Predictor(int8), city.simulate(600, 9)
    assert_same(predictor.predict_batch(trips), map(predictor.predict, trips))


def test_it_is_refused_on_cuda_where_it_would_run_on_the_cpu(int8):
    with pytest.raises(DeviceError, match="int8"):
        Predictor(int8, device="cuda")
    assert Predictor(int8, device="auto").device == "cpu"


def test_no_pair_of_products_can_saturate_16_bits(int8):
    arrays = map(onnx.numpy_helper.to_array, onnx.load(int8).graph.initializer)
    largest = [int(np.abs(of.astype(int)).max()) for of in arrays if of.dtype == np.int8]
    assert len(largest) >= 3
    assert 2 * 255 * max(largest) < 2**15


def test_the_scales_leave_room_for_cabs_farther_out_than_any_example(monkeypatch):
    wide = Model.load(BUNDLED_MODEL)
    in_town, _ = encoded(wide.spec, random_trips(wide.spec, 2000))
    leaving = [
        Trip(wide.plane.to_degrees(np.outer(np.arange(0, km, 0.4), [np.cos(way), np.sin(way)])))
        for km in (20, 40, 80, 160)
        for way in np.linspace(0, 6, 20)
    ]

    def moved_km():
        narrow = Model(quantise.quantised(wide, in_town), "cpu")
        return errors_km(narrow.predict_batch(leaving), points_of(wide.predict_batch(leaving)))

    with_room_km = moved_km().mean()
    monkeypatch.setattr(quantise, "_HEADROOM", 1)
    assert with_room_km < 0.7 * moved_km().mean()


def test_it_can_be_standalone_too(workshop, int8, tmp_path):
    to_int8(workshop, workshop.model(), out := tmp_path / "both.onnx", "--standalone")
    trip = Trip([(10.0, 50.0), (10.001, 50.001)])
    answer, expected = Host(out.read_bytes()).predict(trip), Predictor(int8).predict(trip)
    assert answer["radius_m"] == pytest.approx(expected.radius_m, abs=1)


def test_a_model_that_it_harms_is_not_written(workshop, monkeypatch, tmp_path):
    monkeypatch.setattr(quantise, "_MAX_INPUT", 3)
    result = to_int8(workshop, workshop.model(), tmp_path / "coarse.onnx")
    result.assert_refused("nothing was written", "mean error +")
    assert not any(tmp_path.iterdir())


def test_what_it_cannot_work_with_is_named(workshop, int8, tmp_path):
    out = tmp_path / "out.onnx"
    command("export", TINY_MODEL, "--int8", "-o", out).assert_refused("--trips")
    to_int8(workshop, int8, out).assert_refused("no large float32")
    few = city.write_rows(tmp_path / "few.csv", city.trip_rows(city.simulate(20)))
    command("export", TINY_MODEL, "--int8", "--trips", few, "-o", out).assert_refused(
        "200", "not 20"
    )
