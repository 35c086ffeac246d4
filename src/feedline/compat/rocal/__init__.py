"""rocAL's Python API. Import this in place of `amd.rocal`."""

from feedline.compat.rocal import fn, pipeline, types
from feedline.compat.rocal._c_api import (
    rocalCreateCOCOReaderKeyPoints,
    rocalGetJointsDataPtr,
    rocalSequenceRearrange,
)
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
    "rocalCreateCOCOReaderKeyPoints",
    "rocalExternalSourceFeedInput",
    "rocalGetJointsDataPtr",
    "rocalGetOutputTensors",
    "rocalSequenceRearrange",
    "rocalSetOutputs",
    "rocalToTensor",
    "types",
]
