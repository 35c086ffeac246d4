"""The Loader, which checks its arguments, hands out passes, and saves and restores its state."""

import functools
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from feedline import _checks
from feedline._backends.choosing import BackendName, open_backend
from feedline._data.batch import Batch
from feedline._data.frameworks import FrameworkName
from feedline._engine.executor import Executor
from feedline._engine.output import Layout, OutputFormat
from feedline._engine.skipping import OnError
from feedline._errors import DataError
from feedline._loader.caching import with_store
from feedline._loader.epochs import schedule_for
from feedline._loader.host import PassHost
from feedline._loader.next_epoch import can_start_early
from feedline._loader.ordering import ENDLESS, Ordering
from feedline._loader.passes import Pass
from feedline._loader.progress import Cursor, Progress
from feedline._loader.ranks import Ranks, default_threads
from feedline._loader.samplers import Sampler
from feedline._loader.schedule import LastBatch
from feedline._loader.state import read_state, save_state
from feedline._loader.streams import StreamReader
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.shared import Shared
from feedline._runtime.stats import Stats
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.custom.external import External
from feedline._sources.custom.items import Dataset, as_source
from feedline._sources.probing import require_all_placed
from feedline.transforms._base import Step
from feedline.transforms._recipe import Recipe

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_THREADS = 1024
# Arguments of this loader or of PyTorch's that scripts assign to.
_FIXED = ("collate_fn", "dataset", "drop_last", "seed", "shuffle", "transform", "transforms")


