"""A valid file decodes or is refused as unsupported, whatever else the process is doing."""

import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

import feedline as fl
from feedline._codecs.private_pillow import pillow, plugin
from support.images import encode, picture, reference
from support.processes import run_python

PIXELS = picture(20, 30)
LARGE = 2 << 20


def jpeg_with(offset, replacement):
    """Edits the frame header, from its marker on."""
    data = bytearray(encode(PIXELS))
    at = data.index(b"\xff\xc0") + offset
    data[at : at + len(replacement)] = replacement
    return bytes(data)


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def bmp_holding_png():
    png = encode(PIXELS, "PNG")
    header = struct.pack("<IiiHHIIiiII", 40, 30, 20, 1, 0, 5, len(png), 0, 0, 0, 0)
    return b"BM" + struct.pack("<III", 54 + len(png), 0, 54) + header + png


def compression_tag(number):
    return struct.pack("<HHIH", 259, 3, 1, number)


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (jpeg_with(5, b"\0\0")[:-2] + b"\xff\xdc\0\4\0\x14\xff\xd9", "DNL"),
        (jpeg_with(1, b"\xc1\0\x11\x0c"), "12-bit"),
        (jpeg_with(1, b"\xc3\0\x11\x10"), "16-bit"),
        (jpeg_with(1, b"\xc5"), "hierarchical"),
        (jpeg_with(1, b"\xf7"), "JPEG-LS"),
        (jpeg_with(7, b"\xff\xff"), "65,500"),
        (jpeg_with(11, b"\x31\0\2\x21"), "fractional"),
        (tiff(np.float32(PIXELS / 255), photometric="rgb"), "3 bands of 32-bit floats"),
        (tiff(np.zeros((8, 8))), "64-bit floats"),
        (tiff(PIXELS, bigtiff=True, byteorder=">"), "BigTIFF"),
        (tiff(PIXELS).replace(compression_tag(1), compression_tag(34887)), "compression 34887"),
        (bmp_holding_png(), "BMP"),
        (encode(PIXELS, "ICO"), "icon"),
        (b"\xff\x0a" + bytes(20), "JPEG XL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_unsupported_is_not_called_damaged(data, named):
    with pytest.raises(fl.DataError, match=f"{named}.*not supported") as caught:
        fl.decode(data)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize("length", [20, 900])
def test_a_cut_tiff_is_called_damaged(length):
    with pytest.raises(fl.DataError, match="damaged or truncated"):
        fl.decode(tiff(PIXELS)[:length])


def test_an_arithmetic_jpeg_may_be_longer_than_one_read(test_data):
    data = (test_data / "wild/jpeg/testimgari.jpg").read_bytes()
    comment = b"\xff\xfe" + struct.pack(">H", 63_000) + bytes(62_998)
    np.testing.assert_array_equal(fl.decode(data[:2] + comment + data[2:]), reference(data))


def test_lab_and_premultiplied_tiffs_decode():
    Image.fromarray(PIXELS).convert("LAB").save(file := io.BytesIO(), "TIFF")
    expected = Image.open(file).convert("RGB").convert("L")
    np.testing.assert_array_equal(fl.decode(file.getvalue(), mode="L")[..., 0], expected)
    opaque = np.dstack([PIXELS[..., 0], np.full((20, 30), 255, np.uint8)])
    data = tiff(opaque, photometric="minisblack", extrasamples=["assocalpha"])
    np.testing.assert_array_equal(fl.decode(data)[..., 1], PIXELS[..., 0])


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_a_large_colour_profile(format):
    data = encode(PIXELS, format, icc_profile=bytes(LARGE), progressive=True)
    np.testing.assert_array_equal(fl.decode(data), reference(encode(PIXELS, format)))


def test_text_in_a_png_is_skipped_but_for_its_orientation(monkeypatch):
    with pillow(1):
        monkeypatch.setattr(plugin("Png"), "MAX_TEXT_MEMORY", LARGE // 2)
    text = PngImagePlugin.PngInfo()
    text.add_text("workflow", "x" * LARGE, zip=True)
    text.add_text("bbox", "1 2 3 4")  # Pillow keeps text beside its own notes, such as this one
    text.add_itxt("XML:com.adobe.xmp", " " * LARGE + 'tiff:Orientation="3"', zip=True)
    np.testing.assert_array_equal(
        fl.decode(encode(PIXELS, "PNG", pnginfo=text)), PIXELS[::-1, ::-1]
    )


@pytest.mark.parametrize("orientation", [None, 6])
@pytest.mark.parametrize("report", ["out of memory when reading image file", "decoder error -9"])
def test_a_decoder_without_memory_names_the_file(tmp_path, monkeypatch, report, orientation):
    def fail(image):
        raise OSError(report)

    with pillow(1):
        monkeypatch.setattr(plugin("Png").PngImageFile, "load", fail)
    without_end = encode(picture(30, 30), "PNG", orientation)[:-12]  # so that it goes to Pillow
    (tmp_path / "a.jpg").write_bytes(encode(PIXELS))
    (tmp_path / "b.png").write_bytes(without_end)
    steps = fl.transforms.CenterCrop(8)
    with pytest.raises(MemoryError, match=r"b\.png"):
        fl.Loader(fl.ImageFolder(tmp_path), steps, batch_size=2, on_error="skip").peek()


def test_a_fork_during_the_first_decode_inherits_no_lock(tmp_path):
    """Once Pillow is loaded, no decode imports anything, so none holds an import's lock."""
    for format in ("PNG", "GIF", "TIFF", "WEBP", "BMP", "PPM", "JPEG2000", "TGA"):
        (tmp_path / format).write_bytes(encode(picture(9, 9), format, orientation=6))
    (tmp_path / "MPO").write_bytes(encode(PIXELS, progressive=True))
    Image.new("LAB", (4, 4)).save(tmp_path / "LAB", "TIFF")
    script = """
        import os, signal, sys, threading, time
        from feedline import decode
        from feedline._codecs import private_pillow

        def slowly(load=private_pillow._load):
            begun.set()
            time.sleep(0.05)
            return load()

        begun, private_pillow._load = threading.Event(), slowly
        threading.Thread(target=decode, args=[sys.argv[1]]).start()
        begun.wait()
        signal.alarm(20)
        if os.fork() == 0:
            signal.alarm(20)
            before = set(sys.modules)
            for path in sys.argv[1:]:
                decode(path)
            print(set(sys.modules) - before, flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(script, *sorted(tmp_path.iterdir())).stdout == "set()\n"
