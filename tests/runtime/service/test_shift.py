"""A whole shift, as dispatch software would run it over HTTP."""

import time

from .sidecar import Service, event

RANK, STATION, BEACH = (41.147, -8.611), (41.149, -8.586), (41.160, -8.683)


def place(point):
    return {"latitude": point[0], "longitude": point[1]}


class Dispatcher:
    """Its shift began two hours ago, so that the service's own clock plays its part."""

    def __init__(self):
        self.service, self.now = None, int(time.time()) - 7200
        self.cabs = {"1": RANK, "2": (41.150, -8.615), "ramp": BEACH}
        self.hired, self.jobs = set(), {}

    def tell(self, kind, cab, **fields):
        self.service.send([event(kind, cab, self.now, **fields)])

    def wait(self, seconds=30):
        self.now += seconds
        for cab, point in self.cabs.items():
            self.tell("fix", cab, **place(point), occupied=cab in self.hired)

    def drive(self, cab, goal, fixes=6):
        """Gives the cab as it stands after each fix."""
        start, seen = self.cabs[cab], []
        for fix in range(1, fixes + 1):
            self.cabs[cab] = [a + (b - a) * fix / fixes for a, b in zip(start, goal, strict=True)]
            self.wait(60)
            seen.append(self.cab(cab))
        return seen

    def call(self, job_id, point, **fields):
        self.jobs[job_id] = {"job_id": job_id, **place(point), "requested_at": self.now, **fields}

    def plan(self):
        """Acts on the sends, and gives each job's action and cab."""
        body = {"jobs": list(self.jobs.values()), "now": self.now}
        steps = self.service.ask("/v1/assign", body)["steps"]
        for step in steps:
            assert step["reason"]
            if step["action"] == "send":
                job = self.jobs.pop(step["job_id"])
                pickup = {key: job[key] for key in ("job_id", "latitude", "longitude")}
                self.tell("sent", step["taxi_id"], **pickup)
        return {step["job_id"]: (step["action"], step["taxi_id"]) for step in steps}

    def cab(self, name):
        return self.service.ask(f"/v1/cab?taxi_id={name}&now={self.now}")

    def states(self):
        cabs = self.service.ask(f"/v1/fleet?now={self.now}")["cabs"]
        return [(cab["state"], cab["job_id"]) for cab in cabs]


def test_a_shift_with_a_crash_in_the_middle(tmp_path):
    desk, idle = Dispatcher(), ("idle", None)
    with Service("--state", tmp_path / "fleet.db") as desk.service:
        desk.wait()
        desk.call("declined", RANK)
        assert desk.plan() == {"declined": ("send", "1")}
        desk.tell("released", "1", job_id="declined")
        desk.call("declined", RANK, excluded=["1"])
        assert desk.plan() == {"declined": ("send", "2")}
        desk.wait()
        desk.tell("released", "2", job_id="declined")  # Now the caller cancels.
        assert desk.states() == [idle] * 3

        desk.call("no-show", STATION)
        assert desk.plan() == {"no-show": ("send", "1")}
        arrivals_s = [cab["arrival_s"] for cab in desk.drive("1", STATION)]
        assert arrivals_s == sorted(arrivals_s, reverse=True)
        assert arrivals_s[0] > 120 > arrivals_s[-1]
        for _ in range(5):
            desk.wait(240)
        assert desk.cab("1")["troubles"] == ["overdue"]
        desk.tell("released", "1", job_id="no-show")

        desk.call("booking", RANK, pickup_at=desk.now + 3000, allowed=["ramp"])
        desk.call("last fare", (41.153, -8.630))
        plan = desk.plan()
        assert (plan["last fare"], plan["booking"][0]) == (("send", "2"), "wait")
        desk.drive("2", (41.153, -8.630), 3)
        before = desk.service.ask(f"/v1/fleet?now={desk.now}")

    with Service("--state", tmp_path / "fleet.db") as desk.service:  # It was killed.
        assert desk.service.ask(f"/v1/fleet?now={desk.now}") == before
        assert desk.states() == [idle, ("en_route", "last fare"), idle]
        desk.hired.add("2")
        desk.wait()
        desk.now += 5
        desk.tell("off_duty", "2")
        assert desk.drive("2", RANK)[-1]["prediction"]["status"] == "ok"
        desk.hired.clear()
        for _ in range(30):
            desk.wait(120)
            if (step := desk.plan()["booking"])[0] == "send":
                break
        assert step == ("send", "ramp")
        desk.call("after hours", RANK)
        assert desk.plan() == {"after hours": ("send", "1")}
        assert desk.states() == [
            ("en_route", "after hours"),
            ("off_duty", None),
            ("en_route", "booking"),
        ]
        stats = desk.service.ask(f"/v1/stats?now={desk.now}")
        assert (stats["pickups_scored"], stats["trips_scored"], stats["events_refused"]) == (
            1,
            1,
            0,
        )
