import json
import pickle

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as tools

import feedline as fl
from feedline import transforms as T
from feedline._runtime import index_cache
from support.images import encode, picture
from support.records import MXNET, image_record, write_rec

POLYGONS = [[2.3, 3, 20, 4.6, 11, 17.2], [25, 1, 29, 1, 29, 9, 25, 9]]
BLOB = np.asfortranarray(picture(20, 30)[..., 0] > 128, np.uint8)


def document():
    rle = tools.encode(BLOB)
    objects = [
        (7, 90, {"segmentation": POLYGONS, "keypoints": [5, 6, 2, 8, 7, 1, 0, 0, 0]}),
        (3, 1, {"segmentation": {"size": [20, 30], "counts": [45, 10, 545]}, "iscrowd": 1}),
        (7, 1, {"segmentation": rle | {"counts": rle["counts"].decode()}}),
    ]
    return {
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "height": 20, "width": 30} for n in (7, 5, 3)
        ],
        "annotations": [
            {
                "id": 100 + n,
                "image_id": image,
                "category_id": label,
                "bbox": [n, 2, 10.5, 8],
                **rest,
            }
            for n, (image, label, rest) in enumerate(objects)
        ],
        "categories": [
            {"id": 90, "name": "cat", "keypoints": ["nose", "left_eye", "right_eye"]},
            {"id": 1, "name": "owl"},
        ],
    }


@pytest.fixture
def coco(tmp_path):
    for number in (7, 5, 3):
        (tmp_path / f"{number}.jpg").write_bytes(encode(picture(20, 30, number)))

    def make(edit=None, **options):
        content = document()
        if edit:
            edit(content)
        (tmp_path / "coco.json").write_text(json.dumps(content))
        return fl.Coco(tmp_path, tmp_path / "coco.json", **options)

    return make


def whole(source, *steps, **options):
    return fl.Loader(source, steps, batch_size=99, **options).peek()


def lists(field):
    return [member.tolist() for member in field]


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_objects_come_with_their_images(coco, framework):
    batch = whole(pickle.loads(pickle.dumps(coco())), T.Resize((40, 15)), framework=framework)
    _, boxes, labels = batch
    assert lists(boxes) == [[[0, 4, 5.25, 20], [1, 4, 6.25, 20]], [], [[0.5, 4, 5.75, 20]]]
    assert (boxes.dtype, tuple(boxes[1].shape)) == (np.float32, (0, 4))
    assert lists(labels) == [[90, 1], [], [1]]
    assert lists(batch.iscrowd) == [[False, False], [], [True]]
    assert lists(batch.annotation_ids) == [[100, 102], [], [101]]
    assert batch.image_id.tolist() == [7, 5, 3]
    assert not any(name.startswith("_") for name in batch.fields)


def test_options_choose_objects_and_number_labels(coco):
    assert lists(coco(crowds=False).labels) == [[90, 1], [], []]
    assert whole(coco(empty=False)).image_id.tolist() == [7, 3]
    assert (lists(coco(remap=True).labels), coco().categories) == (
        [[1, 0], [], [0]],
        {1: "owl", 90: "cat"},
    )
    source = coco(remap=1)
    assert (source.categories, source.category_ids) == ({1: "owl", 2: "cat"}, {1: 1, 2: 90})
    assert [part.tolist() for part in source[2][1:]] == [[[1, 2, 11.5, 10]], [1]]


def test_ids_may_be_written_as_floats(coco):
    def edit(content):
        content["images"][0]["id"], content["annotations"][1]["image_id"] = 7.0, 3.0

    batch = whole(coco(edit))
    assert (batch.image_id.tolist(), lists(batch.labels)) == ([7, 5, 3], [[90, 1], [], [1]])


