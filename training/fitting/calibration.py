"""Make what a trained network claims come true on trips that it has not learnt, and measure it."""

from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from torch import Tensor

from runtime.core.arrays import Floats
from runtime.engine.spec import HIGH, LOW, MEDIAN, Spec

from ..data.clustering import nearest
from ..data.dataset import Dataset
from ..data.reserve import Reserve
from ..evaluation.metrics import Outcomes
from ..evaluation.scoring import TOWN_RADIUS_KM, case_groups
from ..model.focus import Focus
from ..model.losses import radius_loss, ride_loss, time_loss
from ..model.network import Network
from ..model.ride import ride_logs
from .checkpoint import Checkpoint
from .demand import fit_demand
from .drives import fit_drive
from .validation import Validation

_SHARPNESSES = np.geomspace(0.5, 1.25, 25)
_CASES_PER_HARD_TRIP = 20
_FOLDS = 2
_READING_RIDGE = 1e-4
_STEPS, _RATE = 100, 0.1
_PRIOR_TRIPS = 2.0  # A trait that only a few trips have is given little effect.
_TIME_FLOOR_S = 30.0  # Low, so that the last minute of a trip counts as much as its first.


def calibrate(state: Checkpoint, data: Dataset, validation: Validation) -> None:
    """Adjust the network, and write its figures, drive times and demand into `state.spec`."""
    network, spec = state.network.eval(), state.spec
    if network.recipe.label_clusters:
        network.sharpness.fill_(_best_sharpness(network, validation))
    errors_km = validation.errors_km(validation.run(network))
    unknown = np.full((len(errors_km), 3), np.nan)
    outcomes = Outcomes(
        errors_km, validation.last_position_km, unknown[:, 0], unknown, validation.remaining_s
    )
    coverage = {}
    if network.focus is not None:
        reserve = Reserve(data, spec, network.recipe.reserve)
        cases = _unseen_cases(network, spec, data, validation, reserve)
        radius_km, band_s = _correct(network.focus, cases, reserve)
        coverage = _coverage_by_group(cases, radius_km, band_s)
        count = len(errors_km)
        outcomes = replace(outcomes, radius_km=radius_km[:count], band_s=band_s[:count])
    figures = outcomes.figures() | {"trips": len(np.unique(validation.sources))}
    rounded = {name: round(float(value), 4) for name, value in figures.items() if value is not None}
    spec = replace(spec, info=replace(spec.info, validation=rounded), coverage=coverage)
    state.spec = with_the_city(spec, data)


def with_the_city(spec: Spec, data: Dataset) -> Spec:
    """`spec` with all that is learnt from trips without the network."""
    return replace(spec, drive=fit_drive(data, spec), demand=fit_demand(data, spec))


def _best_sharpness(network: Network, validation: Validation) -> float:
    """The factor on the logits under which the true clusters are likeliest."""
    centres_km = network.centres_km.detach().cpu().double().numpy()
    truth = torch.from_numpy(nearest(validation.destinations_km, centres_km, 1)[1][:, 0])
    losses = np.zeros(len(_SHARPNESSES))
    for outputs in validation.chunks(network):
        assert outputs.logits is not None
        logits = outputs.logits.cpu()
        clusters, truth = truth[: len(logits)], truth[len(logits) :]
        losses += [
            float(torch.nn.functional.cross_entropy(logits * s, clusters, reduction="sum"))
            for s in _SHARPNESSES
        ]
    return float(_SHARPNESSES[losses.argmin()])


@dataclass
class _Cases:
    """What the network made of some cases, and what came true. A row for each, on the CPU."""

    hidden: Tensor
    logs: Tensor  # As Focus.sureness gives them, and then the ride time's two.
    elapsed_s: Tensor
    out_km: Tensor  # From the origin to the cab.
    error_km: Tensor
    remaining_s: Tensor
    trip: Tensor
    weight: Tensor  # The share of the fleet's driving that the case stands for, up to a factor.

    def are_hard(self, reserve: Reserve) -> Tensor:
        return torch.from_numpy(reserve.beyond_usual(self.elapsed_s.numpy(), self.out_km.numpy()))


def _unseen_cases(
    network: Network, spec: Spec, data: Dataset, validation: Validation, reserve: Reserve
) -> _Cases:
    """All of the validation cases first, and then the hard moments of other unlearnt trips."""
    usual = _observe(network, validation)
    # Hard cases come from a larger sample of the fleet's trips, so each stands for less.
    dilution = len(data.validation) / (len(data.validation) + reserve.share * len(data))
    usual.weight[usual.are_hard(reserve)] *= dilution
    parts = [vars(usual)]
    # Only a share of the hard trips is reserved, but every overlong one is unlearnt.
    for trips, sampled in ((reserve.trips(), 1.0), (data.overlong, reserve.share)):
        if len(trips) and reserve.share:
            device, most = validation.inputs[0].device, _CASES_PER_HARD_TRIP * len(trips)
            extra = _observe(network, Validation(trips, spec, device, max_cases=most))
            extra.weight *= dilution * sampled
            extra.trip += len(parts) << 32
            parts.append({k: column[extra.are_hard(reserve)] for k, column in vars(extra).items()})
    return _Cases(*(torch.cat([part[field.name] for part in parts]) for field in fields(_Cases)))


