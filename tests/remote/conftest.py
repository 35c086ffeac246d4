import pytest

from feedline._runtime import remote
from support.servers import Gateway


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(remote, "OUTAGE_SECONDS", 5)


@pytest.fixture(autouse=True)
def one_epoch_at_a_time(monkeypatch):
    """The first batches of the next would be counted too, and would take up faults."""
    monkeypatch.setattr("feedline._loader.loader.can_start_early", lambda *_: False)


@pytest.fixture
def web(tmp_path):
    """An HTTP server for `tmp_path`."""
    with Gateway(root=tmp_path).running() as server:
        yield server
