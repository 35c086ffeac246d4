"""The one rule for the type of numeric labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def typed_labels(values: NDArray[Any]) -> NDArray[Any]:
    """int64 for whole-number scalars and for any integers, else float32."""
    if values.dtype.kind in "biu":
        return values.astype(np.int64)
    whole = values.ndim == 1 and np.all((values == np.trunc(values)) & (np.abs(values) < 2.0**63))
    return values.astype(np.int64 if whole else np.float32)
