"""HSV jitter, AugMix, noise, compression and elastic distortion."""

import colorsys

import numpy as np
import pytest
import torch
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

import feedline as fl
from feedline import transforms as T
from feedline._plan.rng import BatchRNG
from support.images import picture
from support.recipes import variants
from support.scenes import OUTSIDE, extent, samples_of, scenes


def as_tensor(image):
    return torch.from_numpy(image.transpose(2, 0, 1).copy())


def test_hsv_jitter_rounds_what_colorsys_gives():
    image = np.random.default_rng(0).integers(0, 256, (8, 16, 3), np.uint8)
    image[0, :3] = [[0] * 3, [255] * 3, [255, 0, 0]]
    rng = BatchRNG.for_positions(0, 0, np.arange(12)).branch(0)
    amounts = zip(*(rng.uniform(-most, most) for most in (0.5, 0.7, 0.4)), strict=True)
    colors = [colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3) / 255]
    for made, (turn, more, brighter) in zip(
        variants(T.RandomHSV(0.5), image, 12), amounts, strict=True
    ):
        wanted = [
            colorsys.hsv_to_rgb((h + turn) % 1, min(s * (1 + more), 1), min(v * (1 + brighter), 1))
            for h, s, v in colors
        ]
        np.testing.assert_allclose(made.reshape(-1, 3), 255 * np.array(wanted), atol=0.51)
    levels = np.ravel(variants(T.RandomHSV(), np.full((1, 1, 1), 100, np.uint8), 200))
    assert 60 <= levels.min() < 64 and 136 < levels.max() <= 140


@pytest.mark.parametrize("options", [{}, {"severity": 9, "chain_depth": 1, "all_ops": False}])
def test_augmix_changes_images_as_much_as_torchvisions(options):
    image, step = picture(24, 32), v2.AugMix(**options)
    torch.manual_seed(0)
    theirs = [step(as_tensor(image)).permute(1, 2, 0).numpy() for _ in range(200)]
    ours, theirs = (
        np.abs(np.array(made, float) - image).mean(axis=(1, 2, 3))
        for made in (variants(T.AugMix(**options), image, 200), theirs)
    )
    # Three standard errors of the difference.
    assert ours.mean() == pytest.approx(theirs.mean(), abs=3 * theirs.std() * (2 / 200) ** 0.5)
    assert ours.std() == pytest.approx(theirs.std(), rel=0.3)


def test_augmix_leaves_other_rows_and_refuses_annotations():
    image, step = picture(24, 32), T.RandomApply([T.AugMix()])
    made = variants(step, image, 40)
    assert 10 < sum(np.array_equal(each, image) for each in made) < 30
    np.testing.assert_array_equal(variants(step, image, 3), made[:3])
    with pytest.raises(ValueError, match="no box, mask or raster can follow"):
        fl.Loader(scenes(2), step, batch_size=2)


def test_gaussian_noise():
    grey = np.full((100, 100, 3), 100, np.uint8)
    noise = fl.apply(T.GaussianNoise(0.02, 0.04), grey, 0) - 100.0
    assert (noise.mean(), noise.std()) == pytest.approx((0.02 * 255, 0.04 * 255), abs=0.2)
    for clip in (False, True):
        floats = fl.apply([T.ToTensor(), T.GaussianNoise(sigma=1, clip=clip)], grey, 0)
        assert floats.dtype == np.float32 and (floats.min() == 0 and floats.max() == 1) == clip
    with pytest.raises(ValueError, match="needs floats"):
        fl.apply(T.GaussianNoise(clip=False), grey)


@pytest.mark.filterwarnings("ignore:The image decoding")
@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_equals_torchvisions(channels):
    image = picture(24, 32)[..., :channels]
    wanted = {F.jpeg(as_tensor(image), q).permute(1, 2, 0).numpy().tobytes() for q in (20, 21)}
    assert {made.tobytes() for made in variants(T.JPEG((20, 21)), image, 12)} == wanted


def test_an_elastic_field_is_as_strong_and_as_smooth_as_torchvisions():
    def measures(shifts):
        return shifts.std(), np.diff(shifts, axis=1).std(), np.diff(shifts, axis=2).std()

    ramp = np.indices((200, 200), np.float32)[1]
    source = fl.Typed([(ramp,)] * 4, x=fl.Raster(0))
    (moved,) = fl.Loader(source, T.ElasticTransform(40, (2, 4)), batch_size=4).peek()
    torch.manual_seed(0)
    step = v2.ElasticTransform(40, (2, 4))
    fields = [step.make_params([torch.zeros(1, 200, 200)])["displacement"] for _ in range(4)]
    inner = np.s_[:, 10:-10, 10:-10]
    wanted = measures(torch.cat(fields)[..., 0].numpy()[inner] * 100)
    assert measures((moved[:, 0] - ramp)[inner]) == pytest.approx(wanted, rel=0.1)


@pytest.mark.parametrize("alpha", [0, 30, 150])
def test_every_field_follows_an_elastic_transform(alpha):
    step = T.ElasticTransform(alpha, interpolation="nearest", fill=OUTSIDE)
    for row in samples_of(fl.Loader(scenes(8), step, batch_size=4, ragged=True)):
        np.testing.assert_array_equal(row["image"][0], row["classes"])
        np.testing.assert_array_equal(row["depth"][0], row["classes"])
        objects = (row[name] for name in ("boxes", "masks", "labels", "keypoints"))
        for box, mask, label, ((x, y, _),) in zip(*objects, strict=True):
            np.testing.assert_array_equal(mask, row["classes"] == label)
            np.testing.assert_array_equal(extent(mask), box)
            assert mask[int(y), int(x)]


@pytest.mark.filterwarnings("error")
def test_identity():
    image = picture(8, 8)
    for step in (T.Identity(), v2.Identity(), T.ElasticTransform(0)):
        np.testing.assert_array_equal(variants(step, image, 1)[0], image)
