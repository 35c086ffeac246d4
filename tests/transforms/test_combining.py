"""Mosaic, MixUpObjects and CopyPaste."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from feedline._loader.progress import Cursor
from feedline._loader.ranks import Share
from support.images import encode, picture
from support.scenes import OUTSIDE, extent, samples_of, scene, scenes, typed

NEAREST = {"interpolation": "nearest"}
EXACT = {"min_visibility": 0, "fill": OUTSIDE, **NEAREST}
COMBINING = [
    T.Mosaic(96, **EXACT),
    T.Mosaic((70, 100), scale=(0.4, 1.5), center=(0, 1), **EXACT),
    T.Mosaic(80, p=0.5, **EXACT),
    T.RandomChoice([[T.RandomHorizontalFlip(), T.Mosaic(90, **EXACT)], T.Resize(50, **NEAREST)]),
    T.CopyPaste(min_visibility=0),
    T.CopyPaste(p=0.5, share=1),
    T.MixUpObjects(p=0.7),
]
OTHERS = [
    T.RandomHorizontalFlip(),
    T.RandomResizedCrop(64, (0.5, 1), **NEAREST),
    T.RandomAffine(20, (0.1, 0.1), (0.8, 1.3), fill=OUTSIDE),
    T.ClampBoundingBoxes(),
    T.RandomHSV(),
    T.RandomErasing(),
    lambda image: image,
]


def load(source, steps, **options):
    return samples_of(fl.Loader(source, steps, **{"batch_size": 4, "ragged": True} | options))


def assert_same(rows, others):
    assert len(rows) == len(others)
    for row, other in zip(rows, others, strict=True):
        np.testing.assert_equal(row, other)


def assert_inside(pixels, box):
    if pixels.any():
        found = extent(pixels)
        # A pixel is taken at its centre, anew by each resize, and later ones enlarge that error.
        assert (found[:2] >= box[:2] - 2.5).all() and (found[2:] <= box[2:] + 2.5).all()


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(OTHERS), max_size=2),
    st.lists(st.sampled_from(COMBINING), min_size=1, max_size=2),
    st.lists(st.sampled_from(OTHERS), max_size=1),
    st.integers(0, 1000),
)
def test_each_object_stays_inside_its_box(before, combining, after, seed):
    source = scenes(6, without=["classes"] * (COMBINING[-1] in combining))
    rows = load(source, [*before, *combining, *after], seed=seed, threads=1)
    for row in rows:
        height, width = row["image"].shape[1:]
        assert row["masks"].shape == (len(row["boxes"]), height, width)
        assert row["names"].tolist() == [f"object {label}" for label in row["labels"]]
        assert ((row["boxes"] >= 0) & (row["boxes"] <= [width, height] * 2)).all()
        objects = (row[name] for name in ("boxes", "masks", "labels", "keypoints"))
        for box, mask, label, ((x, y, visibility),) in zip(*objects, strict=True):
            assert_inside(mask, box)
            if visibility == 2:
                assert box[0] - 2.5 <= x <= box[2] + 2.5 and box[1] - 2.5 <= y <= box[3] + 2.5
            if "classes" in row:
                assert (row["classes"][mask > 0] == label).all()


@pytest.mark.parametrize("step", COMBINING[:4])
def test_a_mosaics_pictures_agree_and_no_object_lacks_a_box(step):
    for row in load(scenes(24), step):
        np.testing.assert_array_equal(row["image"][0], row["classes"])
        np.testing.assert_array_equal(row["depth"][0], row["classes"])
        assert set(np.unique(row["classes"])) - {0, OUTSIDE} <= set(row["labels"])
        for box, mask, label in zip(row["boxes"], row["masks"], row["labels"], strict=True):
            np.testing.assert_array_equal(mask, row["classes"] == label)
            if mask.any():
                np.testing.assert_allclose(extent(mask), box, atol=0.51)


def test_a_mosaic_equals_four_of_pillows_resizes():
    images = [picture(60 + 9 * number, 100 - 8 * number, number) for number in range(4)]
    source = fl.Typed(
        [(encode(image), [[0, 0, 500, 500]], [at]) for at, image in enumerate(images)],
        image=fl.Image(0),
        boxes=fl.Boxes(1),
        labels=fl.PerObject(2),
    )
    step = T.Mosaic(128, center=(0.375, 0.375), min_visibility=0)
    for number, row in enumerate(load(source, step)):
        assert row["labels"][0] == number and sorted(row["labels"]) == [0, 1, 2, 3]
        wanted = Image.new("RGB", (128, 128), (114, 114, 114))
        for quarter, label in enumerate(row["labels"]):
            tile = Image.fromarray(source[label][0])
            size = [round(side * 64 / max(tile.size)) for side in tile.size]
            corner = 48 - size[0] * (quarter % 2 == 0), 48 - size[1] * (quarter < 2)
            wanted.paste(tile.resize(size, Image.Resampling.BILINEAR), corner)
        np.testing.assert_array_equal(row["image"].transpose(1, 2, 0), wanted)


def test_objects_that_a_mosaic_mostly_cuts_off_are_removed():
    sample = np.zeros((40, 40, 3), np.uint8), [[0, 30, 22, 40], [10, 30, 30, 40], [0, 0, 9, 9]]
    source = fl.Typed([sample], image=fl.Image(0), boxes=fl.Boxes(1))
    for least, first in [(0, [[0, 10, 2, 20], [0, 10, 10, 20]]), (0.1, [[0, 10, 10, 20]])]:
        (row,) = load(source, T.Mosaic(80, center=(0.25, 0.25), min_visibility=least))
        assert row["boxes"][(row["boxes"] <= 20).all(axis=1)].tolist() == first


def test_a_mosaic_takes_clips_and_pictures_of_other_scales():
    def sample(number):
        small = picture(20, 24, number)
        return [small, 255 - small], small.repeat(2, 0).repeat(2, 1), small[::2, ::2, 0]

    kinds = {"clip": fl.Image(0), "high": fl.Image(1, scale=2), "low": fl.Mask(2, 7, scale=0.5)}
    source = fl.Typed(list(map(sample, range(5))), **kinds)
    clip, high, low = fl.Loader(source, T.Mosaic(48, fill=0, **NEAREST), batch_size=5).peek()
    assert (clip.shape, high.shape, low.shape) == ((5, 2, 3, 48, 48), (5, 3, 96, 96), (5, 24, 24))
    np.testing.assert_array_equal(high[..., ::2, ::2], clip[:, 0])
    is_tile = clip[:, 0, 0] + clip[:, 1, 0] == 255
    assert is_tile.any() and not clip[:, :, 0].transpose(0, 2, 3, 1)[~is_tile].any()
    np.testing.assert_array_equal(low, np.where(is_tile, clip[:, 0, 0], 7)[:, ::2, ::2])


def test_mixup_blends_two_samples_and_keeps_the_objects_of_both():
    def flat(level):
        return np.full((8, 8, 3), level, np.uint8), np.full((8, 8), level), [[0, 0, 4, 4]], [level]

    kinds = {"image": fl.Image(0), "depth": fl.Raster(1), "boxes": fl.Boxes(2)}
    source = fl.Typed([flat(0), flat(200)] * 100, **kinds, labels=fl.PerObject(3))
    weights = []
    for row in load(source, T.MixUpObjects(alpha=8), batch_size=50):
        own, other = row["labels"]
        assert np.abs(row["image"] - row["depth"]).max() <= 0.5 and len(row["boxes"]) == 2
        weights += [(row["depth"][0, 0, 0] - other) / (own - other)] if own != other else []
    assert len(set(weights)) == len(weights) > 70
    assert np.mean(weights) == pytest.approx(0.5, abs=0.04)
    assert np.std(weights) == pytest.approx((4 * 17) ** -0.5, rel=0.25)


def test_copy_paste_covers_objects():
    def sample(level, *rectangles):
        masks = np.zeros((len(rectangles), 20, 20), np.uint8)
        for mask, (x1, y1, x2, y2) in zip(masks, rectangles, strict=True):
            mask[y1:y2, x1:x2] = 1
        points = [[[x1 + 0.5, y1 + 0.5, 2]] for x1, y1, _, _ in rectangles]
        image = np.full((20, 20, 3), level, np.uint8)
        fields = {"image": image, "classes": image[..., 0], "masks": masks, "keypoints": points}
        return fields | {"boxes": list(rectangles), "labels": [level] * len(rectangles)}

    samples = [sample(1, (0, 0, 10, 4), (1, 8, 5, 12), (12, 12, 18, 18)), sample(2, (0, 0, 6, 14))]
    source = typed(samples, without=["names", "depth", "number"])
    row = load(source, T.CopyPaste(share=1))[0]
    assert row["boxes"].tolist() == [[6, 0, 10, 4], [12, 12, 18, 18], [0, 0, 6, 14]]
    assert row["labels"].tolist() == [1, 1, 2] and row["keypoints"][:, 0, 2].tolist() == [1, 2, 2]
    assert [extent(mask).tolist() for mask in row["masks"]] == row["boxes"].tolist()
    for field in (row["image"][1], row["classes"]):
        np.testing.assert_array_equal(field, 1 + samples[1]["masks"][0])
    assert_same(load(source, T.CopyPaste(share=0)), load(source, []))


def test_partners_go_through_the_steps_before():
    steps = [
        T.Map(labels=lambda x: [y + 1000 for y in x]),
        T.RandomInvert(1),
        T.Mosaic(64, **EXACT),
    ]
    for row in load(scenes(20, 3, ["classes"]), [*steps, T.MixUpObjects()]):
        assert (row["image"][1] == 255).all() and (row["labels"] > 1000).all()
        assert len(np.unique((row["labels"] - 1001) // 4)) > 4


RECIPE = [T.RandomHorizontalFlip(), T.Mosaic(48, p=0.8), T.CopyPaste(p=0.5), T.Resize((40, 40))]


def damaged(count, bad):
    samples = [scene(number) for number in range(count)]
    for number, sample in enumerate(samples):
        data = encode(sample["image"])
        # The first fails as its header is read, and the other only as it is decoded.
        cut = (20, len(data) - 60)[number % 2]
        sample["image"] = data[:cut] if number in bad else data
    return samples


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("bad", [(), (3, 4, 17)])
def test_a_sample_depends_on_neither_batch_size_nor_ranks(is_stream, bad):
    samples = damaged(41, bad)

    def rows(**options):
        source = typed(fl.External(samples) if is_stream else samples)
        return load(source, RECIPE, shuffle=not is_stream, on_error="skip", seed=3, **options)

    def by_index(found):
        return sorted(found, key=lambda row: row["indices"])

    wanted = rows(batch_size=41)
    assert len(wanted) == 41 - len(bad)
    assert_same(rows(batch_size=3, threads=1), wanted)
    shares = [rows(batch_size=5, rank=rank, world_size=2, shard=True) for rank in range(2)]
    assert_same(by_index(shares[0] + shares[1]), by_index(wanted))


@pytest.mark.parametrize("is_stream", [False, True])
def test_resuming_is_exact(is_stream):
    def loader():
        samples = list(map(scene, range(20)))
        return fl.Loader(
            typed(fl.External(samples) if is_stream else samples), RECIPE, batch_size=4
        )

    first, second = loader(), loader()
    batches = iter(first)
    next(batches), next(batches)
    second.load_state_dict(first.state_dict())
    assert_same(samples_of(second), samples_of(batches))


def tiles_of(rows):
    return [set(np.unique(row["image"][2]).tolist()) - {OUTSIDE} for row in rows]


def test_partners_differ_and_come_from_all_of_the_samplers_choice():
    loader = fl.Loader(
        scenes(60), T.Mosaic(32, **EXACT), batch_size=10, sampler=lambda _: range(0, 60, 2)
    )
    epochs = [tiles_of(samples_of(loader)) for _ in range(4)]
    assert epochs[0] != epochs[1] and {len(tiles) for tiles in epochs[0]} == {4}
    partners = [tiles - {2 * at} for epoch in epochs for at, tiles in enumerate(epoch)]
    assert set.union(*partners) == set(range(0, 60, 2))


def test_a_source_of_blocks_is_read_near_each_sample_and_in_its_segment():
    class Segments:
        segments = 2

        def __getitem__(self, positions):
            return positions

    source = scenes(250, 0)
    source._shuffled = lambda seed, epoch: Segments()
    tiles = tiles_of(load(source, T.Mosaic(16, **EXACT), shuffle=True, batch_size=50))
    for number, own in enumerate(tiles):
        assert len(own) == 4 and all(at % 2 == number % 2 and abs(at - number) < 64 for at in own)


@pytest.mark.parametrize("bad", [4, 5])
def test_a_bad_partner_is_named_and_counted_once(bad):
    source = typed(damaged(6, [bad]))
    with pytest.raises(fl.DataError) as caught:
        fl.Loader(source, [T.Mosaic(32), T.CopyPaste()], batch_size=4).peek()
    assert caught.value.index == bad
    loader = fl.Loader(source, T.Mosaic(32), batch_size=2, on_error="skip", max_skipped=0.2)
    assert [row["indices"] for row in samples_of(loader)] == [n for n in range(6) if n != bad]
    assert [error.index for error in loader.errors] == [bad]


def test_a_sample_without_good_partners_is_its_own():
    rows = load(typed(damaged(3, [1, 2])), T.Mosaic(32), on_error="skip")
    assert [row["indices"] for row in rows] == [0]


def test_partners_come_through_a_cache():
    source, small = typed(damaged(9, ())), T.Resize((40, 40))
    cached = fl.Loader(source, [small, T.Cache("memory"), *RECIPE], batch_size=4)
    plain = fl.Loader(source, [small, *RECIPE], batch_size=4)
    for _ in range(2):
        assert_same(samples_of(cached), samples_of(plain))


def test_other_places_in_a_recipe():
    source, mosaic = scenes(8), T.Mosaic(64, fill=0, **NEAREST)
    wanted = fl.Loader(source, mosaic, batch_size=8).peek()
    floats = fl.Loader(source, [mosaic, T.ToTensor()], batch_size=8).peek()
    np.testing.assert_allclose(floats.image, wanted.image / 255, atol=1e-6)
    early = fl.Loader(source, [T.ToTensor(), mosaic], batch_size=8).peek()
    np.testing.assert_allclose(early.image[:, 0] * 255, early.classes % OUTSIDE, atol=1e-4)
    views = fl.Loader(source, T.Views(mosaic, T.Resize((9, 9))), batch_size=8).peek()
    np.testing.assert_array_equal(views.image[0][:, 0], views.classes[0] % OUTSIDE)
    assert list(map(len, views.boxes[1])) == [number % 4 for number in range(8)]
    closing = fl.Loader(source, T.ByEpoch({0: mosaic, 1: T.Resize((64, 64))}), batch_size=8)
    assert [{len(tiles) > 1 for tiles in tiles_of(samples_of(closing))} for _ in range(2)] == [
        {True},
        {False},
    ]
    foreign = [v2.RandomHorizontalFlip(), mosaic, v2.ToImage()]
    assert fl.Loader(source, foreign, batch_size=8).peek().image.shape == (8, 3, 64, 64)


@pytest.mark.parametrize(
    ("steps", "without", "message"),
    [
        (T.On("image", T.Mosaic(8)), [], "On cannot hold it"),
        (T.MixUpObjects(), [], "classes has room for one class"),
        (T.CopyPaste(), ["masks"], "needs a mask for each object"),
        (T.Mosaic(1), [], "no room for four"),
        ([T.Mosaic(8), T.TrackGeometry()], [], "no one original"),
        (T.MixUp(), [], "MixUpObjects"),
        ([T.Mosaic(8), T.Cache("memory")], [], "must come after Cache"),
        ([T.ResizeToGroup([(8, 8)]), T.CopyPaste()], [], "must come after it"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_at_once(steps, without, message):
    with pytest.raises(ValueError, match=message):
        fl.Loader(scenes(2, without=without), steps, batch_size=2)


def test_what_cannot_be_combined_is_refused():
    image = picture(8, 8)
    with pytest.raises(ValueError, match="'label' would describe only one"):
        fl.Loader([(image, 3)], T.Mosaic(8), batch_size=1)
    source = fl.Typed([(image, [[1, 2]])], image=fl.Image(0), points=fl.Keypoints(1))
    with pytest.raises(ValueError, match="points belong to a whole picture"):
        fl.Loader(source, T.Mosaic(8), batch_size=1).peek()
    with pytest.raises(ValueError, match="no 8-bit pixel has the fill value 114"):
        fl.Loader(scenes(1), [T.ToTensor(), T.Mosaic(8)], batch_size=1).peek()
    with pytest.raises(ValueError, match=r"needs an fl\.Loader"):
        fl.apply(T.Mosaic(8), image)


@pytest.mark.parametrize(
    "transforms",
    [
        [T.RandomHorizontalFlip(), COMBINING[2], COMBINING[-1]],
        [COMBINING[3], T.RandomApply([T.MixUpObjects()]), T.Mosaic(40, p=0)],
        [T.MixUpObjects(p=0.5), T.Views([T.Mosaic(40)], [T.Resize(9), T.CopyPaste(p=0.5)])],
    ],
)
def test_a_remote_source_can_be_told_every_partner_in_advance(transforms, monkeypatch):
    loader = fl.Loader(
        scenes(12, without=["classes"]), transforms, batch_size=5, shuffle=True, ragged=True
    )
    epoch, read = loader._host._epoch(Cursor(), Share(0, 1)), []
    original = epoch._source.read
    monkeypatch.setattr(
        epoch._source, "read", lambda at, workers: read.extend(at) or original(at, workers)
    )
    list(loader)
    assert len(read) > 24
    assert sorted(epoch._reads(np.arange(12))) == sorted(read)
