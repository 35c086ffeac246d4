"""The unpacked copies of large compressed tables."""

import gzip
import os
import signal
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import feedline as fl
from feedline._runtime import index_cache
from feedline._sources.tables import text_source, unpacked
from support.tables import write

ROWS = list(range(1000, 1300))
TEXT = "".join(f"{row},1\n" for row in ROWS).encode()
KILLED = """
import os, pathlib, signal, sys
from feedline._sources.tables.unpacked import Copies

def pieces():
    yield bytes(100_000)
    os.kill(os.getpid(), signal.SIGKILL)

temporary = Copies(None)
temporary.add("other", 1, [bytes(100_000)])
Copies(pathlib.Path(sys.argv[1])).add("other", 1, pieces())
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(text_source, "MEMORY_LIMIT", 100)
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/unpacked-v1"


@pytest.fixture
def path(tmp_path):
    return write(tmp_path, gzip.compress(TEXT), "table.csv.gz")


def rows(source):
    return source.labels.tolist()


def test_jobs_share_one_private_copy(cache, path):
    with ThreadPoolExecutor(4) as pool:
        sources = list(pool.map(lambda _: fl.CSV(path, 0), range(4)))
    assert [rows(source) for source in sources] == [ROWS] * 4
    assert len(list(cache.glob("*/*"))) == 1
    assert not any(stat.S_IMODE(one.stat().st_mode) & 0o077 for one in [cache, *cache.rglob("*")])


@pytest.mark.parametrize("damaged", [TEXT[:700], TEXT.replace(b"1200", b"9999"), TEXT * 2])
def test_a_damaged_copy_is_made_again(cache, path, damaged):
    for _ in range(2):
        fl.CSV(path, 0)
    (copy,) = cache.glob("*/*")
    copy.write_bytes(damaged)
    assert rows(fl.CSV(path, 0)) == ROWS


def test_a_copy_stays_while_a_job_reads_it(cache, path):
    first = fl.CSV(path, 0)
    os.utime(path, (0, 0))
    assert rows(fl.CSV(path, 0)) == ROWS
    unpacked.clear(cache)
    assert rows(first) == ROWS
    assert len(list(cache.glob("*/*"))) == 1
    del first
    unpacked.clear(cache)
    assert not cache.exists()


def test_a_killed_job_leaves_nothing_behind(cache, path, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    job = subprocess.run([sys.executable, "-c", KILLED, cache.parent], check=False)
    assert job.returncode == -signal.SIGKILL
    for folder, cache_dir, left in ((cache, None, len(TEXT)), (scratch, False, 0)):
        assert max(one.stat().st_size for one in folder.iterdir()) == 100_000
        assert rows(fl.CSV(path, 0, cache_dir=cache_dir)) == ROWS
        assert sum(one.stat().st_size for one in folder.rglob("*") if one.is_file()) == left
