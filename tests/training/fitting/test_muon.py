import copy
from dataclasses import replace

import torch

from training.data import dataset
from training.data.describe import describe
from training.fitting import run
from training.fitting.checkpoint import Checkpoint
from training.fitting.muon import Muon
from training.recipes import DEFAULT

from ... import city
from ...helpers import as_columns


def test_its_steps_are_pytorchs_but_for_rounding():
    torch.manual_seed(0)
    ours = [torch.zeros(shape, requires_grad=True) for shape in ((12, 40), (40, 12))]
    theirs = copy.deepcopy(ours)
    optimisers = (
        Muon(ours, 0.1, 0.5),
        torch.optim.Muon(theirs, 0.1, 0.5, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(5):
        for first, second in zip(ours, theirs, strict=True):
            first.grad = second.grad = torch.randn_like(first)
        for optimiser in optimisers:
            optimiser.step()
    for first, second in zip(ours, theirs, strict=True):
        assert (first - second).norm() < 0.03 * second.norm()


def test_a_run_resumes_with_its_momentum(tmp_path):
    recipe = replace(DEFAULT, optimiser="muon", hidden=(32, 32), batch_size=64, prefixes=4_096)
    data = dataset.load([as_columns(city.simulate(300))])
    state = run.start(data, describe(data, recipe, city.ZONE, ""), recipe, 0, city.PLACES_KM)

    def say(_):
        if not (tmp_path / "half").exists() and state.step > 40:
            (tmp_path / "whole").rename(tmp_path / "half")
            (tmp_path / "whole").mkdir()

    run.finish(state, data, tmp_path / "whole", say)
    resumed = Checkpoint.load(tmp_path / "half")
    assert 0 < resumed.step < state.step
    run.finish(resumed, data, None, print)
    torch.testing.assert_close(
        resumed.network.state_dict(), state.network.state_dict(), rtol=0, atol=0
    )
