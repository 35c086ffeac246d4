"""normalize, slice, arithmetic, and the arguments of the numpy reader."""

import numpy as np
import pytest

from feedline import DataError
from feedline.compat.rocal import Pipeline, fn, types
from feedline.compat.rocal.plugin.generic import ROCALGenericIterator, ROCALNumpyIterator
from support.rocal import PICTURES, applied, built, difference, pipeline, unpadded

MEAN, STD = np.array([120.0, 110, 100]), np.array([60.0, 50, 70])
VOLUMES = [
    np.random.default_rng(n).normal(1e4, 3, (3 + n, 5, 6 - n, 2)).astype("f4") for n in range(4)
]


def save(root, arrays):
    root.mkdir(exist_ok=True)
    for n, array in enumerate(arrays):
        np.save(root / f"{n:02}.npy", array)
    return root


@pytest.fixture(scope="module")
def volumes(tmp_path_factory):
    return save(tmp_path_factory.mktemp("volumes"), VOLUMES)


def of_volumes(root, graph, **options):
    with pipeline(4, **options) as pipe:
        pipe.set_outputs(graph(fn.readers.numpy(root, output_layout=types.NDHWC)))
    return unpadded(pipe.build().run()[0])


def standardized(array, axes):
    array = array.astype(float)
    return (array - array.mean(axes, keepdims=True)) / array.std(axes, keepdims=True)


@pytest.mark.parametrize(
    ("axes", "reduced"), [([0, 1], (0, 1)), ([-1, 0], (0, 2)), ([], (0, 1, 2))]
)
def test_normalize_measures_each_image_without_its_padding(pictures, axes, reduced):
    results = applied(pictures, lambda x: fn.normalize(x, axes=axes, scale=2, shift=1))
    for result, image in zip(results, PICTURES, strict=True):
        assert result.dtype == np.float32
        assert difference(result, 2 * standardized(image, reduced) + 1) < 1e-5


@pytest.mark.parametrize(
    ("layout", "axes"), [(types.NHWC, [0, 1]), (types.NHWC, []), (types.NCHW, [1, 2])]
)
def test_given_statistics_are_per_channel_and_image_operators_may_follow(pictures, layout, axes):
    def graph(x):
        x = fn.normalize(
            fn.copy(x, output_layout=layout), axes=axes, mean=MEAN, stddev=STD, shift=1
        )
        assert x.layout == layout
        return fn.flip(x, horizontal=1, output_dtype=types.FLOAT)

    for result, image in zip(applied(pictures, graph), PICTURES, strict=True):
        assert difference(result, (image[:, ::-1] - MEAN) / STD + 1) < 1e-5


def test_channel_statistics_on_the_wrong_axes_are_refused(pictures):
    with pytest.raises(ValueError, match=r"pass axes=\[1, 2\]"):
        built(
            pictures,
            lambda x: fn.normalize(fn.copy(x, output_layout=types.NCHW), mean=MEAN, stddev=STD),
        )


def test_normalize_rounds_to_uint8(pictures):
    options = {"axes": [0, 1], "scale": 100, "shift": 128, "output_datatype": types.UINT8}
    result = applied(pictures, lambda x: fn.normalize(x, **options))[0]
    expected = (standardized(PICTURES[0], (0, 1)) * 100 + 128).clip(0, 255)
    assert result.dtype == np.uint8 and difference(result, expected) < 0.501


@pytest.mark.parametrize(
    ("arguments", "reference"),
    [
        ({}, lambda v: standardized(v, (0, 1, 2))),
        ({"mean": [1e4, 9999], "stddev": [2, 0]}, lambda v: (v - [1e4, 9999]) / [2, 1]),
        ({"stddev": [4]}, lambda v: (v - v.mean((0, 1, 2))) / 4),
        ({"mean": [1e4]}, lambda v: (v - 1e4) / np.sqrt(((v - 1e4) ** 2).mean((0, 1, 2)))),
    ],
)
def test_normalize_on_volumes(volumes, arguments, reference):
    results = of_volumes(volumes, lambda x: fn.normalize(x, axes=[0, 1, 2], **arguments))
    for result, volume in zip(results, VOLUMES, strict=True):
        assert difference(result, reference(volume.astype(float))) < 1e-5


def test_a_constant_sample_normalizes_to_the_shift(tmp_path):
    root = save(tmp_path, [np.full((2, 2, 2, 1), 7, "f4")])
    assert (of_volumes(root, lambda x: fn.normalize(x, shift=3))[0] == 3).all()


