import gzip
import json
import pickle
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pycocotools import mask as coco

import feedline as fl
from feedline import transforms as T
from support.layouts import JPEG, make, pasted, refusal, skipped, values, write

ROWS = {"id": ["007", "010", "1e3"], "breed": ["pug", "collie", "pug"], "age": [1.5, 2.0, 30.25]}
CSV = "id,breed,age\n007,pug,1.5\n010,collie,2\n1e3,pug,30.25\n"
FIELDS = {"image": fl.Image("train/{id}.jpg"), "label": fl.Label("breed"), "age": fl.Value()}


@pytest.fixture
def root(tmp_path):
    return make(tmp_path, *(f"train/{name}.jpg" for name in [*ROWS["id"], "a", "b", "c"]))


def table(root, text, **fields):
    return fl.Table(write(root, {"t.csv": text}) / "t.csv", **fields)


def is_the_pets(source, root):
    assert source.keys == [f"{root}/train/{name}.jpg" for name in ROWS["id"]]
    assert (source.classes, values(source, "label")) == (["collie", "pug"], [1, 0, 1])
    assert values(source, "age") == source.column("age").tolist() == ROWS["age"]
    return source.column("id").tolist() == ROWS["id"]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n").encode("utf-16"),
        "\ufeff" + CSV.replace("\n", "\r"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t").rstrip(),
        CSV.replace(",", ", ").replace("pug", '"pug"'),
        "sep=|\n" + CSV.replace(",", "|"),
        f"Pets of 2024\n\n{CSV}\n\n",
        f"Pets,,\n,,\n{CSV},,\n",
        gzip.compress(CSV.encode()),
        pd.DataFrame(ROWS).to_json(orient="records", lines=True),
        pd.DataFrame(ROWS).to_json(orient="records", indent=2),
        pd.DataFrame(ROWS).to_parquet(),
    ],
    ids=range(13),
)
def test_files_as_people_save_them(root, content):
    assert is_the_pets(table(root, content, **FIELDS), root)


def test_tables_of_other_libraries(root):
    import datasets

    frame = pd.DataFrame(ROWS)
    chunked = pa.concat_tables([pa.table(ROWS)[:1], pa.table(ROWS)[1:]])
    reordered = datasets.Dataset.from_pandas(frame[::-1].reset_index(drop=True)).select([2, 1, 0])
    for data in (
        ROWS,
        frame.set_index("id"),
        frame.astype({"breed": "category"}),
        chunked,
        reordered,
    ):
        assert is_the_pets(pickle.loads(pickle.dumps(fl.Table(data, root=root, **FIELDS))), root)


def test_hugging_faces_images_and_class_names(tmp_path):
    import datasets

    names = datasets.ClassLabel(names=["owl", "cat"])
    objects = {
        "bbox": datasets.List(datasets.List(datasets.Value("float32"))),
        "kind": datasets.List(names),
    }
    data = datasets.Dataset.from_dict(
        {
            "image": [Image.new("RGB", (12, 8), (n, 2, 3)) for n in range(2)],
            "label": [1, 0],
            "objects": [{"bbox": [[1, 2, 3, 4]], "kind": [1]}, {"bbox": [], "kind": []}],
        },
        datasets.Features(image=datasets.Image(), label=names, objects=objects),
    )
    pq.write_table(data.data.table, tmp_path / "a.parquet")
    for given in (data, tmp_path / "a.parquet"):
        source = fl.Table(given, image=fl.Image(), label=fl.Label())
        assert (source.classes, source[1][0][0, 0].tolist(), source[1][1]) == (
            ["owl", "cat"],
            [1, 2, 3],
            0,
        )
        boxes, labels = fl.Boxes(("objects", "bbox"), "xywh"), fl.PerObject(("objects", "kind"))
        source = fl.Table(given, image=fl.Image(), boxes=boxes, labels=labels)
        assert (source.classes, values(source, "labels")) == (["owl", "cat"], [[1], []])
        assert values(source, "boxes") == [[[1, 2, 4, 6]], []]


def test_columns_have_their_types(root):
    source = table(
        root,
        "a,b,c,d,e,f\n1,01,,true,x,16777217\n-2,2,0.5,False,,0.5\n",
        a=fl.Value(),
        f=fl.Value(),
    )
    assert [str(source.column(name).dtype) for name in "abcde"] == [
        "int64",
        "object",
        "float64",
        "bool",
        "object",
    ]
    assert values(source, "f") == [16777217, 0.5]
    assert fl.Subset(source, source.column("a") != 1)[0] == (-2, 0.5)
    refusal(source.column, "g", r'no column \'g\'; it has \["a"')


