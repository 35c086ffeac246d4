"""rocAL's Pipeline, and the decorator that makes one from a function."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from feedline._interface.engine import BackendName, OnError
from feedline._interface.support import _checks
from feedline.compat.rocal import _c_api, _transfer, types
from feedline.compat.rocal._absent import absent
from feedline.compat.rocal._arguments import three_values
from feedline.compat.rocal._constants import DataType, LastBatch, Layout, MemoryType, Status
from feedline.compat.rocal._data.external import Feed
from feedline.compat.rocal._devices import Devices
from feedline.compat.rocal._metadata import Metadata
from feedline.compat.rocal._parameters import Fixed

__all__ = ["Pipeline", "pipeline_def"]

_FROM_CLASS_MAPS = "choose one from get_pixelwise_labels"


class TimingInfo(NamedTuple):
    """Microseconds of the CPU's threads so far, summed. Transfers and a GPU are not timed."""

    load_time: int
    decode_time: int
    process_time: int
    transfer_time: int = 0


class Pipeline(Metadata):
    """A graph of `fn` calls, and the threads that run it.

    As in rocAL, `tensor_layout`, `tensor_dtype`, `reverse_channels`, `mean`, `std`, `multiplier`
    and `offset` are kept for a script's own iterator and never alter the outputs; and the arguments
    that steer DALI's executor, from `exec_pipelined` to the stream priority, have no effect.

    Args:
        num_threads: 0 means the cores that this process may use, shared among its host's ranks.
        seed: decides the order and every random parameter.
        rocal_cpu: False puts the outputs on the GPU `device_id`. Without a GPU, the pipeline
            warns, and uses host memory.
        output_memory_type: where the outputs lie, in place of what `rocal_cpu` says.
        backend: "gpu" also decodes and augments there, as it does for `fl.Loader`.
        on_error, max_skipped: as for `fl.Loader`. Other samples of its batch stand in for a
            skipped one, at the batch's end.
    """

    def __init__(
        self,
        batch_size: int = -1,
        num_threads: int = 0,
        device_id: int = 0,
        seed: int = 1,
        exec_pipelined: bool = True,
        prefetch_queue_depth: int = 2,
        exec_async: bool = True,
        bytes_per_sample: int = 0,
        rocal_cpu: bool = False,
        max_streams: int = -1,
        default_cuda_stream_priority: int = 0,
        tensor_layout: Layout = types.NCHW,
        reverse_channels: bool = False,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        tensor_dtype: DataType = types.FLOAT,
        output_memory_type: MemoryType | None = None,
        multiplier: Sequence[float] | None = None,
        offset: Sequence[float] | None = None,
        *,
        backend: BackendName = "auto",
        on_error: Literal["raise", "skip"] = "raise",
        max_skipped: float | None = None,
    ) -> None:
        self._rocal_cpu = bool(rocal_cpu)  # scripts also pass "cpu"
        self._device_id = device_id
        self._tensor_layout = Layout.parse("tensor_layout", tensor_layout)
        self._tensor_dtype = DataType.parse("tensor_dtype", tensor_dtype)
        self._reverse_channels = reverse_channels
        scale, shift = np.ones(3), np.zeros(3)
        if std is not None:
            scale = 1 / np.array(_checks.reals("std", std, least=1e-30))
            shift = shift if mean is None else -np.array(_checks.reals("mean", mean)) * scale
        self._multiplier = scale.tolist() if multiplier is None else list(multiplier)
        self._offset = shift.tolist() if offset is None else list(offset)
        devices = Devices(self._rocal_cpu, device_id, output_memory_type, backend)
        skipping = OnError(on_error, max_skipped)
        super().__init__(batch_size, num_threads, seed, prefetch_queue_depth, devices, skipping)

    rocalCopyToOutput = _transfer.rocalCopyToOutput
    rocalToTensor = _transfer.rocalToTensor
    rocalSetOutputs = _transfer.rocalSetOutputs
    rocalGetOutputTensors = _transfer.rocalGetOutputTensors
    rocalExternalSourceFeedInput = _transfer.rocalExternalSourceFeedInput
    rocalSequenceRearrange = _c_api.rocalSequenceRearrange
    rocalCreateCOCOReaderKeyPoints = _c_api.rocalCreateCOCOReaderKeyPoints
    rocalGetJointsDataPtr = _c_api.rocalGetJointsDataPtr

    serialize = absent("Pipeline.serialize", "call the function that builds it again")
    deserialize = absent("Pipeline.deserialize", "call the function that builds it again")
    checkpoint = absent("Pipeline.checkpoint", "use state_dict")
    restore_checkpoint = absent("Pipeline.restore_checkpoint", "use load_state_dict")
    get_select_mask = absent("Pipeline.get_select_mask", "choose from get_mask_coordinates")
    get_random_mask_pixel = absent("Pipeline.get_random_mask_pixel", _FROM_CLASS_MAPS)
    get_random_object_bbox = absent("Pipeline.get_random_object_bbox", _FROM_CLASS_MAPS)

    def copyToExternalTensor(
        self,
        array: Any,
        multiplier: Sequence[float],
        offset: Sequence[float],
        reverse_channels: bool,
        tensor_format: Layout,
        tensor_dtype: DataType,
        max_roi_height: int = 0,
        max_roi_width: int = 0,
    ) -> Status:
        """Converts the only output into an array on any device, as rocalToTensor does."""
        arguments = (*three_values("multiplier", multiplier), *three_values("offset", offset))
        if hasattr(array, "data_ptr") and not hasattr(array, "__dlpack__"):
            array = array.data_ptr()
        return self.rocalToTensor(
            array,
            tensor_format,
            tensor_dtype,
            *arguments,
            reverse_channels,
            self._output_memory_type if isinstance(array, int) else None,
            max_roi_height,
            max_roi_width,
        )

    def timing_info(self) -> TimingInfo:
        """Returns the time spent so far on reading, decoding and transforming."""
        stats = self._shared.stats()
        seconds = stats.reading, stats.decoding, stats.transforming
        return TimingInfo(*(round(part * 1e6) for part in seconds))

    def define_graph(self) -> NoReturn:
        """Raises NotImplementedError, as in rocAL."""
        raise NotImplementedError("call fn inside `with pipe:`, or use @pipeline_def")

    @classmethod
    def create_int_param(cls, value: int = 1) -> Fixed:
        """Returns an integer argument for operators that can be changed while they run."""
        return Fixed(_checks.integer("value", value, -(2**31)))

    @classmethod
    def create_float_param(cls, value: float = 1) -> Fixed:
        """Returns a float argument for operators that can be changed while they run."""
        return Fixed(_checks.real("value", value))

    @classmethod
    def update_int_param(cls, value: int, param: Fixed) -> None:
        """Changes an integer parameter, from the next batch on."""
        _adjustable(param).update(cls.create_int_param(value).value)

    @classmethod
    def update_float_param(cls, value: float, param: Fixed) -> None:
        """Changes a float parameter, from the next batch on."""
        _adjustable(param).update(cls.create_float_param(value).value)

    @classmethod
    def get_int_value(cls, param: Fixed) -> int:
        """Returns a parameter's present value as an integer."""
        return int(_adjustable(param).value)

    @classmethod
    def get_float_value(cls, param: Fixed) -> float:
        """Returns a parameter's present value as a float."""
        return float(_adjustable(param).value)

    # Scripts with an iterator of their own read these.

    @property
    def _num_classes(self) -> int | None:
        return self._graph.classes

    @property
    def _one_hot_encoding(self) -> bool:
        return self._graph.classes is not None

    @property
    def _last_batch_policy(self) -> LastBatch | None:
        return self._graph.supply.policy if self._graph.supply else None

    @property
    def _reader(self) -> str | None:
        return self._graph.reader_name

    _name = _reader

    @property
    def _is_external_source_operator(self) -> bool:
        return isinstance(self._graph.supply, Feed)


