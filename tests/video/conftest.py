import pytest

from feedline._codecs.video import index_store, library, packets, runs
from support.videos import write_classes


@pytest.fixture
def forget(monkeypatch):
    """Empties the indexes and decoders in memory, as a new process would find them."""

    def forget():
        monkeypatch.setattr(index_store, "STORE", index_store.IndexStore())
        vars(runs._idle).clear()

    forget()
    yield forget
    vars(runs._idle).clear()


@pytest.fixture(params=["native", "pyav"])
def each_loop(request, monkeypatch, forget):
    """Runs a test on the native loops, and on those for other versions of FFmpeg."""
    if request.param == "pyav":
        monkeypatch.setattr(library, "ffmpeg", lambda: None)
    elif library.ffmpeg() is None:
        pytest.skip("the native loops do not know this FFmpeg")


@pytest.fixture
def sent(monkeypatch):
    """The packets that have gone to decoders."""
    sent, decode = [], packets.Piece.decode
    monkeypatch.setattr(
        packets.Piece, "decode", lambda own, *rest: sent.extend(own.packets) or decode(own, *rest)
    )
    return sent


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    """Five videos in two classes. Tests must not change it."""
    return write_classes(tmp_path_factory.mktemp("videos"))
