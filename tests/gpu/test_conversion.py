import numpy as np
import pytest
import torch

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
