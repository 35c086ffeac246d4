"""Other libraries' pipelines in fl.Loader. Warnings are errors, so they run natively."""

import pickle

import albumentations as A
import numpy as np
import pytest
import timm.data
import torchvision
import transformers
from albumentations.pytorch import ToTensorV2

import feedline as fl
from feedline import transforms as T
from feedline.torch import transforms
from support.images import picture, to_pillow
from support.torch_api import evaluation

IMAGES = [to_pillow(picture(*size)) for size in [(31, 38), (52, 21), (30, 33)]]
SQUARE = {"height": 23, "width": 23}


@pytest.mark.parametrize(
    "pipeline",
    [
        evaluation(transforms),
        timm.data.create_transform(24, interpolation="bicubic", crop_mode="squash"),
        timm.data.create_transform(24, use_prefetcher=True),
        torchvision.models.ResNet50_Weights.DEFAULT.transforms(crop_size=21, resize_size=25),
        torchvision.models.segmentation.FCN_ResNet50_Weights.DEFAULT.transforms(resize_size=25),
        torchvision.models.detection.SSD300_VGG16_Weights.DEFAULT.transforms(),
    ],
)
def test_ready_made_transforms(pipeline):
    for image in IMAGES:
        ours, theirs = fl.apply(pipeline, image), pipeline(image).numpy()
        np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "policy", ["rand-m7-n3-mstd101-p0.7", "rand-m9-mmax12-inc1", "rand-tweights"]
)
def test_timms_training_recipes_follow_the_seed(policy):
    recipe = timm.data.create_transform(16, is_training=True, auto_augment=policy, re_prob=0.5)
    first, again, other = (fl.apply(recipe, IMAGES[0], seed).tobytes() for seed in (1, 1, 2))
    assert first == again != other


def test_a_changed_policy_is_left_to_timm():
    recipe = timm.data.create_transform(16, is_training=True, auto_augment="rand-m9")
    recipe.transforms[2].ops[4].magnitude = 2
    with pytest.warns(UserWarning, match="RandAugment has no native equivalent"):
        fl.apply(recipe, IMAGES[0])


def assert_gives_pixel_values(processor):
    for image in IMAGES:
        theirs = np.asarray(processor(image)["pixel_values"][0])
        np.testing.assert_allclose(fl.apply(processor, image), theirs, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"size": {"shortest_edge": 26}, "crop_size": SQUARE},
        {"size": {"shortest_edge": 20}, "crop_size": SQUARE, "do_normalize": False},
        {"size": SQUARE, "do_center_crop": False, "resample": 2, "rescale_factor": 0.01},
    ],
)
def test_image_processors(options):
    assert_gives_pixel_values(transformers.CLIPImageProcessorPil(**options))


@pytest.mark.parametrize("name", ["ViTImageProcessor", "ConvNextImageProcessorPil"])
def test_other_processors_are_called(name):
    size = SQUARE if name.startswith("ViT") else {"shortest_edge": 20}
    with pytest.warns(UserWarning, match="no native equivalent"):
        assert_gives_pixel_values(getattr(transformers, name)(size=size))


def squares():
    """Each has a bright square at its first box, and a dark one at its second."""
    samples = []
    for number in range(8):
        image, mask = np.full((60, 80, 3), 100, np.uint8), np.zeros((60, 80), np.uint8)
        boxes = np.array([[30, 20 + number, 50, 40], [0, 0, 4, 4]])
        for (left, top, right, bottom), level, label in zip(boxes, (255, 0), (1, 2), strict=True):
            image[top:bottom, left:right], mask[top:bottom, left:right] = level, label
        samples.append((image, mask, boxes, [1, 2], [[[40, 33, 2]], [[2, 2, 2]]]))
    kinds = {"boxes": fl.Boxes(2), "labels": fl.PerObject(3), "points": fl.Keypoints(4)}
    return fl.Typed(samples, image=fl.Image(0), mask=fl.Mask(1), **kinds)


