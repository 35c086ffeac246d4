import ctypes
import threading

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from feedline import DataError
from feedline.compat import rocal
from feedline.compat.rocal import fn, types
from feedline.compat.rocal.plugin import generic, pytorch
from support.images import encode, picture
from support.rocal import PICTURES, built, pipeline, samples

RAW, ENCODED, NAMES = (
    types.EXTSOURCE_RAW_UNCOMPRESSED,
    types.EXTSOURCE_RAW_COMPRESSED,
    types.EXTSOURCE_FNAME,
)
FACTORS = (1, 2, 3, 0, 0, 5)


def fed(mode, height, width, batch_size=2, source=None, graph=lambda x: x):
    with pipeline(batch_size) as pipe:
        images, _ = fn.external_source(source, mode=mode, max_height=height, max_width=width)
        rocal.rocalSetOutputs(pipe.get_handle(), 1, [graph(images)])
    return pipe.build()


def holding(images, layout=types.NHWC):
    """A pipeline whose current batch is these images."""
    count, height, width, _ = images.shape
    pipe = fed(RAW, height, width, count, graph=lambda x: fn.copy(x, output_layout=layout))
    pipe.rocalExternalSourceFeedInput([], False, images, [], width, height, 3, RAW, 0, True)
    assert pipe.rocal_run() == 0
    return pipe


@pytest.mark.parametrize(("reverse", "expected"), [(False, [10, 40, 95]), (True, [30, 40, 35])])
def test_channels_are_reversed_before_they_are_scaled(reverse, expected):
    out, pipe = torch.empty(3), holding(np.array([[[[10, 20, 30]]]], np.uint8))
    status = rocal.rocalToTensor(pipe, out, types.NCHW, types.FLOAT, *FACTORS, reverse, 0)
    assert status == types.OK and out.tolist() == expected


@settings(max_examples=40)
@given(st.data(), st.integers(1, 45), *[st.booleans()] * 4)
def test_f9_one_formula_everywhere(data, width, planar_source, planar, half, reverse):
    images = np.stack([picture(6, width, seed) for seed in range(2)])
    pipe = holding(images, types.NCHW if planar_source else types.NHWC)
    rows, columns = data.draw(st.integers(0, 6)), data.draw(st.integers(0, width))
    part = images[:, :rows, :columns] if rows and columns else images
    scale, bias = np.float32([0.1, -2, 3]), np.float32([7, 0.3, -5])
    expected = (part[..., ::-1] if reverse else part) * scale + bias
    expected = (expected.transpose(0, 3, 1, 2) if planar else expected).astype(
        "f2" if half else "f4"
    )
    out = torch.empty(expected.shape, dtype=torch.float16 if half else torch.float32)
    pipe.copyToExternalTensor(out, scale, bias, reverse, int(planar), int(half), rows, columns)
    np.testing.assert_array_equal(out.numpy(), expected)


def test_addresses_and_pinned_memory_are_written():
    images = np.stack([picture(5, 9, seed) for seed in range(2)])
    pipe = holding(images)
    for wrap in (int, ctypes.c_void_p):
        floats, raw, copied = np.zeros(images.shape, "f4"), images * 0, images * 0
        arguments = types.NHWC, types.FLOAT, *FACTORS, False, types.PINNED_MEMORY
        pipe.rocalToTensor(wrap(floats.ctypes.data), *arguments)
        pipe.rocalCopyToOutput(wrap(raw.ctypes.data), raw.nbytes)
        pipe.rocalGetOutputTensors()[0].copy_data(wrap(copied.ctypes.data))
        assert np.array_equal(floats, images * [1, 2, 3] + [0, 0, 5])
        assert np.array_equal(raw, images) and np.array_equal(copied, images)
    window = np.zeros((2, 2, 3, 3), np.uint8)
    pipe.get_output_tensors()[0].copy_data(ctypes.c_void_p(window.ctypes.data), 4, 1, 3, 2)
    assert np.array_equal(window, images[:, 1:3, 4:7])


def test_copy_to_output_gives_the_bytes_of_any_type(pictures):
    pipe = built(pictures, lambda x: fn.crop(x, crop=(50, 50), output_dtype=types.FLOAT16))
    [tensor] = pipe.run()
    memory = bytearray(4 * 50 * 50 * 3 * 2)
    rocal.rocalCopyToOutput(pipe, memory, len(memory))
    assert memory == b"".join(tensor.at(row).tobytes() for row in range(4))


