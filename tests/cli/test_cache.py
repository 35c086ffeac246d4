from feedline._runtime import index_cache, mark_store
from feedline._sources.tables import plain_file

OURS = sorted([index_cache._FOLDER, mark_store.FOLDER, plain_file._FOLDER])


def test_an_absent_cache_is_empty(feedline):
    assert feedline("cache", "--json").json["bytes"] == 0
    assert feedline("cache", "clear").code == 0


def test_clear_deletes_only_our_folders(feedline, tmp_path):
    cache = tmp_path / "cache"
    for name in [*OURS, "models-v1", "marks-v1-backup"]:
        (cache / name).mkdir(parents=True)
        (cache / name / "file").write_bytes(b"x" * 100_000)
    (cache / "marks-v2").symlink_to(cache / "models-v1")
    (cache / "notes.txt").touch()

    shown = feedline("cache", "show", "--json").json
    assert [name for name, size in shown["parts"].items() if size >= 100_000] == OURS
    assert "seek marks" in feedline("cache").out
    assert feedline("cache", "clear").out.startswith("Freed ")
    left = {str(path.relative_to(cache)) for path in cache.rglob("*") if not path.is_dir()}
    assert left == {"models-v1/file", "marks-v1-backup/file", "notes.txt"}
    assert feedline("cache", "--json").json["parts"] == {}
