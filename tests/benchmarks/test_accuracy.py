import shutil

import numpy as np
import pytest

from benchmarks import fingerprint, peers
from training.recipes import DEFAULT

from ..helpers import TINY_MODEL, python
from .scripts import rows_of, run


def test_it_takes_up_where_it_stopped_until_the_data_change(data, tmp_path):
    data = shutil.copytree(data, tmp_path / "data")

    def compare(*methods):
        only = [word for method in methods for word in ("--only", method)]
        options = ("--out", tmp_path, "--prefixes", 5000, "--model", TINY_MODEL, *only)
        result = run("accuracy.py", data, *options)
        return rows_of(result.out), [name for name in methods if f"training {name}" in result.err]

    rows, trained = compare("small", "nearest-trips")
    assert (trained, rows["small"]["Examples"]) == (["small", "nearest-trips"], "5,000")
    assert float(rows["nearest-trips"]["Mean km"]) < float(rows["last position"]["Mean km"])
    assert compare("small", "nearest-trips") == (rows, [])

    lines = (data / "porto-train.csv").read_text().splitlines(keepends=True)
    (data / "porto-train.csv").write_text("".join(lines[:-50]))
    later, trained = compare("nearest-trips")
    assert (trained, "small" in later) == (["nearest-trips"], False)


def test_the_script_loads_no_pytorch_in_a_peers_process():
    assert (
        python("-c", "import sys, benchmarks.accuracy; assert 'torch' not in sys.modules").code == 0
    )


def test_the_fingerprint_follows_the_code_and_not_its_place(tmp_path, monkeypatch):
    def of_checkout(name, code):
        (tmp_path / name / "training").mkdir(parents=True)
        (tmp_path / name / "training" / "loop.py").write_text(code)
        monkeypatch.setattr(fingerprint, "ROOT", tmp_path / name)
        return fingerprint.fingerprint([])

    assert (
        of_checkout("a", "RATE = 1") == of_checkout("b", "RATE = 1") != of_checkout("c", "RATE = 2")
    )


@pytest.mark.parametrize("peer", peers.PEERS)
def test_a_peer_heeds_the_weight_of_long_trips(peer):
    """Fewer cabs go east than west, but those count ninefold.

    Its process asserts that PyTorch is not loaded there, whatever this one has loaded.
    """

    def examples(east):
        count, random = len(east), np.random.default_rng(0)
        window_km = random.normal(0, 0.001, (count, 2 * len(DEFAULT.slots)))
        destination_km = np.column_stack([np.where(east, 2.0, -2.0), np.zeros(count)])
        ones, remaining_s = np.ones((count, 1)), np.where(east, 900.0, 300.0)[:, None]
        return peers.Examples(window_km, ones, ones, destination_km, remaining_s, 1.0 + 8 * east)

    eastbound = examples(np.ones(20, dtype=bool))
    points_km, remaining_s = peers.in_own_process(
        peer, examples(np.arange(2000) % 5 < 2), eastbound, eastbound
    )
    assert (points_km[:, 0] > 1.5).all()
    assert (remaining_s > 800).all()
