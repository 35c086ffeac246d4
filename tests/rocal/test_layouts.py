"""Layouts that the native sources refuse as ambiguous are read by rocAL's rules."""

import json

import numpy as np
import pytest

from feedline.compat.rocal import fn
from feedline.compat.rocal.plugin.generic import ROCALClassificationIterator
from support.archives import write_tar
from support.images import encode
from support.records import image_record, write_rec
from support.rocal import pipeline

PNG = encode(np.full((4, 4, 3), 9, np.uint8), "PNG")


def labels_of(count, root, reader, **arguments):
    with pipeline(count) as pipe:
        reader(root, **arguments)
        pipe.set_outputs(fn.decoders.image(file_root=root, max_decoded_width=4))
    batches = ROCALClassificationIterator(pipe.build())
    assert len(batches) == 1
    return next(batches)[1]


@pytest.mark.parametrize("names", [["test", "train"], ["1", "10", "2"]])
def test_every_folder_is_a_class_in_the_order_of_text(tmp_path, names):
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.png").write_bytes(PNG)
    assert labels_of(len(names), tmp_path, fn.readers.file).tolist() == list(range(len(names)))


def test_record_files_of_several_splits(tmp_path):
    for label, name in enumerate(["train", "val"]):
        write_rec(tmp_path / f"{name}.rec", {0: image_record(label, PNG)})
    assert labels_of(2, tmp_path, fn.readers.mxnet).tolist() == [0, 1]


def test_archives_of_several_splits(tmp_path):
    for name in ("train", "val"):
        write_tar(tmp_path / f"{name}-0.tar", [("a.png", PNG), ("a.cls", name.encode())])
    [texts] = labels_of(2, tmp_path, fn.readers.webdataset, ext=[{"png", "cls"}])
    assert [text.tobytes() for text in texts] == [b"train", b"val"]


def test_a_picture_that_lies_in_its_alpha(tmp_path):
    pixels = np.zeros((4, 4, 4), np.uint8)
    pixels[1:3, 1:3, 3] = 255
    (tmp_path / "a.png").write_bytes(encode(pixels, "PNG"))
    assert labels_of(1, tmp_path, fn.readers.file).tolist() == [0]


def test_coco_boxes_are_taken_as_written(tmp_path):
    (tmp_path / "a.png").write_bytes(encode(np.zeros((40, 50, 3), np.uint8), "PNG"))
    turned = {
        "image_id": 1,
        "category_id": 1,
        "bbox": [9, 14, 30, 4],
        "attributes": {"rotation": 90},
    }
    images = [{"id": 1, "file_name": "a.png", "height": 40, "width": 50}]
    document = {"images": images, "annotations": [turned], "categories": [{"id": 1}]}
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pipeline(1) as pipe:
        fn.readers.coco(tmp_path / "a.json")
        pipe.set_outputs(fn.decoders.image(file_root=tmp_path))
    pipe.build().run()
    assert pipe.get_bounding_box_cords()[0].tolist() == [9, 14, 39, 18]
