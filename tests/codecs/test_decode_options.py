import numpy as np
import pytest
from PIL import ImageFile

import feedline as fl
from feedline import transforms as T
from support.images import encode, from_pillow, picture, reference, to_pillow
from support.paths import same_on_each_path


def large_photo(height, width):
    """Detail at the scale of the output, so that a shift by a fraction of its pixel shows."""
    return from_pillow(to_pillow(picture(41, 53) // 2 + 64).resize((width, height), 3))


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_fast_decoding_is_close_and_the_same_on_each_path(subsampling, orientation):
    data = encode(
        large_photo(441, 457), orientation=orientation, subsampling=subsampling, quality=95
    )
    for seed, size in enumerate([150, 70, 35]):
        steps = [T.RandomResizedCrop(size, scale=(0.7, 1)), T.RandomVerticalFlip()]
        exact = fl.apply(steps, data, seed)
        fast = same_on_each_path(fl.apply, [T.Decode(fast=True), *steps], data, seed)
        assert 0 < np.abs(fast - exact.astype(int)).mean() < 1.5


@pytest.mark.parametrize(
    "steps", [[], [T.Resize(60)], [T.Resize(20, "nearest")], [T.CenterCrop(9)]]
)
def test_fast_decoding_is_exact_unless_the_image_is_halved(steps):
    data = encode(picture(100, 110))
    np.testing.assert_array_equal(
        fl.apply([T.Decode(fast=True), *steps], data), fl.apply(steps, data)
    )


def test_truncated_images_are_accepted_and_counted_on_request(tmp_path, monkeypatch):
    pixels = picture(64, 64)
    whole = [encode(pixels), encode(pixels, progressive=True), encode(pixels, "PNG")]
    files = [*whole, *(data[:-500] for data in whole), whole[0][:-500] + b"\xff\xd9"]
    for number, data in enumerate(files):
        (tmp_path / f"{number}.jpg").write_bytes(data)
    loader = fl.Loader(
        fl.ImageFolder(tmp_path), T.Decode(truncated=True), batch_size=9, layout="NHWC"
    )
    images = loader.peek().image
    assert loader.stats().truncated == 4
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    np.testing.assert_array_equal(images, [reference(data) for data in files])
    np.testing.assert_array_equal(images, [fl.decode(data, truncated=True) for data in files])
    with pytest.raises(fl.DataError, match="truncated"):
        fl.decode(files[3])
    with pytest.raises(fl.DataError, match="empty"):
        fl.apply(T.Decode(truncated=True), b"")
