"""A torchvision Compose gives torchvision's result, whatever the order of its steps."""

import random
import warnings

import numpy as np
import pytest
import timm.data
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms import functional as F

import feedline as fl
from feedline import transforms as T
from support.images import picture, row_digests, to_pillow
from support.recipes import run, variants

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*no native equivalent"),
    pytest.mark.filterwarnings("ignore::UserWarning:torchvision"),
]
NEAREST, BICUBIC = InterpolationMode.NEAREST, InterpolationMode.BICUBIC
FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]


@pytest.fixture(autouse=True, scope="module")
def one_torch_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def pillow_of_bytes(tensor):
    if tensor.dtype != torch.uint8:
        raise TypeError("floats may differ in their last bit, which truncation would show")
    return F.to_pil_image(tensor)


def conversions(t):
    steps = [
        t.ToTensor(),
        t.PILToTensor(),
        t.ToPILImage(),
        t.ConvertImageDtype(torch.float32),
        t.ConvertImageDtype(torch.uint8),
        t.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.25]),
        t.Normalize([0.25], [0.5]),
        t.Normalize([0, 0, 0], [1, 2, 4]),
        t.Lambda(F.to_tensor),
        t.Lambda(F.pil_to_tensor),
        t.Lambda(pillow_of_bytes),
    ]
    if t is v2:
        steps += [v2.ToImage(), v2.ToPureTensor(), v2.ToDtype(torch.float32), *FLOATS]
    return steps


def exact_steps(t):
    """Nothing is left to chance."""
    steps = [
        t.Resize((21, 30), NEAREST),
        t.Resize(17, InterpolationMode.NEAREST_EXACT),
        t.Resize(25, BICUBIC),
        t.CenterCrop(16),
        t.CenterCrop((40, 18)),
        t.Pad(2),
        t.Pad((1, 2, 3, 0), fill=1),
        t.Pad(1, fill=0.5),
        t.Pad(3, padding_mode="reflect"),
        t.Pad((2, 1), padding_mode="edge"),
        t.Pad(-2),
        t.RandomHorizontalFlip(1),
        t.RandomVerticalFlip(1),
        t.RandomRotation((25, 25), fill=1),
        t.RandomAffine((10, 10), scale=(0.75, 0.75), shear=(5, 5)),
        t.ColorJitter(hue=(0.125, 0.125)),
        t.ColorJitter(contrast=(2.5, 2.5)),
        t.RandomInvert(1),
        t.RandomSolarize(0.7, 1),
        t.RandomPosterize(3, 1),
        t.RandomEqualize(1),
        t.RandomAdjustSharpness(3, 1),
        t.RandomErasing(0),
        t.RandomApply([t.Pad(1), t.RandomInvert(1)], 1),
        t.RandomApply([t.Lambda(lambda x: x)], 0),
        t.RandomApply([t.ToTensor()], 1),
        t.RandomChoice([t.Compose([t.Pad(1), t.Lambda(F.hflip)]), t.Pad(9)], [1, 0]),
        t.Lambda(F.vflip),
        t.Lambda(lambda x: x * 0.75),
        t.Lambda(lambda x: x.convert("P")),
        t.Lambda(lambda x: x.convert("YCbCr")),
        t.Lambda(lambda x: x.convert("RGB")),
    ]
    return [*steps, v2.RGB()] if t is v2 else steps


def rounding_steps(t):
    """On tensors these may be one level off. Last, since more of them would add up."""
    return [
        t.Resize((19, 26)),
        t.Resize(40, antialias=False),
        t.RandomResizedCrop(14, (4, 4)),
        t.Grayscale(),
        t.Grayscale(3),
        t.RandomGrayscale(1),
        t.ColorJitter(brightness=(1.375, 1.375)),
        t.ColorJitter(saturation=(0.25, 0.25)),
        t.RandomAutocontrast(1),
        t.RandomAdjustSharpness(1.5, 1),
    ]


def as_array(image):
    if isinstance(image, torch.Tensor):
        return image.numpy()
    return np.atleast_3d(image).transpose(2, 0, 1)


