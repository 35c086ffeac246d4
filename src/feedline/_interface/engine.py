"""The parts of the engine that front ends use: the executor, prefetching, plans and threads."""

from feedline import _native
from feedline._backends.base import Backend
from feedline._backends.choosing import BackendName, open_backend
from feedline._backends.gpu.emulation import emulating
from feedline._backends.output_buffer import OutputBuffer
from feedline._backends.to_tensor import reverse_colors
from feedline._codecs.images import EncodedImages, Images, RawImages
from feedline._codecs.stored import Picture, Pictures
from feedline._engine.batches import BatchContext, BatchRows
from feedline._engine.executor import Executor
from feedline._engine.output import OutputFormat
from feedline._engine.prefetch import Prefetcher
from feedline._engine.skipping import OnError, Trial, make_batch, spread
from feedline._fields.objects import StoredBoxes
from feedline._loader.ranks import default_threads
from feedline._loader.single import decode_with
from feedline._plan import matrices
from feedline._plan.columns import Rows
from feedline._plan.objects import Objects, Points
from feedline._plan.ops import (
    Border,
    Edge,
    Enhancement,
    Filter,
    HueSpace,
    Kernel,
    Sampling,
    WarpKernel,
)
from feedline._plan.output import PIXELS, DataType, Format
from feedline._plan.rng import Proposal, derive, derive_each
from feedline._preview.sheet import contact_sheet
from feedline._runtime.buffers import BufferPool
from feedline._runtime.ranges import WHOLE, Fetched, FileNames, Ranges
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Workers
from feedline._sources.order import Order, Permutation, Purpose
from feedline.transforms._base import Step
from feedline.transforms._recipe import Recipe

__all__ = [
    "PIXELS",
    "WHOLE",
    "Backend",
    "BackendName",
    "BatchContext",
    "BatchRows",
    "Border",
    "BufferPool",
    "DataType",
    "Edge",
    "EncodedImages",
    "Enhancement",
    "Executor",
    "Fetched",
    "FileNames",
    "Filter",
    "Format",
    "HueSpace",
    "Images",
    "Kernel",
    "Objects",
    "OnError",
    "Order",
    "OutputBuffer",
    "OutputFormat",
    "Permutation",
    "Picture",
    "Pictures",
    "Points",
    "Prefetcher",
    "Proposal",
    "Purpose",
    "Ranges",
    "RawImages",
    "Recipe",
    "Rows",
    "Sampling",
    "Shared",
    "Step",
    "StoredBoxes",
    "Trial",
    "WarpKernel",
    "Workers",
    "_native",
    "contact_sheet",
    "decode_with",
    "default_threads",
    "derive",
    "derive_each",
    "emulating",
    "make_batch",
    "matrices",
    "open_backend",
    "reverse_colors",
    "spread",
]
