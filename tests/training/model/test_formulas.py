"""The folded arithmetic that is trained and exported, against the plain formulas."""

import numpy as np
import pytest
import torch

from runtime.engine.ride_time import ride_time
from runtime.engine.spec import RIDE_TERMS
from training.model.features import Geometry
from training.model.grid import Grid
from training.model.ride import ride_logs
from training.model.tilted_focus import TiltedFocus
from training.recipes import DEFAULT, RECIPES

from . import formulas

CABS = 60
STUDENT = RECIPES["distilled"]
each_recipe = pytest.mark.parametrize(
    "recipe", [DEFAULT, STUDENT, STUDENT.teacher(1_000)], ids=["default", "student", "teacher"]
)


@pytest.fixture
def windows_km():
    """Wandering cabs, some far out of town, and some that stand still."""
    torch.manual_seed(0)
    starts_km = torch.randn(CABS, 1, 2) * torch.logspace(0, 1.5, CABS)[:, None, None]
    steps_km = 0.3 * torch.randn(CABS, len(DEFAULT.slots), 2)
    steps_km[::5] = 0
    return starts_km + steps_km.cumsum(1)


def by_slot(window_km):
    return dict(zip(DEFAULT.slots, window_km, strict=True))


@each_recipe
def test_geometry(windows_km, recipe):
    elapsed_s = 60.0 * torch.arange(CABS)
    folded = Geometry(recipe).eval()(windows_km.flatten(1), elapsed_s[:, None])
    for cab, window_km in enumerate(windows_km):
        plain = formulas.geometry(by_slot(window_km), float(elapsed_s[cab]), recipe)
        torch.testing.assert_close([part[cab] for part in folded], plain, atol=5e-4, rtol=0)


@each_recipe
def test_map_squares(windows_km, recipe):
    grid = Grid(recipe)
    rows = torch.tensor([formulas.grid_rows(by_slot(window), recipe) for window in windows_km])
    assert torch.equal(grid(windows_km.flatten(1)), grid.table[rows].flatten(1))


@pytest.mark.parametrize("training", [True, False])
@torch.no_grad()
def test_the_focused_point_the_radius_and_the_times(windows_km, training):
    centres_km, logits = 5 * torch.randn(40, 2), 3 * torch.randn(CABS, 40)
    head, hidden = TiltedFocus(16, DEFAULT, centres_km).train(training), 10 * torch.randn(CABS, 16)
    points_km, *folded, terms = head(hidden, windows_km.flatten(1), logits, centres_km)
    for cab, window_km in enumerate(windows_km):
        window, controls = by_slot(window_km), head.controls(hidden[cab])
        plain = formulas.focused_point(window, controls, logits[cab], centres_km, head.tilts)
        torch.testing.assert_close(points_km[cab], plain, atol=1e-3, rtol=0)
    radius_km, times_s = head.radius_and_times(head.sureness(hidden))
    torch.testing.assert_close(folded, [radius_km, times_s if training else times_s.relu()])
    torch.testing.assert_close(terms, head.ride(hidden))


def test_the_runtime_reads_ride_terms_as_they_were_trained(windows_km):
    terms = torch.randn(CABS, RIDE_TERMS)
    last_km, ends_km = windows_km[:, -1], windows_km[:, 0]
    served = ride_time(terms.numpy(), last_km.numpy(), ends_km[:, None].numpy())
    trained = ride_logs(terms, ends_km - last_km).exp()
    assert np.column_stack(served) == pytest.approx(trained.numpy(), rel=1e-4)
