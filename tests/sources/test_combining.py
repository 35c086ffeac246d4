import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline import transforms as T
from feedline._codecs import pillow
from feedline._sources.order import Computed
from support.images import encode, picture
from support.records import MAGIC, MXNET, image_record, write_rec
from support.rows import Numbers, interleaved, on_ranks, real_rows

RECIPE = [T.Resize((12, 12))]


class Backwards(Numbers):
    """Stands for a source that shuffles by blocks."""

    def _shuffled(self, seed, epoch):
        return Computed(lambda positions: len(self) - 1 - positions)


def values(loader):
    return [int(value) for batch in loader for value in batch.data[:, 0]]


def images_by_index(source, **options):
    loader = fl.Loader(source, RECIPE, batch_size=7, **options)
    return {int(i): (b.image[row], b.label[row]) for b in loader for row, i in enumerate(b.indices)}


@pytest.fixture
def records(tmp_path):
    # The second record holds the format's magic number, so it is stored in parts.
    files = [encode(picture(20, 30, i)) for i in range(5)]
    files[1] += bytes(-len(files[1]) % 4) + MAGIC
    contents = {i: image_record(i + 0.5, file) for i, file in enumerate(files)}
    return fl.RecordIO(write_rec(tmp_path / "a.rec", contents))


@pytest.mark.parametrize("indices", [[3, 9, 15, 21], slice(3, None, 6), np.arange(23) % 6 == 3])
def test_a_subset(folder, indices):
    whole = fl.ImageFolder(folder)
    subset = pickle.loads(pickle.dumps(fl.Subset(whole, indices)))
    assert subset.keys == whole.keys[3::6]
    assert subset.classes == whole.classes
    np.testing.assert_array_equal(subset.labels, whole.labels[3::6])
    np.testing.assert_array_equal(subset.sizes, whole.sizes[3::6])
    np.testing.assert_equal(subset[1], whole[9])
    expected = list(images_by_index(whole).values())[3::6]
    np.testing.assert_equal(images_by_index(subset, shuffle=True), dict(enumerate(expected)))


def test_splits_are_disjoint_complete_and_seeded():
    parts = fl.split(Numbers(101), [0.7, 0.2, 0.1], seed=4)
    assert [len(part) for part in parts] == [71, 20, 10]
    assert sorted(v for p in parts for v in values(fl.Loader(p, batch_size=9))) == list(range(101))
    assert fl.split(Numbers(101), [71, 20, 10], 4)[2].indices.tolist() == parts[2].indices.tolist()
    assert fl.split(Numbers(101), [71, 20, 10], 5)[2].indices.tolist() != parts[2].indices.tolist()
    assert fl.split(Numbers(10), [7, 3])[1].indices.tolist() == [2, 6, 9]


def test_different_formats_share_batches(folder, records):
    pixels = [(picture(15, 18, i), 7) for i in range(4)]
    parts = [fl.ImageFolder(folder), records, pixels]
    expected = [sample for part in parts for sample in images_by_index(part).values()]
    joined = pickle.loads(pickle.dumps(fl.Concat(parts)))
    np.testing.assert_equal(images_by_index(joined, shuffle=True), dict(enumerate(expected)))
    assert joined.labels.tolist() == [label for _, label in expected]
    assert {batch.label.dtype.name for batch in fl.Loader(joined, RECIPE, batch_size=4)} == {
        "float32"
    }
    assert joined.keys[22:24] == [parts[0].keys[22], 0]


def test_joined_jpegs_stay_on_the_native_path(records, tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(encode(picture(20, 20)))
    monkeypatch.setattr(pillow.PillowImage, "__init__", None)
    mix = fl.Mix([fl.ImageList([tmp_path / "a.jpg"], [0]), records], [1, 1])
    assert fl.Loader(mix, RECIPE, batch_size=6, shuffle=True).peek().indices.tolist().count(0) == 3


def test_errors_name_the_file_and_the_outer_index(records, tmp_path):
    missing = tmp_path / "gone.jpg"
    missing.write_bytes(b"")
    joined = fl.Subset(fl.Concat([records, fl.ImageList([missing], [0])]), [0, 5, 2])
    loader = fl.Loader(joined, RECIPE, batch_size=3, on_error="skip")
    assert real_rows(loader) == [0, 2]
    assert [(Path(error.path), error.index) for error in loader.errors] == [(missing, 1)]


def test_bad_rows_of_every_part_are_skipped():
    joined = fl.Concat([Numbers(4, bad=[0, 2]), Numbers(0), Numbers(3, bad=[1])])
    loader = fl.Loader(joined, batch_size=7, shuffle=True, on_error="skip")
    assert sorted(real_rows(loader)) == [1, 3, 4, 6]


def test_a_shuffle_by_blocks_is_kept():
    subset = fl.Subset(Backwards(10), [2, 7, 4])
    assert values(fl.Loader(subset, batch_size=2, shuffle=True)) == [7, 4, 2]
    joined = fl.Concat([Backwards(9000), Numbers(3000, first=9000)])
    order = np.array(values(fl.Loader(joined, batch_size=500, shuffle=True)))
    assert sorted(order) == list(range(12000))
    assert np.abs(order[order < 9000] - np.arange(9000)[::-1]).max() < 1024


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(1, 700), st.floats(0.01, 9)), min_size=1, max_size=4),
    st.booleans(),
)
def test_a_mix_keeps_its_shares_and_uses_each_source_evenly(parts, shuffle):
    sizes, weights = map(np.array, zip(*parts, strict=True))
    starts = sizes.cumsum() - sizes
    sources = [Numbers(int(size), first=start) for size, start in zip(sizes, starts, strict=True)]
    loader = fl.Loader(fl.Mix(sources, weights), batch_size=256, shuffle=shuffle)
    seen = np.zeros(sizes.sum(), int)
    for epochs in (1, 2, 3):
        np.add.at(seen, values(loader), 1)
        for counts, weight in zip(np.split(seen, starts[1:]), weights, strict=True):
            assert abs(counts.sum() - epochs * len(seen) * weight / weights.sum()) < len(sizes)
            assert np.ptp(counts) <= 1


