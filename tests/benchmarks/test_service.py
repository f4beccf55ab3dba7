import pytest

from .scripts import rows_of, run

pytest.importorskip("fastapi")


def test_the_service_is_measured_for_speed_and_over_hours():
    printed = run("service.py", "--turns", 1, "--cabs", 20, "--crowd", 20, "--hours", 2).out
    rates, rankings, waits, day = map(rows_of, printed.strip().split("\n\n")[1:])
    assert {"Empty route", "Single events", "Batches of 500"} < rates.keys()
    assert all(float(row["Share kept"]) > 0 for row in rates.values())
    assert [float(row["Slowest event, s"]) > 0 for row in waits.values()] == [True, True]
    assert all(float(row["Route, ms"]) > 0 for row in rankings.values())
    assert [float(row["State file, MB"]) > 0 for row in day.values()] == [True, True]
