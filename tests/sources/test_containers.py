"""What WebDataset, TFRecord and Parquet have in common."""

import gc
import gzip
import itertools
import pickle
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

import feedline as fl
from feedline._runtime import index_cache, inflate
from feedline._sources import blocks, first_block_order, pages
from feedline._sources.patterns import expand
from feedline._sources.records import recordio_index
from feedline._sources.sharded.parquet_index import ParquetFiles
from feedline._sources.sharded.tar_scanner import TarScanner
from feedline._sources.sharded.tfrecord_scanner import TFRecordScanner
from support.archives import (
    example,
    framed,
    image_files,
    labelled,
    write_parquet,
    write_tar,
    write_tfrecord,
)
from support.images import reference, row_digests
from support.processes import run_python
from support.records import image_record, write_rec

IMAGES = image_files(60)


def write_gzip_tfrecord(path, images, first):
    path.write_bytes(gzip.compress(write_tfrecord(path, images, first).read_bytes()))


def write_labelled_tar(path, images, first):
    write_tar(path, labelled(images, first))


def write_scattered_tar(path, images, first):
    write_tar(path, sorted(labelled(images, first), key=lambda member: member[0][::-1]))


KINDS = {
    "tar": (fl.WebDataset, write_labelled_tar),
    "tgz": (fl.WebDataset, write_labelled_tar),
    "tfrecord": (fl.TFRecord, write_tfrecord),
    "tfrecord.gz": (fl.TFRecord, write_gzip_tfrecord),
    "parquet": (fl.Parquet, write_parquet),
}


@pytest.fixture(params=KINDS)
def make(request, tmp_path):
    kind, write = KINDS[request.param]
    for shard in range(3):
        write(tmp_path / f"{shard:02}.{request.param}", IMAGES[20 * shard :][:20], 20 * shard)
    return lambda **options: kind(tmp_path / f"{{00..02}}.{request.param}", **options)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 5000)
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 24_000)
    monkeypatch.setattr(first_block_order, "WINDOW_BYTES", 24_000)


def test_a_shuffled_epoch_is_exact(make, small_blocks):
    loader = fl.Loader(make(), batch_size=7, shuffle=True, layout="NHWC")
    orders = []
    for _ in range(2):
        orders.append([])
        for batch in loader:
            orders[-1] += batch.indices.tolist()
            assert np.array_equal(batch.image, [reference(IMAGES[i]) for i in batch.indices])
            assert np.array_equal(batch.label, batch.indices % 5)
        assert sorted(orders[-1]) == list(range(60)) != orders[-1]
    assert orders[0] != orders[1]


def test_ranks_resume_and_pickling(make, small_blocks):
    def loader(source, **options):
        return fl.Loader(source, shuffle=True, seed=3, **{"batch_size": 6} | options)

    source = make()
    expected = row_digests(loader(source))
    copy = pickle.loads(pickle.dumps(source))
    for rank in range(3):
        assert row_digests(loader(copy, rank=rank, world_size=3)) == expected[rank::3]
    first, second = loader(source), loader(make(), batch_size=4)
    start = row_digests(itertools.islice(first, 3))
    second.load_state_dict(first.state_dict())
    assert start + row_digests(second) == expected


