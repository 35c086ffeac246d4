import dataclasses
import pickle

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.images import picture, row_digests, to_pillow


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.Resize(0), "Resize's size must be from 1"),
        (lambda: T.Resize(2.5), "must be an integer"),
        (lambda: T.Resize((1, 2, 3)), "1 or 2 values"),
        (lambda: T.Resize(None), "needs a size"),
        (lambda: T.Resize(10, max_size=10), "max_size"),
        (lambda: T.Resize((9, 9), max_size=20), "max_size"),
        (lambda: T.Resize(8, "cubic"), "'bicubic'"),
        (lambda: T.CenterCrop("224"), "integer"),
        (lambda: T.RandomCrop(8, -1), "padding"),
        (lambda: T.RandomCrop(8, padding_mode="wrap"), "padding_mode"),
        (lambda: T.RandomResizedCrop(8, scale=(1, 0.5)), "lowest, highest"),
        (lambda: T.RandomResizedCrop(8, ratio=(0, 1)), "ratio"),
        (lambda: T.RandomHorizontalFlip(1.5), "from 0 to 1"),
        (lambda: T.Normalize(0, (1, 0, 1)), "zero"),
        (lambda: T.Normalize(float("nan"), 1), "finite"),
        (lambda: T.ToDtype("int32"), "float16"),
        (lambda: T.Decode("CMYK"), "mode"),
    ],
)
def test_impossible_arguments_are_refused_at_once(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_transforms_are_immutable_values():
    crop = T.RandomResizedCrop([8, 9], scale=[0.5, 1])
    assert pickle.loads(pickle.dumps(crop)) == crop
    assert hash(crop) == hash(T.RandomResizedCrop((8, 9), scale=(0.5, 1.0)))
    with pytest.raises(dataclasses.FrozenInstanceError):
        crop.size = 3


def test_compose_and_decode_change_no_draw():
    crop, flip, pixels = T.RandomResizedCrop(8), T.RandomHorizontalFlip(), picture(50, 50)
    for seed in range(5):
        nested = T.Compose([T.Decode(), T.Compose([crop]), flip])
        np.testing.assert_array_equal(
            fl.apply(nested, pixels, seed), fl.apply([crop, flip], to_pillow(pixels), seed)
        )


def test_a_reused_transform_draws_afresh():
    flip, pixels = T.RandomHorizontalFlip(), np.uint8([[0, 1]])
    assert {fl.apply([flip, flip], pixels, seed)[0, 0, 0] for seed in range(20)} == {0, 1}


def test_planning_resumes_after_a_function_with_the_real_size(folder):
    def load(*steps):
        return fl.Loader(fl.ImageFolder(folder), steps, batch_size=5)

    with_function = load(T.Resize((30, 40)), lambda image: image[5:25, 10:30], T.Resize(11))
    assert row_digests(with_function) == row_digests(
        load(T.Resize((30, 40)), T.CenterCrop(20), T.Resize(11))
    )


@pytest.mark.parametrize(("raised", "seen"), [(KeyError, KeyError), (StopIteration, RuntimeError)])
def test_a_functions_exception_names_the_sample(folder, raised, seen):
    def fail(image):
        raise raised

    with pytest.raises(seen) as caught:
        list(fl.Loader(fl.ImageFolder(folder), [fail], batch_size=2))
    assert "000.jpg" in (caught.value.__cause__ or caught.value).__notes__[0]
