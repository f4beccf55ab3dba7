from functools import cached_property

from . import city
from .helpers import command


class Workshop:
    def __init__(self, folder):
        self.folder = folder

    @cached_property
    def trips_file(self):
        return city.write_rows(self.folder / "train.csv", city.trip_rows(city.simulate(2000)))

    @cached_property
    def test_file(self):
        trips = city.simulate(300, seed=1, first_start=city.FIRST_START + 10**7)
        return city.write_rows(self.folder / "test.csv", city.trip_rows(trips))

    def train(self, out, *options, files=None):
        arguments = ["--out", out, "--timezone", city.ZONE, "--device", "cpu", *options]
        return command("training.train", *(files or [self.trips_file]), *arguments)

    def run(self, recipe="default"):
        if not (folder := self.folder / recipe).exists():
            budget = [] if recipe == "default" else ["--prefixes", 60_000]
            result = self.train(folder, "--recipe", recipe, "--with-callers", *budget)
            assert result.code == 0, result.err
        return folder

    def model(self, recipe="default"):
        if not (path := self.folder / f"{recipe}.onnx").exists():
            result = command("export", self.run(recipe), "-o", path)
            assert result.code == 0, result.err
        return path