def random_recipe(rng, t, image, length):
    """Steps that torchvision can run in this order, and what it makes of the image."""
    steps = []
    while len(steps) < length:
        step = rng.choice(rng.choice([conversions, exact_steps])(t))
        if hasattr(step, "dtype") and isinstance(image, Image.Image):
            continue  # such a recipe was written for tensors, and is read so
        try:
            image = step(image)
        except (TypeError, ValueError, RuntimeError, AttributeError, OSError):
            continue
        steps.append(step)
    return steps, image


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
def test_any_order(t, mode):
    image = to_pillow(picture(31, 38)).convert(mode)
    for seed in range(150):
        rng = random.Random(seed)
        steps, expected = random_recipe(rng, t, image, rng.randint(2, 8))
        ours, expected = fl.apply([T.Decode(mode), t.Compose(steps)], image), as_array(expected)
        assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape), (seed, steps)
        np.testing.assert_allclose(ours, expected, 1e-4, 1e-4, err_msg=f"{seed}: {steps}")


@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("to_tensor", ["PILToTensor", "ToTensor"])
def test_rounding_on_tensors_is_one_level_and_never_magnified(t, to_tensor):
    image, level = to_pillow(picture(31, 38)), 1 if to_tensor == "PILToTensor" else 1 / 255
    for step in [*rounding_steps(t), t.GaussianBlur(5, 1.5)]:
        for last, levels in [
            (t.RandomVerticalFlip(1), 1.5),
            (t.RandomSolarize(99.5 * level, 1), 0),
        ]:
            recipe = t.Compose([getattr(t, to_tensor)(), step, last])
            apart = np.abs(fl.apply(recipe, image) - recipe(image).double().numpy())
            assert apart.max() <= levels * level + 1e-6, recipe


@pytest.mark.parametrize(
    "steps",
    [
        [v2.ToDtype(torch.float32), v2.ToImage()],
        [v2.Lambda(np.array), v2.ToPILImage(), v2.Resize(9)],
        [v2.Lambda(np.array), v2.ToImage(), v2.Resize(9, NEAREST)],
        [v1.Lambda(lambda x: x.convert("1")), v1.Pad(2), v1.ToTensor()],
        [*FLOATS, v2.Lambda(lambda x: x * 2, tv_tensors.Image)],
        [*FLOATS, v2.ToPureTensor(), v2.Lambda(lambda x: x * 2, tv_tensors.Image)],
        [v2.Pad(2, {tv_tensors.Image: 200, "others": 7})],
        [v2.Pad(2, {Image.Image: 9, tv_tensors.Image: 200})],
        [v2.ToImage(), v2.Pad(2, {tv_tensors.Image: 200, "others": 7})],
        [v2.PILToTensor(), v2.Pad(2, {tv_tensors.Image: 200, torch.Tensor: 7})],
        [v2.PILToTensor(), v2.ToDtype({tv_tensors.Image: torch.float32, "others": None})],
        [v2.ToImage(), v2.ToDtype(torch.float16, True), v2.Pad(1, 0.25)],
        [torch.nn.Sequential(v2.Pad(1), v2.ToImage()), v2.Resize(9, NEAREST)],
        [v2.RandomApply([v2.Grayscale()], 1), v2.Pad(1), v2.RGB()],
        [timm.data.create_transform(24)],
    ],
)
def test_steps_that_go_by_the_type_of_the_image(steps):
    recipe, image = v2.Compose(steps), to_pillow(picture(31, 38))
    ours, expected = fl.apply(recipe, image), as_array(recipe(image))
    assert ours.dtype == expected.dtype
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_a_sequential_gets_no_array_which_v2_would_pass_over():
    assert fl.apply(torch.nn.Sequential(v2.CenterCrop(5)), picture(9, 9)).shape == (3, 5, 5)


def test_pillow_resizes_alpha_premultiplied():
    image, resize = to_pillow(picture(20, 20, channels=4)), v2.Resize(9)
    np.testing.assert_array_equal(
        fl.apply([T.Decode("RGBA"), resize], image), as_array(resize(image))
    )


def test_a_choice_may_leave_images_with_different_channels_for_a_while():
    recipe, pixels = v2.Compose([v2.RandomApply([v2.Grayscale()]), v2.RGB()]), picture(8, 8)
    grey = np.asarray(to_pillow(pixels).convert("L").convert("RGB"))
    assert {image.tobytes() for image in variants(recipe, pixels, 20)} == {
        pixels.tobytes(),
        grey.tobytes(),
    }


