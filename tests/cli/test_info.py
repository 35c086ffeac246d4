import json
import shlex

import numpy as np
import pytest

from support.images import reference, write_folder
from support.records import MXNET
from support.servers import Gateway


def test_a_folder(feedline, folder):
    shapes = np.array([reference(path).shape for path in folder.glob("*/*")])
    result = feedline("info", folder, "--json").json
    assert (result["format"], result["samples"]) == ("ImageFolder", 23)
    assert [tuple(entry.values()) for entry in result["classes"]] == [
        (0, "cat", 8),
        (1, "dog", 8),
        (2, "owl", 7),
    ]
    for axis, side in enumerate(("height", "width")):
        assert list(result["images"][side].values()) == np.sort(shapes[:, axis])[::11].tolist()
    assert result["images"]["baseline_jpeg"] == 14
    assert "3 classes, with 7 to 8 in each" in feedline("info", folder).out


def test_limit_says_how_many_were_measured(feedline, folder):
    assert "(from 5 images)" in feedline("info", folder, "--limit", 5).out


def test_many_classes_show_the_largest_and_the_smallest(feedline, tmp_path):
    root = write_folder(tmp_path / "many", 16, [f"kind{n}" for n in range(15)])
    (root / "vacant").mkdir()
    out = feedline("info", root).out
    assert out.index("kind0") < out.index("and 4 more") < out.index("vacant")


def hints(result):
    assert result.code == 3
    return [shlex.split(hint) for hint in result.err.split("line, write ")[1].split(" or ")]


def test_a_folder_of_splits_is_refused_with_a_path_that_works(feedline, tmp_path):
    root = write_folder(tmp_path / "my data", 4, ["train/a", "train/b", "val/a", "val/b"])
    (one,) = hints(feedline("info", root))
    assert 'split="train")' in feedline("info", *one, "--json").json["python"]


def test_the_classes_of_another_split_can_be_given(feedline, tmp_path):
    root = write_folder(tmp_path / "all", 5, ["train/1", "train/2", "train/10", "val/1", "val/10"])
    assert hints(feedline("info", root / "train")) == [
        ["-o", "classes=numeric"],
        ["-o", "classes=text"],
    ]
    (options,) = hints(feedline("info", root / "val"))
    result = feedline("info", root / "val", *options, "--json").json
    assert [entry["count"] for entry in result["classes"]] == [1, 0, 1]
    exec(result["python"], names := {})
    assert names["source"].labels.tolist() == [0, 2]


def test_an_option_runs_no_code(feedline, folder):
    result = feedline("info", folder, "-o", "classes=fl.open(lambda: 1).classes")
    assert (result.code, "plain values" in result.err) == (2, True)


def test_damage_is_a_warning(feedline, damaged):
    result = feedline("info", damaged)
    assert result.code == 0
    assert result.err.startswith("warning: left out 1 damaged sample")


@pytest.mark.parametrize(
    ("path", "options", "kind", "samples"),
    [
        (MXNET / "images", [], "ImageFolder", 10),
        (MXNET / "images" / "ash" / "*.jpg", [], "ImageList", 4),
        (MXNET / "jpeg.rec", [], "RecordIO", 10),
        (MXNET / "det.rec", [], "RecordIO", 7),
        (MXNET / "data.csv", ["-o", "label=-1"], "CSV", 10),
        (MXNET / "data.libsvm", [], "LibSVM", 13),
        (MXNET / "tiny-images-idx3-ubyte", [], "MNIST", None),
        ("rows.npy", [], "TensorDataset", 6),
    ],
)
def test_the_python_lines_run(feedline, path, options, kind, samples):
    np.save("rows.npy", np.ones((6, 2)))
    result = feedline("info", path, *options, "--json").json
    assert result["format"] == kind
    names = {}
    exec(result["python"], names)
    assert len(names["source"]) == result["samples"] == (samples or result["samples"])
    assert result["python"] in feedline("info", path, *options).out


def test_coco(feedline, folder, tmp_path):
    annotations = {
        "images": [{"id": 1, "file_name": "cat/000.jpg", "width": 90, "height": 40}],
        "categories": [{"id": 7, "name": "ear"}, {"id": 9, "name": "paw"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 9, "bbox": [60, 5, 50, 10]}],
    }
    (tmp_path / "a.json").write_text(json.dumps(annotations))
    assert "-o images=..." in feedline("info", "a.json").err
    arguments = "a.json", "-o", f"images={folder}"
    result = feedline("info", *arguments, "--json").json
    assert [tuple(entry.values()) for entry in result["classes"]] == [(7, "ear", 0), (9, "paw", 1)]
    exec(result["python"], {})
    assert "its box (60, 5, 110, 15) leaves the image" in feedline("check", *arguments).out
    assert feedline("preview", *arguments).code == 0


def test_a_signature_is_not_printed(feedline, tmp_path):
    (tmp_path / "rows.csv").write_text("1,2\n3,4\n")
    with Gateway(root=tmp_path).running() as web:
        result = feedline("info", f"{web.url}/rows.csv?X-Amz-Signature=hush")
    assert f'fl.open("{web.url}/rows.csv")' in result.out
    assert "hush" not in result.out + result.err
