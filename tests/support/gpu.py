"""Runs one Plan on both back ends."""

import numpy as np
import torch

from feedline._backends import cpu
from feedline._backends.gpu.device import Device
from feedline._backends.gpu.output_buffer import DeviceBuffer
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import open_images
from feedline._codecs.options import DecodeOptions
from feedline._plan.output import PIXELS
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.workers import Workers


def opened(files, **options):
    workers = Workers()
    return open_images(Fetched(Ranges.of_bytes(files), workers), DecodeOptions(**options), workers)


def planned(images, edit=None):
    plan = Plan._of_images(images.heights, images.widths, images.channels)
    if edit:
        edit(plan)
    return plan._finish()


def on_gpu(images, plan, format_=PIXELS):
    """Each row's result, as NumPy."""
    from feedline._backends.gpu.render import render  # only now is the interpreter chosen

    target = DeviceBuffer(plan, format_, Device("cuda"))
    render(images, [target], Workers())
    host = OutputBuffer(plan, format_, BufferPool())
    torch.from_numpy(host.memory).copy_(target.memory)
    return [host.image(row) for row in range(len(plan.heights))]


def on_cpu(images, plan, format_=PIXELS):
    cpu.render(images, [target := OutputBuffer(plan, format_, BufferPool())], Workers())
    return [target.image(row) for row in range(len(plan.heights))]


def assert_rows_equal(ours, expected):
    for row, pair in enumerate(zip(ours, expected, strict=True)):
        np.testing.assert_array_equal(*pair, err_msg=f"row {row}", strict=True)
