"""A read that relies on an index gets the version of the file that was indexed, or fails."""

import dataclasses
import os
import pickle
import types

import fsspec
import numpy as np
import pytest

import feedline as fl
from feedline._runtime import files
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.stamps import CHANGED, RemoteStamp
from feedline._runtime.workers import Workers

OLD, NEW = b"old" * 100, b"new" * 100


def fetch(names, numbers=(0, 0)):
    count = len(numbers)
    ranges = Ranges(names, np.array(numbers), np.arange(count) * 3, np.full(count, 3))
    fetched = Fetched(ranges, Workers())
    return [fetched.blobs[row] for row in range(count)], fetched.failures()


def stamped(*locations):
    return FileNames(locations, stamps=[status.stamp for status in files.statuses(locations)])


def assert_changed(names):
    assert fetch(names) == ([b"", b""], dict.fromkeys((0, 1), f"cannot be read: {CHANGED}"))
    with (
        pytest.raises(fl.DataError, match=f"data: cannot be read: {CHANGED}") as raised,
        files.reading(names[0], stamp=names.stamp(0)) as file,
    ):
        file.read(3)
    assert isinstance(raised.value, OSError)


def assert_unchanged(names):
    assert fetch(names) == ([b"old", b"old"], {})
    with files.reading(names[0], stamp=names.stamp(0)) as file:
        assert file.read() == OLD


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(OLD)
    os.utime(tmp_path / "data", (1, 1))
    return tmp_path / "data"


def replace_keeping_size_and_time(path, content=NEW):
    new = path.with_name("new")
    new.write_bytes(content)
    while new.stat().st_ctime_ns == path.stat().st_ctime_ns or new.stat().st_mtime != 1:
        os.utime(new, (1, 1))
    new.replace(path)


@pytest.mark.parametrize(
    "change",
    [
        replace_keeping_size_and_time,
        lambda path: path.write_bytes(NEW),
        lambda path: os.truncate(path, 4),
    ],
)
def test_another_version_of_a_local_file_is_not_read(path, change):
    names = pickle.loads(pickle.dumps(stamped(str(path))))
    assert_unchanged(names)
    change(path)
    assert_changed(names)


def test_permissions_links_and_renumbering_change_nothing(path):
    stamp = files.status(str(path)).stamp
    assert_unchanged(FileNames([str(path)], stamps=[dataclasses.replace(stamp, inode=2**64 - 1)]))
    path.chmod(0o400)
    os.link(path, path.with_name("link"))
    assert_unchanged(FileNames([str(path)], stamps=[stamp]))


def test_another_machine_may_have_its_own_copy(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "uname", lambda: types.SimpleNamespace(nodename="another machine"))
        sent = pickle.dumps(stamped(str(path)))
    replace_keeping_size_and_time(path, OLD)
    assert_unchanged(pickle.loads(sent))
    path.write_bytes(NEW)
    assert_changed(pickle.loads(sent))


def test_a_file_overwritten_while_it_is_open_is_not_read(path):
    with pytest.raises(fl.DataError, match=CHANGED), files.reading(str(path)) as file:
        path.write_bytes(NEW)
        file.read(3)


def test_only_the_rows_of_the_changed_file_fail(path, tmp_path):
    (tmp_path / "other").write_bytes(OLD)
    locations = [str(path), str(tmp_path / "other"), str(path)]
    names = FileNames(locations, stamps=[*(files.status(at).stamp for at in locations[:2]), None])
    path.write_bytes(NEW)
    blobs, failures = fetch(names, [1, 0, 0, 2, 1, 0])
    assert blobs == [b"old", b"", b"", b"new", b"old", b""]
    assert list(failures) == [1, 2, 5]


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_web_server_tells_the_version_with_the_bytes(web, path, serves_ranges):
    web.serves_ranges = serves_ranges
    names = stamped(f"{web.url}/data")
    assert_unchanged(names)
    path.write_bytes(NEW)
    assert_changed(names)
    assert [method for method, _ in web.requests] == ["HEAD", *["GET"] * 4]


def test_any_other_store_is_asked_after_the_read(path):
    url = f"local://{path}"
    assert files.is_remote(url) and fsspec.filesystem("local").exists(path)
    names = stamped(url)
    assert_unchanged(names)
    path.write_bytes(NEW)
    assert_changed(names)


def test_the_most_telling_version_in_an_answer_decides():
    stamp = RemoteStamp.of({"size": 5, "ETag": '"a"', "Last-Modified": "Monday"})
    assert stamp.matches({"ETag": 'W/"a"', "Last-Modified": "Tuesday"})
    assert stamp.matches({"size": None})
    assert not stamp.matches({"ETag": '"b"', "Last-Modified": "Monday"})
    assert not stamp.matches({"Last-Modified": "Tuesday"})
    assert not stamp.matches({"size": 6, "ETag": '"a"'})
