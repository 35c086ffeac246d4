import functools
import shutil

import pytest

from support.command import run_command


@pytest.fixture
def feedline(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    return functools.partial(run_command, capsys)


@pytest.fixture
def copy(folder, tmp_path):
    """The usual folder, for a test to change."""
    return shutil.copytree(folder, tmp_path / "pets")


@pytest.fixture
def damaged(copy):
    cut = copy / "cat" / "000.jpg"
    cut.write_bytes(cut.read_bytes()[:-300])
    (copy / "dog" / "page.jpg").write_text("<html>Not found</html>")
    return copy
