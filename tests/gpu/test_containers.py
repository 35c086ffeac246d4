"""TensorBatch and Batch with real device memory and real streams."""

import numpy as np
import pytest
import torch

import feedline as fl
from feedline._data.descriptors import DESCRIPTOR

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

LAG = 200_000_000  # cycles: about a tenth of a second


class ByInterface:
    def __init__(self, tensor):
        self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__


class ByDLPack:
    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


def members():
    return [torch.full((rows, 6), float(rows), device="cuda")[:, ::2] for rows in (1, 3, 2)]


def assert_describes(rows, tensors):
    table = rows.cpu().numpy().view(DESCRIPTOR).ravel()
    assert table["data"].tolist() == [tensor.data_ptr() for tensor in tensors]
    assert table["shape"][:, :2].tolist() == [list(tensor.shape) for tensor in tensors]
    assert table["stride"][:, 1].tolist() == [8] * len(tensors)


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, ByInterface, ByDLPack])
def test_members_of_any_library_export_join_and_move(wrap):
    batch = fl.as_tensors(map(wrap, tensors := members()))
    assert batch.buffer_type == "strided_device"
    assert_describes(batch.export_data().tensors, tensors)
    joined, mask = batch.pad(-1, return_mask=True)
    assert joined.is_cuda and torch.equal(mask, joined > 0)
    assert joined[:, :, 0].tolist() == [[1, -1, -1], [3, 3, 3], [2, 2, -1]]
    moved = batch.to("cpu")
    assert moved.buffer_type == "strided_host" and moved[1].tolist() == tensors[1].tolist()


@pytest.mark.parametrize("handle", [0, 1, "side"])
def test_a_stream_may_be_a_handle(handle):
    batch = fl.as_tensors(tensors := members())
    stream = torch.cuda.Stream() if handle == "side" else torch.cuda.default_stream()
    data = batch.export_data(stream.cuda_stream if handle == "side" else handle)
    with torch.cuda.stream(stream):
        assert_describes(data.tensors, tensors)


def test_the_address_stays_while_the_batch_empties_and_fills():
    batch = fl.as_tensors(members())
    address = batch.export_data().address
    batch.clear()
    empty = batch.export_data()
    assert (empty.num_tensors, empty.rank, empty.address) == (0, -1, address)
    batch.pushback(tensors := members()[1:])
    data = batch.export_data()
    assert data.address == data.tensors.data_ptr() == address
    assert address % 128 == 0
    assert_describes(data.tensors, tensors)


def test_queued_exports_keep_their_own_descriptors():
    batch, (first, second, _) = fl.TensorBatch(1), members()
    batch.pushback(first)
    batch.export_data()
    torch.cuda._sleep(LAG)
    snapshots = []
    for tensor in (second, first):
        batch[0] = tensor
        snapshots.append(batch.export_data().tensors.clone())
    assert_describes(snapshots[0], [second])
    assert_describes(snapshots[1], [first])


def test_an_export_with_nothing_to_copy_still_waits_for_the_last():
    batch, slow = fl.as_tensors(tensors := members()), torch.cuda.Stream()
    with torch.cuda.stream(slow):
        torch.cuda._sleep(LAG)
    batch.export_data(slow)
    assert_describes(batch.export_data().tensors, tensors)


class LateAllocator:
    """Clears its device bytes on the current stream, behind other work."""

    def __init__(self):
        self.freed = {}

    def allocate(self, kind, size, alignment):
        if kind != "device":
            return np.zeros(size, np.uint8)
        buffer = torch.empty(size, dtype=torch.uint8, device="cuda")
        torch.cuda._sleep(LAG)
        return buffer.zero_()

    def free(self, kind, buffer):
        if kind == "device":
            buffer = buffer.cpu()
        self.freed[kind] = buffer


def test_an_allocators_bytes_are_written_after_its_own_work_and_before_they_are_freed():
    tensors, allocator, side = members(), LateAllocator(), torch.cuda.Stream()
    batch = fl.TensorBatch(3, allocator)
    batch.pushback(tensors)
    batch.export_data(side)
    del batch
    assert allocator.freed.keys() == {"device", "pinned", "host"}
    assert_describes(allocator.freed["device"], tensors)


def test_a_batch_moves_to_the_card_and_back(folder):
    batch = next(iter(fl.Loader(fl.ImageFolder(folder), batch_size=3, ragged=True)))
    moved = batch.to("cuda", non_blocking=True)
    assert moved.image.packed.is_cuda and moved.label.is_cuda
    table = moved.image.export_data().tensors.cpu().numpy().view(DESCRIPTOR).ravel()
    assert table["data"].tolist() == [image.data_ptr() for image in moved.image]
    assert np.array_equal(moved.to("cpu").image.packed, batch.image.packed)
