"""Every path that the processor has gives the same bytes, whatever is left of a vector.

Other tests hold the results to independent references. These need neither PyTorch nor OpenCV, so
that they also run under an emulator.
"""

import json

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import _native
from feedline import transforms as T
from feedline._plan.ops import Enhancement, HueSpace, Levels
from support import release
from support.images import encode, picture, reference
from support.paths import on_each_path, same_on_each_path

# Around the multiples of 16, 32 and 64 bytes.
WIDTHS = [1, 3, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 96, 97, 131]


class Edit(T.Transform):
    def __init__(self, function):
        self.function = function

    def edit(self, plan, rng):
        self.function(plan)


def noise(height, width, channels=3):
    return np.random.default_rng(width).integers(0, 256, (height, width, channels), np.uint8)


def same(steps, image, **options):
    return same_on_each_path(lambda: fl.apply(steps, image, 0, **{"layout": "NHWC"} | options))


def test_a_path_is_chosen_by_its_name():
    chosen = on_each_path(_native.path)
    assert list(chosen) == list(chosen.values()) == _native.paths()
    assert _native.path() == _native.paths()[-1]
    with pytest.raises(RuntimeError, match="no such path"):
        _native.set_path("mmx")


@pytest.mark.parametrize("name", ["train", "alpha", "fast", "colours", "policies", "mxnet train"])
def test_each_path_gives_the_stored_digests(name):
    stored = json.loads((release.RELEASE / "digests.json").read_text())[name]
    assert on_each_path(lambda: release.digest(name)) == dict.fromkeys(_native.paths(), stored)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_decoding(subsampling, progressive):
    for width in WIDTHS:
        data = encode(picture(19, width, width), subsampling=subsampling, progressive=progressive)
        np.testing.assert_array_equal(same([], data), reference(data))


@pytest.mark.parametrize("name", ["nearest", "box", "bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("shrink", [0.3, 0.9, 1.4, 2.5, 3.2, 4.1, 4.5, 7, 30])
def test_resizing(name, shrink):
    """Each way of picking the taps has a range of scales, which depends on the vector's size."""
    for width in (5, 33, 100):
        pixels = noise(9, round(width * shrink))
        wide = Image.fromarray(pixels).resize((width, 9), Image.Resampling[name.upper()])
        flipped = same([T.Resize((9, width), name), T.RandomHorizontalFlip(1)], pixels)
        np.testing.assert_array_equal(flipped[:, ::-1], wide)
        pixels = noise(round(7 * shrink), width)
        tall = Image.fromarray(pixels).resize((width, 7), Image.Resampling[name.upper()])
        np.testing.assert_array_equal(same([T.Resize((7, width), name)], pixels), tall)


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
@pytest.mark.parametrize("flips", [0, 1])
def test_resizing_masks(dtype, flips):
    def resized(mask, width):
        source = fl.Typed([(mask,)], mask=fl.Mask(0, dtype=dtype))
        steps = [T.Resize((7, width)), T.RandomHorizontalFlip(flips)]
        return next(iter(fl.Loader(source, steps, batch_size=1)))["mask"].reshape(7, width)

    for before, after in [(1, 70), (40, 131), (130, 129), (200, 65), (900, 11), (2000, 3)]:
        mask = noise(5, before)[..., 0]
        expected = np.asarray(Image.fromarray(mask).resize((after, 7), Image.Resampling.NEAREST))
        ours = same_on_each_path(resized, mask, after)
        np.testing.assert_array_equal(ours, expected[:, ::-1] if flips else expected)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_storing(layout, dtype, channels):
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    steps = [T.Decode(mode), T.Normalize([0.4, 0.5, 0.6, 0.7][:channels], [0.3] * channels)]
    # The large ones are written past the cache.
    for size in [*((3, width) for width in WIDTHS), (192, 192), (200, 168), (191, 193)]:
        same(steps, noise(*size, channels), layout=layout, dtype=dtype)


STEPS = {
    **{
        quality.name: lambda plan, quality=quality: plan.enhance(quality, 1.37)
        for quality in Enhancement
    },
    **{space.name: lambda plan, space=space: plan.shift_hue(space, 40) for space in HueSpace},
    **{levels.name: lambda plan, levels=levels: plan.adjust_levels(levels) for levels in Levels},
}


@pytest.mark.parametrize("name", STEPS)
def test_colour_steps(name):
    for width in WIDTHS:
        same([Edit(STEPS[name])], noise(4, width))


def test_records_and_text(tmp_path):
    """The checksums of TFRecord, and the search for the ends of rows and quotes."""
    stored = json.loads((release.RELEASE / "digests.json").read_text())["tfrecord"]
    assert set(on_each_path(release.digest, "tfrecord").values()) == {stored}
    rows = [f'"{"0" * zeros}{zeros}",{"0" * (40 - zeros)}7' for zeros in range(40)]
    (tmp_path / "a.csv").write_text("\n".join(["a,b", *rows]))
    batch = next(iter(fl.Loader(fl.CSV(tmp_path / "a.csv"), batch_size=40)))
    assert batch["data"].tolist() == [[zeros, 7] for zeros in range(40)]
