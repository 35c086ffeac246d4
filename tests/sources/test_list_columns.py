"""Which column of a list of images is the label, and which cells are classes."""

import numpy as np
import pytest

import feedline as fl
from feedline._sources.image_list import unchecked_list
from feedline._sources.labels import typed_labels
from support.layouts import make, pasted, refusal


@pytest.fixture
def listed(tmp_path):
    def write(text, name="list.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def column_of(cells, name="kind"):
    return f"file,{name}\n" + "".join(f'{n}.jpg,"{cell}"\n' for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    "text",
    [
        "label,fold,path\n3,0,a.jpg\n5,1,b.jpg\n",
        "fold,path,Label,note\n0,a.jpg,3,\n1,b.jpg,5,blurred\n",
        "path,weight,label\na.jpg,0.5,3\nb.jpg,2,5\n",
        "path,mask,label\na.jpg,a.png,3\nb.jpg,b.png,5\n",
        "id,fold,path,label\n-,-,-,(class)\n7,0,a.jpg,3\n8,1,b.jpg,5\n",
        "label path\n3 a.jpg\n5 b.jpg\n",
        "path split label\na.jpg train 3\nb.jpg val 5\n",
        "# label,fold,path\n3,0,a.jpg\n5,1,b.jpg\n",
        "id,file,age\n17,a.jpg,3\n4,b.jpg,5\n",
        "file,image_id,age\na.jpg,x7,3\nb.jpg,x4,5\n",
        ",file,age\n7,a.jpg,3\n7,b.jpg,5\n",
        '"file","age"\n"1","a.jpg",3\n"2","b.jpg",5\n',
        "class,fold,file\n3,0,a.jpg\n5,1,b.jpg\n",
        "file,width,height,target,url\na.jpg,9,9,3,http://x/\nb.jpg,9,9,5,http://y/\n",
        "1,3,a.jpg\n0,5,b.jpg\n",
        "17\t3\ta.jpg\n4\t5\tb.jpg\n",
    ],
)
def test_the_label_is_found(listed, text):
    source = fl.open(listed(text))
    assert [key[-6:] for key in source.keys] == ["/a.jpg", "/b.jpg"]
    assert source.labels.tolist() == [3, 5]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("x,y,path\n0,2,a.jpg\n1,4,b.jpg\n", [[0, 2], [1, 4]]),
        ("file,x,y,width,height\na.jpg,1,2,3,4\n", [[1, 2, 3, 4]]),
        ("file,id\na.jpg,7\nb.jpg,7\n", [7, 7]),
        ("id,file\n1,a.jpg\n2,b.jpg\n", [0, 0]),
        ("file,caption\na.jpg,a kite\nb.jpg,a dog\n", [0, 0]),
        ("url,kind\nhttps://a.example/?id=1,3\nhttps://a.example/?id=2,5\n", [3, 5]),
        ("file,time\na.jpg,night\nb.jpg,day\n", [1, 0]),
        ("file,height\na.jpg,170\nb.jpg,182\n", [170, 182]),
        ("file,breed,split\na.jpg,pug,train\nb.jpg,boxer,val\n", [1, 0]),
    ],
)
def test_other_plain_lists(listed, text, labels):
    assert fl.ImageList(listed(text)).labels.tolist() == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3,0,a.jpg\n5,1,b.jpg\n", "first column may be an id or a label"),
        ("3\t0\ta.jpg\n5\t1\tb.jpg\n3\t1\tc.jpg\n", "first column may be an id or a label"),
        ("3,a.jpg,0\n5,b.jpg,1\n", "both sides"),
        ("age,fold,file\n3,0,a.jpg\n5,1,b.jpg\n", "the label, of 'age', 'fold'"),
        ("file,class,weight\na.jpg,3,1\nb.jpg,5,1\n", "the label, of 'class', 'weight'"),
        ("id,file\n3,a.jpg\n5,b.jpg\n", "'id' may be an id or the label"),
    ],
)
def test_unclear_columns_are_refused(listed, text, message):
    cause = refusal(fl.open, path := listed(text), message)
    assert fl.open(path, **pasted(cause, "label=")).labels.tolist()[:2] == [3, 5]
    assert not fl.open(path, label=[]).labels.any()


def test_columns_can_be_chosen(listed):
    path = listed("a,file,b\n1,a.jpg,2\n")
    assert fl.ImageList(path, label=["b", 0]).labels.tolist() == [[2, 1]]
    assert fl.ImageList(path, [7], label=[]).labels.tolist() == [7]
    for label, message in (("c", "no single column"), (3, "outside"), (-2, "of the paths")):
        refusal(fl.ImageList, path, message, label=label)


