import gzip

import feedline as fl
from feedline._runtime import index_cache, mark_store
from feedline._sources.tables import text_source, unpacked

OURS = sorted([index_cache._FOLDER, mark_store.FOLDER, unpacked.FOLDER])


def test_an_absent_cache_is_empty(feedline):
    assert feedline("cache", "--json").json["bytes"] == 0
    assert feedline("cache", "clear").code == 0


def test_clear_deletes_only_our_folders(feedline, tmp_path):
    cache = tmp_path / "cache"
    for name in [*OURS, "models-v1", "marks-v1-backup"]:
        (cache / name / "a").mkdir(parents=True)
        (cache / name / "a/file").write_bytes(b"x" * 100_000)
    (cache / "marks-v2").symlink_to(cache / "models-v1")
    (cache / "notes.txt").touch()

    shown = feedline("cache", "show", "--json").json
    assert [name for name, size in shown["parts"].items() if size >= 100_000] == OURS
    assert "seek marks" in feedline("cache").out
    assert feedline("cache", "clear").out.startswith("Freed ")
    left = {str(path.relative_to(cache)) for path in cache.rglob("*") if not path.is_dir()}
    assert left == {"models-v1/a/file", "marks-v1-backup/a/file", "notes.txt"}
    assert feedline("cache", "--json").json["parts"] == {}


def test_clear_keeps_a_table_that_is_being_read(feedline, tmp_path, monkeypatch):
    monkeypatch.setattr(text_source, "MEMORY_LIMIT", 100)
    (path := tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 1000))
    source = fl.CSV(path)
    copies = list((tmp_path / "cache" / unpacked.FOLDER).glob("*/*"))
    assert feedline("cache", "clear").code == 0
    assert copies
    assert all(copy.exists() for copy in copies)
    assert source[999][0].tolist() == [1, 2]
