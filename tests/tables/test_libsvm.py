import bz2
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import feedline as fl
from support.tables import skipping, whole, wild, write

FIXTURES = Path(__file__).parents[1] / "fixtures/mxnet"


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agrees_with_scikit_learn(tmp_path, zero_based, dtype):
    random = np.random.default_rng(0)
    matrix = random.standard_normal((900, 60)) * (random.random((900, 60)) < 0.1)
    path = tmp_path / "rows"
    labels, qids = random.integers(-1, 2, 900), np.arange(900) // 7
    dump_svmlight_file(matrix, labels, str(path), zero_based=zero_based, query_id=qids, comment="x")
    expected = load_svmlight_file(path, dtype=dtype)[0].toarray()
    source = fl.LibSVM(write(tmp_path, bz2.compress(path.read_bytes())), dtype=dtype)
    assert (source.base, source.width) == (not zero_based, 60)
    batch = whole(source, shuffle=True)
    assert isinstance(batch.data, scipy.sparse.csr_array)
    assert (batch.data.dtype, batch.label.dtype) == (dtype, np.int64)
    assert_array_equal(batch.data.toarray(), expected[batch.indices])
    assert_array_equal(batch.label, labels[batch.indices])
    assert_array_equal(batch.qid, qids[batch.indices])
    assert_array_equal(source[5][0].toarray(), expected[5:6])


def test_torch_and_dense_batches():
    import torch

    path = FIXTURES / "data.libsvm"
    expected = load_svmlight_file(path, dtype=np.float32)[0].toarray()
    data, _ = whole(fl.LibSVM(path), framework="torch")
    assert data.layout == torch.sparse_csr
    assert_array_equal(data.to_dense(), expected)
    assert_array_equal(whole(fl.LibSVM(path, dense=True)).data, expected)


def test_base_and_width_hold_for_the_whole_stream(tmp_path):
    paths = [write(tmp_path, "1 1:5\n" * 300, "a"), write(tmp_path, "1 9:1\n1 0:1", "b")]
    assert whole(fl.LibSVM(paths[0])).data.shape == (300, 1)
    assert fl.LibSVM(paths, dense=True)[0][0].tolist() == [0, 5, *[0] * 8]
    assert fl.LibSVM(paths[0], base=0, width=3, dense=True)[0][0].tolist() == [0, 5, 0]
    with pytest.raises(
        fl.DataError, match=r"b, line 2: column 3: '0:1' .*outside 1 to 9.*zero-based"
    ):
        fl.LibSVM(paths, base=1)[-1]
    with pytest.raises(fl.DataError, match=r"'9:1' .*outside 0 to 8.*one-based"):
        fl.LibSVM(paths, width=9)[-2]


def test_comments_tabs_empty_rows_and_explicit_zeros():
    batch = whole(fl.LibSVM(FIXTURES / "messy.libsvm"))
    assert batch.data.indptr.tolist() == [0, 2, 4, 4, 5]
    assert batch.data.indices.tolist() == [0, 4, 2, 5, 1]
    assert_array_equal(batch.data.data, np.float32([0.01, 0, -7, 42, 0.5]))
    assert batch.label.tolist() == [1, -1.5, 0, 2]
    assert batch.qid.tolist() == [3, 3, 4, 4]


def test_unsorted_and_repeated_indices(tmp_path):
    path = write(tmp_path, "1 3:1 1:2\n1 2:1 5:1  2:0.5 1:7\n")
    data = whole(fl.LibSVM(path)).data
    assert (data.indices.tolist(), data.data.tolist()) == ([0, 2, 0, 1, 4], [2, 1, 7, 1.5, 1])
    with pytest.raises(fl.DataError, match=r"line 2: column 12: '2:0\.5' repeats"):
        whole(fl.LibSVM(path, repeats="error"))


def test_weights(tmp_path):
    batch = whole(fl.LibSVM(write(tmp_path, "-1:0.5 1:1\n1 qid:7 2:1\n")))
    assert (batch.weight.tolist(), batch.qid.tolist()) == ([0.5, 1], [-1, 7])
    path = write(tmp_path, "# either\n1:0.5 2:3\n")
    with pytest.raises(fl.DataError, match=r"line 2: column 1: .*weights="):
        fl.LibSVM(path)
    assert whole(fl.LibSVM(path, weights=True)).weight.tolist() == [0.5]
    (data,) = fl.LibSVM(path, weights=False, dense=True)[0]
    assert data.tolist() == [0.5, 3]


def test_several_labels(tmp_path):
    path = write(tmp_path, "1,0 2:2.5\n2 1:1\n 2:3.5\n")
    source = fl.LibSVM(path, dense=True)
    data, labels = whole(source)
    assert data.tolist() == [[0, 2.5], [1, 0], [0, 3.5]]
    assert [row.tolist() for row in labels] == [[1, 0], [2], []]
    assert [row.tolist() for row in source.labels] == [[1, 0], [2], []]
    with pytest.raises(fl.DataError, match="line 3: column 1: the row has 0 labels"):
        fl.LibSVM(path, multilabel=False)[2]


