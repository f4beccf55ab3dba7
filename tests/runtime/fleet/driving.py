"""Cabs of the simulated city, driven through a fleet."""

from ... import city

START = city.FIRST_START
HERE = {"longitude": 10.0, "latitude": 50.0}
NULL_ISLAND = {"longitude": 0, "latitude": 0}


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
