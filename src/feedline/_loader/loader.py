"""The Loader: checks its arguments, counts epochs and starts passes."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Self

from feedline import _checks
from feedline._containers.batch import Batch
from feedline._containers.frameworks import FrameworkName
from feedline._loader.delivery import Delivery, Layout
from feedline._loader.passes import Pass
from feedline._loader.pipeline import Epoch, Pipeline
from feedline._loader.ranks import default_threads, resolve_ranks
from feedline._loader.renderer import Renderer
from feedline._loader.schedule import LastBatch, Schedule
from feedline._runtime.buffers import BufferPool
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.shared import Shared
from feedline._runtime.stats import Stats
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline.transforms._base import Step
from feedline.transforms._recipe import Recipe

_MOST_THREADS = 1024


class Loader:
    """Delivers a source's samples as batches. Each pass over it is the next epoch.

    A sample's pixels depend on the seed, the epoch and its position in the epoch's order, and not
    on threads, batch size or ranks. A batch stays valid for as long as anything refers to it.

    Args:
        batch_size: rows in a batch, on each rank.
        shuffle: a full permutation, new each epoch.
        last_batch: "partial" delivers what is left, "drop" leaves it out, and "fill" tops it up
            with samples from the start of the epoch, counted in `batch.pad`.
        rank, world_size: by default from torch.distributed, or else RANK and WORLD_SIZE.
        shard: whether ranks split the data. With several ranks, a loader that is not shuffled must
            say, unless it is given `world_size`.
        framework: "numpy" or "torch".
        device: where batches are delivered: "cpu".
        layout: "NCHW" or "NHWC".
        dtype: uint8, float32, float16 or bfloat16. By default, what the transforms make.
        ragged: deliver images as a TensorBatch, so that they may differ in size.
        threads: by default the cores that this process may use, shared among its host's ranks.
        prefetch: batches made ahead of the one asked for.
        cache_dir: where seek marks are kept: by default FEEDLINE_CACHE, or else the user's cache
            folder. False keeps none.
    """

    def __init__(
        self,
        source: Source,
        transforms: Step | Sequence[Step] = (),
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int = 0,
        last_batch: LastBatch = "partial",
        rank: int | None = None,
        world_size: int | None = None,
        shard: bool | None = None,
        framework: FrameworkName = "numpy",
        device: Any = "cpu",
        layout: Layout = "NCHW",
        dtype: Any = None,
        ragged: bool = False,
        threads: int | None = None,
        prefetch: int = 2,
        cache_dir: CacheDir = None,
    ) -> None:
        if not isinstance(source, Source):
            raise TypeError(f"source must be a source such as fl.ImageFolder(path), not {source!r}")
        self._source = source
        self._shuffle = _checks.boolean("shuffle", shuffle)
        self._seed = _checks.integer("seed", seed, 0, 2**64 - 1)
        self._schedule = Schedule(
            len(source),
            _checks.integer("batch_size", batch_size, 1),
            *resolve_ranks(rank, world_size, shard, self._shuffle),
            _checks.choice("last_batch", last_batch, ("partial", "drop", "fill")),
        )
        if threads is None:
            threads = min(default_threads(), _MOST_THREADS)
        self._threads = _checks.integer("threads", threads, 1, _MOST_THREADS)
        self._prefetch = _checks.integer("prefetch", prefetch, 0, _MOST_THREADS)
        _checks.choice("device", str(device), ("cpu",))

        recipe = Recipe(transforms)
        delivery = Delivery(framework, layout, dtype, ragged)
        # One block for each batch in the making, and one for the batch that the user has let go.
        renderer = Renderer(recipe, delivery, BufferPool(keep=self._prefetch + 2))
        source = source._for_images() if recipe.needs_images else source
        renderer.rehearse(source)
        self._shared = Shared(cache_folder(cache_dir))
        self._pipeline: Pipeline | None = Pipeline(source, renderer, delivery)
        self._next_epoch = 0
        self._lock = threading.Lock()
        self._passes: weakref.WeakSet[Pass] = weakref.WeakSet()

    @property
    def source(self) -> Source:
        return self._source

    @property
    def batch_size(self) -> int:
        return self._schedule.batch_size

    def __len__(self) -> int:
        """Steps in an epoch: the same on every rank."""
        return len(self._schedule)

    def __iter__(self) -> Iterator[Batch]:
        """A pass, which claims the next epoch at its first `next()`."""
        self._open_pipeline()
        batches = Pass(self._claim_epoch, self._threads, self._prefetch, self._shared)
        self._passes.add(batches)
        return batches

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass."""
        self._next_epoch = _checks.integer("epoch", epoch, 0)

    def peek(self) -> Batch:
        """The first batch of the next pass, which still delivers it."""
        epoch = self._epoch(self._next_epoch)
        if not len(epoch):
            raise ValueError('there is no batch to peek at: last_batch="drop" leaves none')
        workers = Workers(self._threads, 1, self._shared)
        try:
            return workers.batches.submit(epoch.load, 0, workers).result()
        finally:
            workers.close()

    def stats(self) -> Stats:
        """Where the time has gone, over all passes so far."""
        return self._shared.stats()

    def close(self) -> None:
        """Stops all passes and frees the loader's memory. Batches already delivered stay valid."""
        self._pipeline = None
        for batches in list(self._passes):
            batches.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Loader: {len(self):,} batches of {self.batch_size} from {self._source!r}>"

    def _claim_epoch(self) -> Epoch:
        with self._lock:
            number, self._next_epoch = self._next_epoch, self._next_epoch + 1
        return self._epoch(number)

    def _epoch(self, number: int) -> Epoch:
        return Epoch(self._open_pipeline(), self._schedule, self._shuffle, self._seed, number)

    def _open_pipeline(self) -> Pipeline:
        if self._pipeline is None:
            raise RuntimeError("the loader is closed")
        return self._pipeline
