"""The form in which the user gets images and fields."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from feedline import _checks
from feedline._backends.target import Target
from feedline._containers.frameworks import Framework, FrameworkName, map_nested
from feedline._containers.pytrees import register_pytrees
from feedline._containers.tensor_batch import TensorBatch
from feedline._plan.output import DataType, Format

if TYPE_CHECKING:
    from feedline._backends.gpu.backend import Gpu

Layout: TypeAlias = Literal["NCHW", "NHWC"]


class Delivery:
    def __init__(
        self,
        framework: FrameworkName,
        layout: Layout,
        dtype: Any,
        ragged: bool,
        gpu: "Gpu | None" = None,
    ) -> None:
        self._channels_last = _checks.choice("layout", layout, ("NCHW", "NHWC")) == "NHWC"
        self._dtype = None if dtype is None else DataType.parse("dtype", dtype)
        self.ragged = _checks.boolean("ragged", ragged)
        self.gpu = gpu
        self._framework = gpu.framework if gpu else Framework(framework)
        register_pytrees()

    def format_for(self, planned: DataType) -> Format:
        """`planned` is the type that the transforms have made."""
        dtype = planned if self._dtype is None else self._dtype
        if dtype == DataType.UINT8 and planned != DataType.UINT8:
            raise ValueError(
                "dtype is uint8, but the transforms make floats; "
                "remove dtype, or Normalize, ToTensor and ToDtype"
            )
        if dtype == DataType.BFLOAT16 and self._framework.name == "numpy":
            raise ValueError('NumPy has no bfloat16; pass framework="torch", or use float16')
        return Format(dtype, self._channels_last)

    def images(self, target: Target) -> Any:
        bfloat16 = target.format.dtype == DataType.BFLOAT16
        if not self.ragged:
            return self._framework.adopt(target.stacked(), bfloat16)
        values = self._framework.adopt(target.values, bfloat16)
        return TensorBatch._from_packed(values, target.shapes, target.format.layout)

    def field(self, value: Any) -> Any:
        """Containers such as TensorBatch convert themselves."""
        if isinstance(value, np.ndarray):
            return self._framework.adopt(value)
        convert = getattr(value, "_for_framework", None)
        if convert:
            return convert(self._framework)
        return map_nested(self._framework.adopt, value) if self.gpu else value