def test_numbers_fill_templates(root):
    make(root, "0007.jpg", "7.jpg")
    for data in ({"n": [7]}, {"n": [7.0]}, {"n": ["7"]}):
        for template, name in (("{n:04d}.jpg", "0007"), ("{n}.jpg", "7"), ("{n}.*", "7")):
            assert fl.Table(data, root=root, image=fl.Image(template)).keys == [
                f"{root}/{name}.jpg"
            ]


@pytest.mark.parametrize(
    "cells",
    [
        ["b c", "", "a"],
        ['"b,c"', "", "a"],
        ["b|c", "", "a"],
        ["\"['b', 'c']\"", "[]", "['a']"],
        ["1 2", "", "0"],
    ],
)
def test_cells_of_several_labels(root, cells):
    text = "id,tags\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    source = table(root, text, tags=fl.Label(multi=True))
    assert values(source, "tags") == source.labels.tolist() == [[0, 1, 1], [0, 0, 0], [1, 0, 0]]


def test_several_labels_in_other_forms(root):
    assert table(root, "t,n\nbarn owl;cat,1\ncat,2\n", t=fl.Label(multi=True)).classes == [
        "barn owl",
        "cat",
    ]
    assert fl.Table({"t": [[0, 1], [1]]}, t=fl.Label(multi=True)).labels.tolist() == [
        [1, 1],
        [0, 1],
    ]
    source = table(root, "owl,cat\n1,0\n1,1\n", t=fl.Label(("owl", "cat"), multi=True))
    assert (source.classes, values(source, "t")) == (["owl", "cat"], [[1, 0], [1, 1]])
    with pytest.raises(fl.DataError, match=r"line 3: .*multi=True"):
        table(root, "n,t\n1,cat\n2,cat|owl\n", t=fl.Label())


@pytest.mark.parametrize(
    "text",
    [
        "id,name,x1,y1,x2,y2\na,dog,0,1,2,3\nb,dog,,,,\nc,cat,1,1,2,2\na,cat,4,4,6,8\n",
        'id,name,box\na,dog,"[0, 1, 2, 3]"\nb,,\nc,cat,1 1 2 2\na,cat,"4,4,6,8"\n',
    ],
)
def test_a_row_for_each_object(root, text):
    boxes = fl.Boxes("box" if "box" in text else ("x1", "y1", "x2", "y2"))
    fields = {"image": FIELDS["image"], "boxes": boxes, "labels": fl.PerObject("name")}
    with pytest.raises(fl.DataError, match=r'line 5: .*group_by="id"'):
        table(root, text, **fields)
    source = table(root, text, group_by="id", **fields)
    assert values(source, "boxes") == [[[0, 1, 2, 3], [4, 4, 6, 8]], [], [[1, 1, 2, 2]]]
    assert values(source, "labels") == [own.tolist() for own in source.labels] == [[1, 0], [], [0]]
    assert source.classes == ["cat", "dog"]
    with pytest.raises(fl.DataError, match=r"line 5: .*PerObject"):
        table(root, text, group_by="id", label=fl.Label("name"))


def test_keypoints_in_columns_follow_a_flip(root):
    points = fl.Keypoints(("ax", "ay", "bx", "by"), flip_pairs=[(0, 1)])
    source = table(root, "id,ax,ay,bx,by\na,1,2,3,4\n", image=FIELDS["image"], points=points)
    assert values(source, "points", T.RandomHorizontalFlip(1)) == [[[9, 4], [11, 2]]]


def runs_of(flat):
    edges = np.flatnonzero(np.diff([0, *flat, 0])) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges))


def test_run_lengths(root):
    masks = np.random.default_rng(0).integers(0, 3, (8, 12))
    for order, flat in (("columns", masks.T.ravel()), ("rows", masks.ravel())):
        text = f"id,kind,rle\na,1,{runs_of(flat == 1)}\nb,,\na,2,{runs_of(flat == 2)}\n"

        def read(origin, text=text, order=order, **options):
            mask = fl.RunLengths(origin, order=order, **options)
            return values(
                table(root, text, group_by="id", image=FIELDS["image"], mask=mask), "mask"
            )

        assert read(("rle", "kind")) == [masks.tolist(), (0 * masks).tolist()]
        assert read("rle")[0] == (masks > 0).tolist()
        assert read("rle", per_object=True) == [[(masks == n).tolist() for n in (1, 2)], []]
    with pytest.raises(fl.DataError, match=r'fl.RunLengths\("rle", order="columns"\)'):
        table(root, text, image=FIELDS["image"], mask=fl.Mask("rle"))
    mask = fl.RunLengths("rle", order="rows")
    faults = skipped(
        table(root, "id,rle\na,96 1\nb,96 2\nc,1 2 3\n", image=FIELDS["image"], mask=mask)
    )
    assert [line for _, line, _ in faults] == [3, 4]
    encoded = coco.encode(np.asfortranarray(masks == 1, np.uint8))
    source = fl.Table([{"image": JPEG, "mask": encoded}], image=fl.Image(), mask=fl.Mask())
    assert values(source, "mask") == [(masks == 1).tolist()]


