"""Pairs of source and recipe whose batches must stay what release 0.1 made of them.

Only public names are used, so that tests/fixtures/release/write.py can run this on that release.
"""

import hashlib
import itertools
from pathlib import Path

import numpy as np
from PIL import Image

import feedline as fl
from feedline import transforms as T
from feedline.compat import mxnet as mx
from feedline.compat.rocal import Pipeline, fn, types
from support.records import MXNET

RELEASE = Path(__file__).parents[1] / "fixtures" / "release"
DATA = RELEASE / "data"

NORMALIZE = T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)
TRAIN = [T.RandomResizedCrop(24), T.RandomHorizontalFlip(), NORMALIZE]
EVALUATE = [T.Resize(28), T.CenterCrop(24), T.ToTensor()]
CROP = T.RandomResizedCrop(20)
MIXING = {"num_classes": 3, "label_smoothing": 0.1}


def folder():
    return fl.ImageFolder(DATA / "folder")


def coco(**options):
    return fl.Coco(DATA / "coco", DATA / "coco.json", **options)


def arrays():
    return [
        (np.asarray(Image.open(path).convert("RGB")), i % 3)
        for i, path in enumerate(sorted(DATA.glob("coco/*")))
    ]


def speckle(image, rng):
    return image ^ rng.integers(0, 8, image.shape, np.uint8)


def shift(image, target):
    return image[:, 2:], target | {"boxes": target["boxes"] - [2, 0, 2, 0]}


def from_torchvision():
    from torchvision import transforms as V

    steps = [V.RandomResizedCrop(24), V.ColorJitter(0.3, 0.3), V.ToTensor()]
    return V.Compose([*steps, V.Normalize([0.5] * 3, [0.2] * 3), V.RandomErasing()])


# By name: a function that makes the source, the recipe or a function that makes it, and options.
LOADERS = {
    "train": (folder, TRAIN, {}),
    "evaluate": (folder, EVALUATE, {"shuffle": False, "layout": "NHWC", "last_batch": "fill"}),
    "ragged grey": (folder, [T.Decode(mode="L", exif=False)], {"ragged": True}),
    "alpha": (folder, [T.Decode(mode="RGBA"), T.Letterbox((20, 28))], {"dtype": "float16"}),
    "fast": (folder, [T.Decode(fast=True), T.Resize((8, 8), "bicubic")], {}),
    "colours": (
        folder,
        [CROP, T.ColorJitter(0.4, 0.4, 0.4, 0.1), T.RandomGrayscale(), T.GaussianBlur(5)],
        {},
    ),
    "warps": (
        folder,
        [
            T.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 5, "bilinear", fill=9),
            T.RandomPerspective(),
            T.RandomRotation(30, "bicubic", expand=True),
            T.RandomCrop(24, padding=4, padding_mode="reflect"),
        ],
        {},
    ),
    "policies": (folder, [CROP, T.RandAugment(), T.TrivialAugmentWide(), T.AutoAugment()], {}),
    "mixing": (
        folder,
        [
            CROP,
            T.RandAugment.from_timm("rand-m9-mstd0.5-inc1"),
            NORMALIZE,
            T.RandomErasing(0.5, value="random"),
            T.RandomChoice([T.MixUp(**MIXING), T.CutMix(**MIXING)]),
        ],
        {},
    ),
    "views": (folder, [T.RandomVerticalFlip(), T.Views([CROP], [CROP, speckle]), T.ToTensor()], {}),
    "functions": (
        folder,
        [CROP, T.RandomApply([speckle]), T.ToTensor(), lambda image: image * 2, T.CenterCrop(9)],
        {},
    ),
    "by epoch": (
        folder,
        [T.ByEpoch({0: [CROP], 1: [T.Resize((9, 9))]}), T.Map(label=lambda labels: labels + 1)],
        {},
    ),
    "torchvision": (folder, from_torchvision, {}),
    "second rank": (folder, TRAIN, {"rank": 1, "world_size": 3}),
    "weighted": (folder, TRAIN, {"shuffle": False, "sampler": fl.Weighted(range(12))}),
    "repeated": (folder, TRAIN, {"shuffle": False, "sampler": fl.Repeated(2), "epoch_size": 9}),
    "skipping": (lambda: fl.ImageList(DATA / "with_bad.csv"), TRAIN, {"on_error": "skip"}),
    "recordio": (lambda: fl.RecordIO(MXNET / "face.rec"), TRAIN, {}),
    "recordio boxes": (lambda: fl.RecordIO(MXNET / "det.rec"), TRAIN, {}),
    "tar": (lambda: fl.WebDataset(DATA / "shard-{0..1}.tar"), TRAIN, {}),
    "gzipped tar": (lambda: fl.WebDataset(DATA / "shard.tgz"), EVALUATE, {}),
    "packed": (lambda: fl.open(DATA / "packed"), TRAIN, {}),
    "tfrecord": (lambda: fl.TFRecord(DATA / "a.tfrecord"), TRAIN, {}),
    "parquet": (lambda: fl.Parquet(DATA / "a.parquet"), TRAIN, {}),
    "detection": (
        lambda: coco(masks=True, keypoints=True),
        [
            T.RandomZoomOut(side_range=(1, 2)),
            T.RandomIoUCrop(),
            T.RandomHorizontalFlip(),
            T.Resize((30, 30)),
            T.SanitizeBoundingBoxes(),
        ],
        {},
    ),
    "detection function": (coco, [shift, T.RandomRotation(15), T.Letterbox(32)], {}),
    "segmentation": (
        lambda: fl.Coco(DATA / "coco", segmentation=DATA / "masks"),
        [
            T.RandomResize(20, 50),
            T.RandomCrop(28, pad_if_needed=True, fill={"image": 114, "mask": 255}),
            T.RandomAffine(10),
        ],
        {},
    ),
    "arrays": (arrays, TRAIN, {}),
    "stream": (lambda: fl.External(arrays()), TRAIN, {"shuffle": False}),
    "mix": (lambda: fl.Mix([folder(), fl.WebDataset(DATA / "shard.tgz")], [1, 2]), TRAIN, {}),
    "split": (lambda: fl.Concat(fl.split(folder(), [0.5, 0.5], seed=3)[::-1]), EVALUATE, {}),
    "mnist": (
        lambda: fl.MNIST(MXNET / "tiny-images-idx3-ubyte", MXNET / "tiny-labels-idx1-ubyte"),
        [T.RandomCrop(6, padding=2), T.ToTensor()],
        {},
    ),
    "csv": (lambda: fl.CSV(DATA / "table.csv.gz", label="species"), (), {}),
    "libsvm": (lambda: fl.LibSVM(DATA / "table.svm"), (), {}),
    "tensors": (lambda: fl.TensorDataset(np.arange(26.0).reshape(13, 2), np.arange(13)), (), {}),
}


