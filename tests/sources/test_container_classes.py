"""How containers number their classes."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from support.archives import example, framed, image_files, settled, write_tar
from support.records import image_record, write_rec

(IMAGE,) = image_files(1)
FRUIT = ["apple", "fig", "pear"]


def tar(path, labels):
    pairs = [[(f"{i}.jpg", IMAGE), (f"{i}.cls", str(of).encode())] for i, of in enumerate(labels)]
    write_tar(path, [member for pair in pairs for member in pair])


def tfrecord(path, labels):
    stored = [label.encode() if isinstance(label, str) else label for label in labels]
    path.write_bytes(b"".join(framed(example(image=IMAGE, label=label)) for label in stored))


def parquet(path, labels, feature=None):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    table = pa.table({"image": [IMAGE] * len(labels), "label": labels}, metadata=metadata)
    pq.write_table(table, path)


def rec(path, labels):
    write_rec(path, {i: image_record(label, IMAGE) for i, label in enumerate(labels)})


KINDS = {
    "tar": (fl.WebDataset, tar),
    "tfrecord": (fl.TFRecord, tfrecord),
    "parquet": (fl.Parquet, parquet),
    "rec": (fl.RecordIO, rec),
}
WITH_WORDS = ["tar", "tfrecord", "parquet"]


def write(folder, stem, suffix, labels):
    (path := folder / f"{stem}.{suffix}").parent.mkdir(parents=True, exist_ok=True)
    KINDS[suffix][1](path, labels)
    return KINDS[suffix][0], path


@pytest.mark.parametrize("suffix", WITH_WORDS)
def test_classes_number_words(tmp_path, suffix):
    kind, path = write(tmp_path, "a", suffix, ["pear", "apple"])
    source = kind(path, classes=FRUIT)
    assert [label for _, label in source] == [2, 0] and source.classes == FRUIT
    with pytest.raises(fl.DataError, match="its label 'pear' is not in `classes`"):
        kind(path, classes=FRUIT[:2])
    with pytest.raises(fl.DataError, match="no label for `classes` to name"):
        kind(path, fields={"image": "jpg;image"}, classes=FRUIT)


@pytest.mark.parametrize("suffix", KINDS)
def test_classes_name_numbers(tmp_path, suffix):
    kind, path = write(tmp_path, "a", suffix, [2, 1])
    for names in (FRUIT, ["1", "2", "3"]):
        source = kind(path, classes=names)
        assert source.labels.tolist() == [2, 1] and source.classes == names
    with pytest.raises(fl.DataError, match="its label is 2, but `classes` names the labels 0 to 1"):
        kind(path, classes=FRUIT[:2])
    with pytest.raises(fl.DataError, match="have no names"):
        kind(path, classes="text")


@pytest.mark.parametrize("suffix", WITH_WORDS)
@pytest.mark.parametrize("stem", ["fruit-{}-00{}", "{}/part-{}", "fruit_{}/data/{}"])
def test_a_split_that_would_be_numbered_differently(tmp_path, suffix, stem):
    write(tmp_path, stem.format("train", 0), suffix, ["apple", "pear"])
    write(tmp_path, stem.format("train", 1), suffix, ["fig"])
    kind, path = write(tmp_path, stem.format("val", 0), suffix, ["apple", "pear"])
    (source,) = settled(kind, path, "'pear' would be 1, but is 2 in the training files")
    assert source.labels.tolist() == [0, 2]
    for labels in (["apple", "fig"], ["kiwi", "lime"]):
        write(tmp_path, stem.format("val", 0), suffix, labels)
        assert kind(path).classes == labels


def test_the_training_files_of_other_data_do_not_count(tmp_path):
    write(tmp_path, "train_fruit", "tar", FRUIT)
    write(tmp_path, "train_trees", "tar", ["apple", "pear"])
    kind, path = write(tmp_path, "val_trees", "tar", ["apple", "pear"])
    assert kind(path).labels.tolist() == [0, 1]


@pytest.mark.parametrize("as_list", [False, True])
def test_class_labels_that_differ_between_files(tmp_path, as_list):
    for stem, names in (("train", FRUIT), ("test", ["pear", "kiwi"])):
        feature = {"names": names, "_type": "ClassLabel"}
        labels, feature = ([[0], [1]], {"feature": feature}) if as_list else ([0, 1], feature)
        parquet(tmp_path / f"{stem}.parquet", labels, feature)
    paths = [tmp_path / "train.parquet", tmp_path / "test.parquet"]
    (both,) = settled(fl.Parquet, paths, "it calls label 0 'pear', which is 'apple' in")
    assert [both.classes[n] for n in both.labels.ravel()] == ["apple", "fig", "pear", "kiwi"]
    (test,) = settled(fl.Parquet, paths[1], "'pear' would be 0, but is 2")
    assert test.labels.ravel().tolist() == [2, 3]


@pytest.mark.parametrize("suffix", ["tar", "rec"])
def test_packed_folders_with_other_classes(tmp_path, suffix):
    for folder, names in (("a", FRUIT), ("b", ["apple", "pear"])):
        kind, _ = write(tmp_path, f"{folder}/0", suffix, [0, 1])
        (tmp_path / folder / "classes.txt").write_text("\n".join(names))
    (both,) = settled(kind, tmp_path / "{a,b}", "it calls label 1 'pear', which is 'fig'")
    assert both.labels.tolist() == [0, 1, 0, 2] and both.classes == FRUIT
    assert kind(tmp_path / "{b,a}", classes="text").labels.tolist() == [0, 2, 0, 1]
    with pytest.raises(fl.DataError, match="its class 'fig' is not in `classes`"):
        kind(tmp_path / "a", classes=["apple", "pear"])
    (tmp_path / "b/classes.txt").write_text("apple\nfig")
    assert kind(tmp_path / "{b,a}").classes == FRUIT


def test_numbers_stored_as_text(tmp_path):
    kind, path = write(tmp_path, "a", "parquet", ["2", "10", "1"])
    by_value, as_text = settled(kind, path, "'10' comes before '2' only as text")
    assert by_value.labels.tolist() == [1, 2, 0] and as_text.labels.tolist() == [2, 1, 0]


@pytest.mark.parametrize("suffix", ["tar", "tfrecord"])
def test_classes_that_are_digits_and_letters(tmp_path, suffix):
    (train,) = settled(*write(tmp_path, "a", suffix, list("7A1B")), "but others are numbers")
    assert train.classes == list("17AB") and train.labels.tolist() == [1, 2, 0, 3]
    kind, path = write(tmp_path, "b", suffix, ["1"])
    assert kind(path, classes=train.classes).labels.tolist() == [0]
