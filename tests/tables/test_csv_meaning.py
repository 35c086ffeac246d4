"""What becomes a feature, a class or a number in a CSV file, and what is refused."""

import ast

import numpy as np
import pytest

import feedline as fl
from feedline._sources.tables import scan
from support.tables import whole, write


@pytest.mark.parametrize(
    "text",
    [
        ",x,y,label\n0,1,2,0\n1,3,4,1\n",
        ",x,y,label\n731,1,2,0\n12,3,4,1\n",
        ",x,y,label\n2020-01-01,1,2,0\n2020-01-02,3,4,1\n",
        ",,x,y,label\na,0,1,2,0\na,1,3,4,1\n",
        "Unnamed: 0,x,y,label\n0,1,2,0\n1,3,4,1\n",
        ",Unnamed: 0.1,Unnamed: 0,x,y,label\n0,5,5,1,2,0\n1,7,7,3,4,1\n",
        "x,,y,label\n1,0,2,0\n3,1,4,1\n",
        "index,x,y,label\n0,1,2,0\n1,3,4,1\n",
        '"","x","y","label"\n"1",1,2,0\n"2",3,4,1\n',
        '"x" "y" "label"\n"1" 1 2 0\n"2" 3 4 1\n',
    ],
)
def test_a_saved_index_is_no_feature(tmp_path, text):
    for label in ("label", -1):
        source = fl.CSV(write(tmp_path, text), label)
        assert source.columns == ["x", "y"]
        assert [field.tolist() for field in whole(source)] == [[[1, 2], [3, 4]], [0, 1]]


def test_positions_count_the_index(tmp_path):
    path = write(tmp_path, ",x,y\n0,5,6\n1,7,8\n")
    assert fl.CSV(path, 1).labels.tolist() == [5, 7]
    assert fl.CSV(path, exclude=0).columns == ["x", "y"]
    assert whole(fl.CSV(path, columns=[0, 2])).data.tolist() == [[0, 6], [1, 8]]


@pytest.mark.parametrize("labels", [",y\n0,1\n1,0\n", ",0\n0,1\n1,0\n", ",y\n8,dog\n3,cat\n"])
def test_the_index_of_a_label_file_is_no_label(tmp_path, labels):
    source = fl.CSV(write(tmp_path, ",x\n0,5\n1,7\n"), label_file=write(tmp_path, labels, "y.csv"))
    assert source.labels.tolist() == [1, 0]


@pytest.mark.parametrize(("name", "step"), [("", 0.5), ("index", 7)])
def test_a_column_that_may_be_the_index_is_refused(tmp_path, name, step):
    path = write(tmp_path, f"{name},x,y\n" + "".join(f"{n * step},1,0\n" for n in range(12)))
    with pytest.raises(
        fl.DataError, match=r"line 2: column 1 .*exclude=\[0\].*columns=slice\(None\)"
    ):
        fl.CSV(path, "y")
    assert fl.CSV(path, "y", exclude=0).columns == ["x"]
    assert fl.CSV(path, "y", columns=slice(None)).columns == [name, "x"]


def test_a_feature_may_be_called_index(tmp_path):
    assert fl.CSV(write(tmp_path, "index,x\n3,1\n3,2\n5,2\n")).columns == ["index", "x"]


def labelled(folder, cells, name="table.csv"):
    return write(folder, "x,y\n" + "".join(f'1,"{cell}"\n' for cell in cells), name)


@pytest.mark.parametrize(
    "cells",
    [
        ["3", "1 7", "3 7"],
        ["3", "3 7", "1", "2"],
        ["3", "3,7", "1,7"],
        ["3", "3|7", "1"],
        ["cat", "cat dog", "dog"],
        ["Drama", "Comedy|Drama", "War"],
        ["['a']", "['a', 'b']"],
    ],
)
def test_a_cell_of_several_labels_is_refused(tmp_path, cells):
    with pytest.raises(fl.DataError, match="several labels") as refusal:
        fl.CSV(labelled(tmp_path, cells), "y")
    assert any(repr(cell) in refusal.value.cause for cell in cells[1:])
    assert fl.CSV(labelled(tmp_path, cells), "y", classes="text").classes == sorted(cells)


def test_a_decimal_comma_in_labels(tmp_path):
    assert fl.CSV(labelled(tmp_path, ["3,5"]), "y", decimal=",").labels.tolist() == [3.5]
    for text in ("x;y\n1;3,5\n", "x\ty\n1,5\t3,5\n"):
        assert fl.CSV(write(tmp_path, text), "y").labels.tolist() == [3.5]


def test_paths_are_no_classes(tmp_path):
    with pytest.raises(fl.DataError, match=r"masks/1\.png.*(path|file)"):
        fl.CSV(labelled(tmp_path, ["masks/1.png", "masks/2.png"]), "y")


@pytest.mark.parametrize(
    "cells",
    [
        ["New York", "York", "New Delhi"],
        ["bad", "good", "very bad", "very good"],
        ["(0, 10]", "(10, 20]"],
        ["T-shirt/top", "tench, Tinca tinca", "/m/01g317"],
    ],
)
def test_names_of_several_words_are_classes(tmp_path, cells):
    assert fl.CSV(labelled(tmp_path, cells), "y").classes == sorted(cells)


