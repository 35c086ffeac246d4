import itertools
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.images import picture, reference, row_digests
from support.processes import run_python
from support.rows import real_rows

RECIPE = [T.RandomResizedCrop(16), T.RandomHorizontalFlip()]
DOT = np.zeros((1, 1, 3), np.uint8)


def numbered(numbers):
    return [(DOT, number) for number in numbers]


def feed(stream, numbers, **options):
    stream.feed([DOT] * len(numbers), numbers, **options)


def labels(batches):
    return [label for b in batches for label in b.label.tolist()[: len(b.label) - b.pad]]


@pytest.mark.parametrize("form", [Path, lambda path: Path(path).read_bytes(), reference])
def test_fed_and_iterated_streams_give_the_folders_pixels(folder, form):
    source = fl.ImageFolder(folder)
    expected = row_digests(fl.Loader(source, RECIPE, batch_size=4))
    images = [form(key) for key in source.keys]
    fed = fl.External(capacity=2)

    def produce():
        for start in range(0, 23, 3):
            fed.feed(images[start : start + 3], source.labels[start : start + 3])
        fed.end()

    threading.Thread(target=produce, daemon=True).start()
    for stream in (fed, fl.External(zip(images, source.labels, strict=True))):
        assert row_digests(fl.Loader(stream, RECIPE, batch_size=5)) == expected


def test_regions_and_further_fields_are_copied_as_they_are_fed():
    block, ids = np.stack([picture(20, 30, 1), picture(20, 30, 2)]), np.array([[1, 2], [3, 4]])
    expected = [block[0, 2:9, 1:5].copy(), block[1].copy()]
    stream = fl.External()
    stream.feed(block, regions=[(1, 2, 5, 9), (0, 0, 30, 20)], ids=ids, text=["a", "b"], end=True)
    block[:], ids[:] = 0, 0
    (batch,) = fl.Loader(stream, batch_size=2, layout="NHWC", ragged=True)
    (images,) = batch
    np.testing.assert_equal(list(images), expected)
    assert (batch.ids.stack().tolist(), batch.text) == ([[1, 2], [3, 4]], ["a", "b"])


def test_a_generator_may_reuse_its_buffer():
    def frames(epoch):
        buffer = DOT.copy()
        for value in range(5):
            buffer[:] = value + 10 * epoch
            yield buffer

    loader = fl.Loader(fl.External(frames), batch_size=5)
    seen = [batch.image[:, 0, 0, 0].tolist() for _ in range(2) for batch in loader]
    assert seen == [[0, 1, 2, 3, 4], [10, 11, 12, 13, 14]]


def test_end_marks_separate_epochs():
    stream = fl.External()
    for numbers in ([0, 1, 2], [], [3, 4], [5]):
        feed(stream, numbers, end=True)
    loader = fl.Loader(stream, batch_size=2, last_batch="drop")
    assert [labels(loader) for _ in range(4)] == [[0, 1], [], [3, 4], []]


def test_a_full_stream_holds_its_feeder_back():
    stream = fl.External(capacity=4)
    feed(stream, [0, 1, 2, 3])
    with pytest.raises(TimeoutError):
        feed(stream, [9], timeout=0)
    assert labels([next(iter(fl.Loader(stream, batch_size=2, prefetch=0)))]) == [0, 1]
    feed(stream, [4], timeout=0)
    stream.close()
    with pytest.raises(RuntimeError, match="closed"):
        feed(stream, [5])
    assert labels(fl.Loader(stream, batch_size=2)) == [2, 3, 4]


def test_several_threads_may_feed():
    stream = fl.External(capacity=3)

    def produce(numbers):
        for number in numbers:
            feed(stream, [number])

    feeders = [threading.Thread(target=produce, args=[range(k, 120, 4)]) for k in range(4)]
    for feeder in feeders:
        feeder.start()
    assert sorted(labels(itertools.islice(fl.Loader(stream, batch_size=8), 15))) == list(range(120))


