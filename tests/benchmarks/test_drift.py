from ..helpers import TINY_MODEL
from .scripts import table


def test_only_the_moved_city_is_told_to_retrain(data):
    rows = table("drift.py", data / "porto-train.csv", "--model", TINY_MODEL, "--last", 400)
    counts = {name: (row["fine"], row["retrain"]) for name, row in rows.items()}
    assert counts == {"0 km": ("2", "0"), "1.5 km": ("0", "2")}
