"""Calls a user's function on worker threads, and checks what it returns."""

import collections
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._loader.annotated import Target, check_target
from feedline._loader.job import Job
from feedline._plan.steps import MAX_CHANNELS
from feedline._types import Bytes, Ints
from feedline.transforms._function import Function


def call_on_rows(
    function: Function,
    images: list[NDArray[Any]],
    targets: list[Target] | None,
    rows: Ints,
    seeds: Any,
    keeps_size: bool,
    job: Job,
) -> None:
    """Replaces the rows' images and targets by the function's."""

    def call(row: int, seed: int) -> None:
        try:
            size, names = images[row].shape[:2], set(targets[row]) if targets else set()
            image, target = function.run(images[row], targets[row] if targets else None, seed)
            images[row] = image = _as_image(image)
            if targets:
                targets[row] = check_target(target, names, image.shape[:2])
            elif keeps_size and image.shape[:2] != size:
                raise ValueError(
                    f"the function changes an annotated image from {size} to {image.shape[:2]}; "
                    "let it take `target` and return (image, target), with the annotations moved"
                )
        except Exception as error:
            error.add_note(f"in {function.function!r}, on {job.place(row)}")
            raise

    tasks = zip(rows.tolist(), seeds.tolist(), strict=True)
    futures = collections.deque(job.workers.samples.submit(call, *task) for task in tasks)
    while futures:
        # A failed future that this frame still held would form a cycle with its error.
        futures.popleft().result()
    if len({(image.dtype, image.shape[2]) for image in images}) > 1:
        raise ValueError(
            f"after {function.function!r} all images must have one type and one number of channels"
        )


def as_pixels(image: Any) -> Bytes:
    """Checks an image that comes from the user, and gives a grey one its channel axis."""
    return _checked(np.asarray(image), "uint8")


def _as_image(image: Any) -> NDArray[Any]:
    array = np.asarray(image)
    is_float = array.dtype.kind == "f"
    return _checked(array.astype(np.float32, copy=False) if is_float else array, "uint8", "float32")


def _checked(array: NDArray[Any], *dtypes: str) -> NDArray[Any]:
    if array.ndim == 2:
        array = array[..., None]
    if (
        array.dtype not in dtypes
        or array.ndim != 3
        or array.shape[2] > MAX_CHANNELS
        or not array.size
    ):
        raise TypeError(
            f"an image must be a {' or '.join(dtypes)} array of (height, width, at most "
            f"{MAX_CHANNELS} channels), not {array.dtype} of shape {array.shape}"
        )
    return array
