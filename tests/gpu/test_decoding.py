"""The JPEG kernels against Pillow, bit for bit.

The interpreter's time goes by the longest segment, so each test decodes many images in one batch.
"""

import itertools
import struct

import numpy as np
import pytest

from feedline._backends import cpu
from feedline._errors import BadSamples
from support.gpu import assert_rows_equal, on_cpu, on_gpu, opened, planned
from support.images import encode, picture, reference


@pytest.fixture
def gpu_only(monkeypatch):
    """Without this, a back end that left everything to the CPU would pass."""
    monkeypatch.setattr(cpu, "render", None)


def jpeg(height, width, sampling, seed=0, quality=20, **options):
    if sampling == "grey":
        return encode(picture(height, width, seed, 1), quality=quality, **options)
    if sampling != "4:4:0":
        return encode(
            picture(height, width, seed), subsampling=sampling, quality=quality, **options
        )
    # 4:2:2 has the same blocks in an MCU, so it can be relabelled.
    data = jpeg(width, height, "4:2:2", seed, quality, **options)
    at = data.index(b"\xff\xc0")
    return data[: at + 5] + struct.pack(">HHBBB", height, width, 3, 1, 0x12) + data[at + 12 :]


SAMPLINGS = ["grey", "4:4:4", "4:2:2", "4:2:0", "4:4:0"]


def check_windows(files, mode="RGB", whole=()):
    rng = np.random.default_rng(0)
    pictures = [reference(data, mode) for data in files]
    edges = [
        [(0, n) if row in whole else sorted(rng.choice(n + 1, 2, False)) for n in pixels.shape[:2]]
        for row, pixels in enumerate(pictures)
    ]
    (top, bottom), (left, right) = np.transpose(edges, (1, 2, 0))
    images = opened(files, mode=mode)
    plan = planned(images, lambda plan: plan.crop(top, left, bottom - top, right - left))
    expected = [p[slice(*y), slice(*x)] for p, (y, x) in zip(pictures, edges, strict=True)]
    assert_rows_equal(on_gpu(images, plan), expected)


def test_windows_of_every_sampling_restart_interval_and_orientation(gpu_only):
    cases = itertools.product(SAMPLINGS, [0, 1, 3, 7], [False, True])
    files = [
        jpeg(
            33 + i,
            90 - i,
            kind,
            i,
            restart_marker_blocks=restarts,
            optimize=optimize,
            orientation=1 + i // 2 % 8,
        )
        for i, (kind, restarts, optimize) in enumerate(cases)
    ]
    check_windows(files, whole=range(0, 40, 3))


@pytest.mark.parametrize("mode", ["L", "RGBA"])
def test_small_sizes_and_other_modes(gpu_only, mode):
    cases = itertools.product(SAMPLINGS, [(1, 5), (2, 16), (17, 6)])
    files = [jpeg(*size, kind, restart_marker_blocks=1) for kind, size in cases]
    check_windows(files, mode, whole=range(15))


def test_long_codes_and_extreme_contrast(gpu_only):
    pixels = np.random.default_rng(0).choice(np.uint8([0, 255]), (16, 24, 3))
    files = [
        encode(pixels, quality=q, subsampling=0, restart_marker_blocks=1) for q in (1, 50, 100)
    ]
    check_windows(files, whole=range(3))


def test_more_segments_than_lanes(gpu_only):
    check_windows([jpeg(8, 8 * 1100, "grey", restart_marker_blocks=1)], whole=[0])


def test_other_formats_join_the_batch_in_several_parts(monkeypatch):
    from feedline._backends.gpu import render

    monkeypatch.setattr(render, "PIXELS_AT_ONCE", 1500)
    pixels, baseline = picture(30, 40), jpeg(30, 40, "4:2:0", restart_marker_blocks=1)
    others = [encode(pixels, "PNG"), encode(pixels, progressive=True, orientation=6)]
    check_windows([baseline, *others, baseline, *others], whole=[0, 2, 3])


def test_damage_gives_the_cpus_errors_or_its_pixels():
    rng, files = np.random.default_rng(1), []
    for trial in range(60):
        data = bytearray(jpeg(16, 24, "4:4:4", trial % 5, restart_marker_blocks=trial % 3))
        for at in rng.integers(data.index(b"\xff\xda") + 14, len(data), 1 + trial % 2):
            data[at] = rng.integers(256)
        files.append(bytes(data[: len(data) - 20 * (trial % 10 == 0)]))

    causes = []
    for backend in (on_cpu, on_gpu):
        with pytest.raises(BadSamples) as caught:
            backend(images := opened(files), planned(images))
        causes.append(caught.value.causes)
    assert causes[0] == causes[1]
    files = [data for row, data in enumerate(files) if row not in causes[0]]
    assert len(files) > 20
    plan = planned(opened(files))
    assert_rows_equal(on_gpu(opened(files), plan), on_cpu(opened(files), plan))


def test_any_bits_stay_within_their_own_image(monkeypatch):
    """The host lets no such scan through, so the staged words of the middle image are replaced."""
    from feedline._backends.gpu.device import Device
    from feedline._backends.gpu.kernels import jpeg as kernels
    from feedline._backends.gpu.work import Work

    tables, stage_jobs, copy_in = [], Work.stage_jobs, Device.copy_in

    def spoil(device, out, data):
        at, count = tables[0][1, kernels.WORDS_AT], tables[0][1, kernels.WORD_COUNT]
        data[at : at + 4 * count] = np.random.default_rng(0).choice([255, 255, 254, 37], 4 * count)
        copy_in(device, out, data)

    monkeypatch.setattr(Work, "stage_jobs", lambda w, t: (tables.append(t), stage_jobs(w, t))[1])
    monkeypatch.setattr(Device, "copy_in", spoil)
    data = jpeg(24, 24, "4:4:4", restart_marker_blocks=1)
    before, spoiled, after = on_gpu(images := opened([data] * 3), planned(images))
    assert_rows_equal([before, after], [reference(data)] * 2)
    assert (spoiled != before).any()
