"""COCO files as annotation tools and converters write them."""

import json

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._sources.annotated import coco_categories
from support.images import encode, picture

FLIP = T.RandomHorizontalFlip(1)


@pytest.fixture
def coco(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(picture(32, 48)))

    def make(*objects, categories=None, points=(), name="all.json", size=(32, 48), **options):
        plain = {"image_id": 1, "category_id": 9, "bbox": [4, 4, 10, 10]}
        listed = (categories or {9: "tram"}).items()
        document = {
            "images": [{"id": 1, "file_name": "a.jpg", "height": size[0], "width": size[1]}],
            "annotations": [plain | entry for entry in objects or [{}]],
            "categories": [{"id": id_, "name": text, "keypoints": points} for id_, text in listed],
        }
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
        return fl.Coco(tmp_path, path, **options)

    return make


def first(source, *steps, **options):
    return fl.Loader(source, steps, batch_size=1, **options).peek()


def pasted(error, start):
    """The keyword argument with which a message ends."""
    return eval(f"dict({start}{error.cause.partition(start)[2]})", {"fl": fl})


POLE = {"bbox": [9, 14, 30, 4]}
UPRIGHT_POLE = [22, 1, 26, 31]


@pytest.mark.parametrize(
    ("entry", "options", "box"),
    [
        (POLE | {"attributes": {"rotation": 90.0}, "segmentation": []}, {}, UPRIGHT_POLE),
        (POLE | {"attributes": {"rotation": -270}}, {}, UPRIGHT_POLE),
        (POLE | {"attributes": {"rotation": 30}}, {}, [10.01, 6.768, 37.99, 25.232]),
        (POLE | {"attributes": {"rotation": 180}, "angle": 0}, {}, [9, 14, 39, 18]),
        (POLE | {"attributes": {"rotation": "left"}}, {}, [9, 14, 39, 18]),
        (POLE | {"angle": np.pi / 2}, {"rotation": "radians"}, UPRIGHT_POLE),
        (POLE | {"rotation": 90}, {"rotation": "degrees"}, UPRIGHT_POLE),
        (POLE | {"attributes": {"rotation": 90}}, {"rotation": "ignore"}, [9, 14, 39, 18]),
        (
            POLE | {"attributes": {"rotation": 5}, "segmentation": [[9, 14, 39, 16, 20, 18]]},
            {},
            [9, 14, 39, 18],
        ),
        ({"bbox": [30, 20, -10, -8]}, {}, [20, 12, 30, 20]),
        ({"bbox": [30, 20, 10, -8]}, {}, [30, 12, 40, 20]),
        ({"bbox": [-1, -1, -1, -1]}, {}, [0, 0, 0, 0]),
        ({"bbox": [20, 10, 40, 30]}, {}, [20, 10, 60, 40]),
    ],
)
def test_a_box_lies_on_its_object(coco, entry, options, box):
    np.testing.assert_allclose(first(coco(entry, **options)).boxes[0], [box], atol=1e-3)


def test_an_angle_of_unknown_unit_is_refused(coco):
    with pytest.raises(fl.DataError, match=r'"angle" 1\.5.*rotation="degrees"'):
        coco({"angle": 1.5})


def test_boxes_that_look_like_another_format_are_refused(coco):
    corners = [{"bbox": [20 + n, 10, 40, 30]} for n in range(3)]
    with pytest.raises(fl.DataError, match='box_format="xyxy"'):
        coco(*corners)
    assert coco(*corners, box_format="xyxy")[0][1][0].tolist() == [20, 10, 40, 30]
    assert coco(*corners, box_format="xywh")[0][1][0].tolist() == [20, 10, 60, 40]
    assert len(coco(*corners, {"bbox": [20, 10, 5, 5]})[0][1]) == 4
    with pytest.raises(fl.DataError, match="fractions"):
        coco({"bbox": [0.1, 0.2, 0.5, 0.5]})


