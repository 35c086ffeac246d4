"""Which folders open as they are, and which are refused with a line that works."""

import json

import fsspec
import pytest

import feedline as fl
from feedline._sources.image_folder import unchecked_folder
from support.layouts import JPEG, make, pasted, refusal

COCO = json.dumps(
    {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 12, "height": 8}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 3, "bbox": [1, 1, 2, 2]}],
        "categories": [{"id": 3, "name": "nut"}],
    }
)


def classes(root, *names):
    return make(root, *(f"{name}/1.jpg" for name in names))


def write(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    "names",
    [
        ["0000045", "0000099", "0000100"],
        ["0", "1", "2", "4"],
        ["1", "10", "2", "unknown"],
        ["bus", "train"],
        ["bullet_train", "test_tube"],
        ["train_interior", "train_station", "valley"],
        ["invalid", "valid"],
        ["contest", "strain"],
        ["mask", "no_mask"],
    ],
)
def test_plain_classes_open(tmp_path, names):
    source = fl.ImageFolder(classes(tmp_path, *names))
    assert (source.classes, source.labels.tolist()) == (names, list(range(len(names))))


def test_imagenets_folders_open(tmp_path):
    synsets = ["n01440764", "n01443537", "n01484850"]
    for name in synsets:
        make(tmp_path, f"train/{name}/{name}_18.JPEG", f"val/{name}/ILSVRC2012_val_{name[3:]}.JPEG")
    write(tmp_path, {"train/LOC_synset_mapping.txt": "n01440764 tench", "val/valprep.sh": "mv"})
    for split in ("train", "val"):
        source = fl.open(tmp_path / split)
        assert (source.classes, source.labels.tolist()) == (synsets, [0, 1, 2])


@pytest.mark.parametrize("below", ["", "/cat"])
@pytest.mark.parametrize(
    "splits",
    [
        ("train", "val"),
        ("train2017", "Test"),
        ("seg_train", "seg_test"),
        ("training_set", "test_set"),
        ("TrainData", "ValidationData"),
        ("trainset", "testset"),
        ("trainA", "testA"),
        ("Final Training Images", "holdout"),
        ("cars-trainval", "cars-test"),
    ],
)
def test_a_root_of_splits_is_refused(tmp_path, splits, below):
    classes(tmp_path, *(split + below for split in splits))
    source = pasted(refusal(fl.open, tmp_path, "the splits"), "fl.open")
    assert source.keys[0].startswith(str(tmp_path / splits[0]))
    cause = refusal(fl.ImageFolder, tmp_path, "are splits, not classes")
    assert pasted(cause, "fl.ImageFolder").root == tmp_path / splits[0]
    assert fl.ImageFolder(tmp_path, **pasted(cause, "classes=")).classes == sorted(splits)
    refusal(fl.ImageFolder, tmp_path, "are splits", classes="text")
    assert unchecked_folder(tmp_path).classes == sorted(splits)


def test_a_split_is_also_known_by_its_class_folders(tmp_path):
    classes(tmp_path, "train/cat", "train/dog", "unseen/cat", "unseen/dog")
    refusal(fl.ImageFolder, tmp_path, "train and unseen are splits")


def test_splits_inside_the_classes_are_refused(tmp_path):
    classes(tmp_path, "cat/train", "cat/test", "dog/train", "dog/test")
    source = pasted(refusal(fl.ImageFolder, tmp_path, "would be mixed"), "fl.ImageList")
    assert source.keys == [f"{tmp_path}/{name}/train/1.jpg" for name in source.classes]


def test_a_root_that_is_too_high_is_refused(tmp_path):
    cause = refusal(fl.ImageFolder, classes(tmp_path, "pets/cat", "pets/dog"), "the only class")
    assert pasted(cause, "fl.ImageFolder").classes == ["cat", "dog"]


