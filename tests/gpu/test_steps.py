"""Every step's kernel gives the CPU's bytes. Rows differ in size and in their arguments."""

import itertools

import numpy as np
import pytest

from feedline._codecs.images import RawImages
from feedline._plan.ops import (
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
from feedline._plan.output import PIXELS, DataType, Format
from support.gpu import assert_rows_equal, on_cpu, on_gpu, planned
from support.images import picture

SIZES = [(1, 1), (2, 5), (37, 30), (9, 41)]
ROWS = np.arange(len(SIZES))


def check(edit, channels=3, format_=PIXELS, sizes=SIZES):
    images = RawImages.pack([picture(*size, seed, channels) for seed, size in enumerate(sizes)])
    plan = planned(images, edit)
    assert_rows_equal(on_gpu(images, plan, format_), on_cpu(images, plan, format_))
    return plan


@pytest.mark.parametrize("kernel", list(Kernel)[: Kernel.OVERLAP + 1])
def test_resampling_ragged_windows(kernel):
    rng = np.random.default_rng(kernel)
    # Both orders of the passes, either pass alone, and neither.
    heights, widths = np.array([[5, 40], [30, 7], [20, 9], [11, 26], [20, 26], [41, 33]]).T

    def edit(plan):
        plan.crop(rng.integers(0, 5, 6), rng.integers(0, 5, 6), 20, 26)
        plan.resize(heights, widths, Filter(kernel, kernel != 5, Edge(kernel % 2)))
        plan.crop(rng.integers(0, 3, 6), rng.integers(0, 3, 6), heights - 2, widths - 2)
        plan.flip_horizontally((np.arange(6) + kernel) % 2 == 0)
        plan.flip_vertically((np.arange(6) + kernel) % 3 > 0)

    check(edit, [3, 1, 4][kernel % 3], sizes=[(24 + i, 36 - i) for i in range(6)])


@pytest.mark.parametrize("border", Border)
def test_padding_and_a_crop_of_it(border):
    def edit(plan):
        plan.pad([7, ROWS, 3, 6], border, fill=(9, 8, 7))
        plan.crop(ROWS // 2, ROWS, plan.heights - 2, plan.widths - 3)

    check(edit)


@pytest.mark.parametrize("opencv", [False, True])
def test_warping(opencv):
    kernels = np.array(list(WarpKernel))
    maps = np.eye(3) + np.random.default_rng(0).normal(
        0, [[0.3, 0.3, 4]] * 2 + [[0.01, 0.01, 0]], (5, 3, 3)
    )
    sampling = Sampling(kernels, soft_edge=opencv, coarse=opencv, truncates=not opencv)
    check(lambda plan: plan.warp(maps, sampling, (1, 2, 3), size=(24, 31)), sizes=[(20, 27)] * 5)


def test_a_warp_survives_positions_beyond_any_integer():
    maps = np.array([[[1e300, 0, -1e300], [0, -1e30, 0], [-2, 0, 1]]])
    check(lambda plan: plan.warp(maps, Sampling(WarpKernel.LINEAR), (7,)), sizes=[(9, 9)])


@pytest.mark.parametrize(("before", "after"), [(3, 3), (1, 3), (3, 1), (4, 4), (4, 2)])
def test_color_matrices(before, after):
    matrices = np.random.default_rng(0).normal(0.3, 0.5, (3, 4, len(SIZES)))
    check(lambda plan: plan.color_matrix(matrices, after), before)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_tables(channels):
    tables = np.random.default_rng(0).integers(0, 256, (4, 3, 256), np.uint8)
    check(lambda plan: (plan.look_up(tables, ROWS), plan.look_up(tables[0], 2)), channels)


@pytest.mark.parametrize("levels", Levels)
@pytest.mark.parametrize("channels", [1, 4])
def test_levels(levels, channels):
    check(lambda p: (p.enhance(Enhancement.CONTRAST, 0.4), p.adjust_levels(levels)), channels)


@pytest.mark.parametrize(("channels", "truncates"), [(1, True), (3, True), (4, False)])
def test_enhancing(channels, truncates):
    qualities, factors = np.array([*Enhancement, *Enhancement]), np.linspace(0.1, 1.9, 8)
    sizes = [(37, 30)] * 4 + SIZES[::-1]
    check(lambda plan: plan.enhance(qualities, factors, truncates), channels, sizes=sizes)


@pytest.mark.parametrize(
    ("space", "amounts"),
    [
        (HueSpace.BYTE_HSV, [ROWS * 61 - 100]),
        (HueSpace.BYTE_HLS, [ROWS * 20 - 25, 40, -20]),
        (HueSpace.FLOAT_HSV, [ROWS * 170 - 400, ROWS * 0.6]),
        (HueSpace.FLOAT_HSV, [ROWS * 7, ROWS * 0.6, ROWS * 0.4 - 0.5]),
    ],
)
@pytest.mark.parametrize("channels", [1, 4])
def test_hue(space, amounts, channels):
    check(lambda plan: plan.shift_hue(space, *amounts), channels, sizes=[(45, 45)] * 4)


@pytest.mark.parametrize(("border", "sigma"), [(Border.REFLECT, 0.4 + ROWS), (Border.EDGE, 0)])
def test_blurring(border, sigma):
    check(lambda plan: plan.blur(4 - ROWS, ROWS, sigma, border))


def test_filling():
    def edit(plan):
        plan.fill([plan.heights // 3, 0, plan.heights // 2, plan.widths // 2], (1, 2, 3))
        plan.fill_with_noise([0, plan.widths // 3, plan.heights, plan.widths // 2], ROWS + 2**30)

    check(edit)


@pytest.mark.parametrize(
    ("dtype", "channels_last"), [*itertools.product(list(DataType)[:-1], [False, True])]
)
def test_storing_and_erasing(dtype, channels_last):
    def edit(plan):
        if dtype != DataType.UINT8:
            plan.rescale([0.017, 0.3 + ROWS, 1e-7], [-2.1, 0, 1e-6])
            half = plan.heights // 2, plan.widths // 2
            plan._erase([*half, *half], [0.5], 1.0, ROWS + 5)
            plan._erase([0, 0, *half], [0], 0, ROWS)

    check(edit, format_=Format(dtype, channels_last))


def test_rows_with_programs_of_their_own():
    def edit(plan):
        plan.where(ROWS % 2 == 0).adjust_levels(Levels.EQUALIZE)
        plan.where(ROWS > 1).pad([1, 2, 3, 4])
        plan.flip_horizontally(ROWS > 0)
        plan.where(ROWS != 2).enhance(Enhancement.SATURATION, 1.5)
        plan.resize(12, 14, Filter(Kernel.TRIANGLE, True, Edge.RENORMALIZE))
        plan.blur(1, 1, 1.0, Border.REFLECT)

    check(edit)


def test_every_step_has_a_kernel():
    from feedline._backends.gpu.ops import _METHODS

    assert {*_METHODS, Op.STORE, Op.ERASE} == set(Op)
