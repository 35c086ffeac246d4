"""Makes a Hugging Face data set give lazy images from its image columns."""

import copy
import io
import sys
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from feedline.torch import _lazy
from feedline.torch._known import samples_as


def image_columns(dataset: Any) -> list[str]:
    """The columns that the data set would decode into Pillow images for the user's code."""
    library = sys.modules.get("datasets")
    if library is None or not samples_as(dataset, getattr(library, "Dataset", type(None))):
        return []
    if dataset._format_type not in (None, "custom"):
        return []
    features = dataset._info.features.items()
    return [name for name, kind in features if type(kind) is library.Image and kind.decode]


def with_lazy_images(dataset: Any) -> Any:
    """Returns a shallow copy of the data set, whose image columns are lazy."""
    features = dataset._info.features
    lazy = {name: _LazyColumn(features[name]) for name in image_columns(dataset)}
    view = object.__new__(type(dataset))
    vars(view).update(vars(dataset), _info=copy.copy(dataset._info))
    view._info.features = type(features)(features | lazy)
    return view


class _LazyColumn:
    """Stands in for the feature `datasets.Image`, and leaves to it whatever cannot be lazy."""

    decode = True

    def __init__(self, feature: Any) -> None:
        self._feature = feature

    def decode_example(self, value: Any, **options: Any) -> Any:
        try:
            image = self._lazy(value)
        except OSError:
            image = None
        if image is not None:
            return image
        with _lazy.naming_file(value.get("path") if isinstance(value, dict) else None):
            return self._feature.decode_example(value, **options)

    def _lazy(self, value: Any) -> Any:
        if not isinstance(value, dict) or self._feature.mode not in (None, "RGB"):
            return None
        if value["bytes"] is None and not Path(value["path"] or "").is_file():
            return None
        file = value["path"] if value["bytes"] is None else io.BytesIO(value["bytes"])
        with _lazy.open(file) as image:
            # The feature turns an image upright if it has the tag. The base class's method reads
            # that from the header, where PNG's own would decode the file.
            if ExifTags.Base.Orientation in Image.Image.getexif(image):
                return None
            if (rgb := image.as_rgb() if isinstance(image, _lazy.OpenedImage) else None) is None:
                return None
            return rgb if self._feature.mode and image.mode != "RGB" else image
