"""What CSV and LibSVM share: random access, limits, unpacking and the cache."""

import gc
import gzip
import pickle
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline._runtime import index_cache
from feedline._sources.tables import row_table, scan, text_source
from support.tables import whole, write

LINES = {fl.CSV: "{0},{0}\n", fl.LibSVM: "{0} 1:{0}\n"}


def numbered(kind, rows):
    return "".join(map(LINES[kind].format, rows))


def opened(kind, path, **options):
    return fl.CSV(path, 0, **options) if kind is fl.CSV else fl.LibSVM(path, dense=True, **options)


@pytest.fixture(params=LINES)
def kind(request):
    return request.param


@pytest.mark.parametrize("most_entries", [1 << 22, 300, 5])
def test_shuffle_ranks_and_resume(tmp_path, monkeypatch, kind, most_entries):
    monkeypatch.setattr(row_table, "MOST_ENTRIES", most_entries)
    monkeypatch.setattr(scan, "CHUNK", 1000)
    first = write(tmp_path, numbered(kind, range(1501)), "first")
    second = write(tmp_path, gzip.compress(numbered(kind, range(1501, 2000)).encode()), "second")
    source = pickle.loads(pickle.dumps(opened(kind, [first, second])))
    assert len(source._table._entries) <= 2 * most_entries + 2
    assert source.labels.tolist() == list(range(2000))
    assert (source._error(1234, "").line, source._error(1777, "").line) == (1235, 277)

    options = {"batch_size": 50, "shuffle": True, "world_size": 2}
    batches = [batch for rank in (0, 1) for batch in fl.Loader(source, rank=rank, **options)]
    assert all(data[:, 0].tolist() == label.tolist() for data, label in batches)
    assert all(batch.label.tolist() == batch.indices.tolist() for batch in batches)
    assert sorted(np.concatenate([batch.label for batch in batches])) == list(range(2000))

    loader, resumed = (fl.Loader(source, rank=0, **options) for _ in range(2))
    running = iter(loader)
    next(running)
    resumed.load_state_dict(loader.state_dict())
    assert next(iter(resumed)).label.tolist() == batches[1].label.tolist()


@given(
    gaps=st.lists(
        st.sampled_from(["\n", "\r", "\r\n", "\n\n", "\r\n,\r\n"]), min_size=3, max_size=30
    ),
    note=st.sampled_from(["x", '"a\nb"', '"a""\r\n,b"', 'a"b']),
    chunk=st.integers(1, 40),
)
def test_rows_and_lines_do_not_depend_on_chunks(tmp_path, monkeypatch, gaps, note, chunk):
    monkeypatch.setattr(scan, "CHUNK", chunk)
    monkeypatch.setattr(row_table, "MOST_ENTRIES", 4)
    rows = [f"{row},{note}{gap}" for row, gap in enumerate(gaps)]
    source = fl.CSV(write(tmp_path, "".join(rows)), columns=0, cache_dir=False)
    assert [data.item() for (data,) in source] == list(range(len(rows)))
    assert source._error(len(rows) - 1, "").line == len("".join(rows[:-1]).splitlines()) + 1
    assert source._table.position(len(rows) - 1) == (0, len("".join(rows[:-1])))


