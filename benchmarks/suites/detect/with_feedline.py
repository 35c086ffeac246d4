from collections.abc import Callable
from pathlib import Path

import feedline as fl
from feedline import transforms as T
from suites.detect import BATCH, FILL, HSV, SCALE, SHIFT, SIDE, samples_in


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    kinds = {"image": fl.Image(0), "boxes": fl.Boxes(1), "labels": fl.PerObject(2)}
    # Without antialiasing, as in OpenCV.
    placing = [T.Mosaic(SIDE, scale=SCALE, center=(0, 1), antialias=False)]
    if workload == "detect":
        warp = T.RandomAffine(0, (SHIFT, SHIFT), SCALE, interpolation="bilinear", fill=FILL)
        placing = [T.Mosaic(SIDE, antialias=False), warp]
    steps = [*placing, T.RandomHSV(*HSV), T.RandomHorizontalFlip(), T.SanitizeBoundingBoxes(2)]
    source = fl.Typed(samples_in(folder), **kinds)
    loader = fl.Loader(source, steps, batch_size=BATCH, shuffle=True, threads=threads)
    return lambda: sum(len(images) for images, _, _ in loader)
