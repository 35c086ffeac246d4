import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import feedline as fl
from feedline import transforms as T
from support.tables import whole


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def rows():
    return np.arange(15.0).reshape(5, 3)


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy, OnlyDLPack])
def test_one_tensor_is_kept_by_reference(wrap):
    array = rows()
    dataset = fl.TensorDataset(tensor := wrap(array))
    example = dataset.get(2)
    array[2] = -1
    assert dataset.tensor is tensor
    assert dataset.size() == len(dataset) == 5
    assert dataset.is_stateful is fl.TensorDataset.is_stateful is False
    assert example.data.tolist() == [-1] * 3
    (data,) = batch = whole(dataset, shuffle=True)
    assert_array_equal(data, array[batch.indices])
    assert not np.shares_memory(data, array)


@pytest.mark.parametrize("library", [np, torch])
def test_a_list_is_stacked(library):
    first, second = library.zeros((5, 3), dtype=library.int32), library.ones((5, 3))
    dataset = fl.TensorDataset([first, second])
    first += 7
    assert dataset.tensor.shape == (2, 5, 3)
    assert dataset.tensor.dtype == second.dtype
    assert dataset.get(0).data.sum() == 0
    with pytest.raises(ValueError, match=r"\(5, 3\) and number 1 is \(4, 3\)"):
        fl.TensorDataset([first, second[1:]])
    with pytest.raises(ValueError, match="no tensors"):
        fl.TensorDataset([])


def test_get_and_get_batch():
    dataset = fl.TensorDataset(array := np.arange(4))
    assert [example.data for example in dataset.get_batch([3, 0, 3])] == [3, 0, 3]
    assert dataset.get_batch([]) == []
    assert dataset.get(1).data.shape == ()
    assert np.shares_memory(dataset.get(1).data, array)
    for index in (4, -1):
        with pytest.raises(IndexError, match="outside a dataset of 4"):
            dataset.get(index)


def test_size_is_checked_late():
    assert fl.TensorDataset(np.zeros((0, 3))).size() == 0
    scalar = fl.TensorDataset(np.zeros(()))
    with pytest.raises(ValueError, match="without axes"):
        scalar.size()


def test_setting_the_tensor():
    dataset = fl.TensorDataset(rows())
    earlier = dataset.get(0)
    dataset.tensor = np.ones((2, 1))
    assert (dataset.size(), dataset.get(0).data.tolist()) == (2, [1])
    assert earlier.data.tolist() == [0, 1, 2]


def test_map_is_lazy():
    calls = []
    dataset = fl.TensorDataset(torch.from_numpy(rows()))
    mapped = dataset.map(lambda examples: calls.append(1) or torch.stack(examples))
    assert (mapped.size(), calls) == (5, [])
    assert mapped.get_batch([4, 1]).tolist() == rows()[[4, 1]].tolist()
    doubled = fl.TensorDataset(rows()).map(np.stack).map(lambda batch: 2 * batch)
    batch = whole(doubled, shuffle=True)
    assert_array_equal(batch.data, 2 * rows()[batch.indices])
    with pytest.raises(ValueError, match="5 rows"):
        whole(dataset.map(lambda examples: examples[:1]))


def test_several_tensors_are_columns_as_in_pytorch():
    tensors = torch.from_numpy(rows()), torch.arange(5), torch.arange(5) > 2
    ours, theirs = fl.TensorDataset(*tensors), torch.utils.data.TensorDataset(*tensors)
    for index in (0, -1, slice(1, 3), [4, 0], tensors[2]):
        torch.testing.assert_close(ours[index], theirs[index])
    expected = next(iter(torch.utils.data.DataLoader(theirs, 5)))
    torch.testing.assert_close(list(whole(ours, framework="torch")), expected)
    torch.testing.assert_close(list(whole(ours.map(list), framework="torch")), expected)
    assert ours.labels.tolist() == [0, 1, 2, 3, 4]
    assert whole(fl.TensorDataset(*tensors, names=["x", "y", "z"])).z.sum() == 2
    with pytest.raises(ValueError, match="5, 4"):
        fl.TensorDataset(rows(), np.arange(4))


