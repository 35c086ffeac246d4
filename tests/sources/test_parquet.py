import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline._sources.sharded import parquet_index
from feedline._sources.sharded.parquet_labels import stored_labels
from support.archives import image_files, settled, write_parquet
from support.images import reference

IMAGES = image_files(10)


def whole(source, **options):
    return next(iter(fl.Loader(source, batch_size=len(source), **options)))


def write(path, columns, metadata=None):
    pq.write_table(pa.table(columns, metadata=metadata), path, row_group_size=2)
    return path


def test_a_hugging_face_data_set(tmp_path):
    features = {"fine_label": {"names": ["owl", "ant"], "_type": "ClassLabel"}}
    columns = {
        "photo": [{"bytes": image, "path": None} for image in IMAGES[:3]],
        "fine_label": [1, 0, 1],
        "caption": ["a", None, "ç"],
        "id": [7, 8, 9],
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    source = fl.Parquet(write(tmp_path / "a.parquet", columns, metadata))
    batch = whole(source, layout="NHWC")
    images, labels = batch
    assert np.array_equal(images, list(map(reference, IMAGES[:3])))
    assert labels.tolist() == [1, 0, 1] and source.classes == ["owl", "ant"]
    assert batch.text == ["a", None, "ç"]
    assert whole(fl.Parquet(tmp_path, fields={"label": "id"})).label.tolist() == [7, 8, 9]


@pytest.mark.parametrize("type", [pa.binary(), pa.large_binary()])
def test_plain_bytes_and_labels_in_words(tmp_path, type):
    columns = {"jpg": pa.array(IMAGES[:3], type), "label": ["owl", "ant", "owl"]}
    source = fl.Parquet(write(tmp_path / "a.parquet", columns))
    assert source.classes == ["ant", "owl"] and source[2][1] == 1
    assert np.array_equal(source[2][0], reference(IMAGES[2]))


def test_a_table(tmp_path):
    columns = {"x": [1, 2, None], "y": [0.5, 1.5, 2.5], "label": [0, 1, 0]}
    data, labels = whole(fl.Parquet(write(tmp_path / "a.parquet", columns)))
    assert np.array_equal(data, [[1, 0.5], [2, 1.5], [np.nan, 2.5]], equal_nan=True)
    assert data.dtype == np.float32 and labels.tolist() == [0, 1, 0]
    source = fl.Parquet(tmp_path, fields={"x": "x", "both": "y, label"})
    assert source[1][0] == 2 and source[1][1].tolist() == [1.5, 1]
    with pytest.raises(fl.DataError, match="record 2: its column 'x' is null"):
        source[2]


def test_columns_of_lists(tmp_path):
    columns = {
        "tokens": [[1], [2, 3], []],
        "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "name": pa.array(["a", "b", "a"]).dictionary_encode(),
    }
    batch = whole(fl.Parquet(write(tmp_path / "a.parquet", columns)), shuffle=True)
    order = np.argsort(batch.indices).tolist()
    assert [batch.tokens[row].tolist() for row in order] == columns["tokens"]
    assert batch.vector[order].tolist() == [[1, 2], [3, 4], [5, 6]]
    assert [batch.name[row] for row in order] == ["a", "b", "a"]


def test_a_stored_path_is_not_followed(tmp_path):
    (tmp_path / "outside.jpg").write_bytes(IMAGES[0])
    images = [{"bytes": IMAGES[0], "path": ""}, {"path": str(tmp_path / "outside.jpg")}, None]
    source = fl.Parquet(write(tmp_path / "a.parquet", {"image": images}))
    assert source[0][1] == 0
    for row in (1, 2):
        with pytest.raises(fl.DataError, match=f"record {row}: its image has no bytes"):
            source[row]


def test_a_damaged_row_group_loses_only_its_rows(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", IMAGES)
    data = bytearray(path.read_bytes())
    data[pq.read_metadata(path).row_group(1).column(0).dictionary_page_offset + 500] ^= 1
    path.write_bytes(data)
    source = fl.Parquet(path)
    with pytest.raises(fl.DataError, match=r"a\.parquet, record 5: in row group 1: .*damaged"):
        source[5]
    assert np.array_equal(source[8][0], reference(IMAGES[8]))


def test_wrong_files_and_columns_are_named(tmp_path, monkeypatch):
    path = write_parquet(tmp_path / "a.parquet", IMAGES)
    with pytest.raises(
        fl.DataError, match="no column img for the field 'image'; found: image, lab"
    ):
        fl.Parquet(path, fields={"image": "img"})
    with pytest.raises(fl.DataError, match="holds int64, not image files"):
        fl.Parquet(path, fields={"image": "label"})
    with pytest.raises(fl.DataError, match=r"b\.parquet: its column 'image' is missing"):
        fl.Parquet([path, write(tmp_path / "b.parquet", {"label": [1]})])
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-9])
    with pytest.raises(fl.DataError, match="cut: it is cut, damaged or not Parquet"):
        fl.Parquet(tmp_path / "cut")
    monkeypatch.setattr(parquet_index, "LARGEST_ROW_GROUP", 1000)
    with pytest.raises(fl.DataError, match="smaller row_group_size"):
        fl.Parquet(path, cache_dir=False)


