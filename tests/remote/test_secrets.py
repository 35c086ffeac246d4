"""Passwords, tokens and signatures reach no message, log or cache."""

import logging
import pickle
import traceback

import fsspec
import pytest

import feedline as fl
from feedline._runtime import files, index_cache
from feedline._secrets import without_secrets
from support.archives import image_files, labelled, write_tar

AWS = (
    "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=HUSH%2F2026&X-Amz-Date=20260101T000000Z"
    "&X-Amz-Expires=60&X-Amz-SignedHeaders=host&X-Amz-Security-Token=HUSH&X-Amz-Signature=HUSH"
)
AZURE = "sp=r&st=2026-01-01T00:00:00Z&se=2026-01-02T00:00:00Z&spr=https&sv=2024-11-04&sr=b&sig=HUSH"


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (f"https://h/a.tar?{AWS}", "https://h/a.tar"),
        (f"https://h/a.tar?versionId=7&{AWS}&part=2", "https://h/a.tar?versionId=7&part=2"),
        (f"https://h/a b.tar?{AZURE}", "https://h/a b.tar"),
        ("https://h/a?AWSAccessKeyId=HUSH&Expires=1&Signature=HUSH", "https://h/a"),
        ("https://h/a?Policy=e30&Signature=HUSH&Key-Pair-Id=K", "https://h/a"),
        ("https://h/a.tar?alt=media&token=HUSH", "https://h/a.tar?alt=media"),
        ("https://me:HU@SH@h:80/a@2x.png", "https://h:80/a@2x.png"),
        ("https://me:HU/SH@h/a.png", "https://h/a.png"),
        ("https://HUSH@h/a.tar", "https://h/a.tar"),
        ("zip://a.csv::ftp://me:HUSH@h/a.zip", "zip://a.csv::ftp://h/a.zip"),
        ("see 'http://me:HUSH@h/a?sig=HUSH' or s3://K:HUSH@b/c", "see 'http://h/a' or s3://b/c"),
    ],
)
def test_secrets_are_removed(given, shown):
    assert without_secrets(given) == shown


@pytest.mark.parametrize(
    "text",
    [
        "/data/a?token=1",
        "abfs://container@account.dfs.core.windows.net/a.tar",
        "hf://datasets/me/set@main/a.parquet",
        "http://[::1]:80/a@2x.png",
        "zip://a.csv::s3://bucket/a@b.zip",
        "s3://bucket/part-?.tar",
        "https://h/get?file=train%2F000123.tar&sv=2&download",
    ],
)
def test_other_text_stays(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize(
    "url", ["a.tar?key=", "get?token=", "a.tar?t=0123456789abcdef", "a?" + "x" * 20]
)
def test_what_may_be_a_secret_or_a_name_is_hidden_but_tells_objects_apart(url):
    first, second = (without_secrets(f"https://h/{url}HUSH{n}") for n in (1, 2))
    assert first != second and "HUSH" not in first + second
    assert without_secrets(first) == first


def everything_about(error):
    """Also the contexts that a traceback would leave out."""
    texts = [*traceback.format_exception(error), str(pickle.dumps(error))]
    while error:
        texts.append(repr(error))
        error = error.__cause__ or error.__context__
    return "".join(texts)


def signed(web, query="X-Amz-Signature=HUSH"):
    return f"{web.url.replace('//', '//me:HUSH@')}/a.tar?{query}"


@pytest.mark.parametrize("fault", [403, 404, 503, "drop"])
@pytest.mark.parametrize("in_header", [False, True])
def test_a_failure_shows_no_secret(web, fault, in_header, monkeypatch, caplog):
    if in_header:
        monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"Authorization": "HUSH"}})
    url = f"{web.url}/a.tar" if in_header else signed(web)
    monkeypatch.setattr("feedline._runtime.remote.OUTAGE_SECONDS", 0.01)
    web.faults.extend([fault] * 100)
    with caplog.at_level(logging.DEBUG), pytest.raises(fl.DataError) as raised:
        fl.WebDataset(url)
    assert str(raised.value).startswith(f"{web.url}/a.tar: ")
    assert "HUSH" not in everything_about(raised.value) + caplog.text


def test_a_listing_logs_no_secret(web, caplog):
    with caplog.at_level(logging.DEBUG):
        assert files.names_in(signed(web)) == []
    assert web.url in caplog.text and "HUSH" not in caplog.text


def test_a_new_signature_reuses_the_index_and_another_query_does_not(web, tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    write_tar(tmp_path / "a.tar", labelled(image_files(3), 0))
    for query, downloads in {AWS: True, AWS + "2": False, AWS + "&part=2": True}.items():
        web.sent = 0
        fl.WebDataset(signed(web, query), cache_dir=tmp_path / "cache")
        assert bool(web.sent) == downloads
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("cache/*/*"))
    assert "a.tar".encode("utf-32-le") in kept
    assert "HUSH".encode("utf-32-le") not in kept and b"HUSH" not in kept


def test_a_skipped_sample_and_a_saved_state_show_no_secret(web, tmp_path):
    write_tar(tmp_path / "a.tar", labelled([b"junk", *image_files(3)], 0))
    source = fl.WebDataset(signed(web))
    loader = fl.Loader(source, batch_size=2, ragged=True, on_error="skip")
    list(loader)
    assert f"{web.url}/a.tar, record 0000" in str(loader.errors)
    assert "HUSH" not in f"{source} {loader} {loader.state_dict()} {loader.errors}"
