"""Where idle cabs should wait.

Around each place to wait lie rings of drive time. A pickup there loses a ring's worth of seconds
if no free cab is inside that ring. A cab inside is there for it unless another pickup takes the cab
first, so each cab cuts the ring's expected loss by a fixed ratio. Cabs move while the loss that
they save is worth more than their drive.

The constants were tuned in replays of Porto's and San Francisco's training days.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, Objects
from ..core.errors import InputError
from ..core.geo import Area, Plane, positions
from ..engine.demand import flat_km
from ..engine.drive_time import drive_time
from .cabs import Prospects
from .drives import Drives
from .pickups import Outlook
from .results import Advice

Stands = Mapping[str, Sequence[float]]

STAY, MOVE = "stay", "move"
MAX_STANDS = 1000
AT_STAND_KM = 0.25

_HORIZON_S = 1800
_RINGS_S = np.array([0, 120, 240, 480, 960, 1920], np.float32)
_RING_WORTHS_S = np.array([200, 170, 280, 460, 300], np.float32)
_LEAST_GAIN_S = 15  # Beyond the cost of the drive, to leave a place where the cab may stay.
_KEEP_GOAL_S = 100  # The drive to where a cab is already bound seems this much shorter.
_SAME_GOAL_KM = 0.1  # A crowd's middle wanders.
_STRANDED_S = 960  # With no stands, a cab that is this far from all the demand comes back.
_SOON_S, _ENDS_NEAR_KM = 500, 3  # A busy cab counts for less, the later it comes free.
_ROUNDS = 10
_STILL_GOOD = 0.6  # Of a move's gain, once the round's better moves are made.
_LEAST_LOG_LOSS = -30  # Smaller floats are slow.
_NOWHERE = -1


class _Sites(NamedTuple):
    """The places to wait. Each has the pickups of the horizon that are nearest to it."""

    names: Sequence[str | None]
    points: Floats
    pickups: Floats
    is_crowded: Bools


def advise(
    cabs: Prospects,
    outlook: Outlook,
    stands: Stands | None,
    previous: Iterable[Advice],
    drives: Drives,
    empty_weight: float,
) -> list[Advice]:
    sites, plane, idle = _sites(outlook, stands), outlook.spec.plane, cabs.idle_points
    goals = _goals(previous, idle_ids := cabs.taxi_ids[len(cabs.futures.place) :])
    if not len(idle):
        return []
    sites_km = plane.to_km(sites.points)
    among_s, drives_s = drives.by_model().from_both(sites.points, idle, sites.points)
    losses = _Losses(among_s, drives_s, sites.pickups)
    is_there = (away_km := flat_km(plane.to_km(idle), sites_km)) <= AT_STAND_KM
    if drives.is_routed:
        drives_s = drives.from_both(idle[:0], idle, sites.points)[1]
        priced_s = drives_s = np.where(is_there & np.isinf(drives_s), 0, drives_s)
    else:  # A quick road makes no empty km cheaper.
        priced_s = np.maximum(drives_s, drive_time(outlook.spec, away_km, outlook.now_s).median_s)

    least_s, is_parked = drives_s.min(axis=1), is_there.sum(axis=1) > 0
    may_stay = is_parked if stands is not None else least_s <= _STRANDED_S
    must_go = np.isfinite(least_s) & (stands is not None or ~may_stay)
    is_goal = flat_km(plane.to_km(goals), sites_km) <= _SAME_GOAL_KM
    felt_s = priced_s - _KEEP_GOAL_S * is_goal
    # A cab at a stand starts there, even if the way to another is quicker.
    nearest = np.where(is_there | is_goal | ~is_parked[:, None], felt_s, np.inf).argmin(axis=1)

    # The floor keeps a drive with no way infinite.
    costs_s = max(empty_weight / (1 + empty_weight), 1e-6) * felt_s
    start = np.where(must_go, nearest, _NOWHERE)
    margins_s = np.where(may_stay, _LEAST_GAIN_S, 0.0)
    site_of = losses.settle(start, _coming(cabs, plane, sites_km), costs_s, margins_s)
    return list(_explained(idle_ids, idle, sites, site_of, drives_s, is_there))


def checked_stands(stands: Stands, area: Area) -> Floats:
    """Their positions."""
    if not isinstance(stands, Mapping) or not 0 < len(stands) <= MAX_STANDS:
        raise InputError(f"stands must map 1 to {MAX_STANDS:,} names to (longitude, latitude)")
    points = positions(lambda: list(stands.values()), "stands")
    if not (is_inside := area.holds(points)).all():
        name = list(stands)[row := is_inside.argmin()]
        is_swapped = area.holds_only_swapped(points)[row]
        hint = "; swapping longitude and latitude would fit" if is_swapped else ""
        raise InputError(f"stand {name!r:.60} is outside the model's area ({area}){hint}")
    return points


def _goals(previous: Iterable[Advice], taxi_ids: Objects) -> Floats:
    """Where each cab was last told to move to, or NaN."""
    try:
        told = {a.taxi_id: (a.longitude, a.latitude) for a in previous if a.action == MOVE}
        return np.array([told.get(name, (np.nan,) * 2) for name in taxi_ids.tolist()], float)
    except (AttributeError, TypeError, ValueError):
        raise InputError("previous must be what an earlier `advise` returned") from None


def _sites(outlook: Outlook, stands: Stands | None) -> _Sites:
    due, plane = outlook.within(_HORIZON_S), outlook.spec.plane
    crowds = slice(len(due.pickups) - due.crowds, None)
    if stands is None:
        points = plane.to_degrees(np.concatenate([outlook.demand.hubs_km, due.places_km[crowds]]))
    else:
        points = checked_stands(stands, outlook.spec.info.area)
    site = flat_km(due.places_km, plane.to_km(points)).argmin(axis=1)
    names = [None] * len(points) if stands is None else list(map(str, stands))
    is_crowded = np.bincount(site[crowds], minlength=len(points)) > 0
    return _Sites(
        names, points, np.bincount(site, due.pickups, len(points)).astype(float), is_crowded
    )


def _coming(cabs: Prospects, plane: Plane, sites_km: Floats) -> Floats:
    """How many busy cabs each site can count on."""
    used, place = cabs.futures.used_places()
    gaps_km = flat_km(plane.to_km(cabs.places[used]), sites_km)
    soon = np.exp(-cabs.futures.free_s / _SOON_S) * (gaps_km.min(axis=1) < _ENDS_NEAR_KM)[place]
    futures = np.bincount(gaps_km.argmin(axis=1)[place].ravel(), soon.ravel(), len(sites_km))
    coming: Floats = futures / place.shape[1]
    return coming


class _Losses:
    """The seconds that the pickups can expect to lose, with a column for each site's every ring."""

    def __init__(self, among_s: Floats, from_idle_s: Floats, pickups: Floats) -> None:
        # A row for each site, and then for each idle cab where it is now.
        drives_s = np.concatenate([among_s, from_idle_s], dtype=np.float32)[:, None]
        inside = ((_RINGS_S[1:, None] - drives_s) / np.diff(_RINGS_S)[:, None]).clip(0, 1)
        inside = inside.reshape(len(inside), -1)
        self._sites, pickups = len(pickups), pickups.astype(np.float32) + np.float32(1e-3)
        self._saved = inside / (1 + pickups @ inside[: self._sites])
        self._log_ratios = np.log1p(-self._saved.clip(max=1 - 1e-4))
        self._log_worths = np.log(np.outer(_RING_WORTHS_S, pickups)).ravel()

    def settle(self, start: Ints, coming: Floats, costs_s: Floats, margins_s: Floats) -> Ints:
        """Each cab's site. Every move gains, and the best are made first.

        `coming` is the busy cabs at each site, and `costs_s` is (cab, site).
        """
        sites, ratios, cabs = self._sites, self._log_ratios, np.arange(len(start))
        saved = self._saved[:sites]
        rows = np.where(start == _NOWHERE, sites + cabs, start)
        paid_s = np.where(start == _NOWHERE, 0, costs_s[cabs, start]) - margins_s
        log_losses = self._log_worths + ratios[rows].sum(axis=0) - coming.astype(np.float32) @ saved
        for _ in range(_ROUNDS):
            distinct, row_of = np.unique(rows[cabs], return_inverse=True)
            without = np.exp(np.maximum(log_losses - ratios[distinct], _LEAST_LOG_LOSS))
            worths_s = without @ saved.T - (without * self._saved[distinct]).sum(1, keepdims=True)
            gains_s = worths_s[row_of] - costs_s[cabs] + paid_s[cabs, None]
            best, gains_s = gains_s.argmax(axis=1), gains_s.max(axis=1)
            order = np.argsort(-gains_s, kind="stable")[: np.count_nonzero(gains_s > 1)]
            if not len(cabs := cabs[order]):
                break
            loss_s = np.exp(log_losses).sum()
            for cab, site, gain_s in zip(cabs, best[order], gains_s[order], strict=True):
                moved = log_losses + ratios[site] - ratios[rows[cab]]
                left_s, cost_s = np.exp(moved).sum(), costs_s[cab, site]
                if loss_s - left_s - cost_s + paid_s[cab] >= _STILL_GOOD * gain_s:
                    log_losses, loss_s, rows[cab], paid_s[cab] = moved, left_s, site, cost_s
        return np.where(rows < sites, rows, _NOWHERE)


