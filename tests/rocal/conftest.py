import pytest

from feedline.compat.rocal import _buffers, _devices
from support.rocal import PICTURES, write_numbered, write_pngs


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    for module in (_buffers, _devices):
        monkeypatch.setattr(module, "has_gpu", lambda: False)


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    return write_pngs(tmp_path_factory.mktemp("pictures"), PICTURES)


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("numbered"))
