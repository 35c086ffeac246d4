"""Sources on a real S3 server, behind a gateway that drops connections. Both are on loopback."""

import copy
import gzip
import itertools
import json
import os
import subprocess
import sys

import boto3
import fsspec
import numpy as np
import pytest
from moto.server import ThreadedMotoServer

import feedline as fl
from feedline._runtime import files, index_cache, remote
from feedline._sources import blocks, pages
from support.archives import image_files, labelled, write_parquet, write_tar, write_tfrecord
from support.images import row_digests, write_folder
from support.records import MAGIC, image_record, write_rec
from support.servers import Gateway

# The server and its clients are other people's code.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")

IMAGES = image_files(24)
SOURCES = {
    "folder": (fl.ImageFolder, "images"),
    "list": (fl.ImageList, "list.txt"),
    "tar": (fl.WebDataset, "shards/{0..1}.tar"),
    "tgz": (fl.WebDataset, "shards/*.tgz"),
    "tfrecord": (fl.TFRecord, "shards"),
    "recordio": (fl.RecordIO, "shards"),
    "parquet": (fl.Parquet, "shards"),
}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    root = tmp_path_factory.mktemp("bucket")
    images = sorted(write_folder(root / "images", 9, ("a", "a b/deep", "é")).rglob("*.*"))
    lines = [f"{path.relative_to(root)} {i}\n" for i, path in enumerate(images)]
    (root / "list.txt").write_text("".join(lines))
    (root / "shards").mkdir()
    for shard, first in enumerate((0, 12)):
        path, part = root / "shards" / str(shard), IMAGES[first:][:12]
        write_tar(path.with_suffix(".tar"), labelled(part, first))
        write_tar(path.with_suffix(".tgz"), labelled(part, first))
        write_tfrecord(path.with_suffix(".tfrecord"), part, first)
        # The id is the magic number in one record, which is therefore stored in parts.
        ids = [int.from_bytes(MAGIC, "little"), *range(1, 12)]
        records = {i: image_record(i % 5, part[i], ids[i]) for i in range(12)}
        write_rec(path.with_suffix(".rec"), records, index=shard == 0)
        write_parquet(path.with_suffix(".parquet"), part, first)
    return root


@pytest.fixture(scope="module")
def store(local):
    """The bucket `data` holds the files of `local`."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("no_proxy", "127.0.0.1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "dummy")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        server.start()
        try:
            port = server.get_host_and_port()[1]
            client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}")
            client.create_bucket(Bucket="data")
            client.put_object(Bucket="data", Key="images/a/", Body=b"")  # a folder marker
            for path in local.rglob("*.*"):
                key = str(path.relative_to(local))
                client.put_object(Bucket="data", Key=key, Body=path.read_bytes())
            with Gateway(upstream=port).running() as gateway:
                # Without the client's own retries, so that feedline's are what is tested.
                once = {"retries": {"total_max_attempts": 1}}
                options = {"endpoint_url": gateway.url, "config_kwargs": once}
                patch.setitem(fsspec.config.conf, "s3", options)
                patch.setattr("s3fs.S3FileSystem.retries", 1)
                gateway.client = client
                yield gateway
        finally:
            server.stop()


@pytest.fixture(autouse=True)
def fresh_gateway(store):
    store.faults.clear()
    store.requests.clear()
    store.sent = 0


def digests(source, **options):
    return row_digests(fl.Loader(source, [fl.transforms.Resize((8, 8))], batch_size=5, **options))


@pytest.mark.parametrize("name", SOURCES)
def test_the_same_batches_as_from_disk_despite_faults(store, local, name):
    kind, path = SOURCES[name]
    expected = kind(local / path)
    store.faults.extend(["drop", None, "cut", None, 503, None, None, "drop"])
    source = kind(f"s3://data/{path}")
    store.faults.extend(["cut", "drop"])
    assert digests(source, shuffle=True) == digests(expected, shuffle=True)
    assert not store.faults
    assert getattr(source, "classes", None) == getattr(expected, "classes", None)
    assert np.array_equal(source.sizes, expected.sizes)


def test_tables_and_detection_from_content(store, tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, 2], [3, 4]]))
    contents = {
        "CSV": b"1,2\n3,4\n",
        "LibSVM": gzip.compress(b"0 1:1 2:2\n0 1:3 2:4\n"),
        "MNIST": bytes([0, 0, 8, 2, 0, 0, 0, 2, 0, 0, 0, 2, 1, 2, 3, 4]),
        "TensorDataset": (tmp_path / "a.npy").read_bytes(),
    }
    for kind, content in contents.items():
        store.client.put_object(Bucket="data", Key=f"tables/{kind}", Body=content)
        store.faults.extend(["drop", None, None, "cut"])
        source = fl.open(f"s3://data/tables/{kind}", **{"dense": True} if kind == "LibSVM" else {})
        assert type(source).__name__ == kind
        assert next(iter(fl.Loader(source, batch_size=2)))[0].tolist() == [[1, 2], [3, 4]]
    assert isinstance(fl.open("s3://data/images"), fl.ImageFolder)
    assert isinstance(fl.open("s3://data/shards/0.tgz"), fl.WebDataset)


def test_shuffled_shards_are_downloaded_once_an_epoch(store, local, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 8000)
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 32_000)
    source = copy.deepcopy(fl.WebDataset(["s3://data/shards/*.tar"] * 4))
    store.sent = 0
    # One batch at a time: in a cache this small, the order in which threads come would count.
    rows = digests(source, shuffle=True, prefetch=0)
    assert sorted(rows) == sorted(digests(fl.WebDataset([local / "shards/*.tar"] * 4)))
    assert store.sent <= 1.25 * 4 * sum(path.stat().st_size for path in local.glob("shards/*.tar"))


RANK = """
import json, sys, fsspec, feedline as fl
fsspec.config.conf["s3"] = json.loads(sys.argv[2])
source = fl.WebDataset(sys.argv[1], fields={"text": "txt", "label": "cls"})
loader = fl.Loader(source, batch_size=5, shuffle=True, rank=1, world_size=2)
for batch in loader:
    print(json.dumps([[*zip(batch.text, batch.label.tolist())], loader.state_dict()]), flush=True)
    sys.stdin.readline()
