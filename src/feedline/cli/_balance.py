"""How many samples, or objects, each class has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline import TensorBatch


def class_counts(labels: Any, names: Mapping[int, str]) -> list[dict[str, Any]]:
    """In label order, named classes without samples included. Empty if labels are not classes."""
    if isinstance(labels, list | TensorBatch) and len(labels):
        labels = np.concatenate([np.ravel(own) for own in labels])
    if np.shape(labels)[1:] == (len(names),) and np.isin(labels, (0, 1)).all():
        labels = np.nonzero(labels)[1]  # a row of 0 and 1 for each sample
    if not isinstance(labels, np.ndarray) or labels.ndim != 1 or labels.dtype.kind not in "biu":
        return []
    values, counts = np.unique(labels.astype(np.int64), return_counts=True)
    found = dict.fromkeys(names, 0) | dict(zip(values.tolist(), counts.tolist(), strict=True))
    return [
        {"label": label, "name": names.get(label), "count": count}
        for label, count in sorted(found.items())
    ]
