"""Programs give what they gave on MXNet 1.9.1, with the same seeds."""

import numpy as np
import pytest

from feedline.compat import mxnet as mx
from support.mxnet_programs import FOLDER, PROGRAMS, RECORDED, run


@pytest.mark.parametrize("name", PROGRAMS)
def test_as_recorded(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    found = run(name, mx)
    with np.load(RECORDED) as recorded:
        assert found.keys() == {key for key in recorded if key.startswith(f"{name}/")}
        for key, values in found.items():
            expected = recorded[key]
            assert (values.shape, values.dtype) == (expected.shape, expected.dtype), key
            if values.dtype.kind == "U" or key.endswith(("/pads", "/lengths")):
                np.testing.assert_array_equal(values, expected, key)
            else:
                limit = 1e-5 if "/label" in key else PROGRAMS[name][1]
                np.testing.assert_allclose(values * 1.0, expected * 1.0, 0, limit, err_msg=key)
