"""How each kind of server and client reports trouble, and what is sent to it."""

import email.utils
import ssl
import time
from urllib.parse import quote, unquote

import fsspec
import pytest

import feedline as fl
from feedline._runtime import failures, files, remote, stores
from support.archives import image_files, labelled, write_tar
from support.images import row_digests
from support.servers import Gateway

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")

IMAGES = image_files(6)


@pytest.fixture
def shard(tmp_path):
    return write_tar(tmp_path / "a.tar", labelled(IMAGES))


def digests(source):
    return row_digests(fl.Loader(source, batch_size=4))


def read(url, start=0, end=5):
    return remote.read_spans([remote.Span(url, start, end)])[0]


@pytest.fixture
def pauses(monkeypatch):
    """The waits between attempts, which take no time."""
    waited, sleep = [], remote.asyncio.sleep

    async def note(seconds):
        waited.append(seconds)
        await sleep(0)

    monkeypatch.setattr(remote, "_sleep", note)
    monkeypatch.setattr(remote, "_now", lambda: 1 + sum(waited))
    monkeypatch.setattr(remote, "OUTAGE_SECONDS", 60)
    monkeypatch.setattr(remote, "FIRST_PAUSE_SECONDS", 0.2)
    return waited


def test_an_outage_is_waited_out_for_a_minute(web, shard, pauses):
    web.faults.extend([503] * 14)
    assert read(f"{web.url}/a.tar") == shard.read_bytes()[:5]
    pauses.clear()
    web.faults.extend([503] * 100)
    with pytest.raises(fl.DataError, match=r"a\.tar: cannot be fetched: HTTP 503.*after 60 s"):
        read(f"{web.url}/a.tar")
    assert sum(pauses) == pytest.approx(60)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_kept_to(web, shard, pauses, as_date):
    given = email.utils.formatdate(time.time() + 300, usegmt=True) if as_date else "300"
    web.faults.append((429, {"Retry-After": given}))
    assert files.status(f"{web.url}/a.tar").size == shard.stat().st_size
    assert pauses == [pytest.approx(300, abs=60 * as_date)]
    web.faults.append((503, {"Retry-After": "86400"}))
    with pytest.raises(fl.DataError, match="a pause of 86,400 s"):
        read(f"{web.url}/a.tar")


def test_a_signed_url_is_sent_as_given(web, shard):
    target = "/a%2Etar?Credential=key%2F2026%2Fs3&t=10%3A00&s=a%2bb~%7E+c|d"
    web.faults.append((302, {"Location": target}))
    assert read(web.url + target) == shard.read_bytes()[:5]
    assert web.requests == [("GET", target)] * 2


def test_a_server_without_ranges(web, shard, monkeypatch):
    web.serves_ranges = False
    assert read(f"{web.url}/a.tar", 600, 10**6) == shard.read_bytes()[600:]
    monkeypatch.setattr(stores, "_LARGEST_WITHOUT_RANGES", 1000)
    with pytest.raises(fl.DataError, match="does not serve byte ranges"):
        read(f"{web.url}/a.tar")


def test_https(tmp_path, shard, monkeypatch):
    authority = pytest.importorskip("trustme").CA()
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Gateway(root=tmp_path)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = f"https://127.0.0.1:{server.server_port}/a.tar"
    with server.running():
        with pytest.raises(fl.DataError, match=r"cannot be fetched.*certificate"):
            read(url)
        authority.configure_trust(trusting := ssl.create_default_context())
        monkeypatch.setitem(fsspec.config.conf, "https", {"ssl": trusting})
        assert digests(fl.WebDataset(url)) == digests(fl.WebDataset(shard))


class _Bucket:
    """Stands for a folder, under the paths of Google's JSON API."""

    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, path):
        name = unquote(path).partition("/o/")[2]
        return self.folder / (name if path.startswith("download/") else f"{quote(name)}.json")


def test_google_cloud_storage(tmp_path, shard, monkeypatch):
    # Its experimental client would ask Google about the bucket.
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    gcsfs = pytest.importorskip("gcsfs")
    assert gcsfs.GCSFileSystem.__module__ == "gcsfs.core"

    def describe(name, generation):
        size = (tmp_path / name).stat().st_size
        text = f'{{"name": "{name}", "size": "{size}", "generation": "{generation}"}}'
        (tmp_path / f"{name}.json").write_text(text)

    describe("a.tar", 1)
    with Gateway(root=_Bucket(tmp_path)).running() as server:
        options = {"token": "anon", "endpoint_url": server.url, "project": "none"}
        for protocol in ("gs", "gcs"):
            monkeypatch.setitem(fsspec.config.conf, protocol, options)
        source = fl.WebDataset("gs://data/a.tar", index=False)
        assert digests(source) == digests(fl.WebDataset(shard))
        assert isinstance(read("gs://data/gone"), FileNotFoundError)
        server.faults.append(403)
        assert "Forbidden" in str(read("gs://data/a.tar"))
        describe("a.tar", 2)
        with pytest.raises(fl.DataError, match="has changed"):
            digests(source)


@pytest.mark.parametrize(("status", "is_final"), [(401, True), (403, True), (429, False)])
def test_errors_of_the_hub(status, is_final):
    class Response:
        status_code, headers = status, {"retry-after": "7"}

    error = OSError("as huggingface_hub raises it")
    error.response = Response()
    assert (failures.refusal(error) is not None) == is_final
    assert failures.retry_after(error) == 7
