"""Joined sources mean the same by their columns and classes."""

import ast

import numpy as np
import pytest

import feedline as fl
from support.tables import whole, write


def table(folder, text, label="y", **options):
    return fl.CSV(write(folder, text, f"{len(list(folder.iterdir()))}.csv"), label, **options)


@pytest.mark.parametrize("join", [fl.Concat, lambda parts: fl.Mix(parts, [1, 1])])
def test_columns_are_matched_by_name(tmp_path, join):
    first = table(tmp_path, "a,b,c,y\n1,2,3,0\n")
    second = table(tmp_path, "c,target,a,b\n6,1,4,5\n", "target")
    for part in (second, fl.Subset(second, [0]), fl.Concat([second])):
        assert sorted(whole(join([first, part])).data.tolist()) == [[1, 2, 3], [4, 5, 6]]


def test_columns_of_labels_are_matched_by_name(tmp_path):
    texts = "x,u,v\n0,1,2\n", "x,v,u\n0,4,3\n"
    joined = fl.Concat([table(tmp_path, text, slice(1, 3)) for text in texts])
    assert joined.labels.tolist() == whole(joined).label.tolist() == [[1, 2], [3, 4]]


def test_other_columns_are_refused(tmp_path):
    parts = [table(tmp_path, "a,b,y\n1,2,0\n"), table(tmp_path, "a,c,y\n3,4,0\n")]
    with pytest.raises(fl.DataError, match=r"lacks \['b'\] and adds \['c'\].*columns=\"position\""):
        fl.Concat(parts)
    assert whole(fl.Concat(parts, columns="position")).data.tolist() == [[1, 2], [3, 4]]


def test_a_source_without_names_joins_by_its_numbers(tmp_path):
    named = table(tmp_path, "a,b,y\n1,2,dog\n3,4,cat\n")
    joined = fl.Concat([table(tmp_path, "5,6,7\n", -1), named])
    assert joined.classes == ["cat", "dog"]
    assert [field.tolist() for field in whole(joined)] == [[[5, 6], [1, 2], [3, 4]], [7, 1, 0]]


def test_the_refusal_of_classes_has_the_list_that_settles_it(tmp_path):
    texts = "x,y\n1,cat\n1,owl\n", "x,y\n1,dog\n1,owl\n"
    with pytest.raises(fl.DataError, match="label 0 means 'dog'") as refusal:
        fl.Concat([table(tmp_path, text) for text in texts])
    classes = ast.literal_eval(refusal.value.cause.partition("classes=")[2])
    joined = fl.Concat([table(tmp_path, text, classes=classes) for text in texts])
    assert joined.labels.tolist() == [0, 2, 1, 2]


def test_one_name_with_two_numbers_is_refused(tmp_path):
    first, second = (table(tmp_path, "x,y\n1,0\n") for _ in range(2))
    first.classes, second.classes = ["crane"], ["", "crane"]
    with pytest.raises(fl.DataError, match=r"'crane' is label 1 in sources\[1\], but 0"):
        fl.Concat([first, second])
    second.classes = ["crane", "crane"]
    assert fl.Concat([first, second, second]).classes == ["crane", "crane"]


def test_integers_are_not_rounded_to_join_floats():
    data = np.zeros((2, 1))
    labels = np.float32([0.5, 1]), np.array([2**24, 2**24 + 1])
    joined = fl.Concat([fl.TensorDataset(data, own) for own in labels])
    assert joined[2][1] == 2**24
    for read in (lambda: joined[3], lambda: joined.labels):
        with pytest.raises(fl.DataError, match=r"record 1: its label has 16777217.*float32"):
            read()
