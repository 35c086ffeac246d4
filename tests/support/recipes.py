import numpy as np

import feedline as fl
from feedline._engine.batches import BatchContext, BatchRows
from feedline._engine.executor import Executor
from feedline._engine.output import OutputFormat
from feedline._fields.image import MODES
from feedline._fields.inference import infer_schema
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._runtime.workers import Workers
from feedline.transforms._recipe import Recipe


def planned(transforms, count, height, width):
    plan = Plan._of_images(np.full(count, height), np.full(count, width), 3)
    rng = BatchRNG.for_positions(0, 0, np.arange(count))
    assert not list(Recipe(transforms).phase_of(0).trunk._run(plan, rng)), "it needs pixels"
    return plan._finish()


def run(transforms, images, seed=0, **fields):
    """The fields of one ragged HWC batch."""
    kind, stored = fl.Image(mode=MODES[images[0].shape[2] - 1]), {"image": list(images), **fields}
    schema = infer_schema(dict.fromkeys(stored), {"image": kind})
    executor = Executor(schema, Recipe(transforms), OutputFormat(channels_last=True, ragged=True))
    rows = BatchRows(np.arange(len(images)), np.arange(len(images)))
    return executor.run(stored, BatchContext(rows, seed, 0, Workers()))


def variants(transforms, image, count):
    """What the transforms make of one image at `count` positions."""
    return list(run(transforms, [image] * count)["image"])
