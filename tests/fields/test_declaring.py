"""fl.Typed, kinds in containers, inference, and what is refused."""

import io
import pickle
import re
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture

IMAGE, FLIP = picture(16, 24), T.RandomHorizontalFlip(1)
MASK = IMAGE[..., 0] // 64
PNG = encode(IMAGE, "PNG")


def png(array):
    Image.fromarray(array).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def first(source, *steps, **options):
    return fl.Loader(source, steps, batch_size=64, **options).peek()


def tar(path, members):
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            (info := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def test_fields_unpack_in_the_order_written():
    sample = {"a": {"b": [MASK]}, "picture": PNG, "words": b"caf\xc3\xa9", "kind": "dog", "x": 1}
    source = fl.Typed(
        [sample] * 2,
        mask=fl.Mask(("a", "b", 0)),
        words=fl.Text(),
        image=fl.Image("picture"),
        kind=fl.Label(classes=["cat", "dog"]),
    )
    source = pickle.loads(pickle.dumps(source))
    assert list(source.schema) == ["mask", "words", "image", "kind"]
    assert (source.classes, source.labels.tolist()) == (["cat", "dog"], [1, 1])
    mask, words, image, kind = first(source, FLIP, layout="NHWC")
    np.testing.assert_array_equal(mask[1], MASK[:, ::-1])
    np.testing.assert_array_equal(image[1], IMAGE[:, ::-1])
    assert (words, kind.tolist()) == (["café"] * 2, [1, 1])
    np.testing.assert_array_equal(source[0][0], MASK)
    assert source.sizes.tolist() == [[16, 24]] * 2


def test_several_labels_and_ragged_values():
    samples = [("b; a", [1, 2]), (["c"], [3]), ([], []), ([0, 2], [4])]
    source = fl.Typed(samples, tags=fl.Label(0, list("abc"), multi=True), ids=fl.Value(1, True))
    tags, ids = first(source)
    assert tags.dtype == np.float32 and tags.tolist() == [[1, 1, 0], [0, 0, 1], [0] * 3, [1, 0, 1]]
    assert [row.tolist() for row in ids] == [[1, 2], [3], [], [4]]


def test_every_source_has_a_schema(folder):
    kinds = {name: type(kind) for name, kind in fl.ImageFolder(folder).schema.items()}
    assert kinds == {"image": fl.Image, "label": fl.Label}
    assert list(fl.Subset(fl.TensorDataset(np.ones(3), np.ones(3)), [0]).schema) == [
        "data",
        "label",
    ]


def test_a_path_template_finds_partners_and_names_a_missing_one(tmp_path):
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    for stem in ("007", "008"):
        (tmp_path / "images" / f"{stem}.png").write_bytes(PNG)
    (tmp_path / "masks" / "007_mask.png").write_bytes(png(MASK))
    templates = f"{tmp_path}/images/{{id}}.png", f"{tmp_path}/masks/{{id}}_mask.png"
    rows = [{"id": "007"}, {"id": "008"}]
    of_rows = fl.Typed(rows, image=fl.Image(templates[0]), mask=fl.Mask(templates[1]))
    beside = fl.Mask(f"{tmp_path}/masks/{{stem}}_mask.png")
    of_folder = fl.Typed(fl.ImageFolder(tmp_path / "images"), image=fl.Image(), mask=beside)
    for source in (of_rows, of_folder):
        with pytest.raises(fl.DataError, match=r"008\.png: its field 'mask' .*008_mask\.png"):
            first(source)
        batch = first(source, FLIP, on_error="skip")
        assert batch.pad == 1
        np.testing.assert_array_equal(batch.mask[0], MASK[:, ::-1])


def test_containers_take_kinds(tmp_path):
    members = {"0.png": PNG, "0.seg.png": png(MASK), "0.cls": b"dog", "README.md": b"hello"}
    members["0.json"] = b'{"objects": [{"bbox": [0, 0, 4, 5], "id": 9}]}'
    fields = {"photo": fl.Image("png"), "mask": fl.Mask("seg.png"), "kind": fl.Label("cls")}
    fields["boxes"] = fl.Boxes(("json", "objects", "bbox"), "xywh")
    shards = fl.WebDataset(tar(tmp_path / "a.tar", members), fields=fields)
    columns = {"png": [{"bytes": PNG, "path": None}], "seg.png": [png(MASK)], "cls": ["dog"]}
    columns["json"] = [{"objects": {"bbox": [[0, 0, 4, 5]]}}]
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    for source in (shards, fl.Parquet(tmp_path / "a.parquet", fields=fields)):
        assert (len(source), source.classes) == (1, ["dog"])
        photo, mask, kind, boxes = first(source, FLIP, layout="NHWC")
        np.testing.assert_array_equal(photo[0], IMAGE[:, ::-1])
        np.testing.assert_array_equal(mask[0], MASK[:, ::-1])
        assert (kind.tolist(), boxes[0].tolist()) == ([0], [[20, 0, 24, 5]])


def test_a_containers_undeclared_mask_is_refused_under_geometry(tmp_path):
    path = tar(tmp_path / "a.tar", {"0.png": PNG, "0.seg.png": png(MASK)})
    source = fl.WebDataset(path, fields={"image": "png", "mask": "seg.png"})
    assert first(source, T.ColorJitter(0.1)).mask == [png(MASK)]
    np.testing.assert_array_equal(first(pasted(source, FLIP), FLIP).mask[0], MASK[:, ::-1])


def pasted(source, *steps):
    """What the line in the refusal makes."""
    with pytest.raises(fl.DataError) as refusal:
        fl.Loader(source, steps, batch_size=1)
    return eval(re.search(r"fl\.Typed\(.*", str(refusal.value))[0], {"fl": fl, "source": source})


@pytest.mark.parametrize(
    ("sample", "kinds"),
    [
        ((IMAGE, MASK), "Image Mask"),
        ((PNG, Image.fromarray(IMAGE), 3), "Image Image Value"),
        ({"image": PNG, "depth": MASK / 2, "id": "a"}, "Image Raster Value"),
        ({"image": PNG, "cube": torch.ones(9, 16, 24)}, "Image Raster"),
        ({"image": PNG, "masks": MASK[None]}, "Image Mask"),
        ({"image": PNG, "sharp": picture(64, 96)}, "Image Image"),
        ({"image": PNG, "landmarks": [[1.0, 2.0]]}, "Image Keypoints"),
        ((PNG, {"boxes": torch.tensor([[0, 0, 4, 4]]), "labels": [1]}), "Image Boxes PerObject"),
        ((PNG, [{"bbox": [9, 9, 4, 4], "category_id": 1}]), "Image Boxes PerObject"),
        ({"image": PNG, "objects": {"bbox": [[0, 0, 4, 4]]}}, "Image Boxes"),
    ],
)
def test_a_field_that_would_stay_behind_is_refused_with_a_line_that_works(sample, kinds):
    typed = pasted([sample], FLIP)
    assert [type(kind).__name__ for kind in typed.schema.values()] == kinds.split()
    plain, flipped = first(typed), first(typed, FLIP)
    assert np.shape(plain[1][0]) == np.shape(flipped[1][0])
    assert "cube" in plain or not np.array_equal(plain[1][0], flipped[1][0])
    first([sample], T.ColorJitter(0.2))


def test_arrays_beside_arrays_are_refused_too():
    typed = pasted(fl.TensorDataset(IMAGE[None], MASK[None]), FLIP)
    np.testing.assert_array_equal(first(typed, FLIP).mask[0], MASK[:, ::-1])


def test_an_entry_for_each_box_is_refused_only_where_boxes_are_removed():
    samples = [
        {"image": PNG, "boxes": np.float32([[0, 0, 2, 2]] * n), "area": [4] * n, "id": [n]}
        for n in (1, 2)
    ]
    first(samples, FLIP, ragged=True)
    steps = T.CenterCrop(4), T.SanitizeBoundingBoxes()
    batch = first(pasted(samples, *steps), *steps)
    assert [len(area) for area in batch.area] == [0, 0] and batch.id.tolist() == [[1], [2]]


def test_what_does_not_lie_on_the_image_is_passed_through(tmp_path):
    (path := tmp_path / "a.png").write_bytes(PNG)
    sample = {"image": str(path), "path": str(path), "pose": np.eye(4), "box_count": 3, "w": [1.0]}
    assert first([sample], FLIP).path == [str(path)]


def test_a_lone_picture_needs_no_name_and_hugging_faces_is_one(tmp_path):
    (path := tmp_path / "a.png").write_bytes(PNG)
    samples = [{"img": {"bytes": PNG, "path": "x"}}, {"img": {"bytes": None, "path": str(path)}}]
    np.testing.assert_array_equal(first(samples, FLIP, layout="NHWC").img, [IMAGE[:, ::-1]] * 2)


def test_concat_joins_files_arrays_and_their_declarations(tmp_path):
    (tmp_path / "m.png").write_bytes(png(MASK))
    corners = fl.Typed(
        [(PNG, tmp_path / "m.png", [[0, 0, 4, 4]])], i=fl.Image(0), m=fl.Mask(1), b=fl.Boxes(2)
    )
    sample = {"i": IMAGE, "m": MASK, "b": [[2, 2, 4, 4]] * 2}
    centres = fl.Typed([sample], i=fl.Image(), m=fl.Mask(), b=fl.Boxes(format="cxcywh"))
    i, m, b = first(fl.Concat([corners, centres, corners]), FLIP, layout="NHWC")
    np.testing.assert_array_equal(i, [IMAGE[:, ::-1]] * 3)
    np.testing.assert_array_equal(m, [MASK[:, ::-1]] * 3)
    assert [boxes.tolist() for boxes in b] == [[[20, 0, 24, 4]] * n for n in (1, 2, 1)]
    other = fl.Typed([sample], i=fl.Image(), m=fl.Raster(), b=fl.Boxes())
    with pytest.raises(fl.DataError, match=r"m is fl.Mask\(\) in .* but fl.Raster\(\)"):
        fl.Concat([corners, other])


@pytest.mark.parametrize(
    ("mask", "kind", "words"),
    [
        (MASK[1:], fl.Mask(1), r"24 wide and 16 high, but its field 'mask' \(.*m.png\) is 24 wide"),
        (IMAGE, fl.Mask(1, colors={(1, 2, 3): 0}), r"'mask' \(.*m.png\).*colour \(.* is not in"),
        (IMAGE, fl.Mask(1), r"'mask' .* holds colours; .*colors="),
        (MASK, fl.Mask(1, scale=2), "not 2 times that"),
    ],
)
def test_bad_partners_name_the_file_and_the_field(tmp_path, mask, kind, words):
    (tmp_path / "i.png").write_bytes(PNG)
    (tmp_path / "m.png").write_bytes(png(mask))
    source = fl.Typed([(tmp_path / "i.png", tmp_path / "m.png")], image=fl.Image(0), mask=kind)
    with pytest.raises(fl.DataError, match=rf"i\.png: .*{words}"):
        first(source)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: fl.Typed([(PNG,)]), "needs fields"),
        (lambda: fl.Typed([(PNG,)], image=0), "needs a kind"),
        (lambda: fl.Typed([(PNG,)], image=fl.Image(1)), "has no 1 for the field 'image'"),
        (lambda: fl.Typed([{"a": 1}], b=fl.Value()), r"no 'b' .* it has \['a'\]"),
        (lambda: fl.Typed([(1,)], pad=fl.Value(0)), "Batch uses itself"),
        (lambda: fl.Typed(fl.TensorDataset(MASK), x=fl.Value()), "has no 'x'"),
        (lambda: first(fl.Typed([(MASK,)], d=fl.Raster(0)), T.ColorJitter(0.1)), "d is a Raster"),
        (lambda: first(fl.Typed([(MASK,)], d=fl.Raster(0)), T.Normalize(0, 1)), r'T.On\("d"'),
        (lambda: first(fl.Typed([("dog",)], y=fl.Label(0))), r"needs fl.Label\(classes"),
        (lambda: first([{"a": PNG, "b": PNG}], FLIP), "fl.Typed"),
    ],
)
def test_refusals(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


class Squares(fl.Source):
    schema = fl.Schema({"image": fl.Image(), "label": fl.Label(classes=["odd", "even"])})

    def __len__(self):
        return 4

    def read(self, indices, workers):
        if 3 in indices:
            raise fl.BadSamples({indices.tolist().index(3): "it is torn"})
        return {"image": [PNG] * len(indices), "label": ["even", "odd"] * 2}

    def locate(self, index):
        return fl.Location("squares.db", record=index)


def test_a_users_source_is_held_to_its_schema():
    with pytest.raises(fl.DataError, match=r"squares\.db, record 3: it is torn"):
        first(Squares())
    with pytest.raises(ValueError, match="must give 3 values of 'label', and gave 4"):
        first(fl.Subset(Squares(), [0, 1, 2]))
