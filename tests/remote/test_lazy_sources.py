"""Sources that open by counts alone, and find each sample when it is read."""

import gzip
import io
import itertools
import json
import pickle
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline._sources import blocks, first_block_order
from feedline._sources.sharded import finding, shard_files
from support.archives import example, framed, write_tar
from support.images import encode, picture, row_digests
from support.records import MAGIC, image_record, write_rec

SHARDS, ROWS = 5, 20
IMAGES = [encode(picture(8, 8, number), "JPEG") for number in range(SHARDS * ROWS)]
NAMES = [f"{shard:05}.tar" for shard in range(SHARDS)]
WORDS = ["ant", "bee", "cat", "dog", "elk"]


@pytest.fixture(autouse=True)
def small_limits(web, tmp_path, monkeypatch):
    web.protocol = "HTTP/1.1"
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(finding, "_LOADED_WHOLE_IF_REMOTE", 0)
    monkeypatch.setattr(shard_files, "_PROBED", 3)


def members(shard, label=lambda number: b"%d" % (number // 7)):
    """The names are long, so that each member has an extended header before its own."""
    return [
        (f"{'long' * 30}/{number % ROWS}.{extension}", content)
        for number in range(shard * ROWS, (shard + 1) * ROWS)
        for extension, content in (("cls", label(number)), ("jpg", IMAGES[number]))
    ]


def write_shards(folder, **options):
    for shard, name in enumerate(NAMES):
        write_tar(folder / name, members(shard, **options))


def write_counts(folder, kind, counts=(ROWS,) * SHARDS):
    """Writes them as each tool does."""
    if kind == "timm":
        split = {"name": "train", "filenames": NAMES, "shard_lengths": counts}
        (folder / "_info.json").write_text(json.dumps({"splits": {"train": split}}))
    elif kind == "wids":
        listed = [
            {"url": f"gs://old/{name}", "nsamples": n, "filesize": (folder / name).stat().st_size}
            for name, n in zip(NAMES, counts, strict=True)
        ]
        (folder / "shardindex.json").write_text(json.dumps({"shardlist": listed}))
    elif kind == "feedline":
        fl.WebDataset(folder)._write_index(None)
    for name, count in zip(NAMES, counts, strict=True):
        if kind == "img2dataset":
            stats = {"count": count + 3, "successes": count, "failed_to_download": 3}
            (folder / f"{name[:-4]}_stats.json").write_text(json.dumps(stats))
        elif kind == "dali":
            with tarfile.open(folder / name) as tar:
                parts = [f"{m.name[-3:]} {m.offset_data} {m.size} {m.name}" for m in tar]
            lines = [" ".join(parts[at : at + 2]) for at in range(0, 2 * count, 2)]
            (folder / f"{name[:-4]}.idx").write_text("\n".join([f"v1.2 {count}", *lines, ""]))


def opened(web, **options):
    return fl.WebDataset(f"{web.url}/{{00000..00004}}.tar", **options)


def loader(source, shuffle=True, **options):
    return fl.Loader(source, batch_size=16, shuffle=shuffle, **options)


def shards_read(web):
    return {path[1:] for method, path in web.requests if method == "GET" and path.endswith(".tar")}


@pytest.mark.parametrize("kind", ["timm", "wids", "img2dataset", "dali", "feedline"])
def test_counts_give_the_same_batches_without_a_pass(web, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 300_000)
    write_shards(tmp_path)
    write_counts(tmp_path, kind)
    source = opened(web)
    in_order = loader(source, shuffle=False, prefetch=0)
    assert len(source) == SHARDS * ROWS
    assert in_order.peek().label.tolist() == [number // 7 for number in range(16)]

    scanned = opened(web, index=False, cache_dir=False)
    assert row_digests(loader(pickle.loads(pickle.dumps(source)))) == row_digests(loader(scanned))
    assert (source.keys, source.labels.tolist()) == (scanned.keys, scanned.labels.tolist())


@pytest.mark.parametrize("kind", ["timm", "dali", "feedline"])
def test_a_run_starts_from_its_first_shard_and_resumes_with_any_index(
    web, tmp_path, kind, monkeypatch
):
    for module in (blocks, first_block_order):
        monkeypatch.setattr(module, "WINDOW_BYTES", 300_000)
    monkeypatch.setattr("feedline._sources.downloads._LONGEST_PIECE", 1)
    write_shards(tmp_path)
    write_counts(tmp_path, kind)
    source = opened(web)
    lazy = loader(fl.split(source, [0.9, 0.1])[0])
    lazy.state_dict()
    loader(source, shuffle=False).peek()
    assert shards_read(web) == {NAMES[0]}

    whole = loader(fl.split(opened(web, index=False), [0.9, 0.1])[0])
    expected = row_digests(whole)
    for first, second in ((lazy, whole), (whole, lazy)):
        first.set_epoch(0)
        start = row_digests(itertools.islice(first, 2))
        second.load_state_dict(first.state_dict())
        assert start + row_digests(second) == expected
    other = fl.WebDataset([f"{web.url}/{name}" for name in NAMES[:-1]])
    with pytest.raises(fl.DataError, match="another data set"):
        loader(other).load_state_dict(loader(source).state_dict())


def test_a_run_in_the_first_releases_order_goes_on_by_counts(web, tmp_path, monkeypatch):
    for module in (blocks, first_block_order):
        monkeypatch.setattr(module, "WINDOW_BYTES", 300_000)
    monkeypatch.setattr(first_block_order, "PAGE_BYTES", 30_000)
    write_shards(tmp_path)
    write_counts(tmp_path, "timm")
    old, resumed = loader(opened(web, index=False)), loader(opened(web))
    old._host.order.keeps_first_order = True
    batches = iter(old)
    start = row_digests(itertools.islice(batches, 2))
    resumed.load_state_dict(old.state_dict())
    left = row_digests(batches)
    assert row_digests(resumed) == left
    assert start + left != row_digests(loader(opened(web)))


@pytest.mark.parametrize(
    ("kind", "shard", "count"),
    [("timm", 0, 19), ("timm", 3, 19), ("wids", 3, 21), ("img2dataset", 4, 1), ("dali", 2, 19)],
)
def test_false_counts_are_refused_and_never_skipped(web, tmp_path, kind, shard, count):
    write_shards(tmp_path)
    write_counts(tmp_path, kind, [count if at == shard else ROWS for at in range(SHARDS)])
    with pytest.raises(fl.DataError, match=rf"{NAMES[shard]}: .*(json|idx) does not fit it"):
        list(loader(opened(web), on_error="skip", max_skipped=1))


@pytest.mark.parametrize("kind", ["timm", "dali"])
def test_a_shard_that_is_said_to_be_empty_must_be_so(web, tmp_path, kind):
    write_shards(tmp_path)
    write_counts(tmp_path, kind, [ROWS, ROWS, 0, ROWS, ROWS])
    with pytest.raises(fl.DataError, match=rf"{NAMES[2]}: .* it has 20 samples, not 0"):
        opened(web)
    write_tar(tmp_path / NAMES[2], [])
    assert len(row_digests(loader(opened(web)))) == 4 * ROWS


def test_a_stale_index_gives_each_sample_its_own_label_or_an_error(web, tmp_path):
    write_shards(tmp_path)
    write_counts(tmp_path, "feedline")
    size = write_tar(tmp_path / NAMES[2], members(2, lambda number: b"9")).stat().st_size
    assert opened(web)[45][1] == 9
    first, second, *rest = members(2)
    moved = [(first[0], first[1].ljust(600)), (second[0], second[1][:512]), *rest]
    moved[2:4] = [(rest[0][0], rest[0][1].ljust(600)), rest[1]]
    moved[5] = moved[5][0], moved[5][1][:512]
    assert write_tar(tmp_path / NAMES[2], moved).stat().st_size == size
    with pytest.raises(fl.DataError, match=r"does not fit it.*run `feedline index`"):
        opened(web)[41]


def test_words_need_classes_or_an_index(web, tmp_path):
    write_shards(tmp_path, label=lambda number: WORDS[-1 - number // ROWS].encode())
    write_counts(tmp_path, "timm")
    source = opened(web, classes=WORDS)
    assert shards_read(web) == {NAMES[0]}
    assert [source[at][1] for at in (0, 99)] == [4, 0]
    with pytest.raises(fl.DataError, match=r"00004\.tar.*'ant' is not in `classes`"):
        opened(web, classes=WORDS[1:])[99]
    with pytest.warns(UserWarning, match="all shards are read first.*pass classes="):
        assert opened(web).classes == WORDS
    write_counts(tmp_path, "feedline")
    web.requests.clear()
    source = opened(web, cache_dir=False)
    assert (source.classes, shards_read(web)) == (WORDS, set())
    assert source[50][1] == 2


def test_names_beside_the_shards_renumber_labels_as_they_come(web, tmp_path):
    write_shards(tmp_path, label=lambda number: b"%d" % (number // ROWS))
    write_counts(tmp_path, "timm")
    (tmp_path / "classes.txt").write_text("\n".join(WORDS))
    assert opened(web).classes == WORDS
    assert opened(web, classes=WORDS[::-1])[70][1] == 1


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ([("a.jpg", IMAGES[0]), ("a.cls", b"0.5")], "0.5, but those seen at first were int64"),
        ([("a.jpg", IMAGES[0]), ("a.cls", b"1 2")], "seen at first were int64"),
        ([("a.jpg", IMAGES[0]), ("a.cls", b"1"), ("a.txt", b"hi")], "'text' is not as in"),
        ([("a.jpg", IMAGES[0]), ("a.png", IMAGES[0]), ("a.cls", b"1")], "the one sample 'a'"),
    ],
)
def test_what_the_first_shard_does_not_show_is_refused(web, tmp_path, odd, message):
    write_shards(tmp_path)
    write_tar(tmp_path / NAMES[3], [*members(3)[:-2], *odd])
    write_counts(tmp_path, "timm")
    with pytest.raises(fl.DataError, match=message):
        list(loader(opened(web), on_error="skip"))


def test_an_index_knows_the_types_of_all_shards(web, tmp_path):
    write_shards(tmp_path, label=lambda number: b"0.5" if number == 50 else b"1")
    write_counts(tmp_path, "feedline")
    labels = np.concatenate([batch.label for batch in loader(opened(web), shuffle=False)])
    assert (labels.dtype, labels.sum()) == (np.float32, 99.5)


def test_bad_samples_are_named_by_their_keys(web, tmp_path):
    write_shards(tmp_path)
    odd = [("broken.jpg", b"no image"), ("broken.cls", b"1"), ("bare.jpg", IMAGES[0])]
    write_tar(tmp_path / NAMES[3], [*members(3)[:-4], *odd])
    write_counts(tmp_path, "timm")
    skipping = loader(opened(web), on_error="skip", max_skipped=0.1)
    assert len(row_digests(skipping)) == 98
    assert sorted(error.record for error in skipping.errors) == ["bare", "broken"]


def test_compressed_shards_are_read_first_despite_their_counts(web, tmp_path):
    write_shards(tmp_path)
    for name in NAMES:
        (tmp_path / name).write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    write_counts(tmp_path, "timm")
    with pytest.warns(UserWarning, match="read first, since they are compressed"):
        assert opened(web)[99][1] == 14


def test_an_index_can_be_named(tmp_path):
    write_shards(tmp_path)
    expected = row_digests(loader(fl.WebDataset(tmp_path)))
    for kind, index in (("wids", "shardindex.json"), ("dali", "*.idx")):
        write_counts(tmp_path, kind)
        assert row_digests(loader(fl.WebDataset(tmp_path, index=tmp_path / index))) == expected
    with pytest.raises(ValueError, match="1 files, but there are 5 shards"):
        fl.WebDataset(tmp_path, index=tmp_path / "00000.idx")
    with pytest.raises(fl.DataError, match="no index that feedline reads"):
        fl.WebDataset(tmp_path, index=tmp_path / NAMES[0])


def test_tfrecord_with_dalis_index(web, tmp_path):
    def write(odd):
        records = [framed(example(image=IMAGES[n], label=n, size=[8, 8])) for n in range(40)]
        records[30] = odd(records[30])
        starts = itertools.accumulate(map(len, records), initial=0)
        lines = (f"{at} {len(record)}\n" for at, record in zip(starts, records, strict=False))
        (tmp_path / "a.tfrecord").write_bytes(b"".join(records))
        (tmp_path / "a.tfrecord.idx").write_text("".join(lines))
        fields = {"image": "image", "label": "label", "sides": "size"}
        return fl.TFRecord(f"{web.url}/a.tfrecord", fields=fields)

    source = write(lambda record: record[:-9] + b"?" + record[-8:])
    assert web.sent < (tmp_path / "a.tfrecord").stat().st_size / 5
    skipping = loader(source, on_error="skip", max_skipped=0.1)
    for batch in skipping:
        assert np.array_equal(batch.label, batch.indices)
        assert batch.sides.shape == (len(batch.indices), 2)
    assert [error.record for error in skipping.errors] == [30]
    source = write(lambda _: framed(example(image=IMAGES[0], label=0, size=[8])))
    with pytest.raises(fl.DataError, match="record 30: its field 'sides' is not as in the first"):
        list(loader(source))


@pytest.mark.parametrize("faces", [False, True])
def test_recordio_reads_only_a_few_headers(web, tmp_path, faces, monkeypatch):
    monkeypatch.setattr("feedline._sources.records.recordio_lazy._PROBED", 4)
    # The id is the magic number in one record, which is therefore stored in parts.
    ids = {50: int.from_bytes(MAGIC, "little")}
    records = {
        n + 1: image_record([n // 7, 1] if faces else n // 7, image + bytes(3000), ids.get(n, n))
        for n, image in enumerate(IMAGES)
    }
    if faces:
        identities = {101 + n: image_record([1, 8], b"") for n in range(15)}
        records = {0: image_record([101, 116], b""), **records, **identities}
    local = fl.RecordIO(path := write_rec(tmp_path / "a.rec", records))
    source = fl.RecordIO(f"{web.url}/a.rec")
    assert web.sent < path.stat().st_size / 10
    assert row_digests(loader(source)) == row_digests(loader(local))
    assert (source.keys, source.labels.tolist()) == (local.keys, local.labels.tolist())
    loader(source).load_state_dict(loader(local).state_dict())

    lines = path.with_suffix(".idx").read_text().splitlines()
    key, offset = lines[10].split()
    lines[10] = f"{key}\t{int(offset) + 4}"
    path.with_suffix(".idx").write_text("\n".join(lines))
    with pytest.raises(fl.DataError, match=f"record {key}: no image record lies where"):
        list(loader(fl.RecordIO(f"{web.url}/a.rec"), on_error="skip"))


@pytest.mark.parametrize("kind", ["numbers", "words", "sorted"])
def test_parquet_labels_come_with_their_rows_unless_they_are_sorted(
    web, tmp_path, kind, monkeypatch
):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 40_000)
    monkeypatch.setattr("feedline._sources.sharded.parquet_label_sample._MOST_GROUPS", 8)
    numbers = np.random.default_rng(0).integers(0, 5, 6000)
    numbers = np.sort(numbers) if kind == "sorted" else numbers
    stored = [WORDS[n] if kind == "words" else n for n in numbers.tolist()]
    stored[310] = None
    table, file = pa.table({"x": np.arange(6000.0), "label": stored}), io.BytesIO()
    pq.write_table(table, file, row_group_size=200)
    (tmp_path / "a.parquet").write_bytes(file.getvalue())
    source, local = (fl.Parquet(f"{root}/a.parquet", classes=WORDS) for root in (web.url, tmp_path))
    assert (len(web.requests) < 15) == (kind != "sorted")
    batches, expected = (
        fl.Loader(of, batch_size=1000, shuffle=True, on_error="skip") for of in (source, local)
    )
    batches.load_state_dict(expected.state_dict())
    for batch, other in zip(batches, expected, strict=True):
        assert np.array_equal(batch.indices, other.indices)
        assert np.array_equal(batch.label, numbers[batch.indices])
    assert [error.record for error in batches.errors] == [310]
    assert np.array_equal(source.labels, local.labels)
