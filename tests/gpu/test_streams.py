"""What waits for what, in a model of CUDA's streams: work is in order only through events."""

import contextlib
import inspect
import types

import numpy as np
import pytest
import torch

import feedline as fl
from feedline._backends.gpu.device import Device
from feedline._data.descriptors import DESCRIPTOR
from feedline._data.device_table import DeviceTable

REAL = {"Event": torch.cuda.Event, "Stream": torch.cuda.Stream}


@pytest.fixture
def card(monkeypatch):
    """Each stream, and the host, has `after`: the work that is sure to be done before its next."""
    card = types.SimpleNamespace(host_after=set(), held=set())

    class Event:
        def __init__(self, blocking=False):
            self.after = set()

        def record(self, stream):
            self.after = set(stream.after)

        def synchronize(self):
            card.host_after |= self.after

    class Stream:
        def __init__(self, device):
            self.device, self.after = device, set()

        def wait_event(self, event):
            self.after |= event.after

        def record_event(self):
            (event := Event()).record(self)
            return event

    @contextlib.contextmanager
    def on_stream(stream):
        before, card.current = card.current, stream
        yield
        card.current = before

    def copy(tensor, source, non_blocking):
        card.current.after.add("copy")
        tensor[...] = source

    card.current = card.consumer = Stream("cuda:0")
    monkeypatch.delenv("FEEDLINE_GPU_EMULATE", raising=False)
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_stream": lambda device: card.current,
        "device": contextlib.nullcontext,
        "stream": on_stream,
        "Event": Event,
        "Stream": Stream,
    }
    for name, value in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor.clone())
    monkeypatch.setattr(torch.Tensor, "copy_", copy)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda _, stream: card.held.add(stream))
    return card


def queued(card, device, name, aside=True):
    with device.queuing(aside) as handover:
        card.current.after.add(name)
        handover.tensors.append(torch.empty(1))
    return handover


@pytest.mark.parametrize("kind", REAL)
def test_the_model_has_only_pytorchs_methods(card, kind):
    for name, method in inspect.getmembers(getattr(torch.cuda, kind), inspect.isfunction):
        real = getattr(REAL[kind], "__new__" if name == "__init__" else name)
        ours = list(inspect.signature(method).parameters)[1:]
        assert set(ours) <= inspect.signature(real).parameters.keys()


def test_the_consumer_waits_for_its_batch_alone_and_holds_its_memory(card):
    device = Device("cuda:0")
    first, *_ = (queued(card, device, number) for number in range(3))
    assert not card.consumer.after
    first()
    assert (card.consumer.after, card.held, card.host_after) == ({0}, {card.consumer}, set())


def test_a_batch_can_be_made_on_the_consumers_own_stream(card):
    queued(card, Device("cuda:0"), 0, aside=False)()
    assert (card.consumer.after, card.held, card.host_after) == ({0}, set(), set())


def test_the_host_waits_only_when_the_card_lags(card):
    device = Device("cuda:0")
    for number in range(12):
        queued(card, device, number)
        assert card.host_after == set(range(number - 4))


def test_plain_cuda_is_the_card_that_is_current_when_a_pass_begins(card, monkeypatch):
    device = Device("cuda")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    device.choose_card()
    with device.queuing(aside=True) as handover:
        assert str(handover.stream.device) == str(device.torch_device) == "cuda:3"


def test_a_thread_sets_its_card_before_any_other_call(card, monkeypatch):
    device, log = Device("cuda:0"), []
    monkeypatch.setattr(device, "_wait_for_room", lambda: log.append("waits"))
    monkeypatch.setattr(
        torch.cuda, "device", lambda _: log.append("sets") or contextlib.ExitStack()
    )
    with device.queuing(aside=True):
        assert log == ["sets", "waits"]


def test_kernels_that_cannot_start_are_refused_when_the_loader_is_made(card, monkeypatch):
    import triton

    monkeypatch.setattr(triton.runtime, "driver", None)
    source = [(np.zeros((4, 4, 3), np.uint8), 0)]
    with pytest.raises(RuntimeError, match='backend="cpu"'):
        fl.Loader(source, fl.transforms.CenterCrop(2), batch_size=1, device="cuda", backend="gpu")


def test_a_card_that_does_not_exist(card):
    with pytest.raises(RuntimeError, match="does not exist"):
        Device("cuda:1")


def test_descriptors_are_ordered_after_the_last_export(card):
    table = DeviceTable(torch.zeros(4, DESCRIPTOR.itemsize, dtype=torch.uint8))
    descriptors = np.zeros(2, DESCRIPTOR)
    descriptors["data"] = 7, 8
    table.update(1, descriptors, side := torch.cuda.Stream("cuda:0"))
    assert (side.after, card.consumer.after) == ({"copy"}, set())
    table.update(0, descriptors[:0], None)
    assert table.rows.numpy().view(DESCRIPTOR)["data"].ravel().tolist() == [0, 7, 8, 0]
    assert (card.consumer.after, card.held) == ({"copy"}, {side, card.consumer})


class OnDevice:
    def __init__(self, address, *shape):
        interface = {"data": (address, False), "shape": shape, "typestr": "<f4", "version": 3}
        self.__cuda_array_interface__ = interface


def test_a_batch_of_device_tensors_exports_to_the_device(card, monkeypatch):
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
