"""Programs that run on MXNet 1.9.1 and on feedline, each with the module as its argument.

To record MXNet's results again, run `python -P` on this file in an environment with mxnet==1.9.1,
numpy==1.23.5 and SciPy. It imports nothing of feedline's.
"""

import os
import random
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "fixtures" / "mxnet"
RECORDED = FOLDER / "programs.npz"
# Each program's name, its function, and the largest difference that its values may have.
PROGRAMS = {}

# A resize is within one level of OpenCV's. Colour steps and a deviation of 57 scale that.
LEVEL, ROUNDING = 1, 1e-3
NORMALISED_LEVEL = 2 / 57


def run(name, mx):
    """The program's values as arrays, under the names that they are recorded with."""
    random.seed(1)
    np.random.seed(2)  # noqa: NPY002
    values = PROGRAMS[name][0](mx)
    return {f"{name}/{key}": _plain(value) for key, value in values.items()}


def _plain(value):
    return value.asnumpy() if hasattr(value, "asnumpy") else np.asarray(value)


def _epochs(iterator, count=3):
    """All batches of some epochs, joined. Labels and counts must be equal, whatever the pixels."""
    batches, lengths = [], []
    for _ in range(count):
        own = [([*map(_plain, b.data)], [*map(_plain, b.label)], b.pad) for b in iterator]
        batches, lengths = batches + own, [*lengths, len(own)]
        iterator.reset()
    data, labels, pads = zip(*batches, strict=True)
    described = [
        (each[0], tuple(each[1])) for each in iterator.provide_data + iterator.provide_label
    ]
    return {
        **{f"data{n}": np.stack(arrays) for n, arrays in enumerate(zip(*data, strict=True))},
        **{f"label{n}": np.stack(arrays) for n, arrays in enumerate(zip(*labels, strict=True))},
        "pads": pads,
        "lengths": lengths,
        "described": str(described),
    }


def _iterator(name, make, tolerance=0, epochs=3):
    PROGRAMS[name] = (lambda mx: _epochs(make(mx), epochs)), tolerance


ROWS, LABELS = np.arange(22).reshape(11, 2), np.arange(11, dtype=np.uint8)


def _arrays(mx, size=4, **options):
    return mx.io.NDArrayIter(ROWS, LABELS, size, **options)


def _sparse(mx):
    import scipy.sparse

    data = {"b": scipy.sparse.csr_matrix(ROWS % 3.0), "a": mx.nd.array(ROWS % 2).tostype("csr")}
    return mx.io.NDArrayIter(data, LABELS, 3, True, "discard")


def _prefetching(mx):
    names = [{"data": "left"}, {"data": "right"}]
    return mx.io.PrefetchingIter([_arrays(mx), mx.io.NDArrayIter(-ROWS, None, 4)], names)


for handle in ("pad", "discard", "roll_over"):
    for shuffle in (False, True):
        options = {"last_batch_handle": handle, "shuffle": shuffle}
        _iterator(f"arrays-{handle}-{shuffle}", lambda mx, o=options: _arrays(mx, **o), epochs=5)
_iterator("arrays-large-batch", lambda mx: _arrays(mx, 27))
_iterator("arrays-list", lambda mx: mx.io.NDArrayIter([ROWS] * 11 + [-ROWS], [], 11), epochs=1)
_iterator("arrays-typed", lambda mx: mx.io.NDArrayIter(mx.nd.array(ROWS, dtype="int32"), None, 5))
_iterator("arrays-sparse", _sparse)
_iterator("resize", lambda mx: mx.io.ResizeIter(_arrays(mx), 5))
_iterator("resize-on", lambda mx: mx.io.ResizeIter(_arrays(mx), 2, reset_internal=False))
_iterator("prefetching", _prefetching)


def _int8(mx):
    shapes = {"data_shape": (3, 8, 8), "batch_size": 5}
    return mx.io.ImageRecordInt8Iter(path_imgrec="png.rec", mean_r=120.5, mean_b=200, **shapes)


_iterator("int8", _int8, epochs=1)


def _images(mx, name="png", kind="ImageIter", shape=(3, 10, 8), size=4, **options):
    paths = {"path_imgrec": f"{name}.rec", "path_imgidx": f"{name}.idx"}
    return getattr(mx.image, kind)(size, shape, **paths | options)