SQUARE = [[4, 4], [14, 4], [14, 14], [4, 14]]
FLAT = np.ravel(SQUARE).tolist()


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
@pytest.mark.parametrize("outline", [[FLAT], FLAT, SQUARE, [SQUARE]])
def test_an_outline_may_be_numbers_or_points(coco, outline):
    expected = np.zeros((1, 32, 48))
    expected[0, 4:14, 4:14] = 1
    masks = first(coco({"segmentation": outline}, masks=True)).masks
    np.testing.assert_array_equal(masks[0], expected)


@pytest.mark.parametrize(
    ("outline", "message"),
    [
        ([[[*point, 1] for point in SQUARE]], "x and y"),
        ([[number / 48 for number in FLAT]], "fractions"),
        ([], "masks=False"),
    ],
)
def test_outlines_that_would_give_wrong_masks_are_refused(coco, outline, message):
    with pytest.raises(fl.DataError, match=message):
        first(coco({"segmentation": outline}, masks=True))


VEHICLES = {2: "bus", 5: "cart", 9: "tram"}


@pytest.mark.parametrize(("remap", "label"), [(True, 2), (1, 3), (False, 9)])
def test_classes_number_a_file_like_another(coco, remap, label):
    train = coco(categories=VEHICLES, remap=remap)
    other = coco(
        {"category_id": 1}, categories={1: "tram", 2: "boat"}, remap=remap, classes=train.classes
    )
    assert other.labels[0].tolist() == train.labels[0].tolist() == [label]
    assert (other.classes, other.category_ids) == (train.classes, {label: 1})


def test_classes_are_counted_from_remap_and_must_name_every_object(coco):
    assert coco(remap=1, classes=["bus", "tram"]).categories == {1: "bus", 2: "tram"}
    assert coco(remap=True, classes={"tram": 1, "bus": 0}).labels[0].tolist() == [1]
    with pytest.raises(fl.DataError, match=r"'tram' \(id 9\)"):
        coco(remap=True, classes=["bus"])


def test_namesakes_keep_their_labels(coco):
    options = {"categories": {0: "tram", 9: "tram"}, "remap": True}
    assert coco(classes=coco(**options).classes, **options).labels[0].tolist() == [1]
    with pytest.raises(fl.DataError, match="name once"):
        coco(classes=["tram", "tram"])


@pytest.mark.parametrize(
    ("training", "held_out"),
    [("instances_train2017.json", "instances_val2017.json"), ("train/a.json", "valid/a.json")],
)
@pytest.mark.parametrize(
    ("remap", "categories"),
    [(True, {2: "bus", 9: "tram"}), (1, {**VEHICLES, 1: "boat"}), (False, {9: "cart", 5: "tram"})],
)
def test_a_split_that_would_be_numbered_differently_is_refused(
    coco, monkeypatch, training, held_out, remap, categories
):
    monkeypatch.setattr(coco_categories, "_BLOCK", 170)
    train = coco(categories=VEHICLES, remap=remap, name=training)
    with pytest.raises(fl.DataError, match=f"would be label .*{training}") as caught:
        coco(categories=categories, remap=remap, name=held_out)
    line = pasted(caught.value, "classes=")
    val = coco(categories=categories, remap=remap, name=held_out, **line)
    assert val.labels[0].tolist() == [train.classes.index(categories[9])]


def test_splits_that_agree_or_share_no_class_open(coco):
    coco(categories=VEHICLES, name="train.json")
    assert coco(name="val.json").labels[0].tolist() == [9]
    assert coco(categories=VEHICLES, name="val.json", remap=True).labels[0].tolist() == [2]
    assert coco(categories={9: "boat"}, name="test.json", remap=True).classes == ["boat"]


def test_two_categories_cannot_share_an_id(coco):
    with pytest.raises(fl.DataError, match="unlike that of 'tram'"):
        coco(categories={9: "tram", "9": "bus"})


def order_after(coco, names, *steps, **options):
    """Each point's y is its position."""
    points = [value for at in range(len(names)) for value in (5, at, 2)]
    source = coco({"keypoints": points}, points=names, keypoints=True, **options)
    batch = first(source, *steps, on_error="skip")
    assert not any(name.startswith("_") for name in batch.fields)
    return batch.keypoints[0][0, :, 1].tolist()