def test_bad_rows_are_named_by_their_line(root):
    text = 'id,breed,note\na,pug,"two\nlines"\n\nmissing,pug,\nb,,\n,pug,\nc,pug,\n'
    source = table(root, text, image=FIELDS["image"], label=fl.Label("breed"))
    faults = skipped(fl.Subset(source, slice(None)))
    assert [fault[:2] for fault in faults] == [("t.csv", 5), ("t.csv", 6), ("t.csv", 7)]
    with pytest.raises(fl.DataError, match=r"train/missing\.jpg, line 5"):
        source[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + "a,pug\n", "line 5: it has 2 cells"),
        (CSV + "a,pug,old\n", "line 5: 'age' is 'old'"),
        (CSV + "a,Pug,1\n", "another spelling"),
        ("id;breed;age\na;pug;1,5\nb;pug;1.030,5\n", "line 3: .age. is .1.030,5"),
        (CSV.encode() + b"a,\xe9,1\n", "line 5: it is not UTF-8"),
        ("id,breed,age\n", "no rows"),
        ("id,breed,age\nx,pug,1\ny,pug,1\nz,pug,1\n", "not there, such as"),
        ('{"id": "a"}\n\n{"id": }\n', "line 3: it is not valid JSON"),
        ("<html>", "HTML page"),
    ],
)
def test_faulty_tables_are_refused(root, text, cause):
    with pytest.raises(fl.DataError, match=cause):
        table(root, text, **FIELDS)


def test_json_keeps_text_that_looks_like_a_date(root):
    assert table(root, json.dumps({"day": "2024-01-02"}), day=fl.Text())[0] == ("2024-01-02",)


def test_a_held_out_table_is_numbered_like_the_training_table(root):
    write(root, {"train.csv": CSV, "val.csv": "id,breed,age\na,pug,1\n"})
    cause = refusal(fl.Table, root / "val.csv", "other numbers", **FIELDS)
    assert fl.Table(root / "val.csv", **FIELDS, **pasted(cause, "classes=")).labels.tolist() == [1]


def test_no_python_object_is_kept_for_a_row(root):
    text = CSV + "".join(f"a,pug,{n}\n" for n in range(50_000))
    table(root, CSV, **FIELDS)
    before = sys.getallocatedblocks()
    source = table(root, text, **FIELDS)
    assert len(source) == 50_003
    assert sys.getallocatedblocks() - before < 2000


def test_a_table_without_a_header_keeps_its_first_row(root):
    source = table(root, "a,\nb,x y\n", header=["id", "tags"], tags=fl.Label(multi=True))
    assert source.labels.tolist() == [[0, 0], [1, 1]]


def test_a_row_longer_than_a_block(root):
    assert (
        len(table(root, f"id,text\na,b\nb,{'x ' * 1_200_000}y\n", note=fl.Text("text"))[1][0])
        == 2_400_001
    )


def test_tables_resume_join_and_take_templates(root):
    mask = fl.RunLengths("rle", order="rows")
    part = table(root, "id,rle\na,1 2\nb,1 3\nc,\n", image=FIELDS["image"], mask=mask)
    source = fl.Concat([part, part])
    assert np.sum(values(source, "mask"), axis=(1, 2)).tolist() == [2, 3, 0] * 2
    first, second = (fl.Loader(source, batch_size=2, shuffle=True) for _ in range(2))
    next(batches := iter(first))
    second.load_state_dict(first.state_dict())
    assert next(iter(second)).indices.tolist() == next(batches).indices.tolist()
    assert fl.Typed(part, name=fl.Text("{stem}"))[1] == ("b",)


def test_a_name_in_a_list_is_one_class_whatever_it_holds():
    source = fl.Table(
        {"labels": [["owl, barn", "caf\u00e9"], ["cafe\u0301"]]}, labels=fl.PerObject()
    )
    assert source.classes == ["caf\u00e9", "owl, barn"]
    assert [own.tolist() for own in source.labels] == [[1, 0], [0]]


def test_run_lengths_in_a_file_for_each_row(root):
    mask = fl.RunLengths("{id}.txt", order="rows")
    source = table(write(root, {"a.txt": "2 2"}), "id\na\n", image=FIELDS["image"], mask=mask)
    assert source[0][1][0, :4].tolist() == [0, 1, 1, 0]
