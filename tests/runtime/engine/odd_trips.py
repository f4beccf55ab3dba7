"""Seeded trips that lie near every limit, and values that no user should pass."""

import math
from collections import deque
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np

from runtime import Trip
from runtime.engine import spec

from ... import city

START = city.FIRST_START
NEARLY = (1 - 1e-4, 1, 1 + 1e-4)
WAITS_S = (
    1,
    7.5,
    14.99,
    15,
    15,
    15,
    15.014,
    15.016,
    60,
    *(spec.WILD_GAP_S + s for s in (-1, 0, 1)),
)

ODD_NUMBERS = [
    *(None, True, "10", "a", b"10", "", 10, -1, 10**400, 1j, (), [10.0], {}, object(), float),
    *(math.nan, math.inf, -0.0, 1e308, Decimal("10.001"), Decimal("sNaN"), Fraction(21, 2)),
    *(np.float32(10), np.int8(10), np.str_("10"), np.complex64(10), np.array(10.0), np.zeros(2)),
    *(np.timedelta64(10, "s"), np.datetime64(START, "s"), np.datetime64("NaT"), START, START * 1e3),
    *(datetime(2014, 6, 2), datetime(2014, 6, 2, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)),
]


def near_limits(random, area, *, is_timed=True):
    """Steps just within and beyond a cab's reach, the area, the wild places and the wild gap."""
    reach = area.grown(spec.WILD_BEYOND_KM)
    km_per_degree = city.Plane(longitude=0, latitude=(area.south + area.north) / 2).km_per_degree
    points, times = [np.array([10.0, random.uniform(area.south, area.north)])], [START]
    for _ in range(random.choice([0, 1, 1, 2, 3, 5, 9, 40])):
        wait_s = random.choice(WAITS_S[: random.choice([9, 9, 9, 12])]) if is_timed else 15
        limit_km = spec.JUMP_ALLOWANCE_KM + spec.MAX_SPEED_KM_PER_S * wait_s
        step_km, angle = random.choice([0, 0.1, 0.3, limit_km, limit_km]), random.uniform(0, 7)
        move_km = step_km * random.choice(NEARLY) * np.array([math.cos(angle), math.sin(angle)])
        point = points[-1] + move_km / km_per_degree
        if random.random() < 0.05:
            point[0] = random.choice([area.east, reach.east]) * random.choice(NEARLY)
        points.append(point.clip(-89, 89))
        times.append(times[-1] + wait_s)
    pairs = [tuple(point.tolist()) for point in points]
    return Trip(pairs, times=times if is_timed else None, start_time=START)


class Meddler:
    """A number that changes the list that it is in, as it is read."""

    def __init__(self, change):
        self.change = change

    def __float__(self):
        self.change()
        return 10.0


class Liar(list):
    def __len__(self):
        return self.claimed


def odd_list(random, plain):
    """`plain`, spoilt in some way."""
    values, kind = list(plain), random.randrange(12)
    odd, place = random.choice(ODD_NUMBERS), random.randrange(len(plain))
    has_pairs = isinstance(plain[0], tuple)
    if kind == 0:
        return odd
    if kind == 1:
        values[place] = odd
    elif kind == 2:
        values[place] = (odd, 50.0) if has_pairs else [odd]
    elif kind == 3:
        values[place] = (10.0,) * random.choice([0, 1, 3])
    elif kind == 4:
        changes = [values.clear, lambda: values.extend(plain * 300), values.reverse, values.pop]
        meddler = Meddler(random.choice(changes))
        values[place] = (meddler, 50.0) if has_pairs else meddler
    elif kind == 5:
        values = Liar(plain * random.choice([1, 600]))
        values.claimed = random.choice([0, 1, len(plain), 5000, 10**9])
    elif kind == 6:
        array = np.array(plain).astype(
            random.choice([">f8", "f2", "f4", "i8", "O", "U9", "c8", "?"])
        )
        return random.choice([array, array[::-1], array.T, array[None], array.ravel(), array[:0]])
    elif kind == 7:
        array = np.array(plain, float)
        return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)  # Unaligned.
    elif kind == 8:
        return random.choice([tuple, deque, iter, str, dict.fromkeys])(plain)
    return values


def fuzzed(random, area):
    trip = near_limits(random, area)
    with np.errstate(all="ignore"):
        if random.random() < 0.5:
            trip.times = odd_list(random, trip.times)
        if random.random() < 0.7:
            trip.points = odd_list(random, trip.points)
        if random.random() < 0.3:
            trip.destination = odd_list(random, [10.0, 50.0])
    for name in ("start_time", "taxi_id", "stand_id", "trip_id"):
        if random.random() < 0.15:
            setattr(trip, name, random.choice(ODD_NUMBERS))
    return trip