@pytest.mark.parametrize(
    "pair",
    [
        ("leftear", "rightear"),
        ("EARLEFT", "EARRIGHT"),
        ("Left Ear", "right_ear"),
        ("lsho", "rsho"),
        ("LEar", "REar"),
        ("earL2", "earR2"),
        ("LF_paw", "RF_paw"),
        ("RL", "RR"),
        ("linkes_Ohr", "rechtes_Ohr"),
        ("oreille gauche", "oreille droite"),
        ("左耳", "右耳"),
    ],
    ids="-".join,
)
def test_a_flip_swaps_sides_in_any_spelling(coco, pair):
    assert order_after(coco, ["nose", *pair, "tail1", "tail2"], FLIP) == [0, 2, 1, 3, 4]


@pytest.mark.parametrize(
    "names", [["head", "tail"], ["tail_base", "tail_tip"], ["front_wheel", "rear_wheel"]]
)
def test_keypoints_without_sides_stay(coco, names):
    assert order_after(coco, names, FLIP) == [0, 1]


@pytest.mark.parametrize(
    "names",
    [
        ["1", "2"],
        ["wing_tip1", "wing_tip2", "left_eye", "right_eye"],
        ["left_eye", "rigth_eye"],
        ["vasen_korva", "oikea_korva"],
    ],
    ids="-".join,
)
def test_unclear_sides_stop_only_a_flip(coco, names):
    def untouched(image, target):
        return image, target

    rest = list(range(2, len(names)))
    assert order_after(coco, names, T.Resize((32, 20))) == [0, 1, *rest]
    with pytest.raises(fl.DataError, match=f"{names[0]}.*flip_pairs="):
        order_after(coco, names, untouched, FLIP)
    assert order_after(coco, names, FLIP, flip_pairs=[(names[0], 1)]) == [1, 0, *rest]
    assert order_after(coco, names, FLIP, flip_pairs=[]) == [0, 1, *rest]


@pytest.mark.parametrize("pairs", [[("a", "x")], [(0, 3)], ["ab"], [(0, 1), (1, 2)], [0, 1]])
def test_wrong_flip_pairs(coco, pairs):
    with pytest.raises((TypeError, ValueError), match="flip_pairs"):
        order_after(coco, ["a", "b", "c"], flip_pairs=pairs)


@pytest.mark.parametrize(
    ("orientation", "stored", "stated"),
    [(3, (32, 48), (32, 48)), (6, (32, 32), (32, 32)), (8, (32, 48), (0, 0))],
)
def test_a_tag_that_the_stated_size_cannot_confirm_is_refused(
    coco, tmp_path, orientation, stored, stated
):
    (tmp_path / "a.jpg").write_bytes(encode(picture(*stored), orientation=orientation))
    with pytest.raises(fl.DataError, match=r"a\.jpg.*exif=False.*exif=True"):
        first(coco(size=stated))


def test_a_tag_that_the_stated_size_confirms_is_applied(coco, tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(picture(48, 32), orientation=6))
    assert first(coco()).image.shape == (1, 3, 32, 48)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_users_boxes_are_not_left_behind_by_a_tag(format):
    data = encode(picture(60, 100), format, orientation=6)

    def shape(boxes, *steps):
        sample = {"image": data, "boxes": np.float32(boxes).reshape(-1, 4)}
        return first([sample], *steps).image.shape[2:]

    for box in ([70, 0, 90, 20], [0, 0, 20, 20]):
        with pytest.raises(fl.DataError, match="EXIF orientation"):
            shape(box)
        with pytest.raises(fl.DataError, match="EXIF orientation"):
            shape(box, T.Decode("L"))
        assert shape(box, T.Decode(exif=False)) == (60, 100)
    assert shape([0, 0, 20, 20], T.Decode(exif=True)) == (100, 60)
    assert shape([0, 70, 20, 90]) == shape([]) == (100, 60)
