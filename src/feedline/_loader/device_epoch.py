"""An epoch whose batches are queued on a GPU's streams."""

from typing import TYPE_CHECKING

from feedline._loader.epochs import Epoch
from feedline._loader.pipeline import Loaded
from feedline._runtime.workers import Workers

if TYPE_CHECKING:
    from feedline._backends.gpu.device import Device


class DeviceEpoch(Epoch):
    def __init__(self, epoch: Epoch, device: "Device", aside: bool) -> None:
        """Batches that are not made `aside` are made by the consumer, on its own stream."""
        self.steps = epoch.steps
        self._epoch = epoch
        self._device = device
        self._aside = aside
        device.choose_card()
        if aside:
            device.catch_up()  # the source may hold tensors that the consumer has just written

    def load(self, step: int, workers: Workers) -> Loaded | None:
        with self._device.queuing(self._aside) as handover:
            loaded = self._epoch.load(step, workers)
        return loaded and loaded._replace(handover=handover)

    def leave(self, step: int) -> int:
        return self._epoch.leave(step)

    def rows(self) -> int:
        return self._epoch.rows()