class LoaderSampler:
    """What `loader.sampler` gives, for code that expects PyTorch's DistributedSampler."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the loader's next pass."""
        self._loader.set_epoch(epoch)

    def __len__(self) -> int:
        """The samples that this rank has in an epoch."""
        size, _ = self._loader._host.outline()
        return -(-size // self._loader._host.ranks.so_far().world_size)


class Loader:
    """Delivers a source's samples as batches. Each pass over it is the next epoch.

    A sample's pixels depend on the seed, the epoch and its position in the epoch's order, and not
    on threads, batch size or ranks. A batch stays valid for as long as anything refers to it.

    Args:
        source: one of feedline's sources, or any object with `__len__` and `__getitem__`.
        transforms: the recipe: a transform or a function, or a list of them.
        batch_size: the number of rows in a batch, on each rank.
        shuffle: whether each epoch has a new random permutation of the samples.
        seed: decides the shuffle and all random transforms. It must be the same on every rank.
        sampler: an order in place of `shuffle`: `Weighted`, `Repeated`, or a function from the
            epoch to the indices of all ranks, or to a list of ready-made batches.
        epoch_size: the number of samples in an epoch, if that is not the source's length. Epochs
            are then cut from one round over the source after another.
        endless: whether to deliver round after round without an end. A new pass goes on where the
            last was left.
        last_batch: "partial" delivers what is left, "drop" leaves it out, and "fill" tops it up
            with samples from the start of the epoch, counted in `batch.pad`.
        rank: this process's rank. By default from the process group, or else from RANK.
        world_size: the number of ranks. By default from the process group, or else from WORLD_SIZE.
        shard: whether ranks split the data. With several ranks, a loader that is not shuffled must
            say, and so must any loader under srun or mpirun without a process group.
        framework: "numpy", "torch" or "jax". By default NumPy, or PyTorch on a GPU.
        device: where batches are delivered: "cpu", "cuda", "cuda:1" or a torch.device.
        backend: with a GPU device, "gpu" decodes and transforms there. "cpu", and for now "auto",
            make the batch on the CPU and upload it.
        layout: "NCHW" or "NHWC". Clips then arrive as "NTCHW" or "NTHWC", which may be written too;
            "NCTHW" has their channels before their frames.
        dtype: uint8, float32, float16 or bfloat16. By default, what the transforms make.
        ragged: whether to deliver pictures as a TensorBatch, so that they may differ in size.
        on_error: "raise" stops at a bad sample. "skip" replaces it with padding, and lists it in
            `errors`.
        max_skipped: the share of a rank's epoch that may be skipped before the loader raises
            anyway. By default a tenth, but at least 10 samples.
        threads: the number of decoding threads. By default the cores that this process may use,
            shared among its host's ranks.
        prefetch: how many batches are made ahead of the one that is asked for.
        cache_dir: where seek marks and T.Cache's pictures are kept: by default FEEDLINE_CACHE, or
            else the user's cache folder. False keeps none.
    """

    def __init__(
        self,
        source: Dataset | External,
        transforms: Step | Sequence[Step] = (),
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int = 0,
        sampler: Sampler | None = None,
        epoch_size: int | None = None,
        endless: bool = False,
        last_batch: LastBatch = "partial",
        rank: int | None = None,
        world_size: int | None = None,
        shard: bool | None = None,
        framework: FrameworkName | None = None,
        device: Any = "cpu",
        backend: BackendName = "auto",
        layout: Layout = "NCHW",
        dtype: Any = None,
        ragged: bool = False,
        on_error: Literal["raise", "skip"] = "raise",
        max_skipped: float | None = None,
        threads: int | None = None,
        prefetch: int = 2,
        cache_dir: CacheDir = None,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name != "self"}
        self._source = source
        shuffle = _checks.boolean("shuffle", shuffle)
        seed = _checks.integer("seed", seed, 0, 2**64 - 1)
        batch_size = _checks.integer("batch_size", batch_size, 1)
        last_batch = _checks.choice("last_batch", last_batch, get_args(LastBatch))
        ranks = Ranks(rank, world_size, shard, shuffle or sampler is not None)
        if threads is None:
            threads = min(default_threads(), _MOST_THREADS)
        self._threads = _checks.integer("threads", threads, 1, _MOST_THREADS)
        prefetch = _checks.integer("prefetch", prefetch, 0, _MOST_THREADS)
        error_policy = OnError(on_error, max_skipped)
        renderer = open_backend(device, backend, framework)
        if _checks.boolean("endless", endless) and epoch_size is not None:
            raise ValueError("an endless loader has no epoch_size")
        epoch_size = ENDLESS if endless else epoch_size

        shared = Shared(cache_folder(cache_dir))
        # One block for each batch in the making, and one for the batch that was let go.
        recycled = prefetch + 2
        transforms, keep = with_store(transforms, shared.cache, recycled)
        recipe, output = Recipe(transforms), OutputFormat.parse(layout, dtype, ragged)
        executor_for = functools.partial(
            Executor, recipe=recipe, output=output, backend=renderer, recycled=recycled
        )
        order: Ordering | External
        reader: tuple[Source, Executor] | StreamReader
        if isinstance(source, External):
            if shuffle or sampler is not None or epoch_size is not None:
                raise ValueError(
                    "shuffle, sampler, epoch_size and endless need a source with a length"
                )
            if keep:
                raise ValueError("Cache needs a source with a length, whose samples come again")
            order, reader, starts_early = source, StreamReader(source, recipe, executor_for), False
        else:
            readable = as_source("source", source)._adapted(recipe.needs_images, ragged)
            order = Ordering(readable, shuffle, sampler, seed, epoch_size, batch_size)
            reader = readable, executor_for(readable.schema)
            if keep:
                if not readable.schema.pictures:
                    raise ValueError(f"Cache keeps pictures, and {source!r} has none")
                keep.describe(readable.schema)
            reader[1].check()
            require_all_placed(readable, recipe)
            starts_early = not callable(sampler) and can_start_early(readable, recipe)
            if readable._in_memory and not (readable.schema._media or recipe.is_random):
                self._threads = 0
        self._host = PassHost(
            order=order,
            reader=reader,
            ranks=ranks,
            progress=Progress(endless),
            on_error=error_policy,
            backend=renderer,
            shared=shared,
            seed=seed,
            batch_size=batch_size,
            last_batch=last_batch,
            endless=endless,
            depth=prefetch + 1 if self._threads else 0,
            starts_early=starts_early,
            epochs_differ=shuffle or recipe.is_random or (sampler, epoch_size) != (None, None),
        )
        self._passes: weakref.WeakSet[Pass] = weakref.WeakSet()

    @property
    def source(self) -> Any:
        """The source as it was given."""
        return self._source

    @property
    def batch_size(self) -> int:
        """The number of rows in a full batch, on each rank."""
        return self._host.batch_size

    @property
    def errors(self) -> list[DataError]:
        """The samples that this rank has skipped in the batches delivered so far, each once."""
        return list(self._host.on_error.errors.values())

    @property
    def sampler(self) -> LoaderSampler:
        """An object with `set_epoch`, for code such as Lightning's that calls it on a sampler."""
        return LoaderSampler(self)

    @property
    def batch_sampler(self) -> None:
        """Always None. Lightning reads it on any loader that has a `sampler`."""

    def __len__(self) -> int:
        """Returns the number of batches in a whole epoch, which is the same on every rank."""
        host = self._host
        return len(schedule_for(*host.outline(), host.sharding(host.ranks.so_far())))

    def __iter__(self) -> Iterator[Batch]:
        """Starts a pass over the next epoch. One that is dropped after one batch uses up none."""
        self._host.open_reader()
        workers = Workers(self._threads, self._host.depth, self._host.shared)
        batches = Pass(self._host, self._host.progress, workers, self._host.depth)
        self._passes.add(batches)
        return batches

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED:
            raise AttributeError(f"setting {name} would have no effect; make a new loader")
        super().__setattr__(name, value)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass.

        Args:
            epoch: its number, from 0. A position that was restored within that epoch is kept.
        """
        self._host.progress.choose(_checks.integer("epoch", epoch, 0))
        self._host.positioned_in = os.getpid()

    def seek(self, position: int) -> None:
        """Makes the next pass begin at a position of the current epoch, without reading up to it.

        A position counts the samples of all ranks together.
        """
        order, progress = self._host.order, self._host.progress
        epoch = (progress.running or progress.upcoming).epoch
        size = ENDLESS if isinstance(order, External) else order.outline(epoch)[0]
        progress.restore(Cursor(epoch, _checks.integer("position", position, 0, size)))
        self._host.positioned_in = os.getpid()

    def peek(self) -> Batch:
        """Returns the first batch of the next pass, which will still deliver it."""
        return self._host.peek(self._threads)

    def preview(self, count: int = 32, columns: int | None = None) -> "Image":
        """Returns a picture of the first samples of `peek()`, with labels, boxes and masks.

        A notebook shows it. `Normalize` is undone.

        Args:
            count: the most samples to draw.
            columns: how many stand side by side. By default it follows from their number.
        """
        from feedline._preview.sheet import contact_sheet  # Pillow's drawing is slow to import

        given, epoch = self._arguments, self._host.progress.upcoming.epoch
        phase = Recipe(given["transforms"]).phase_of(epoch)
        return contact_sheet(self.peek(), self._source, phase, given["layout"], count, columns)

    def state_dict(self) -> dict[str, Any]:
        """Returns a few JSON values that count what has been delivered. All ranks give the same."""
        return save_state(self._host.progress.current, self._settings, self._contents)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass deliver what the saved one had left, without reading the rest.

        Threads, batch size and world size may have changed. The data and its order may not.

        Args:
            state: a result of `state_dict`, from any rank.
        """
        order = self._host.order
        settings = order.settings(state) if isinstance(order, Ordering) else self._settings
        self._host.progress.restore(read_state(state, settings, lambda: self._contents))
        if isinstance(order, Ordering):
            order.follow(settings)
            self._settings, self._host.next_epoch = settings, None
        self._host.positioned_in = os.getpid()

    def stats(self) -> Stats:
        """Returns where the time has gone, over all passes so far."""
        return self._host.shared.stats()

    def close(self) -> None:
        """Stops all passes and frees the loader's memory. Batches already delivered stay valid."""
        self._host.close()
        for batches in list(self._passes):
            batches.close()
        self._host.shared.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        is_endless = isinstance(self._host.order, External) or self._host.endless
        steps = "" if is_endless else f"{len(self):,} "
        return f"<Loader: {steps}batches of {self.batch_size} from {self._source!r}>"

    def __getstate__(self) -> tuple[dict[str, Any], Cursor, bool]:
        order = self._host.order
        keeps_first_order = isinstance(order, Ordering) and order.keeps_first_order
        return self._arguments, self._host.progress.current, keeps_first_order

    def __setstate__(self, state: tuple[dict[str, Any], Cursor, bool]) -> None:
        # Made anew, so that the copy finds the rank and the cores of the process that it lands in.
        Loader.__init__(self, **state[0])
        self._host.progress.restore(state[1])
        if isinstance(self._host.order, Ordering):
            self._host.order.keeps_first_order = state[2]

    @functools.cached_property
    def _settings(self) -> dict[str, Any]:
        if isinstance(self._host.order, External):
            order = {"seed": self._host.seed, "order": "in order", "epoch_size": None}
            return {"samples": None, "source": "a stream", **order}
        return self._host.order.settings()

    @functools.cached_property
    def _contents(self) -> list[str]:
        return [] if isinstance(self._host.order, External) else self._host.order.contents()
