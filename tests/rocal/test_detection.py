import ctypes
import json

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.ops import box_iou

from feedline.compat.rocal import fn, types
from feedline.compat.rocal.plugin.pytorch import ROCALGenericIterator
from support.images import encode
from support.rocal import pipeline, samples

# By image id: height, width, and objects as category, x, y, width and height.
SCENES = {
    11: (40, 80, [(7, 8, 4, 16, 20), (3, 60, 20, 16, 12)]),
    12: (60, 40, [(3, 10, 30, 20, 24)]),
    13: (40, 40, []),
    14: (50, 100, [(7, x, 2, 1, 9) for x in range(93)]),
    15: (70, 30, [(7, 5, 5, 10, 10)]),
}
LIMIT = {"max_decoded_width": 100, "max_decoded_height": 100}


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    """Each object is painted in the red or green plane of a black image."""
    root, images, annotations = tmp_path_factory.mktemp("coco"), [], []
    for id_, (height, width, objects) in SCENES.items():
        pixels = np.zeros((height, width, 3), np.uint8)
        for category, x, y, w, h in objects:
            pixels[y : y + h, x : x + w, int(category == 3)] = 255
            outline = [[x, y, x + w, y, x, y + h]]
            annotations.append(
                {
                    "image_id": id_,
                    "category_id": category,
                    "bbox": [x, y, w, h],
                    "segmentation": outline,
                }
            )
        (root / f"{id_}.png").write_bytes(encode(pixels, "PNG"))
        images.append({"id": id_, "file_name": f"{id_}.png", "height": height, "width": width})
    document = {"images": images, "annotations": annotations, "categories": [{"id": 7}, {"id": 3}]}
    (root / "a.json").write_text(json.dumps(document))
    return root


def detector(coco, graph=fn.nop, batch_size=2, before=None, **reading):
    with pipeline(batch_size) as pipe:
        files, _, _ = fn.readers.coco(annotations_file=coco / "a.json", **reading)
        decoder = fn.decoders.image_slice if before and before() else fn.decoders.image
        images = decoder(files, file_root=coco, annotations_file=coco / "a.json", **LIMIT)
        pipe.set_outputs(graph(images))
    return pipe.build()


def boxes_of(pipe):
    return [flat.reshape(-1, 4) for flat in pipe.get_bounding_box_cords()]


def assert_boxes_are_on_their_paint(pipe, rows, fractions=False):
    images, all_labels = samples(pipe.get_output_tensors()[0]), pipe.get_bounding_box_labels()
    for row in rows:
        image = images[row]
        for box, label in zip(boxes_of(pipe)[row], all_labels[row], strict=True):
            y, x = (image[..., label - 1] > 127).nonzero()
            box = box * np.tile(image.shape[1::-1], 2) if fractions else box
            assert box == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=1e-4)


def test_coco_script_with_its_own_iterator(coco):
    def graph(images):
        images = fn.resize(images, resize_width=160, resize_height=120)
        amounts = {
            "brightness": fn.uniform(range=[0.98, 1]),
            "contrast": fn.uniform(range=[0.1, 2]),
        }
        form = {"crop": (120, 160), "output_dtype": types.FLOAT}
        return fn.crop_mirror_normalize(
            fn.color_twist(images, **amounts), mirror=fn.random.coin_flip(), **form
        )

    pipe, lefts = detector(coco, graph), set()
    for _ in range(8):
        assert pipe.rocal_run() == 0
        [tensor], ids = pipe.get_output_tensors(), np.zeros(pipe._batch_size, "int32")
        out = torch.empty(tensor.dimensions(), dtype=getattr(torch, tensor.dtype()))
        tensor.copy_data(ctypes.c_void_p(out.data_ptr()), pipe._output_memory_type)
        pipe.get_image_id(ids)
        assert ids.tolist() == [11, 12] and np.array_equal(out[1], tensor.at(1))
        assert_boxes_are_on_their_paint(pipe, [0, 1])
        lefts.add(boxes_of(pipe)[0][0, 0])
        pipe.rocal_reset_loaders()
    assert lefts == {16, 112}