def test_sparse_labels_from_a_second_file():
    labels = FIXTURES / "label.libsvm"
    expected = load_svmlight_file(labels, dtype=np.float32)[0].toarray()
    source = fl.LibSVM(FIXTURES / "data.libsvm", label_file=labels)
    batch = whole(source, shuffle=True)
    assert_array_equal(batch.label.toarray(), expected[batch.indices])
    assert_array_equal(source.labels.toarray(), expected)
    wider = fl.LibSVM(FIXTURES / "data.libsvm", label_file=fl.LibSVM(labels, width=9))
    assert whole(wider).label.shape == (13, 9)


def test_every_bad_row_is_named_and_skipped(tmp_path):
    bad = {"x 1:1": 1, "1 1:1 7": 7, "1 90:": 3, "1 90:1 2:x": 8, "1 -1:1": 3, "1 qid:a": 3}
    bad |= {"1 1:1e50": 3, "1 4294967296:1": 3, f"1 {2**64 + 1}:1": 3, "1 1:1:1": 3}
    source = fl.LibSVM(write(tmp_path, "1 2:nan\n" * 2000 + "\n".join(bad)))
    delivered, errors = skipping(source)
    assert source.width == 2
    assert delivered == list(range(2000))
    assert [error.line for error in errors] == list(range(2001, 2011))
    assert [error.cause.split(":")[0] for error in errors] == [
        f"column {at}" for at in bad.values()
    ]


def test_a_file_of_another_format_is_refused(tmp_path):
    with pytest.raises(fl.DataError, match=r"line 1: column 1: .*fl\.CSV"):
        fl.LibSVM(write(tmp_path, "1,2,3\n4,5,6\n"))


def test_wild_files(test_data):
    for path, facts in wild(test_data, "libsvm/"):
        batch = whole(fl.LibSVM(path, dtype="float64"))
        assert batch.data.shape == (facts["rows"], facts["max_index"])
        assert batch.data.indices.min() == facts["min_index"] - 1
        assert batch.data.sum() == pytest.approx(facts["value_sum"], abs=1e-4)
        assert facts["rows_with_repeated_index"] or batch.data.nnz == facts["entries"]
        assert isinstance(batch.label, fl.TensorBatch) == facts["multilabel"]
        assert sum(label.sum() for label in batch.label) == facts["label_sum"]
        assert len(set(getattr(batch, "qid", []))) == facts["distinct_qids"]


def test_a_label_file_has_the_type_of_the_data(tmp_path):
    data, labels = write(tmp_path, "1 1:2\n"), write(tmp_path, "0 1:0.1\n", "labels.txt")
    assert fl.LibSVM(data, label_file=labels, dtype="float64", dense=True)[0][1].tolist() == [0.1]


@pytest.mark.filterwarnings("error")
def test_a_pair_of_one_based_files_needs_no_argument(tmp_path):
    train = fl.LibSVM(write(tmp_path, "1 1:5 3:7\n0 2:3 3:9\n", "a9a"))
    test = fl.LibSVM(write(tmp_path, "0 2:3 3:9\n", "a9a.t"))
    rows = whole(fl.Concat([train, test])).data.toarray()
    assert rows.tolist() == [[5, 0, 7], [0, 3, 9], [0, 3, 9]]


def test_a_test_file_does_not_shift_against_its_training_file(tmp_path):
    train = fl.LibSVM(write(tmp_path, "1 0:5 2:7\n0 1:3 3:9\n", "a"), dense=True)
    path = write(tmp_path, "0 1:3 3:9\n", "b")
    with pytest.raises(fl.DataError, match=r"b: index 0 does not occur.*base=train\.base"):
        fl.LibSVM(path, width=train.width)
    with pytest.raises(fl.DataError, match=r"base 1 .* base 0 .*width=4, base=0"):
        fl.Concat([train, fl.Subset(fl.LibSVM(path, dense=True), [0])])
    test = fl.LibSVM(path, width=4, base=0, dense=True)
    assert whole(fl.Concat([train, test])).data[1:].tolist() == [[0, 3, 0, 9]] * 2
    one_based = fl.LibSVM(path, width=4, base=1, dense=True)
    assert fl.Concat([train, one_based], columns="position")[2][0].tolist() == [3, 0, 9, 0]


@pytest.mark.parametrize("row", ["1 1:1 02:16777217", "9007199254740994 1:1"])
def test_a_whole_number_that_float32_would_round_is_refused(tmp_path, row):
    path = write(tmp_path, f"1 1:6.02e23 3:16777216\n{row}\n")
    with pytest.raises(fl.DataError, match=r"line 2: .*float32 cannot hold.*dtype='float64'"):
        fl.LibSVM(path)
    data, labels = load_svmlight_file(path)
    batch = whole(fl.LibSVM(path, dtype="float64"))
    assert_array_equal(batch.data.toarray(), data.toarray())
    assert_array_equal(batch.label, labels)


def test_large_whole_labels_are_exact(tmp_path):
    assert fl.LibSVM(write(tmp_path, "16777217 1:1\n")).labels.tolist() == [16777217]
