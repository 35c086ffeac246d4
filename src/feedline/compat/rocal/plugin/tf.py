"""rocAL's TensorFlow iterators, which feedline does not have."""

from feedline.compat.rocal._absent import absent

__all__ = [
    "ROCALGenericImageIterator",
    "ROCALGenericIteratorDetection",
    "ROCALIterator",
    "ROCAL_iterator",
]

ROCALIterator = ROCAL_iterator = absent("plugin.tf", "TensorFlow plugin")
ROCALGenericImageIterator = ROCALGenericIteratorDetection = ROCALIterator
