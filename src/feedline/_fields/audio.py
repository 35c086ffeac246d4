"""The kind for sounds."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from feedline import _checks
from feedline._codecs.audio.samples import (
    AUDIO_EXTENSIONS,
    HIGHEST_RATE,
    MOST_CHANNELS,
    MOST_SAMPLES,
)
from feedline._codecs.audio.wav import as_wav
from feedline._codecs.options import DecodeOptions
from feedline._codecs.stored import Pictures, as_file
from feedline._data.frameworks import is_torch
from feedline._fields.collation import as_array
from feedline._fields.kind import Kind, Opening, each_row
from feedline._fields.sounds import Measured, Sounds
from feedline._plan.plan import Plan
from feedline._runtime.ranges import Ranges


@dataclass(frozen=True)
class Audio(Kind):
    """A sound, which arrives as float32 (N, samples), padded with zeros.

    `batch.length` has each sound's true length, and `batch.rate` its rate. For a further sound of
    the sample, or if those names are taken, they are `<field>_length` and `<field>_rate`.

    A value is a path, a file's bytes, one of Hugging Face's, an array, or a pair of an array and
    its rate. An array holds floats, int16 or int32, and its channels may come first or last. It
    needs the extra `audio`.

    Args:
        rate: the rate of arrays that do not state theirs. A sound of another rate is a bad sample:
            it is `T.DecodeAudio` that resamples.
    """

    _: KW_ONLY
    rate: int | None = None

    _is_media = True
    _extensions: ClassVar[tuple[str, ...]] = AUDIO_EXTENSIONS

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None:
            vars(self)["rate"] = _checks.integer("rate", self.rate, 1, HIGHEST_RATE)

    @property
    def _turn(self) -> int:
        """Last, so that the sample's own fields have taken their names."""
        return 4

    def _value(self, value: Any) -> str | bytes:
        """A file's name or bytes. An array becomes a WAV file, which also keeps its rate."""
        value = getattr(value, "_hf_encoded", value)  # the decoders of Hugging Face's data sets
        if isinstance(value, Mapping) and {"array", "sampling_rate"} <= value.keys():
            return _encoded(value["array"], value["sampling_rate"])
        is_pair = isinstance(value, tuple | list) and len(value) == 2
        if is_pair and np.ndim(value[0]) and not np.ndim(value[1]):
            return _encoded(*value)
        file = as_file(value)
        return _encoded(value, self.rate) if file is None else file

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        if isinstance(column, Pictures | Ranges):
            return column
        return Pictures.of(each_row(name, self._value, column))

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        ranges = getattr(column, "ranges", column)
        self._join(plan, name).load(ranges, opening.workers, opening.ragged)

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        for module in ("soundfile", "soxr"):
            _checks.import_extra(module, "audio")
        self._join(plan, name)

    def _join(self, plan: Plan, name: str) -> Sounds:
        is_first = not any(isinstance(each, Sounds) for each in plan.fields.values())
        sounds = plan.fields[name] = Sounds(name, is_first and not plan._layers, self.rate)
        for what in ("length", "rate"):
            own = what if is_first and what not in plan.fields else f"{name}_{what}"
            plan.fields.setdefault(own, Measured(sounds, what))
        return sounds


def _encoded(value: Any, rate: Any) -> bytes:
    array = as_array(value)
    is_float = array.dtype.kind == "f"
    if array.ndim not in (1, 2) or not (is_float or array.dtype.name in ("int16", "int32")):
        raise TypeError(
            "a sound must be a file name, a file's bytes, or an array of floats, int16 or int32 "
            f"with one or two axes, not {array.dtype} of shape {array.shape}"
        )
    if rate is None:
        raise ValueError(
            "an array does not say its rate; declare it, as in fl.Audio(rate=16000), or give a "
            "pair of the array and its rate"
        )
    rate = _checks.integer("its rate", rate, 1, HIGHEST_RATE)
    frames = array[:, None] if array.ndim == 1 else array
    # Only a sound of a few samples leaves it open. PyTorch then has the channels first.
    if array.ndim == 2 and (array.shape[1] > MOST_CHANNELS or _is_short_tensor(value)):
        frames = array.T
    if not frames.size or frames.shape[1] > MOST_CHANNELS or frames.size > MOST_SAMPLES:
        raise ValueError(
            f"a sound must have 1 to {MOST_CHANNELS} channels and 1 to {MOST_SAMPLES:,} samples, "
            f"not the shape {array.shape}"
        )
    with np.errstate(over="ignore"):
        return as_wav(frames.astype(np.float32 if is_float else array.dtype.name, copy=False), rate)


def _is_short_tensor(value: Any) -> bool:
    return is_torch(value) and len(value) <= MOST_CHANNELS
