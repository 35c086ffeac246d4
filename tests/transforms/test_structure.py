"""Views, Map, ByEpoch, functions and translation, through the loader."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from feedline._backends import cpu
from support.images import encode, picture, row_digests, to_pillow
from support.recipes import variants

NORMALIZE = T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)
SMALL = T.Resize((12, 16))


def load(folder, *steps, batch_size=23, **options):
    return fl.Loader(fl.ImageFolder(folder), steps, batch_size=batch_size, **options)


def noisy(image, rng):
    return image ^ rng.integers(0, 4, image.shape, np.uint8)


RANDOM = [
    T.RandomResizedCrop(20),
    T.RandomHorizontalFlip(),
    T.RandomCrop(16, 3, pad_if_needed=True),
    T.RandomZoomOut(),
    T.Resize(25, ["nearest", "bilinear", "lanczos"]),
    T.RandomAffine(20, interpolation=["nearest", "bicubic"]),
    T.RandomPerspective(),
    T.ColorJitter(0.5, 0.5, 0.5, 0.1),
    T.RandomPhotometricDistort(),
    T.Lighting(),
    T.GaussianBlur(5),
    T.RandomErasing(value="random"),
    T.AutoAugment(),
    T.RandAugment.from_timm("rand-m9-mstd0.5-t3aw"),
    T.RandomOrder([T.RandomInvert(), T.RandomApply([noisy]), T.TrivialAugmentWide()]),
]


@settings(max_examples=80)
@given(st.lists(st.sampled_from(RANDOM), max_size=5), st.integers(0, 99))
def test_fused_steps_equal_unfused_ones(chain, seed):
    def separated_by(step):
        return fl.apply([[transform, step] for transform in chain], data, seed)

    data = encode(picture(45, 58))
    np.testing.assert_array_equal(separated_by(T.ToImage()), separated_by(lambda image: image))


def test_no_transform_depends_on_the_batch_the_threads_or_pickling(folder):
    steps = [*RANDOM, SMALL, NORMALIZE, T.RandomErasing(value="random")]
    expected = row_digests(load(folder, *steps, threads=1))
    assert row_digests(load(folder, *steps, batch_size=2, threads=3)) == expected
    assert row_digests(pickle.loads(pickle.dumps(load(folder, *steps, batch_size=7)))) == expected


def test_a_list_of_interpolations_is_drawn_from():
    pixels, modes = picture(20, 20), ["nearest", "bilinear", "bicubic"]
    assert {image.tobytes() for image in variants(T.Resize(9, modes), pixels, 40)} == {
        variants(T.Resize(9, mode), pixels, 1)[0].tobytes() for mode in modes
    }


@pytest.mark.parametrize("extra", [[], [lambda image: image]])
def test_views_share_one_decode(folder, extra, monkeypatch):
    decodes, render = [], cpu.render
    monkeypatch.setattr(
        cpu,
        "render",
        lambda images, *rest: (decodes.append(type(images).__name__), render(images, *rest)),
    )
    branches = [[SMALL, *extra], [T.CenterCrop(9), T.Grayscale(), *extra]]
    (batch,) = load(folder, T.RandomVerticalFlip(), T.Views(*branches), T.ToTensor())
    assert decodes.count("EncodedImages") == 1
    for view, branch in zip(batch.image, branches, strict=True):
        (alone,) = load(folder, T.RandomVerticalFlip(), *branch, T.ToTensor())
        np.testing.assert_array_equal(view, alone.image)


def test_named_views_draw_on_their_own_and_pickle(folder):
    crop = T.RandomResizedCrop(8)
    (batch,) = load(folder, T.Views(query=[crop], key=[crop]), framework="torch")
    views = pickle.loads(pickle.dumps(batch)).image
    assert torch.equal(views.key, batch.image[1])
    assert (views.query != views.key).flatten(1).any(1).all()
    assert fl.apply(T.Views(small=SMALL), picture(30, 30)).small.shape == (3, 12, 16)


def test_by_epoch_equals_the_list_of_its_epoch(folder):
    phases = {0: [T.RandomResizedCrop(8)], 2: [T.RandomInvert(), T.RandomResizedCrop(9)]}
    loader = load(folder, T.ByEpoch(phases), T.RandomHorizontalFlip())
    for epoch in range(4):
        plain = load(folder, *phases[epoch // 2 * 2], T.RandomHorizontalFlip())
        plain.set_epoch(epoch)
        assert row_digests(loader) == row_digests(plain)


def test_map_changes_a_field_and_no_draw(folder):
    crop = T.RandomResizedCrop(8)
    (plain,), (mapped,) = load(folder, crop), load(folder, T.Map(label=np.negative), crop)
    np.testing.assert_array_equal(mapped.label, -plain.label)
    np.testing.assert_array_equal(mapped.image, plain.image)
    with pytest.raises(ValueError, match=r"no field 'text'.*label"):
        list(load(folder, T.Map(text=str), crop))


def test_map_works_on_tables(tmp_path):
    (path := tmp_path / "rows.csv").write_text("x,y\n1,2\n3,4\n")
    (batch,) = fl.Loader(fl.CSV(path, label="y"), [T.Map(label=lambda y: y * 2)], batch_size=2)
    assert batch.label.tolist() == [4, 8]


def test_a_functions_generator_follows_the_seed():
    pixels = picture(9, 9)
    assert len({fl.apply(noisy, pixels, seed).tobytes() for seed in (0, 0, 1, 2)}) == 3


def test_a_function_may_change_the_label(folder):
    (batch,) = load(folder, SMALL, lambda image, target: (image, {"label": image[0, 0, 0] + 0.5}))
    np.testing.assert_array_equal(batch.label, batch.image[:, 0, 0, 0] + 0.5)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_function_works_on_floats_and_steps_follow_it(folder, dtype):
    after = [
        T.RandomHorizontalFlip(),
        T.RandomCrop(9),
        T.RandomErasing(1, value=3),
        T.Normalize(1, 2),
    ]
    (ours,) = load(
        folder, SMALL, NORMALIZE, lambda x: x * 2, *after, dtype=dtype, framework="torch"
    )
    (plain,) = load(
        folder, SMALL, NORMALIZE, T.Normalize(0, 0.5), *after, dtype=dtype, framework="torch"
    )
    torch.testing.assert_close(ours.image, plain.image)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([NORMALIZE, T.ColorJitter(0.1)], "ColorJitter.*before Normalize"),
        ([T.Normalize(0, (1, 2, 3)), T.Grayscale()], "Grayscale.*before Normalize"),
        ([NORMALIZE, T.RandomErasing(), T.GaussianBlur(3)], "GaussianBlur needs 8-bit pixels"),
        ([T.Map(image=abs)], "cannot change image"),
        ([T.RandomApply([T.Grayscale()])], "number of channels"),
        ([T.RandomChoice([T.ToTensor()])], "changes the type"),
        ([T.Views([T.Views([])])], "only one Views"),
        ([T.Views([]), T.MixUp()], "before Views"),
        ([T.RandomApply([T.Map(label=abs)])], "inside RandomApply"),
        ([T.ByEpoch({0: [], 90: [T.Pad(1, fill=(1, 2))]})], "fill has 2 values"),
        ([T.ByEpoch({0: [], 1: [T.Decode("L")]})], "cannot change with the epoch"),
        ([T.MixUp(label_smoothing=0.1), T.CutMix()], "same label_smoothing"),
    ],
)
def test_faulty_recipes_are_refused_before_any_data_is_read(folder, steps, message):
    with pytest.raises(ValueError, match=message):
        load(folder, *steps)


@pytest.mark.parametrize("tv", [v1, v2])
def test_a_torchvision_recipe_is_translated(folder, tv):
    def recipe(t):
        return [
            t.RandomResizedCrop(30, interpolation=v1.InterpolationMode.BICUBIC),
            t.RandomCrop(28, padding=(1, 2, 3, 4)),
            t.RandomApply([t.ColorJitter(0.4, 0.4, hue=0.1), t.GaussianBlur(3)], p=0.8),
            t.RandomChoice(
                [t.RandomAffine(9, shear=3), t.RandomRotation(5), t.RandomPerspective()]
            ),
            t.RandomOrder([t.RandAugment(), t.AutoAugment(), t.TrivialAugmentWide()]),
            t.Resize(20, max_size=25),
            t.RandomErasing(value=7),
        ]

    theirs = tv.Compose([*recipe(tv), tv.PILToTensor(), tv.ConvertImageDtype(torch.float32)])
    assert row_digests(load(folder, theirs)) == row_digests(load(folder, *recipe(T), T.ToTensor()))


def test_steps_without_an_equivalent_get_torchvisions_types_and_warn_once():
    seen = []

    def spy(image):
        seen.append(image.mode if isinstance(image, Image.Image) else (image.dtype, *image.shape))
        return image

    theirs = v1.Compose(
        [
            v1.Resize((8, 9)),
            spy,
            v2.JPEG((50, 50)),
            v1.ToTensor(),
            v1.Lambda(spy),
            v1.Normalize(0.5, 2),
        ]
    )
    pixels = picture(20, 20)
    with pytest.warns(UserWarning, match="no native equivalent") as caught:
        ours = fl.apply(T.ByEpoch({0: theirs, 1: theirs}), pixels)
    assert [str(warning.message).split()[0] for warning in caught] == ["spy", "JPEG", "Lambda"]
    assert seen == ["RGB", (torch.float32, 3, 8, 9)]
    np.testing.assert_allclose(ours, theirs(to_pillow(pixels)), atol=1e-6)


def test_torchvision_goes_on_where_floats_have_left_the_pixels():
    theirs = v1.Compose(
        [
            v1.Grayscale(),
            v1.ToTensor(),
            lambda x: x.repeat(3, 1, 1) ** 2,
            v1.Resize(9),
            v1.Normalize(1, 2),
        ]
    )
    with pytest.warns(UserWarning, match="<lambda>|Resize"):
        ours = fl.apply(theirs, pixels := picture(20, 20))
    np.testing.assert_allclose(ours, theirs(to_pillow(pixels)), atol=1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.Pad(1, fill="red"), "must be a number"),
        (lambda: T.Pad(1, fill={"masks": 1}), "a key of Pad's fill"),
        (lambda: T.Resize(8, []), "empty list"),
        (lambda: T.RandomRotation(-1), "at least 0"),
        (lambda: T.RandomRotation(5, "lanczos"), "'bicubic'"),
        (lambda: T.RandomAffine(0, translate=(2, 0)), "translate"),
        (lambda: T.RandomAffine(0, scale=(0, 1)), "scale"),
        (lambda: T.RandomAffine(0, shear=(1, 2, 3)), "shear"),
        (lambda: T.RandomPerspective(1.5), "distortion_scale"),
        (lambda: T.RandomZoomOut(side_range=(0.5, 2)), "side_range"),
        (lambda: T.RandomSizeCrop(9, 8), "max_size"),
        (lambda: T.RandomShortestSize([]), "one or more"),
        (lambda: T.RandomIoUCrop(0.9, 0.5), "scales"),
        (lambda: T.ColorJitter(hue=0.6), "hue"),
        (lambda: T.ColorJitter(-1), "brightness"),
        (lambda: T.Grayscale(2), "1, 3"),
        (lambda: T.GaussianBlur(4), "odd"),
        (lambda: T.GaussianBlur(3, 0), "sigma"),
        (lambda: T.RandomPosterize(9), "bits"),
        (lambda: T.RandomErasing(value="noise"), "'random'"),
        (lambda: T.Lighting(eigval=(1, 2)), "3 values"),
        (lambda: T.RandAugment(magnitude=31), "from 0 to 30"),
        (lambda: T.RandAugment.from_timm("rand-x3"), "'x3'"),
        (lambda: T.RandAugment.from_timm("rand-m9-mstdinf"), "'rand-m9-mstd101'"),
        (lambda: T.RandAugment.from_timm("augmix-m3"), "'rand'"),
        (lambda: T.AutoAugment("mnist"), "'svhn'"),
        (lambda: T.MixUp(alpha=0), "alpha"),
        (lambda: T.RandomApply([]), "empty"),
        (lambda: T.RandomApply([T.ToTensor]), r"write ToTensor\(...\)"),
        (lambda: T.RandomChoice([SMALL], [1, 2]), "weigh each"),
        (lambda: T.Views([], a=[]), "all named, or none"),
        (lambda: T.ByEpoch({1: []}), "epoch 0"),
    ],
)
def test_impossible_arguments_are_refused_at_once(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