def test_repeated_values_do_not_swell_the_cache(tmp_path):
    images = [IMAGES[row % 2] for row in range(600)] + IMAGES
    texts = ["long " * 200 + str(row % 3) for row in range(600)] + list("abcdefghij")
    table = pa.table({"image": [{"bytes": image} for image in images], "text": texts})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=300)
    source, before = fl.Parquet(tmp_path), pa.total_allocated_bytes()
    batch = whole(source, shuffle=True, layout="NHWC")
    assert pa.total_allocated_bytes() - before < table.nbytes / 10
    assert batch.text == [texts[row] for row in batch.indices]
    assert np.array_equal(batch.image, [reference(images[row]) for row in batch.indices])


@pytest.mark.parametrize(
    ("name", "stated"),
    [("__index_level_0__", True), ("row", True), ("Unnamed: 0", False), ("index", False)],
)
def test_the_index_of_a_pandas_frame_is_no_feature(tmp_path, name, stated):
    metadata = {"pandas": json.dumps({"index_columns": [name] * stated})}
    columns = {name: [0, 2, 3], "x": [5, 6, 7], "label": [0, 0, 1]}
    path = write(tmp_path / "a.parquet", columns, metadata)
    assert whole(fl.Parquet(path)).data.tolist() == [[5], [6], [7]]
    assert whole(fl.Parquet(path, fields={"data": name})).data.tolist() == [[0], [2], [3]]


def test_a_measured_index_is_a_feature(tmp_path):
    path = write(tmp_path / "a.parquet", {"index": [3, 3], "x": [5, 6]})
    assert whole(fl.Parquet(path)).data.tolist() == [[3, 5], [3, 6]]


@pytest.mark.parametrize("type", [pa.int32(), pa.uint32(), pa.int64(), pa.float64()])
def test_whole_numbers_do_not_collide_in_float32(tmp_path, type):
    ids = pa.array([1, None, 2**24, 2**24 + 1]).cast(type)
    path = write(tmp_path / "a.parquet", {"user": ids, "label": [0, 1, 0, 1]})
    exact, rounded = settled(fl.Parquet, path, "'user' has 16777217, which float32 would round")
    assert whole(exact).data[2:, 0].tolist() == [2**24, 2**24 + 1]
    assert whole(rounded).data[2:, 0].tolist() == [2**24, 2**24]


def test_large_numbers_that_lose_nothing_or_are_fractions_open(tmp_path):
    columns = {"count": [10**9, 2**40], "price": [123456789.5, 16777217], "mass": [5.97e24, 1.0]}
    data = whole(fl.Parquet(write(tmp_path / "a.parquet", columns))).data
    assert np.array_equal(data, np.array(list(columns.values()), np.float32).T)
    with pytest.raises(ValueError, match="dtype is for a matrix"):
        fl.Parquet(tmp_path, fields={"count": "count"}, dtype="float64")


def test_files_match_their_columns_by_name(tmp_path):
    first = write(tmp_path / "a.parquet", {"age": [30], "height": [170], "label": [1]})
    second = write(tmp_path / "b.parquet", {"label": [0], "height": [180], "age": [40]})
    assert whole(fl.Parquet(tmp_path)).data.tolist() == [[30, 170], [40, 180]]
    both = fl.Concat([fl.Parquet(first), fl.Parquet(second)])
    assert whole(both).data.tolist() == [[30, 170], [40, 180]]
    write(second, {"age": [40], "height": [180], "weight": [80], "label": [0]})
    (common,) = settled(fl.Parquet, tmp_path, r"b\.parquet: it has the column 'weight'")
    assert whole(common).data.tolist() == [[30, 170], [40, 180]]


@pytest.mark.parametrize(
    ("stored", "kind", "expected"),
    [
        ([3, None, 1], "int8", [3, -1, 1]),
        ([True, False, None], "bool", [1, 0, -1]),
        ([2.0, 1.0, None], "float32", [2, 1, -1]),
        ([2.0] * 2000 + [0.5], "float32", [2.0] * 2000 + [0.5]),
        (["b", None, "a", "b"], "string", [1, -1, 0, 1]),
        ([5, 2**63, 7], "uint64", [5, -1, 7]),
        (
            [[1, 2], None, [3, None], [4, 5]],
            pa.list_(pa.int8()),
            [[1, 2], [-1] * 2, [-1] * 2, [4, 5]],
        ),
        ([[1], None, [2, 3], [], [None, 4]], pa.list_(pa.uint64()), [[1], [], [2, 3], [], []]),
    ],
)
def test_labels_are_kept_as_arrays(tmp_path, stored, kind, expected):
    table = pa.table({"x": np.zeros(len(stored)), "label": pa.array(stored, kind)})
    pq.write_table(table[:2], tmp_path / "0.parquet", row_group_size=1)
    pq.write_table(table[:0], tmp_path / "1.parquet")
    pq.write_table(table[2:], tmp_path / "2.parquet")
    labels = fl.Parquet(tmp_path).labels
    assert [np.asarray(label).tolist() for label in labels] == expected
    index = stored_labels([table["label"]])
    assert "numbers" in index or "codes" in index
    assert np.asarray(labels[0]).dtype == (np.float32 if 0.5 in expected else np.int64)
