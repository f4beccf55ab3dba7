"""The loop that we recommend: tell the fleet everything, and plan all waiting jobs every 30 s."""

from runtime import Fleet, Job, Predictor

START = 1408039037

fleet = Fleet(Predictor())
fleet.trip_started("7", time=START)
fleet.available("9", time=START)
fleet.available("12", time=START)
waiting: dict[str | None, Job] = {}

for now in range(START, START + 451, 30):
    # A real host takes these from its trackers, its meters and its customers.
    share = min((now - START) / 420, 1)
    fleet.fix("7", time=now, latitude=41.146 + 0.0026 * share, longitude=-8.611 + 0.025 * share)
    fleet.fix("9", time=now, latitude=41.158, longitude=-8.630)
    fleet.fix("12", time=now, latitude=41.178, longitude=-8.650)
    if now == START + 360:
        waiting["a"] = Job("a", latitude=41.1486, longitude=-8.5857, requested_at=now)
        waiting["b"] = Job("b", latitude=41.160, longitude=-8.627, requested_at=now)
    if now == START + 420:
        fleet.trip_ended("7", time=now)

    for step in fleet.forecast(now=now).assign(waiting.values()):
        if step.action == "wait":
            print(f"job {step.job_id} waits: {step.message}")
            continue
        band = f"{step.arrival_low_s:.0f} to {step.arrival_high_s:.0f} s away"
        print(f"job {step.job_id}: {step.action} cab {step.taxi_id}, {band}")
        # Act on sends alone. A hold binds no one: the job stays in the next plan.
        if step.action == "send":
            fleet.unavailable(step.taxi_id, time=now)
            del waiting[step.job_id]