def test_f8_f18_wrong_buffers_are_errors_and_stay_untouched():
    pipe = holding(np.full((1, 2, 4, 3), 9, np.uint8))
    [tensor], raw, floats = pipe.get_output_tensors(), np.zeros(24, "u1"), np.zeros(24, "f4")

    def convert(out, dtype=types.FLOAT, memory=types.HOST_MEMORY, roi=(0, 0), layout=types.NCHW):
        pipe.rocalToTensor(out, layout, dtype, *FACTORS, False, memory, *roi)

    for call, message in [
        (lambda: pipe.rocalCopyToOutput(raw, 23), "24 bytes"),
        (lambda: pipe.rocalCopyToOutput(raw.ctypes.data), "24 bytes"),
        (lambda: pipe.rocalCopyToOutput(raw[:23], 24), "24 values"),
        (lambda: tensor.copy_data(raw[:12]), "24 values"),
        (lambda: tensor.copy_data(floats), "must hold uint8"),
        (lambda: tensor.copy_data(ctypes.c_void_p(None), types.HOST_MEMORY), "address is 0"),
        (lambda: tensor.copy_data(raw.ctypes.data, types.DEVICE_MEMORY), "no GPU"),
        (lambda: convert(floats, dtype=types.FLOAT16), "must hold float16"),
        (lambda: convert(raw, dtype=types.UINT8), "tensor_output_type"),
        (lambda: convert(floats, layout=types.NFHWC), "tensor_format"),
        (lambda: convert(floats, memory=types.DEVICE_MEMORY), "on the host"),
        (lambda: convert(torch.empty(24, device="meta")), "on the device"),
        (lambda: convert(floats.ctypes.data, roi=(3, 2)), "max_roi_height"),
        (lambda: rocal.rocalSetOutputs(None, 0, []), "must be a Pipeline"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert pipe.rocal_run() != 0
    for call in (lambda: convert(floats), lambda: pipe.rocalCopyToOutput(raw, 24)):
        with pytest.raises(RuntimeError, match="no current batch"):
            call()
    assert not raw.any() and not floats.any()


def test_outputs_add_up_and_may_differ(pictures):
    with pipeline(4) as pipe:
        images = fn.decoders.image(file_root=pictures, max_decoded_width=80, max_decoded_height=60)
        corner = fn.crop(images, crop=(8, 9), crop_pos_x=0, crop_pos_y=0, output_dtype=types.FLOAT)
    pipe.rocalSetOutputs(1, [images, corner])
    pipe.rocalSetOutputs(1, [images])
    early = pipe.build().rocalGetOutputTensors()
    whole, part, again = pipe.run()
    assert [tensor.dimensions() for tensor in early[:2]] == [[4, 60, 80, 3], [4, 8, 9, 3]]
    assert (whole.max_shape(), whole.roi_dims_size(), part.dtype()) == ([80, 60], 2, "float32")
    for expected, *found in zip(PICTURES, *map(samples, (whole, again, part)), strict=True):
        assert all(map(np.array_equal, found, [expected, expected, expected[:8, :9]]))
    with pytest.raises(ValueError, match="one output, not 3"):
        pipe.rocalCopyToOutput(np.empty(1, "u1"))


def test_raw_feeds_honour_layout_regions_and_the_end():
    images, pipe = np.stack([picture(6, 8, seed) for seed in range(3)]), fed(RAW, 6, 8)
    planar, regions = images.transpose(0, 3, 1, 2).copy(), [(0, 0, 5, 4), rocal.ROIxywh(w=8, h=2)]
    pipe.rocalExternalSourceFeedInput([], [7, 8], planar[:2], regions, 8, 6, 3, RAW, types.NCHW, 0)
    pipe.rocalExternalSourceFeedInput(
        [], True, [images[2].tobytes()], None, 8, 6, 3, RAW, types.NHWC, True, labels=[9]
    )
    planar[...] = 0
    assert all(map(np.array_equal, samples(pipe.run()[0]), [images[0, :4, :5], images[1, :2]]))
    assert pipe.get_image_labels().tolist() == [7, 8]
    assert np.array_equal(samples(pipe.run()[0]), images[[2, 2]])
    assert pipe.run() is None and pipe.is_empty()
    pipe.rocal_reset_loaders()
    pipe.rocalExternalSourceFeedInput([], [1, 2], images[:2], [], 8, 6, 3, RAW, types.NHWC, False)
    assert np.array_equal(samples(pipe.run()[0]), images[:2])


def test_encoded_feeds_are_scaled_down_to_fit():
    large, small = picture(40, 80), picture(10, 12)
    files = [encode(image, "PNG") for image in (large, small)]
    pipe, regions = fed(ENCODED, 30, 40), [rocal.ROIxywh(h=len(file)) for file in files]
    padded = [np.frombuffer(file + bytes(9), np.uint8) for file in files]
    pipe.rocalExternalSourceFeedInput([], False, padded, regions, 0, 0, 0, ENCODED, 0, True)
    shrunk = np.asarray(Image.fromarray(large).resize((40, 20), Image.BILINEAR))
    assert all(map(np.array_equal, samples(pipe.run()[0]), [shrunk, small]))


def test_f19_the_pipeline_waits_for_another_thread(pictures):
    paths, pipe = sorted(pictures.glob("*/*")), fed(NAMES, 100, 100)

    def feed():
        for number, path in enumerate(paths):
            pipe.rocalExternalSourceFeedInput(
                [path], [number], [], [], 0, 0, 3, NAMES, 0, number == 3
            )

    feeder = threading.Timer(0.05, feed)
    feeder.start()
    labels = [own.tolist() for _, own in generic.ROCALGenericIterator(pipe)]
    feeder.join()
    assert labels == [[0, 1], [2, 3]]


def test_f10_bad_feeds_are_refused_whole(tmp_path):
    pipe, good = fed(RAW, 2, 2), np.zeros((2, 2, 3), np.uint8)
    for labels, second, size, mode, message in [
        ([1, 2], good.astype("f4"), 2, RAW, "must hold uint8"),
        ([1, 2], good[:1], 2, RAW, "must have the shape"),
        ([1.5, 2], good, 2, RAW, "2 integers"),
        ([1, 2], good, 3, RAW, "was made for"),
        ([1, 2], good, 2, ENCODED, "mode must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            pipe.rocalExternalSourceFeedInput(
                [], labels, [good, second], [], size, 2, 3, mode, 0, 0
            )
    pipe.rocalExternalSourceFeedInput([], False, [], [], 2, 2, 3, RAW, 0, True)
    assert pipe.run() is None

    pipe = fed(NAMES, 9, 9, batch_size=1)
    pipe.rocalExternalSourceFeedInput([tmp_path / "gone.jpg"], False, [], [], 0, 0, 3, NAMES, 0, 0)
    with pytest.raises(DataError, match=r"gone\.jpg"):
        pipe.run()


class Wrapping:
    """Three samples, in batches of two, for ever."""

    def __init__(self, mode, paths):
        self.mode, self.paths = mode, paths

    def __iter__(self):
        self.at, self.n = 0, 3
        return self

    def __next__(self):
        chosen = [(self.at + step) % self.n for step in range(2)]
        self.at += 2
        labels = np.array(chosen, np.int32)
        if self.mode == NAMES:
            return [str(self.paths[i]) for i in chosen], labels
        if self.mode == ENCODED:
            buffers = [np.fromfile(self.paths[i], np.uint8) for i in chosen]
            return buffers, labels, [len(buffer) for buffer in buffers]
        blocks = np.full((2, 60, 70, 3), 99, np.uint8)
        heights, widths, _ = zip(*(PICTURES[i].shape for i in chosen), strict=True)
        for block, i, height, width in zip(blocks, chosen, heights, widths, strict=True):
            block[:height, :width] = PICTURES[i]
        return list(blocks), labels, heights, widths, 60, 70


@pytest.mark.parametrize("plugin", [generic, pytorch])
@pytest.mark.parametrize("mode", [NAMES, ENCODED, RAW])
def test_f10_external_source_script(pictures, mode, plugin):
    def shrink(images):
        smooth = types.TRIANGULAR_INTERPOLATION
        return fn.resize(
            images, resize_x=20, resize_y=16, interpolation_type=smooth, output_layout=types.NCHW
        )

    source = Wrapping(mode, sorted(pictures.glob("*/*")))
    batches = plugin.ROCALClassificationIterator(fed(mode, 60, 70, 2, source, shrink))
    assert (len(batches), batches.num_batches, batches.last_batch_policy) == (2, 2, None)
    for _ in range(2):
        seen = []
        for [images], labels in batches:
            seen.append((labels.tolist(), batches.index, batches.eos))
            for image, label in zip(np.asarray(images), labels.tolist(), strict=True):
                expected = Image.fromarray(PICTURES[label]).resize((20, 16), Image.BILINEAR)
                assert np.array_equal(image.transpose(1, 2, 0), expected)
        assert seen == [([0, 1], 1, False), ([2, 0], 2, True)]
        batches.reset()
