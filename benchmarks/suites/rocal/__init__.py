"""rocAL's API beside the native one, and fl.to_tensor beside NumPy.

script      rocAL's ImageNet training pipeline, through its PyTorch iterator
native      the same recipe in fl.Loader
to_tensor   batches of uint8 NHWC to normalised float32 NCHW, in a buffer that is reused
numpy       the same as one NumPy expression
numpy_tuned the same in NumPy at its best: two passes in place, without temporary arrays
"""

from suites.photos import UNIT, prepare

__all__ = ["CONTESTANTS", "UNIT", "WORKLOADS", "prepare"]

WORKLOADS = ["script", "native", "to_tensor", "numpy", "numpy_tuned"]
CONTESTANTS = ["feedline"]
