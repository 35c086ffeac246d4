"""The native PNG decoder, against the numbers that were written and against Pillow."""

import contextlib
import itertools
import zlib

import numpy as np
import pytest

import feedline as fl
from feedline import _native
from feedline import transforms as T
from feedline._codecs import pillow, planes, png
from support.images import encode, picture, reference
from support.pngs import (
    GREY,
    GREY_ALPHA,
    KINDS,
    PALETTE,
    RGB,
    RGBA,
    chunk,
    exif_chunk,
    filtered,
    png_of,
    samples_of,
    wrapped,
)

pytestmark = pytest.mark.filterwarnings("ignore:images with more than 8 bits", "ignore:Palette")


@contextlib.contextmanager
def only_native():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pillow.PillowImage, "__init__", None)
        patch.setattr(planes, "_open_with_pillow", None)
        yield


@contextlib.contextmanager
def only_pillow():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_native, "describe_pngs", lambda blobs, table: table.fill(0))
        patch.setattr(_native, "png_layout", lambda data: None)
        yield


def loaded(files, steps=(), kind=None, **options):
    source = fl.Typed([(file,) for file in files], picture=kind or fl.Image(0))
    with fl.Loader(source, list(steps), batch_size=len(files), threads=1, **options) as loader:
        return np.asarray(next(iter(loader))["picture"])


def outcome(work, *arguments, **options):
    try:
        return work(*arguments, **options)
    except fl.DataError as error:
        return str(error)


def assert_as_with_pillow(work, *arguments, **options):
    with only_pillow():
        expected = outcome(work, *arguments, **options)
    np.testing.assert_equal(outcome(work, *arguments, **options), expected)
    return expected


def stored_numbers(data):
    *shape, bits = _native.png_layout(data)
    return png.decode(data, tuple(shape), bits)


@pytest.fixture(params=_native.paths())
def every_path(request):
    _native.set_path(request.param)
    yield
    _native.set_path(_native.paths()[-1])


@pytest.mark.parametrize(("color", "bits"), KINDS)
def test_every_kind_gives_the_numbers_that_were_written(color, bits, every_path):
    for seed, size in enumerate([(1, 1), (1, 70), (40, 1), (16, 16), (17, 5), (49, 131)]):
        samples = samples_of(*size, color, bits, seed)
        gain = 255 // (2**bits - 1) if color == GREY and bits in (2, 4) else 1
        found = stored_numbers(png_of(samples, color, bits, seed))
        np.testing.assert_array_equal(found, samples * gain, strict=True)


@pytest.mark.parametrize(
    ("level", "strategy"), [(0, 0), (1, 0), (9, 0), *((6, s) for s in range(5))]
)
def test_every_way_to_compress(level, strategy, each_path):
    pictures = samples_of(300, 400, RGB, 8), picture(20, 5000), np.zeros((300, 500, 3), np.uint8)
    for seed, samples in enumerate(pictures, 4 * level):
        data = png_of(samples, RGB, 8, seed, level, strategy, piece=[97, 8192][seed % 2])
        np.testing.assert_array_equal(stored_numbers(data), samples)


def test_paeth_for_a_million_neighbourhoods():
    samples = np.random.default_rng(0).integers(0, 256, (1000, 1000, 1), np.uint8)
    data = wrapped(zlib.compress(filtered(samples, 8, [4]), 0), samples, GREY, 8)
    np.testing.assert_array_equal(stored_numbers(data), samples)


@pytest.mark.parametrize(("color", "bits"), KINDS)
def test_images_have_pillows_pixels_in_every_mode(color, bits):
    samples = samples_of(37, 45, color, bits)
    alphas = [chunk(b"tRNS", np.random.default_rng(0).bytes(min(2**bits, 150)))] * (
        color == PALETTE
    )
    choices = [{"mode": "L"}, {"mode": "RGBA"}, {}, {"background": (9, 250, 77)}]
    for before, options in itertools.product([b"", *alphas], [*choices, choices[0] | choices[3]]):
        data = png_of(samples, color, bits, before=before)
        with only_pillow():
            expected = fl.decode(data, **options)
        with only_native():
            np.testing.assert_array_equal(fl.decode(data, **options), expected)
        if bits < 16 and "background" not in options:
            np.testing.assert_array_equal(expected, reference(data, options.get("mode", "RGB")))


def test_every_level_is_narrowed_and_blended_as_by_pillow():
    levels = np.arange(65536, dtype=np.uint16).reshape(256, 256, 1)
    assert_as_with_pillow(fl.decode, png_of(levels, GREY, 16))
    pairs = levels.view(np.uint8)[..., [0, 0, 0, 1]]
    assert_as_with_pillow(fl.decode, png_of(pairs, RGBA, 8), background=(0, 131, 255))


@pytest.mark.parametrize(("color", "bits"), [(GREY, 1), (GREY, 8), (GREY, 16), (RGB, 8), (RGB, 16)])
@pytest.mark.parametrize("options", [{}, {"mode": "RGBA"}, {"background": 200}])
def test_one_transparent_colour(color, bits, options):
    samples = samples_of(9, 12, color, bits)
    key = chunk(b"tRNS", samples[3, 4].astype(">u2").tobytes())
    assert_as_with_pillow(fl.decode, png_of(samples, color, bits, before=key), **options)


