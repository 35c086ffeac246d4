import os
from unicodedata import normalize

import numpy as np
import pytest

import feedline as fl
from support.images import encode, picture, reference
from support.processes import run_python
from support.records import MXNET


def from_text(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    return fl.ImageList(tmp_path / "list.txt", **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "a/x y.jpg 3\nb/é.PNG 10\n",
        "a/x y.jpg   3  \r\n\r\nb/é.PNG 10",
        "a/x y.jpg\t3\rb/é.PNG\t10\r",
        "# made by a script\na\\x y.jpg 3.0\nb\\é.PNG 1e1\n",
        "file,label\na/x y.jpg,3\nb/é.PNG, 10\n,\n",
        'Training set;\n\n"file";"label"\n"a/x y.jpg";"3";\n"b/é.PNG";"10";\n',
        "3,a/x y.jpg\n10,b/é.PNG\n",
        "7\t3.000000\ta/x y.jpg\n8\t10.000000\tb/é.PNG\n",
    ],
)
def test_lists_as_people_write_them(tmp_path, text, encoding):
    source = from_text(tmp_path, text, encoding)
    assert source.keys == [f"{tmp_path}/a/x y.jpg", f"{tmp_path}/b/é.PNG"]
    assert (source.labels.tolist(), source.labels.dtype) == ([3, 10], np.int64)


def test_mxnets_lists():
    source = fl.ImageList(MXNET / "multi.lst", root=MXNET / "images")
    image, label = source[0]
    np.testing.assert_array_equal(image, reference(MXNET / "images/ash/00.jpg"))
    np.testing.assert_array_equal(label, np.float32([3.603, -0.662, -2.067]))


def test_labels_in_words(tmp_path):
    text = "1.jpg tabby cat\n2.jpg dog\n3.jpg tabby cat\n"
    source = from_text(tmp_path, text)
    assert (source.classes, source.labels.tolist()) == (["dog", "tabby cat"], [1, 0, 1])
    assert from_text(tmp_path, text, classes=["tabby cat", "x", "dog"]).labels.tolist() == [0, 2, 0]


def test_a_quoted_cell_may_span_lines(tmp_path):
    source = from_text(tmp_path, 'file,note,label\na.jpg,"an owl,\n\n5"" high",3\nb.jpg,5" cat,7\n')
    assert source.labels.tolist() == [3, 7]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("x;y,3,a.jpg", "a.jpg"),
        ("0,5;3;a.jpg", "a.jpg"),
        ("1 2,3,a.jpg", "a.jpg"),
        ("x\t3\ta,b.jpg", "a,b.jpg"),
    ],
)
def test_the_delimiter_is_the_one_beside_the_path(tmp_path, line, name):
    source = from_text(tmp_path, line, label=1)
    assert (source.keys, source.labels.tolist()) == ([f"{tmp_path}/{name}"], [3])


def test_paths_from_python(folder):
    paths = sorted(folder.glob("cat/*"))[:2]
    assert fl.ImageList(paths).labels.tolist() == [0, 0]
    assert fl.ImageList(paths, [0.5, 2]).labels.dtype == np.float32
    assert fl.ImageList(zip(paths, [2**60 + 1, 4], strict=True)).labels.tolist() == [2**60 + 1, 4]
    assert fl.ImageList(["cat/000.jpg"], root=folder).keys == [str(paths[0])]
    with pytest.raises(ValueError, match="1 labels for 2 images"):
        fl.ImageList(paths, [1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no images"),
        ("a.jpg 1\nb.jpg\n", "line 2: it has 1 fields"),
        ("a.jpg 1\nb.jpg 2\nc.jpg N/A\n", "line 3: the label 'N/A' is not a number"),
        ("a.jpg;0,5\nb.jpg;1,5\n", "line 1: the label '0,5' is not a number"),
        ("4,a.jpg,1\n", "line 1: there are fields on both sides"),
    ],
)
def test_unclear_lists_name_the_line(tmp_path, text, message):
    with pytest.raises(fl.DataError, match=rf"list\.txt.*{message}"):
        from_text(tmp_path, text)


def test_one_class_however_its_accent_is_encoded(tmp_path):
    (tmp_path / "list.csv").write_text("a.jpg,caf\u00e9\nb.jpg,cafe\u0301\nc.jpg,bar\n")
    assert fl.ImageList(tmp_path / "list.csv").labels.tolist() == [1, 1, 0]


def test_a_tab_in_a_label_loses_no_line(tmp_path):
    (tmp_path / "list.csv").write_text("a.jpg,snowy\towl\nb.jpg,cat\n")
    assert fl.ImageList(tmp_path / "list.csv").classes == ["cat", "snowy\towl"]


def test_accented_names_in_an_ascii_locale(tmp_path):
    (tmp_path / "é.png").write_bytes(encode(picture(3, 4), "PNG"))
    (tmp_path / "list.txt").write_text("é.png 1\n")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    code = "import sys, feedline as fl; print(fl.ImageList(sys.argv[1])[0][0].shape)"
    result = run_python(code, tmp_path / "list.txt", env=ascii_only)
    assert result.stdout == "(3, 4, 3)\n", result.stderr


@pytest.mark.parametrize("listed", ["NFC", "NFD"])
@pytest.mark.parametrize("stored", [("NFC", "NFC"), ("NFD", "NFD"), ("NFD", "NFC")])
def test_a_file_is_found_however_its_accents_are_encoded(tmp_path, listed, stored):
    file = tmp_path / normalize(stored[0], "été") / normalize(stored[1], "한글.jpg")
    file.parent.mkdir()
    file.write_bytes(encode(picture(8, 8)))
    source = from_text(tmp_path, normalize(listed, "été/한글.jpg 0\nété\\한글.jpg 1\n"))
    assert source.keys == [str(file)] * 2


def test_files_that_differ_only_in_that_encoding_stay_apart(tmp_path):
    files = [tmp_path / normalize(form, "é.jpg") for form in ("NFD", "NFC")]
    for file in files:
        file.touch()
    assert from_text(tmp_path, "\n".join(file.name for file in files)).keys == list(map(str, files))


def test_a_list_of_urls(tmp_path):
    (tmp_path / "list.txt").write_text("s3://bucket/a.jpg 1\n./b.jpg 2\n")
    source = fl.ImageList(tmp_path / "list.txt", root="gs://other/")
    assert source.keys == ["s3://bucket/a.jpg", "gs://other/b.jpg"]


def test_a_table_saved_with_its_row_numbers(tmp_path):
    (path := tmp_path / "list.csv").write_text(",file,label\n0,a.jpg,5\n1,b.jpg,3\n")
    assert fl.ImageList(path).labels.tolist() == [5, 3]
    path.write_text(",file\n0,a.jpg\n1,b.jpg\n")
    assert fl.ImageList(path).labels.tolist() == [0, 0]
    path.write_text("label,file\n0,a.jpg\n1,b.jpg\n")
    assert fl.ImageList(path).labels.tolist() == [0, 1]
    path.write_text("7,a.jpg,5\n2,b.jpg,3\n")
    with pytest.raises(fl.DataError, match="both sides"):
        fl.ImageList(path)


def test_a_wrong_root_or_a_folder_names_the_remedy(tmp_path):
    (path := tmp_path / "list.txt").write_text("a.jpg 5\n")
    with pytest.raises(fl.DataError, match=r"a\.jpg: cannot be read.*pass root="):
        fl.ImageList(path)[0]
    with pytest.raises(fl.DataError, match=r"fl\.ImageFolder"):
        fl.ImageList(tmp_path)