@pytest.mark.parametrize("boxes", [None, A.BboxParams("yolo", label_fields=["classes"])])
def test_albumentations_moves_every_field_and_follows_the_seed(boxes):
    steps = [A.Crop(10, 10, 80, 60), A.RandomCrop(44, 56), A.HorizontalFlip(), ToTensorV2()]
    pipeline = A.Compose(steps, boxes)

    def loader(**options):
        return fl.Loader(squares(), [pipeline], **{"batch_size": 8, "seed": 1} | options)

    images, masks, all_boxes, labels, points = loader(threads=2).peek()
    for row, (image, mask) in enumerate(zip(images, masks, strict=True)):
        ((left, top, right, bottom),), ((x, y, _),) = all_boxes[row], points[row][0]
        rows, columns = mask.nonzero()
        outline = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose([left, top, right, bottom], outline, atol=1e-3)
        np.testing.assert_array_equal(image[0] == 255, mask == 1)
        assert (list(labels[row]), mask[round(y), round(x)]) == ([1], 1)
    assert len({tuple(all_boxes[row][0, ::2]) for row in range(8)}) > 3
    again = pickle.loads(pickle.dumps(loader(batch_size=3, threads=1))).peek()
    np.testing.assert_array_equal(again.image, images[:3])


def test_albumentations_gives_its_own_result():
    pipeline, pixels = A.Compose([A.Resize(20, 25), A.Normalize()]), picture(31, 38)
    theirs = pipeline(image=pixels)["image"].transpose(2, 0, 1)
    np.testing.assert_array_equal(fl.apply(pipeline, pixels), theirs, strict=True)


def test_albumentations_takes_a_mask_for_each_object():
    masks = np.zeros((2, 30, 30), np.uint8)
    masks[0, :4, :4] = masks[1, 12:20, 14:20] = 1
    samples = [(picture(30, 30), [[0, 0, 4, 4], [14, 12, 20, 20]], masks)]
    source = fl.Typed(
        samples, image=fl.Image(0), boxes=fl.Boxes(1), masks=fl.Mask(2, per_object=True)
    )
    batch = fl.Loader(source, [A.Crop(10, 10, 30, 30)], batch_size=1).peek()
    np.testing.assert_array_equal(batch.masks[0], masks[1:, 10:, 10:])


def test_albumentations_takes_rasters_further_images_and_samples_without_objects():
    pixels, depth = picture(30, 30), np.random.default_rng(0).random((30, 30, 2), np.float32)
    samples = [(pixels, 255 - pixels, depth, np.empty((0, 4)))]
    kinds = {"other": fl.Image(1), "depth": fl.Raster(2), "boxes": fl.Boxes(3)}
    source = fl.Typed(samples, image=fl.Image(0), **kinds)
    _, other, moved, boxes = fl.Loader(source, [A.VerticalFlip(p=1)], batch_size=1).peek()
    np.testing.assert_array_equal(other[0], 255 - pixels[::-1].transpose(2, 0, 1))
    np.testing.assert_array_equal(moved[0], depth[::-1].transpose(2, 0, 1))
    assert boxes[0].shape == (0, 4)


def test_albumentations_resizes_and_pads_classes():
    steps = [A.Resize(30, 40), A.Affine(rotate=20, fill_mask=9), A.PadIfNeeded(44, 44, fill_mask=9)]
    batch = fl.Loader(squares(), [A.Compose(steps)], batch_size=8).peek()
    assert batch.mask.shape == (8, 44, 44)
    assert {0, 1, 9} <= set(np.unique(batch.mask)) <= {0, 1, 2, 9}


def test_albumentations_refuses_geometry_that_a_field_would_not_follow():
    flip, samples = A.HorizontalFlip(p=1), [(picture(30, 30), [[0, 0, 4, 4]], [[1, 1, 5, 5]])]
    with pytest.raises(ValueError, match="TrackGeometry"):
        fl.Loader(squares(), [flip, T.TrackGeometry()], batch_size=1)
    source = fl.Typed(samples, image=fl.Image(0), faces=fl.Boxes(1), hands=fl.Boxes(2))
    with pytest.raises(ValueError, match="would not move hands"):
        fl.Loader(source, [flip], batch_size=1)
    batch = fl.Loader(source, [A.InvertImg(p=1), T.TrackGeometry()], batch_size=1).peek()
    np.testing.assert_array_equal(batch.to_original[0], np.eye(3))
