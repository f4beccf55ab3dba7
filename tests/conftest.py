import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from runtime import Predictor

from .helpers import FORMAT_1_MODEL, TINY_MODEL

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny():
    """A small model of the simulated city, which the runtime's tests can use without PyTorch."""
    return Predictor(TINY_MODEL)


@pytest.fixture(scope="session")
def format_1():
    """Like `tiny`, but of the first format, which knows place and time only apart."""
    return Predictor(FORMAT_1_MODEL)


@pytest.fixture(scope="session")
def porto():
    return Predictor()


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("DROPOFF_DATA")):
        pytest.skip("DROPOFF_DATA does not name the folder of real trips")
    return Path(folder)


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """Trains and exports models of the simulated city, each one once."""
    from .workshop import Workshop

    return Workshop(tmp_path_factory.mktemp("workshop"))
