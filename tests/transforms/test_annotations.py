import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.transforms import v2

from feedline import transforms as T
from feedline._errors import BadSamples
from support.images import picture
from support.recipes import run

NEAREST = {"interpolation": "nearest"}
UPRIGHT = [
    T.RandomHorizontalFlip(),
    T.RandomVerticalFlip(),
    T.Resize((50, 70), **NEAREST),
    T.RandomResizedCrop((60, 50), (0.3, 1), **NEAREST),
    T.RandomCrop(48, 4, pad_if_needed=True),
    T.CenterCrop((44, 70)),
    T.Pad((1, 5, 9, 2)),
    T.Letterbox((64, 80), fill=0, **NEAREST),
    T.RandomZoomOut(side_range=(1, 1.5)),
    T.ScaleJitter(64, (0.8, 1.3), **NEAREST),
    T.RandomShortestSize([48, 60], **NEAREST),
    T.RandomRotation((90, 90), expand=True),
    T.RandomAffine(0, (0.2, 0.2), (0.8, 1.2)),
    T.RandomApply([T.RandomChoice([T.Pad(3), lambda image: image])]),
]
SLANTED = [T.RandomRotation(180), T.RandomAffine(30, shear=20), T.RandomPerspective(**NEAREST)]


def painted(count=4):
    """Black images with one white rectangle, and everything that says where it is."""
    rng, images, boxes = np.random.default_rng(0), [], []
    for row in range(count):
        images.append(np.zeros((50 + row, 60 - row, 1), np.uint8))
        left, top = rng.integers(0, 25, 2)
        boxes.append(np.float32([[left, top, left + 28, top + 22]]))
        images[-1][top : top + 22, left : left + 28] = 255
    return images, {
        "boxes": boxes,
        "labels": [np.array([row]) for row in range(count)],
        "masks": [image.transpose(2, 0, 1) // 255 for image in images],
        "segmentation": [image[..., 0] // 51 for image in images],
        "keypoints": [np.float32([[[b[0, 0] + 14, b[0, 1] + 11, 2]]]) for b in boxes],
    }


def extent(mask):
    rows, columns = mask.nonzero()
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@settings(max_examples=150)
@given(st.lists(st.sampled_from(UPRIGHT + SLANTED), max_size=4), st.integers(0, 99))
def test_a_painted_rectangle_is_where_its_annotations_say(chain, seed):
    images, fields = painted()
    batch = run(chain, images, seed, **fields)
    for row, image in enumerate(batch["image"]):
        white, (box,) = image[..., 0] == 255, batch["boxes"][row]
        np.testing.assert_array_equal(batch["masks"][row][0], white)
        np.testing.assert_array_equal(batch["segmentation"][row], 5 * white)
        x, y, visible = batch["keypoints"][row][0, 0]
        assert (
            not visible
            or white[max(int(y) - 2, 0) : int(y) + 3, max(int(x) - 2, 0) : int(x) + 3].any()
        )
        # Each nearest resampling may move an edge by half a pixel, which later steps enlarge.
        slack = 0.75 * len(chain)
        if white.any():
            assert ((extent(white) - box) * [1, 1, -1, -1] >= -slack).all()
        if not any(step in SLANTED for step in chain):
            if white.any():
                assert np.abs(extent(white) - box).max() <= slack
            else:
                assert (box[2:] - box[:2]).min() <= slack


@pytest.mark.parametrize("step", [T.RandomRotation(40, expand=True), T.RandomPerspective(0.3, 1)])
def test_a_box_stays_tight_through_one_warp(step):
    images, fields = painted()
    batch = run(step, images, **fields)
    for mask, box in zip(batch["masks"], batch["boxes"], strict=True):
        assert np.abs(extent(mask[0]) - box[0]).max() < 1.5


def test_masks_take_the_nearest_pixel_and_their_own_fill():
    images, fields = painted()
    chain = [T.Resize(77, "bicubic"), T.RandomRotation((9, 9), "bilinear", fill={"mask": 255})]
    batch = run(chain, images, **fields)
    assert set(batch["segmentation"].packed) == {0, 5, 255}
    assert set(batch["masks"].packed) == {0, 1}


def test_a_box_that_a_crop_missed_stays_empty():
    chain = [T.CenterCrop(10), T.RandomRotation((45, 45), expand=True), T.SanitizeBoundingBoxes()]
    boxes = [[[0, 12, 5, 18], [12, 12, 18, 18]]]
    assert run(chain, [picture(30, 30)], boxes=boxes, labels=[[7, 8]])["labels"][0].tolist() == [8]


def test_sanitizing_removes_all_of_an_object():
    masks = np.arange(3, dtype=np.uint8)[:, None, None] * np.ones((9, 9), np.uint8)
    boxes = np.float32([[0, 0, 1, 9], [-3, 2, 5, 6], [1, 1, 3, 3]])
    batch = run(T.SanitizeBoundingBoxes(2, 5), [picture(9, 9)], boxes=[boxes], masks=[masks])
    assert batch["boxes"][0].tolist() == [[0, 2, 5, 6]]
    np.testing.assert_array_equal(batch["masks"][0], masks[1:2])


def test_detrs_crop_draws_each_side_and_drops_what_it_misses():
    boxes = np.float32([[0, 0, 2, 2], [0, 0, 40, 12]])
    batch = run(T.RandomSizeCrop(10, 14), [picture(12, 40)] * 200, boxes=[boxes] * 200)
    assert {image.shape[:2] for image in batch["image"]} == {
        (height, width) for height in range(10, 13) for width in range(10, 15)
    }
    assert {len(boxes) for boxes in batch["boxes"]} == {1, 2}
    with pytest.raises(BadSamples, match=r"RandomSizeCrop.*12 high and 40 wide"):
        run(T.RandomSizeCrop(13, 14), [picture(12, 40)])


def test_letterbox_keeps_proportions():
    batch = run(T.Letterbox(20), [np.zeros((10, 40, 3), np.uint8)], boxes=[[[0, 0, 40, 10]]])
    assert batch["boxes"][0].tolist() == [[0, 7, 20, 12]]
    assert batch["image"][0][:, 0, 0].tolist() == [114] * 7 + [0] * 5 + [114] * 8


def test_a_function_with_a_target_moves_and_removes_objects():
    def halve(image, target):
        keep = target["labels"] % 2 == 1
        target = {
            name: value if name == "segmentation" else value[keep] for name, value in target.items()
        }
        target["masks"], target["segmentation"] = (
            target["masks"][:, :25],
            target["segmentation"][:25],
        )
        return image[:25], target

    images, fields = painted()
    batch = run([T.Pad(1), halve, T.RandomHorizontalFlip(1)], images, **fields)
    assert [labels.tolist() for labels in batch["labels"]] == [[], [1], [], [3]]
    np.testing.assert_array_equal(batch["masks"][3][0], batch["image"][3][..., 0] // 255)
    assert batch["boxes"][3][0, 2] == 59 - (fields["boxes"][3][0, 0] + 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image: image[1:], "let it take `target`"),
        (lambda image, target: image, r"return \(image, target\)"),
        (lambda image, target: (image[1:], target), "but its segmentation"),
        (lambda image, target: (image, target | {"labels": []}), "number of objects"),
        (lambda image, target: (image, {}), "keep its keys"),
    ],
)
def test_a_function_cannot_leave_annotations_behind(function, message):
    images, fields = painted()
    with pytest.raises((TypeError, ValueError), match=message):
        run(function, images, **fields)


def test_a_v2_step_without_an_equivalent_moves_the_annotations():
    class Mirror(v2.RandomHorizontalFlip):
        pass

    images, fields = painted()
    with pytest.warns(UserWarning, match="Mirror"):
        theirs = run(Mirror(1), images, **fields)
    ours = run(T.RandomHorizontalFlip(1), images, **fields)
    for name in ("image", "boxes", "masks", "segmentation"):
        np.testing.assert_array_equal(theirs[name].packed, ours[name].packed)


def test_each_view_has_annotations_of_its_own():
    images, fields = painted()
    shift = T.Map(labels=lambda labels: [own + 10 for own in labels])
    batch = run([T.Views([], [T.Pad(5)]), shift], images, **fields)
    np.testing.assert_array_equal(batch["boxes"][1].packed, batch["boxes"][0].packed + 5)
    assert [masks[0].shape for masks in batch["masks"]] == [(1, 50, 60), (1, 60, 70)]
    assert [labels.packed.tolist() for labels in batch["labels"]] == [[10, 11, 12, 13]] * 2


def test_steps_that_need_boxes_or_cannot_carry_them_say_so():
    images, fields = painted()
    with pytest.raises(ValueError, match="RandomIoUCrop needs a source with boxes"):
        run(T.RandomIoUCrop(), images)
    with pytest.raises(ValueError, match="cannot mix boxes"):
        run(T.MixUp(), images, **fields)


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
@pytest.mark.parametrize(
    "make",
    [
        lambda mode: T.Pad(8, padding_mode=mode),
        lambda mode: T.RandomCrop(8, 4, padding_mode=mode),
        lambda mode: T.RandomCrop(8, pad_if_needed=True, padding_mode=mode),
        lambda mode: T.RandomApply([v2.Pad(8, padding_mode=mode)], 0.01),
    ],
)
def test_mirrored_padding_is_refused_with_boxes_but_not_with_a_segmentation(make, mode):
    pixels = picture(20, 20, channels=1)
    with pytest.raises(ValueError, match=f'{mode}.*without boxes; pass padding_mode="constant"'):
        run(make(mode), [pixels], boxes=[[[2, 9, 6, 15]]])
    batch = run(make(mode), [pixels], segmentation=[pixels[..., 0]])
    np.testing.assert_array_equal(batch["segmentation"][0], batch["image"][0][..., 0])