def test_f11_f12_the_iterator_gives_any_number_of_boxes(coco):
    batches = ROCALGenericIterator(detector(coco))
    _, boxes, labels = next(batches)
    assert (boxes.dtype, labels.dtype) == (torch.float32, torch.int64)
    assert boxes.tolist() == [[[8, 4, 24, 24], [60, 20, 76, 32]], [[10, 30, 30, 54], [0] * 4]]
    assert labels.tolist() == [[[1], [2]], [[2], [0]]]
    assert batches.img_size.tolist() == [80, 40, 40, 60]
    assert (batches.bb_2d_numpy, batches.labels_list[0]) == ([[10, 30, 30, 54]], [[1], [2]])
    assert next(batches)[1].shape == (2, 93, 4) and batches.loader.get_bounding_box_count() == 94


def test_f12_crops_keep_a_quarter_and_invent_nothing(coco):
    def corner(width):
        window = {"crop": (24, width), "crop_pos_x": 0, "crop_pos_y": 0, "mirror": 0}
        pipe = detector(coco, lambda x: fn.crop_mirror_normalize(x, **window))
        return next(ROCALGenericIterator(pipe))[1].tolist()

    assert corner(12) == [[[8, 4, 12, 24]], [[0] * 4]]
    assert corner(11) == [[], []]


def test_reader_options(coco):
    pipe = detector(coco, ltrb=False, avoid_class_remapping=True)
    pipe.run()
    assert (boxes_of(pipe)[1].tolist(), pipe.get_bounding_box_labels()[0].tolist()) == (
        [[10, 30, 20, 24]],
        [7, 3],
    )
    pipe, ids = detector(coco, aspect_ratio_grouping=True), np.empty((2, 2), np.int32)
    for batch in ids:
        pipe.run()
        pipe.get_image_id(batch)
    assert ids.tolist() == [[11, 14], [12, 15]]


def test_polygons_follow_the_image(coco):
    pipe = detector(
        coco, lambda x: fn.resize_mirror_normalize(x, resize_x=160, resize_y=120), masks=True
    )
    pipe.run()
    counts, sizes = np.empty(pipe.get_bounding_box_count(), np.int32), np.empty(4, np.int32)
    lengths = np.empty(pipe.get_mask_count(counts), np.int32)
    assert pipe.get_mask_coordinates(lengths, counts)[1] == [[[120, 60, 40, 60, 120, 108]]]
    assert lengths.tolist() == [6] * 3 and boxes_of(pipe)[1].tolist() == [[44, 60, 120, 106]]
    pipe.get_roi_img_sizes(sizes)
    assert sizes.tolist() == [160, 120] * 2


@pytest.mark.parametrize("in_decoder", [True, False])
def test_f20_ssd_crops_keep_boxes_on_their_objects(coco, in_decoder):
    options = {"before": fn.random_bbox_crop} if in_decoder else {"graph": fn.ssd_random_crop}
    pipe, shapes = detector(coco, **options), set()
    for _ in range(30):
        shapes.add(samples(pipe.run()[0])[0].shape)
        assert all(len(own) for own in boxes_of(pipe))
        assert_boxes_are_on_their_paint(pipe, [0, 1], fractions=in_decoder)
        pipe.rocal_reset_loaders()
    assert len(shapes) > 10 and (40, 80, 3) in shapes
    assert all(height >= 12 and width >= 24 for height, width, _ in shapes)