@pytest.mark.parametrize(("color", "bits"), KINDS)
def test_windows_in_every_orientation(color, bits):
    files = [
        png_of(samples_of(50, 61, color, bits, turn), color, bits, turn, after=exif_chunk(turn))
        for turn in range(10)
    ]
    crop = [T.RandomResizedCrop(12), T.RandomHorizontalFlip()]
    to_floats = [*crop, T.Normalize([0.5], [0.2]), T.RandomErasing(0.5)]
    cases = [(crop, fl.Image(0)), (to_floats, fl.Image(0)), (crop, fl.Raster(0))]
    for steps, kind in [*cases, ([T.Decode(exif=False), *crop], fl.Image(0))]:
        with only_pillow():
            expected = loaded(files, steps, kind)
        with only_native():
            np.testing.assert_array_equal(loaded(files, steps, kind), expected, strict=True)
    for mode in ("L", "RGBA") if bits == 16 else ():
        assert_as_with_pillow(loaded, files, to_floats, fl.Image(0, mode))


@pytest.mark.parametrize(("color", "bits"), KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"fill": -100}, {"dtype": "uint8"}, {"colors": [(0, 0, 0)]}]
)
def test_masks_have_pillows_classes_and_refusals(color, bits, options):
    files = [png_of(samples_of(20, 30, color, bits, seed), color, bits, seed) for seed in range(3)]
    assert_as_with_pillow(loaded, files, [T.RandomCrop(16, padding=6)], fl.Mask(0, **options))


@pytest.mark.parametrize(("color", "bits"), [kind for kind in KINDS if kind[1] <= 8])
def test_painted_masks(color, bits, monkeypatch):
    samples = samples_of(5, 6, color, bits).repeat(4, axis=0).repeat(5, axis=1)
    data = png_of(samples, color, bits)
    colors, classes = np.unique(reference(data).reshape(-1, 3), axis=0, return_inverse=True)
    steps, expected = [T.CenterCrop((10, 20))], classes.reshape(1, 20, 30)[:, 5:15, 5:25]
    high = {tuple(color): 300 + number for number, color in enumerate(colors.tolist())}
    np.testing.assert_array_equal(loaded([data], steps, fl.Mask(0, colors=high)), 300 + expected)
    with pytest.raises(fl.DataError, match="is not in colors"):
        loaded([data], [T.CenterCrop(1)], fl.Mask(0, colors=np.delete(colors, classes[-1], 0)))
    monkeypatch.setattr(_native, "png_layout", None)
    np.testing.assert_array_equal(loaded([data], steps, fl.Mask(0, colors=colors)), expected)


@pytest.mark.parametrize("color", [RGB, GREY_ALPHA, RGBA])
def test_grey_masks_in_several_channels(color):
    for flat_grey, flat_alpha in itertools.product([False, True], repeat=2):
        samples = samples_of(20, 30, color, 8)
        colors = slice(1 if color == GREY_ALPHA else 3)
        samples[..., -1] *= not flat_alpha
        samples[..., colors] = 7 if flat_grey else samples[..., :1]
        found = assert_as_with_pillow(loaded, [png_of(samples, color, 8)], [], fl.Mask(0))
        if flat_grey and not flat_alpha and color != RGB:
            assert "only in its alpha" in found
        else:
            np.testing.assert_array_equal(found[0], samples[..., 0])


def test_a_mask_of_booleans_takes_a_fill_beyond_a_byte():
    found = loaded([np.ones((2, 2), bool)], [T.Pad(1)], fl.Mask(0, fill=-100))
    np.testing.assert_array_equal(found[0], np.pad(np.ones((2, 2)), 1, constant_values=-100))


def test_plain_masks_are_not_opened_one_by_one(monkeypatch):
    samples = [samples_of(20, 30, *kind) for kind in [(GREY, 8), (PALETTE, 4), (GREY, 16)]]
    files = list(map(png_of, samples, [GREY, PALETTE, GREY], [8, 4, 16]))
    monkeypatch.setattr(_native, "png_layout", None)
    np.testing.assert_array_equal(loaded(files, [], fl.Mask(0)), np.stack(samples)[..., 0])


def test_rows_below_a_crop_are_left_out_only_after_a_whole_decode():
    pixels = picture(200, 120, 7)
    for _ in range(3):
        found = loaded([encode(pixels, "PNG")], [T.CenterCrop(40)], layout="NHWC")
        np.testing.assert_array_equal(found[0], pixels[80:120, 40:80])


def damaged_at_the_end(samples):
    rows = filtered(samples, 8, [1, 4])
    stream, stride = zlib.compress(rows), len(rows) // len(samples)
    yield stream[:-1] + bytes([stream[-1] ^ 1])
    yield zlib.compress(rows[:-1] + bytes([rows[-1] ^ 1]))[:-4] + stream[-4:]
    yield zlib.compress(rows[:-stride] + b"\5" + rows[1 - stride :])
    yield stream[:-300]