def loader(name):
    source, recipe, options = LOADERS[name]
    recipe = recipe() if callable(recipe) else recipe
    return fl.Loader(source(), recipe, **{"batch_size": 5, "shuffle": True, "seed": 7} | options)


def _mxnet(kind, **arguments):
    def epochs():
        iterator = kind(batch_size=4, **arguments)
        for _ in range(3):
            for batch in iterator:
                yield [a.asnumpy() for a in batch.data + batch.label], batch.pad, batch.index
            iterator.reset()

    return epochs


def _rocal(graph, decoder, reader="file", **decoding):
    def epochs():
        with Pipeline(4, num_threads=2, seed=5, rocal_cpu=True) as pipe:
            if reader == "coco":
                files, *_ = fn.readers.coco(annotations_file=DATA / "coco.json")
                place = {"file_root": DATA / "coco", "annotations_file": DATA / "coco.json"}
            else:
                files, _ = fn.readers.file(**(place := {"file_root": DATA / "folder"}))
            pipe.set_outputs(*graph(decoder(files, random_shuffle=True, **place, **decoding)))
        pipe.build()
        for _ in range(2):
            while pipe.get_remaining_images() > 0:
                yield [[tensor.at(row) for row in range(4)] for tensor in pipe.run()]
                coco = reader == "coco"
                yield pipe.get_bounding_box_cords() if coco else pipe.get_image_labels()
            pipe.rocal_reset_loaders()

    return epochs


def _resized(images):
    return fn.resize(images, resize_width=24, resize_height=20)


def _normalised(images):
    return [
        fn.crop_mirror_normalize(
            _resized(images),
            mirror=fn.random.coin_flip(),
            mean=[123.7, 116.3, 103.5],
            std=[58.4, 57.1, 57.4],
            output_layout=types.NCHW,
            output_dtype=types.FLOAT,
        )
    ]


def _effects(images):
    small = _resized(images)
    return fn.color_twist(small), fn.blend(fn.rotate(small), fn.vignette(small))


_RECORDS = {"path_imgrec": str(MXNET / "jpeg.rec"), "data_shape": (3, 16, 16)}
_RANDOM = {"shuffle": True, "rand_crop": True, "rand_mirror": True, "seed": 3}
DROP_INS = {
    "mxnet train": _mxnet(mx.io.ImageRecordIter, **_RECORDS, **_RANDOM, mean_r=9, brightness=0.3),
    "mxnet warps": _mxnet(
        mx.io.ImageRecordIter, **_RECORDS, max_rotate_angle=20, random_h=9, round_batch=False
    ),
    "mxnet detection": _mxnet(
        mx.io.ImageDetRecordIter,
        path_imgrec=str(MXNET / "det.rec"),
        data_shape=(3, 16, 16),
        rand_mirror_prob=0.5,
        rand_pad_prob=0.5,
        max_pad_scale=2,
    ),
    "mxnet mnist": _mxnet(
        mx.io.MNISTIter,
        image=str(MXNET / "tiny-images-idx3-ubyte"),
        label=str(MXNET / "tiny-labels-idx1-ubyte"),
        silent=True,
    ),
    "rocal train": _rocal(_normalised, fn.decoders.image_slice),
    "rocal effects": _rocal(_effects, fn.decoders.image),
    "rocal detection": _rocal(
        lambda images: [fn.flip(_resized(images), horizontal=fn.random.coin_flip())],
        fn.decoders.image,
        "coco",
    ),
}


def digest(name):
    """Of every value in the first epochs of a pair."""
    if name in DROP_INS:
        return digest_of(DROP_INS[name]())
    batches = loader(name)
    return digest_of(itertools.chain(batches, batches))


def digest_of(batches):
    total = hashlib.sha256()
    for batch in batches:
        for part in _parts(batch):
            total.update(part)
    return total.hexdigest()[:20]


def _parts(value):
    if isinstance(value, fl.Batch):
        value = [value.pad, len(value), [(name, value[name]) for name in sorted(value.fields)]]
    if hasattr(value, "toarray"):
        value = value.toarray()
    if isinstance(value, list | tuple | fl.TensorBatch):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    else:
        yield str(value).encode()
