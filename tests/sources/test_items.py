import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import feedline as fl
from feedline import transforms as T
from support.images import picture, reference, row_digests, to_pillow
from support.rows import real_rows

RECIPE = [T.RandomResizedCrop(16), T.RandomHorizontalFlip()]


class Computed:
    def __init__(self, count, function):
        self.count, self.function = count, function

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        assert type(index) is int
        return self.function(index)


def test_a_table_is_collated_as_in_pytorch():
    def sample(i):
        return {"x": torch.full((2, 3), i / 2), "y": i, "mask": np.arange(3) < i, "name": f"n{i}"}

    ours = fl.Loader(Computed(7, sample), batch_size=3, framework="torch")
    for batch, expected in zip(ours, DataLoader(Computed(7, sample), 3), strict=True):
        assert batch.name == expected.pop("name")
        torch.testing.assert_close(dict(zip(expected, batch, strict=False)), expected)


def test_tuples_unpack_whole():
    dataset = [([0.5, i], i, "text") for i in range(4)]
    loader = fl.Loader(dataset, batch_size=2)
    data, label, text = batch = loader.peek()
    assert loader.source is dataset
    assert batch.fields == ("data", "label", "field2", "indices")
    assert (data.dtype, data.tolist()) == (np.float32, [[0.5, 0], [0.5, 1]])
    assert (label.dtype, text) == (np.int64, ["text", "text"])


def test_shapes_that_differ_need_ragged():
    dataset = [{"tokens": list(range(i)), "label": i} for i in (2, 0, 3, 1)]
    with pytest.raises(ValueError, match=r"'tokens' has the shape \(2,\).*ragged=True"):
        fl.Loader(dataset, batch_size=3).peek()
    first, last = fl.Loader(fl.Subset(dataset, range(4)), batch_size=3, ragged=True)
    assert first.tokens.pad(-1).tolist() == [[0, 1, -1], [-1, -1, -1], [0, 1, 2]]
    assert first.tokens.dtype == np.int64
    assert isinstance(last.tokens, fl.TensorBatch)


def test_every_form_of_image_gives_the_folders_pixels(folder):
    source = fl.ImageFolder(folder)
    forms = [str, lambda p: np.fromfile(p, np.uint8), reference, lambda p: to_pillow(reference(p))]
    expected = row_digests(fl.Loader(source, RECIPE, batch_size=5, shuffle=True))
    for choose in [*(lambda i, form=form: form for form in forms), lambda i: forms[i % 4]]:
        dataset = [(choose(i)(key), source.labels[i]) for i, key in enumerate(source.keys)]
        assert row_digests(fl.Loader(dataset, RECIPE, batch_size=5, shuffle=True)) == expected


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_pixels_take_the_mode_of_the_recipe(mode):
    images = [to_pillow(picture(9, 8, channels=channels)) for channels in (1, 2, 3, 4)]
    images.append(images[2].quantize(16))
    batch = fl.Loader(images, [T.Decode(mode=mode)], batch_size=5, layout="NHWC").peek()
    for ours, image in zip(batch.image, images, strict=True):
        np.testing.assert_array_equal(ours.squeeze(), image.convert(mode))


def test_a_torchvision_data_set(folder):
    from torchvision.datasets import ImageFolder

    dataset = ImageFolder(folder)
    images, labels = fl.Loader(dataset, batch_size=3, layout="NHWC", ragged=True).peek()
    np.testing.assert_array_equal(images[2], dataset[2][0])
    assert labels.tolist() == fl.Subset(dataset, [0, 1, 2]).labels.tolist() == dataset.targets[:3]


def test_an_exception_names_its_sample_and_can_be_skipped():
    dataset = Computed(6, lambda i: 12 // (i % 4))
    with pytest.raises(fl.DataError, match="record 0: ZeroDivisionError") as caught:
        list(fl.Loader(dataset, batch_size=3))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    loader = fl.Loader(dataset, batch_size=3, on_error="skip")
    assert real_rows(loader) == [1, 2, 3, 5]
    assert [error.index for error in loader.errors] == [0, 4]


@pytest.mark.parametrize(
    ("dataset", "words"),
    [
        ("a/path", "must be a source"),
        (iter([1]), "must be a source"),
        ([], "no samples"),
        ([torch.zeros(3, 8, 8, dtype=int)], r"uint8 array .* not int64 of shape .*fl.Raster"),
        ([torch.full((3, 8, 8), -2.0)], "outside the range 0 to 1.*fl.Raster"),
        ([{"pixels": picture(4, 4)}], 'need a field "image"'),
        ([(picture(4, 4), 1), (picture(4, 4),)], r"record 1: .* has the fields \['image'\]"),
        (["/no/such.jpg"], "/no/such.jpg: cannot be read"),
    ],
)
def test_refusals(dataset, words):
    with pytest.raises((TypeError, ValueError), match=words):
        list(fl.Loader(dataset, RECIPE, batch_size=2))


def test_an_object_that_is_not_indexed_by_position():
    with pytest.raises(KeyError, match=r"^0\na source must give a sample for each position"):
        fl.Loader({"x": [1, 2], "y": [3, 4]}, batch_size=1)
