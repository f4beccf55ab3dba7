"""Fixes that share a time."""

from functools import partial, reduce

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from runtime.core.fix_order import standing_point, standing_rows
from runtime.core.geo import Area

AREA = Area(9.0, 49.0, 11.0, 51.0)
GOOD = st.tuples(st.floats(9.8, 10.2), st.floats(49.8, 50.2))
WILD = st.sampled_from(
    [(0.0, 0.0), (170.0, 80.0), (10.7, 50.0), (11.5, 50.0), (np.nan, 50.0), (np.inf, 50.0)]
)


@given(st.lists(GOOD, min_size=1, max_size=4), st.lists(WILD, max_size=3), st.randoms())
def test_the_same_good_fix_stands_in_any_order_singly_or_together(good, wild, random):
    points = random.sample(good + wild, len(good + wild))
    assert reduce(partial(standing_point, area=AREA), points) == max(good)
    (row,) = standing_rows(np.array(points), np.zeros(len(points), dtype=int), AREA)
    assert points[row] == max(good)


def test_each_instant_has_its_own_fix():
    points = np.array([(0, 0), (10, 50), (10, 50.1), (0, 0), (10, 50.2)])
    assert standing_rows(points, np.array([7, 3, 7, 5, 3]), AREA).tolist() == [4, 3, 2]