@pytest.mark.parametrize(
    ("cells", "name", "message"),
    [
        (["3", "3 7", "1 7"], "kind", "line 3: the label '3 7' holds several"),
        (["cat|dog", "owl"], "kind", "several"),
        (["cat;dog", "owl"], "kind", "several"),
        (["cat,dog", "owl"], "kind", "several"),
        (["cat, dog", "cat, owl"], "kind", "several"),
        (["['cat']", "['dog']"], "kind", "several"),
        (["cat", "dog", "cat dog"], "label", "'cat dog' holds several"),
        (["haze primary", "cloudy"], "tags", "several"),
        (["clear primary", "clear primary water", "cloudy"], "kind", "several"),
        (["masks/1.png", "masks/2.png"], "label", "is a path"),
        (["masks/1", "masks/2"], "mask", "is a path"),
        (["1.xml", "2.xml"], "kind", "is a path"),
        (["a red kite flies over a field", "two dogs run along the wet beach"], "text", "caption"),
        (["cat", "dog", "nan"], "kind", "missing label"),
        (["cat", "CAT"], "kind", "another spelling of 'cat'"),
        (["cat", "cat."], "kind", "another spelling"),
        (["cat", "\uff43at"], "kind", "another spelling"),
    ],
)
def test_doubtful_cells_become_classes_only_on_request(listed, cells, name, message):
    cause = refusal(fl.open, path := listed(column_of(cells, name)), message)
    assert fl.open(path, **pasted(cause, "classes=")).classes == sorted(cells)
    assert unchecked_list(path, None).classes == sorted(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["cat", "tabby cat", "hot dog", "dog"],
        ["red shirt", "blue shirt", "red dress", "blue dress"],
        ["tench, Tinca tinctoria", "goldfish, Carassius auratus", "kite"],
        ["Boeing 747", "Boeing 737", "F/A-18", "A340-300"],
        ["/a/abbey", "T-shirt/top", "St. Bernard", "none"],
        ["(0, 10]", "(10, 20]", "[20, 30)", "[0-10)", "18 - 24", "10 to 20", "1,000-2,000"],
        ["a", "A", "(", "|", ";", ","],
    ],
)
def test_plain_names_are_classes(listed, cells):
    assert fl.ImageList(listed(column_of(cells, "label"))).classes == sorted(cells)


@pytest.mark.parametrize("text", ["file,label\na.jpg,\nb.jpg,\n", "label,file\n,a.jpg\n,b.jpg\n"])
def test_an_empty_label_column_is_refused(listed, text):
    cause = refusal(fl.open, path := listed(text), "label column is empty")
    assert fl.open(path, **pasted(cause, "label=")).classes == []


def test_a_list_without_labels_names_the_annotations_of_its_images(listed, tmp_path):
    path = listed("images/a.jpg\n", "train.txt")
    make(tmp_path, "images/a.jpg", "labels/a.txt")
    listed("a red kite", "labels/a.txt")
    assert fl.open(path).labels.tolist() == [0]
    listed("3 0.5 0.5 0.1 0.1", "labels/a.txt")
    cause = refusal(fl.open, path, r"labels/a\.txt may hold some")
    assert fl.open(path, **pasted(cause, "label=")).labels.tolist() == [0]


def test_a_missing_label_is_no_class(listed):
    refusal(fl.open, listed("file,label\na.jpg,cat\nb.jpg,\n"), "line 3: the label is empty")
    refusal(fl.ImageList, [("a.jpg", "cat"), ("b.jpg", "dog"), ("c.jpg", np.nan)], r"c\.jpg")


def test_a_row_of_totals_is_no_image(listed):
    refusal(fl.open, listed("n,file,label\n1,a.jpg,3\nTotal,,3\n"), "line 3: it names no image")


def test_classes_number_the_labels(listed):
    path = listed("a.jpg,10\nb.jpg,2\n")
    assert fl.ImageList(path, classes="numeric").labels.tolist() == [1, 0]
    assert fl.ImageList(path, classes="text").labels.tolist() == [0, 1]
    assert fl.ImageList(path, classes=["1", "2", "10"]).labels.tolist() == [2, 1]
    refusal(fl.ImageList, path, "line 1: the label 10 is not in `classes`", classes=list("abc"))


def test_a_list_that_lacks_a_class_of_the_training_list_is_refused(listed):
    listed(column_of("abc"), "train.csv")
    cause = refusal(fl.open, path := listed(column_of("ac"), "val.csv"), "lacks the class 'b'")
    assert fl.open(path, **pasted(cause, "classes=")).labels.tolist() == [0, 2]
    for cells in ("ab", "xy"):
        assert fl.open(listed(column_of(cells), "test.csv")).classes == list(cells)


def test_large_whole_numbers_stay_apart(listed, tmp_path):
    make(tmp_path, "a.jpg", "b.jpg")
    source = fl.ImageList(listed("a.jpg 16777216 0.5\nb.jpg 16777217 0.5\n"))
    assert fl.Loader(source, batch_size=2).peek().label[:, 0].tolist() == [2**24, 2**24 + 1]
    assert typed_labels(np.array([[2.0**24 + 1, 2]])).tolist() == [[2**24 + 1, 2]]
    assert typed_labels(np.array([[2.0**24, 0.1, 1e30]])).dtype == np.float32
    huge = [2**63 - 1, 2**63 - 2]
    assert fl.ImageList(listed(column_of(huge))).labels.tolist() == huge
    refusal(fl.open, listed(column_of([f"{2**53}.0", f"{2**53 + 1}.0"])), "line 3.*too large")
    for labels in ([2**64, 2**64 + 1], [2**60 + 1, 0.5]):
        cause = refusal(fl.open, path := listed(column_of(labels)), "too large")
        assert sorted(fl.open(path, **pasted(cause, "classes=")).labels) == [0, 1]
        refusal(fl.ImageList, zip(["a.jpg", "b.jpg"], labels, strict=True), "too large")


def test_rocal_takes_columns_by_position(listed):
    path = listed("label,fold,path\n3,0,a.jpg\n5,1,b.jpg\n")
    assert unchecked_list(path, None).labels.tolist() == [0, 1]
