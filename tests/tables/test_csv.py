import math
from decimal import Decimal, localcontext
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import feedline as fl
from support.tables import skipping, whole, write

FIXTURES = Path(__file__).parents[1] / "fixtures/mxnet"
PETS = "id,size,kind,age\n1,2.5,dog,3\n2,1.5,cat,4\n3,0.5,dog,5\n"


def nearest_float32(text):
    """By exact arithmetic, since going through a double would round twice."""
    exact = Fraction(text)
    guess = np.float32(float(text))
    around = [np.nextafter(guess, np.float32(side)) for side in (-np.inf, np.inf)]
    return min(
        [guess, *around], key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.uint32) & 1)
    )


def test_floats_are_correctly_rounded(tmp_path):
    random = np.random.default_rng(0)
    values = random.standard_normal(600) * 10.0 ** random.integers(-44, 37, 600)
    texts = [form % value for value in values for form in ("%.18e", "%.8g", "%.6f", "%.17g")]
    with localcontext(prec=200):
        for low in random.uniform(0.01, 1e9, 300).astype(np.float32):
            halfway = (Decimal(float(low)) + Decimal(float(np.nextafter(low, low * 2)))) / 2
            texts += [
                str(halfway),
                f"{halfway:.17e}",
                f"{halfway:.14e}",
                str(halfway + Decimal("1e-40")),
            ]
    texts += ["+.5", "7.", "1E3", "010", "1e-400", "0e999", "0." + "0" * 400 + "1e401"]
    path = write(tmp_path, "".join(f"{text},{text}\n" for text in texts))
    for dtype, reference in (("float32", nearest_float32), ("float64", float)):
        data = whole(fl.CSV(path, dtype=dtype)).data
        assert data.dtype == dtype
        assert data.T.tolist() == [[float(reference(text)) for text in texts]] * 2


def test_special_floats(tmp_path):
    (row,) = fl.CSV(write(tmp_path, "-0,inf,-Infinity,NaN"))[0]
    assert_array_equal(row, [0, np.inf, -np.inf, np.nan])
    assert math.copysign(1, row[0]) == -1


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
def test_integers_are_exact_or_refused(tmp_path, dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    good = [least, most, most - 1, "010", "+9", "3.0", "1e2", "2.50e1"]
    bad = {least - 1: "fit", most + 1: "fit", 2**64 + 1: "fit", "1e30": "fit", "inf": "fit"}
    bad |= {"1.5": "whole", "NA": "missing", "nan": "missing", "1x": "number", "0x10": "number"}
    source = fl.CSV(write(tmp_path, "\n".join(map(str, [*good, *bad]))), dtype=dtype)
    assert [source[row][0].item() for row in range(8)] == [least, most, most - 1, 10, 9, 3, 100, 25]
    for row, reason in enumerate(bad.values(), len(good)):
        with pytest.raises(fl.DataError, match=f"line {row + 1}: column 1: .*{reason}"):
            source[row]


def test_columns_by_name_position_and_slice(tmp_path):
    path = write(tmp_path, PETS)
    for options in ({"columns": ["age", 1]}, {"columns": slice(None, None, -2)}):
        source = fl.CSV(path, "id", **options)
        data, label = whole(source)
        assert source.columns == ["age", "size"]
        assert data.tolist() == [[3, 2.5], [4, 1.5], [5, 0.5]]
        assert label.tolist() == [1, 2, 3]
    assert fl.CSV(path, -1, exclude=["id", "kind"]).columns == ["size"]
    assert fl.CSV(path, ["age", "id"], columns=1).labels.tolist() == [[3, 1], [4, 2], [5, 3]]


def test_text_labels_are_classes(tmp_path):
    path = write(tmp_path, PETS + "4,1,dog,1\n" * 300 + '5,1," ant ",1\n')
    source = fl.CSV(path, "kind")
    assert source.classes == ["ant", "cat", "dog"]
    assert source.labels.dtype == np.int64
    assert source.labels[[0, 1, -1]].tolist() == [2, 1, 0]
    given = fl.CSV(path, "kind", classes=["dog", "cat"])
    assert [given[row][1] for row in range(3)] == [0, 1, 0]
    with pytest.raises(fl.DataError, match=r"line 305: column 3 \('kind'\): 'ant' is not one"):
        given[-1]


def test_classes_in_another_encoding(tmp_path):
    path = write(tmp_path, "1,café\n2,thé\n".encode("cp1252"))
    with pytest.raises(fl.DataError, match="encoding="):
        fl.CSV(path, 1)
    assert fl.CSV(path, 1, encoding="cp1252").classes == ["café", "thé"]


def test_accents_may_be_spelled_either_way(tmp_path):
    source = fl.CSV(write(tmp_path, "1,caf\u00e9\n2,cafe\u0301\n3,tea\n"), 1)
    assert (source.classes, source.labels.tolist()) == (["caf\u00e9", "tea"], [0, 0, 1])


def test_the_type_of_labels_follows_from_the_whole_file(tmp_path):
    text = "1,2.0\n" * 500
    assert fl.CSV(write(tmp_path, text + f"1,{2**63 - 1}"), 1).labels[-1] == 2**63 - 1
    assert fl.CSV(write(tmp_path, text + "1,0.5"), 1).labels.dtype == np.float32
    assert fl.CSV(write(tmp_path, text), 1, label_dtype=np.float64).labels.dtype == np.float64
    assert fl.CSV(write(tmp_path, text)).labels is None


def test_shapes_and_a_label_file():
    source = fl.CSV(
        FIXTURES / "data.csv", shape=(2, 3), label_file=FIXTURES / "label4.csv", label_shape=(2, 2)
    )
    batch = whole(source, shuffle=True)
    for field, name, shape in (("data", "data", (2, 3)), ("label", "label4", (2, 2))):
        expected = np.loadtxt(FIXTURES / f"{name}.csv", np.float32, delimiter=",")
        assert_array_equal(batch[field], expected.reshape(-1, *shape)[batch.indices])


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        ("1\n2\n", "b\na\n"),
        ("x\n1\n2\n", "y\nb\na\n"),
        ("x\n1\n2\n", "b\na\n"),
        ("1\n2\n", "y\n1\n0\n"),
    ],
)
def test_a_label_file_may_have_classes_or_a_header(tmp_path, data, labels):
    source = fl.CSV(write(tmp_path, data), label_file=write(tmp_path, labels, "labels"))
    assert source.labels.tolist() == [1, 0]