def test_every_rank_gets_every_source_of_a_mix():
    mix = fl.Mix([Numbers(100), Numbers(1900), Numbers(5)], [1, 1, 0])
    shares = [real_rows(loader) for loader in on_ranks(2, mix, batch_size=1003, shuffle=True)]
    assert interleaved(shares) == real_rows(fl.Loader(mix, batch_size=64, shuffle=True))
    for share in shares:
        assert 0.45 < np.mean(np.array(share) < 100) < 0.55
        assert max(share) < 2000


def test_the_state_of_another_split_or_mix_is_refused():
    for one, other in [
        fl.split(Numbers(10), [5, 5]),
        [fl.Mix([Numbers(3), Numbers(4)], weights) for weights in ([1, 2], [2, 1])],
    ]:
        with pytest.raises(ValueError, match="another data set"):
            fl.Loader(one, batch_size=1).load_state_dict(
                fl.Loader(other, batch_size=1).state_dict()
            )


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda s: fl.Subset(s, [23]), "holds 23"),
        (lambda s: fl.Subset(s, [True]), "mask must have"),
        (lambda s: fl.split(s, [0.5, 0.4]), "add up"),
        (lambda s: fl.split(s, [20, 4]), "add up"),
        (lambda s: fl.Concat(s), "list of sources"),
        (lambda s: fl.Concat([s, Numbers(3)]), "same kind of sample"),
        (lambda s: fl.Concat([Numbers(3), [([1, 2], 0)]])[0], r"shape \(1,\) in .* \(2,\)"),
        (lambda s: fl.Mix([s, s], [1]), "1 weights for 2"),
        (lambda s: fl.split(fl.Mix([s], [1]), [23]), "weights would be lost"),
        (
            lambda s: fl.Loader(fl.Mix([s], [1]), batch_size=1, sampler=lambda e: [0]),
            "would ignore",
        ),
    ],
)
def test_refusals(folder, make, words):
    with pytest.raises((TypeError, ValueError, IndexError), match=words):
        make(fl.ImageFolder(folder))


def test_folders_that_number_their_classes_differently_are_refused(folder):
    reordered = fl.ImageFolder(folder, classes=["dog", "cat", "owl"])
    with pytest.raises(ValueError, match="label 0 means 'dog'"):
        fl.Concat([fl.ImageFolder(folder), reordered])


def test_boxes_follow_their_images_into_a_joined_batch():
    def rows(source, **options):
        loader = fl.Loader(source, RECIPE, batch_size=5, ragged=True, **options)
        return {
            int(index): (batch.image[row], batch.boxes[row].tolist(), batch.labels[row].tolist())
            for batch in loader
            for row, index in enumerate(batch.indices)
        }

    source = fl.RecordIO(MXNET / "det.rec")
    expected = list(rows(source).values())
    # The records' boxes are shares of the image, and these are in pixels.
    own = [{"image": picture(24, 24), "boxes": [[2.0, 4, 10, 20]], "labels": [3]}]
    joined = fl.Concat([source, fl.Subset(source, [2, 0]), own])
    expected += [
        expected[2],
        expected[0],
        (fl.apply(RECIPE, own[0]["image"]), [[1, 2, 5, 10]], [3]),
    ]
    np.testing.assert_equal(rows(joined, shuffle=True), dict(enumerate(expected)))


def test_a_single_share_is_refused():
    with pytest.raises(TypeError, match=r"like \[0\.8, 0\.2\]"):
        fl.split([1, 2, 3], 0.8)


def test_columns_follow_subsets_and_concatenation():
    table = fl.TensorDataset(np.arange(3.0))
    table.column = {"fold": np.array([7, 8, 9])}.get
    assert fl.Concat([fl.Subset(table, [2, 0]), table]).column("fold").tolist() == [9, 7, 7, 8, 9]
    with pytest.raises(TypeError, match="has no columns"):
        fl.Subset(Numbers(3), [0]).column("fold")