@pytest.mark.parametrize(
    "array", [rows().T, rows()[::-2], rows().astype(">f4"), np.broadcast_to(1, (4, 2))]
)
def test_any_strides_and_byte_order(array):
    assert whole(fl.TensorDataset(array), framework="torch").data.tolist() == array.tolist()


def test_strings_become_lists():
    assert whole(fl.TensorDataset(np.array(["a", "bc"])), framework="torch").data == ["a", "bc"]


def test_types_that_only_pytorch_has():
    dataset = fl.TensorDataset(tensor := torch.arange(6, dtype=torch.bfloat16, requires_grad=True))
    torch.testing.assert_close(whole(dataset, framework="torch").data, tensor)
    assert whole(fl.Concat([dataset, dataset]), framework="torch").data.tolist() == [*range(6)] * 2
    with pytest.raises(ValueError, match='framework="torch"'):
        whole(dataset)


def test_rows_of_a_tensor_on_a_card_are_picked_from_pinned_memory(monkeypatch):
    pinned = []
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda self: pinned.append(self) or self)
    dataset = fl.TensorDataset(torch.arange(6, dtype=torch.bfloat16))
    assert fl.Subset(dataset, [4])[0][0].item() == 4
    assert [rows.tolist() for rows in pinned] == [[4]]


def test_a_mapped_file_that_was_replaced_is_not_mapped_again(tmp_path):
    np.save(path := tmp_path / "a.npy", rows())
    dataset = fl.TensorDataset(np.load(path, mmap_mode="r"))
    before = pickle.dumps(dataset)
    np.save(tmp_path / "b.npy", -rows())
    (tmp_path / "b.npy").replace(path)
    assert_array_equal(whole(pickle.loads(pickle.dumps(dataset))).data, rows())
    with pytest.raises(fl.DataError, match=r"a\.npy: .*has changed"):
        pickle.loads(before)


def test_a_mapped_file_pickles_by_name(tmp_path):
    np.save(tmp_path / "big.npy", array := np.arange(50_000).reshape(-1, 10))
    pickled = pickle.dumps(fl.TensorDataset(np.load(tmp_path / "big.npy", mmap_mode="r")))
    assert len(pickled) < 2000
    assert_array_equal(whole(pickle.loads(pickled)).data, array)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_image_arrays_take_transforms(axes):
    images = np.random.default_rng(0).integers(0, 256, (6, 8, 10, 3), np.uint8)
    dataset = fl.TensorDataset(images.transpose(axes), np.arange(6))
    batch = fl.Loader(dataset, [T.CenterCrop(6)], batch_size=6, shuffle=True, layout="NHWC").peek()
    assert_array_equal(batch.image, images[batch.label, 1:7, 2:8])


def test_wrong_arguments():
    with pytest.raises(TypeError, match="not a str"):
        fl.TensorDataset("rows.npy")
    with pytest.raises(ValueError, match="names"):
        fl.TensorDataset(rows(), names=["indices"])
    with pytest.raises(ValueError, match="transforms need uint8"):
        fl.Loader(fl.TensorDataset(rows()), [T.CenterCrop(2)], batch_size=1)


def test_adding_gives_what_pytorch_gives():
    parts = [(torch.full((n, 3), float(n)), torch.arange(n)) for n in (2, 3, 1)]
    a, b, c = (fl.TensorDataset(*part) for part in parts)
    ours = a + b + c
    theirs = torch.utils.data.ConcatDataset([torch.utils.data.TensorDataset(*p) for p in parts])
    assert ours.cumulative_sizes == theirs.cumulative_sizes
    for index in range(-6, 6):
        assert all(map(torch.equal, ours[index], theirs[index]))
    with pytest.raises(IndexError):
        ours[6]
    assert_array_equal(whole(ours).label, [0, 1, 0, 1, 2, 0])
