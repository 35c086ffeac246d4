import numpy as np
import pytest
import torch

import feedline as fl
from feedline._backends import to_tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize(
    ("dtype", "channels_last", "reverse"),
    [(torch.float32, False, True), (torch.bfloat16, True, False), (torch.float16, True, True)],
)
def test_strided_pixels_are_converted_in_place(dtype, channels_last, reverse):
    from feedline._backends.gpu.conversion import convert

    values = np.random.default_rng(0).integers(0, 256, (3, 3, 11, 20), np.uint8)
    pixels = torch.from_numpy(values).to(DEVICE).permute(0, 2, 3, 1)[1:, 2:, ::2]
    scale, bias = np.array([0.5, 0.25, 2]), np.array([-3.0, 0, 7])
    out = torch.empty(2 * 3 * 7 * 9, dtype=dtype, device=DEVICE)
    convert(pixels, out, (7, 9), channels_last, scale, bias, reverse)

    expected = pixels.cpu().numpy()[:, :7, :9, :: -1 if reverse else 1] * scale + bias
    expected = expected if channels_last else expected.transpose(0, 3, 1, 2)
    assert torch.equal(out.cpu(), torch.from_numpy(expected.ravel()).to(dtype))


@pytest.mark.parametrize("shape", [(2, 3, 6, 7), (3, 6, 7)])
def test_to_tensor_takes_device_images_where_they_lie(shape, monkeypatch):
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    options = {"input_layout": "NCHW", "layout": "NHWC", "multiplier": 0.3, "max_roi": (5, 4)}
    expected = fl.to_tensor(values, **options)
    if DEVICE == "cpu":  # the interpreter's tensors lie in host memory
        monkeypatch.setattr(to_tensor, "_pixels", lambda images: images)
        monkeypatch.setattr(to_tensor, "_check_output", lambda *arguments: None)
    monkeypatch.setattr(to_tensor, "render", None)
    ours = fl.to_tensor(torch.from_numpy(values).to(DEVICE), **options)
    np.testing.assert_array_equal(ours.cpu().numpy(), expected, strict=True)