def _own_augmenters(mx):
    class Invert(mx.image.Augmenter):
        def __call__(self, src):
            return 255 - src if random.random() < 0.5 else src

    image = mx.image
    augmenters = [image.RandomCropAug((14, 12)), Invert(), image.CastAug()]
    augmenters += [image.ColorJitterAug(0.2, 0.2, 0.2), image.CenterCropAug((10, 10))]
    augmenters += [image.ForceResizeAug((8, 10), 1), lambda src: mx.nd.clip(src, 10, 200)]
    return _images(mx, aug_list=augmenters)


def _subclass(mx):
    class Mirrored(mx.image.ImageIter):
        def next_sample(self):
            label, file = super().next_sample()
            return label + self.cur, file

        def postprocess_data(self, datum):
            return mx.nd.flip(super().postprocess_data(datum), axis=2) / 2

    return Mirrored(4, (3, 10, 8), path_imgrec="png.rec", path_imgidx="png.idx")


def _listed(mx):
    entries = [[[at, 0.5], name] for at, name in enumerate(_files())]
    return mx.image.ImageIter(2, (3, 6, 6), 2, imglist=entries, path_root="images", shuffle=True)


def _files():
    return sorted(f"{path.parent.name}/{path.name}" for path in FOLDER.glob("images/*/*.jpg"))


def _with_objects():
    """Entries with a header of three numbers, and up to three objects of six numbers each."""
    rng = np.random.RandomState(3)
    for at, name in enumerate(_files()):
        starts, sizes = rng.uniform(0.05, 0.5, (2, 1 + at % 3, 2))
        objects = np.column_stack([np.arange(len(starts)), starts, starts + sizes, sizes[:, 0]])
        yield [3, 6, 9, *objects.ravel().tolist(), name]


COLOURS = {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3, "hue": 0.2, "pca_noise": 0.1}
COLOURS |= {"rand_gray": 0.3, "mean": True, "std": True, "rand_mirror": True}
CROPS = {"rand_crop": True, "rand_resize": True, "inter_method": 10, "resize": 20}
OBJECTS = {"kind": "ImageDetIter", "size": 3, "shape": (3, 8, 10), "path_imgrec": None}
OBJECTS |= {"path_root": "images", "imglist": list(_with_objects())}
for name, (tolerance, epochs, options) in {
    "pad": (0, 2, {"shuffle": True}),
    "discard": (0, 2, {"last_batch_handle": "discard", "path_imgidx": None}),
    "roll_over": (0, 4, {"last_batch_handle": "roll_over", "shuffle": True, "shape": (3, 2, 2)}),
    "part": (
        0,
        1,
        {"num_parts": 2, "part_index": 1, "path_imglist": "png_relabel.lst", "label_width": 2},
    ),
    "colours": (ROUNDING, 1, {"rand_crop": True, **COLOURS}),
    "resized-crops": (2 * LEVEL, 1, CROPS),
    "orientations": (0, 1, {"name": "mixed", "size": 3}),
    "jpeg": (LEVEL, 1, {"name": "jpeg", "resize": 12, "inter_method": 9}),
    "det": (LEVEL, 3, {**OBJECTS, "last_batch_handle": "roll_over", "shuffle": True}),
    "det-windows": (LEVEL, 6, {**OBJECTS, "rand_crop": 0.8, "rand_pad": 0.5, "rand_mirror": True}),
    "det-records": (LEVEL, 1, {"name": "det_wide", "kind": "ImageDetIter", "size": 2}),
    "det-colours": (NORMALISED_LEVEL, 1, {**OBJECTS, **COLOURS}),
    "det-samplers": (LEVEL, 3, {**OBJECTS, "rand_crop": 1, "min_object_covered": [0.1, 0.5, 0.9]}),
}.items():
    _iterator(f"images-{name}", lambda mx, o=options: _images(mx, **o), tolerance, epochs)
_iterator("images-own-augmenters", _own_augmenters, 0.1, 1)
_iterator("images-subclass", _subclass, 0, 1)
_iterator("images-listed", _listed, 0, 2)


def _orientations(mx):
    """The records with an orientation tag, as a camera writes them and behind a JFIF header."""
    reader = mx.recordio.MXIndexedRecordIO("mixed.idx", "mixed.rec", "r")
    files = [mx.recordio.unpack(reader.read_idx(key))[1] for key in reader.keys[3:6]]
    jfif = b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
    files += [jfif + file[2:] for file in files]
    return {number: mx.image.imdecode(file)[::5, ::5] for number, file in enumerate(files)}


PROGRAMS["orientations"] = _orientations, 0


