"""Train each recipe and each other method on the Porto trips, and compare them in one table."""

import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs, peers
from benchmarks.fingerprint import fingerprint
from runtime import Predictor
from runtime.commands import cli
from runtime.commands.whole_file import whole_file
from runtime.core.arrays import Floats
from runtime.core.geo import haversine_km
from runtime.engine.loop import encoded
from runtime.engine.spec import INPUTS, Spec
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.predictor import model_of
from training.data import dataset
from training.data.cases import Cases, cut
from training.data.describe import describe
from training.evaluation.intervals import mean_interval
from training.evaluation.scoring import Scores
from training.recipes import DEFAULT, RECIPES, Recipe

# PyTorch is imported only where it is used: a peer's process loads this file too.
if TYPE_CHECKING:
    from training.fitting.checkpoint import Checkpoint

LONG_RUN = "paper-long"
LONG_RUN_MULTIPLE = 4
# A recipe with teachers trains several networks. The bundled model is its row in the table.
METHODS = (*peers.PEERS, *(name for name, of in RECIPES.items() if not of.teachers), LONG_RUN)
DATA_FILES = ("porto-train.csv", "porto-cases.csv", "porto-answers.csv")


class Comparison:
    """Each method leaves its answers in a folder, so that a later run takes up where this stops.

    The folder is named after the code and the data, and a change to either starts afresh.
    """

    def __init__(self, data: Path, out: Path, prefixes: int) -> None:
        self._data_folder, self._prefixes = data, prefixes
        sources = [Path(__file__), Path(peers.__file__), *(data / name for name in DATA_FILES)]
        self._out = out / f"{prefixes}-{fingerprint(sources)}"
        self._out.mkdir(parents=True, exist_ok=True)
        self._cases = inputs.porto_cases(data)
        self._centres_km: dict[tuple[str, int], Floats] = {}

    @cached_property
    def _data(self) -> dataset.Dataset:
        reader = Reader(ReadOptions(), inputs.PORTO_ZONE)
        return dataset.load(reader.finished([self._data_folder / "porto-train.csv"]))

    def add(self, method: str) -> None:
        if (answers := self._out / f"{method}.npy").exists():
            return
        cli.notice(f"training {method}")
        answer = self._answer_by_peer if method in peers.PEERS else self._answer_by_network
        with whole_file(answers) as file:
            np.save(file, np.column_stack(answer(method)))

    def print_table(self, champion: Path) -> None:
        cases, predictor = self._cases, Predictor(champion)
        bundled = Scores(predictor, cases)
        stored = {name: path for name in METHODS if (path := self._out / f"{name}.npy").exists()}
        answers = {
            "last position": np.column_stack([cases.last_positions(), np.full(len(cases), np.nan)]),
            **{name: np.load(path) for name, path in stored.items()},
            "bundled": np.column_stack([bundled.points, bundled.predictions.remaining_s]),
        }
        budgets = {name: f"{self._budget(name):,}" for name in stored}
        budgets["bundled"] = _budget_of(model_of(predictor).spec)
        errors_km = {
            name: haversine_km(of[:, :2], cases.destinations) for name, of in answers.items()
        }

        def paired(name: str, base: str) -> str:
            if name == base or base not in errors_km:
                return ""
            differences_km = errors_km[name] - errors_km[base]
            low, high = mean_interval(differences_km, cases.sources)
            return f"{differences_km.mean():+.3f} ({low:+.3f} to {high:+.3f})"

        def row(name: str) -> dict[str, str]:
            time_error_s = np.abs(answers[name][:, 2] - cases.remaining_s).mean()
            return {
                "": name,
                "Examples": budgets.get(name, ""),
                "Mean km": f"{errors_km[name].mean():.3f}",
                "Median km": f"{np.median(errors_km[name]):.3f}",
                "In town km": f"{errors_km[name][bundled.in_town].mean():.3f}",
                "Time min": "" if np.isnan(time_error_s) else f"{time_error_s / 60:.2f}",
                "Minus `default`, km": paired(name, "default"),
                "Minus bundled, km": paired(name, "bundled"),
            }

        rows = list(map(row, answers))
        common.print_table(list(rows[0]), (list(of.values()) for of in rows))

    def _budget(self, method: str) -> int:
        """How many partial trips it learns from."""
        return self._prefixes * (LONG_RUN_MULTIPLE if method == LONG_RUN else 1)

    def _answer_by_peer(self, method: str) -> tuple[Floats, Floats]:
        import torch

        from training.data.prefixes import Prefixes

        spec = describe(self._data, DEFAULT.with_callers(), inputs.PORTO_ZONE, "")
        torch.manual_seed(0)
        plain, no_centres = replace(DEFAULT, augment=False), np.zeros((1, 2))
        prefixes = Prefixes(self._data, spec, plain, no_centres, torch.device("cpu"))
        drawn = prefixes.draw(self._budget(method))
        points_km, remaining_s = peers.in_own_process(
            method,
            peers.Examples._make(getattr(drawn, name).numpy() for name in peers.Examples._fields),
            _as_examples(cut(self._data.validation, spec.info.interval_s), spec),
            _as_examples(self._cases, spec),
        )
        return spec.plane.to_degrees(points_km), remaining_s

    def _answer_by_network(self, method: str) -> tuple[Floats, Floats]:
        from export.freeze import export

        export(self._trained(method), model := self._out / f"{method}.onnx")
        scores = Scores(Predictor(model), self._cases)
        return scores.points, scores.predictions.remaining_s

    def _trained(self, method: str) -> "Checkpoint":
        from training.fitting import run
        from training.fitting.checkpoint import FILE_NAME, Checkpoint
        from training.fitting.device import choose_device

        folder = self._out / method
        if method == "classifier-mean":  # The very same weights, read another way.
            state = self._trained("classifier")
            state.recipe = state.network.recipe = replace(state.recipe, head="mean")
            return state
        if (folder / FILE_NAME).exists():
            state = Checkpoint.load(folder)
        else:
            recipe = RECIPES["paper" if method == LONG_RUN else method]
            recipe = recipe.with_callers() if recipe.inputs else recipe  # Porto's are pseudonyms.
            state = self._start(replace(recipe, prefixes=self._budget(method)))
        if not state.finished:
            run.finish(state, self._data, folder, cli.notice, choose_device("auto"))
        return state

    def _start(self, recipe: Recipe) -> "Checkpoint":
        from training.fitting import run

        key = (recipe.clustering, recipe.max_clusters)
        spec = describe(self._data, recipe, inputs.PORTO_ZONE, "")
        state = run.start(self._data, spec, recipe, 0, self._centres_km.get(key))
        if recipe.head != "direct":
            self._centres_km[key] = state.network.centres_km.detach().double().numpy()
        return state


def _as_examples(cases: Cases, spec: Spec) -> peers.Examples:
    feed, rows = encoded(spec, cases.trips)
    endings = spec.plane.to_km(cases.destinations[rows]), cases.remaining_s[rows, None]
    return peers.Examples._make([*(feed[name] for name in INPUTS), *endings, np.ones(len(rows))])


def _budget_of(spec: Spec) -> str:
    seen, recipe = int(spec.learning_curve[-1][0]), RECIPES.get(spec.info.recipe, DEFAULT)
    return f"{seen:,}" + ", with a teacher" * bool(recipe.teachers)


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--out", type=cli.FOLDER, default="runs/comparison", show_default=True)
@click.option(
    "--prefixes",
    type=click.IntRange(min=1),
    default=3_000_000,
    show_default=True,
    help="How many partial trips each method learns from.",
)
@click.option("--only", type=click.Choice(METHODS), multiple=True, help="Train just these.")
def main(data: Path, out: Path, prefixes: int, only: tuple[str, ...], model: Path) -> None:
    comparison = Comparison(data, out, prefixes)
    for method in only or METHODS:
        comparison.add(method)
    comparison.print_table(model)


if __name__ == "__main__":
    cli.run(main)