def test_the_index_is_kept_until_the_file_changes(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    path = write(tmp_path, numbered(kind, range(9)))
    opened(kind, path)
    with monkeypatch.context() as patch:
        patch.delattr(scan, "chunks")
        assert opened(kind, path).labels.tolist() == list(range(9))
    write(tmp_path, numbered(kind, range(10, 14)))
    assert opened(kind, path).labels.tolist() == [10, 11, 12, 13]


def test_version_1_of_the_stored_index(tmp_path, monkeypatch):
    """If this changes, so must the version in its key."""
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    fl.LibSVM(write(tmp_path, "# x\n1 qid:2 7:1\n\n.5 3:1\n"), cache_dir=tmp_path / "cache")
    (path,) = (tmp_path / "cache").rglob("*.npz")
    with np.load(path) as stored:
        found = {name: stored[name].tolist() for name in stored.files}
    assert "text-rows-v1" in found.pop("__stamp__")
    assert found == {
        "count": 2,
        "stride": 1,
        "marks": [4, 17, 24],
        "checkpoints": [[0, 1]],
        "facts": [0, 7, 1, 0, 1, 1, 0, 0],
        "weight_line": 0,
    }


def test_a_file_that_changes_while_open_is_an_error(tmp_path, kind):
    source = opened(kind, write(tmp_path, numbered(kind, range(100))))
    write(tmp_path, numbered(kind, range(1000, 1100)))
    with pytest.raises(fl.DataError, match="has changed"):
        whole(source)
    write(tmp_path, "")
    with pytest.raises(fl.DataError, match="cut or replaced"):
        source[50]
    (tmp_path / "table.txt").unlink()
    with pytest.raises(fl.DataError, match=r"table\.txt"):
        source[50]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_replacement_of_the_same_size_is_never_read(tmp_path, kind, pack):
    path = write(tmp_path, pack(numbered(kind, range(100, 200)).encode()))
    source = opened(kind, path)
    pickled = pickle.dumps(source)
    write(tmp_path, pack(numbered(kind, range(200, 300)).encode()), "new").replace(path)
    with pytest.raises(fl.DataError, match="has changed"):
        pickle.loads(pickled)[5]
    if pack is bytes:
        with pytest.raises(fl.DataError, match=r"table\.txt: .*has changed"):
            source[5]
    else:
        assert source[5][1] == 105


def test_large_compressed_files_are_unpacked_to_disk(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(text_source, "MEMORY_LIMIT", 100)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for count in (200, 300):
        path = write(tmp_path, gzip.compress(numbered(kind, range(count)).encode()))
        assert opened(kind, path, cache_dir=tmp_path / "cache").labels.tolist() == list(
            range(count)
        )
        (kept,) = (tmp_path / "cache").glob("unpacked-v1/*/*")
        assert kept.read_text() == numbered(kind, range(count))

    for cache_dir in (False, path / "not a folder"):
        source = opened(kind, path, cache_dir=cache_dir)
        copy = pickle.loads(pickle.dumps(source))
        del source
        gc.collect()
        assert copy[299][1] == 299
        del copy
        gc.collect()
        assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b"\n \n", "no rows"),
        (b"\n<!DOCTYPE html>\n<html>404</html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"PK\x03\x04abc", "zip"),
        (bytes(range(256)), "not text"),
        ("1\n2\n".encode("utf-16")[:-1], "not valid utf-16"),
        (gzip.compress(b"1\n" * 999)[:-12], "cut at or before byte"),
        (gzip.compress(b"1\n" * 999)[:-8] + bytes(8), "damaged"),
    ],
)
def test_unreadable_files_are_named(tmp_path, kind, content, message):
    with pytest.raises(fl.DataError, match=rf"table\.txt: .*{message}"):
        kind(write(tmp_path, content))


def test_a_missing_file(tmp_path, kind):
    with pytest.raises(FileNotFoundError, match="absent"):
        kind(tmp_path / "absent")


def test_a_row_past_the_limit_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(scan, "LONGEST_ROW", 1 << 20)
    with pytest.raises(fl.DataError, match="line 301: the row is longer than 1 MiB"):
        kind(write(tmp_path, numbered(kind, range(300)) + "1" * (2 << 20)))


def test_an_open_quote_is_refused(tmp_path):
    with pytest.raises(fl.DataError, match="line 3: a quote opens here"):
        fl.CSV(write(tmp_path, '1,2\n3,4\n5,"6\n7,8\n'))


def test_urls(tmp_path, kind):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    memory.pipe(f"/{tmp_path.name}/a", numbered(kind, range(50)).encode())
    memory.pipe(f"/{tmp_path.name}/b", gzip.compress(numbered(kind, range(50, 80)).encode()))
    batch = whole(opened(kind, f"memory://{tmp_path.name}"), shuffle=True)
    assert len(batch.indices) == 80
    assert batch.label.tolist() == batch.indices.tolist()


def test_with_subsets_concatenation_and_open(tmp_path):
    first = fl.open(write(tmp_path, numbered(fl.LibSVM, range(6)), "a.libsvm"))
    second = fl.LibSVM(write(tmp_path, numbered(fl.LibSVM, range(6, 9)), "b"))
    data, labels = whole(fl.Concat([fl.Subset(first, [4, 1]), second]), shuffle=True)
    assert sorted(labels) == [1, 4, 6, 7, 8]
    assert data.toarray()[:, 0].tolist() == labels.tolist()
    with pytest.raises(ValueError, match="width"):
        whole(fl.Concat([first, fl.LibSVM(tmp_path / "b", width=5)]))
    assert len(fl.open(write(tmp_path, numbered(fl.CSV, range(6)), "a.csv"))) == 6
