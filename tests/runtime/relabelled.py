"""A model file that says something else of itself."""

import json

import pytest


def relabelled(path, origin=None, **info):
    onnx = pytest.importorskip("onnx")
    graph = onnx.load(path)
    kept = {p.key: p.value for p in graph.metadata_props if p.key != "dropoff_sha256"}
    spec = json.loads(kept["dropoff"])
    spec |= {"origin": origin or spec["origin"], "info": spec["info"] | info}
    onnx.helper.set_model_props(graph, kept | {"dropoff": json.dumps(spec)})
    return graph.SerializeToString()
