"""Which member, feature or column is the label, and when there is none."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from support.archives import example, framed, image_files, settled, write_tar

IMAGES = image_files(3)


def tar(path, columns):
    rows = {"jpg": IMAGES} | {name: [str(v).encode() for v in of] for name, of in columns.items()}
    members = [(f"{i}.{name}", of[i]) for i in range(3) for name, of in rows.items()]
    return fl.WebDataset, write_tar(path / "a.tar", members)


def tfrecord(path, columns):
    rows = {n: [v.encode() if isinstance(v, str) else v for v in of] for n, of in columns.items()}
    records = [example(image=IMAGES[i], **{n: of[i] for n, of in rows.items()}) for i in range(3)]
    (path / "a.tfrecord").write_bytes(b"".join(map(framed, records)))
    return fl.TFRecord, path / "a.tfrecord"


def parquet(path, columns, class_labels=(), name="a.parquet"):
    features = {of: {"names": ["owl", "ant", "bee"], "_type": "ClassLabel"} for of in class_labels}
    images = [{"bytes": image, "path": "a.jpg"} for image in IMAGES]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"image": images} | columns, metadata=metadata), path / name)
    return fl.Parquet, path / name


@pytest.mark.parametrize("write", [tar, tfrecord, parquet])
@pytest.mark.parametrize(
    ("name", "values", "labels"),
    [
        ("class_id", [2, 0, 1], [2, 0, 1]),
        ("y", [7, 8, 9], [7, 8, 9]),
        ("shape", [0, 1, 2], [0, 1, 2]),
        ("size", ["small", "large", "small"], [1, 0, 1]),
        ("id", [4, 4, 5], [4, 4, 5]),
        ("breed", ["pug", "shih tzu", "pug"], [0, 1, 0]),
    ],
)
def test_what_could_be_a_label_is_named(tmp_path, write, name, values, labels):
    kind, path = write(tmp_path, {"width": [32] * 3, name: values})
    labelled, alone = settled(kind, path, f"but {name} could be one")
    assert labelled.labels.tolist() == labels
    assert alone.labels is None and len(alone[0]) == 1


@pytest.mark.parametrize("extension", ["id", "index", "inx", "cls.txt"])
def test_integer_members_could_be_labels(tmp_path, extension):
    labelled, _ = settled(*tar(tmp_path, {extension: [5, 6, 7]}), f"but {extension} could be")
    assert labelled.labels.tolist() == [5, 6, 7]


@pytest.mark.parametrize("write", [tar, tfrecord, parquet])
def test_sizes_captions_and_urls_are_no_labels(tmp_path, write):
    columns = {
        "height": [24] * 3,
        "original_width": [32, 64, 32],
        "file_size": [900, 901, 900],
        "image_id": [1, 2, 3],
        "format": ["jpeg"] * 3,
        "origin": [f"https://example.com/{i}" for i in range(3)],
        "filename": ["a.jpg", "b.jpg", "c.jpg"],
        "blip": [f"a photo of {count} owls" for count in ("two", "three", "two")],
    }
    kind, path = write(tmp_path, columns)
    assert kind(path).labels.tolist() == [0, 0, 0]


def test_objects_of_a_detection_record_are_named(tmp_path):
    columns = {"image/object/bbox/xmin": [[], [1], [1]], "image/object/class/label": [[], [3], [5]]}
    source, _ = settled(*tfrecord(tmp_path, columns), "but image/object/class/label, image/object/")
    assert [row.tolist() for row in source.labels] == [[], [3], [5]]


def test_a_label_in_a_later_record_or_file_is_noticed(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(framed(example(image=IMAGES[0])) + framed(example(image=IMAGES[0], kind=2)))
    with pytest.raises(fl.DataError, match="but kind could be one"):
        fl.TFRecord(path)
    parquet(tmp_path, {})
    parquet(tmp_path, {"label": [1, 2, 3]}, name="b.parquet")
    (source,) = settled(fl.Parquet, tmp_path, r"b\.parquet: it has the column 'label'")
    assert len(source) == 6 and source.labels is None


def test_masks_structs_and_partitions_could_be_labels(tmp_path):
    masks, _ = settled(*parquet(tmp_path, {"annotation": IMAGES}), "but annotation could be")
    assert masks[1][1] == IMAGES[1]
    objects, _ = settled(*parquet(tmp_path, {"meta": [{"age": 3}] * 3}), "but meta could be")
    assert objects[0][1] == {"age": 3}
    assert fl.Parquet(parquet(tmp_path, {"meta": [{"width": 3}] * 3})[1])[0][1] == 0
    table = pa.table({"image": IMAGES, "kind": ["b", "a", "b"]})
    pq.write_to_dataset(table, tmp_path / "parts", partition_cols=["kind"])
    assert settled(fl.Parquet, tmp_path / "parts", "but kind could be")[0].classes == ["a", "b"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["cat/1.jpg", "dog/1.jpg"], "the folders cat/, dog/ may be classes"),
        (["1.jpg", "2.jpg", "labels.csv"], r"labels\.csv may hold labels"),
        (["images/1.jpg", "images/2.jpg", "labels/1.txt"], r"labels/1\.txt may hold labels"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*are left out")
def test_folders_and_annotation_files_in_a_tar(tmp_path, names, cause):
    path = write_tar(tmp_path / "a.tar", [(name, IMAGES[0]) for name in names])
    (source,) = settled(fl.WebDataset, path, cause)
    assert source.labels is None and len([image for (image,) in source]) == 2


def test_a_tar_for_each_class_of_imagenet(tmp_path):
    for name in ("n01440764", "n01443537"):
        write_tar(tmp_path / f"{name}.tar", [(f"{name}_18.JPEG", IMAGES[0])])
    assert len(settled(fl.WebDataset, tmp_path, "each archive may be a class")[0]) == 2


def test_a_lone_class_label_is_the_label(tmp_path):
    kind, path = parquet(tmp_path, {"species": [2, 0, 1], "age": [1, 1, 2]}, ["species"])
    assert kind(path).labels.tolist() == [2, 0, 1] and kind(path).classes == ["owl", "ant", "bee"]
    pq.write_table(pq.read_table(path).drop_columns("image"), path)
    assert [(data.tolist(), label) for data, label in kind(path)] == [([1], 2), ([1], 0), ([2], 1)]


@pytest.mark.parametrize(
    ("columns", "marked", "cause"),
    [
        (["artist", "style"], ["artist", "style"], "but artist, style could be one"),
        (["style", "target"], ["style"], "columns style, target could be the label"),
        (["class", "target"], [], "columns class, target could be the label"),
    ],
)
def test_columns_with_an_equal_claim(tmp_path, columns, marked, cause):
    values = dict(zip(columns, ([2, 0, 1], [1, 1, 0]), strict=True))
    assert settled(*parquet(tmp_path, values, marked), cause)[0].labels.tolist() == [2, 0, 1]


@pytest.mark.parametrize("write", [tar, tfrecord, parquet])
@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (["cat", "cat|dog", "dog"], r"'cat\|dog' holds several labels"),
        (["masks/0.png", "masks/1.png", "masks/2.png"], "'masks/0.png' is a path"),
        (["cat", "Cat", "dog"], "may be another spelling"),
    ],
)
def test_cells_that_are_no_classes(tmp_path, write, cells, why):
    (source,) = settled(*write(tmp_path, {"label": cells}), why)
    assert source.classes == sorted(cells)


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (["3", "3 7", "1"], "'3 7' holds several labels"),
        ([["cat"], ["cat", "dog"], []], r"is the list \['cat'\]"),
        (["", " ", None], "no sample's label is"),
        ([float("nan")] * 3, "no sample's label is"),
    ],
)
def test_columns_that_are_no_labels(tmp_path, cells, why):
    with pytest.raises(fl.DataError, match=why):
        fl.Parquet(parquet(tmp_path, {"label": cells})[1])


def test_an_empty_cell_is_a_missing_label(tmp_path):
    source = fl.Parquet(parquet(tmp_path, {"Label": ["owl", "", "owl "]})[1])
    assert source.classes == ["owl"] and source.labels.tolist() == [0, -1, 0]


def test_timms_shards(tmp_path):
    notes = [{"label": i, "width": 32, "height": 24, "filename": f"n0{i}_1.JPEG"} for i in range(3)]
    _, path = tar(tmp_path, {"cls": [0, 1, 2], "json": map(json.dumps, notes)})
    path.rename(tmp_path / "imagenet1k-validation-00.tar")
    (tmp_path / "_info.json").write_text('{"splits": {}}')
    batch = next(iter(fl.Loader(fl.open(tmp_path), batch_size=3)))
    _, labels = batch
    assert labels.tolist() == [0, 1, 2] and batch.json == notes


def test_images_and_captions_with_metadata(tmp_path):
    captions = ["an owl", "2", "a.jpg"]
    notes = [{"key": f"{i:09}", "status": "success", "similarity": 0.3} for i in range(3)]
    _, path = tar(tmp_path, {"txt": captions, "json": map(json.dumps, notes)})
    batch = next(iter(fl.Loader(fl.open(path), batch_size=3)))
    _, texts = batch
    assert texts == captions and batch.json == notes


def test_a_hugging_face_file_with_other_columns(tmp_path):
    columns = {"label": [2, 0, 1], "label_cat_dog": [0, 0, 1], "image_id": ["a", "b", "c"]}
    source = fl.open(parquet(tmp_path, columns, ["label", "label_cat_dog"])[1])
    assert [label for _, label in source] == [2, 0, 1]


def test_other_peoples_detection_records(test_data):
    path = test_data / "wild/layouts/tf_detection_api_dataset/train.tfrecord"
    assert len(settled(fl.TFRecord, path, "image/object/class/label")) == 2
