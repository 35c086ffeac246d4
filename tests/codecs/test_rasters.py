import io

import numpy as np
import pytest
import tifffile

import feedline as fl
from feedline._codecs.pillow import PillowImage
from feedline.compat.mxnet import _pictures
from feedline.compat.rocal._data.supply import _RocalDecode
from support.images import encode, picture, reference, to_pillow

pytestmark = pytest.mark.filterwarnings("ignore:images with more than 8 bits")


def tiff(*pages, byteorder="<", bigtiff=False, imagej=False, **options):
    """A page is an array, or an array and its own options."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file, byteorder=byteorder, bigtiff=bigtiff, imagej=imagej) as writer:
        for page in pages:
            values, own = page if isinstance(page, tuple) else (page, {})
            writer.write(values, **options, **own)
    return file.getvalue()


def widened(levels, dtype):
    if dtype == "float32":
        return np.float32(levels / 255)
    limits = np.iinfo(dtype)
    return (levels.astype(int) * (limits.max - limits.min) // 255 + limits.min).astype(dtype)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}], ids=str)
class TestSamplesAreScaledByTheirType:
    @pytest.mark.parametrize("dtype", ["int8", "uint16", "int16", "float32"])
    def test_grey(self, dtype, byteorder, options):
        levels = picture(20, 24, channels=1) // 2 + 9
        data = tiff(widened(levels[..., 0], dtype), byteorder=byteorder, **options)
        np.testing.assert_array_equal(fl.decode(data, mode="L"), levels)

    def test_colour_in_separate_planes(self, byteorder, options):
        levels = picture(20, 24)
        planes = widened(levels.transpose(2, 0, 1), "uint16")
        layout = {"photometric": "rgb", "planarconfig": "separate", **options}
        np.testing.assert_array_equal(
            fl.decode(tiff(planes, byteorder=byteorder, **layout)), levels
        )


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_white_may_be_zero(dtype):
    levels = picture(20, 24, channels=1)
    data = tiff(widened(levels[..., 0], dtype), photometric="miniswhite")
    np.testing.assert_array_equal(fl.decode(data, mode="L"), 255 - levels)


@pytest.mark.parametrize("format", ["TIFF", "PPM"])
@pytest.mark.parametrize(
    ("value", "named"), [(1.02, "1.02"), (255, "255"), (-0.5, "-0.5"), (np.nan, "NaN")]
)
def test_floats_outside_0_to_1_are_refused(format, value, named):
    plane = np.full((8, 8), 0.5, np.float32)
    plane[3, 3] = value
    with pytest.raises(fl.DataError, match=f"{named}.*range 0 to 1"):
        fl.decode(encode(plane, format))


def test_32_bit_integers_are_refused():
    with pytest.raises(fl.DataError, match="32-bit integers"):
        fl.decode(tiff(np.full((8, 8), 200, np.int32)))


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(
    ("photometric", "extras", "dtype"),
    [
        ("rgb", [0], "uint8"),
        ("rgb", [2, 0], "uint8"),
        ("minisblack", [0], "uint8"),
        ("minisblack", [0] * 12, "uint16"),
    ],
)
def test_further_bands_are_refused(photometric, extras, dtype, planar):
    bands = len(extras) + (3 if photometric == "rgb" else 1)
    values = np.zeros((8, 9, bands) if planar == "contig" else (bands, 8, 9), dtype)
    data = tiff(values, photometric=photometric, planarconfig=planar, extrasamples=extras)
    with pytest.raises(fl.DataError, match=f"{bands} bands.*beyond colour and alpha"):
        fl.decode(data, mode="RGBA")


def test_a_fourth_band_of_jpeg_2000_must_be_declared_as_alpha():
    data = encode(pixels := picture(8, 9, channels=4), "JPEG2000")
    np.testing.assert_array_equal(fl.decode(data, mode="RGBA"), pixels)
    with pytest.raises(fl.DataError, match="4 bands"):
        fl.decode(data.replace(b"cdef", b"free"))


PAGE = picture(16, 20)


@pytest.mark.parametrize(
    "data",
    [
        tiff(PAGE, PAGE),
        tiff(PAGE, PAGE, bigtiff=True),
        tiff(PAGE, PAGE[::4, ::4], PAGE[1:]),
        tiff(PAGE[::4, ::4], PAGE),
        tiff(np.zeros((5, 8, 9), np.uint8), imagej=True, truncate=True),
        tiff(np.zeros((5, 16, 16), np.uint8), volumetric=True, tile=(16, 16)),
    ],
    ids=range(6),
)
def test_stacks_are_refused(data):
    with pytest.raises(fl.DataError, match="TIFF stack"):
        fl.decode(data)


@pytest.mark.parametrize(
    "others",
    [[PAGE[::2, ::2], PAGE[::4, ::4]], [(PAGE[1:], {"subfiletype": 1})]],
    ids=["unflagged", "flagged"],
)
def test_a_tiff_with_thumbnails_gives_its_picture(others):
    np.testing.assert_array_equal(fl.decode(tiff(PAGE, *others)), PAGE)


@pytest.mark.parametrize("format", ["MPO", "GIF", "PNG", "WEBP"])
def test_phones_files_and_animations_open_without_a_word(tmp_path, format):
    data = encode(PAGE, format, save_all=True, append_images=[to_pillow(255 - PAGE)])
    (tmp_path / f"a.{format.lower()}").write_bytes(data)
    batch = fl.Loader(fl.ImageFolder(tmp_path), batch_size=1, layout="NHWC").peek()
    np.testing.assert_array_equal(batch.image[0], reference(data))


@pytest.mark.parametrize(
    "data",
    [
        tiff(PAGE, 255 - PAGE),
        tiff(picture(16, 20, channels=4), photometric="rgb", extrasamples=[0]),
        encode(picture(16, 20, channels=4) * np.uint8([0, 0, 0, 1]), "PNG"),
    ],
    ids=["stack", "bands", "alpha"],
)
def test_drop_ins_read_what_opencv_reads(data):
    np.testing.assert_array_equal(_pictures.decode(data, 1), reference(data))
    np.testing.assert_array_equal(PillowImage(data, _RocalDecode()).pixels(), reference(data))