def test_faults_of_a_label_file_name_it(tmp_path):
    data = write(tmp_path, "1\n2\n3\n")
    with pytest.raises(fl.DataError, match=r"labels: it has 2 rows of labels, but .* has 3"):
        fl.CSV(data, label_file=write(tmp_path, "1\n2\n", "labels"))
    with pytest.raises(fl.DataError, match=r"line 3: its label is bad: .*labels, line 4: column 1"):
        fl.CSV(data, label_file=write(tmp_path, "1\n2\n\nx\n", "labels"))[2]


def test_every_bad_row_is_named_and_skipped(tmp_path):
    lines = ["1,2,3"] * 1000
    bad = {
        300: ("1,x,3", "column 2 ('b'): 'x' is not a number"),
        301: ("1,2", "2 cells instead of 3"),
    }
    bad |= {650: ("1,2,3,4", "4 cells"), 700: ("1e50,2,3", "fit float32"), 999: ("a,b,c", "header")}
    for row, (line, _) in bad.items():
        lines[row] = line
    delivered, errors = skipping(fl.CSV(write(tmp_path, "Title\na,b,c\r\n" + "\n\r\n".join(lines))))
    assert delivered == [row for row in range(1000) if row not in bad]
    assert [(error.index, error.line) for error in errors] == [(row, 3 + 2 * row) for row in bad]
    assert all(words in error.cause for error, (_, words) in zip(errors, bad.values(), strict=True))


def test_several_files_are_one_stream(tmp_path):
    write(tmp_path, "x,y\n1,b\n2,b", "part-0")
    write(tmp_path, "", "part-1")
    write(tmp_path, "x,y\n", "part-2")
    write(tmp_path, "Title\nx,y\n3,a\n", "part-3")
    write(tmp_path, "done", "_SUCCESS")
    data, label = whole(fl.CSV(tmp_path, "y"))
    assert (data.tolist(), label.tolist()) == ([[1], [2], [3]], [1, 1, 0])
    with pytest.raises(fl.DataError, match=r"other: its columns are \['y', 'x'\]"):
        fl.CSV([tmp_path / "part-0", write(tmp_path, "y,x\na,1\n", "other")], "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"line 2: column 3 \('kind'\) holds text such as 'dog'; pass exclude='kind'"),
        ({"label": "knid"}, "the columns are 'id', 'size', 'kind', 'age'"),
        ({"label": 4}, "columns 0 to 3"),
        ({"label": "kind", "header": False}, "position"),
        ({"label": 2, "shape": (2, 2)}, r"needs 4 values, but a row has 3"),
        ({"label": 0, "columns": [0, 1]}, "both"),
        ({"label": 2, "label_file": "x"}, "not both"),
        ({"columns": [0, "id"]}, "twice"),
        ({"classes": ["a"]}, "need label"),
        ({"dtype": "complex64"}, "dtype must be one of"),
        ({"delimiter": "ab"}, "one character"),
        ({"decimal": ",", "thousands": ","}, "differ"),
        ({"encoding": "klingon"}, "encoding"),
    ],
)
def test_wrong_arguments(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        fl.CSV(write(tmp_path, PETS), **options)
