import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl

LAYOUTS = st.sampled_from(["NCHW", "NHWC"])
IMAGES = np.random.default_rng(0).integers(0, 256, (2, 5, 7, 3), np.uint8)
PLANAR = IMAGES.transpose(0, 3, 1, 2)


def in_layout(images, layout):
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2) if layout == "NCHW" else images)


@given(st.data(), st.integers(1, 70), st.integers(1, 4), LAYOUTS, LAYOUTS, st.booleans())
def test_the_formula_holds_at_any_width(each_path, data, width, channels, source, layout, reverse):
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    images = rng.integers(0, 256, (2, 5, width, channels), np.uint8)
    scale, bias = rng.normal(0, 3, (2, channels)).astype(np.float32)
    roi = data.draw(st.none() | st.tuples(st.integers(1, 5), st.integers(1, width)))
    dtype = data.draw(st.sampled_from([np.float32, np.float16]))
    part = images[:, : roi[0], : roi[1]] if roi else images
    expected = in_layout((part[..., ::-1] if reverse else part) * scale + bias, layout)

    guarded = np.full(expected.size + 32, 7, dtype)
    out = guarded[16:-16].reshape(expected.shape)
    options = {"multiplier": scale, "offset": bias, "reverse_channels": reverse, "max_roi": roi}
    given_images = in_layout(images, source)
    assert fl.to_tensor(given_images, out, layout=layout, input_layout=source, **options) is out
    np.testing.assert_array_equal(out, expected.astype(dtype))
    assert (guarded[:16] == 7).all() and (guarded[-16:] == 7).all()


def test_the_result_follows_the_input():
    result = fl.to_tensor(IMAGES)
    assert result.dtype == np.float32 and np.array_equal(result, PLANAR)
    assert np.array_equal(fl.to_tensor(IMAGES[0, ::-1], dtype="uint8"), PLANAR[0, :, ::-1])
    assert fl.to_tensor(IMAGES[:0]).shape == (0, 3, 5, 7)
    halves = fl.to_tensor(torch.from_numpy(IMAGES), dtype=torch.bfloat16, multiplier=0.5)
    assert torch.equal(halves, (torch.from_numpy(PLANAR) * 0.5).bfloat16())


def test_large_batches_use_threads_and_give_the_same():
    images = np.random.default_rng(1).integers(0, 256, (32, 224, 224, 3), np.uint8)
    assert np.array_equal(fl.to_tensor(images, offset=1), images.transpose(0, 3, 1, 2) + 1.0)


def test_any_dlpack_array_is_read_and_filled():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    out = np.empty(IMAGES.size, np.float16)
    fl.to_tensor(Foreign(IMAGES), Foreign(out))
    assert np.array_equal(out, PLANAR.ravel())


def test_the_output_may_be_the_input():
    images = IMAGES.copy()
    fl.to_tensor(images, images.reshape(-1))
    assert np.array_equal(images.ravel(), PLANAR.ravel())


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        (np.zeros(IMAGES.shape, "f4"), {}, "must have the shape"),
        (np.zeros(PLANAR.shape, "f8"), {}, "dtype must be one of"),
        (np.zeros(PLANAR.shape, ">f4"), {"dtype": "float32"}, "must hold float32"),
        (torch.zeros(PLANAR.shape), {"dtype": "float16"}, "must hold float16"),
        (np.zeros(IMAGES.shape, "f4").transpose(0, 3, 1, 2), {}, "contiguous"),
        (np.frombuffer(bytes(4 * IMAGES.size), "f4"), {}, "read-only"),
        (np.zeros(PLANAR.shape, "f4"), {"max_roi": (6, 7)}, "height must be from 1 to 5"),
        (np.zeros(PLANAR.shape, "f4"), {"offset": [1, 2]}, "2 values"),
        (np.zeros(PLANAR.shape, "u1"), {"multiplier": 2}, "needs a dtype of floats"),
        ([0.0], {}, "not a list"),
    ],
)
def test_faults_are_found_before_anything_is_written(out, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fl.to_tensor(IMAGES, out, **options)
    assert not np.asarray(out).any()


def test_other_inputs_and_devices_are_refused():
    with pytest.raises(TypeError, match="must be uint8"):
        fl.to_tensor(IMAGES / 255)
    with pytest.raises(ValueError, match="input_layout"):
        fl.to_tensor(PLANAR)
    with pytest.raises(ValueError, match="host memory"):
        fl.to_tensor(IMAGES, torch.empty(PLANAR.shape, device="meta"))
