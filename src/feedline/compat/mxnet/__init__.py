"""MXNet's data iterators and RecordIO, without MXNet.

Write `from feedline.compat import mxnet as mx` in place of `import mxnet as mx`.
"""

from feedline.compat.mxnet import base, image, io, ndarray, recordio
from feedline.compat.mxnet.base import MXNetError

img = image
nd = ndarray

__all__ = ["MXNetError", "base", "image", "img", "io", "nd", "ndarray", "recordio"]
