import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl


def tensor(seed):
    return np.empty((seed % 5 + 1, seed % 7 + 2, 3), np.float32)[:, :: seed % 2 + 1]


def assert_describes(data, tensors):
    assert data.num_tensors == len(tensors)
    for descriptor, member in zip(data.tensors, tensors, strict=True):
        assert descriptor["data"] == member.ctypes.data
        assert tuple(descriptor["shape"][:3]) == member.shape
        assert tuple(descriptor["stride"][:3]) == member.strides


def finish(stream):
    stream.submit(int).result()


def test_requirements_and_allocator():
    class Recording:
        def __init__(self):
            self.held = {}

        def allocate(self, kind, size, alignment):
            self.held[kind] = (size, alignment)
            return bytearray(size)

        def free(self, kind, buffer):
            assert self.held.pop(kind)[0] == len(buffer)

    requirements, allocator = fl.TensorBatch.calc_requirements(10), Recording()
    assert requirements.mem == {"device": 2560, "pinned": 2560, "host": 2560}
    batch = fl.TensorBatch(requirements, allocator)
    assert (batch.capacity, batch.allocator) == (10, allocator)
    handle = batch.share()
    del batch
    assert allocator.held == dict.fromkeys(requirements.mem, (2560, 128))
    del handle
    assert allocator.held == {}


def test_an_empty_export():
    data = fl.TensorBatch(3).export_data()
    assert (data.num_tensors, data.rank, data.dtype, data.layout) == (0, -1, None, None)


def test_pushes_exported_on_alternating_streams():
    batch, tensors, addresses = fl.TensorBatch(210), [], set()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for count in range(1, 21):
            tensors += [tensor(count + i) for i in range(count)]
            batch.pushback(tensors[-count:], "HWC")
            if count % 2 == 0:
                data = batch.export_data(stream := first if count % 4 else second)
                finish(stream)
                assert_describes(data, tensors)
                addresses.add(data.address)
    assert (data.rank, data.dtype, data.layout, data.tensors.itemsize) == (
        3,
        np.float32,
        "HWC",
        256,
    )
    assert [address % 128 for address in addresses] == [0]


@given(st.lists(st.tuples(st.sampled_from(["push", "pop", "set", "export"]), st.integers(0, 30))))
def test_exports_follow_any_edits(edits):
    batch, model = fl.TensorBatch(1000), []
    for edit, number in [*edits, ("export", 0)]:
        if edit == "push":
            batch.pushback(new := [tensor(number + i) for i in range(number % 4)])
            model += new
        elif edit == "pop":
            batch.popback(count := min(number % 5, len(model)))
            del model[len(model) - count :]
        elif edit == "set" and model:
            batch[number % len(model)] = model[number % len(model)] = tensor(number)
        else:
            assert_describes(batch.export_data(), model)


def test_only_the_changed_range_is_copied():
    batch = fl.as_tensors([tensor(i) for i in range(7)])
    view = batch.export_data().tensors
    view["data"] = 0
    batch.popback()
    batch.export_data()
    assert not view["data"].any()
    batch[1], batch[3] = tensor(8), tensor(9)
    batch.export_data()
    assert view["data"].nonzero()[0].tolist() == [1, 2, 3]


def test_an_export_with_nothing_to_copy_waits_for_another_stream():
    batch, gate = fl.as_tensors([tensor(1)]), threading.Event()
    with ThreadPoolExecutor(1) as busy:
        busy.submit(gate.wait)
        assert batch.export_data(busy).tensors["data"][0] == 0
        threading.Timer(0.05, gate.set).start()
        assert_describes(batch.export_data(), list(batch))


def test_torch_strides_are_in_bytes():
    member = torch.zeros(4, 6, requires_grad=True).T
    descriptor = fl.as_tensors([member]).export_data().tensors[0]
    assert (descriptor["data"], *descriptor["stride"][:2]) == (member.data_ptr(), 4, 24)
