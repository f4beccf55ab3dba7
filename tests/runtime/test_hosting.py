"""Life inside someone else's process."""

import multiprocessing
import pickle
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from runtime import ModelError, Predictor

from .. import city
from ..helpers import FORMAT_1_MODEL, ROOT, TINY_MODEL, python
from .relabelled import relabelled

TRIPS = city.simulate(400, 3)


def test_eight_threads_get_the_serial_answers(tiny):
    def work(first):
        return [tiny.predict(trip) for trip in TRIPS[first::8]], list(
            tiny.predict_batch(TRIPS[first:])
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [*range(8)] * 3)) == list(map(work, range(8))) * 3


def test_a_pickle_carries_the_model_itself(tmp_path):
    predictor = Predictor(path := shutil.copy(TINY_MODEL, tmp_path / "gone.onnx"))
    pickled = pickle.dumps(predictor)
    path.unlink()
    assert pickle.loads(pickled).predict(TRIPS[0]) == predictor.predict(TRIPS[0])


def test_it_crosses_to_a_spawned_process_and_back(tiny):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.submit(tiny.predict_batch, TRIPS).result()) == list(
            tiny.predict_batch(TRIPS)
        )


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_uses_its_parents_session(tiny):
    context, expected = multiprocessing.get_context("fork"), tiny.predict(TRIPS[0])
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(tiny.predict(TRIPS[0])))
    child.start()
    assert queue.get(timeout=60) == expected
    child.join()


def test_models_swap_under_load_with_no_failed_call(tiny, format_1):
    trip, predictor, done = TRIPS[0], Predictor(FORMAT_1_MODEL), threading.Event()
    assert tiny.predict(trip) != format_1.predict(trip)

    def hammer():
        seen = []
        while not done.is_set():
            seen += [predictor.predict(trip), predictor.forecast([trip]).predictions[0]]
        return seen

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(hammer) for _ in range(4)]
        try:
            for model in (TINY_MODEL, FORMAT_1_MODEL) * 2 + (TINY_MODEL,):
                predictor.reload(model)
        finally:
            done.set()
    seen = [answer for caller in callers for answer in caller.result()]
    assert seen
    assert all(answer in (tiny.predict(trip), format_1.predict(trip)) for answer in seen)
    assert predictor.info == tiny.info


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda graph: graph[: len(graph) // 2], "not a whole ONNX file"),
        (lambda graph: b"", "not a whole ONNX file"),
        (lambda graph: b"TRIP_ID,POLYLINE\n", "not a whole ONNX file"),
        (lambda graph: graph.replace(b"dropoff", b"someone"), "not one that Dropoff exported"),
        (lambda graph: graph.replace(b'"format_version": 2', b'"format_version": 9'), "upgrade"),
        (lambda graph: graph.replace(b'"slots"', b'"slits"'), "metadata are damaged"),
        (lambda graph: graph.replace(b"Europe/Berlin", b"Europe/Nohere"), "unknown time zone"),
    ],
)
def test_a_bad_file_is_refused_and_the_old_model_keeps_serving(tmp_path, damage, cause):
    predictor = Predictor(TINY_MODEL)
    before = predictor.predict(TRIPS[0])
    # With its checksum, every change would be refused for that alone.
    unsealed = TINY_MODEL.read_bytes().replace(b"dropoff_sha256", b"another_sha256")
    (path := tmp_path / "new.onnx").write_bytes(damage(unsealed))
    with pytest.raises(ModelError, match=cause):
        predictor.reload(path)
    assert predictor.predict(TRIPS[0]) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"origin": [10.0, 50.45]}, "another city, at 50.45 N 10.00 E and not 50.00 N 10.00 E"),
        ({"timezone": "UTC"}, "--timezone Europe/Berlin"),
        ({"timezone": "Europe/Lisbon"}, "--timezone Europe/Berlin"),
    ],
)
def test_the_next_towns_model_or_another_time_zones_is_refused(tmp_path, tiny, change, cause):
    predictor = Predictor(TINY_MODEL)
    (path := tmp_path / "new.onnx").write_bytes(relabelled(TINY_MODEL, id="new", **change))
    with pytest.raises(ModelError, match=cause):
        predictor.reload(path)
    assert predictor.info == tiny.info


def test_a_model_in_utc_gives_way_to_one_in_the_citys_zone(tmp_path, tiny):
    older = relabelled(TINY_MODEL, timezone="UTC", origin=[10.0, 50.1])
    (path := tmp_path / "utc.onnx").write_bytes(older)
    predictor = Predictor(path)
    predictor.reload(TINY_MODEL)
    assert predictor.info == tiny.info


def test_importing_and_predicting_leave_the_process_alone():
    result = python(
        "-c",
        """
import logging, os, sys, threading, warnings
import numpy

def settings():
    root = logging.getLogger()
    denormal = numpy.float32(1e-38) / numpy.float32(100)
    logs = root.level, root.handlers[:], warnings.filters[:]
    return logs, numpy.geterr(), denormal > 0, threading.active_count()

def sockets():
    folder = "/proc/self/fd"
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return {name for name in names if "socket:" in os.path.realpath(f"{folder}/{name}")}

events, before, open_before = [], settings(), sockets()
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
from runtime import Predictor, Trip
assert Predictor().predict(Trip([(-8.61, 41.15)])).ok
assert (events, settings(), sockets()) == ([], before, open_before)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
heavy = {"click", "duckdb", "matplotlib", "onnx", "shapely", "sklearn", "torch", "training"}
assert not heavy & sys.modules.keys()
""",
    )
    assert (result.code, result.out, result.err) == (0, "", "")


def test_a_host_can_vendor_it_under_another_name(tmp_path):
    shutil.copytree(ROOT / "runtime", tmp_path / "taxi")
    code = (
        f"import sys; sys.path[0] = {str(tmp_path)!r}; import taxi.predict, taxi; taxi.Predictor()"
    )
    assert python("-c", f"{code}; assert 'runtime' not in sys.modules").code == 0


def test_the_example_dispatch_loop_runs():
    assert len((ROOT / "examples" / "dispatch_loop.py").read_text().splitlines()) <= 40
    result = python("-m", "examples.dispatch_loop")
    moves = [line.partition(",")[0] for line in result.out.splitlines()]
    assert moves[:2] == ["job a: hold cab 7", "job b: send cab 9"], result
    assert {"job b: send cab 12", "job a: send cab 7"} < set(moves)
    assert moves[-1] == "cab 7 is en_route to job a"
