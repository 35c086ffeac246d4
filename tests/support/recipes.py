import numpy as np

from feedline._codecs.images import RawImages
from feedline._loader.delivery import Delivery
from feedline._loader.job import Job
from feedline._loader.renderer import Renderer
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples
from feedline.transforms._recipe import Recipe


def planned(transforms, count, height, width):
    plan = Plan(np.full(count, height), np.full(count, width), 3)
    Recipe(transforms).phase_of(0).trunk._edit(plan, Draws.for_positions(0, 0, np.arange(count)))
    return plan.finish()


def run(transforms, images, seed=0, **fields):
    """The fields of one ragged HWC batch."""
    renderer = Renderer(Recipe(transforms), Delivery("numpy", "NHWC", None, True), BufferPool())
    job = Job(Draws.for_positions(seed, 0, np.arange(len(images))), 0, Workers(), str)
    return renderer.run(Samples(RawImages.pack(images), fields), job)


def variants(transforms, image, count):
    """What the transforms make of one image at `count` positions."""
    return list(run(transforms, [image] * count)["image"])
