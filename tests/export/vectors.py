"""The reference vectors, for hosts of the standalone graph."""

import json
import math
from functools import cache

import pytest

from export.standalone import NUMBERS, standalone_graph
from runtime.engine.model import Model

from ..helpers import ROOT
from ..runtime.test_reference import SUPERSEDED, VECTORS

each_model = pytest.mark.parametrize("model", VECTORS, ids=VECTORS.values())


@cache
def standalone_of(model):
    return standalone_graph(Model.load(model))


def assert_passes_the_vectors(model, answer_all):
    """`answer_all` takes each trip's fields, and gives each one's status and NUMBERS."""
    vectors = json.loads((ROOT / "reference" / VECTORS[model]).read_text())
    cases = [
        case
        for case in vectors["cases"]
        if (VECTORS[model], case["name"]) not in SUPERSEDED and "destination" not in case["trip"]
    ]
    for case, answer in zip(cases, answer_all([case["trip"] for case in cases]), strict=True):
        assert answer["status"] == case["answer"]["status"], case["name"]
        for name in NUMBERS:
            number = math.nan if case["answer"][name] is None else case["answer"][name]
            expected = pytest.approx(number, abs=vectors["tolerances"][name], nan_ok=True)
            assert answer[name] == expected, (case["name"], name)
