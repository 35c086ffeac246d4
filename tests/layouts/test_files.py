import io
import json
import zipfile

import numpy as np
import pytest

import feedline as fl
from support.archives import image_files, labelled, write_parquet, write_tar
from support.layouts import JPEG, make, refusal, skipped, values, voc, write

MASK = np.arange(96).reshape(8, 12) % 5
PAIRS = {"image": fl.Image("images/{id}.jpg"), "mask": fl.Mask("masks/{id}_mask.png")}


def test_partners_by_name(tmp_path):
    make(tmp_path, "images/10.jpg", "images/02.jpg", "images/x.jpg", "images/.hidden.jpg")
    write(tmp_path, {"masks/02_mask.png": MASK, "masks/10_mask.png": MASK + 1})
    source = fl.Files(tmp_path, **PAIRS, id=fl.Text())
    assert source.column("id").tolist() == ["02", "10", "x"]
    assert (source[1][1].tolist(), source[1][2]) == ((MASK + 1).tolist(), "10")
    ((name, _, cause),) = skipped(source)
    assert (name, "masks/x_mask.png" in cause) == ("x.jpg", True)
    refusal(fl.Files, tmp_path, "no file fits 'm/", image=PAIRS["image"], m=fl.Mask("m/{id}.png"))


def test_one_folder_for_both(tmp_path):
    write(tmp_path, {"a.png": MASK, "a_mask.png": MASK, "b.png": MASK, "b_mask.png": MASK})
    source = fl.Files(tmp_path, image=fl.Image("{id}.png"), mask=fl.Mask("{id}_mask.png"))
    assert source.column("id").tolist() == ["a", "b"]


def test_labels_in_names_and_values_in_files(tmp_path):
    make(tmp_path, "x/dog.1.jpg", "x/y/cat.2.jpeg")
    for number, kind in ((1, "owl"), (2, "hen")):
        notes = json.dumps({"boxes": [[0, 0, number, 4]]})
        write(tmp_path, {f"{number}.txt": f"\ufeff{kind}\r\n", f"{number}.json": notes})
    source = fl.Files(
        tmp_path,
        image=fl.Image("**/{label}.{n}.j*g"),
        label=fl.Label(),
        n=fl.Value(),
        text=fl.Text("{n}.txt"),
        bird=fl.Label("{n}.txt"),
        boxes=fl.Boxes(("{n}.json", "boxes")),
    )
    assert (source.classes, source.labels.tolist()) == (["cat", "dog"], [1, 0])
    assert [values(source, name) for name in ("n", "text", "bird", "boxes")] == [
        *([1, 2], ["owl", "hen"], [1, 0]),
        [[[0, 0, 1, 4]], [[0, 0, 2, 4]]],
    ]
    write(tmp_path, {"2.json": "{\n["})
    assert skipped(source)[0][:2] == ("2.json", 2)


def zipped(path, contents, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_an_archive_is_a_folder(tmp_path, method):
    images = image_files(3)
    names = ["pets/cat/1.jpg", "pets\\dog\\2.jpg", "pets/élan/3.jpg"]
    contents = dict(zip(names, images, strict=True)) | {"__MACOSX/pets/._a": "", "pets/": ""}
    path = zipped(tmp_path / "a.zip", contents, method)
    for source in (fl.open(path), fl.ImageFolder(path / "pets"), fl.open(f"zip://pets::{path}")):
        assert source.classes == ["cat", "dog", "élan"]
        for (image, _), data in zip(source, images, strict=True):
            assert np.array_equal(image, fl.decode(data))
        assert source.sizes.tolist() == [[24, 32]] * 3
    assert list(tmp_path.iterdir()) == [path]


def test_every_layout_in_an_archive(tmp_path):
    np.save(array := io.BytesIO(), np.eye(2))
    contents = {
        "yolo/data.yaml": "train: ../train/images\nnames: [a, b]",
        "yolo/train/images/a.jpg": JPEG,
        "yolo/train/labels/a.txt": "1 .5 .5 .5 .5",
        "voc/a.jpg": JPEG,
        "voc/a.xml": voc(("cat", 3, 2, 9, 6)),
        "ids.csv": "id,label\nvoc/a,4\n",
        "numbers.csv": "1,2\n3,4\n",
        "a.npy": array.getvalue(),
        "a.parquet": write_parquet(tmp_path / "p", image_files(3)).read_bytes(),
        "a.tar": write_tar(tmp_path / "t", labelled(image_files(3))).read_bytes(),
    }
    path = zipped(tmp_path / "all.zip", contents)
    for name in ("yolo", "voc"):
        assert values(fl.open(path / name), "boxes") == [[[3, 2, 9, 6]]]
    assert values(fl.open(path / "ids.csv"), "label") == [4]
    assert values(fl.open(path / "numbers.csv"), "data") == [[1, 2], [3, 4]]
    assert len(fl.open(path / "a.npy")) == 2
    for name in ("a.parquet", "a.tar"):
        assert values(fl.open(path / name), "label") == [0, 1, 2]


def test_damage_in_an_archive(tmp_path):
    contents = {"a/1.jpg": JPEG, "a/2.jpg": JPEG + b"end", "../outside.jpg": JPEG}
    path = zipped(tmp_path / "a.zip", contents, zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"end", b"END"))
    source = fl.open(path)
    ((name, _, cause),) = skipped(source)
    assert (len(source), name, "CRC" in cause) == (2, "2.jpg", True)
    path.write_bytes(path.read_bytes()[:-100])
    refusal(fl.open, path, "damaged or cut short")


def test_a_table_beside_an_archive_of_its_images(tmp_path):
    zipped(tmp_path / "train.zip", {"train/a.jpg": JPEG, "train/b.jpg": JPEG})
    zipped(tmp_path / "train.csv.zip", {"train.csv": "id,kind\na,owl\nb,cat\n"})
    image = fl.Image("train.zip/train/{id}.jpg")
    source = fl.Table(tmp_path / "train.csv.zip", image=image, label=fl.Label("kind"))
    write(tmp_path, {"train.csv": "id,kind\na,owl\nb,cat\n"})
    assert values(source, "label") == values(fl.open(tmp_path / "train.csv"), "label") == [1, 0]


def test_any_extension_of_a_picture(tmp_path):
    write(make(tmp_path, "a.jpg", "b.PNG"), {"a.json": "{}"})
    assert fl.Files(tmp_path, image=fl.Image("{id}.*")).column("id").tolist() == ["a", "b"]


def test_run_lengths_in_files(tmp_path):
    write(make(tmp_path, "a.jpg"), {"a.txt": "1 2\n4 1\n"})
    image, options = fl.Image("{id}.jpg"), {"origin": "{id}.txt", "order": "rows"}
    source = fl.Files(tmp_path, image=image, mask=fl.RunLengths(**options))
    assert source[0][1][0, :5].tolist() == [1, 1, 0, 1, 0]
    source = fl.Files(tmp_path, image=image, masks=fl.RunLengths(**options, per_object=True))
    assert np.sum(values(source, "masks")[0], axis=(1, 2)).tolist() == [2, 1]
