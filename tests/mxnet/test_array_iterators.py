"""NDArrayIter and the wrappers, where MXNet has no result to compare with."""

import gc
import threading

import h5py
import numpy as np
import pytest
import scipy.sparse

from feedline.compat import mxnet as mx
from support.mxnet import epoch

ROWS = np.arange(14).reshape(7, 2)


def labels(batches):
    return [batch.label[0].asnumpy().tolist() for batch in batches]


def test_hdf5_rows_stay_with_their_labels_in_every_epoch(tmp_path):
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        stored = file.create_dataset("rows", data=ROWS)
        iterator = mx.io.NDArrayIter(stored, ROWS[:, 0], 9, shuffle=True)
        for (batch,) in (epoch(iterator) for _ in range(3)):
            data, label = batch.data[0].asnumpy(), batch.label[0].asnumpy()
            assert (data[:, 0] == label).all() and sorted(label[:7]) == ROWS[:, 0].tolist()
            assert data.dtype == iterator.provide_data[0].dtype == np.float32


def test_the_samples_may_lie_along_another_axis():
    iterator = mx.io.NDArrayIter(ROWS.T, np.arange(7), 4, layout="TN")
    assert [each.shape for each in iterator.provide_data + iterator.provide_label] == [(2, 4), (4,)]
    last = epoch(iterator)[-1]
    assert (last.data[0].asnumpy() == ROWS[[4, 5, 6, 0]].T).all() and last.pad == 1


def test_shuffling_keeps_the_type_and_a_batch_has_its_own_memory():
    source = mx.nd.array([2**40 + 1] * 3, dtype="int64")
    batch = mx.io.NDArrayIter(source, batch_size=3, shuffle=True).next().data[0]
    assert batch.asnumpy().tolist() == [2**40 + 1] * 3
    assert not np.shares_memory(np.asarray(batch), np.asarray(source))


def test_roll_over_gathers_a_batch_from_several_epochs():
    iterator = mx.io.NDArrayIter(ROWS[:2], np.arange(2), 5, last_batch_handle="roll_over")
    assert [labels(epoch(iterator)) for _ in range(3)] == [[], [], [[0, 1, 0, 1, 0]]]
    iterator.hard_reset()
    assert not iterator.iter_next()


def test_sparse_rows_stay_sparse():
    matrix = scipy.sparse.csr_matrix(ROWS % 3)
    batch = mx.io.NDArrayIter(matrix, None, 3, last_batch_handle="discard").next().data[0]
    batch.check_format()
    assert batch.stype == "csr" and (batch.asscipy() != matrix[:3]).nnz == 0
    with pytest.raises(NotImplementedError, match="discard"):
        mx.io.NDArrayIter(matrix)
    with pytest.raises(mx.MXNetError, match="must rise"):
        mx.nd.sparse.csr_matrix(([1, 2], [1, 1], [0, 2]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": np.arange(8)}, "data has 7, softmax_label has 8"),
        ({"last_batch_handle": "drop"}, "last_batch_handle"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(mx.MXNetError, match=message):
        mx.io.NDArrayIter(ROWS, **arguments)


def test_an_error_on_the_prefetching_thread_is_raised_and_the_next_batch_follows():
    class Failing(mx.io.NDArrayIter):
        def getdata(self):
            if self.cursor == 3:
                raise KeyError("the second batch")
            return super().getdata()

    iterator = mx.io.PrefetchingIter(Failing(ROWS, np.arange(7), 3))
    iterator.next()
    with pytest.raises(KeyError, match="second batch"):
        iterator.next()
    assert labels(iterator) == [[6, 0, 1]] and not iterator.iter_next()
    (thread,) = (each for each in threading.enumerate() if "feedline-prefetch" in each.name)
    del iterator
    gc.collect()
    thread.join(10)
    assert not thread.is_alive()


def test_wrappers_refuse_iterators_that_do_not_fit():
    short, long = (mx.io.NDArrayIter(rows, batch_size=2) for rows in (ROWS[:4], ROWS))
    with pytest.raises(mx.MXNetError, match="number of samples"):
        list(mx.io.PrefetchingIter([short, long]))
    empty = mx.io.NDArrayIter(ROWS, batch_size=8, last_batch_handle="discard")
    with pytest.raises(mx.MXNetError, match="has no batch"):
        mx.io.ResizeIter(empty, 1).next()


def test_what_is_absent_is_refused_by_name():
    with pytest.raises(NotImplementedError, match=r"mx\.gluon.*fl\.Loader"):
        from feedline.compat.mxnet import gluon  # noqa: F401
    with pytest.raises(AttributeError, match=r"mx\.nd\.softmax.*asnumpy"):
        _ = mx.nd.softmax
    with pytest.raises(NotImplementedError, match="from_dlpack"):
        mx.nd.ones(1).as_in_context(mx.gpu())


def test_a_seed_repeats_random_arrays():
    def sample():
        mx.random.seed(3)
        return mx.nd.random.uniform(2, 5, (1000,)).asnumpy()

    values = sample()
    assert (values == sample()).all() and 2 <= values.min() < 2.1 < 4.9 < values.max() <= 5
