"""The loop that we recommend: tell the fleet everything, and plan all waiting jobs every 30 s."""

from dataclasses import replace

from runtime import Fleet, Job, Predictor

START = 1408039037

fleet = Fleet(Predictor())
fleet.trip_started("7", time=START)
waiting: dict[str | None, Job] = {}

for now in range(START, START + 451, 30):
    # A real host takes these from its trackers, its meters and its customers.
    share = min((now - START) / 420, 1)
    fleet.fix("7", time=now, latitude=41.146 + 0.0026 * share, longitude=-8.611 + 0.025 * share)
    fleet.fix("9", time=now, latitude=41.158, longitude=-8.630, occupied=False)
    fleet.fix("12", time=now, latitude=41.178, longitude=-8.650, occupied=False)
    if now == START + 360:
        waiting["a"] = Job("a", latitude=41.1486, longitude=-8.5857, requested_at=now)
        waiting["b"] = Job("b", latitude=41.160, longitude=-8.627, requested_at=now)
    if now == START + 420:
        fleet.trip_ended("7", time=now)

    for step in fleet.forecast(now=now).assign(waiting.values()):
        print(f"job {step.job_id}: {step.action} cab {step.taxi_id}, as {step.reason}")
        if step.action == "send":  # A hold binds no one: the job stays in the next plan.
            job = waiting.pop(step.job_id)
            pickup = {"latitude": job.latitude, "longitude": job.longitude}
            fleet.sent(step.taxi_id, time=now, job_id=job.job_id, **pickup)
            if step.taxi_id == "9":  # Its driver declines, and goes home.
                fleet.released("9", time=now, job_id=job.job_id)
                fleet.off_duty("9", time=now)
                waiting[step.job_id] = replace(job, excluded=["9"])

if cab := fleet.cab("7", now=now):
    print(f"cab 7 is {cab.state} to job {cab.job_id}, {cab.arrival_s:.0f} s away")
