import io
import json
import struct
import sys
import warnings
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageFile

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture, reference, to_pillow
from support.processes import run_python


def test_wild_images(test_data):
    right = 0
    for entry in json.loads((test_data / "wild/images.json").read_text()):
        path = test_data / "wild" / entry["file"]
        if "undecodable" in entry:
            with pytest.raises(fl.DataError, match=rf"{path.name}.*(12-bit|truncated)"):
                fl.decode(path)
            continue
        if entry["format"] == "TIFF" and "frames" in entry:
            with pytest.raises(fl.DataError, match=rf"{path.name}.*stack"):
                fl.decode(path)
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "images with more than 8 bits")
            image = fl.decode(path)
        height, width = entry["upright_height"], entry["upright_width"]
        assert image.shape == (height, width, 3), path
        np.testing.assert_allclose(image.mean((0, 1)), entry["rgb_means"], atol=0.02, err_msg=path)
        if entry["upright_quadrant_means"]:
            halves = np.split(image, [height // 2])
            means = [part.mean() for half in halves for part in np.split(half, [width // 2], 1)]
            np.testing.assert_allclose(means, entry["upright_quadrant_means"], atol=0.02)
        right += 1
    assert right == 79


@pytest.mark.parametrize("format", ["PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000"])
@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA"])
def test_formats_and_modes(format, mode):
    data = encode(picture(21, 34), format)
    np.testing.assert_array_equal(fl.decode(data, mode=mode), reference(data, mode))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation_is_applied_unless_turned_off(format, orientation):
    pixels = picture(21, 34)
    data = encode(pixels, format, orientation)
    np.testing.assert_array_equal(fl.decode(data), reference(data))
    np.testing.assert_array_equal(fl.decode(data, exif=False), reference(encode(pixels, format)))


def test_deep_grey_is_scaled_and_warns_once(tmp_path):
    deep = np.linspace(0, 65535, 600).astype(np.uint16).reshape(20, 30)
    for i in range(5):
        Image.fromarray(deep).save(tmp_path / f"{i}.png")
    with pytest.warns(UserWarning, match="8 bits") as caught:
        batches = list(fl.Loader(fl.ImageFolder(tmp_path), batch_size=2))
    assert len(caught) == 1
    np.testing.assert_array_equal(batches[2].image[0, 1], np.rint(deep / 257))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just some words", "not an image"),
        (b"<!DOCTYPE html><html>404", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (encode(picture(50, 50))[:100], "truncated"),
        (encode(picture(50, 50))[:-300], "truncated"),
        (encode(picture(50, 50), progressive=True)[:-300], "truncated"),
        (encode(picture(50, 50), "PNG")[:-300], "truncated"),
    ],
    ids=range(9),
)
def test_bad_files_are_named_whatever_pillows_switches_say(tmp_path, monkeypatch, data, cause):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    path = tmp_path / "bad.jpg"
    path.write_bytes(data)
    with pytest.raises(fl.DataError, match=rf"bad\.jpg: .*{cause}") as caught:
        fl.decode(path)
    assert caught.value.path == str(path)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_pillows_size_limit_is_neither_used_nor_changed(monkeypatch):
    files = [encode(picture(30, 30), format) for format in ("PNG", "TIFF", "GIF")]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert [fl.decode(data).shape for data in files] == [(30, 30, 3)] * 3
    assert Image.MAX_IMAGE_PIXELS == 10


def test_a_registered_plugin_is_used(monkeypatch):
    class Swatch(ImageFile.ImageFile):
        format = "SWATCH"

        def _open(self):
            self._mode, self._size = "L", (2, 1)
            self.tile = [ImageFile._Tile("raw", (0, 0, 2, 1), 6, "L")]

    monkeypatch.setitem(Image.OPEN, "SWATCH", (Swatch, lambda start: start.startswith(b"swatch")))
    assert fl.decode(b"swatch\x07\x09", mode="L").ravel().tolist() == [7, 9]


def test_an_image_that_claims_too_much_takes_no_memory(tmp_path):
    jpeg = bytearray(encode(picture(16, 16)))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 40_000, 40_000)
    png = bytearray(encode(picture(16, 16), "PNG"))
    struct.pack_into(">II", png, 16, 40_000, 40_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    (tmp_path / "a.jpg").write_bytes(jpeg)
    (tmp_path / "b.png").write_bytes(png)
    script = """
        import resource, sys, feedline as fl
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        for path in sys.argv[1:]:
            try:
                fl.decode(path)
            except fl.DataError as error:
                print(error)
    """
    result = run_python(script, *tmp_path.iterdir(), env={"OPENBLAS_NUM_THREADS": "1"})
    assert result.stdout.count("claims 40000 x 40000 pixels, over the limit of 200,000,000") == 2


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_the_limit_is_the_users(format):
    data = encode(picture(10, 20), format)
    assert fl.decode(data, max_pixels=200).shape == (10, 20, 3)
    with pytest.raises(fl.DataError, match="max_pixels"):
        fl.apply([T.Decode(max_pixels=199)], data)


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.jpg"):
        fl.decode(tmp_path / "gone.jpg")


@pytest.mark.parametrize("options", [{}, {"lossless": True}])
@pytest.mark.parametrize("channels", [3, 4])
def test_webp_in_windows_and_with_damage(options, channels):
    data = encode(picture(45, 70, channels=channels), "WEBP", **options)
    (batch,) = fl.Loader(fl.Typed([(data,)], image=fl.Image(0)), [T.CenterCrop(20)], batch_size=1)
    np.testing.assert_array_equal(
        np.asarray(batch.image)[0].transpose(1, 2, 0), reference(data)[12:32, 25:45]
    )
    with pytest.raises(fl.DataError, match="70 x 45 pixels, over the limit"):
        fl.decode(data, max_pixels=3000)
    for damaged in (data[:-50], data[:29], data[:16] + b"\xff\xff\0\0" + data[20:]):
        with pytest.raises(fl.DataError, match="damaged or truncated"):
            fl.decode(damaged)


@pytest.mark.parametrize("options", [{}, {"lossless": True}])
def test_changed_webp_files_fare_as_with_pillow(options):
    data = encode(picture(9, 14), "WEBP", **options)
    for at in range(min(len(data), 200)):
        changed = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        try:
            expected = reference(changed)
        except OSError:
            with pytest.raises(fl.DataError):
                fl.decode(changed)
        else:
            np.testing.assert_array_equal(fl.decode(changed), expected)


def heic_of(pixels, **options):
    out = io.BytesIO()
    pillow_heif.from_pillow(to_pillow(pixels)).save(
        out, quality=-1, chroma=444, matrix_coefficients=0, **options
    )
    return out.getvalue()


@pytest.mark.parametrize(("channels", "mode"), [(1, "L"), (3, "RGB"), (4, "RGBA")])
def test_heic_needs_no_registering(channels, mode):
    pixels = picture(67, 70, channels=channels)
    np.testing.assert_array_equal(fl.decode(data := heic_of(pixels), mode=mode), pixels)
    with pytest.raises(fl.DataError, match="70 x 67 pixels, over the limit"):
        fl.decode(data, max_pixels=4000)


def test_heic_comes_out_upright():
    pixels, exif = picture(64, 80), Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(
        fl.decode(heic_of(pixels, exif=exif.tobytes())), np.rot90(pixels, -1)
    )


def test_a_cut_heic_file_is_refused_whatever_pillow_is_told(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(fl.DataError, match="damaged or truncated"):
        fl.decode(heic_of(picture(64, 64))[:-2000])


def test_heic_names_its_extra(monkeypatch):
    data = heic_of(picture(64, 64))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(fl.DataError, match=r"HEIF.*feedline\[heic\]"):
        fl.decode(data)