def test_erasing_writes_what_torchvision_writes():
    grey = np.full((20, 20, 3), 128, np.uint8)
    noise = np.array(variants(v2.RandomErasing(1, value="random"), grey, 10))
    assert set(np.unique(noise)) - {128} <= {*range(6), *range(250, 256)}
    steps = [*FLOATS, v2.RandomErasing(1, value=7), v2.RandomInvert(1)]
    np.testing.assert_allclose(np.unique(fl.apply(v2.Compose(steps), grey)), [-6, 127 / 255], 1e-6)


@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
def test_steps_with_equivalents_follow_the_seed_in_python_too(folder, t):
    steps = [
        t.RandomResizedCrop(20, interpolation=BICUBIC),
        t.ColorJitter(0.4, 0.4, 0.4, 0.1),
        t.RandomPerspective(),
        t.RandomAffine(9, (0.1, 0.1)),
        t.RandAugment(),
        t.AutoAugment(),
        t.TrivialAugmentWide(),
        t.RandomErasing(value="random"),
    ]

    def digests(**options):
        recipe = t.Compose([t.PILToTensor(), *steps])
        return row_digests(fl.Loader(fl.ImageFolder(folder), recipe, **options))

    state = torch.get_rng_state()
    first = digests(batch_size=5, seed=1)
    assert first == digests(batch_size=3, seed=1, threads=1)
    assert first != digests(batch_size=5, seed=2)
    assert torch.equal(state, torch.get_rng_state())


def test_the_usual_recipes_for_tensors_stay_native(folder):
    def recipe(t):
        return [
            *(t.ToImage(), t.RandomResizedCrop(24), t.RandomHorizontalFlip()),
            *(t.ToDtype(torch.float32, scale=True), t.Normalize([0.5] * 3, [0.25] * 3)),
            *(t.Resize(20), t.CenterCrop(16), t.RandomErasing()),
        ]

    def digests(steps):
        return row_digests(fl.Loader(fl.ImageFolder(folder), steps, batch_size=5, seed=0))

    with warnings.catch_warnings(action="error"):
        assert digests(v2.Compose([*recipe(v2), v2.ToPureTensor()])) == digests(recipe(T))


def test_a_step_that_has_to_run_in_python_is_named_when_the_loader_is_made(folder):
    recipe = v2.Compose([v2.ToImage(), v2.Resize((9, 9), NEAREST)])
    with pytest.warns(UserWarning, match="Resize has no native equivalent here.*slowly$"):
        fl.Loader(fl.ImageFolder(folder), recipe, batch_size=2)


def test_annotations_follow_a_step_in_python():
    keypoints = np.float32([[[5, 5, 2], [0, 0, 0], [19, 19, 2]]])
    steps = [*FLOATS, v2.Normalize([0.5], [0.2]), v2.Pad((3, 3, -4, -4))]
    batch = run(v2.Compose(steps), [picture(20, 20)], boxes=[[[2, 2, 9, 9]]], keypoints=[keypoints])
    assert batch["boxes"][0].tolist() == [[5, 5, 12, 12]]
    assert batch["keypoints"][0].tolist() == [[[8, 8, 2], [0, 0, 0], [0, 0, 0]]]


def test_a_v1_step_never_leaves_annotations_behind():
    turn, scene = v1.RandomRotation((90, 90)), {"boxes": [[[0, 0, 4, 6]]]}
    batch = run(v1.Compose([v1.ToTensor(), turn]), [picture(20, 20)], **scene)
    np.testing.assert_allclose(batch["boxes"][0], [[0, 16, 6, 20]], atol=1e-3)
    with pytest.raises(ValueError, match="but not its annotations"):
        run(v1.Compose([v1.ToTensor(), v1.Lambda(abs), turn]), [picture(20, 20)], **scene)


def test_one_number_fills_the_segmentation_too():
    mask, pad = np.ones((4, 4), np.uint8), v2.Pad(1, fill=255)
    batch = run(pad, [picture(4, 4)], segmentation=[mask])
    np.testing.assert_array_equal(batch["segmentation"][0], pad(tv_tensors.Mask(mask)))


@pytest.mark.parametrize("getter", [lambda batch: batch["age"], lambda batch: batch[1]["age"]])
def test_mixing_takes_the_labels_that_its_getter_picks(getter):
    recipe = v2.Compose([*FLOATS, v2.MixUp(num_classes=3, labels_getter=getter)])
    batch = run(recipe, [picture(4, 4)] * 2, label=np.int64([0, 1]), age=np.int64([2, 2]))
    assert batch["label"].tolist() == [0, 1]
    np.testing.assert_allclose(batch["age"], [[0, 0, 1]] * 2, atol=1e-6)
