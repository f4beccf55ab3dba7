import pytest

from .scripts import rows_of, run

pytest.importorskip("fastapi")


def test_the_service_is_measured_for_speed_and_over_hours():
    printed = run("service.py", "--turns", 1, "--cabs", 20, "--hours", 2).out
    rates, rankings, day = map(rows_of, printed.strip().split("\n\n")[1:])
    assert list(rates) == ["Empty route", "Single events", "Batches of 500"]
    assert all(float(row["Route, ms"]) > 0 for row in rankings.values())
    assert [float(row["State file and log, MB"]) > 0 for row in day.values()] == [True, True]
