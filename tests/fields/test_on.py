"""T.On, in sources of every sort."""

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.images import picture

IMAGE = picture(12, 16)
DEPTH = IMAGE.astype(np.float32) * 100
PAIRS = fl.Typed([(IMAGE, DEPTH)] * 4, noisy=fl.Image(0), clean=fl.Image(0), depth=fl.Raster(1))


def jitter(value, rng):
    return value + rng.normal(size=value.shape).astype(np.float32)


def test_steps_reach_only_the_named_fields():
    steps = [
        T.RandomHorizontalFlip(1),
        T.On("noisy", [T.GaussianBlur(5, 2.0), T.Resize((6, 8))]),
        T.On("depth", T.Normalize((1, 2, 3), (10, 20, 30))),
    ]
    noisy, clean, depth = fl.Loader(PAIRS, steps, batch_size=1, layout="NHWC").peek()
    alone = fl.apply([steps[0], *steps[1].transforms], IMAGE, layout="NHWC")
    np.testing.assert_array_equal(noisy[0], alone)
    np.testing.assert_array_equal(clean[0], IMAGE[:, ::-1])
    np.testing.assert_allclose(depth[0], (DEPTH[:, ::-1] - (1, 2, 3)) / (10, 20, 30), atol=1e-3)


def test_geometry_goes_on_after_a_function_on_floats():
    steps = [T.On("depth", np.log1p), T.CenterCrop(4), T.RandomVerticalFlip(1)]
    batch = fl.Loader(PAIRS, steps, batch_size=1, layout="NHWC").peek()
    np.testing.assert_array_equal(batch.depth[0], np.log1p(DEPTH)[7:3:-1, 6:10])
    np.testing.assert_array_equal(batch.clean[0], IMAGE[7:3:-1, 6:10])


@pytest.mark.parametrize(
    "make",
    [
        lambda rows: fl.TensorDataset(rows, np.arange(6)),
        lambda rows: list(zip(rows, range(6), strict=True)),
        lambda rows: fl.External(list(zip(rows, range(6), strict=True))),
        lambda rows: fl.Typed(fl.External([{"x": row} for row in rows]), data=fl.Value("x")),
    ],
)
def test_a_function_on_rows_is_seeded_by_position(make):
    rows = np.zeros((6, 3), np.float32)

    def epoch(number=0, **options):
        loader = fl.Loader(make(rows), T.On("data", jitter), **options)
        loader.set_epoch(number)
        return np.concatenate([batch.data for batch in loader])

    noisy = epoch(batch_size=6)
    assert noisy.dtype == np.float32 and len(np.unique(noisy)) == 18 and not rows.any()
    np.testing.assert_array_equal(epoch(batch_size=4, threads=1), noisy)
    assert (epoch(1, batch_size=6) != noisy).all() and (epoch(batch_size=6, seed=1) != noisy).all()


def test_a_function_that_edits_its_value_leaves_the_data_set_alone():
    samples = [{"tokens": [1, 2], "meta": {"seen": 0}, "x": np.zeros(2)}]

    def count(value):
        value["seen"] += 1
        return value

    loader = fl.Loader(samples, T.On("meta", count), batch_size=1)
    assert [batch.meta for _ in range(2) for batch in loader] == [[{"seen": 1}]] * 2


def test_a_stream_takes_declared_pictures():
    samples = ((IMAGE, DEPTH) for _ in range(3))
    stream = fl.Typed(samples, image=fl.Image(0), depth=fl.Raster(1))
    batches = list(fl.Loader(stream, T.RandomHorizontalFlip(1), batch_size=2, layout="NHWC"))
    np.testing.assert_array_equal(batches[1].depth, [DEPTH[:, ::-1]])
    with pytest.raises(fl.DataError, match=r"fl\.Typed"):
        list(fl.Loader(fl.External([(IMAGE, DEPTH)]), T.RandomHorizontalFlip(), batch_size=1))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([T.On("dept", np.abs)], "no field 'dept'; there are: noisy, clean, depth"),
        ([T.On("depth", T.ColorJitter(0.2))], "depth is a Raster"),
    ],
)
def test_refusals_come_when_the_loader_is_made(steps, words):
    with pytest.raises(ValueError, match=words):
        fl.Loader(PAIRS, steps, batch_size=1)


def test_fields_that_were_resized_apart_share_no_more_geometry():
    with pytest.raises(ValueError, match="no longer have the same size"):
        fl.Loader(PAIRS, [T.On("noisy", T.Resize(6)), T.CenterCrop(4)], batch_size=1).peek()
