"""Every setting of the network and the loop, and the named combinations of them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from runtime.engine.spec import Slot

OPTIMISERS = ("sgd", "adagrad", "adamw", "muon")
SCHEDULES = ("constant", "exponential", "one-cycle")
_MIN_PREFIXES = 200_000
_MIN_BATCH_SIZE = 256
_TRIPS_WITH_ENOUGH_FAR_ONES = 50_000
# A refreshed network starts near a good answer, and a full rate would throw that away.
_REFRESH_RATE_SHARE = 0.1
# The least of each setting at each strength of regularisation. Strength 0 is the recipe itself.
_STRENGTHS: tuple[dict[str, Any], ...] = (
    {},
    {"dropout": 0.25, "id_dropout": 0.6, "weight_decay": 1.0},
    {"dropout": 0.4, "id_dropout": 0.85, "weight_decay": 3.0},
    {"dropout": 0.4, "id_dropout": 0.85, "weight_decay": 3.0, "jitter_km": 0.5},
)
STRONGEST = len(_STRENGTHS) - 1


def usual_strength(trips: int) -> int:
    return 3 if trips < 1_000 else 2 if trips < 5_000 else 1 if trips < 10_000 else 0


def two_ends(count: int, between: int = 0) -> tuple[Slot, ...]:
    """The first and last `count` fixes, around `between` fixes at even steps along the trace."""
    return (
        *((0.0, step) for step in range(count)),
        *((step / (between + 1), 0) for step in range(1, between + 1)),
        *((1.0, step) for step in range(1 - count, 1)),
    )


# What features.Geometry measures between, in order along the trace.
PATH_SLOTS: tuple[Slot, ...] = (
    *((0.0, step) for step in (0, 2, 6)),
    *((fraction, 0) for fraction in (0.25, 0.5, 0.75, 0.875)),
    *((1.0, step) for step in (-16, -8, -4, -3, -2, -1, 0)),
)


@dataclass(frozen=True)
class Recipe:
    """The defaults are the 2015 method's, once it is `with_callers`."""

    name: str

    # What the network sees. An input that the data lack is left out.
    slots: tuple[Slot, ...] = two_ends(5)
    features: Literal["coordinates", "geometry", "recurrent"] = "coordinates"
    inputs: tuple[str, ...] = ("stand_id", "taxi_id", "week", "weekday", "quarter_hour", "day_type")
    embedding_width: int = 10
    grid: int = 0  # Map squares across the city, as a power of two; 0 for none.
    route: tuple[Slot, ...] = ()  # Slots between the ends, for the map squares and the waves.
    waves: tuple[int, int, int] = (14, 34, 0)  # Over the start, the cab and each slot of the route.

    # Its shape.
    hidden: tuple[int, ...] = (500,)
    blocks: int = 0  # Gated residual blocks, after a single hidden layer.
    bottleneck: int = 0
    weight_sigma: float | None = 0.1  # None leaves PyTorch's own initialisation.
    clustering: Literal["mean_shift", "k_means"] = "mean_shift"
    max_clusters: int = 10_000
    head: Literal["direct", "likeliest", "mean", "focused", "tilted"] = "mean"
    learn_centres: bool = False
    ride_time: bool = False  # Also give the time left for any destination.
    slack_s: float = 0.0  # Quantiles of the time left start this far below 0, and are then clipped.

    # What it is taught.
    distance: Literal["equirectangular", "haversine"] = "equirectangular"
    distance_weight: float = 1.0
    closeness_weight: float = 0.0  # On the distance's logarithm, which favours the typical case.
    lookahead_weight: float = 0.0  # On saying where the cab will be in a few minutes.
    teachers: int = 0  # Larger networks that are trained first, and whose answers it imitates.
    label_clusters: int = 0  # Cross-entropy spreads each label over this many; 0 turns it off.

    # What keeps it from learning trips by heart.
    id_dropout: float = 0.0  # Also of the clock, and of where the trip began.
    dropout: float = 0.0
    augment: bool = False
    jitter_km: float = 0.02  # With `augment`, each trip is moved by about this much.
    exiled_share: float = 0.0  # With `augment`, this share of trips is moved far out of town.
    blur_far: bool = False  # With `augment`, trips that leave town are changed more than others.
    reserve: float = 0.0  # The share of long and far trips that is kept back to calibrate on.

    # How.
    optimiser: str = "sgd"
    schedule: str = "constant"
    rate: float = 0.01
    weight_decay: float = 0.0
    batch_size: int = 200
    min_steps: int = 0  # A short run takes smaller batches, to come nearer to this many.
    max_prefixes_per_trip: int = 100
    # A prefix is a trip up to one of its fixes. None follows the amount of data.
    prefixes: int | None = None
    max_prefixes: int = 12_000_000
    keep_best: bool = False  # End with the best weights of the learning curve, not the last.

    def usual_prefixes(self, trips: int) -> int:
        """Fewer trips are learnt by heart sooner."""
        return min(int(trips * min(trips**0.5 / 10, 50)), self.max_prefixes)

    def sized_for(self, trips: int) -> "Recipe":
        """Fewer trips support fewer clusters and map squares."""
        supported = self.usual_prefixes(trips)
        prefixes = self.prefixes or max(supported, _MIN_PREFIXES)
        clusters = trips // 10 if self.clustering == "k_means" else self.max_clusters
        grid = 128 if trips >= 150_000 else 64 if trips >= 30_000 else 0
        largest = max(prefixes // self.min_steps, _MIN_BATCH_SIZE) if self.min_steps else math.inf
        return replace(
            self,
            prefixes=prefixes,
            batch_size=int(min(self.batch_size, largest)),
            keep_best=self.prefixes is None and prefixes > supported,
            max_clusters=min(self.max_clusters, clusters),
            grid=min(self.grid, grid),
            exiled_share=self.exiled_share if trips < _TRIPS_WITH_ENOUGH_FAR_ONES else 0.0,
        )

    def with_callers(self, wanted: bool = True) -> "Recipe":
        """No named recipe learns callers, since their ids are often phone numbers."""
        others = tuple(name for name in self.inputs if name != "caller_id")
        return replace(self, inputs=(*others, "caller_id") if wanted else others)

    def regularised(self, strength: int) -> "Recipe":
        floors = _STRENGTHS[strength].items()
        return replace(self, **{name: max(getattr(self, name), floor) for name, floor in floors})

    def alone(self) -> "Recipe":
        """Without teachers, and so with the dropout that learning alone needs."""
        if not self.teachers:
            return self
        dropout, id_dropout = (
            max(self.dropout, DEFAULT.dropout),
            max(self.id_dropout, DEFAULT.id_dropout),
        )
        return replace(self, teachers=0, dropout=dropout, id_dropout=id_dropout)

    def teacher(self, trips: int) -> "Recipe":
        """A network that sees more of the route, and has nine times the arithmetic.

        Past the usual length it would learn trips by heart, which its student is too small to do.
        """
        if self.head == "focused":  # Release 0.1.0's teachers are their student's twins.
            return self.alone()
        usual = max(self.usual_prefixes(trips), _MIN_PREFIXES)
        return replace(
            self.alone(),
            prefixes=min(self.prefixes or usual, usual),
            route=((0.5, 0), (1.0, -16), (1.0, -4)),
            waves=(14, 34, 24),
            hidden=(256,),
            blocks=3,
            bottleneck=128,
            weight_decay=max(self.weight_decay, 0.1),
            rate=0.8 * self.rate,
            batch_size=2 * self.batch_size,
        )

    def refreshing(self) -> "Recipe":
        """For a run that starts from this one's weights, and chooses its own regularisation."""
        named = RECIPES.get(self.name, self)
        regularisation = {name: getattr(named, name) for name in _STRENGTHS[STRONGEST]}
        # Release 0.1.0's recipes with a focused head all had the default's rate.
        rate = (DEFAULT if self.head == "focused" else named).rate * _REFRESH_RATE_SHARE
        return replace(self, rate=rate, prefixes=None, teachers=0, **regularisation)

    def upgraded(self) -> "Recipe":
        """With all that a network from an earlier release can gain by being refreshed."""
        if self.head not in ("focused", "tilted"):
            return self
        return replace(self, ride_time=True, slack_s=DEFAULT.slack_s, reserve=DEFAULT.reserve)


PAPER = Recipe("paper")
DEFAULT = Recipe(
    "default",
    slots=PATH_SLOTS,
    features="geometry",
    inputs=("taxi_id", "call_type", "stand_id", "day_type", "weekday", "quarter_hour"),
    embedding_width=8,
    grid=128,
    id_dropout=0.35,
    dropout=0.1,
    augment=True,
    exiled_share=0.03,
    blur_far=True,
    hidden=(256, 256),
    bottleneck=64,
    weight_sigma=None,
    clustering="k_means",
    max_clusters=512,
    head="tilted",
    ride_time=True,
    slack_s=15.0,
    reserve=0.25,
    distance_weight=0.7,
    closeness_weight=0.7,
    lookahead_weight=1.0,
    label_clusters=8,
    optimiser="adamw",
    schedule="one-cycle",
    rate=0.003,
    weight_decay=0.05,
    batch_size=512,
    max_prefixes=36_000_000,
)

# The other recipes each change one idea of the 2015 network. They share a modern optimiser, since
# constant-rate SGD leaves more noise in a model than most of the ideas are worth.
_TUNED = replace(PAPER, name="paper-adamw", optimiser="adamw", schedule="one-cycle", rate=0.003)
_CLASSIFIER = replace(
    _TUNED, name="classifier", head="likeliest", distance_weight=0, label_clusters=1, rate=0.01
)
_SAMPLED = replace(_TUNED, name="sampled-path", slots=two_ends(5, between=7))

RECIPES = {
    recipe.name: recipe
    for recipe in (
        DEFAULT,
        replace(
            DEFAULT,
            name="small",
            hidden=(128, 128),
            bottleneck=32,
            max_clusters=256,
            grid=0,
            dropout=0,
        ),
        replace(
            DEFAULT,
            name="distilled",
            route=((0.5, 0), (1.0, -4)),
            waves=(8, 20, 0),
            hidden=(128, 128, 128),
            bottleneck=32,
            teachers=1,
            id_dropout=0.15,
            dropout=0,
            optimiser="muon",
            rate=0.005,
            batch_size=1024,
            min_steps=3_000,
        ),
        PAPER,
        _TUNED,
        replace(_CLASSIFIER, name="logistic", hidden=(), weight_sigma=0.01, rate=0.1),
        replace(_TUNED, name="direct", head="direct", rate=0.01),
        _CLASSIFIER,
        replace(_CLASSIFIER, name="classifier-mean", head="mean"),
        replace(_TUNED, name="paper-no-embeddings", inputs=()),
        replace(_TUNED, name="paper-k1", slots=two_ends(1)),
        replace(_TUNED, name="paper-k10", slots=two_ends(10)),
        replace(_TUNED, name="paper-haversine", distance="haversine"),
        replace(_TUNED, name="learnt-centres", learn_centres=True),
        _SAMPLED,
        replace(_SAMPLED, name="recurrent", features="recurrent"),
    )
}
