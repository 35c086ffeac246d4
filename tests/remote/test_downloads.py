"""What is downloaded: by each rank, by ranks that start together, and with a cache on disk."""

import copy
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._runtime import block_cache, remote_cache
from feedline._runtime.stamps import RemoteStamp
from feedline._sources import blocks, downloads, pages
from support.archives import example, framed, write_tar
from support.images import encode, picture

SHARDS, ROWS = 4, 300


def content(number, version=0):
    return np.random.default_rng([number, version]).bytes(2500)


def write(folder, shard, version=0, suffix="tar"):
    numbers = range(shard * ROWS, (shard + 1) * ROWS)
    members = [
        member
        for n in numbers
        for member in ((f"{n}.bin", content(n, version)), (f"{n}.cls", b"%d" % (n // 10 + version)))
    ]
    return write_tar(folder / f"{shard}.{suffix}", members).stat().st_size


@pytest.fixture
def size(web, tmp_path, monkeypatch):
    web.protocol = "HTTP/1.1"
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(remote_cache, "PART_BYTES", 128 << 10)
    return sum(write(tmp_path, shard) for shard in range(SHARDS))


def opened(web, shards="{0..3}"):
    """A source that has nothing of its shards in memory, as on a rank that did not index them."""
    source = fl.WebDataset(f"{web.url}/{shards}.tar", fields={"bin": "bin", "label": "cls"})
    return copy.deepcopy(source)


def rows(loader):
    """Checks each sample, and returns their indices."""
    seen = []
    for batch in loader:
        real = len(batch.indices) - batch.pad
        for index, data, label in zip(batch.indices[:real], batch.bin, batch.label, strict=False):
            number = int(loader.source.keys[index])
            assert data == content(number, int(label) - number // 10)
            seen.append(int(index))
    return seen


@pytest.mark.parametrize("kind", ["whole", "split", "concat", "in order"])
def test_a_rank_downloads_its_share(web, size, kind, monkeypatch):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 2400 << 10)
    source = opened(web)
    if kind == "split":
        source = fl.split(source, [0.8, 0.2])[0]
    elif kind == "concat":
        source = fl.Concat([opened(web, "{0..1}"), opened(web, "{2..3}")])
    options = {"shuffle": kind != "in order", "shard": True, "rank": 3, "world_size": 8}
    web.sent = 0
    assert len(rows(fl.Loader(source, batch_size=30, **options))) == len(source) // 8
    assert web.sent <= size * len(source) / (SHARDS * ROWS) / 8


@pytest.mark.parametrize("kind", ["whole", "split", "concat"])
def test_a_rank_downloads_its_share_of_row_groups(web, tmp_path, kind, monkeypatch):
    """There are hardly more row groups than segments, so most segments begin within one."""
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 64 * 20 * 2600)
    labels = np.random.default_rng(0).integers(0, 10, 1000)
    table = pa.table({"bin": list(map(content, range(1000))), "label": labels})
    for shard in range(2):
        pq.write_table(
            table, tmp_path / f"{shard}.parquet", row_group_size=20, write_statistics=False
        )
    halves = [fl.Parquet(f"{web.url}/{shard}.parquet") for shard in range(2)]
    source = fl.Concat(halves) if kind == "concat" else fl.Parquet(f"{web.url}/{{0..1}}.parquet")
    source = fl.split(source, [0.95, 0.05])[0] if kind == "split" else source
    loader = fl.Loader(source, batch_size=50, shuffle=True, rank=3, world_size=8)
    loader.state_dict()
    web.sent = 0
    assert sum(len(batch.bin) for batch in loader) >= len(source) // 8
    assert web.sent <= 1.25 * len(source) * 2500 / 8


@pytest.mark.parametrize("suffix", ["tar", "tgz"])
def test_what_indexing_downloads_serves_the_first_epoch(web, tmp_path, suffix):
    size = sum(write(tmp_path, shard, suffix=suffix) for shard in range(2))
    source = fl.WebDataset(f"{web.url}/{{0..1}}.{suffix}", fields={"bin": "bin", "label": "cls"})
    assert len(rows(fl.Loader(source, batch_size=200, shuffle=True))) == 2 * ROWS
    assert web.sent == size


@pytest.mark.parametrize("kind", ["no images", "dots in names", "records", "one more field"])
def test_shards_after_the_first_are_scanned_once(web, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(blocks, "memory_limit", lambda: 0)
    monkeypatch.setattr(block_cache, "_held", block_cache._Held())
    for shard in range(3):
        names = ["a.1.jpg", "a.1.cls", "a.2.jpg", "a.2.cls"] if "dots" in kind else ["a.x", "b.x"]
        names += ["a.y", "b.y"] * (kind == "one more field" and shard == 2)
        path = write_tar(tmp_path / f"{shard}.tar", [(name, b"1") for name in names])
        if kind == "records":
            path.write_bytes(framed(example(x=1)) * 2)
    opener = fl.TFRecord if kind == "records" else fl.WebDataset
    source, local = (opener(f"{at}/{{0..2}}.tar", cache_dir=False) for at in (web.url, tmp_path))
    assert (source.keys, list(source.schema)) == (local.keys, list(local.schema))
    assert web.requests.count(("GET", "/1.tar")) == 1 or kind == "one more field"


def test_neighbours_share_requests_and_nothing_stays_in_memory(web, size, monkeypatch):
    monkeypatch.setattr(block_cache, "_held", block_cache._Held())
    monkeypatch.setattr(downloads, "_LONGEST_PIECE", size)
    source = opened(web)
    web.requests.clear()
    loader = fl.Loader(source, batch_size=50, shuffle=True, prefetch=0)
    assert sorted(rows(loader)) == list(range(SHARDS * ROWS))
    assert len(web.requests) == SHARDS
    assert not block_cache._held.size


def test_a_pass_downloads_a_little_ahead_of_its_batches(web, size, monkeypatch):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", size)
    monkeypatch.setattr("feedline._sources.downloads._LONGEST_PIECE", size // 100)
    source = opened(web)
    web.sent = 0
    with fl.Loader(source, batch_size=1, prefetch=1, threads=1) as loader:
        batches = iter(loader)
        next(batches)
        while web.sent < size / 6:
            time.sleep(0.01)
    assert web.sent < size / 3


def test_the_partners_of_a_mosaic_are_not_downloaded_again(web, tmp_path):
    images = [(f"{n}.png", encode(picture(32, 32, n), "PNG")) for n in range(60)]
    size = write_tar(tmp_path / "a.tar", images).stat().st_size
    source = copy.deepcopy(fl.WebDataset(f"{web.url}/a.tar", fields={"image": "png"}))
    web.sent = 0
    assert len(list(fl.Loader(source, T.Mosaic(16), batch_size=6, shuffle=True, prefetch=0))) == 10
    assert web.sent <= size


def test_gzip_shards_are_downloaded_about_once_an_epoch(web, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 64 << 10)
    monkeypatch.setattr(pages, "_SHORTEST_REQUEST", 1 << 10)
    monkeypatch.setattr("feedline._runtime.inflate._INPUT_BYTES", 1 << 10)
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 256 << 10)
    monkeypatch.setattr(block_cache, "_held", block_cache._Held())
    size = sum(write(tmp_path, shard, suffix="tgz") for shard in range(2))
    source = fl.WebDataset(f"{web.url}/{{0..1}}.tgz", fields={"bin": "bin"})
    loader = fl.Loader(copy.deepcopy(source), batch_size=8, shuffle=True, prefetch=0)
    for _ in range(2):
        web.sent = 0
        assert sum(len(batch.bin) for batch in loader) == 2 * ROWS
    assert web.sent < 1.5 * size


def test_sources_that_are_made_together_download_each_shard_once(web, size):
    with ThreadPoolExecutor(4) as pool:
        assert [len(source) for source in pool.map(opened, [web] * 4)] == [SHARDS * ROWS] * 4
    assert web.sent == size


def test_the_cache_on_disk(web, size, tmp_path, monkeypatch):
    def epoch(**options):
        before = web.sent
        seen = rows(fl.Loader(opened(web), batch_size=100, shuffle=True, **options))
        assert len(set(seen)) == SHARDS * ROWS
        return web.sent - before

    kept = tmp_path / "cache" / remote_cache.FOLDER
    epoch()
    assert not kept.exists()
    monkeypatch.setenv("FEEDLINE_REMOTE_CACHE_SIZE", "100M")
    web.sent = 0
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: epoch(seed=seed), range(3)))
    assert web.sent == size
    assert epoch() == 0

    part = next(kept.glob("*/*/1"))
    part.write_bytes(part.with_name("2").read_bytes())
    assert epoch() == remote_cache.PART_BYTES
    assert write(tmp_path, 0, version=1) == epoch()
    assert len(list(kept.glob("*/*"))) == SHARDS
    assert not any(path.stat().st_mode & 0o077 for path in kept.rglob("*"))


def test_version_1_of_the_cache_opens(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/remote-v1", tmp_path / "remote-v1")
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path))
    monkeypatch.setenv("FEEDLINE_REMOTE_CACHE_SIZE", "1M")

    def read(version):
        stamp = RemoteStamp(remote_cache.PART_BYTES + 10, (("etag", version),))
        span = remote_cache.Span("s3://bucket/a.tar", stamp.size - 8, stamp.size - 4, stamp)
        return remote_cache.read_through([span], lambda spans: [bytes(10) for _ in spans])

    assert read("1") == [b"2345"]
    assert read("2") == [bytes(4)]


def test_a_full_cache_keeps_what_it_has(web, size, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_CACHE_SIZE", "1M")
    source = opened(web)
    web.sent = 0
    assert len(rows(fl.Loader(source, batch_size=100))) == SHARDS * ROWS
    kept = sum(path.stat().st_size for path in (tmp_path / "cache").glob("remote-v1/*/*/*"))
    assert 800 << 10 < kept <= 1 << 20
    assert web.sent < size
