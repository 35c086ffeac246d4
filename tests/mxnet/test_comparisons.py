"""The expected values are what MXNet 1.9.1 gave."""

import operator

import numpy as np
import pytest

from feedline.compat import mxnet as mx

A = mx.nd.array
ROW, MATRIX = A([0, 1, 2]), A([[0, 1, 2], [3, 4, 5]])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int64, np.uint8])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("eq", [0, 1, 0]),
        ("ne", [1, 0, 1]),
        ("lt", [1, 0, 0]),
        ("le", [1, 1, 0]),
        ("gt", [0, 0, 1]),
        ("ge", [0, 1, 1]),
    ],
)
def test_every_operator(name, expected, dtype):
    comparison, row = getattr(operator, name), ROW.astype(dtype)
    for one in (1, 1.0, True, np.float64(1), A([1], dtype), A([1, 1, 1], dtype)):
        result = comparison(row, one)
        assert (result.asnumpy().tolist(), result.dtype) == (expected, dtype)
        assert comparison(one, row).asnumpy().tolist() == expected[::-1]


def test_a_number_is_cast_and_an_array_broadcasts():
    assert (A([0.1, 0.2]) == np.float64(0.1)).asnumpy().tolist() == [1, 0]
    assert (ROW.astype("int32") < 1.5).asnumpy().tolist() == [1, 0, 0]
    assert (A([[1], [4]]) < MATRIX).asnumpy().tolist() == [[0, 0, 1], [0, 0, 1]]


def test_what_does_not_compare():
    for other in (None, "1", [0, 1, 2], 1j):
        with pytest.raises(TypeError, match="a number or an array"):
            operator.eq(ROW, other)
    for other in (ROW.astype("int32"), A([1, 2])):
        with pytest.raises(mx.MXNetError):
            operator.eq(ROW, other)


def test_truth_and_what_rests_on_it():
    assert [bool(x) for x in (ROW[0], ROW[1], A([]), A([[3]]))] == [False, True, False, True]
    with pytest.raises(ValueError, match="ambiguous"):
        bool(ROW)
    assert 1 in ROW and 5 not in ROW and ROW[1] in [1, 2]
    assert max(ROW).asscalar() == 2
    assert {ROW: 7}[ROW] == 7


def test_an_array_as_an_index_holds_positions():
    assert MATRIX[A([1, 0])].asnumpy().tolist() == [[3, 4, 5], [0, 1, 2]]
    assert ROW[ROW > 0].asnumpy().tolist() == [0, 1, 1]


def test_sparse_arrays(tmp_path):
    (path := tmp_path / "rows").write_text("1 0:1 2:3\n0 1:2\n")
    rows = mx.io.LibSVMIter(data_libsvm=path, data_shape=3, batch_size=2).next().data[0]
    for result, stype, expected in [
        (rows == 1, "csr", [[1, 0, 0], [0, 0, 0]]),
        (rows > 0, "csr", [[1, 0, 1], [0, 1, 0]]),
        (rows < 2, "default", [[1, 1, 0], [1, 0, 1]]),
        (rows == rows[:], "default", [[1, 1, 1], [1, 1, 1]]),
        (rows > MATRIX, "default", [[1, 0, 1], [0, 0, 0]]),
    ]:
        assert (result.stype, result.asnumpy().tolist()) == (stype, expected)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(rows[0])
