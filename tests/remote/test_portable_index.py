"""`feedline index`, and the sources that open through its file."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline._sources import blocks
from feedline._sources.sharded import finding, shard_files
from support.archives import image_files, labelled, write_tar, write_tfrecord
from support.command import run_command
from support.images import reference, row_digests, write_folder

IMAGES = image_files(24)
FIXTURE = Path(__file__).parents[1] / "fixtures/portable-index-v1"


def write(folder, suffix, shift=0):
    folder.mkdir(exist_ok=True)
    for shard in range(3):
        path, part, first = folder / f"{shard}.{suffix}", IMAGES[8 * shard :][:8], 8 * shard
        if suffix == "tfrecord":
            write_tfrecord(path, part, first + shift)
        else:
            members = labelled(part, first)
            shifted = {n: b"%d" % ((int(of) + shift) % 5) for n, of in members if n.endswith("cls")}
            write_tar(path, [(name, shifted.get(name, data)) for name, data in members])


def loader(source, **options):
    return fl.Loader(source, batch_size=5, shuffle=True, **options)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(finding, "_ASKED", 1)


@pytest.fixture(params=["tar", "tgz", "tfrecord"])
def indexed(request, tmp_path, capsys):
    write(tmp_path / "set", suffix := request.param)
    assert run_command(capsys, "index", tmp_path / "set", "--json").json["samples"] == 24
    return (fl.TFRecord if suffix == "tfrecord" else fl.WebDataset), suffix


def test_shards_open_unread_in_the_same_order(web, tmp_path, indexed, monkeypatch):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 30_000)
    kind, suffix = indexed
    for root in (f"{web.url}/set", tmp_path / "set"):
        paths = f"{root}/{{0..2}}.{suffix}"
        scanned = loader(kind(paths, index=False, cache_dir=False))
        web.requests.clear()
        with monkeypatch.context() as patch:
            patch.setattr(shard_files, "cached_index", None)
            source, part = kind(paths), kind(f"{root}/1.{suffix}")
        assert not any(method == "GET" and suffix in path for method, path in web.requests)
        assert part.keys == source.keys[8:16]
        assert loader(source).state_dict() == scanned.state_dict()
        assert row_digests(loader(source)) == row_digests(scanned)


@pytest.mark.parametrize("indexed", ["tar", "tfrecord"], indirect=True)
def test_a_stale_index_never_gives_a_wrong_label(web, tmp_path, indexed):
    kind, suffix = indexed
    write(tmp_path / "set", suffix, shift=1)
    os.utime(index := tmp_path / "set/feedline.index", (1, 1))
    assert kind(tmp_path / "set").labels.tolist() == [(n + 1) % 5 for n in range(24)]
    os.utime(index)
    for root in (f"{web.url}/set", tmp_path / "set"):
        with pytest.raises(
            fl.DataError, match="changed since it was indexed; run `feedline index`"
        ):
            next(iter(loader(kind(f"{root}/{{0..2}}.{suffix}"))))


@pytest.mark.parametrize("indexed", ["tar"], indirect=True)
def test_a_shard_is_read_in_the_version_first_seen(web, tmp_path, indexed):
    source = fl.WebDataset(f"{web.url}/set/{{0..2}}.tar")
    assert source[23][1] == 23 % 5
    os.utime(tmp_path / "set/2.tar", (1, 1))
    with pytest.raises(fl.DataError, match="has changed since the source was made"):
        source[23]


@pytest.mark.parametrize("indexed", ["tar"], indirect=True)
def test_other_fields_and_other_shards(web, tmp_path, indexed, monkeypatch):
    paths = f"{web.url}/set/{{0..2}}.tar"
    fields = {"label": "id;cls", "image": "png;jpg"}
    expected = row_digests(loader(fl.WebDataset(paths, fields=fields, index=False)))
    with monkeypatch.context() as patch:
        patch.setattr(shard_files, "cached_index", None)
        assert row_digests(loader(fl.WebDataset(paths, fields=fields))) == expected
        (image,) = fl.WebDataset(paths, fields={"image": "jpg"})[23]
        assert np.array_equal(image, reference(IMAGES[23]))
    with pytest.warns(UserWarning, match="does not fit 3 of the shards"):
        assert fl.WebDataset(paths, fields={"image": "jpg", "n": "cls"})[7][1] == 2
    write_tar(tmp_path / "set/0.tar", labelled(IMAGES))
    with pytest.warns(UserWarning, match="does not fit 1 of the shards"):
        assert len(fl.WebDataset(paths)) == 40


def test_an_index_elsewhere_for_remote_shards_in_folders(web, tmp_path, capsys, monkeypatch):
    write(tmp_path / "a", "tar")
    write(tmp_path / "b", "tar", shift=2)
    paths, index = f"{web.url}/{{a,b}}/{{0..2}}.tar", tmp_path / "my.index"
    assert "--output" in run_command(capsys, "index", paths).err
    assert (
        "only a file named"
        in run_command(capsys, "index", paths, "--output", tmp_path / "a/0.tar").err
    )
    assert run_command(capsys, "index", paths, "--output", index).code == 0
    monkeypatch.setattr(shard_files, "cached_index", None)
    assert fl.WebDataset(f"{web.url}/b/0.tar", index=index).labels.tolist()[:3] == [2, 3, 4]


def test_pack_writes_one(tmp_path, capsys, monkeypatch):
    write_folder(tmp_path / "images", 6)
    assert run_command(capsys, "pack", tmp_path / "images", tmp_path / "out").code == 0
    monkeypatch.setattr(shard_files, "cached_index", None)
    assert len(fl.open(tmp_path / "out")) == 6


def test_version_1_opens_and_others_are_refused(tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURE, tmp_path / "set")
    os.utime(index := folder / "feedline.index")
    with monkeypatch.context() as patch:
        patch.setattr(shard_files, "cached_index", None)
        assert list(fl.WebDataset(folder)) == [(3, "one"), (4, "two")]
    with pytest.raises(fl.DataError, match="index of webdataset-2 files"):
        fl.TFRecord(folder / "0.tgz", index=index)
    stored = index.read_bytes()
    index.write_bytes(stored[:-1])
    with pytest.raises(fl.DataError, match="damaged"):
        fl.WebDataset(folder, index=index)
    index.write_bytes(stored[:16] + b"\2" + stored[17:])
    with pytest.raises(fl.DataError, match="format version 2"):
        fl.WebDataset(folder, index=index)
    index.write_bytes(b"PK")
    with pytest.warns(UserWarning, match="damaged.*read instead"):
        assert len(fl.WebDataset(folder)) == 2
