"""Factors that a script gives both to the graph and to the iterator."""

import numpy as np
import pytest

from feedline.compat.rocal import Pipeline, fn, types
from feedline.compat.rocal.plugin import generic, pytorch
from support.rocal import write_pngs

STATISTICS = {"mean": [128.0, 96.0, 64.0], "std": [64.0, 32.0, 16.0]}
FACTORS = {"multiplier": [0.0156, 0.0313, 0.0625], "offset": [-2, -3, -4]}
FLOAT = {"output_dtype": types.FLOAT}


@pytest.fixture(params=[generic, pytorch], ids=["numpy", "torch"])
def first_pixels(request, tmp_path):
    """Of each output, for an image of 192 throughout."""
    root = write_pngs(tmp_path, [np.full((8, 8, 3), 192, np.uint8)])

    def run(graph, factors=None, **statistics):
        with Pipeline(batch_size=1, rocal_cpu=True, **statistics) as pipe:
            pipe.set_outputs(*graph(fn.decoders.image(file_root=root, max_decoded_width=8)))
        factors = factors or {"multiplier": pipe._multiplier, "offset": pipe._offset}
        outputs, _ = next(request.param.ROCALGenericIterator(pipe.build(), **factors))
        return [output[0, 0, 0].tolist() for output in outputs]

    return run


def normalized(images):
    return [fn.crop_mirror_normalize(images, **STATISTICS, **FLOAT)]


@pytest.mark.parametrize(
    "graph",
    [
        normalized,
        lambda images: [fn.flip(*normalized(images), horizontal=1, **FLOAT)],
        lambda images: [fn.crop_mirror_normalize(images, **STATISTICS)],
        lambda images: [
            fn.resize_mirror_normalize(images, resize_shorter=4, **STATISTICS, **FLOAT)
        ],
    ],
)
def test_they_apply_once(first_pixels, graph):
    assert first_pixels(graph, **STATISTICS) == [[1, 3, 8]]
    assert first_pixels(graph, FACTORS) == [[1, 3, 8]]
    assert first_pixels(graph, mean=[1, 2, 3], std=[4, 5, 6]) == [[1, 3, 8]]


def test_each_output_is_judged_on_its_own(first_pixels):
    assert first_pixels(lambda x: [x, *normalized(x)], **STATISTICS) == [[1, 3, 8]] * 2


def test_other_factors_are_refused(first_pixels):
    with pytest.raises(ValueError, match="pass multiplier=None, offset=None"):
        first_pixels(normalized, {"multiplier": [2, 2, 2]})
    assert first_pixels(normalized, {"multiplier": None, "offset": None}) == [[1, 3, 8]]
