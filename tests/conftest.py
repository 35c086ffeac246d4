import importlib.metadata
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from feedline import _native
from support.images import write_folder

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


# Or these libraries would ask servers for versions and credentials, and report their use.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", NO_ALBUMENTATIONS_UPDATE="1")


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold a time, as gzip's do, and parallel workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True, scope="session")
def own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEEDLINE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_works():
    """A background job ignores SIGINT, and so would the processes that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def single_process_job(monkeypatch):
    for name in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "SLURM_PROCID", "PMI_RANK"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=["vector", "portable"])
def each_path(request):
    """Runs a test on the vector kernels and on their portable versions."""
    _native.set_vector_path(request.param == "vector")
    if request.param == "vector" and not _native.vector_path():
        pytest.skip("this processor has no vector path")
    yield
    _native.set_vector_path(True)


@pytest.fixture(scope="session")
def test_data():
    """Other people's files, which may not be part of the repository."""
    if not os.environ.get("FEEDLINE_TEST_DATA"):
        pytest.skip("FEEDLINE_TEST_DATA is not set")
    return Path(os.environ["FEEDLINE_TEST_DATA"])


@pytest.fixture(scope="session", params=["packaged", "imagenet"])
def photo_folder(request, tmp_path_factory):
    """Class folders of real photographs: the JPEG files that scikit-image ships, and ImageNet's."""
    if request.param == "imagenet":
        return request.getfixturevalue("test_data") / "photos"
    root = tmp_path_factory.mktemp("photos")
    for file in importlib.metadata.files("scikit-image"):
        if file.match("skimage/data/*.jpg"):
            (root / file.stem).mkdir()
            shutil.copy(file.locate(), root / file.stem)
    return root


@pytest.fixture(scope="session")
def photos(photo_folder):
    found = sorted(photo_folder.glob("*/*"))
    assert len(found) >= 3
    return found


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """23 images of different sizes and formats in 3 classes. Tests must not change it."""
    return write_folder(tmp_path_factory.mktemp("folder"), 23)
