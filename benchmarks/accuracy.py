"""Train each rung of the ladder and each peer on the Porto trips, and compare them in one table."""

import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs, peers
from export.freeze import export
from runtime import Predictor
from runtime.commands import cli
from runtime.core.arrays import Floats
from runtime.core.geo import haversine_km
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.files.whole_file import whole_file
from training.data import dataset
from training.data.describe import describe
from training.evaluation.intervals import mean_interval
from training.evaluation.scoring import Scores
from training.fitting import run
from training.fitting.checkpoint import FILE_NAME, Checkpoint
from training.recipes import DEFAULT, RECIPES, Recipe

LONG_RUN = "paper-long"
LONG_RUN_MULTIPLE = 4
# A distilled network sees four times its budget. The bundled model is its row in the table.
RUNGS = (*peers.PEERS, *(name for name, recipe in RECIPES.items() if not recipe.teachers), LONG_RUN)


class Ladder:
    """Each rung leaves its answers in `out`, so that a later run takes up where this one stops."""

    def __init__(self, data: Path, out: Path, prefixes: int) -> None:
        self._data_folder, self._out, self._prefixes = data, out, prefixes
        self._cases = inputs.porto_cases(data)
        self._centres_km: dict[tuple[str, int], Floats] = {}

    @cached_property
    def _data(self) -> dataset.Dataset:
        reader = Reader(ReadOptions(), inputs.PORTO_ZONE)
        return dataset.load(reader.finished([self._data_folder / "porto-train.csv"]))

    def climb(self, rung: str) -> None:
        if (self._out / f"{rung}.npy").exists():
            return
        cli.notice(rung)
        if rung in peers.PEERS:
            spec = describe(self._data, DEFAULT, inputs.PORTO_ZONE, "")
            examples = peers.examples(self._data, spec, self._cases, self._prefixes)
            points_km, remaining_s = peers.PEERS[rung](*examples)
            points = spec.plane.to_degrees(points_km)
        else:
            export(self._trained(rung), model := self._out / f"{rung}.onnx")
            scores = Scores(Predictor(model), self._cases)
            points, remaining_s = scores.points, scores.predictions.remaining_s
        with whole_file(self._out / f"{rung}.npy") as file:
            np.save(file, np.column_stack([points, remaining_s]))

    def print_table(self, champion: Path) -> None:
        cases, bundled = self._cases, Scores(Predictor(champion), self._cases)
        answers = {
            "last position": np.column_stack([cases.last_positions(), np.full(len(cases), np.nan)])
        }
        answers |= {
            rung: np.load(path) for rung in RUNGS if (path := self._out / f"{rung}.npy").exists()
        }
        answers["bundled"] = np.column_stack([bundled.points, bundled.predictions.remaining_s])
        errors_km = {
            name: haversine_km(of[:, :2], cases.destinations) for name, of in answers.items()
        }

        def paired(name: str, base: str) -> str:
            if name == base or base not in errors_km:
                return ""
            differences_km = errors_km[name] - errors_km[base]
            low, high = mean_interval(differences_km, cases.sources)
            return f"{differences_km.mean():+.3f} ({low:+.3f} to {high:+.3f})"

        common.print_table(
            [
                "",
                "Mean km",
                "Median km",
                "In town km",
                "Time min",
                "Minus `default`, km",
                "Minus bundled, km",
            ],
            (
                [
                    name,
                    f"{errors.mean():.3f}",
                    f"{np.median(errors):.3f}",
                    f"{errors[bundled.in_town].mean():.3f}",
                    f"{np.abs(answers[name][:, 2] - cases.remaining_s).mean() / 60:.2f}".replace(
                        "nan", ""
                    ),
                    paired(name, "default"),
                    paired(name, "bundled"),
                ]
                for name, errors in errors_km.items()
            ),
        )

    def _trained(self, rung: str) -> Checkpoint:
        folder = self._out / rung
        if rung == "classifier-mean":  # The very same weights, read another way.
            state = self._trained("classifier")
            state.recipe = state.network.recipe = replace(state.recipe, head="mean")
            return state
        if (folder / FILE_NAME).exists():
            state = Checkpoint.load(folder)
        elif rung == LONG_RUN:
            state = self._start(
                replace(RECIPES["paper"], prefixes=LONG_RUN_MULTIPLE * self._prefixes)
            )
        else:
            state = self._start(replace(RECIPES[rung], prefixes=self._prefixes))
        if not state.finished:
            run.finish(state, self._data, folder, cli.notice, run.choose_device("auto"))
        return state

    def _start(self, recipe: Recipe) -> Checkpoint:
        key = (recipe.clustering, recipe.max_clusters)
        spec = describe(self._data, recipe, inputs.PORTO_ZONE, "")
        state = run.start(self._data, spec, recipe, 0, self._centres_km.get(key))
        if recipe.head != "direct":
            self._centres_km[key] = state.network.centres_km.detach().double().numpy()
        return state


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--out", type=cli.FOLDER, default="runs/ladder")
@click.option("--prefixes", type=click.IntRange(min=1), default=3_000_000, show_default=True)
@click.option("--only", type=click.Choice(RUNGS), multiple=True, help="Run just these rungs.")
def main(data: Path, out: Path, prefixes: int, only: tuple[str, ...], model: Path) -> None:
    (out := out / str(prefixes)).mkdir(parents=True, exist_ok=True)
    ladder = Ladder(data, out, prefixes)
    for rung in only or RUNGS:
        ladder.climb(rung)
    ladder.print_table(model)


if __name__ == "__main__":
    cli.run(main)