def _explained(
    taxi_ids: Objects, idle: Floats, sites: _Sites, site_of: Ints, drives_s: Floats, is_there: Bools
) -> Iterator[Advice]:
    counts = np.bincount(site_of[site_of != _NOWHERE], minlength=len(sites.names)).tolist()
    outlooks = {
        site: f"{sites.pickups[site]:.1f} pickups are expected in {_HORIZON_S // 60} min"
        f"{', far more than usual' * bool(sites.is_crowded[site])}, "
        f"for {counts[site]} idle cab{'s' * (counts[site] != 1)}"
        for site in set(site_of.tolist())
    }
    rows, points = np.arange(len(site_of)), sites.points.tolist()
    columns = taxi_ids, idle, site_of, drives_s[rows, site_of], is_there[rows, site_of]
    for taxi_id, here, site, drive_s, has_arrived, has_way in zip(
        *(column.tolist() for column in columns),
        np.isfinite(drives_s.min(axis=1)).tolist(),
        strict=True,
    ):
        if site == _NOWHERE:
            why = "no move is worth its drive" if has_way else "it has no way to a place to wait"
            yield Advice(taxi_id, STAY, here[1], here[0], None, 0.0, why)
            continue
        name, (longitude, latitude) = sites.names[site], points[site]
        if has_arrived:
            why = f"no move is worth its drive from {name or 'here'}, where {outlooks[site]}"
            yield Advice(taxi_id, STAY, latitude, longitude, name, 0.0, why)
        else:
            minutes = max(round(drive_s / 60), 1)
            why = f"{minutes} min to {name or 'a place'} where {outlooks[site]}"
            yield Advice(taxi_id, MOVE, latitude, longitude, name, drive_s, why)
