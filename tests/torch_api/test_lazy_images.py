import copy
import io
import pickle
import random
import warnings
import zlib

import numpy as np
import PIL.Image
import pytest
import timm.data
import torch
import torchvision
from PIL import ImageDraw, ImageEnhance, ImageOps
from torchvision import transforms as v1
from torchvision.transforms import v2

from feedline import _native
from feedline.torch import Image, transforms
from support.images import encode, picture
from support.torch_api import MEAN, STD, assert_same, evaluation


def drawn_on(image):
    ImageDraw.Draw(image).line((0, 0, 30, 30), "red")
    return image


def pasted(image):
    crop, canvas = image.crop((5, 5, 30, 30)), PIL.Image.new("RGB", (40, 40))
    image.paste("blue", (0, 0, 20, 20))
    canvas.paste(crop)
    return canvas, image


def saved(image):
    image.save(out := io.BytesIO(), "PNG")
    return out.getvalue()


def shrunk(image):
    image.thumbnail((20, 20))
    return image


USES = [
    *(np.asarray, drawn_on, pasted, saved, shrunk, copy.copy, copy.deepcopy),
    ImageOps.exif_transpose,
    lambda image: pickle.loads(pickle.dumps(image)),
    lambda image: (image.size, image.mode, image.format, image.info, dict(image.getexif())),
    lambda image: (image == image.copy(), image.rotate(0) == image, image != 3),
    lambda image: (image.getpixel((3, 4)), image.histogram(), image.split()),
    lambda image: ImageEnhance.Color(image).enhance(0.3),
    lambda image: np.asarray(image.convert("L")),
    lambda image: np.asarray(image.crop((-3, 2, 200, 9.6))),
    lambda image: np.asarray(image.resize((9, 7), box=(1, 1, 30, 30), reducing_gap=2)),
    lambda image: np.asarray(image.transpose(PIL.Image.Transpose.ROTATE_90)),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("which", [0, 1], ids=["converted", "opened"])
@pytest.mark.parametrize("format_", ["JPEG", "PNG", "BMP"])
def test_any_use_gives_pillows_result(tmp_path, use, which, format_):
    (path := tmp_path / "photo").write_bytes(encode(picture(70, 90), format_, orientation=6))

    def images(module):
        with module.open(path) as opened:
            return opened.convert("RGB"), opened

    assert_same(use(images(Image)[which]), use(images(PIL.Image)[which]))


def test_chains_of_crops_resizes_and_flips(root):
    draw = random.Random(0)
    for path in sorted(root.glob("*/*.[jp]*")) * 12:
        images = [module.open(path).convert("RGB") for module in (Image, PIL.Image)]
        for _ in range(draw.randrange(5)):
            (left, right), (top, bottom) = (
                sorted(draw.sample(range(side + 1), 2)) for side in images[0].size
            )
            name, *arguments = draw.choice(
                [
                    ("crop", (left, top, right, bottom)),
                    ("resize", (draw.randint(1, 99), draw.randint(1, 99)), draw.randrange(6)),
                    ("transpose", draw.randrange(2)),
                ]
            )
            images = [getattr(image, name)(*arguments) for image in images]
        np.testing.assert_array_equal(*images)


def recipes(t, new):
    floats = [new.ToImage(), new.ToDtype(torch.float32, scale=True), new.Normalize(MEAN, STD)]
    jitter = (0.4, 0.4, 0.4, 0.1)
    return [
        t.Compose([t.RandomResizedCrop(20), t.RandomHorizontalFlip(), t.ToTensor()]),
        t.Compose([t.RandomResizedCrop((9, 30), (0.9, 2), (2, 3), 3), t.RandomVerticalFlip(0.3)]),
        t.Compose([t.Resize(30), t.ColorJitter(*jitter), t.ToTensor(), t.Normalize(MEAN, STD)]),
        t.Compose([t.RandomCrop(30, 4), t.RandAugment(), t.ToTensor(), t.RandomErasing(1)]),
        t.Compose(
            [t.Compose([t.CenterCrop(99)]), t.PILToTensor(), t.ConvertImageDtype(torch.half)]
        ),
        t.Compose([t.ToTensor(), t.Normalize(0.1, 2), t.Lambda(torch.abs), t.ToPILImage()]),
        t.Compose([t.Resize(9), lambda image: type(image).__name__]),
        t.Compose([t.FiveCrop(9), lambda crops: np.stack(crops)]),
        t.Compose([torchvision.models.ResNet18_Weights.DEFAULT.transforms(crop_size=9)]),
        t.Compose([timm.data.create_transform(20, is_training=True, auto_augment="rand-m9")]),
        new.Compose([new.RandomResizedCrop(20), new.ColorJitter(*jitter), *floats]),
        new.Compose([new.RandomResizedCrop(9, ratio=(0.1, 0.2), interpolation="nearest-exact")]),
        new.Compose([new.RandomVerticalFlip(), *floats, new.ToPureTensor()]),
        new.Compose([new.ToImage(), new.Resize(20), *floats[1:]]),
        new.Compose([new.ToImage(), new.ToDtype(torch.float32), v1.Normalize(100, 50)]),
    ]


@pytest.mark.parametrize("number", range(len(recipes(v1, v2))))
def test_transforms_give_torchvisions_results_from_the_same_random_numbers(root, number):
    def results(module, recipe):
        torch.manual_seed(1), random.seed(1), np.random.seed(1)  # noqa: NPY002
        made = [recipe(module.open(path).convert("RGB")) for path in sorted(root.glob("*/*.jpg"))]
        return [
            each.convert("L") if isinstance(each, PIL.Image.Image) else each for each in made
        ], torch.rand(1)

    ours = results(Image, recipes(transforms, transforms.v2)[number])
    assert_same(ours, results(PIL.Image, recipes(v1, v2)[number]))


def test_reseeding_keeps_a_mask_on_its_image(jpeg):
    recipe = transforms.Compose([transforms.RandomResizedCrop(20), transforms.PILToTensor()])
    made = []
    for module in (Image, PIL.Image):
        torch.manual_seed(3)
        made.append(recipe(module.open(jpeg).convert("RGB")))
    assert_same(*made)


@pytest.mark.parametrize("converts", [True, False])
def test_the_usual_recipe_is_native(jpeg, monkeypatch, converts):
    steps = [
        v1.RandomResizedCrop(20),
        v1.RandomHorizontalFlip(1),
        v1.ColorJitter(0.4),
        v1.ToTensor(),
    ]
    monkeypatch.delattr(PIL.ImageFile.ImageFile, "load")
    monkeypatch.delattr(_native, "render_pixels")
    monkeypatch.delattr(PIL.Image, "fromarray")
    image = Image.open(jpeg)
    assert transforms.Compose(steps)(image.convert("RGB") if converts else image).shape == (
        3,
        20,
        20,
    )


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {"format": "JPEG", "progressive": True})]
    + [(mode, {"format": "PNG"}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
)
def test_progressive_jpeg_and_png_are_native(mode, options, monkeypatch):
    PIL.Image.fromarray(picture(50, 60, channels=3 + ("A" in mode))).convert(mode).save(
        file := io.BytesIO(), **options
    )
    theirs = evaluation()(PIL.Image.open(file).convert("RGB"))
    monkeypatch.delattr(PIL.ImageFile.ImageFile, "load")
    monkeypatch.delattr(PIL.Image, "fromarray")
    assert_same(evaluation(transforms)(Image.open(file).convert("RGB")), theirs)


def test_a_pngs_late_text_and_transparent_colour_are_as_in_pillow():
    plain, text = encode(picture(9, 9), "PNG"), b"tEXtTitle\0late"
    chunk = (len(text) - 4).to_bytes(4) + text + zlib.crc32(text).to_bytes(4)
    PIL.Image.fromarray(picture(9, 9)).convert("P").save(
        keyed := io.BytesIO(), "PNG", transparency=1
    )
    for data in (plain[:-12] + chunk + plain[-12:], keyed.getvalue()):
        ours, theirs = (m.open(io.BytesIO(data)).convert("RGB") for m in (Image, PIL.Image))
        assert ours.info == theirs.info != {}


@pytest.mark.parametrize("format_", ["PNG", "BMP", "WEBP", "TIFF", "GIF"])
@pytest.mark.parametrize("kept", [20, -900])
def test_an_error_in_any_format_names_the_file(tmp_path, format_, kept):
    (path := tmp_path / "cut.image").write_bytes(encode(picture(120, 120), format_)[:kept])

    def failure(module):
        with path.open("rb") as file, warnings.catch_warnings(), pytest.raises(Exception) as caught:
            warnings.simplefilter("ignore")
            module.open(file).convert("RGB")
        return caught

    assert failure(Image).type is failure(PIL.Image).type
    assert failure(Image).match("cut.image")


def test_a_hook_on_a_step_is_called(jpeg):
    (normalize := v1.Normalize(0, 1)).register_forward_hook(lambda *_: "hooked")
    assert (
        transforms.Compose([v1.ToTensor(), normalize])(Image.open(jpeg).convert("RGB")) == "hooked"
    )


@pytest.mark.parametrize("lost", [1, 2, 3, 500, 2000])
def test_a_cut_file_fails_where_pillow_fails(tmp_path, monkeypatch, lost):
    (path := tmp_path / "cut.jpg").write_bytes(encode(picture(120, 120))[:-lost])

    def outcome(module):
        with module.open(path) as image:
            try:
                return np.asarray(image.convert("RGB"))
            except OSError as error:
                assert module is PIL.Image or "cut.jpg" in str(error)
                return type(error)

    assert_same(outcome(Image), outcome(PIL.Image))
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_same(outcome(Image), outcome(PIL.Image))


def test_a_draft_and_a_closed_image(jpeg):
    def drafted(module):
        (image := module.open(jpeg)).draft("RGB", (20, 20))
        return image.convert("RGB")

    assert_same(drafted(Image), drafted(PIL.Image))
    (image := Image.open(jpeg).convert("RGB")).close()
    with pytest.raises(ValueError, match="closed"):
        image.resize((3, 3))


def test_the_modules_stand_for_the_originals(jpeg, monkeypatch):
    assert (Image.new, Image.Image, transforms.Resize) == (
        PIL.Image.new,
        PIL.Image.Image,
        v1.Resize,
    )
    assert transforms.functional is v1.functional
    assert isinstance(transforms.v2.Compose([v2.RGB()]), v2.Compose)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(PIL.Image.DecompressionBombError), jpeg.open("rb") as file:
        Image.open(file)
