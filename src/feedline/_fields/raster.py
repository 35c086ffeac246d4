"""The kind for pictures whose values are measurements."""

import math
from dataclasses import dataclass
from typing import Any

from feedline._codecs.options import DecodeOptions, Undecodable
from feedline._codecs.planes import Deferred, Planes, PngFiles, open_planes
from feedline._codecs.png import PngHeaders
from feedline._errors import BadSamples
from feedline._fields.kind import Opening
from feedline._fields.pictures import PictureKind, open_each
from feedline._plan.layer import UNKNOWN_CHANNELS, Layer, Role


@dataclass(frozen=True)
class Raster(PictureKind):
    """Depth, 16-bit or float data with any number of bands, which arrives as float32 (N, C, H, W).

    It takes the geometry, and keeps its values as they are stored unless `T.On` names it. A value
    is an array, or an image, TIFF or .npy file. TIFF files need the extra `tiff`.

    Args:
        fill: the stored value that lies outside it, which may be NaN.
        scale: its size over that of the sample's first picture.
        layout: "HWC" or "CHW". By default NumPy's arrays and .npy files have their bands last, and
            PyTorch's tensors have them first.
    """

    fill: float = 0.0

    _role = Role.RASTER

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.fill, int | float) and not hasattr(self.fill, "__float__"):
            raise TypeError(f"fill must be a number, not {self.fill!r}")
        vars(self)["fill"] = math.nan if math.isnan(self.fill) else float(self.fill)

    def _open(self, column: Any, opening: Opening) -> Planes:
        def open_one(stored: Any) -> Any:
            if not isinstance(stored, bytes):
                return stored
            if isinstance(opened := open_planes(stored, opening.decode.max_pixels), Deferred):
                return opened
            try:
                return self._checked(self._as_hwc(opened))
            except TypeError as error:
                raise Undecodable(str(error)) from None

        planes = open_each(column, opening, open_one, _common_bands)
        if isinstance(planes.items, PngFiles):  # which agree in their bands
            return planes
        bands = [item.shape[2] for item in planes.items]
        usual = max(bands, key=bands.count) if len(set(bands)) > 1 else bands[0]
        cause = "it has {} bands, and the others of its batch have {}"
        if odd := {row: cause.format(own, usual) for row, own in enumerate(bands) if own != usual}:
            raise BadSamples(odd)
        return planes

    def _channels(self, decode: DecodeOptions) -> int:
        return UNKNOWN_CHANNELS

    def _describe(self, layer: Layer) -> None:
        super()._describe(layer)
        layer.fill = self.fill


def _common_bands(pngs: PngHeaders) -> int:
    return int(pngs.channels[0]) if (pngs.channels == pngs.channels[0]).all() else 0
