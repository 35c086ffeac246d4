"""The Plan, which transforms edit in place of pixels."""

import copy
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from feedline._arrays import counting
from feedline._errors import BadSamples
from feedline._plan import geometry, matrices
from feedline._plan.columns import ALL, Rows, how_many, narrow
from feedline._plan.layer import FinishedPlan, Layer, NeedsPixels, Role, per_channel
from feedline._plan.objects import Objects
from feedline._plan.ops import (
    MAX_CHANNELS,
    Blend,
    Border,
    Edge,
    Enhancement,
    Filter,
    HueSpace,
    Kernel,
    Levels,
    Op,
    Sampling,
    WarpKernel,
)
from feedline._plan.output import DataType
from feedline._plan.pending import forked
from feedline._types import Bools, Bytes, Floats, Ints

_BILINEAR = Filter(Kernel.TRIANGLE, True, Edge.RENORMALIZE)
_LINEAR = Sampling(WarpKernel.LINEAR)
_BLACK = [0] * MAX_CHANNELS
_AREA = ("top", "left", "height", "width")


class MissingField(ValueError):
    """A transform needs a field that the samples lack."""


class Plan:
    """A batch before it is rendered: a short program for each of its pictures, and its fields.

    Arguments are numbers, or arrays with one entry for each row. Geometry goes to every picture,
    box and keypoint, and is given in pixels of the first picture. Colours go to the images alone. A
    `fill` is in the images' current values. A recipe is checked on a plan of no rows.

    Args:
        count: the number of rows.

    Attributes:
        fields: the fields that do not follow the geometry, each with an entry for every row of the
            batch. A transform may replace them.
        indices: for every row of the batch, its sample's index in the source.
        positions: for every row of the batch, its position in the epoch's order.
    """

    indices: Ints
    positions: Ints

    def __init__(self, count: int) -> None:
        self._count = count
        self._rows: Rows = ALL
        self.fields: dict[str, Any] = {}
        self._layers: list[Layer] = []
        # A view of some fields has only some of the tables.
        self._tables: list[Objects] = []
        self._all_tables = self._tables
        # The fields that T.On has named, or None for all.
        self._chosen: tuple[str, ...] | None = None
        # What one transform leaves for a later one. All views share it.
        self._notes: dict[str, Any] = {}

    @classmethod
    def _of_images(cls, heights: Ints, widths: Ints, channels: int, images: Any = None) -> "Plan":
        """A plan for one 8-bit image in each row."""
        plan = cls(len(heights))
        plan._layers.append(Layer("image", Role.IMAGE, images, heights, widths, channels))
        return plan

    def __len__(self) -> int:
        return how_many(self._rows, self._count)

    def where(self, chosen: Bools) -> "Plan":
        """Returns a view of some rows. Editing it edits this plan.

        Args:
            chosen: a boolean for each row.
        """
        return self._view(_rows=narrow(self._rows, chosen))

    @property
    def rows(self) -> Ints:
        """This view's rows of the batch."""
        rows: Ints = counting(self._count)[self._rows]
        return rows

    @property
    def heights(self) -> Ints:
        """The height of each row's first picture, after the ops so far."""
        return self._layers[0].track.y.count.array(self._rows)

    @property
    def widths(self) -> Ints:
        """The width of each row's first picture, after the ops so far."""
        return self._layers[0].track.x.count.array(self._rows)

    @property
    def channels(self) -> int:
        """The image's number of channels, which all rows share."""
        return self._image.channels

    @property
    def dtype(self) -> DataType:
        """The type that the recipe has given the image so far, which all rows share."""
        return self._image.dtype

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self._image.dtype = dtype

    @property
    def objects(self) -> Objects | None:
        """The table of the objects that have boxes, or None if the samples have none."""
        table = next((table for table in self._tables if table.boxes_name), None)
        return table if table and table.boxes_name in (self._chosen or table.columns) else None

    def refuse(self, chosen: Bools, cause: Callable[[int], str]) -> None:
        """Makes some rows bad samples, which the loader reports or skips.

        Args:
            chosen: a boolean for each row.
            cause: a function from a row of this view to what is wrong with it.
        """
        if own := chosen.nonzero()[0].tolist():
            rows = self.rows
            raise BadSamples({int(rows[row]): cause(row) for row in own})

    def crop(self, top: Ints, left: Ints, height: Ints | int, width: Ints | int) -> None:
        """Cuts out a window, which must lie within the picture.

        Args:
            top: the window's first row of pixels.
            left: its first column.
            height: its height.
            width: its width.
        """
        if (grid := self._grid()) > 1:
            top, left = geometry.snapped([top, left], grid)
            height, width = geometry.snapped([height, width], grid, least=grid)
        for layer, window in self._scaled([top, left, height, width]):
            layer.track.crop(self._rows, *window)
        if self._tables:
            self._move_objects(1, 0, -left, 0, 1, -top)

    def resize(self, height: Ints | int, width: Ints | int, filter_: Filter = _BILINEAR) -> None:
        """Stretches the pictures to a size. Masks take the nearest pixel.

        Args:
            height: the new height.
            width: the new width.
            filter_: the resampling filter. By default Pillow's bilinear one.
        """
        if (grid := self._grid()) > 1:
            height, width = geometry.snapped([height, width], grid, up=True)
        if type(filter_.kernel) is np.ndarray or filter_.kernel == Kernel.OPENCV_AREA:
            filter_ = geometry.by_growth(filter_, (height > self.heights) | (width > self.widths))
        stretch = (width / self.widths, height / self.heights) if self._tables else None
        for layer, (high, wide) in self._scaled([height, width]):
            own = geometry.NEAREST_FILTER if layer.role == Role.MASK else filter_
            layer.track.resize(self._rows, high, wide, own)
        if stretch:
            self._move_objects(stretch[0], 0, 0, 0, stretch[1], 0)

    def flip_horizontally(self, chosen: Bools) -> None:
        """Swaps left and right in the chosen rows.

        Args:
            chosen: a boolean for each row.
        """
        for layer in self._layers:
            layer.track.flip(self._rows, layer.track.x, chosen)
        if self._tables:
            self.where(chosen)._move_objects(-1, 0, self.widths[chosen], 0, 1, 0)

    def flip_vertically(self, chosen: Bools) -> None:
        """Swaps top and bottom in the chosen rows.

        Args:
            chosen: a boolean for each row.
        """
        for layer in self._layers:
            layer.track.flip(self._rows, layer.track.y, chosen)
        if self._tables:
            self.where(chosen)._move_objects(1, 0, 0, 0, -1, self.heights[chosen])

    def pad(
        self,
        sides: Sequence[Ints | int],
        border: Border = Border.CONSTANT,
        fill: Sequence[float] = (0,),
        mask_fill: int | None = None,
    ) -> None:
        """Adds a border.

        Args:
            sides: its widths at the left, top, right and bottom.
            border: whether it is a colour, or repeats or mirrors the edge.
            fill: the colour: one number, or one for each channel.
            mask_fill: the value for masks, in place of their own fill.
        """
        if border in (Border.REFLECT, Border.SYMMETRIC) and self.objects:
            raise ValueError(
                f'padding_mode="{border.name.lower()}" would put mirrored copies of objects into '
                'the image, without boxes; pass padding_mode="constant"'
            )
        if (grid := self._grid()) > 1:
            # The sums stay, so that a fixed size that is on the grid is met.
            starts = geometry.snapped(sides[:2], grid)
            totals = geometry.snapped([sides[0] + sides[2], sides[1] + sides[3]], grid, up=True)
            sides = [*starts, totals[0] - starts[0], totals[1] - starts[1]]
        size = (self.heights + sides[1] + sides[3], self.widths + sides[0] + sides[2])
        rows, is_filled = self._rows, border == Border.CONSTANT
        for layer, (left, top, right, bottom, high, wide) in self._scaled([*sides, *size]):
            color = geometry.fill_of(layer, rows, fill, mask_fill) if is_filled else _BLACK
            own = {"left": left, "top": top, "right": right, "bottom": bottom}
            layer.track.append(rows, Op.PAD, (high, wide), **own, border=border, fill=color)
        self._move_objects(1, 0, sides[0], 0, 1, sides[1])

    def warp(
        self,
        maps: Floats,
        sampling: Sampling = _LINEAR,
        fill: Sequence[float] = (0,),
        mask_fill: int | None = None,
        size: tuple[Ints | int, Ints | int] | None = None,
    ) -> None:
        """Applies an affine or a perspective map.

        Pixel (0, 0) reaches from (0, 0) to (1, 1).

        Args:
            maps: a 3 x 3 matrix for each row, from (x, y, 1) of the output to the input.
            sampling: how the input is read. By default bilinearly, as in Pillow.
            fill: the colour outside the image: one number, or one for each channel.
            mask_fill: the value for masks, in place of their own fill.
            size: the (height, width) of the result. By default the size stays.
        """
        sides = list(size or (self.heights, self.widths))
        if (grid := self._grid()) > 1:
            sides = geometry.snapped(sides, grid, up=True)
        maps = maps / maps[:, 2:, 2:]
        centres = np.stack([self.widths / 2, self.heights / 2, np.ones(len(self))], axis=1)
        for layer, (height, width) in self._scaled(sides):
            own = geometry.scaled_maps(maps, self._ratio(layer))
            layer.track.append(
                self._rows,
                Op.WARP,
                (height, width),
                height=height,
                width=width,
                **(geometry.NEAREST_SAMPLING if layer.role == Role.MASK else sampling)._asdict(),
                matrix=own.reshape(-1, 9).T[:8],
                fill=geometry.fill_of(layer, self._rows, fill, mask_fill),
            )
        for table in self._tables:
            forward = matrices.reverse(maps)
            # The sign that puts the image before the horizon.
            forward *= np.sign((forward[:, 2] * centres).sum(axis=1))[:, None, None]
            table.move(self._rows, forward, self.heights, self.widths, self._chosen)

    def color_matrix(self, rows: Sequence[Sequence[Any]], channels: int | None = None) -> None:
        """Replaces red, green and blue by weighted sums of the old ones.

        The sums are truncated, so add 0.5 to round them.

        Args:
            rows: for red, green and blue, three weights and an offset.
            channels: the result's number of channels, for all rows. By default it stays.
        """
        entries = [entry for row in rows for entry in row]
        for layer in self._with_pixels():
            made = channels or layer.channels
            layer.track.append(self._rows, Op.COLOR_MATRIX, channels=made, rows=entries)
            if made > layer.channels:
                layer.scales = layer.scales[:1] * MAX_CHANNELS
                layer.biases = layer.biases[:1] * MAX_CHANNELS
            layer.channels = made

    def look_up(self, tables: Bytes, which: Ints | int = 0) -> None:
        """Replaces each value by its entry in a table.

        Args:
            tables: uint8 of shape (choices, 256), or (choices, 3, 256) with a table for each
                colour.
            which: each row's choice.
        """
        count = 1 if tables.ndim == 2 else 3
        for layer in self._with_pixels():
            offset = layer.track.programs.add_constant(tables) + which * count * 256
            layer.track.append(self._rows, Op.LOOK_UP, offset=offset, tables=count)

    def adjust_levels(self, levels: Levels) -> None:
        """Stretches or equalizes each channel's histogram.

        Args:
            levels: which of the two.
        """
        self._recolor(Op.LEVELS, levels=levels)

    def enhance(
        self, enhancement: Enhancement | Ints, factor: Floats | float, truncates: bool = True
    ) -> None:
        """Changes brightness, contrast, saturation or sharpness, as Pillow's ImageEnhance does.

        Args:
            enhancement: which of the four.
            factor: 1 changes nothing, less weakens it, and more strengthens it.
            truncates: whether results are truncated, as in Pillow, or rounded.
        """
        self._recolor(Op.ENHANCE, enhancement=enhancement, factor=factor, truncates=truncates)

    def shift_hue(self, space: HueSpace, hue: Any, saturation: Any = 0, lightness: Any = 0) -> None:
        """Changes the hue, and in some colour spaces also the saturation and the lightness.

        Args:
            space: the colour space, which decides the units of the three amounts.
            hue: the amount to add to the hue.
            saturation: the change of the saturation.
            lightness: the change of the lightness.
        """
        self._recolor(Op.HUE, space=space, hue=hue, saturation=saturation, lightness=lightness)

    def blur(
        self,
        across: Ints | int,
        down: Ints | int,
        sigma: Floats | float,
        border: Border = Border.REFLECT,
    ) -> None:
        """Blurs with a Gaussian, or with a box.

        Args:
            across: the kernel's horizontal radius.
            down: its vertical radius.
            sigma: the Gaussian's standard deviation, or 0 for a box.
            border: what is read outside the image.
        """
        own = {"across": across, "down": down, "sigma": sigma, "border": border}
        for layer in self._with_pixels(any_values=True):
            layer.track.append(self._rows, Op.BLUR, **own)

    def fill(self, area: Sequence[Ints | int], color: Sequence[float]) -> None:
        """Paints a rectangle in one colour.

        Args:
            area: its top, left, height and width.
            color: one number, or one for each channel.
        """
        for layer, where in self._areas(self._with_pixels(any_values=True), area):
            pixel = layer.pixels_for(self._rows, "fill", color)
            layer.track.append(self._rows, Op.FILL, **where, color=pixel, noisy=False, seed=0)

    def fill_with_noise(self, area: Sequence[Ints | int], seeds: Ints) -> None:
        """Paints a rectangle with uniform random pixels.

        Args:
            area: its top, left, height and width.
            seeds: a seed for each row, below 2**31.
        """
        for layer, where in self._areas(self._with_pixels(any_values=True), area):
            layer.track.append(self._rows, Op.FILL, **where, color=_BLACK, noisy=True, seed=seeds)

    def rescale(self, scale: Sequence[float | Floats], bias: Sequence[float | Floats]) -> None:
        """Multiplies and adds as the image is stored. Set `dtype` to floats too.

        Args:
            scale: a factor for each channel.
            bias: a number to add for each channel.
        """
        self._image.rescale(self._rows, scale, bias)

    def _erase(
        self, area: Sequence[Ints | int], mean: Sequence[float], deviation: float, seeds: Ints
    ) -> None:
        """Paints floats with normal noise, whether or not any pixel stands for such values."""
        rows = self._rows
        for layer, where in self._areas([self._image], area):
            values = per_channel("the erasing value", mean, layer.channels)
            means = [layer.pixel_for(rows, channel, value) for channel, value in enumerate(values)]
            layer.track.append(
                rows,
                Op.ERASE,
                **where,
                mean=[*means, *_BLACK][:MAX_CHANNELS],
                deviation=[deviation / layer.scale_of(rows, c) for c in range(MAX_CHANNELS)],
                seed=seeds,
            )
            layer.needs_flush = True

    def _blend(self, blend: Blend) -> None:
        """Mixes each row's images with those of the row before. They must agree in size."""
        for layer in self._layers:
            box: Any = blend.box and tuple(geometry.scaled(blend.box, self._ratio(layer)))
            layer.blends.append(blend._replace(box=box))
            layer.needs_flush = True

    def _finish(self) -> FinishedPlan:
        """The programs of a plan that has one layer."""
        (layer,) = self._layers
        return layer.finish()

    def _fork(self) -> "Plan":
        """An independent plan with the same pictures, and the same ops so far."""
        tables = copy.deepcopy(self._tables)
        return self._view(
            _layers=[layer.fork() for layer in self._layers],
            _tables=tables,
            _all_tables=tables,
            _notes=dict(self._notes),
            fields=forked(self.fields),
        )

    def _view(self, **changes: Any) -> "Plan":
        view = object.__new__(Plan)
        vars(view).update(vars(self), **changes)
        return view

    @property
    def _is_check(self) -> bool:
        """Whether the batch has no rows, because the recipe is only being checked."""
        return not self._count

    @property
    def _image(self) -> Layer:
        for layer in self._layers:
            if layer.role == Role.IMAGE:
                return layer
        return self._layers[0]

    def _grid(self) -> int:
        """Returns what lengths must be multiples of: 1, unless some layer is smaller."""
        if len(self._layers) == 1:
            return 1
        if self._notes.get("resized apart"):
            geometry.require_aligned(self._layers, self._rows)
        return geometry.grid_of(self._layers)

    def _ratio(self, layer: Layer) -> Fraction:
        return layer.scale / self._layers[0].scale

    def _scaled(self, lengths: Sequence[Any]) -> list[tuple[Layer, Sequence[Any]]]:
        """Each layer, with lengths of the first in its own pixels."""
        pairs = [(self._layers[0], lengths)]
        for layer in self._layers[1:]:
            ratio = self._ratio(layer)
            pairs.append((layer, lengths if ratio == 1 else geometry.scaled(lengths, ratio)))
        return pairs

    def _areas(
        self, layers: list[Layer], area: Sequence[Any]
    ) -> Iterator[tuple[Layer, dict[str, Any]]]:
        for layer in layers:
            yield layer, dict(zip(_AREA, geometry.scaled(area, self._ratio(layer)), strict=True))

    def _move_objects(self, *entries: Any) -> None:
        for table in self._tables:
            maps = matrices.affine(len(self), *entries)
            table.move(self._rows, maps, self.heights, self.widths, self._chosen)

    def _with_pixels(self, any_values: bool = False) -> list[Layer]:
        """The images, which must still have 8-bit pixels."""
        images = [layer for layer in self._layers if layer.role == Role.IMAGE]
        for layer in images:
            if layer.from_floats:
                raise NeedsPixels("any function, erasing or mixing that gives floats")
            if layer.shifted and not any_values:
                raise NeedsPixels("Normalize")
        return images

    def _recolor(self, op: Op, **arguments: Any) -> None:
        for layer in self._with_pixels():
            layer.track.append(self._rows, op, **arguments)