def _expressions(name, text, tolerance=0):
    def evaluate(mx):
        a = mx.nd.array([[1, 2, 3], [4, 5, 6]])
        pixels = np.random.RandomState(0).randint(0, 256, (9, 7, 3))
        names = {"mx": mx, "nd": mx.nd, "image": mx.image, "np": np, "a": a}
        names |= {"u": a.astype("uint8"), "i": a.astype("int32"), "rgb": mx.nd.array(pixels)}
        names |= {"rgb8": names["rgb"].astype("uint8"), "chw": names["rgb"].transpose((2, 0, 1))}

        def assigned(array, key, value):
            (array := array.copy())[key] = value
            return array

        def after_clearing(part_of):
            part_of(array := a.copy())[:] = 0
            return array

        names |= {"assigned": assigned, "after_clearing": after_clearing}
        lines = [each.strip() for line in text.strip().splitlines() for each in line.split(";")]
        return {line: eval(line, names) for line in lines}

    PROGRAMS[name] = evaluate, tolerance


_expressions(
    "arithmetic",
    """
    u / 2; u * 1.5; u * 100; u - 3; 3 - u; 7 / u; -i / 2; -i % 2; -a % 2; a % 0; i ** 2; 2 ** a; -u
    a + a[0]; np.float32(2) * a; abs(-a); (a - 127.5) * 0.0078125; a.copy().__isub__(a[1])
    (u * 40).sum(); u.mean(); i.mean(axis=0); nd.sum(a, axis=1, keepdims=True); a.max(); a.prod()
    a.sum(axis=-1, exclude=True); nd.min(a, axis=(0, 1)); a.argmax(axis=1); u.argmin(axis=0)
    nd.clip(u, 2.5, 4.5); nd.round(nd.array([0.5, 1.5, 2.4, -0.5])); nd.floor(a / 2); nd.sqrt(a * a)
    nd.dot(a, a.T); nd.dot(a, a, transpose_a=True); nd.maximum(a, 3); nd.minimum(3, a)
    nd.sign(a - 2); nd.power(a, 2); nd.equal(a, 2); nd.lesser_equal(3, u); nd.greater(a, a[1:] - 1)
    nd.argsort(a % 3); (u % 2).argsort(is_ascend=False); nd.sort(-a, axis=0); i.sort(is_ascend=0)
    nd.argsort(a % 2, axis=None, dtype="int32"); nd.sort(-a, axis=None)
    nd.where(a > 2, a, -a); nd.where(nd.array([0, 1]), a, -a); nd.broadcast_sub(a, a[:1])
    """,
)
_expressions(
    "shapes",
    """
    a[0].flatten(); a.reshape(0, -1); a.reshape((-3,)); a.reshape(-4, 1, 2, -2); a.T; a[0][0]
    rgb.reshape((-1, 0), reverse=True); nd.reshape(a, shape=(3, 2)); a[0][0].squeeze(); a[:, ::-1]
    nd.transpose(rgb8, axes=(2, 0, 1)); mx.ndarray.flip(data=chw, axis=2); nd.reverse(a, axis=0)
    nd.expand_dims(a, axis=0); nd.swapaxes(a, 0, 1); nd.moveaxis(rgb, 2, 0); nd.repeat(a, 2)
    nd.slice_axis(a, axis=1, begin=1, end=None); nd.slice(a, begin=(0, 1), end=(1, None))
    nd.concat(a, a); nd.concat(a, a, dim=0); nd.concatenate([a, a]); nd.stack(a, a, axis=1)
    nd.split(a, 3)[1]; nd.split(a, num_outputs=2, axis=0, squeeze_axis=1)[0]; nd.tile(a[0], (2, 1))
    nd.take(a, nd.array([1, 7])); nd.one_hot(a[0], 3); nd.broadcast_to(a[:1], (4, 0))
    nd.cast(a, "int8"); a.slice((0, 2), (2, None), (1, -1)); nd.crop(a, begin=(1,), end=(2,))
    nd.Concat(a, a, dim=0); nd.Flatten(rgb8); nd.Reshape(a, shape=(-1,)); nd.SwapAxis(a, 0, 1)
    nd.Cast(a, dtype="uint8"); after_clearing(lambda x: x.detach())
    after_clearing(lambda x: nd.concatenate([x], always_copy=False))
    nd.pad(chw[None], mode="constant", pad_width=(0, 0, 0, 0, 1, 2, 0, 1), constant_value=7)
    nd.stack(*[chw[None].pad(mode, (0, 0, 0, 0, 2, 0, 1, 1)) for mode in ("edge", "reflect")])
    nd.zeros(3); nd.ones((1, 2), dtype="int64"); nd.full(2, 7); nd.arange(1, 4, repeat=2)
    nd.zeros_like(u); nd.array(np.arange(3)); nd.array(u); nd.array([1.5], mx.cpu(), "float64")
    a.copyto(nd.zeros((2, 3))); a.as_in_context(mx.cpu()); str(a.context); a.tostype("csr").indices
    nd.sparse.csr_matrix(([1, 2], [0, 2], [0, 1, 2])); nd.sparse.csr_matrix(np.eye(2))
    assigned(u, 0, a[0] * 1.7); assigned(a, (0, 1), nd.array([7])); assigned(a, 0, np.ones((1, 3)))
    assigned(rgb, np.s_[1:3, 2:4, :], 127.5); after_clearing(lambda x: x[0][1:])
    after_clearing(lambda x: x[0, 1]); after_clearing(lambda x: x[:, :2])
    after_clearing(lambda x: x.reshape(-1)); after_clearing(lambda x: x.flatten())
    """,
)
_expressions(
    "normalising",
    """
    a.norm(); nd.norm(-a, 1, axis=1, keepdims=True); nd.L2Normalization(a - 1)
    nd.L2Normalization(a * 0); nd.L2Normalization(chw, mode="channel")
    nd.L2Normalization(chw, 1e4, "spatial")
    nd.image.to_tensor(rgb8); nd.image.to_tensor(nd.stack(rgb, 255 - rgb))
    nd.image.normalize(chw / 255, (0.4, 0.5, 0.6), (0.2, 0.3, 0.4))
    nd.image.normalize(chw[None] / 255, 0.5, 2)
    """,
    1e-6,
)
_expressions(
    "crops",
    """
    nd.image.flip_left_right(rgb8[:, :6]); nd.image.flip_top_bottom(rgb[:8])
    nd.image.crop(rgb8, 1, 2, 3, 4)
    nd.image.crop(nd.stack(rgb, -rgb), x=3, y=0, width=4, height=2)
    image.fixed_crop(rgb8, 1, 2, 3, 4); image.center_crop(rgb, (4, 4))[0]
    image.random_crop(rgb8, (3, 3))[0]; image.random_crop(rgb8, (20, 10))[1]
    image.random_size_crop(rgb8, (4, 4), 0.2, (0.5, 2))[1]; image.scale_down((64, 48), (72, 12))
    image.copyMakeBorder(rgb8, 1, 2, 3, 0, values=(1, 2, 3))
    image.copyMakeBorder(rgb, 1, 0, 0, 1, 0, 9)
    nd.stack(*[image.copyMakeBorder(rgb8, 2, 2, 2, 2, type=each) for each in (1, 2, 3, 4)])
    image.color_normalize(rgb.copy(), a[0], nd.array([2])); image.ResizeAug(8).dumps()
    """,
)
_expressions(
    "resizes",
    """
    image.resize_short(rgb8, 4); image.imresize(rgb8[:, :, :1], 4, 5)
    image.center_crop(rgb8, (9, 9))[0]; nd.image.resize(rgb8, 4); nd.image.resize(rgb8, 4, True)
    nd.image.resize(nd.stack(rgb8, 255 - rgb8), size=(3, 5), keep_ratio=True, interp=2)
    nd.stack(*[image.imresize(rgb8, 12, 6, each) for each in range(5)])
    """,
    LEVEL,
)
_expressions(
    "floats",
    """
    nd.stack(*[image.imresize(rgb, 4, 6, each) for each in range(5)]); image.resize_short(rgb, 9)
    image.imresize(nd.concat(rgb, rgb, dim=2), 3, 3); image.imrotate(chw, 30)
    image.imrotate(nd.stack(chw, chw), nd.array([-20, 70]), zoom_in=True)
    image.imrotate(chw, 10, zoom_out=True); image.random_rotate(chw, (-5, 5))
    image.HueJitterAug(0.5)(rgb); image.ContrastJitterAug(0.5)(rgb.copy())
    """,
    0.1,
)


if __name__ == "__main__":
    import mxnet

    os.chdir(FOLDER)
    recorded = {key: value for name in PROGRAMS for key, value in run(name, mxnet).items()}
    np.savez_compressed(RECORDED, **recorded)
