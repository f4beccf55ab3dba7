"""A training run from start to finish: a new or refreshed network, the loop, and calibration."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from runtime.core.arrays import Floats
from runtime.engine.spec import Spec

from ..data.clustering import find_centres, nearest, sizes_and_spreads
from ..data.dataset import Dataset
from ..data.describe import extend
from ..data.prefixes import Prefixes
from ..model.network import Network
from ..recipes import Recipe
from .calibration import calibrate
from .checkpoint import FILE_NAME, Checkpoint
from .device import CPU, training_arithmetic
from .loop import Say, Trainer
from .validation import Validation

# A destination this far from every centre, in units of the nearest one's spread, is new ground.
_FAR_SPREADS, _FAR_KM, _FAR_SHARE = 4.0, 1.0, 0.02


def start(
    data: Dataset, spec: Spec, recipe: Recipe, seed: int, centres_km: Floats | None = None
) -> Checkpoint:
    """An untrained network. The destinations are clustered, unless `centres_km` is given."""
    recipe = recipe.sized_for(len(data))
    if recipe.head == "direct":
        centres_km = np.zeros((1, 2))
    elif centres_km is None:
        centres_km = find_centres(spec.plane.to_km(data.destinations()), spec.plane, recipe, seed)
    network = new_network(data, spec, recipe, seed, centres_km)
    return Checkpoint(recipe, spec, network, seed, data.fingerprint(), data.hold_out_latest)


def new_network(
    data: Dataset, spec: Spec, recipe: Recipe, seed: int, centres_km: Floats
) -> Network:
    sizes, spreads_km = sizes_and_spreads(spec.plane.to_km(data.destinations()), centres_km)
    torch.manual_seed(seed)
    network = Network(recipe, spec, torch.tensor(centres_km).float())
    fixes_km = spec.plane.to_km(data.column(lambda part: part.points[::16]))
    network.initialise(*(torch.tensor(array).float() for array in (fixes_km, sizes, spreads_km)))
    return network


def refresh(
    old: Checkpoint, data: Dataset, spec: Spec, recipe: Recipe, seed: int, say: Say
) -> Checkpoint:
    """`old`'s network and clusters, with room for the ids that are new in `data`."""
    spec, centres_km = extend(old.spec, spec), old.network.centres_km.detach()
    distances_km, clusters = nearest(spec.plane.to_km(data.destinations()), centres_km.numpy(), 1)
    reach_km = np.maximum(_FAR_SPREADS * old.network.spreads_km.numpy()[clusters], _FAR_KM)
    if (share := (distances_km > reach_km).mean()) > _FAR_SHARE:
        say(
            f"warning: {share:.0%} of the new destinations lie far from every centre; "
            "train without --init to cluster them afresh"
        )

    torch.manual_seed(seed)
    recipe = replace(recipe.upgraded().sized_for(len(data)), grid=recipe.grid)
    network = Network(recipe, spec, centres_km)
    weights, old_weights = network.state_dict(), old.network.state_dict()
    for name, known in old_weights.items():
        if name == "sharpness":
            continue
        # A new id starts as the unknown one, and a new input with no effect.
        weights[name][...] = (
            known[0] if name.startswith("embeddings.") or name.endswith(".habits") else 0
        )
        weights[name][tuple(map(slice, known.shape))] = known
    return Checkpoint(
        recipe, spec, network, seed, data.fingerprint(), hold_out_latest=False, refreshed=True
    )


def finish(
    state: Checkpoint,
    data: Dataset,
    run: Path | None,
    say: Say,
    device: torch.device = CPU,
    *,
    compiled: bool = False,
) -> None:
    """Train from wherever `state` stands and calibrate, saving to the folder `run` on the way."""

    def save() -> None:
        if run is not None:
            state.save(run)

    save()
    centres_km = state.network.centres_km.detach().cpu().double().numpy()
    teachers = []
    for number in range(1, state.recipe.teachers + 1):
        say(f"teacher {number} of {state.recipe.teachers}")
        folder = run and run / f"teacher-{number}"
        teacher = _teacher(state, number, data, centres_km, folder)
        if not teacher.finished:
            finish(teacher, data, folder, say, device, compiled=compiled)
        teachers.append(teacher.network.to(device).eval())
    if teachers:
        say("the network that is taught")

    validation = Validation(data.validation, state.spec, device)
    prefixes = Prefixes(data, state.spec, state.recipe, centres_km, device)
    with training_arithmetic():
        Trainer(state, prefixes, device, teachers, compiled=compiled).fit(validation, save, say)
        calibrate(state, data, validation)
    state.network.cpu()
    save()


def _teacher(
    student: Checkpoint, number: int, data: Dataset, centres_km: Floats, folder: Path | None
) -> Checkpoint:
    """On the student's clusters, from a seed of its own."""
    if folder and (folder / FILE_NAME).exists():
        return Checkpoint.load(folder)
    spec = replace(student.spec, learning_curve=[])
    return start(data, spec, student.recipe.teacher(len(data)), student.seed + number, centres_km)