@pytest.mark.parametrize(("kind", "color"), [(fl.Image(0), RGB), (fl.Mask(0), GREY)])
def test_damage_below_the_crop_is_found_every_time(kind, color, tmp_path):
    samples, path = samples_of(200, 150, color, 8), tmp_path / "hurt.png"
    loaded([wrapped(zlib.compress(filtered(samples, 8, [1, 4])), samples, color, 8)], [], kind)
    for stream in damaged_at_the_end(samples):
        path.write_bytes(wrapped(stream, samples, color, 8))
        for _ in range(2):
            with pytest.raises(fl.DataError, match=r"hurt\.png.*damaged or truncated"):
                loaded([path], [T.CenterCrop(8)], kind)


def test_no_stream_is_taken_that_zlib_refuses_or_reads_otherwise():
    rng, taken = np.random.default_rng(0), 0
    for seed in range(30):
        samples = samples_of(12, 40, GREY, 8, seed) >> seed % 8
        compressor = zlib.compressobj(seed % 10, memLevel=1, strategy=seed % 5)
        rows = filtered(samples, 8, [0])
        stream = compressor.compress(rows) + compressor.flush()
        for at in rng.integers(0, 8 * min(len(stream), 60), 150):
            changed = bytearray(stream)
            changed[at // 8] ^= 1 << at % 8
            data = wrapped(bytes(changed), samples, GREY, 8)
            if (found := stored_numbers(data)) is not None:
                assert len(zlib.decompress(changed)) == len(rows)
                np.testing.assert_array_equal(found, reference(data, "L"))
                taken += 1
    assert taken  # some bits are padding


ODD_CHUNKS = [
    chunk(b"gAMA", b"\0"),
    chunk(b"pHYs", bytes(9)),
    chunk(b"tEXt", b"Comment\0eXIf"),
    chunk(b"tEXt", b"exif\0" + exif_chunk(6)[8:-4]),
    chunk(b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="8"/>'),
    chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0\xff<tiff:Orientation>5<"),
    chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b'tiff:Orientation="6"')),
    chunk(b"eXIf", b"Exif\0\0" + exif_chunk(6)[8:-4]),
    exif_chunk(3) + exif_chunk(6),
    chunk(b"tRNS", b"\0"),
    chunk(b"PLTE", bytes(range(30))),
    chunk(b"ABCD", b"?"),
    chunk(b"a+cd", b"?"),
    chunk(b"prVt", b"?")[:-1] + b"?",
    chunk(b"IDAT"),
]


@pytest.mark.parametrize("odd", ODD_CHUNKS, ids=range(len(ODD_CHUNKS)))
def test_odd_chunks_count_as_they_do_for_pillow(odd):
    for color, side in itertools.product((RGB, PALETTE), ("before", "after")):
        data = png_of(samples_of(6, 9, color, 8), color, 8, **{side: odd})
        assert_as_with_pillow(fl.decode, data)
        assert_as_with_pillow(fl.decode, data, mode="RGBA")


def test_cut_and_changed_files_fare_as_with_pillow():
    data = png_of(samples_of(4, 5, PALETTE, 2), PALETTE, 2, before=chunk(b"tRNS", b"\7"), piece=9)
    for at in range(len(data)):
        assert_as_with_pillow(fl.decode, data[:at], truncated=bool(at % 2))
        assert_as_with_pillow(fl.decode, data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])


@pytest.mark.parametrize("bits", [8, 16])
def test_a_picture_in_alpha_alone_is_refused_whichever_crop_is_drawn(bits):
    samples = samples_of(40, 40, RGBA, bits)
    samples[..., :3] = 0
    steps = [T.CenterCrop(8), T.Normalize([0.5], [0.5])]
    for corner, is_refused in [(4, True), (5, False), (90, False)]:
        samples[-1, -1, 1] = corner * (2**bits - 1) // 255
        expected = assert_as_with_pillow(loaded, [png_of(samples, RGBA, bits)], steps)
        assert isinstance(expected, str) == is_refused


@pytest.mark.parametrize("kind", [fl.Image(0), fl.Mask(0), fl.Raster(0)])
def test_a_bomb_is_refused_by_its_header(kind, tmp_path):
    claimed = np.broadcast_to(np.uint8(0), (20_000, 20_000, 1))
    (tmp_path / "bomb.png").write_bytes(wrapped(bytes(50_000), claimed, GREY, 1))
    with pytest.raises(fl.DataError, match=r"bomb\.png.*20000 x 20000 pixels, over the limit"):
        loaded([tmp_path / "bomb.png"], [], kind)


def test_a_batch_of_several_formats():
    pixels = picture(30, 40)
    files = [encode(pixels, format) for format in ("PNG", "JPEG", "WEBP", "PNG", "BMP")]
    files[3] = files[3][:-12]  # without its last chunk, which only Pillow forgives
    np.testing.assert_array_equal(loaded(files, layout="NHWC"), list(map(reference, files)))
