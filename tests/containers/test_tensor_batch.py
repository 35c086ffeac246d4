import copy
import ctypes
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import feedline as fl


def tensor(*shape, dtype=np.uint8):
    return np.ones(shape or (2, 3, 1), dtype)


def refused(status, message=""):
    return pytest.raises(fl.TensorBatchError, match=f"{status}.*{message}")


def traits(batch):
    return len(batch), batch.ndim, batch.dtype, batch.layout


def identities(tensors):
    return [id(tensor) for tensor in tensors]


def test_a_new_batch_is_empty():
    batch = fl.TensorBatch(5)
    assert (batch.capacity, batch.allocator, batch.user_data, batch.rank) == (5, None, None, -1)
    assert traits(batch) == (0, -1, None, None)
    assert batch.begin() == batch.end()
    assert list(batch) == []


@pytest.mark.parametrize("capacity", [-1, 1.5, None])
def test_a_wrong_capacity(capacity):
    with refused("INVALID_ARGUMENT", "capacity"):
        fl.TensorBatch(capacity)


def test_members_are_the_objects_that_were_pushed():
    tensors = [tensor(4, 5, 3), tensor(1, 2, 3)]
    batch = fl.TensorBatch(6)
    assert batch.pushback(tensors, "HWC") is None
    batch.pushback(tensors)
    batch[2] = other = tensor()
    assert traits(batch) == (4, 3, np.uint8, "HWC")
    assert batch.buffer_type == "strided_host"
    assert identities(batch) == identities([*tensors, other, tensors[1]])


@pytest.mark.parametrize("release", ["pop", "clear", "replace", "destroy"])
def test_every_reference_is_given_back(release):
    member, batch = tensor(), fl.TensorBatch(2)
    before = sys.getrefcount(member)
    batch.pushback([member, member])
    with refused("OVERFLOW", "adding 1 tensors to the 2 held exceeds the capacity of 2 by 1"):
        batch.pushback(member)
    assert sys.getrefcount(member) == before + 2
    if release == "pop":
        batch.popback(2)
    elif release == "clear":
        batch.clear()
    elif release == "replace":
        batch[0] = batch[1] = tensor()
    else:
        del batch
    assert sys.getrefcount(member) == before


def test_handles_share_everything():
    member = tensor()
    batch = fl.as_tensors([member])
    before = sys.getrefcount(member)
    handles = [copy.copy(batch) for _ in range(32)]
    assert (batch.ref_count, sys.getrefcount(member)) == (33, before)
    for value in ("first", "second"):
        batch.user_data = value
        assert handles[7].user_data == value
    handles[0].clear()
    assert (len(batch), batch.user_data) == (0, "second")
    assert handles[3].begin() == batch.begin()
    del handles
    assert batch.ref_count == 1


@pytest.mark.parametrize(
    ("other", "layout", "name"),
    [
        (tensor(2, 2), None, "rank"),
        (tensor(dtype=np.float32), None, "dtype"),
        (tensor(), "CHW", "layout"),
        (tensor(), "", "layout"),
    ],
)
def test_a_mismatch_is_refused_even_for_the_only_member(other, layout, name):
    member = tensor()
    batch = fl.TensorBatch(3)
    batch.pushback(member, "HWC")
    with refused("INVALID_ARGUMENT", name):
        batch.pushback([tensor(), other], layout)
    with refused("INVALID_ARGUMENT", name):
        batch.set(0, other, layout)
    assert identities(batch) == [id(member)]


def test_a_failed_push_leaves_an_empty_batch_unset():
    batch = fl.TensorBatch(2)
    with refused("INVALID_ARGUMENT"):
        batch.pushback([tensor(), tensor(3)])
    with refused("OVERFLOW"):
        batch.pushback([tensor(), tensor(3), tensor()])
    with refused("INVALID_ARGUMENT", "rank 16"):
        batch.pushback(tensor(*[1] * 16))
    assert traits(batch) == (0, -1, None, None)


def test_nothing_can_be_pushed_into_a_full_batch_and_popped():
    batch = fl.as_tensors([tensor()])
    batch.pushback([])
    batch.popback(0)
    with refused("UNDERFLOW", "2 tensors; it holds 1"):
        batch.popback(2)
    with refused("INVALID_ARGUMENT"):
        batch.popback(-1)
    assert len(batch) == 1


@pytest.mark.parametrize("empty", [fl.TensorBatch.clear, fl.TensorBatch.popback])
def test_an_emptied_batch_forgets(empty):
    batch = fl.as_tensors([tensor()], "HWC")
    empty(batch)
    assert traits(batch) == (0, -1, None, None)
    batch.pushback(tensor(4, 4, dtype=np.float32), "HW")
    assert traits(batch) == (1, 2, np.float32, "HW")


@pytest.mark.parametrize(("position", "status"), [(1, "OVERFLOW"), (-1, "INVALID_ARGUMENT")])
def test_positions_outside(position, status):
    batch = fl.TensorBatch(4)
    batch.pushback(tensor())
    for use in (lambda: batch[position], lambda: batch.set(position, tensor())):
        with refused(status) as caught:
            use()
        assert isinstance(caught.value, IndexError)
        assert isinstance(caught.value, RuntimeError)


