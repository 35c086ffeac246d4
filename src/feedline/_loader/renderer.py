"""Takes a batch of images through the stages of a recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._backends.cpu import render
from feedline._backends.target import Target
from feedline._codecs.images import HeaderReader, Images, RawImages
from feedline._loader.delivery import Delivery
from feedline._plan.draws import Draws
from feedline._plan.output import PIXELS, DataType
from feedline._plan.plan import FinishedPlan
from feedline._plan.steps import MAX_CHANNELS
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source
from feedline._types import Bytes
from feedline.transforms._recipe import Recipe

# Says where a row of the batch came from.
Place = Callable[[int], str]


@dataclass(frozen=True)
class Job:
    """What a batch's transforms may depend on, beside its samples."""

    draws: Draws
    epoch: int
    workers: Workers
    place: Place


class Renderer:
    def __init__(self, recipe: Recipe, delivery: Delivery, buffers: BufferPool) -> None:
        self.headers = HeaderReader(recipe.decode)
        self._recipe = recipe
        self._stages = recipe.stages
        self._delivery = delivery
        self._buffers = buffers

    def rehearse(self, source: Source) -> None:
        """Finds faults in the recipe before any data is read."""
        if not source._has_images:
            if self._recipe.needs_images:
                raise ValueError(f"{source!r} has no images for the transforms to work on")
            return
        # A function may change the number of channels, so later stages are checked as they run.
        first = self._stages[0].rehearse(source._channels or self._recipe.decode.channels)
        if len(self._stages) == 1:
            self._delivery.format_for(first.dtype)
        else:
            _require_pixels(first.dtype)

    def run(self, samples: Samples, job: Job) -> dict[str, Any]:
        """The batch's fields, as the user gets them. Raises BadSamples for rows that fail."""
        fields = {name: self._delivery.field(value) for name, value in samples.fields.items()}
        if samples.images is None:
            return fields
        images = samples.open_images(self.headers, job.workers)
        sizes = self._delivery.field(np.stack([images.heights, images.widths], axis=1))
        image = self._render(images, job.draws, job.workers, job.place)
        return {"image": image, **fields, "original_size": sizes}

    def _render(self, images: Images, draws: Draws, workers: Workers, place: Place) -> Any:
        for stage in self._stages:
            plan = stage.plan(images.heights, images.widths, images.channels, draws)
            finished = plan.finish()
            if stage.function is None:
                if not self._delivery.ragged:
                    _require_one_size(finished, place)
                format_ = self._delivery.format_for(plan.dtype)
            else:
                _require_pixels(plan.dtype)
                format_ = PIXELS
            target = Target(finished, format_, self._buffers)
            render(images, [target], workers)
            if stage.function is not None:
                images = _call_on_each(stage.function, target, workers, place)
        return self._delivery.images(target)


def _call_on_each(
    function: Callable[..., Any], target: Target, workers: Workers, place: Place
) -> RawImages:
    def call(row: int) -> Bytes:
        try:
            return as_pixels(function(target.image(row)))
        except Exception as error:
            error.add_note(f"in {function!r}, on {place(row)}")
            raise

    futures = [workers.samples.submit(call, row) for row in range(len(target.plan.heights))]
    results = [future.result() for future in futures]
    if len({result.shape[2] for result in results}) > 1:
        raise ValueError(f"{function!r} must return the same number of channels for every image")
    return RawImages.pack(results)


def as_pixels(image: Any) -> Bytes:
    """Checks an image that comes from the user, and gives a grey one its channel axis."""
    array = np.asarray(image)
    if array.ndim == 2:
        array = array[..., None]
    if (
        array.dtype != np.uint8
        or array.ndim != 3
        or array.shape[2] > MAX_CHANNELS
        or not array.size
    ):
        raise TypeError(
            f"an image must be a uint8 array of (height, width, at most {MAX_CHANNELS} channels), "
            f"not {array.dtype} of shape {array.shape}"
        )
    return array


def _require_pixels(dtype: DataType) -> None:
    if dtype != DataType.UINT8:
        raise ValueError(
            "a function gets uint8 pixels, so it must come before Normalize and ToTensor"
        )


def _require_one_size(plan: FinishedPlan, place: Place) -> None:
    heights, widths = plan.heights, plan.widths
    for row in ((heights != heights[0]) | (widths != widths[0])).nonzero()[0][:1].tolist():
        raise ValueError(
            f"the images of a batch differ in size: {place(0)} is {heights[0]} high and "
            f"{widths[0]} wide, {place(row)} is {heights[row]} high and {widths[row]} wide; add "
            "Resize((height, width)), CenterCrop or RandomResizedCrop, or pass ragged=True"
        )