@pytest.mark.parametrize(
    "arguments",
    [
        {"crop_shape": [60, 30]},
        {"crop_shape": [30, 60], "shape_layout": "HW"},
        {"scaling": [0.75, 0.75]},
    ],
)
def test_random_bbox_crop_takes_the_size_that_is_asked_for(coco, arguments):
    pipe = detector(coco, before=lambda: fn.random_bbox_crop(allow_no_crop=False, **arguments))
    assert samples(pipe.run()[0])[0].shape == (30, 60, 3)


def test_boxes_follow_warps(coco):
    pipe = detector(coco, lambda x: fn.rotate(x, angle=180))
    pipe.run()
    assert_boxes_are_on_their_paint(pipe, [0, 1])


def random_anchors():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 60, (400, 2))
    return np.hstack([corners, corners + rng.uniform(8, 28, (400, 2))])


@pytest.mark.parametrize("offset", [False, True])
def test_f20_box_encoder(coco, offset):
    anchors = random_anchors()

    def graph(images):
        fn.box_encoder(
            [],
            [],
            anchors=anchors.ravel().tolist(),
            criteria=0.4,
            offset=offset,
            scale=3,
            stds=[0.1, 0.1, 0.2, 0.2],
        )
        return images

    pipe = detector(coco, graph, is_box_encoder=True)
    pipe.run()
    labels, flat = pipe.get_encoded_boxes_and_lables(2, 400)
    copies = np.empty_like(flat), np.empty_like(labels)
    pipe.copy_encoded_boxes_and_lables(*copies)
    assert np.array_equal(copies[0], flat) and np.array_equal(copies[1], labels)

    truth, priors = torch.from_numpy(boxes_of(pipe)[0]).double(), torch.from_numpy(anchors)
    overlaps = box_iou(truth, priors)
    quality, best = overlaps.max(dim=0)
    best[overlaps.argmax(dim=1)], quality[overlaps.argmax(dim=1)] = torch.arange(2), 1
    matched = quality > 0.4
    assert 2 < matched.sum() < 50 and labels[0].tolist() == ((best + 1) * matched).tolist()
    if offset:
        expected = BoxCoder((10, 10, 5, 5)).encode_single(truth[best], priors) * matched[:, None]
    else:
        chosen = torch.where(matched[:, None], truth[best], priors)
        expected = torch.hstack(
            [(chosen[:, :2] + chosen[:, 2:]) / 2, chosen[:, 2:] - chosen[:, :2]]
        )
    np.testing.assert_allclose(flat.reshape(2, 400, 4)[0], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("low_quality", [False, True])
@pytest.mark.parametrize("unit", [1, [80, 40, 80, 40]])
def test_box_iou_matcher_matches_torchvisions(coco, low_quality, unit):
    anchors = random_anchors().clip(max=[60, 38, 80, 40])

    def graph(images):
        levels = {"high_threshold": 0.7, "low_threshold": 0.3}
        fn.box_iou_matcher(anchors=anchors / unit, allow_low_quality_matches=low_quality, **levels)
        return images

    pipe = detector(coco, graph, batch_size=1)
    pipe.run()
    overlaps = box_iou(torch.from_numpy(boxes_of(pipe)[0]).double(), torch.from_numpy(anchors))
    expected = Matcher(0.7, 0.3, low_quality)(overlaps).tolist()
    assert pipe.get_matched_indices().tolist() == expected and {-1, -2} <= set(expected)


def test_f20_display_saves_pictures_with_their_boxes(coco, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    form = {"mirror": 0, "std": [255], "output_dtype": types.FLOAT, "output_layout": types.NCHW}
    next(
        ROCALGenericIterator(
            detector(coco, lambda x: fn.crop_mirror_normalize(x, **form)), display=True
        )
    )
    for path, edge in [
        ("1_train.png", (0, 255, 0)),
        ("OUTPUT_IMAGES_PYTHON/PYTORCH/1_train.png", (255, 0, 0)),
    ]:
        with Image.open(path) as saved:
            assert (saved.getpixel((10, 40)), saved.getpixel((20, 40))) == (edge, (0, 255, 0))