def pipeline_def(fn: Callable[..., Any] | None = None, **pipeline_kwargs: Any) -> Any:
    """Turns a function that calls `fn` and returns its outputs into a maker of unbuilt pipelines.

    Keywords that the function does not declare go to Pipeline, and override the decorator's.
    """
    if fn is None:
        return functools.partial(pipeline_def, **pipeline_kwargs)

    @functools.wraps(fn)
    def make(*arguments: Any, **keywords: Any) -> Pipeline:
        declared = inspect.signature(fn).parameters
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in declared.values()):
            raise TypeError(f"{fn.__name__} cannot take **kwargs, which would hide Pipeline's")
        own = {name: keywords.pop(name) for name in declared if name in keywords}
        settings = pipeline_kwargs | keywords
        settings.pop("debug", None)
        # A function that declares batch_size has it as well as the pipeline, which needs one.
        if "batch_size" in own:
            settings.setdefault("batch_size", own["batch_size"])
        with Pipeline(**settings) as pipe:
            outputs = fn(*arguments, **own)
            if outputs is not None:
                pipe.set_outputs(*outputs if isinstance(outputs, tuple | list) else [outputs])
        return pipe

    return make


def _adjustable(param: Any) -> Fixed:
    if not isinstance(param, Fixed):
        raise TypeError(f"param must come from create_int_param or create_float_param: {param!r}")
    return param
