"""COCO's class maps and keypoints are compared with the pixels that they describe."""

import json

import numpy as np
import pytest

from feedline import DataError
from feedline.compat.rocal import fn, types
from support.images import encode
from support.rocal import pipeline, samples

NAMES = ["nose", "left_eye", "right_eye"]
# Category, and x, y, width and height. The first overlaps the second, and the last is a crowd.
OBJECTS = [(9, (10, 6, 20, 12)), (4, (20, 10, 30, 24)), (4, (56, 0, 4, 40))]
POINTS = [[12, 8, 2, 14, 9, 1, 0, 0, 0], [30, 20, 2, 40, 22, 2, 25, 23, 2], [0] * 9]


def write_coco(root, **stated):
    """One image of 40 x 60, in which each object has 100 times its label."""
    image, annotations = np.zeros((40, 60, 3), np.uint8), []
    for number, (category, (x, y, w, h)) in reversed(list(enumerate(OBJECTS))):
        image[y : y + h, x : x + w] = {4: 100, 9: 200}[category]
        outline = [[x, y, x + w, y, x + w, y + h, x, y + h]]
        if is_crowd := number == 2:
            outline = {"size": [40, 60], "counts": [56 * 40, 4 * 40]}
        own = {"id": 70 + number, "image_id": 5, "category_id": category, "bbox": [x, y, w, h]}
        own |= {"iscrowd": int(is_crowd), "segmentation": outline, "keypoints": POINTS[number]}
        annotations.insert(0, own)
    (root / "a.png").write_bytes(encode(image, "PNG"))
    document = {
        "images": [{"id": 5, "file_name": "a.png", "height": 40, "width": 60} | stated],
        "categories": [{"id": id_, "name": str(id_), "keypoints": NAMES} for id_ in (4, 9)],
        "annotations": annotations,
    }
    (root / "coco.json").write_text(json.dumps(document))
    return root


def with_class_maps(root, graph):
    with pipeline(6) as pipe:
        fn.readers.coco(root / "coco.json", pixelwise_masks=True)
        pipe.set_outputs(graph(fn.decoders.image(file_root=root)))
    return samples(pipe.build().run()[0]), pipe.get_pixelwise_labels()


NEAREST = {"interpolation_type": types.NEAREST_NEIGHBOR_INTERPOLATION}


@pytest.mark.parametrize(
    "graph",
    [
        lambda x: x,
        lambda x: fn.flip(fn.crop(x), horizontal=fn.random.coin_flip(), vertical=1),
        lambda x: fn.resize(fn.pixelate(x, pixelate_percent=0), resize_width=180, **NEAREST),
        # What the crop has removed must not come back into the corners.
        lambda x: fn.rotate(fn.center_crop(x, crop=(20, 30)), angle=90, **NEAREST),
    ],
)
def test_class_maps_lie_on_the_first_output(tmp_path, graph):
    for image, classes in zip(*with_class_maps(write_coco(tmp_path), graph), strict=True):
        assert classes.dtype == np.int32 and classes.any()
        assert np.array_equal(classes, image[..., 0] // 100)


def test_a_class_map_of_another_size_than_its_image_is_a_bad_sample(tmp_path):
    write_coco(tmp_path)
    (tmp_path / "a.png").write_bytes(encode(np.zeros((20, 30, 3), np.uint8), "PNG"))
    with pytest.raises(DataError, match=r"a\.png: .* annotations say \(40, 60\)"):
        with_class_maps(tmp_path, lambda x: x)


def test_polygon_masks_is_the_later_name_of_masks(tmp_path):
    with pipeline(1) as pipe:
        fn.readers.coco(write_coco(tmp_path) / "coco.json", polygon_masks=True)
        pipe.set_outputs(fn.decoders.image(file_root=tmp_path))
    pipe.build().run()
    counts = np.empty(2, np.int32)
    assert pipe.get_mask_count(counts) == 2
    [[[first], _]] = pipe.get_mask_coordinates(np.empty(2, np.int32), counts)
    assert first == [10, 6, 30, 6, 30, 18, 10, 18]
    with pytest.raises(RuntimeError, match="pixelwise_masks=True"):
        pipe.get_pixelwise_labels()


def people(root, graph=lambda x: x, size=(288, 384)):
    with pipeline(2) as pipe:
        pipe.rocalCreateCOCOReaderKeyPoints(write_coco(root) / "coco.json", True, 3.0, *size)
        pipe.set_outputs(graph(fn.decoders.image(file_root=root)))
    assert pipe.build().get_remaining_images() == 2
    pipe.run()
    return pipe.rocalGetJointsDataPtr()


def test_each_person_is_a_sample_with_hrnets_centre_and_scale(tmp_path):
    joints = people(tmp_path)
    assert joints.annotation_id_batch.tolist() == [70, 71]
    assert (joints.image_id_batch.tolist(), joints.image_path_batch) == ([5, 5], ["a.png"] * 2)
    assert joints.center_batch.tolist() == [[19.5, 11.5], [34.5, 21.5]]
    assert np.allclose(joints.scale_batch, np.outer([19, 29], [1, 384 / 288]) / 200 * 1.25)
    assert np.array_equal(joints.joints_batch, np.reshape(POINTS[:2], (2, 3, 3))[..., :2])
    assert joints.joints_visibility_batch[0].tolist() == [[1, 1], [1, 1], [0, 0]]
    assert (joints.score_batch.tolist(), joints.rotation_batch.tolist()) == ([1, 1], [0, 0])


def test_keypoints_follow_the_geometry_and_change_sides_in_a_mirror(tmp_path):
    def graph(x):
        return fn.crop_mirror_normalize(x, crop=(24, 40), crop_pos_x=1, crop_pos_y=1, mirror=1)

    joints = people(tmp_path, graph, size=(0, 0))
    assert joints.score_batch.tolist() == [0, 1] and not joints.joints_visibility_batch[0].any()
    assert joints.joints_batch[1].tolist() == [[30, 4], [35, 7], [20, 6]]
    assert np.allclose(joints.scale_batch[1], np.array([29, 17]) / 200 * 1.25)
