import shutil

from .. import city
from ..helpers import TINY_MODEL
from .scripts import rows_of, run


def test_a_week_that_repeats_is_foreseen_exactly_by_the_last_one(data, tmp_path):
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    again = city.simulate(60, first_start=city.FIRST_START + 7 * 86_400)
    city.write_rows(tmp_path / "porto-test.csv", city.trip_rows(again))
    out = run("advice.py", tmp_path, "--model", TINY_MODEL, "--seconds", 0.01).out
    foreseen, _, timed = out.strip().split("\n\n")
    errors = [float(row["Absolute error for each pickup"]) for row in rows_of(foreseen).values()]
    assert errors[:2] == [0, 0]
    assert all(1 < error < 2 for error in errors[2:])
    assert len(rows_of(timed)) == 4
