"""The format in which boxes arrive, and the way back to the original picture."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.ops import box_convert
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T
from support.scenes import OUTSIDE, samples_of, scene, scenes

GEOMETRY = [T.RandomHorizontalFlip(), T.Letterbox((48, 80)), T.SanitizeBoundingBoxes()]
KEEPING_ALL = [
    T.Letterbox((150, 200)),
    T.Resize((170, 140)),
    T.RandomHorizontalFlip(),
    T.RandomVerticalFlip(),
    T.RandomZoomOut(side_range=(1, 1.4)),
    T.RandomRotation((90, 90), expand=True),
    T.RandomApply([T.Pad((1, 2, 3, 4)), lambda image: image]),
    T.RandomPerspective(0.2),
]


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("format_", ["xyxy", "xywh", "CXCYWH"])
@pytest.mark.parametrize("place", [0, 3])
def test_boxes_arrive_as_torchvision_converts_them(format_, relative, place):
    steps = [*GEOMETRY[:place], T.ConvertBoundingBoxFormat(format_, relative), *GEOMETRY[place:]]
    found, plain = (samples_of(fl.Loader(scenes(8), s, batch_size=4)) for s in (steps, GEOMETRY))
    for row, other in zip(found, plain, strict=True):
        wanted = box_convert(torch.from_numpy(other["boxes"]), "xyxy", format_.lower()).numpy()
        np.testing.assert_allclose(row["boxes"], wanted / ([80, 48] * 2 if relative else 1), 1e-5)


def test_torchvisions_steps_for_boxes_have_equivalents():
    own = [T.ConvertBoundingBoxFormat("cxcywh"), T.ClampBoundingBoxes(), *GEOMETRY]
    theirs = [v2.ConvertBoundingBoxFormat("CXCYWH"), v2.ClampBoundingBoxes(), *GEOMETRY]
    found, wanted = (fl.Loader(scenes(4), s, batch_size=4).peek().boxes for s in (theirs, own))
    np.testing.assert_array_equal(*(np.concatenate(list(each)) for each in (found, wanted)))


def test_clamping():
    source = fl.Typed(
        [(np.zeros((9, 7, 3), "u1"), [[-2, 1, 30, 40]])], a=fl.Image(0), b=fl.Boxes(1)
    )
    batch = fl.Loader(source, T.ClampBoundingBoxes(), batch_size=1).peek()
    assert batch.b[0].tolist() == [[0, 1, 7, 9]]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(KEEPING_ALL), max_size=3), st.integers(0, 4), st.integers(0, 99))
def test_annotations_map_back_to_where_they_were(steps, place, seed):
    recipe = [T.Resize(150), *steps]
    recipe.insert(place, T.TrackGeometry())
    batch = fl.Loader(scenes(4), recipe, batch_size=4, ragged=True, seed=seed).peek()
    boxes = T.boxes_to_original(batch.boxes, batch)
    points = T.points_to_original(batch.keypoints, batch)
    masks = T.masks_to_original(batch.classes, batch)
    for row, original in enumerate(map(scene, range(4))):
        np.testing.assert_allclose(points[row], original["keypoints"], atol=1e-3)
        if KEEPING_ALL[-1] not in steps:  # an upright box around a slanted one is larger
            np.testing.assert_allclose(boxes[row], original["boxes"], atol=1e-3)
        assert (masks[row] == original["classes"]).mean() > 0.95


def test_tracking_changes_no_draw_and_takes_tensors_and_views():
    views = T.Views([T.RandomCrop(30), T.Resize(60)], T.On("image", T.Resize((10, 20))))
    options = {"batch_size": 4, "framework": "torch", "ragged": True}
    batch = fl.Loader(scenes(4), [views, T.TrackGeometry()], **options).peek()
    plain = fl.Loader(scenes(4), views, **options).peek()
    assert all(map(torch.equal, batch.image[0], plain.image[0]))
    for row, mask in enumerate(T.masks_to_original(batch.classes[0], batch, 0, fill=OUTSIDE)):
        assert (mask != OUTSIDE).sum() == 900
        assert (mask == scene(row)["classes"])[mask != OUTSIDE].all()
    whole = torch.tensor([[[-1.0, 0, 20, 10]]] * 4, requires_grad=True).bfloat16()
    for box, (height, width) in zip(
        T.boxes_to_original(whole, batch, view=1), batch.original_size.tolist(), strict=True
    ):
        np.testing.assert_allclose(box, [[0, 0, width, height]], atol=1e-4)
    with pytest.raises(ValueError, match="view= must be given"):
        T.boxes_to_original(whole, batch)
    with pytest.raises(ValueError, match=r"add T\.TrackGeometry"):
        T.boxes_to_original(whole, plain)


@pytest.mark.filterwarnings("ignore:.*no native equivalent")
@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([T.TrackGeometry(), lambda image, target: (image, target)], "cannot follow"),
        ([T.TrackGeometry(), T.On("image", lambda image: image[1:])], "cannot follow"),
        ([T.TrackGeometry(), v2.ElasticTransform()], "cannot follow"),
        ([T.ConvertBoundingBoxFormat("xywh"), T.Map(boxes=list)], "put it before"),
        ([T.ConvertBoundingBoxFormat("xywh"), T.On("boxes", np.abs)], "put it before"),
        (T.RandomApply([T.ConvertBoundingBoxFormat("xywh")]), "format of boxes"),
    ],
)
def test_what_would_be_wrong_is_refused(steps, message):
    source = scenes(2, without=["depth"])
    with pytest.raises(ValueError, match=message):
        fl.Loader(source, steps, batch_size=2, ragged=True).peek()