def test_slice_outside_a_sample(volumes):
    def window(policy):
        arguments = {"anchor": [-1, 2], "shape": [5, 4], "fill_values": [8, 9]}
        return lambda x: fn.slice(x, **arguments, out_of_bounds_policy=policy)

    trimmed, padded = (of_volumes(volumes, window(p)) for p in (types.TRIMTOSHAPE, types.PAD))
    for short, full, volume in zip(trimmed, padded, VOLUMES, strict=True):
        assert np.array_equal(short, volume[:4, 2:])
        expected = np.pad(volume, [(1, 1), (0, 1), (0, 0), (0, 0)])[:5, 2:]
        assert np.array_equal(full, np.where(expected, expected, [8, 9]))
    with pytest.raises(DataError, match=r"00\.npy: slice's window .*=types\.PAD"):
        of_volumes(volumes, window(types.ERROR))


def test_random_values_can_be_combined_and_be_outputs(volumes):
    with pipeline(4) as pipe:
        x, gain = fn.readers.numpy(volumes), Pipeline.create_float_param(3)
        noise = fn.random.uniform(x, range=[1, 2])
        pipe.set_outputs(noise, noise * gain + 1, fn.tensor_add_tensor_float(x, 2 * noise))
    batches = ROCALNumpyIterator(pipe)
    Pipeline.update_float_param(5, gain)
    noise, scaled, sums = next(batches)
    assert noise.shape == (4, 1) and len(set(noise.ravel())) == 4
    assert difference(scaled, 5 * noise + 1) < 1e-5
    assert np.allclose(sums[0, :3], VOLUMES[0] + 2 * noise[0], rtol=1e-7)


def test_a_window_of_an_array_has_its_width_along_the_last_axis(tmp_path):
    array = np.arange(24, dtype="f4").reshape(6, 4)
    with pipeline(1) as pipe:
        pipe.set_outputs(fn.readers.numpy(save(tmp_path, [array])))
    pipe.build().run()[0].copy_data(out := np.empty((1, 5, 2), "f4"), 1, 0, 2, 5)
    assert np.array_equal(out[0], array[:5, 1:3])


def test_the_numpy_readers_seed_decides_the_order_and_readers_pair_up(tmp_path):
    data = save(tmp_path / "x", [np.full(2, n, "f4") for n in range(12)])
    targets = save(tmp_path / "y", [np.full((2, 2, 3), n, "u1") for n in range(12)])

    def order(pipeline_seed, seed):
        with pipeline(12, seed=pipeline_seed) as pipe:
            options = {"random_shuffle": True, "seed": seed}
            x = fn.readers.numpy(data, **options)
            y = fn.readers.numpy(targets, output_layout=types.NHWC, **options)
            pipe.set_outputs(x, fn.flip(y, horizontal=1))
        x, y = next(ROCALNumpyIterator(pipe))
        assert np.array_equal(x[:, 0], y[:, 0, 0, 0])
        return x[:, 0].tolist()

    assert order(1, 5) == order(2, 5) != order(1, 6)
    assert order(1, None) != order(2, None)
    with pipeline(2), pytest.raises(ValueError, match="same seed"):
        fn.readers.numpy(data), fn.readers.numpy(targets, random_shuffle=True)

    with pipeline(1) as pipe:
        pipe.set_outputs(fn.readers.numpy(data), fn.readers.numpy(targets))
    (targets / "00.npy").write_bytes(b"cut")
    with pytest.raises(DataError, match=r"y/00\.npy"):
        pipe.build().run()


def test_arguments_that_rocal_takes(pictures):
    with Pipeline(4, rocal_cpu="cpu") as pipe:
        x = fn.resize(fn.decoders.image(file_root=pictures), resize_width=8, resize_height=6)
        whole = {"crop_area_factor": 1, "crop_aspect_ratio": 8 / 6}
        pipe.set_outputs(
            fn.random_crop(
                x, **whole, ltrb=True, allow_no_crop=True, all_boxes_above_threshold=True
            ),
            fn.tensor_mul_scalar_float(x, scalar=2.0, output_datatype=types.FLOAT),
            fn.tensor_add_tensor_float(x, x, output_datatype=types.FLOAT),
            fn.log1p(x, output_datatype=types.FLOAT),
            fn.transpose(x, perm=[2, 0, 1], output_dtype=types.UINT8),
        )
        with pytest.raises(ValueError, match=r"output_datatype must be one of types\.FLOAT,"):
            fn.tensor_mul_scalar_float(x, output_datatype=types.UINT8)
    (x, doubled, added, logs, planar), _ = next(ROCALGenericIterator(pipe))
    assert np.array_equal(doubled, 2.0 * x) and np.array_equal(added, doubled)
    assert difference(logs, np.log1p(x * 1.0)) < 1e-6
    assert np.array_equal(planar, x.transpose(0, 3, 1, 2))
