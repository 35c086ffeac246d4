import gc
import os
import pickle
import shutil

import numpy as np
import pytest
import torch
import torchvision
from torch.utils import _pytree as pytree
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from feedline._data.tensors import inspect
from support.images import from_pillow, reference, to_pillow


def resized(path, size):
    return from_pillow(to_pillow(reference(path)).resize((size, size), 2))


@pytest.fixture
def source(folder):
    return fl.ImageFolder(folder)


def test_the_first_example_of_the_readme(photo_folder):
    steps = [T.RandomResizedCrop(224), T.RandomHorizontalFlip()]
    normalize = T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)
    source = fl.ImageFolder(photo_folder)
    options = {"batch_size": 256, "shuffle": True, "framework": "torch"}
    images, labels = batch = next(iter(fl.Loader(source, [*steps, normalize], **options)))
    assert (images.shape, images.dtype) == ((len(source), 3, 224, 224), torch.float32)
    assert labels.dtype == torch.int64
    theirs = torchvision.datasets.ImageFolder(photo_folder)
    assert labels.tolist() == [theirs.targets[index] for index in batch.indices]
    assert sorted(batch.indices) == list(range(len(theirs)))
    pixels = next(iter(fl.Loader(source, steps, **options))).image
    expected = v2.functional.normalize(pixels / 255, T.IMAGENET_MEAN, T.IMAGENET_STD)
    torch.testing.assert_close(images, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_batches_outlive_their_loader(source, framework):
    loader = fl.Loader(source, [T.Resize((256, 256))], batch_size=2, framework=framework)
    # Only views are kept, and large enough for their memory to be recycled.
    rows = [row for images, _ in loader for row in images]
    batches = list(loader)
    del loader
    gc.collect()
    assert len(rows) == 23
    for path, row, again in zip(
        source.keys, rows, (r for b in batches for r in b.image), strict=True
    ):
        np.testing.assert_array_equal(np.asarray(row).transpose(1, 2, 0), resized(path, 256))
        np.testing.assert_array_equal(row, again)


def test_memory_is_recycled(source):
    loader = fl.Loader(source, [T.Resize((400, 400))], batch_size=1, prefetch=0, framework="torch")
    assert len({images.data_ptr() for _ in range(3) for images, _ in loader}) <= 4


def test_fields(source):
    batch = fl.Loader(source, [T.Resize((8, 9))], batch_size=30, last_batch="fill").peek()
    image, label = batch
    assert image is batch[0] is batch.image is batch["image"]
    assert label is batch[-1] is batch.label
    assert not isinstance(batch, tuple)
    assert (len(batch), batch.pad, image.shape, image.dtype) == (2, 7, (30, 3, 8, 9), np.uint8)
    assert batch.indices.tolist() == [*range(23), *range(7)]
    assert batch.original_size.tolist() == [
        list(reference(source.keys[i]).shape[:2]) for i in batch.indices
    ]
    assert "image=uint8[30, 3, 8, 9]" in repr(batch)
    assert pickle.loads(pickle.dumps(batch)).pad == 7
    with pytest.raises(AttributeError, match="it has image, label"):
        _ = batch.boxes


def test_pad_survives_tree_map_and_moves(source):
    options = {"batch_size": 30, "last_batch": "fill", "framework": "torch"}
    batch = fl.Loader(source, [T.Resize((8, 8))], **options).peek()
    doubled = pytree.tree_map(lambda value: value * 2, batch)
    assert doubled.pad == 7
    assert torch.equal(doubled[1], batch.label * 2)
    moved = batch.to("meta")
    assert (moved.pad, moved.image.device.type, moved.indices.device.type) == (7, "meta", "meta")


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_ragged_images_share_one_buffer(source, framework):
    options = {"layout": "NHWC", "ragged": True, "framework": framework}
    images = fl.Loader(source, batch_size=9, **options).peek().image
    assert (len(images), images.layout, images.ndim, images.dtype) == (9, "HWC", 3, np.uint8)
    address = inspect(images.packed).address
    for path, image in zip(source.keys, images, strict=False):
        np.testing.assert_array_equal(image, reference(path))
        assert inspect(image).address == address
        address += reference(path).size
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(images))[8], images[8])
    assert images.to("meta")[8].shape == images[8].shape


def test_unequal_sizes_say_what_to_add(source):
    with pytest.raises(ValueError, match=r"000\.jpg.*003\.jpg.*ragged=True"):
        fl.Loader(source, batch_size=2).peek()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "truncated"),
        (lambda path: path.write_text("hello"), "not an image"),
        (lambda path: path.unlink(), "No such file"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "not a regular file"),
    ],
)
def test_a_bad_file_is_named_and_costs_only_its_batch(folder, tmp_path, damage, cause):
    source = fl.ImageFolder(shutil.copytree(folder, tmp_path / "copy"))
    damage(tmp_path / "copy/cat/006.jpg")
    batches = iter(fl.Loader(source, [T.CenterCrop(4)], batch_size=2))
    assert next(batches).indices.tolist() == [0, 1]
    with pytest.raises(fl.DataError, match=rf"cat/006\.jpg: .*{cause}") as caught:
        next(batches)
    assert pickle.loads(pickle.dumps(caught.value)).index == 2
    assert next(batches).indices.tolist() == [4, 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2.0}, "batch_size"),
        ({"shuffle": "yes"}, "shuffle"),
        ({"seed": -1}, "seed"),
        ({"last_batch": "pad"}, "'fill'"),
        ({"rank": 2, "world_size": 2}, "rank"),
        ({"rank": 1}, "world_size"),
        ({"world_size": 2}, "rank"),
        ({"framework": "tensorflow"}, "framework"),
        ({"device": "tpu"}, "device"),
        ({"layout": "HWC"}, "NHWC"),
        ({"dtype": "int64"}, "dtype"),
        ({"dtype": "bfloat16"}, "NumPy has no"),
        ({"threads": 0}, "threads"),
        ({"prefetch": -1}, "prefetch"),
        ({"source": "a/path"}, "ImageFolder"),
        ({"transforms": [T.ToTensor()], "dtype": "uint8"}, "floats"),
        ({"transforms": [T.Decode("L"), T.Normalize((0, 0, 0), 1)]}, "3 values"),
        ({"transforms": [T.Resize(4), T.Decode()]}, "first"),
        ({"transforms": [T.ToTensor]}, r"ToTensor\(\.\.\.\)"),
        ({"transforms": [224]}, "224"),
    ],
)
def test_a_wrong_argument_is_refused_when_the_loader_is_made(source, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fl.Loader(**{"source": source, "batch_size": 2, **options})