def test_peeking_and_leaving_early_lose_nothing():
    fed = fl.External()
    feed(fed, range(9), end=True)
    for stream in (fed, fl.External(iter(numbered(range(9))))):
        loader = fl.Loader(stream, batch_size=2, prefetch=3)
        assert labels([loader.peek()]) == labels([next(iter(loader))]) == [0, 1]
        assert labels(loader) == list(range(2, 9))
    with pytest.raises(RuntimeError, match="used up"):
        list(loader)


def test_ranks_share_a_stream_in_step():
    stream = fl.External(numbered(range(7)))
    shares = [list(fl.Loader(stream, batch_size=2, rank=r, world_size=3)) for r in range(3)]
    assert [labels(share) for share in shares] == [[0, 3, 6], [1, 4], [2, 5]]
    assert [[len(batch.label) for batch in share] for share in shares] == [[2, 1]] * 3


def test_resuming(folder):
    samples = [(key, 0) for key in fl.ImageFolder(folder).keys]
    first = fl.Loader(fl.External(samples), RECIPE, batch_size=4)
    batches = iter(first)
    next(batches)
    state, copy = first.state_dict(), pickle.loads(pickle.dumps(first))
    fed = fl.External()
    fed.feed(*zip(*samples[state["position"] :], strict=True), end=True)
    second = fl.Loader(fed, RECIPE, batch_size=3)
    second.load_state_dict(state)
    assert row_digests(batches) == row_digests(copy) == row_digests(second)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_bad_samples(batch_size):
    stream = fl.External([b"junk", DOT, "/no/such.jpg", 1.5, DOT])
    with pytest.raises(fl.DataError, match="record"):
        list(fl.Loader(stream, batch_size=batch_size))
    loader = fl.Loader(stream, batch_size=batch_size, on_error="skip")
    assert real_rows([loader.peek()]) == [1]
    assert real_rows(loader) == [1, 4]
    assert [error.place for error in loader.errors] == ["record 0", "/no/such.jpg", "record 3"]


def test_an_exception_in_the_iterable_reaches_the_consumer():
    batches = iter(fl.Loader(fl.External((DOT, 6 // n) for n in (3, 2, 0)), batch_size=2))
    assert labels([next(batches)]) == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(batches)


def test_a_waiting_feeder_or_loader_does_not_hold_up_the_exit():
    result = run_python("""
        import threading, numpy as np, feedline as fl
        dots = np.zeros((4, 1, 1, 3), np.uint8)
        full, starved = fl.External(capacity=4), fl.External()
        def produce():
            while True:
                full.feed(dots)
        threading.Thread(target=produce).start()
        starved.feed(dots)
        passes = [iter(fl.Loader(stream, batch_size=4)) for stream in (full, starved)]
        print([len(next(batches).image) for batches in passes])
    """)
    assert (result.returncode, result.stdout, result.stderr) == (0, "[4, 4]\n", "")


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda s: s.feed("a.jpg"), "list of images"),
        (lambda s: s.feed(DOT), "list of images"),
        (lambda s: s.feed([DOT, DOT], [1]), "label must have one entry"),
        (lambda s: s.feed([DOT, DOT.astype(int)]), "uint8"),
        (lambda s: s.feed([DOT], regions=[(0, 0, 2, 1)]), "within its image"),
        (lambda s: s.feed([b"bytes"], regions=[(0, 0, 1, 1)]), "arrays of pixels"),
        (lambda s: fl.External([]).feed([DOT]), "cannot be fed"),
        (lambda s: fl.External("a.jpg"), "iterable"),
        (lambda s: fl.Loader(s, batch_size=1, shuffle=True), "with a length"),
        (lambda s: len(fl.Loader(s, batch_size=1)), "no length"),
    ],
)
def test_refusals_queue_nothing(misuse, words):
    stream = fl.External()
    with pytest.raises((TypeError, ValueError, RuntimeError), match=words):
        misuse(stream)
    stream.end()
    assert not list(fl.Loader(stream, batch_size=1))
