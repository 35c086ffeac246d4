import io

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms as T
from support.images import encode, from_pillow, picture, reference, to_pillow


def drawing(ink=(0, 0, 0)):
    """One colour everywhere, and a stroke in alpha that a glance at a few pixels would miss."""
    pixels = np.full((40, 50, 4), (*ink, 0), np.uint8)
    pixels[1, 3:30, 3] = np.linspace(20, 255, 27)
    return pixels


def blended(pixels, color):
    alpha = pixels[..., 3:] / 255
    return pixels[..., :3] * alpha + np.asarray(color) * (1 - alpha)


def with_palette():
    image = Image.fromarray((drawing()[..., 3] > 0).astype(np.uint8)).convert("P")
    image.putpalette([0] * 6)
    image.info["transparency"] = 0
    return image


def saved(image, format):
    image.save(file := io.BytesIO(), format)
    return file.getvalue()


def first(images, *steps):
    samples = [{"image": image} for image in images]
    recipe = [*steps, T.CenterCrop((40, 50))]
    return fl.Loader(samples, recipe, batch_size=len(images), layout="NHWC").peek().image


@pytest.mark.parametrize(
    "image",
    [
        encode(drawing(), "PNG"),
        encode(drawing(), "TIFF"),
        encode(drawing((9, 60, 30)), "WEBP", exact=True),
        encode(drawing()[..., 2:], "PNG"),
        saved(with_palette(), "PNG"),
        drawing(),
        to_pillow(drawing()),
        with_palette(),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_picture_that_is_only_in_alpha_is_refused_until_it_is_blended(image, mode):
    with pytest.raises(fl.DataError, match=r"alpha.*T\.Decode\(background=255\)"):
        first([image], T.Decode(mode))
    pixels = first([image], T.Decode(mode, background=255))[0]
    assert pixels[0].min() == 255 and pixels[1, 29].max() < 70
    assert first([image], T.Decode("RGBA"))[0, 1, 29, 3] == 255


def test_white_ink_is_offered_a_black_ground():
    with pytest.raises(fl.DataError, match="background=0"):
        fl.decode(encode(drawing((255, 255, 255)), "PNG"))


@pytest.mark.parametrize("color", [0, 255, (10, 200, 90), np.array([1, 2, 3])])
def test_blending_is_the_same_for_files_and_pixels(color):
    pixels, step = picture(40, 50, channels=4), T.Decode(background=color)
    data, jpeg = encode(pixels, "PNG"), encode(pixels[..., :3])
    mixed = first([data, pixels, to_pillow(pixels), jpeg], step)
    np.testing.assert_allclose(mixed[0], blended(pixels, color), atol=0.51)
    np.testing.assert_array_equal(mixed[1:3], [mixed[0]] * 2)
    np.testing.assert_array_equal(first([pixels], step)[0], mixed[0])
    np.testing.assert_array_equal(mixed[3], reference(jpeg))


@pytest.mark.filterwarnings("ignore:images with more than 8 bits")
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_a_transparent_grey_level_is_blended(scale):
    data = encode(np.uint8([[0, 7, 90]]) * scale, "PNG", transparency=7 * int(scale))
    assert fl.apply(T.Decode("L", background=200), data).ravel().tolist() == [0, 200, 90]


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_photos_with_alpha_open_without_a_word(tmp_path, format):
    tinted, dotted = np.full((40, 50, 4), 128, np.uint8), drawing()
    dotted[1, 20:29, 0] = 255
    for number, pixels in enumerate([picture(40, 50, channels=4), tinted, dotted]):
        (tmp_path / f"{number}.png").write_bytes(encode(pixels, format))
    images = fl.Loader(fl.ImageFolder(tmp_path), batch_size=3, layout="NHWC").peek().image
    np.testing.assert_array_equal(images, [reference(path) for path in sorted(tmp_path.iterdir())])
    photo = to_pillow(picture(40, 50, channels=4))
    np.testing.assert_array_equal(first([photo])[0], from_pillow(photo.convert("RGB")))


@pytest.mark.parametrize("background", [256, -1, 1.0, (1, 2), "white", True])
def test_a_wrong_background(background):
    with pytest.raises((TypeError, ValueError), match="background"):
        T.Decode(background=background)


def test_a_background_cannot_go_with_rgba():
    with pytest.raises(ValueError, match="RGBA"):
        T.Decode("RGBA", background=0)
