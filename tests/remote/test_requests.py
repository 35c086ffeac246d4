import os
import threading

import numpy as np
import pytest

import feedline as fl
from feedline._runtime import files, remote
from feedline._runtime.ranges import WHOLE, Fetched, FileNames, Ranges
from feedline._runtime.workers import Workers
from support.images import encode, picture, row_digests

DATA = np.random.default_rng(0).bytes(1 << 20)


@pytest.fixture
def url(web, tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    return f"{web.url}/data"


def fetch(*rows, **options):
    names, offsets, lengths = zip(*rows, strict=True)
    ranges = Ranges(FileNames(names), np.arange(len(rows)), np.array(offsets), np.array(lengths))
    fetched = Fetched(ranges, Workers(), **options)
    return [fetched.blobs[row] for row in range(len(rows))], fetched.failures()


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_local_and_remote_ranges_mix(web, url, tmp_path, serves_ranges):
    web.serves_ranges = serves_ranges
    rows = [(url, 900_000, 50), (str(tmp_path / "data"), 7, 9), (url, 0, WHOLE), (url, 5, 0)]
    assert fetch(*rows) == ([DATA[900_000:900_050], DATA[7:16], DATA, b""], {})
    assert fetch(*rows, limit=4)[0] == [DATA[900_000:900_004], DATA[7:11], DATA[:4], b""]


def test_neighbours_share_a_request(web, url):
    starts = [300, 0, 5000, 290]
    assert fetch(*[(url, at, 20) for at in starts])[0] == [DATA[at : at + 20] for at in starts]
    assert len(web.requests) == 1


def test_requests_run_in_parallel(web, url):
    web.barrier = threading.Barrier(8)
    assert fetch(*[(url, at << 17, 10) for at in range(8)])[1] == {}
    assert len(web.requests) == 8


def test_refused_rows_fail_alone_and_are_not_tried_again(web, url):
    blobs, failures = fetch((url, 0, 5), (url + "x", 0, WHOLE), (url, len(DATA) - 5, 6))
    assert blobs[0] == DATA[:5]
    assert list(failures) == [1, 2]
    assert "No such file" in failures[1] and "cut or replaced" in failures[2]
    assert len(web.requests) == 3


@pytest.mark.parametrize("fault", ["drop", "cut", "stall", 503, 429])
def test_passing_faults_are_survived(web, url, fault, monkeypatch):
    if fault == "stall":
        monkeypatch.setenv("FEEDLINE_REMOTE_TIMEOUT", "0.5")
    web.faults.extend([fault] * 2)
    assert fetch((url, 10, 1000)) == ([DATA[10:1010]], {})
    web.faults.extend([fault] * 2)
    assert files.status(url).size == len(DATA)


def test_a_remote_file_reads_and_seeks(url, monkeypatch):
    monkeypatch.setattr(remote, "_LONGEST_REQUEST", 300_000)
    with files.reading(url) as file:
        assert file.read() == DATA
        file.seek(-10, os.SEEK_END)
        assert file.read(99) == DATA[-10:]
    assert files.read_start(url, 7) == DATA[:7]


def test_the_stamp_follows_the_content(url, tmp_path):
    locations = [url, str(tmp_path / "data")]
    before = files.statuses(locations)
    assert files.statuses(locations) == before
    os.utime(tmp_path / "data", (1, 1))
    assert all(a.stamp != b.stamp for a, b in zip(before, files.statuses(locations), strict=True))


def test_wrong_locations_are_named(url, tmp_path):
    with pytest.raises(FileNotFoundError, match="datax: no such file"):
        files.open_file(url + "x")
    with pytest.raises(fl.DataError, match="nowhere://a: fsspec cannot open it"):
        files.status("nowhere://a")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(fl.DataError, match="not a regular file"):
        files.open_file(str(tmp_path / "pipe"))
    assert files.locate("path", f"file://{tmp_path}") == str(tmp_path)


def test_a_list_names_the_same_files_on_a_web_server(web, tmp_path):
    names = ["shot #1.jpg", "shot #2.jpg", "100% cotton.jpg", "caf\u00e9 a+b.jpg"]
    for seed, name in enumerate(names):
        (tmp_path / name).write_bytes(encode(picture(16, 16, seed)))
    (tmp_path / "list.csv").write_text("".join(f"{name},0\n" for name in names), encoding="utf-8")
    local, served = (fl.ImageList(f"{root}/list.csv") for root in (tmp_path, web.url))
    assert row_digests(fl.Loader(served, batch_size=2)) == row_digests(
        fl.Loader(local, batch_size=2)
    )


@pytest.mark.parametrize(
    ("location", "parent"),
    [
        ("/a/b", "/a/"),
        ("https://host/a/b?c=d/e", "https://host/a/"),
        ("https://host", "https://host/"),
        ("s3://bucket", "s3://bucket/"),
    ],
)
def test_the_way_up_never_leads_to_another_server(location, parent):
    assert files.parent(location) == parent
