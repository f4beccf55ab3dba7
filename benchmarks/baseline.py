"""The 2015 network at its published size, served as a competent user would serve it.

Its weights are random, which costs the same time as trained ones. It checks no input, reads no
fix's time and makes no result objects, all of which favour it.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, partial
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from export.freeze import trace
from runtime import Trip, Trips
from runtime.core.arrays import Floats, Ints
from runtime.core.clock import calendar, time_zone
from runtime.core.ids import Vocabulary
from runtime.engine.session import CHUNK_ROWS, PROVIDERS
from runtime.engine.spec import Spec
from training.recipes import PAPER

CLUSTERS, HIDDEN, EMBEDDING_WIDTH, ENDS = 3392, 500, 10, 5
RETRAINED_CLUSTERS = 1808  # What its recipe finds in the trips on which accuracy is compared.
# Caller, stand, taxi, day type, week, weekday and quarter hour.
TABLE_ROWS = (57_106, 64, 449, 3, 54, 8, 97)
_LABELS = ("caller_id", "stand_id", "taxi_id", "day_type")

Engine = Callable[[Floats, Ints], Floats]


class Network2015(nn.Module):
    centres: Tensor

    def __init__(self, clusters: int = CLUSTERS) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(rows, EMBEDDING_WIDTH) for rows in TABLE_ROWS)
        self.hidden = nn.Linear(4 * ENDS + len(TABLE_ROWS) * EMBEDDING_WIDTH, HIDDEN)
        self.output = nn.Linear(HIDDEN, clusters)
        self.register_buffer("centres", torch.randn(clusters, 2))

    def forward(self, window: Tensor, ids: Tensor) -> Tensor:
        embedded = [table(ids[:, column]) for column, table in enumerate(self.tables)]
        hidden = self.hidden(torch.cat([window, *embedded], dim=1)).relu()
        point: Tensor = self.output(hidden).softmax(dim=1) @ self.centres
        return point


def on_onnxruntime(device: str, clusters: int = CLUSTERS) -> Engine:
    example = (torch.zeros(3, 4 * ENDS), torch.zeros(3, len(TABLE_ROWS), dtype=torch.int64))
    network = Network2015(clusters).eval()
    graph = trace(network, example, ("window", "ids"), ["point"]).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, [PROVIDERS[device]])
    assert PROVIDERS[device] in session.get_providers()
    return lambda window, ids: session.run(["point"], {"window": window, "ids": ids})[0]


def on_pytorch(device: str) -> Engine:
    torch.set_num_threads(1)
    network = Network2015().eval().to(device)

    @torch.inference_mode()
    def run(window: Floats, ids: Ints) -> Floats:
        point: Floats = (
            network(*(torch.from_numpy(a).to(device) for a in (window, ids))).cpu().numpy()
        )
        return point

    return run


class Served:
    def __init__(self, engine: Engine, spec: Spec, device: str) -> None:
        self._engine, self._chunk = engine, CHUNK_ROWS[device]
        self._zone = time_zone(spec.info.timezone)
        self._calendar = cache(partial(calendar, zone=self._zone))
        self._fractions, self._offsets = np.array(PAPER.slots, np.int64).T
        self._mean, self._scale = np.tile(spec.origin, 2 * ENDS), 30.0
        known = {
            name: spec.vocabularies.get(name, [])[: rows - 1]
            for name, rows in zip(_LABELS, TABLE_ROWS, strict=False)
        }
        self._vocabularies = {name: Vocabulary(ids) for name, ids in known.items()}
        self._rows: list[dict[Any, int]] = [
            {key: row for row, key in enumerate(ids, 1)} for ids in known.values()
        ]

    def from_objects(self, trips: Sequence[Trip]) -> Floats:
        window: list[float] = []
        ids: list[int] = []
        callers, stands, taxis, day_types = self._rows
        for trip in trips:
            points: Any = trip.points
            missing = ENDS - len(points)
            for fix in (
                points[:ENDS] + points[-1:] * missing + points[:1] * missing + points[-ENDS:]
            ):
                window += fix
            start: Any = trip.start_time
            local = datetime.fromtimestamp(start or 0, self._zone)
            ids += (
                callers.get(trip.caller_id, 0),
                stands.get(trip.stand_id, 0),
                taxis.get(trip.taxi_id, 0),
                day_types.get(trip.day_type, 0),
                *local.isocalendar()[1:],
                local.hour * 4 + local.minute // 15,
            )
        return self._run(np.array(window), np.array(ids).reshape(len(trips), -1))

    def from_arrays(self, trips: Trips) -> Floats:
        ids = np.zeros((len(trips), len(TABLE_ROWS)), dtype=np.int64)
        quarters, rows = np.unique(trips.start_time // 900 * 900, return_inverse=True)
        ids[:, len(_LABELS) :] = np.array([*map(self._calendar, quarters.tolist())])[rows]
        for column, (name, vocabulary) in enumerate(self._vocabularies.items()):
            if name in trips.labels:
                ids[:, column] = vocabulary.rows(trips.labels[name])
        last = trips.lengths[:, None] - 1
        fixes = trips.starts[:, None] + (last * self._fractions + self._offsets).clip(0, last)
        return self._run(trips.points.take(fixes, axis=0), ids)

    def _run(self, window: Floats, ids: Ints) -> Floats:
        window = ((window.reshape(len(ids), -1) - self._mean) * self._scale).astype(np.float32)
        if len(ids) <= self._chunk:
            return self._engine(window, ids)
        parts = (slice(first, first + self._chunk) for first in range(0, len(ids), self._chunk))
        return np.concatenate([self._engine(window[part], ids[part]) for part in parts])