def test_images_and_masks_are_no_classes(tmp_path):
    cause = refusal(fl.ImageFolder, make(tmp_path, "images/1.jpg", "masks/1.png"), "their masks")
    assert len(pasted(cause, "fl.Files")) == 1


def test_a_folder_with_files_but_no_image_is_refused(tmp_path):
    write(classes(tmp_path, "cat", "dog"), {"annotations/deep/1.xml": "<annotation/>"})
    cause = refusal(fl.ImageFolder, tmp_path, "'annotations' holds no image")
    assert fl.ImageFolder(tmp_path, **pasted(cause, "classes=")).labels.tolist() == [0, 1]
    assert unchecked_folder(tmp_path).labels.tolist() == [1, 2]


def test_many_images_beside_the_folders_are_refused(tmp_path):
    make(tmp_path, "a.jpg", "b.jpg", "thumbnails/a.jpg", "thumbnails/b.jpg")
    cause = refusal(fl.ImageFolder, tmp_path, "2 images such as a.jpg lie outside")
    assert pasted(cause, "fl.open").keys == [f"{tmp_path}/a.jpg", f"{tmp_path}/b.jpg"]
    assert fl.ImageFolder(tmp_path, **pasted(cause, "classes=")).classes == ["thumbnails"]


@pytest.mark.parametrize("names", [["1", "2", "10"], ["-2", "-1", "0"], ["0.5", "2", "10.5"]])
def test_numbers_that_sort_in_two_ways_need_a_choice(tmp_path, names):
    refusal(fl.ImageFolder, classes(tmp_path, *names), 'classes="numeric" or classes="text"')
    for order, expected in (("numeric", names), ("text", sorted(names))):
        source = fl.ImageFolder(tmp_path, classes=order)
        assert source.classes == expected
        assert [key.split("/")[-2] for key in source.keys] == [expected[n] for n in source.labels]
    refusal(fl.ImageFolder, classes(tmp_path, "x"), "'x' is not a number", classes="numeric")


@pytest.mark.parametrize(
    ("train", "val"),
    [
        ("train", "val"),
        ("Training", "PublicTest"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "valid/images"),
    ],
)
def test_a_split_that_lacks_a_class_is_refused(tmp_path, train, val):
    classes(tmp_path / train, *"abcd")
    cause = refusal(fl.open, classes(tmp_path / val, *"acd"), "lacks the class 'b'")
    assert fl.open(tmp_path / val, **pasted(cause, "classes=")).labels.tolist() == [0, 2, 3]


def test_an_order_does_not_settle_a_missing_class(tmp_path):
    classes(tmp_path / "train", "1", "2", "10")
    val = classes(tmp_path / "val", "1", "10")
    cause = refusal(fl.ImageFolder, val, "lacks the class '2'", classes="numeric")
    assert fl.ImageFolder(val, **pasted(cause, "classes=")).labels.tolist() == [0, 2]
    assert fl.ImageFolder(val, classes="text").labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "own"), [("val", "ab"), ("val", "xy"), ("test", "bx"), ("few", "bd"), ("val2", "bd")]
)
def test_splits_that_keep_their_numbers_or_have_other_classes_open(tmp_path, name, own):
    write(classes(tmp_path / "train", *"abcd"), {"Objects/1.xml": "<annotation/>"})
    classes(tmp_path / "train2", *"bd")
    if name == "val":
        (tmp_path / "train2").rename(tmp_path / "other")
    assert fl.ImageFolder(classes(tmp_path / name, *own)).classes == list(own)


def test_remote_folders_follow_the_same_rules(tmp_path):
    root = f"memory://{tmp_path.name}"
    for name in ("train/a", "train/b", "train/c", "train/@eaDir", "val/a", "val/c"):
        fsspec.filesystem("memory").pipe(f"{root}/{name}/1.jpg", JPEG)
    refusal(fl.ImageFolder, root, "are splits")
    cause = refusal(fl.ImageFolder, f"{root}/val", "lacks the class 'b'")
    assert fl.ImageFolder(f"{root}/val", **pasted(cause, "classes=")).labels.tolist() == [0, 2]