def test_none_may_be_a_class_or_a_missing_label(tmp_path):
    path = labelled(tmp_path, ["None", "Mild"])
    with pytest.raises(fl.DataError, match=r"classes='text' .* or classes=\['Mild'\]"):
        fl.CSV(path, "y")
    assert fl.CSV(path, "y", classes="text").labels.tolist() == [1, 0]


def test_numbers_as_classes(tmp_path):
    path = labelled(tmp_path, ["10", "2", "10"])
    assert fl.CSV(path, "y", classes="text").labels.tolist() == [0, 1, 0]
    assert fl.CSV(path, "y", classes="numeric").labels.tolist() == [1, 0, 1]
    for cells, words in ((["1", "a"], "'a' is no number"), (["", ""], "no row has a label")):
        with pytest.raises(fl.DataError, match=words):
            fl.CSV(labelled(tmp_path, cells), "y", classes="numeric")


def test_missing_labels_are_no_classes(tmp_path):
    source = fl.CSV(labelled(tmp_path, ["cat", "", "nan", "dog", "cat"]), "y")
    assert source.classes == ["cat", "dog"]
    with pytest.raises(fl.DataError, match=r"line 4: .*'nan' is not one of the classes"):
        source[2]
    source = fl.CSV(labelled(tmp_path, ["", ""]), "y")
    assert source.classes == [] and np.isnan(source.labels).all()


@pytest.mark.parametrize(
    ("train", "held_out"),
    [("train.csv", "val.csv"), ("a_train.csv", "a_test.csv"), ("train/t.csv", "dev/t.csv")],
)
@pytest.mark.parametrize(("cells", "labels"), [("ac", [0, 2]), ("cd", [2, 3])])
def test_a_split_is_numbered_as_its_training_file(tmp_path, train, held_out, cells, labels):
    for name in (train, held_out):
        (tmp_path / name).parent.mkdir(exist_ok=True)
    assert fl.CSV(labelled(tmp_path, "abc", train), "y").classes == ["a", "b", "c"]
    path = labelled(tmp_path, cells, held_out)
    with pytest.raises(fl.DataError, match=rf"'c' would be label .* is 2 in .*{train}") as refusal:
        fl.CSV(path, "y")
    classes = ast.literal_eval(refusal.value.cause.partition("classes=")[2])
    assert fl.CSV(path, "y", classes=classes).labels.tolist() == labels


@pytest.mark.parametrize("train", ["x,y\n1,a\n1,b\n1,c\n", "x,y\n1,p\n1,q\n", "u,v\n1,2\n", ""])
def test_a_split_that_agrees_or_is_unrelated_opens(tmp_path, train):
    write(tmp_path, train, "train.csv")
    assert fl.CSV(labelled(tmp_path, "ab", "test.csv"), "y").labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    "cell", ["16777217", "-1700000001.0", "1.677721700000000000e+07", "9007199254740993"]
)
def test_a_whole_number_that_float32_would_round_is_refused(tmp_path, monkeypatch, cell):
    monkeypatch.setattr(scan, "CHUNK", 1000)
    path = write(tmp_path, "x,id\n" + "0.5,1\n" * 999 + f"0.5,{cell}\n")
    with pytest.raises(fl.DataError, match=r"line 1001: column 2 \('id'\).* dtype='float64'"):
        fl.CSV(path)
    for dtype in (np.float64, np.float32):
        assert fl.CSV(path, dtype=dtype)[-1][0][1] == dtype(cell)
    assert fl.CSV(path, exclude="id").columns == ["x"]
    assert fl.CSV(path, "id").labels[-1] == pytest.approx(float(cell), abs=1)
    with pytest.raises(fl.DataError, match="label_dtype='float64'"):
        fl.CSV(path, ["x", "id"])


@pytest.mark.parametrize("cell", ["16777217", "16,777,217"])
def test_a_rounded_number_is_found_at_any_offset(tmp_path, cell):
    for digits in range(1, 5):
        with pytest.raises(fl.DataError, match="float32 cannot hold"):
            fl.CSV(write(tmp_path, f"{'1' * digits}\t{cell}\n"))


def test_whole_numbers_among_fractions_may_not_collide(tmp_path):
    path = labelled(tmp_path, ["0.5", "16777216", "16777217"])
    for options in ({}, {"label": "y"}):
        with pytest.raises(fl.DataError, match=r"line 4: .*'16777217'"):
            fl.CSV(path, **options)


@pytest.mark.parametrize(
    "cells",
    [["16777216", "4294967296"], ["6.02e23", "1.2345678e+08"], ["123456789.00", "98765432.15"]],
)
def test_large_measurements_are_rounded_as_any_other(tmp_path, cells):
    data = whole(fl.CSV(labelled(tmp_path, cells))).data
    assert data[:, 1].tolist() == np.float32(cells).tolist()
