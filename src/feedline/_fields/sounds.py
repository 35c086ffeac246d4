"""A batch's sounds before they are decoded, with the steps that each is to go through."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from feedline._codecs.audio.columns import with_each_sound
from feedline._codecs.audio.samples import STEADY, Clock, Decoder, Samples
from feedline._codecs.audio.window import Window
from feedline._codecs.options import Undecodable, result_or_cause
from feedline._data.tensor_batch import TensorBatch
from feedline._errors import BadSamples, DataError
from feedline._fields.collation import as_array
from feedline._fields.pictures import blamed
from feedline._plan.pending import Pending, PendingRows
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._types import Ints


@dataclass(frozen=True)
class Signal:
    """One sample's waveform or spectrogram.

    Attributes:
        values: with time as the last axis, which may go on past `length`; or a window that is not
            decoded yet. No step changes an array in place.
        room: the length to which a batch pads it at least.
        start: the second of the stored sound at which it begins.
        clock: the stored sound's.
    """

    values: Samples | Window
    rate: int
    length: int
    room: int = 0
    start: float = 0.0
    clock: Clock = STEADY

    @property
    def array(self) -> Samples:
        assert not isinstance(self.values, Window)
        return self.values


@dataclass(frozen=True)
class Step:
    """Makes one signal of another, or raises Undecodable. A `lazy` one can take a window."""

    run: Callable[[Signal], Signal]
    lazy: bool = False


_Outcome: TypeAlias = Signal | str


class Sounds(PendingRows):
    """One field's sounds. Each is opened, decoded and transformed in one go, on one thread.

    Attributes:
        rate, mono: how the files are decoded.
        stage: what the steps so far make of the rows.
    """

    def __init__(self, name: str, is_first: bool, stored_rate: int | None) -> None:
        """Of no rows, until `load` gives it some. `stored_rate` is what the files must have."""
        self.name, self._is_first, self._stored_rate = name, is_first, stored_rate
        self.rate: int | None = None
        self.mono = True
        self.stage: Literal["file", "waveform", "spectrogram"] = "file"
        self._programs: list[tuple[Step, ...]] = []
        self._signals: list[Signal] | None = None

    def load(self, ranges: Ranges, workers: Workers, ragged: bool) -> None:
        self._ranges, self._workers, self._ragged = ranges, workers, ragged
        self._programs = [()] * len(ranges.files)

    def append(self, row: int, step: Step) -> None:
        self._programs[row] += (step,)

    def signals(self) -> list[Signal]:
        """Runs the steps so far, and goes on from their results. Raises BadSamples."""
        outcomes: list[_Outcome]
        if self._signals is None:
            outcomes = with_each_sound(self._ranges, self._workers, self._from_file)
        elif any(self._programs):
            submit, rows = self._workers.samples.submit, enumerate(self._signals)
            tasks = [submit(result_or_cause, self._run, *row) for row in rows]
            outcomes = [task.result() for task in tasks]
        else:
            return self._signals
        if causes := {row: each for row, each in enumerate(outcomes) if isinstance(each, str)}:
            raise blamed(BadSamples(causes), self.name, self._is_first, None, self._ranges.place)
        self._signals = [each for each in outcomes if isinstance(each, Signal)]
        self._programs = [()] * len(outcomes)
        return self._signals

    def _from_file(self, row: int, decoder: Decoder) -> Signal:
        if self._stored_rate not in (None, decoder.info.rate):
            raise Undecodable(
                f"it has {decoder.info.rate:,} Hz, and fl.Audio declares {self._stored_rate:,}; to "
                f"resample, leave that out and add T.DecodeAudio(rate={self._stored_rate})"
            )
        window = Window.whole(decoder, self.rate, self.mono)
        return self._run(row, Signal(window, window.rate, window.length, clock=decoder.info.clock))

    def _run(self, row: int, signal: Signal) -> Signal:
        for step in self._programs[row]:
            signal = signal if step.lazy else self._decoded(signal)
            with self._workers.shared.timing("transforming"):
                signal = step.run(signal)
        return self._decoded(signal)

    def _decoded(self, signal: Signal) -> Signal:
        if not isinstance(signal.values, Window):
            return signal
        with self._workers.shared.timing("decoding"):
            return replace(signal, values=signal.values.decode())

    def result(self) -> Samples | TensorBatch:
        signals = self.signals()
        self._require_alike(signals)
        if self._ragged:
            arrays = [signal.array[..., : signal.length] for signal in signals]
            shapes = np.array([array.shape for array in arrays], np.int64)
            return TensorBatch._from_packed(np.concatenate(arrays, axis=None), shapes)
        width = max(max(signal.array.shape[-1], signal.room) for signal in signals)
        batch = np.empty((len(signals), *signals[0].array.shape[:-1], width), np.float32)
        for row, signal in zip(batch, signals, strict=True):
            end = signal.array.shape[-1]
            row[..., :end], row[..., end:] = signal.array, 0
        return batch

    def _require_alike(self, signals: list[Signal]) -> None:
        """Neither of two sounds that differ is the bad one, so this is not for skipping."""
        first = signals[0]
        for row, other in enumerate(signals):
            if other.rate != first.rate:
                own = f"has {first.rate:,} Hz", f"has {other.rate:,} Hz"
                remedy = f"begin the transforms with T.DecodeAudio(rate={first.rate})"
            elif other.array.shape[:-1] != first.array.shape[:-1]:
                own = f"has the shape {first.array.shape}", f"has {other.array.shape}"
                remedy = "only the last axis may differ; T.DecodeAudio(mono=True) mixes channels"
            else:
                continue
            one, another = (self._ranges.place(at) or f"row {at}" for at in (0, row))
            raise DataError(
                f"the sounds of a batch differ: {one} {own[0]}, and {another} {own[1]}; {remedy}"
            )

    def __getitem__(self, row: int) -> Samples:
        return self.signals()[row].array

    def restart(self, rows: Sequence[Any]) -> None:
        self.stage = "waveform" if self.stage == "file" else self.stage
        self._signals = list(map(self._continued, self.signals(), map(as_array, rows)))

    def _continued(self, signal: Signal, array: Any) -> Signal:
        if array.dtype.kind != "f" or not array.ndim or not array.size:
            raise TypeError(
                f"a function on {self.name} must return floats whose last axis is time, not "
                f"{array.dtype} of shape {array.shape}"
            )
        signal, before = replace(signal, values=array.astype(np.float32)), signal.array.shape[-1]
        if array.shape[-1] == before:
            return signal
        return replace(signal, length=array.shape[-1], room=0)

    def __deepcopy__(self, memo: object) -> "Sounds":
        fork = copy.copy(self)
        fork._programs = list(self._programs)
        return fork


@dataclass
class Measured(Pending):
    """Each sound's true length, or its rate."""

    sounds: Sounds
    what: Literal["length", "rate"]

    def result(self) -> Ints:
        return np.array([getattr(each, self.what) for each in self.sounds.signals()], np.int64)
