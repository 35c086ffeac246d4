"""Sound files, which are decoded whole and at their own rate."""

import functools
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from feedline import Audio, BadSamples, Label, Schema
from feedline._interface.engine import FileNames, Ranges, Workers
from feedline._interface.formats import AUDIO_EXTENSIONS, ImageFiles, Window, with_each_sound
from feedline._interface.support import Ints, PathLike, files
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._data.listing import files_by_class, read_list

_Value = TypeVar("_Value")
# The key of the sample rates in `Inputs.others`.
RATES = "rates"


class _SoundFiles(ImageFiles):
    schema = Schema({"audio": Audio(), "label": Label()})

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"audio": Ranges.of_files(self._names, indices), "label": self._labels[indices]}


class Sounds(Dataset):
    """Labelled sounds, as float32 of shape (frames, channels).

    Args:
        limits: the most frames and channels of a decoded sound. Larger ones are bad samples.
    """

    def __init__(
        self, root: PathLike, file_list: PathLike, downmix: bool, limits: tuple[float, float]
    ) -> None:
        if file_list:
            file = files.locate("file_list_path", file_list)
            lines = read_list(file, files.locate("file_root", root) if root else files.parent(file))
            pairs = [(line.path, line.label) for line in lines]
        else:
            classes = files_by_class(files.locate("file_root", root), AUDIO_EXTENSIONS).values()
            pairs = [(path, label) for label, paths in enumerate(classes) for path in paths]
        paths, labels = zip(*pairs, strict=True)
        super().__init__(_SoundFiles(FileNames(paths), np.array(labels, np.int64), []), 0)
        self._downmix, self._limits = downmix, limits

    @functools.cached_property
    def headers(self) -> Ints:
        """Each sound's frames, channels and rate, as it is decoded."""

        def measure(indices: Ints, workers: Workers) -> Ints:
            ranges = self.source.read(indices, workers)["audio"]
            return np.array(_good(with_each_sound(ranges, workers, lambda _, of: self._header(of))))

        return self._scan(measure, 3)

    def read(self, indices: Ints, workers: Workers) -> Inputs:
        fields = self.source.read(indices, workers)
        sounds, rates = zip(
            *_good(with_each_sound(fields["audio"], workers, self._decode)), strict=True
        )
        inputs = Inputs(list(sounds), lambda: self._names(indices), fields["label"])
        inputs.others[RATES] = list(np.array(rates)[:, None])
        return inputs

    def _header(self, decoder: Any) -> tuple[int, int, int]:
        info = decoder.info
        return info.frames, 1 if self._downmix else info.channels, info.rate

    def _decode(self, row: int, decoder: Any) -> tuple[NDArray[np.float32], int] | str:
        frames, channels, rate = self._header(decoder)
        if frames > self._limits[0] or channels > self._limits[1]:
            return (
                f"it has {frames:,} frames in {channels} channels, which is more than "
                "max_decoded_samples or max_decoded_channels; raise them, or use types.MAX_SIZE"
            )
        return Window.whole(decoder, mono=self._downmix).decode().reshape(channels, frames).T, rate


def _good(outcomes: list[_Value | str]) -> list[_Value]:
    """Raises BadSamples if any row has a cause in place of a value."""
    if causes := {row: cause for row, cause in enumerate(outcomes) if isinstance(cause, str)}:
        raise BadSamples(causes)
    return [value for value in outcomes if not isinstance(value, str)]