def test_the_index_is_kept_until_the_file_changes(make, tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    cache = tmp_path / "cache"
    first = make(cache_dir=cache)
    kinds = {fl.WebDataset: TarScanner, fl.TFRecord: TFRecordScanner}
    scanner, name = (
        (kinds[type(first)], "scan") if type(first) in kinds else (ParquetFiles, "_scan")
    )
    scanned, scan = [], getattr(scanner, name)
    monkeypatch.setattr(scanner, name, lambda *args: scanned.append(args[-1]) or scan(*args))
    second = make(cache_dir=cache)
    assert not scanned and second.keys == first.keys
    assert np.array_equal(second[41][0], reference(IMAGES[41]))
    changed, other = (next(tmp_path.glob(f"{shard}.*")) for shard in ("00", "01"))
    changed.write_bytes(other.read_bytes())
    assert np.array_equal(make(cache_dir=cache)[0][0], reference(IMAGES[20]))
    assert scanned == [str(changed)]


@pytest.mark.parametrize("change", ["cut", "removed"])
def test_a_file_that_changes_later_is_named(make, tmp_path, change):
    source, last = make(), next(tmp_path.glob("02.*"))
    last.write_bytes(last.read_bytes()[:2000]) if change == "cut" else last.unlink()
    with pytest.raises(fl.DataError, match=last.name):
        source[59]


def test_members_far_from_their_samples(tmp_path, small_blocks):
    write_scattered_tar(tmp_path / "a.tgz", IMAGES, 0)
    source = fl.WebDataset(tmp_path / "a.tgz", fields={"image": "jpg", "number": "cls"})
    for batch in fl.Loader(source, batch_size=9, shuffle=True, layout="NHWC"):
        numbers = np.array([int(source.keys[i]) for i in batch.indices])
        assert np.array_equal(batch.image, [reference(IMAGES[n]) for n in numbers])
        assert np.array_equal(batch.number, numbers % 5)


@pytest.mark.parametrize("count", [400, 4000])
def test_gzip_takes_bounded_memory_and_work(tmp_path, monkeypatch, count):
    monkeypatch.setattr(pages, "PAGE_BYTES", 128 << 10)
    monkeypatch.setattr(pages, "_MOST_BOOKMARKS", 16)
    monkeypatch.setattr(pages, "_MOST_MILESTONES", 8)
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 512 << 10)
    for shard in range(4):
        write_tar(tmp_path / f"{shard}.tgz", [(f"{i}.bin", bytes(7680)) for i in range(count // 4)])
    source = fl.WebDataset(tmp_path)
    unpacked, read = [], inflate.Inflater.read
    monkeypatch.setattr(inflate.Inflater, "read", lambda s, n: unpacked.append(n) or read(s, n))
    tracemalloc.start()
    try:
        assert sum(len(b.bin) for b in fl.Loader(source, batch_size=8, shuffle=True)) == count
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()
    assert sum(unpacked) < 2.5 * count * 8192


def test_segments_in_long_gzip_shards_keep_their_places(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 4 << 10)
    monkeypatch.setattr(pages, "_MOST_BOOKMARKS", 64)
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 32 << 10)
    for shard in range(7):
        write_tar(tmp_path / f"{shard}.tgz", [(f"{i}.bin", bytes(512)) for i in range(600)])
    source = fl.WebDataset(tmp_path)
    unpacked, read = [], inflate.Inflater.read
    monkeypatch.setattr(inflate.Inflater, "read", lambda s, n: unpacked.append(n) or read(s, n))
    assert sum(len(b.bin) for b in fl.Loader(source, batch_size=16, shuffle=True)) == 4200
    assert sum(unpacked) < 2.5 * 4200 * 1024


@pytest.mark.parametrize("suffix", KINDS)
def test_more_shards_than_descriptors(tmp_path, suffix):
    kind, write = KINDS[suffix]
    write(first := tmp_path / f"0.{suffix}", IMAGES[:1], 1)
    for shard in range(1, 600):
        (tmp_path / f"{shard}.{suffix}").hardlink_to(first)
    result = run_python(
        """
        import resource, sys
        import feedline as fl
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        source = getattr(fl, sys.argv[1])(sys.argv[2])
        print(sum(labels.sum() for _, labels in fl.Loader(source, batch_size=500, shuffle=True)))
        """,
        kind.__name__,
        tmp_path,
    )
    assert result.stdout == "600\n", result.stderr


@pytest.mark.parametrize("suffix", ["tar", "tfrecord", "parquet"])
def test_no_object_is_kept_for_each_sample(tmp_path, suffix):
    kind, write = KINDS[suffix]
    write(path := tmp_path / f"a.{suffix}", IMAGES[:1] * 500, 1000)

    def objects_with(shards):
        loader = fl.Loader(kind([path] * shards), batch_size=2, shuffle=True)
        loader.state_dict()
        gc.collect()
        return sys.getallocatedblocks()

    objects_with(2)  # imports
    assert objects_with(10) - objects_with(2) < 1000


def test_patterns(tmp_path):
    assert expand("/a-{08..10}.tar") == ["/a-08.tar", "/a-09.tar", "/a-10.tar"]
    assert expand("s3://{a,b}/{10..9}") == ["s3://a/10", "s3://a/9", "s3://b/10", "s3://b/9"]
    assert expand("https://host/a?b=*") == ["https://host/a?b=*"]
    for name in ("b/2.tar", "b/1.tar", "b/.0.tar", "b/c/3.tar", "{1,2}.tar"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def matches(pattern):
        return [name.removeprefix(f"{tmp_path}/") for name in expand(f"{tmp_path}/{pattern}")]

    assert matches("*/?.tar") == ["b/1.tar", "b/2.tar"]
    assert matches("b/**/*.tar") == ["b/1.tar", "b/2.tar", "b/c/3.tar"]
    assert matches("{1,2}.tar") == ["{1,2}.tar"]
    with pytest.raises(FileNotFoundError, match="no file matches"):
        matches("*.tgz")
    with pytest.raises(FileNotFoundError, match=r"b/3\.tar"):
        fl.WebDataset(tmp_path / "b/{1..3}.tar")


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("{extra,part-{0..2}}", "extra part-0 part-1 part-2"),
        ("{a,b{c,d{0..1}}}x", "ax bcx bd0x bd1x"),
        ("{0..4..2}{a..b}", "0a 0b 2a 2b 4a 4b"),
        ("{a}{", "{a}{"),
    ],
)
def test_braces_expand_as_in_bash(pattern, names):
    assert expand(f"/{pattern}") == [f"/{name}" for name in names.split()]


def test_the_limit_on_braces_counts_names():
    assert len(expand("s3://b/{a-{0..1999},b-{0..1999}}")) == 4000
    for huge in ("{0..99999999999999}", "{0..1999}/{0..1999}", "{x," + "{a,b}" * 60 + "}"):
        with pytest.raises(fl.DataError, match="more than 1,000,000 files"):
            expand(f"/{huge}")


def test_a_state_is_refused_where_the_order_differs(tmp_path, small_blocks):
    paths = [write_tar(tmp_path / name, labelled(IMAGES)) for name in ("a.tar", "a.tgz")]
    plain, packed = (fl.Loader(fl.WebDataset(path), batch_size=4, shuffle=True) for path in paths)
    with pytest.raises(ValueError, match="data"):
        packed.load_state_dict(plain.state_dict())


def test_the_layout_of_kept_indexes(tmp_path):
    """A change here needs a new version in the scanner's `name`."""

    def stored(source, path):
        with path.open("rb") as file:
            index = source._scanner.scan(file, path.stat().st_size, str(path))
        # An index without these is made again where they are needed.
        assert (index.pop("checksums").shape, index.pop("ends").shape) == ((1, 1), (1,))
        texts = {name: of.tobytes() for name, of in index.items() if of.dtype == np.uint8}
        arrays = {name: of.tolist() for name, of in index.items() if name not in texts}
        return source._scanner.name, texts, arrays

    path = write_tar(tmp_path / "a.tar", [("a.cls", b"12")])
    assert stored(fl.WebDataset(path, fields={"label": "id;cls"}), path) == (
        "webdataset-2",
        {"keys": b'["a"]', "labels": b"[12]", "damage": b"[]", "names": b'["cls"]'}
        | {"layouts": b'[["a", ["cls"]]]'},
        {"entries": [[[2, 512, 2, 2]]], "starts": [0], "size": 10240, "compressed": False}
        | {"pictured": [False]},
    )
    path.write_bytes(framed(example(y=12)))
    assert stored(fl.TFRecord(path, fields={"label": "y"}), path) == (
        "tfrecord-2",
        {"keys": b"[0]", "labels": b"[12]", "damage": b"[]", "names": b'["y"]'}
        | {"first_names": b'["y"]', "feature_lists": b"[]"},
        {"entries": [[[3, 23, 2, 1]]], "starts": [0], "size": 29, "compressed": False},
    )


def test_the_table_of_records_is_kept_until_a_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    path = write_rec(tmp_path / "a.rec", {i: image_record(i, IMAGES[i]) for i in range(3)})
    fl.RecordIO(path)
    with monkeypatch.context() as patch:
        patch.delattr(recordio_index, "_Scanner")
        assert np.array_equal(fl.RecordIO(path)[2][0], reference(IMAGES[2]))
    path.with_suffix(".idx").write_text("0\t0\n")
    assert len(fl.RecordIO(path)) == 1
    write_rec(path, {0: image_record(7, IMAGES[0])}, index=False)
    assert fl.RecordIO(path).labels.tolist() == [7]


@pytest.mark.parametrize("suffix", ["tar", "tgz"])
def test_shards_in_a_zip_archive(tmp_path, suffix):
    shard = write_tar(tmp_path / f"a.{suffix}", labelled(IMAGES[:6]))
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.write(shard, shard.name)
    packed, plain = (fl.WebDataset(at) for at in (tmp_path / "set.zip" / shard.name, shard))
    assert row_digests(fl.Loader(packed, batch_size=4)) == row_digests(
        fl.Loader(plain, batch_size=4)
    )
