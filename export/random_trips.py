"""Made-up trips that suit any model, for checking and timing it without data."""

import numpy as np

from runtime.core.trips import Trips
from runtime.engine.spec import Spec

_A_MONDAY_S, _WEEK_S = 1_404_086_400, 7 * 86_400


def random_trips(model: Spec, count: int) -> Trips:
    """Wandering drives around the origin, with known and unknown ids."""
    random = np.random.default_rng(count)
    lengths = random.integers(1, 80, count)
    starts, fixes = np.cumsum(lengths) - lengths, int(lengths.sum())
    headings = np.cumsum(random.normal(0, 0.5, fixes))
    walk_km = np.cumsum(0.1 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
    points_km = walk_km + np.repeat(
        random.normal(0, 2, (count, 2)) - walk_km[starts], lengths, axis=0
    )
    return Trips(
        model.plane.to_degrees(points_km),
        lengths,
        start_time=_A_MONDAY_S + random.integers(_WEEK_S, size=count),
        **{name: random.choice([*ids, ""], count) for name, ids in model.vocabularies.items()},
    )
