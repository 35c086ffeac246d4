"""rocAL's Python API for images. Import this in place of `amd.rocal`."""

from feedline.compat.rocal import fn, pipeline, types
from feedline.compat.rocal._data.external import ROIxywh
from feedline.compat.rocal._transfer import (
    rocalCopyToOutput,
    rocalExternalSourceFeedInput,
    rocalGetOutputTensors,
    rocalSetOutputs,
    rocalToTensor,
)
from feedline.compat.rocal.pipeline import Pipeline, pipeline_def

__all__ = [
    "Pipeline",
    "ROIxywh",
    "fn",
    "pipeline",
    "pipeline_def",
    "rocalCopyToOutput",
    "rocalExternalSourceFeedInput",
    "rocalGetOutputTensors",
    "rocalSetOutputs",
    "rocalToTensor",
    "types",
]
