"""What surrounds a prediction: starting a process, reading a file, and the floor under it all."""

import compileall
import json
import math
import os
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import common
from benchmarks.timing import interleaved
from runtime import Predictor, Trip
from runtime.commands import predict
from runtime.engine.session import Session
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.predictor import model_of

# For each second that a contender is given.
_STARTS, _FILE_TRIPS = 25, 33_000
_FIRST_ANSWER = """
import sys
from runtime import Predictor, Trip
from runtime.predictor import model_of
predictor = Predictor(sys.argv[1])
trip = Trip([model_of(predictor).spec.origin] * 40, start_time=1408039037)
assert predictor.predict(trip).ok
"""
_TIMED = """
import time
began_s = time.perf_counter()
{code}
seconds = time.perf_counter() - began_s
from benchmarks.common import peak_memory_mb
print(seconds, peak_memory_mb())
"""


def in_new_process(code: str, model: Path) -> tuple[float, float]:
    """Seconds for `code`, and the peak memory in MB."""
    command = [sys.executable, "-c", _TIMED.format(code=code), str(model.resolve())]
    environment = {"ORT_DISABLE_TELEMETRY": "1", **os.environ}
    seconds, peak_mb = subprocess.check_output(command, cwd=common.ROOT, env=environment).split()
    return float(seconds), float(peak_mb)


def start_up(model: Path, seconds: float) -> dict[str, float]:
    # As pip does at install, and has done for onnxruntime.
    compileall.compile_dir(common.ROOT / "runtime", quiet=2)
    codes = ("import onnxruntime", _FIRST_ANSWER)
    starts = range(math.ceil(_STARTS * seconds))
    runs = np.median([[in_new_process(code, model) for code in codes] for _ in starts], 0)
    return {
        "import_onnxruntime_ms": runs[0, 0] * 1000,
        "first_prediction_ms": runs[1, 0] * 1000,
        "ratio": runs[1, 0] / runs[0, 0],
        "memory_mb": runs[1, 1],
    }


def memory_mb(model: Path, batch: int) -> float:
    return in_new_process(f"{_FIRST_ANSWER}predictor.predict_batch([trip] * {batch})", model)[1]


def file_rates(model: Path, trips: list[Trip], seconds: float) -> dict[str, float]:
    """Trips a second through the reader alone, and through the whole `predict` command."""
    count = math.ceil(_FILE_TRIPS * seconds)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trips.csv"
        with path.open("w") as file:
            file.write("TRIP_ID,TAXI_ID,TIMESTAMP,POLYLINE\n")
            for row in range(count):
                trip = trips[row % len(trips)]
                polyline = json.dumps(np.round(trip.points, 6).tolist(), separators=(",", ":"))
                file.write(f'T{row},{trip.taxi_id},{trip.start_time or 0:.0f},"{polyline}"\n')
        arguments = [str(path), "--model", str(model), "-o", os.devnull]
        timings = interleaved(
            {
                "reader": lambda: deque(Reader(ReadOptions(), "UTC").under_way([path]), 0),
                "command": lambda: predict.main(arguments, standalone_mode=False),
            },
            seconds,
        )
    rates = {f"{name}_trips_per_s": count / of["p50_us"] * 1e6 for name, of in timings.items()}
    return rates | {"ratio": timings["reader"]["p50_us"] / timings["command"]["p50_us"]}


def ranking_cost(predictor: Predictor, fleet: list[Trip], seconds: float) -> dict[str, float]:
    longitude, latitude = model_of(predictor).spec.origin
    timings = interleaved(
        {
            "predict": lambda: predictor.predict_batch(fleet),
            "rank": lambda: predictor.forecast(fleet, now=1.5e9).rank(
                latitude=latitude, longitude=longitude
            ),
        },
        seconds,
    )
    costs = {f"{name}_us": of["p50_us"] for name, of in timings.items()}
    return costs | {"ratio": costs["rank_us"] / costs["predict_us"]}


def arithmetic_floor(predictor: Predictor) -> dict[str, float]:
    """The graph's matrix products, and their time at the rate of one large product."""
    import onnx

    graph = onnx.load_from_string(model_of(predictor).graph).graph
    sizes = {weights.name: math.prod(weights.dims) for weights in graph.initializer}
    products = [node for node in graph.node if node.op_type in ("Gemm", "MatMul")]
    flops = 2 * sum(sizes.get(node.input[1], 0) for node in products)

    side = 512
    square = np.random.default_rng(0).random((side, side), dtype=np.float32)
    product = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 18]> product (float[{side},{side}] x) '
        f"=> (float[{side},{side}] y) {{ y = MatMul(x, weights) }}"
    )
    product.graph.initializer.append(onnx.numpy_helper.from_array(square, "weights"))
    session = Session(product.SerializeToString(), "cpu")
    timing = interleaved({"product": lambda: session.run(["y"], {"x": square})}, 0.3)["product"]
    flops_per_us = 2 * side**3 / timing["p50_us"]
    return {
        "graph_nodes": len(graph.node),
        "flops_per_trip": flops,
        "matrix_gflops": flops_per_us / 1000,
        "us_per_trip": flops / flops_per_us,
    }


def statements_per_call(predictor: Predictor, trip: Trip) -> int:
    """Lines of Python that run for one prediction, onnxruntime's own included."""
    lines = []

    def note(_: Any, event: str, __: Any) -> Any:
        lines.append(event == "line")
        return note

    predictor.predict(trip)
    sys.settrace(note)
    predictor.predict(trip)
    sys.settrace(None)
    return sum(lines)
