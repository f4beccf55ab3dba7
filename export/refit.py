"""Give a model new drive times and demand, and leave its network as it is."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import onnx

from runtime.commands.cli import notice
from runtime.engine.model import Model
from runtime.files.options import ReadOptions
from training.data import dataset
from training.data.reading import read
from training.fitting.calibration import with_the_city

from .graphs import described_as


def refitted(model: Model, files: Sequence[str], options: ReadOptions) -> tuple[Model, str]:
    """And a few words on what it now knows."""
    spec, info = model.spec, model.spec.info
    load = partial(dataset.load, city=dataset.City(spec.origin, info.area, info.interval_s))
    data, _, account = read(files, options, info.timezone, load, info.area)
    notice(account)
    data.require_enough()
    spec = with_the_city(replace(spec, drive=None, demand=None), data)
    drives = "both their ends" if spec.drive and spec.drive.map else "their length alone"
    news = f"refitted on {len(data):,} trips, with drives timed by {drives}"
    return Model(described_as(onnx.load_from_string(model.graph), spec), "cpu"), news
