"""The order of events and waits, against stand-ins for PyTorch's streams."""

import contextlib
import itertools

import numpy as np
import pytest
import torch

import feedline as fl
from feedline._backends.gpu.device import Device
from feedline._data.descriptors import DESCRIPTOR
from feedline._data.device_table import DeviceTable


@pytest.fixture
def log(monkeypatch):
    entries, numbers = [], itertools.count()

    class Event:
        def __init__(self, blocking=False):
            self.name = f"event {next(numbers)}"

        def record(self, stream):
            entries.append(f"{stream.name} records {self.name}")

        def synchronize(self):
            entries.append(f"the host waits for {self.name}")

    class Stream:
        sides = iter("AB")

        def __init__(self, device, name=None):
            self.device, self.name = device, name or next(self.sides)

        def wait_event(self, event):
            entries.append(f"{self.name} waits for {event.name}")

        def record_event(self):
            (event := Event()).record(self)
            return event

    consumer = Stream("cuda:0", "consumer")
    monkeypatch.delenv("FEEDLINE_GPU_EMULATE", raising=False)
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_stream": lambda device: consumer,
        "device": contextlib.nullcontext,
        "stream": contextlib.nullcontext,
        "Event": Event,
        "Stream": Stream,
    }
    for name, value in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor.clone())
    monkeypatch.setattr(
        torch.Tensor, "record_stream", lambda _, s: entries.append(f"{s.name} holds")
    )
    return entries


def test_the_consumers_stream_waits_and_holds_the_memory(log):
    with Device("cuda:0").queuing(aside=True) as handover:
        handover.tensors.append(torch.empty(1))
    handover()
    assert log == ["A records event 0", "consumer waits for event 0", "consumer holds"]


def test_a_batch_on_the_consumers_own_stream_needs_no_wait(log):
    with Device("cuda:0").queuing(aside=False) as handover:
        handover.tensors.append(torch.empty(1))
    handover()
    assert log == ["consumer records event 0"]


def test_the_host_waits_only_when_the_card_lags(log):
    device = Device("cuda:0")
    for _ in range(6):
        with device.queuing(aside=True):
            pass
    queued = [f"{'AB'[i % 2]} records event {i}" for i in range(6)]
    assert log == [*queued[:5], "the host waits for event 0", queued[5]]


def test_plain_cuda_is_the_card_that_is_current_when_a_pass_begins(log, monkeypatch):
    device = Device("cuda")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    device.choose_card()
    with device.queuing(aside=True) as handover:
        assert str(handover.stream.device) == str(device.torch_device) == "cuda:3"


def test_a_thread_sets_its_card_before_any_other_call(log, monkeypatch):
    device = Device("cuda:0")
    monkeypatch.setattr(device, "_wait_for_room", lambda: log.append("waits"))
    monkeypatch.setattr(
        torch.cuda, "device", lambda _: log.append("sets") or contextlib.ExitStack()
    )
    with device.queuing(aside=True):
        assert log == ["sets", "waits"]


def test_kernels_that_cannot_start_are_refused_when_the_loader_is_made(log, monkeypatch):
    import triton

    monkeypatch.setattr(triton.runtime, "driver", None)
    source = [(np.zeros((4, 4, 3), np.uint8), 0)]
    with pytest.raises(RuntimeError, match='backend="cpu"'):
        fl.Loader(source, fl.transforms.CenterCrop(2), batch_size=1, device="cuda", backend="gpu")


def test_a_card_that_does_not_exist(log):
    with pytest.raises(RuntimeError, match="does not exist"):
        Device("cuda:1")


def test_descriptors_are_ordered_after_the_last_export(log):
    table = DeviceTable(torch.zeros(4, DESCRIPTOR.itemsize, dtype=torch.uint8))
    descriptors = np.zeros(2, DESCRIPTOR)
    descriptors["data"] = 7, 8
    table.update(1, descriptors, torch.cuda.Stream("cuda:0"))
    table.update(0, descriptors[:0], None)
    assert table.rows.numpy().view(DESCRIPTOR)["data"].ravel().tolist() == [0, 7, 8, 0]
    assert log == ["A holds", "A records event 0", "consumer waits for event 0", "consumer holds"]


class OnDevice:
    def __init__(self, address, *shape):
        interface = {"data": (address, False), "shape": shape, "typestr": "<f4", "version": 3}
        self.__cuda_array_interface__ = interface


def test_a_batch_of_device_tensors_exports_to_the_device(log, monkeypatch):
    on_host = lambda member, shape: DeviceTable(torch.zeros(shape, dtype=torch.uint8))  # noqa: E731
    monkeypatch.setattr(DeviceTable, "beside", on_host)
    batch, addresses = fl.TensorBatch(3), set()
    for count in (1, 2):
        batch.pushback(OnDevice(4096 * count, count, 5))
        addresses.add((data := batch.export_data()).address)
    descriptors = data.tensors.numpy().view(DESCRIPTOR).ravel()
    assert (descriptors["data"].tolist(), len(addresses)) == ([4096, 8192], 1)
    assert descriptors["shape"][:, :2].tolist() == [[1, 5], [2, 5]]
    with pytest.raises(TypeError, match="CUDA stream"):
        batch.export_data("side")
