"""A run folder holds one file, with all that is needed to go on training or to export."""

import io
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from runtime.commands.whole_file import whole_file
from runtime.core.errors import InputError, ModelError
from runtime.engine.spec import Spec

from ..model.network import Network
from ..recipes import Recipe

FORMAT_VERSION = 2
FILE_NAME = "checkpoint.pt"
# A refresh's folder holds these two runs, and gets the winner's checkpoint at the end.
START_FOLDER, CANDIDATE_FOLDER = "start", "refresh"


@dataclass
class Checkpoint:
    recipe: Recipe
    spec: Spec
    network: Network
    seed: int
    fingerprint: str
    hold_out_latest: bool = True
    step: int = 0
    optimiser_state: dict[str, Any] | None = None
    best_weights: dict[str, torch.Tensor] | None = None
    holdout_days: float | None = None
    refreshed: bool = False
    searching: bool = False  # It is the untrained start of trials that have yet to choose a run.

    @property
    def finished(self) -> bool:
        return bool(self.spec.info.validation)

    def save(self, run: Path) -> None:
        # Tensors and built-in types only, so that loading never runs code.
        contents = vars(self) | {
            "format_version": FORMAT_VERSION,
            "recipe": asdict(self.recipe),
            "spec": self.spec.to_json(),
            "network": self.network.state_dict(),
        }
        # Through memory, since torch.save turns a full disk into an error that does not name it.
        torch.save(contents, packed := io.BytesIO())
        try:
            run.mkdir(parents=True, exist_ok=True)
            with whole_file(run / FILE_NAME) as file:
                file.write(packed.getbuffer())
        except OSError as error:
            raise InputError(
                f"cannot write {run / FILE_NAME}: {error.strerror}. Any earlier checkpoint is "
                "whole: mend that, and repeat the command with --resume"
            ) from None

    @classmethod
    def load(cls, run: Path) -> "Checkpoint":
        path = run / FILE_NAME
        if not path.is_file() and (run / CANDIDATE_FOLDER).is_dir():
            raise ModelError(f"{run} is unfinished: go on with it by --resume first")
        if not path.is_file():
            raise ModelError(f"{run} is not a run folder: it has no {FILE_NAME}")
        try:
            contents = torch.load(path, map_location="cpu", weights_only=True)
            if (version := contents.pop("format_version")) not in (1, FORMAT_VERSION):
                raise ModelError(f"{path} has format {version}: upgrade Dropoff to read it")
            if version == 1:
                for weights in filter(None, (contents["network"], contents.get("best_weights"))):
                    _upgrade_weights(weights)
            recipe, spec = Recipe(**contents["recipe"]), Spec.from_json(contents["spec"])
            network = Network(recipe, spec, contents["network"]["centres_km"])
            network.load_state_dict(contents["network"])
            return cls(**contents | {"recipe": recipe, "spec": spec, "network": network})
        except (
            pickle.UnpicklingError,
            AttributeError,
            EOFError,
            LookupError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ):
            raise ModelError(f"{path} is damaged, or is not a Dropoff checkpoint") from None


def _upgrade_weights(weights: dict[str, torch.Tensor]) -> None:
    """Format 1 kept calibration's factors on the radius and the times apart from their logs."""
    scales = weights.pop("scales")
    if "focus.controls.bias" in weights:
        weights["focus.controls.bias"][-len(scales) :] += scales.log()