def test_a_file_without_annotations_and_with_text_ids(coco):
    def edit(content):
        del content["annotations"]
        content["images"][0]["id"] = "a7"

    steps = [T.RandomIoUCrop(), T.RandomRotation(9), T.SanitizeBoundingBoxes()]
    batch = whole(coco(edit, masks=True, keypoints=True), *steps)
    assert batch.image_id == ["a7", "5", "3"]
    assert (batch.masks[0].shape, batch.keypoints[0].shape) == ((0, 20, 30), (0, 3, 3))


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
def test_masks_equal_those_of_pycocotools_also_from_the_cache(coco, tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    coco(masks=True)
    monkeypatch.delattr("feedline._sources.annotated.coco_index.read_annotations")
    masks = whole(fl.Coco(tmp_path, tmp_path / "coco.json", masks=True)).masks
    drawn = tools.decode(tools.frPyObjects(POLYGONS, 20, 30)).max(axis=2)
    np.testing.assert_array_equal(masks[0], [drawn, BLOB])
    assert np.argwhere(masks[2][0]).tolist() == [[row, 2] for row in range(5, 15)]


def test_a_flip_swaps_keypoints_and_a_crop_hides_them(coco):
    source = coco(keypoints=True)
    flipped = whole(source, T.RandomHorizontalFlip(1)).keypoints[0][0]
    assert flipped.tolist() == [[25, 6, 2], [0, 0, 0], [22, 7, 1]]
    cropped = whole(source, T.CenterCrop(18)).keypoints[0][0]
    assert cropped.tolist() == [[0, 0, 0], [2, 6, 1], [0, 0, 0]]


def test_an_image_turned_by_exif_is_an_error_with_its_remedy(coco, tmp_path):
    (tmp_path / "5.jpg").write_bytes(encode(picture(20, 30), orientation=6))
    with pytest.raises(
        fl.DataError, match=r"5\.jpg: the image is 20 wide.*T\.Decode\(exif=False\)"
    ):
        whole(coco())
    assert whole(coco(), T.Decode(exif=False)).image.shape == (3, 3, 20, 30)


def test_segmentation_comes_from_a_second_folder(coco, tmp_path, tmp_path_factory):
    folder, classes = tmp_path_factory.mktemp("classes"), picture(20, 30)[..., 0] // 13
    with_palette = Image.fromarray(classes)
    with_palette.putpalette(range(255, 0, -1))
    with_palette.save(folder / "7.png")
    Image.fromarray(classes.astype(np.uint16)).save(folder / "5.png")
    with pytest.raises(
        fl.DataError, match=r"3\.jpg: its field 'segmentation' .*3\.png.*cannot be read"
    ):
        whole(coco(segmentation=folder))
    Image.fromarray(picture(20, 30)).save(folder / "3.png")
    with pytest.raises(fl.DataError, match="holds colours"):
        whole(coco(segmentation=folder))
    Image.fromarray(classes[1:]).save(folder / "3.png")
    with pytest.raises(fl.DataError, match=r"3.png. is 30 wide and 19 high"):
        whole(coco(segmentation=folder))
    Image.fromarray(classes).convert("RGB").save(folder / "3.png")
    for source in (coco(segmentation=folder), fl.Coco(tmp_path, segmentation=folder)):
        batch = whole(source, T.RandomHorizontalFlip(1))
        np.testing.assert_array_equal(batch.segmentation, [classes[:, ::-1]] * 3)


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("annotations", {"bbox": [1, 2, 3]}, r'coco\.json.*id 100: "bbox" must be 4 numbers'),
        ("annotations", {"bbox": [1, 2, 3, float("nan")]}, "must be 4 numbers"),
        ("annotations", {"image_id": 99}, '"image_id" must be the id of one of'),
        ("annotations", {"category_id": "cat"}, "must be a number"),
        ("annotations", {"category_id": 4}, "lacks the id 4"),
        ("annotations", {"keypoints": [1, 2, 3]}, "must be 9 numbers"),
        ("annotations", {"segmentation": [[1, 2, 3]]}, r"7\.jpg.*neither polygons nor RLE"),
        ("annotations", {"segmentation": [[0, 0, 1e9, 0, 0, 9]]}, "far outside"),
        ("annotations", {"segmentation": {"size": [20, 30], "counts": "~~"}}, "RLE"),
        ("annotations", {"segmentation": {"size": [20, 30], "counts": [9]}}, "does not cover"),
        ("images", {"id": 5}, "unlike every other"),
        ("images", {"file_name": None}, "file_name"),
        ("images", {"height": 10**9}, "true"),
    ],
)
def test_faulty_annotations_are_named(coco, section, change, message):
    def edit(content):
        content[section][0].update(change)

    with pytest.raises(fl.DataError, match=message):
        whole(coco(edit, masks=True, keypoints=True, remap=True))


@pytest.mark.parametrize(
    ("text", "message"), [('{\n"images": [', "line 2"), ("[]", "COCO's format")]
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "coco.json").write_text(text)
    with pytest.raises(fl.DataError, match=message):
        fl.Coco(tmp_path, tmp_path / "coco.json")


def test_detection_records_that_mxnet_wrote():
    source = fl.RecordIO(MXNET / "det.rec")
    batch = whole(source, T.Resize((100, 200)))
    for row, line in enumerate((MXNET / "det.lst").read_text().splitlines()):
        objects = np.float32(line.split("\t")[3:-1]).reshape(-1, 5)
        objects = objects[(objects[:, 3:] > objects[:, 1:3]).all(axis=1)]
        assert batch.labels[row].tolist() == objects[:, 0].tolist()
        np.testing.assert_allclose(
            batch.boxes[row], objects[:, 1:] * [200, 100, 200, 100], atol=1e-3
        )
        image, boxes, _ = source[row]
        np.testing.assert_allclose(boxes, objects[:, 1:] * (image.shape[1::-1] * 2), atol=1e-3)
    assert whole(fl.RecordIO(MXNET / "det_wide.rec"), T.Resize((9, 9))).extras[0].shape[1] == 1


def test_other_labels_are_not_taken_for_detection(tmp_path):
    labels = [[2, 5, 1, 0, 0, 1, 1], [2, 5, 1, 0, 0, 1]]
    records = {key: image_record(label, encode(picture(8, 8))) for key, label in enumerate(labels)}
    path = write_rec(tmp_path / "two.rec", records)
    assert lists(whole(fl.RecordIO(path)).label) == labels
    with pytest.raises(fl.DataError, match="record 1: its label is not"):
        fl.RecordIO(path, detection=True)


def test_classes_are_indexed_by_label(coco):
    source = coco()
    assert source.classes == ["", "owl", *[""] * 88, "cat"] == fl.Subset(source, [0]).classes
    assert coco(remap=True).classes == ["owl", "cat"]

    def with_category(number):
        return coco(lambda content: content["categories"].append({"id": number, "name": "ant"}))

    assert with_category(2**40).classes == []
    assert fl.Concat([source, with_category(2)]).classes[1:3] == ["owl", "ant"]
    with pytest.raises(ValueError, match="label 1 means 'cat'"):
        fl.Concat([source, coco(remap=True)])


def test_a_file_is_found_however_its_accent_is_encoded(tmp_path):
    (file := tmp_path / "\xe9.jpg").write_bytes(encode(picture(20, 30)))
    listed = document()
    listed["images"][0]["file_name"] = "e\u0301.jpg"
    (tmp_path / "all.json").write_text(json.dumps(listed))
    source = fl.Coco(tmp_path, tmp_path / "all.json")
    assert source.keys[0] == str(file) and source[0][0].shape == (20, 30, 3)
