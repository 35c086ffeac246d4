"""An epoch that tells its source which samples this rank will read next."""

import numpy as np

from feedline._loader.epochs import IndexedEpoch, Work
from feedline._loader.next_epoch import Watched
from feedline._runtime.workers import Workers


class AnnouncingEpoch(IndexedEpoch):
    """For a source that can then fetch neighbouring samples together."""

    _announced = 0

    def work(self, step: int, workers: Workers) -> Work:
        with self._lock:
            # An epoch that is begun early makes only a few steps, and would waste the neighbours.
            if step >= self._announced and not isinstance(self._source, Watched):
                rows = len(self._schedule.positions(step)[0])
                steps = range(step, len(self._schedule))[: -(-self._source._reads_ahead // rows)]
                positions = np.concatenate([self._schedule.positions(at)[0] for at in steps])
                self._source._expect(self._reads(positions), 1, workers)
                self._announced = steps.stop
        return super().work(step, workers)
