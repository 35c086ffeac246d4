from collections.abc import Callable
from pathlib import Path
from typing import Any

from nvidia.dali import fn, pipeline_def, types

from suites.photos import BATCH, MEAN, STD, images_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    @pipeline_def(batch_size=BATCH, num_threads=threads, device_id=None, seed=1)
    def graph() -> tuple[Any, Any]:
        root = str(images_of(workload, folder))
        jpeg, label = fn.readers.file(file_root=root, random_shuffle=workload != "eval", name="r")
        options: dict[str, Any] = {"mean": MEAN, "std": STD, "dtype": types.FLOAT}
        if workload == "train":
            image = fn.decoders.image_random_crop(
                jpeg, device="cpu", random_area=[0.08, 1.0], random_aspect_ratio=[0.75, 4 / 3]
            )
            image = fn.resize(image, size=[224, 224])
        else:
            image = fn.decoders.image(jpeg, device="cpu")
        if workload == "eval":
            image = fn.resize(image, resize_shorter=256)
            options["crop"] = [224, 224]
        else:
            options["mirror"] = fn.random.coin_flip()
        return fn.crop_mirror_normalize(image, output_layout="CHW", **options), label

    pipeline = graph()
    pipeline.build()
    steps = pipeline.epoch_size("r") // BATCH
    return lambda: sum(len(pipeline.run()[0]) for _ in range(steps))
