import pytest


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    """For the command run in this process: neither the user's token nor their state folder."""
    monkeypatch.delenv("DROPOFF_TOKEN", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
