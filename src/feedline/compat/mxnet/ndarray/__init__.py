"""The arrays that batches hold, and the functions that data code calls on them."""

import operator as _operator
from typing import TYPE_CHECKING

import numpy as _np

from feedline.compat.mxnet._absent import WITH_NUMPY, refusing
from feedline.compat.mxnet.ndarray import _arithmetic, random, sparse
from feedline.compat.mxnet.ndarray._arrays import CSRNDArray, NDArray
from feedline.compat.mxnet.ndarray._functions import (
    L2Normalization,
    arange,
    array,
    concat,
    concatenate,
    dot,
    from_numpy,
    full,
    moveaxis,
    of_method,
    of_two,
    ones,
    ones_like,
    reshape,
    stack,
    waitall,
    where,
    zeros,
    zeros_like,
)

_METHODS = (
    "abs argmax argmin argsort broadcast_to ceil clip exp expand_dims flatten flip floor log max "
    "mean min norm pad prod repeat round sign slice slice_axis sort split sqrt square squeeze sum "
    "swapaxes tile transpose"
)
_COMPARISONS = {
    "equal": _operator.eq,
    "not_equal": _operator.ne,
    "greater": _operator.gt,
    "greater_equal": _operator.ge,
    "lesser": _operator.lt,
    "lesser_equal": _operator.le,
}
_OTHER_FORMS = {
    **{name: of_method(name) for name in _METHODS.split()},
    "cast": of_method("astype"),
    "cast_storage": of_method("tostype"),
    "empty": zeros,
    "one_hot": of_method("one_hot", "indices"),
    "reverse": of_method("flip"),
    "take": of_method("take", "a"),
    **dict.fromkeys(["add", "broadcast_add"], of_two(_operator.add)),
    **dict.fromkeys(["subtract", "broadcast_sub"], of_two(_operator.sub)),
    **dict.fromkeys(["multiply", "broadcast_mul"], of_two(_operator.mul)),
    **dict.fromkeys(["divide", "broadcast_div"], of_two(_arithmetic.divide)),
    **dict.fromkeys(["power", "broadcast_power"], of_two(_operator.pow)),
    **{name: of_two(comparison) for name, comparison in _COMPARISONS.items()},
    **dict.fromkeys(["maximum", "broadcast_maximum"], of_two(_np.maximum)),
    **dict.fromkeys(["minimum", "broadcast_minimum"], of_two(_np.minimum)),
    # The names that older programs use.
    "Cast": of_method("astype"),
    "Concat": concat,
    "Flatten": of_method("flatten"),
    "Reshape": reshape,
    "SwapAxis": of_method("swapaxes"),
    "crop": of_method("slice"),
    "random_normal": random.normal,
    "random_uniform": random.uniform,
    "shuffle": random.shuffle,
}
globals().update(_OTHER_FORMS)

__all__ = [
    "CSRNDArray",
    "L2Normalization",
    "NDArray",
    "arange",
    "array",
    "concat",
    "concatenate",
    "dot",
    "from_numpy",
    "full",
    "moveaxis",
    "ones",
    "ones_like",
    "random",
    "reshape",
    "sparse",
    "stack",
    "waitall",
    "where",
    "zeros",
    "zeros_like",
]
__all__ += _OTHER_FORMS

_REMEDIES = dict.fromkeys(["load", "save"], "use np.save and np.load, with array.asnumpy()")

if TYPE_CHECKING:
    from typing import Any

    def __getattr__(name: str) -> Any: ...
else:
    __getattr__ = refusing("mx.nd", _REMEDIES, WITH_NUMPY)
