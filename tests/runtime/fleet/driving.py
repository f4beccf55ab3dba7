"""Cabs of the simulated city, driven through a fleet."""

from dataclasses import astuple, is_dataclass

import pytest

from ... import city

START = city.FIRST_START
HERE = {"longitude": 10.0, "latitude": 50.0}
NULL_ISLAND = {"longitude": 0, "latitude": 0}

WILD_TIMES = [0, START - 10**6, START + 10**9]
PLACES = [(-8.61 + 0.002 * step, 41.15 + 0.001 * step) for step in range(12)]
PLACES += [(0, 0), (-8.0, 41.2), (200, 0)]
METHODS = ["fix"] * 12 + ["meter", "trip_started", "trip_ended", "unavailable", "available"]
METHODS += ["destination_known", "sent", "released", "off_duty", "available"]


def east(km):
    longitude, latitude = city.PLANE.to_degrees([km, 0]).tolist()
    return {"longitude": longitude, "latitude": latitude}


def drive(fleet, cab, flags, *, start=START, step_s=15, step_km=0.15):
    """A fix for each character: 1 is hired, 0 vacant and - no flag. Returns the last one's time."""
    for step, flag in enumerate(flags):
        occupied = None if flag == "-" else flag == "1"
        fleet.fix(cab, time=start + step * step_s, occupied=occupied, **east(step * step_km))
    return start + step * step_s


def offered(fleet, now):
    return sorted(fleet.forecast(now=now).rank(**HERE).taxi_id)


def shift(cabs, trips_each, *, start=START, seed=0, flagged=()):
    """Events in order of time, as (time, method, cab, arguments). Cabs rest between trips."""
    events, trips = [], iter(city.simulate(cabs * trips_each, seed))
    for cab in range(100, 100 + cabs):
        time = start + cab % 15
        for _ in range(trips_each):
            trip, has_flag = next(trips), cab in flagged
            if not has_flag:
                ids = {name: getattr(trip, name) for name in ("call_type", "caller_id", "stand_id")}
                events.append((time, "trip_started", cab, ids | {"trip_id": trip.trip_id}))
            for step, (x, y) in enumerate(trip.points + trip.points[-1:] * 20):
                flag = {"occupied": step < len(trip.points)} if has_flag else {}
                events.append((time, "fix", cab, {"longitude": x, "latitude": y, **flag}))
                if step == len(trip.points) - 1 and not has_flag:
                    events.append((time, "trip_ended", cab, {}))
                time += 15
    return sorted(events, key=lambda event: event[0])


def send(fleet, events):
    for time, method, cab, arguments in events:
        getattr(fleet, method)(cab, time=time, **arguments)
    return fleet


def any_time(random, clock):
    return random.choice(WILD_TIMES) if random.random() < 0.08 else clock + random.randint(-90, 30)


def any_event(random, clock):
    """In Porto."""
    method, arguments = random.choice(METHODS), {}
    if method in ("fix", "destination_known", "sent"):
        arguments["longitude"], arguments["latitude"] = random.choice(PLACES)
    if method in ("fix", "meter"):
        arguments["occupied"] = random.choice([None, False, True, True])
    if method.startswith("trip"):
        arguments["trip_id"] = random.choice([None, "a", "b"])
    if method in ("sent", "released"):
        arguments["job_id"] = random.choice("ab")
    return any_time(random, clock) // 5 * 5, method, random.choice("abcdé"), arguments


def roughly(value, *, exact=False):
    """On some processors, a row's float32 rounding depends on the batch that it was in."""
    if is_dataclass(value) or isinstance(value, dict):
        value = list(value.items()) if isinstance(value, dict) else astuple(value)
    if isinstance(value, list | tuple):
        return [roughly(each, exact=exact) for each in value]
    is_rounded = isinstance(value, float) and value < 1e6 and not exact
    return pytest.approx(value, rel=1e-5, abs=1e-4) if is_rounded else value


class Clock:
    """Stands still until a test moves it."""

    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now
