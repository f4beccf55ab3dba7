"""A dispatch loop: feed events to a Fleet, and offer each job to the cab that arrives first."""

from runtime import Fleet, Predictor
from runtime.zones import Zones

START = 1408039037
EAST = [[-8.61, 41.13], [-8.55, 41.13], [-8.55, 41.19], [-8.61, 41.19], [-8.61, 41.13]]
PICKUP_LATITUDE, PICKUP_LONGITUDE = 41.1486, -8.5857

zones = Zones({"type": "Polygon", "coordinates": [EAST]})
fleet = Fleet(Predictor())
fleet.trip_started("heading east", time=START)
fleet.trip_started("heading west", time=START)
fleet.trip_ended("idle at the airport", time=START)

for step in range(1, 21):
    now = START + 15 * step
    fleet.fix("heading east", time=now, latitude=41.146, longitude=-8.611 + 0.001 * step)
    fleet.fix("heading west", time=now, latitude=41.158, longitude=-8.630 - 0.001 * step)
    fleet.fix("idle at the airport", time=now, latitude=41.237, longitude=-8.670)
    if step % 10:
        continue

    forecast = fleet.forecast(now=now)  # A job has come in.
    near = forecast.probability_near(latitude=PICKUP_LATITUDE, longitude=PICKUP_LONGITUDE)
    in_zone = forecast.probability_in(zones)[:, 0]
    soon = forecast.probability_free(within_s=300)
    areas = forecast.likely_areas(1)
    for row, cab in enumerate(forecast.predictions):
        print(
            f"{cab.taxi_id}: near the pickup {near[row]:.0%}, in the zone {in_zone[row]:.0%}, "
            f"free in 5 min {soon[row]:.0%}, likeliest area "
            f"{areas.latitude[row, 0]:.3f}, {areas.longitude[row, 0]:.3f}"
        )
    ranking = forecast.rank(latitude=PICKUP_LATITUDE, longitude=PICKUP_LONGITUDE)
    print(f"offer the job to {ranking.taxi_id[0]}: {ranking.arrival_s[0] / 60:.0f} min away\n")