"""


@pytest.mark.parametrize("server", ["s3", "http"])
def test_a_killed_rank_cut_connections_and_a_replaced_object(store, web, tmp_path, server):
    def put(shard, version):
        numbers = range(20 * shard, 20 * shard + 20)
        samples = [(f"{n}.{of}", b"%d" % (n + version)) for n in numbers for of in ("txt", "cls")]
        body = write_tar(tmp_path / f"{shard}.tar", samples).read_bytes()
        store.client.put_object(Bucket="data", Key=f"run/{shard}.tar", Body=body)

    def loader(**options):
        source = fl.WebDataset(url, fields={"text": "txt", "label": "cls"})
        return fl.Loader(copy.deepcopy(source), batch_size=5, shuffle=True, **options)

    def rows(batches):
        return [
            (text, int(label))
            for batch in batches
            for text, label in [*zip(batch.text, batch.label, strict=True)][: 5 - batch.pad]
        ]

    gateway, root = (store, "s3://data/run") if server == "s3" else (web, web.url)
    url = f"{root}/{{0..2}}.tar"
    for shard in range(3):
        put(shard, 0)
    survivor, seen = loader(rank=0, world_size=2), []
    command = [sys.executable, "-c", RANK, url, json.dumps(fsspec.config.conf["s3"])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rank:
        try:
            for _ in range(2):
                delivered, state = json.loads(rank.stdout.readline())
                seen += map(tuple, delivered)
                os.write(rank.stdin.fileno(), b"\n")
        finally:
            rank.kill()
    gateway.faults.extend(["cut", "drop", None, 503])
    seen += rows(itertools.islice(survivor, 2))
    resumed, stale = loader(), loader(on_error="skip", max_skipped=1)
    for each in (resumed, stale):
        each.load_state_dict(state)
    gateway.faults.extend(["cut", None, "drop", "cut"])
    left = rows(resumed)
    assert sorted(seen + left, key=lambda row: row[1]) == [(str(n), n) for n in range(60)]

    put(1, 100)
    kept = [row for row in left if row[1] // 20 != 1]
    assert rows(stale) == kept
    assert len(stale.errors) == len(left) - len(kept)


def test_the_index_follows_the_object(store, local, tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    for shard in (0, 1):
        body = (local / f"shards/{shard}.tar").read_bytes()
        store.client.put_object(Bucket="data", Key="changing.tar", Body=body)
        for _ in range(2):
            store.requests.clear()
            source = fl.WebDataset("s3://data/changing.tar", cache_dir=tmp_path)
            assert source.keys[0] == f"{12 * shard:04}"
        assert [method for method, path in store.requests if path.endswith("changing.tar")] == [
            "HEAD"
        ]


def test_a_replaced_object_is_noticed_without_another_request(store):
    store.client.put_object(Bucket="data", Key="replaced", Body=b"old")
    stamp = files.status("s3://data/replaced").stamp
    store.requests.clear()
    with files.reading("s3://data/replaced", stamp=stamp) as file:
        assert file.read() == b"old"
    store.client.put_object(Bucket="data", Key="replaced", Body=b"new")
    with (
        pytest.raises(fl.DataError, match=r"s3://data/replaced: .*has changed"),
        files.reading("s3://data/replaced", stamp=stamp) as file,
    ):
        file.read()
    assert [method for method, _ in store.requests] == ["GET", "GET"]


def test_subfolders_are_listed_without_a_walk(store):
    assert files.folders_in("s3://data/images") == ["a", "a b", "é"]
    assert len(store.requests) == 1
    assert files.folders_in("s3://data/images/a/") == []


def test_a_missing_object_is_a_bad_sample(local):
    urls = [f"s3://data/images/a/{name}.jpg" for name in ["gone", *["000"] * 29]]
    loader = fl.Loader(fl.ImageList(urls), batch_size=10, on_error="skip")
    assert sum(10 - batch.pad for batch in loader) == 29
    assert [error.path for error in loader.errors] == urls[:1]
    with pytest.raises(FileNotFoundError, match=r"s3://data/gone\.tar: no such file"):
        fl.WebDataset("s3://data/gone.tar")
    with pytest.raises(FileNotFoundError, match="s3://data/gone: no such file"):
        fl.ImageFolder("s3://data/gone")


@pytest.mark.parametrize("name", SOURCES)
def test_an_outage_is_never_skipped(store, name, monkeypatch):
    kind, path = SOURCES[name]
    source = kind(f"s3://data/{path}")
    monkeypatch.setattr(remote, "OUTAGE_SECONDS", 0.05)
    store.faults.extend(itertools.repeat(503, 10_000))
    with (
        fl.Loader(source, batch_size=2, ragged=True, on_error="skip") as loader,
        pytest.raises(fl.DataError, match=r"s3://data/.*cannot be fetched: .*still after"),
    ):
        next(iter(loader))
    assert not loader.errors
    store.faults.clear()
    assert len(digests(source)) == len(source)