@torch.no_grad()
def _observe(network: Network, cases: Validation) -> _Cases:
    assert network.focus is not None
    hidden, outputs = network.represent(*cases.inputs), cases.run(network)
    last_km, elapsed_s = cases.inputs[0][:, -2:].cpu(), cases.inputs[1][:, 0].cpu()
    ride = torch.zeros(len(hidden), 2)
    if outputs.ride_terms is not None:
        to_go_km = torch.from_numpy(cases.destinations_km).float() - last_km
        ride = ride_logs(outputs.ride_terms.cpu(), to_go_km)
    return _Cases(
        hidden.cpu(),
        torch.cat([network.focus.sureness(hidden).cpu(), ride], dim=1),
        elapsed_s,
        last_km.norm(dim=1),
        torch.from_numpy(cases.errors_km(outputs)).float()[:, None],
        torch.from_numpy(cases.remaining_s).float()[:, None],
        torch.from_numpy(cases.sources).clone(),
        torch.full((len(hidden),), cases.fixes_per_case),
    )


def _correct(focus: Focus, cases: _Cases, reserve: Reserve) -> tuple[Floats, Floats]:
    """Move the radius and the times by a few traits of the case, and fold that into `focus`.

    Returns each case's radius, and low, median and high time, under
    a correction fitted without its trip.
    """
    # The head sees only the hidden layer, so each trait is replaced by its best reading from that.
    hidden = torch.cat([cases.hidden, torch.ones(len(cases.hidden), 1)], dim=1).double()
    ridge = _READING_RIDGE * len(hidden) * torch.eye(hidden.shape[1])
    ridge[-1, -1] = 0
    readers = torch.linalg.solve(hidden.T @ hidden + ridge, hidden.T @ _traits(cases, reserve))
    traits = (hidden @ readers).float()

    # One fit on every case, and then one for each fold, without it.
    fold = cases.trip.unique(return_inverse=True)[1] % _FOLDS
    evidence = _evidence(cases, reserve) * (fold != torch.arange(-1, _FOLDS)[:, None])
    effects = _fit_effects(focus, cases, traits, evidence)

    shift = (readers.float() @ effects[0]).T
    focus.shift_sureness(shift[:, :-1], shift[:, -1])
    shifts = (traits @ effects[1:])[fold, torch.arange(len(fold))]
    radius_km, remaining_s = focus.radius_and_times((cases.logs + shifts)[:, :-2])
    return radius_km[:, 0].numpy(), remaining_s[:, [LOW, MEDIAN, HIGH]].clamp(min=0).numpy()


def _traits(cases: _Cases, reserve: Reserve) -> Tensor:
    """Of about unit size. The first is constant."""
    long = (cases.elapsed_s / reserve.long_s).log2()
    far = (cases.out_km / reserve.far_km).log2()
    log_radius, log_time = cases.logs[:, 0], cases.logs[:, 1 : 2 + MEDIAN].logsumexp(dim=1)
    columns = [
        torch.ones_like(long),
        ((long + 2) / 2).clamp(-1, 1),
        long.clamp(0, 1),
        (long - 1).clamp(0, 1.5),
        (2 * far + 1).clamp(0, 1),
        (far / 2).clamp(0, 1),
        (log_radius - log_radius.mean()) / 2,
        (log_time - log_time.mean()) / 2,
    ]
    return torch.stack(columns, dim=1).double()


def _evidence(cases: _Cases, reserve: Reserve) -> Tensor:
    """Weights that add up to the number of trips, among the hard cases and among the rest."""
    evidence, hard = cases.weight.clone(), cases.are_hard(reserve)
    for rows in (hard, ~hard):
        evidence[rows] *= len(cases.trip[rows].unique()) / evidence[rows].sum()
    return evidence


def _fit_effects(focus: Focus, cases: _Cases, traits: Tensor, evidence: Tensor) -> Tensor:
    """(fit, trait, log): a quantile regression for each row of `evidence`."""
    effects = torch.zeros(len(evidence), traits.shape[1], cases.logs.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([effects], _RATE, betas=(0.8, 0.95))
    for step in range(_STEPS):
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS) ** 2
        optimiser.zero_grad()
        logs = cases.logs + traits @ effects
        radius_km, remaining_s = focus.radius_and_times(logs[..., :-2])
        losses = (
            radius_loss(cases.error_km, radius_km)
            + time_loss(cases.remaining_s, remaining_s, focus.slack_s, _TIME_FLOOR_S)
            + ride_loss(cases.remaining_s, logs[..., -2:])
        )
        ((evidence * losses).sum() + _PRIOR_TRIPS * effects[:, 1:].square().sum()).backward()
        optimiser.step()
    return effects.detach()


def _coverage_by_group(cases: _Cases, radius_km: Floats, band_s: Floats) -> dict[str, list[float]]:
    errors_km, remaining_s = cases.error_km[:, 0].numpy(), cases.remaining_s[:, 0].numpy()
    outcomes = Outcomes(errors_km, errors_km * np.nan, radius_km, band_s, remaining_s)
    held = np.column_stack([outcomes.in_radius(), outcomes.in_band()])
    groups = case_groups(cases.elapsed_s.numpy(), cases.out_km.numpy() <= TOWN_RADIUS_KM)
    weights = cases.weight.double().numpy()
    return {
        name: [
            len(np.unique(cases.trip.numpy()[rows])),
            *np.average(held[rows], axis=0, weights=weights[rows]).round(4).tolist(),
        ]
        for name, rows in groups.items()
        if rows.any()
    }
