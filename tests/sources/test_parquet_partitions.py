import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from support.archives import image_files
from support.images import reference


def write(folder, columns, by):
    pq.write_to_dataset(pa.table(columns), folder, partition_cols=by, row_group_size=2)
    return folder


def by_id(source):
    batch = next(iter(fl.Loader(source, batch_size=len(source), shuffle=True)))
    order = np.argsort(batch.id)
    return lambda name: [batch[name][row] for row in order]


@pytest.mark.parametrize("open_", [fl.open, fl.Parquet, lambda at: fl.open(at / "*/*/*.parquet")])
@pytest.mark.parametrize("beside", ["_SUCCESS", "notes.yaml"])
def test_images_take_their_label_from_the_folder(tmp_path, open_, beside):
    images, labels = image_files(5), ["owl", "ant/fly = 5%", "owl", "émeu", "owl"]
    write(tmp_path, {"image": images, "label": labels, "day": [1, 1, 2, 2, 1]}, ["label", "day"])
    (tmp_path / beside).write_text("")
    source = open_(tmp_path)
    assert source.classes == sorted(set(labels))
    found = {image.tobytes(): source.classes[label] for image, label in source}
    assert found == {
        reference(image).tobytes(): of for image, of in zip(images, labels, strict=True)
    }


@pytest.mark.parametrize(
    "values",
    [[10, -2, 10, 2**62], [0.5, 2.0, 1e-9, -1e30], ["1", "a", None, "1"], ["1e5", "2", "2", "2"]],
)
def test_values_come_back_as_they_were_written(tmp_path, values):
    write(tmp_path, {"id": range(4), "key": values}, ["key"])
    assert by_id(fl.open(tmp_path, fields={"id": "id", "value": "key"}))("value") == values


def test_only_a_label_is_used_unless_more_is_asked_for(tmp_path):
    write(tmp_path, {"x": [5, 6, 7], "year": [1, 2, 2], "label": [3, 4, 4]}, ["year", "label"])
    assert [(data.tolist(), label) for data, label in fl.open(tmp_path)] == [
        ([5], 3),
        ([6], 4),
        ([7], 4),
    ]
    assert fl.Parquet(tmp_path, fields={"data": "year,x"})[2][0].tolist() == [2, 7]
    assert fl.Parquet(tmp_path, fields={"year": "year"})[2] == (2,)


def test_a_column_in_the_file_is_preferred(tmp_path):
    for name in ("label", "cls"):
        (folder := tmp_path / name / "label=7").mkdir(parents=True)
        pq.write_table(pa.table({"x": [1], name: [2]}), folder / "a.parquet")
        assert fl.open(tmp_path / name).labels.tolist() == [2]


def test_a_null_label_is_a_bad_sample(tmp_path):
    source = fl.open(write(tmp_path, {"x": [5, 6], "label": [1, None]}, ["label"]))
    assert source[0][1] == 1
    with pytest.raises(fl.DataError, match="label is missing"):
        source[1]


def test_a_file_outside_the_partitions_has_no_label(tmp_path):
    write(tmp_path / "parts", {"x": [5], "label": [1]}, ["label"])
    pq.write_table(pa.table({"x": [6]}), tmp_path / "loose.parquet")
    with pytest.raises(fl.DataError, match=r"loose\.parquet.*'label' is missing"):
        fl.Parquet([tmp_path / "parts", tmp_path / "loose.parquet"])


def test_unfinished_work_is_left_out_and_links_are_followed(tmp_path):
    write(tmp_path / "data/_temporary", {"x": [1], "label": [1]}, ["label"])
    write(tmp_path / "elsewhere", {"x": [2], "label": [2]}, ["label"])
    (tmp_path / "data/label=2").symlink_to(tmp_path / "elsewhere/label=2")
    assert fl.open(tmp_path / "data").labels.tolist() == [2]


def test_partitions_that_are_splits_are_refused(tmp_path):
    write(tmp_path, {"x": [5, 6], "split": ["train", "test"]}, ["split"])
    with pytest.raises(fl.DataError, match=r'the splits .*split="train"'):
        fl.open(tmp_path)
    assert fl.open(tmp_path, split="test")[0][0].tolist() == [6]
    assert len(fl.open(tmp_path / "split=train")) == 1