def test_iterators_behave_like_positions():
    tensors = [tensor() for _ in range(5)]
    batch = fl.as_tensors(tensors)
    begin, end = batch.begin(), batch.end()
    assert (end - begin, end - 5) == (5, begin)
    assert begin < begin + 1 <= 1 + begin != end > begin >= begin
    assert (begin + 3).tensor is (end - 2).tensor is begin[3] is tensors[3]
    assert identities(begin + 3) == identities(tensors[3:])
    assert identities(reversed(batch)) == identities(tensors[::-1])
    assert begin != fl.as_tensors(tensors).begin()


def test_as_tensors_wraps_any_dlpack_without_copying():
    array = tensor(2, 3, 1)

    class Foreign:
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

    foreign = Foreign()
    alive = weakref.ref(foreign)
    batch = fl.as_tensors([foreign, torch.zeros(1, 1, 1, dtype=torch.uint8)])
    del foreign
    array[0] = 9
    assert alive() is batch[0]
    assert (batch.capacity, *traits(batch)) == (2, 2, 3, np.uint8, None)
    assert batch.pad(5).ravel().tolist() == [9, 9, 9, 1, 1, 1, 0, 5, 5, 5, 5, 5]
    assert fl.as_tensors([torch.zeros(2, dtype=torch.bfloat16)]).dtype == "bfloat16"
    for wrong in ([tensor(), tensor(2)], [tensor(), tensor(dtype=np.int8)], [[1, 2]], [None]):
        with refused("INVALID_ARGUMENT"):
            fl.as_tensors(wrong)


def test_members_of_another_library_move_too():
    array = np.zeros((2, 3), np.float32)
    foreign = SimpleNamespace(
        __dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__
    )
    [moved] = fl.as_tensors([foreign]).to("meta")
    assert moved.is_meta and moved.shape == (2, 3)


def test_the_cuda_array_interface_is_read():
    class OnDevice:
        def __init__(self):
            self.__cuda_array_interface__ = {
                "shape": (2, 5),
                "typestr": "<f4",
                "data": (4096, False),
            }

    batch = fl.as_tensors([OnDevice()])
    assert (batch.buffer_type, batch.dtype, batch.ndim) == ("strided_device", np.float32, 2)


class OnCard:
    """Host memory in a DLPack capsule that names a card."""

    def __init__(self, card):
        self.card = card

    def __dlpack__(self):
        capsule = tensor().__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(address + 8)[:] = 2, self.card
        return capsule


def test_members_share_one_card():
    interface = {"shape": (2, 3, 1), "typestr": "|u1", "data": (4096, False)}
    unknown = SimpleNamespace(__cuda_array_interface__=interface)
    batch = fl.TensorBatch(4)
    for member in (unknown, OnCard(1), unknown):
        batch.pushback(member)
    with refused("INVALID_ARGUMENT", "card is 0, but the batch's is 1"):
        batch.pushback(OnCard(0))
    with refused("INVALID_ARGUMENT", "card is 2"):
        batch[0] = OnCard(2)
    with refused("INVALID_ARGUMENT", "memory is host"):
        batch.pushback(tensor())
    batch.clear()
    batch.pushback(OnCard(0))
    assert (len(batch), batch.buffer_type) == (1, "strided_device")


@pytest.mark.parametrize("make", [np.array, torch.tensor])
def test_stack_and_pad(make):
    batch = fl.as_tensors([make([[1, 2]]), make([[3], [4]])])
    padded, mask = batch.pad(-1, return_mask=True)
    assert type(padded) is type(mask) is type(batch[0])
    assert padded.tolist() == [[[1, 2], [-1, -1]], [[3, -1], [4, -1]]]
    assert mask.tolist() == (padded > 0).tolist()
    with pytest.raises(ValueError, match="use pad"):
        batch.stack()
    batch[1] = make([[5, 6]])
    assert batch.stack().tolist() == [[[1, 2]], [[5, 6]]]


def test_a_packed_batch_stacks_without_a_copy_until_it_is_edited(folder):
    loader = fl.Loader(
        fl.ImageFolder(folder), fl.transforms.CenterCrop(4), batch_size=3, ragged=True
    )
    batch = loader.peek().image
    assert np.shares_memory(batch.stack(), batch[2])
    batch[2] = tensor(3, 4, 4)
    assert batch.packed is None
    assert batch.stack()[2].sum() == 48


def test_pushback_takes_any_range():
    tensors = [np.zeros((n + 1, 2)) for n in range(3)]
    first, both = fl.as_tensors(tensors, "HW"), fl.TensorBatch(12)
    both.pushback(first)
    both.pushback(start := first.begin() + 1, first.end() - 1)
    both.pushback(tensor for tensor in tensors[:2])
    both.pushback(both)
    expected = [*tensors, tensors[1], *tensors[:2]] * 2
    assert list(map(id, both)) == list(map(id, expected))
    assert (both.layout, start.position) == ("HW", 1)


def test_a_refused_range_adds_nothing():
    tensor, batch = np.zeros(2), fl.TensorBatch(3)
    other = fl.as_tensors([tensor])
    for arguments, status in [
        ([iter(lambda: [tensor], None)], "OVERFLOW"),
        ([iter([tensor, np.zeros((2, 2))])], "INVALID_ARGUMENT"),
        ([other.end(), other.begin()], "INVALID_ARGUMENT"),
    ]:
        with pytest.raises(fl.TensorBatchError, match=status):
            batch.pushback(*arguments)
        assert len(batch) == 0