def test_a_flat_test_folder_opens_beside_a_training_folder(tmp_path):
    make(tmp_path, "train/cat/1.jpg", "train/dog/2.jpg", "test/1.jpg", "test/2.jpg")
    write(tmp_path, {"sample_submission.csv": "id,label\n1,0\n", "labels.csv": "1.jpg,cat\n"})
    assert fl.open(tmp_path / "test").labels.tolist() == [0, 0]


@pytest.mark.parametrize(
    "texts",
    [
        {"README.txt": "a.jpg 1", "LICENSE": "MIT", "notes.txt": "Taken in May\n1 2 3\n"},
        {"a.txt": "a red kite over a field", "b.txt": "Sunset"},
        {"a.json": '{"url": "https://a.example/a.jpg", "width": 12, "caption": "a kite"}'},
        {"captions.csv": "file_name,text\na.jpg,a kite\n"},
        {"sizes.csv": "file,width,height,url\na.jpg,12,8,https://a.example/\n"},
        {"files.txt": "a.jpg\nb.jpg\n", "sums.txt": f"{'0f' * 16}  a.jpg\n"},
        {"classes.txt": "cat\ndog\n", "../other.csv": "a.jpg,1\n", "../val.csv": "a.jpg,1\n"},
    ],
)
def test_files_that_hold_no_labels_are_passed_over(tmp_path, texts):
    write(root := make(tmp_path / "train", "a.jpg", "b.jpg"), texts)
    assert fl.open(root).labels.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", "<annotation><object/></annotation>"),
        ("a.txt", "3 0.5 0.5 0.1 0.1\n"),
        ("a.cls", "cat"),
        ("a.json", '{"shapes": [{"label": "cat"}]}'),
        ("labels/b.txt", "3 0.5 0.5 0.1 0.1\n"),
        ("data.csv", "id,breed\na,pug\nb,boxer\n"),
        ("data.json", '{"a.jpg": 3}'),
        ("metadata.jsonl", '{"file_name": "a.jpg", "label": 3}\n'),
        ("ground_truth.txt", "3\n4\n"),
        ("imagelabels.mat", "MATLAB 5.0"),
        ("../train.csv", "id,breed\na,pug\n"),
    ],
)
def test_unused_annotations_are_named(tmp_path, name, text):
    write(root := make(tmp_path / "train", "a.jpg", "b.jpg"), {name: text})
    cause = refusal(fl.ImageFolder, root, name.removeprefix("../"))
    assert fl.open(root, **pasted(cause, "classes=")).labels.tolist() == [0, 0]
    assert len(unchecked_folder(root)) == 2


@pytest.mark.parametrize(
    ("images", "root", "name", "text"),
    [
        ("valid", "valid", "valid/_annotations.coco.json", COCO),
        ("val2017", "val2017", "annotations/instances_val2017.json", COCO),
        ("val", "val", "val/_classes.csv", "filename,class\na.jpg,3\n"),
        ("val/images", "val", "val/val_annotations.txt", "a.jpg\t3\n"),
        ("train", "train", "train_labels.csv", "train/a.jpg,3\n"),
    ],
)
def test_the_line_for_a_file_of_labels_reads_it(tmp_path, images, root, name, text):
    write(make(tmp_path, f"{images}/a.jpg"), {name: text})
    source = pasted(refusal(fl.ImageFolder, tmp_path / root, name), "fl.")
    assert source[0][-1] == 3


def test_yolos_labels_beside_the_images_are_named(tmp_path):
    for images, labels in (("a/images/val", "a/labels/val"), ("b/val/images", "b/val/labels")):
        write(make(tmp_path, f"{images}/x.jpg"), {f"{labels}/x.txt": "3 0.5 0.5 0.1 0.1"})
        refusal(fl.ImageFolder, tmp_path / images, f"{labels}/x.txt")
