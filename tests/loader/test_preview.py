import json

import numpy as np
import pytest
from PIL import ImageDraw

import feedline as fl
from feedline import transforms as T
from feedline._preview.sheet import GAP, SIDE, SIDE_WITH_BOXES
from support.images import encode, picture

RESIZE = T.Resize((SIDE, SIDE))
NORMALIZE = T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD)


def tile(sheet, column, side=SIDE):
    return np.asarray(sheet)[GAP:, GAP + column * (side + GAP) :][:side, :side].astype(int)


@pytest.fixture
def written(monkeypatch):
    """Every text that is drawn."""
    texts, draw = [], ImageDraw.ImageDraw.text

    def record(self, place, text, *arguments):
        texts.append(text)
        draw(self, place, text, *arguments)

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", record)
    return texts


@pytest.mark.parametrize(
    ("steps", "options", "tolerance"),
    [
        ([], {}, 0),
        ([NORMALIZE], {"layout": "NHWC"}, 0),
        ([T.ToTensor(), NORMALIZE, T.Normalize(1, 2)], {"ragged": True}, 0),
        ([T.ToDtype("float32"), T.Normalize(128, 64)], {"framework": "torch"}, 0),
        ([], {"dtype": "float32"}, 0),
        ([NORMALIZE], {"framework": "torch", "dtype": "bfloat16"}, 1),
    ],
)
def test_it_shows_the_next_batch_as_pixels(folder, steps, options, tolerance):
    source, common = fl.ImageFolder(folder), {"batch_size": 3, "shuffle": True}
    crop = T.RandomResizedCrop(SIDE)
    loader = fl.Loader(source, [crop, *steps], **common, **options)
    plain = fl.Loader(source, [crop], **common, layout="NHWC")
    for each in (loader, plain):
        each.set_epoch(4)
    sheet, batch = loader.preview(columns=3), plain.peek()
    for column in range(3):
        assert abs(tile(sheet, column) - batch.image[column]).max() <= tolerance
    assert next(iter(loader)).indices.tolist() == batch.indices.tolist()
    assert sheet._repr_png_().startswith(b"\x89PNG")


def test_captions_and_padding(folder, written):
    source = fl.Subset(fl.ImageFolder(folder), [0, 8])
    fl.Loader(source, [RESIZE], batch_size=8, last_batch="fill").preview()
    assert written == ["cat", "000.jpg", "dog", "001.jpg"]


def test_mixed_labels(folder, written):
    source = fl.Subset(fl.ImageFolder(folder), [0, 8])
    loader = fl.Loader(source, [RESIZE, T.MixUp(num_classes=3, label_smoothing=0.1)], batch_size=2)
    loader.preview(1)
    cat, dog, _ = loader.peek().label[0]
    assert set(written[0].split(" + ")) == {f"cat {cat:.0%}", f"dog {dog:.0%}"}


def test_views_stand_side_by_side(folder, written):
    views = T.Views(plain=[], flipped=[T.RandomVerticalFlip(1), NORMALIZE])
    sheet = fl.Loader(fl.ImageFolder(folder), [RESIZE, views], batch_size=1).preview()
    np.testing.assert_array_equal(tile(sheet, 0), tile(sheet, 1)[::-1])
    assert written[1::2] == ["plain: 000.jpg", "flipped: 000.jpg"]


def test_boxes_masks_and_keypoints_are_drawn_where_they_are(tmp_path, written):
    (tmp_path / "a.png").write_bytes(encode(np.zeros((672, 672, 3), np.uint8), "PNG"))
    thing = {"id": 1, "image_id": 1, "category_id": 7, "bbox": [40, 100, 200, 300]}
    thing |= {"segmentation": [[80, 200, 160, 200, 160, 300, 80, 300]], "keypoints": [200, 360, 2]}
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 672, "height": 672}],
        "categories": [{"id": 7, "name": "door", "keypoints": ["knob"]}],
        "annotations": [thing],
    }
    (tmp_path / "a.json").write_text(json.dumps(coco))
    source = fl.Coco(tmp_path, tmp_path / "a.json", masks=True, keypoints=True)
    sheet = fl.Loader(source, [T.RandomHorizontalFlip(1)], batch_size=1).preview()
    marked = tile(sheet, 0, SIDE_WITH_BOXES)[:, ::-1].any(axis=2)
    assert marked[125].nonzero()[0].tolist() == [20, 21, *range(40, 80), 118, 119]
    assert marked[60:, 60].nonzero()[0].tolist() == [*range(40, 90), 138, 139]
    assert marked[180, 100]
    assert written == ["door", "door", "a.png"]


def test_grey_images_with_text():
    pixels = picture(SIDE, SIDE, channels=1)
    loader = fl.Loader([{"image": pixels, "text": "two\nlines"}], [T.Decode("L")], batch_size=1)
    np.testing.assert_array_equal(tile(loader.preview(), 0), pixels.repeat(3, axis=2))


def test_refusals(folder):
    with pytest.raises(ValueError, match="needs images"):
        fl.Loader(fl.TensorDataset(np.ones((4, 2))), batch_size=2).preview()
    for wrong in ({"count": 0}, {"columns": 0}):
        with pytest.raises(ValueError, match="at least 1"):
            fl.Loader(fl.ImageFolder(folder), [RESIZE], batch_size=2).preview(**wrong)
