"""MXNet's data iterators, RecordIO, and the array and image calls around them, without MXNet.

Write `from feedline.compat import mxnet as mx` in place of `import mxnet as mx`.
"""

from typing import TYPE_CHECKING

from feedline.compat.mxnet import base, context, image, io, ndarray, recordio
from feedline.compat.mxnet._absent import refusing
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.context import Context, cpu, cpu_pinned, current_context, gpu

# `mx.nd` cannot import this itself, since it builds on `mx.image`, which needs `mx.nd`.
from feedline.compat.mxnet.ndarray import image as _nd_image  # noqa: F401
from feedline.compat.mxnet.ndarray import random

# The release of MXNet whose behaviour this has.
__version__ = "1.9.1"
img = image
nd = ndarray

__all__ = [
    "Context",
    "MXNetError",
    "base",
    "context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "gpu",
    "image",
    "img",
    "io",
    "nd",
    "ndarray",
    "random",
    "recordio",
]

_MODELS = "autograd callback contrib init initializer kv kvstore lr_scheduler metric mod model"
_MODELS += " module onnx operator optimizer rnn sym symbol"
_REMEDIES = {
    **dict.fromkeys(
        _MODELS.split(), "train with another framework, which takes batches through DLPack"
    ),
    "gluon": "load data with fl.Loader, and train with another framework",
    **dict.fromkeys(["np", "npx"], "use NumPy on array.asnumpy()"),
}

if not TYPE_CHECKING:
    __getattr__ = refusing("mx", _REMEDIES)
