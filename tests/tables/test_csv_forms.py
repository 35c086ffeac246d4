"""The ways in which people save a table."""

import bz2
import gzip
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import feedline as fl
from support.tables import skipping, whole, wild, write

VALUES = [[1.5, 2, -3], [4, 5.25, 6], [7, 8, 1250.5]]
BODY = "1.5,2,-3\n4,5.25,6\n7,8,1250.5\n"
NAMED = "a,b,c\n" + BODY
GERMAN = NAMED.replace(",", ";").replace(".", ",")
WITH_HEADER = {
    "plain": NAMED,
    "no last line end": NAMED.strip(),
    "crlf": NAMED.replace("\n", "\r\n"),
    "cr": NAMED.replace("\n", "\r"),
    "cr cr lf": NAMED.replace("\n", "\r\r\n"),
    "byte-order mark": NAMED.encode("utf-8-sig"),
    "utf-16": NAMED.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + NAMED).encode("utf-16-be"),
    "utf-32": NAMED.encode("utf-32"),
    "gzip": gzip.compress(NAMED.encode()),
    "gzip in two members": gzip.compress(NAMED[:9].encode()) + gzip.compress(NAMED[9:].encode()),
    "gzip of utf-16": gzip.compress(NAMED.encode("utf-16")),
    "bzip2": bz2.compress(NAMED.encode()),
    "xz": lzma.compress(NAMED.encode()),
    "semicolons": NAMED.replace(",", ";"),
    "tabs": NAMED.replace(",", "\t"),
    "bars": NAMED.replace(",", "|"),
    "aligned": "  a    b \t c\n1.5    2   -3 \n  4 5.25    6\n  7\t8 1250.5\n",
    "space after commas": NAMED.replace(",", ", "),
    "spaces round commas": NAMED.replace(",", " , "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": 'a,b,c\n"1,5",2,-3\n4,"5,25",6\n7,8,"1250,5"\n',
    "thousands": NAMED.replace("1250.5", '"1,250.5"'),
    "german thousands": GERMAN.replace("1250", "1.250"),
    "french thousands": GERMAN.replace("1250", "1\u202f250"),
    "typeset minus": NAMED.replace("-", "\N{MINUS SIGN}"),
    "quotes": '"' + NAMED.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "blank rows": "\n" + NAMED.replace("\n", "\n \n,,\n") + "\x1a",
    "trailing commas": NAMED.replace("\n", ",\n"),
    "trailing commas below the header": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in NAMED.split()),
    "title": "Results of 2020\n\n" + NAMED,
    "title with a comma": "Results, final\n" + NAMED,
    "padded title": "Results,,\nYear,2020,\n,,\n" + NAMED,
    "excel's hint": "sep=;\n" + GERMAN,
    "numpy.savetxt": "# " + NAMED,
    "numpy.savetxt with spaces": "# " + NAMED.replace(",", " "),
}


@pytest.mark.parametrize("form", WITH_HEADER)
def test_form_with_header(tmp_path, form):
    source = fl.CSV(write(tmp_path, WITH_HEADER[form]))
    assert source.columns == ["a", "b", "c"]
    assert whole(source).data.tolist() == VALUES


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "\ufeff" + BODY,
        "Title\n" + BODY,
        BODY.replace("\n", ",\n"),
        GERMAN[6:],
        BODY.replace(",", " "),
    ],
)
def test_form_without_header(tmp_path, text):
    source = fl.CSV(write(tmp_path, text))
    assert source.columns == [0, 1, 2]
    assert whole(source).data.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1\n2\n", {}, [[1], [2]]),
        ("x\n1\n", {}, [[1]]),
        ("1,2", {}, [[1, 2]]),
        ("a,b\nTRUE,false\n", {}, [[1, 0]]),
        ("?,,1\nNA,2,nan\n", {}, [[np.nan, np.nan, 1], [np.nan, 2, np.nan]]),
        ("a,b\n1,\n2,\n", {}, [[1, np.nan], [2, np.nan]]),
        ("1\t\t3\n4\t5\t\n", {}, [[1, np.nan, 3], [4, 5, np.nan]]),
        ("1,-999\n-,4\n", {"missing": [-999, "-"]}, [[1, np.nan], [np.nan, 4]]),
        ("1,2\n% it's \"x\n3,4\n", {"comment": "%"}, [[1, 2], [3, 4]]),
        ("1,2\r\n\r\n3,4\r5,6\n", {"skip_lines": 3}, [[5, 6]]),
        ("1:2\n3:4\n", {"delimiter": ":"}, [[1, 2], [3, 4]]),
        ("1,2\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, [[1, 2]]),
        ('"x" "y"\n"r1" 1 2\n"r2" 3 4\n', {"columns": ["x", "y"]}, [[1, 2], [3, 4]]),
        (",a\n0,5\n1,6\n", {"columns": "a"}, [[5], [6]]),
        ('n,v\n"a,\n""b""",1\n5" disk,2\n', {"exclude": "n"}, [[1], [2]]),
        ("n,v\nI have 2 or 3,1\nand 4 5 6 7,2\n", {"exclude": "n"}, [[1], [2]]),
        ("ann,,\nbob,1,2\ncy,3,4\n", {"exclude": 0}, [[np.nan, np.nan], [1, 2], [3, 4]]),
    ],
)
def test_small_cases(tmp_path, text, options, expected):
    assert_array_equal(whole(fl.CSV(write(tmp_path, text), **options)).data, expected)


@pytest.mark.parametrize(
    ("text", "line", "column", "options", "expected"),
    [
        ("a;b\n1;1,250\n2;2,500\n", 2, 2, {"decimal": ","}, [[1, 1.25], [2, 2.5]]),
        ("a;b\n1;1,250\n2;2,500\n", 2, 2, {"thousands": ","}, [[1, 1250], [2, 2500]]),
        ("a;b\n1;1.250\n", 2, 2, {"thousands": "."}, [[1, 1250]]),
        ("value\n1,5\n2,25\n", 2, 1, {"decimal": ","}, [[1.5], [2.25]]),
        ("1,2,x\n4,5,6\n7,8,9\n", 1, 3, {"header": True}, [[4, 5, 6], [7, 8, 9]]),
        ("0,1\n.5,1.5\n2.5,3.5\n", 1, 1, {"header": True}, [[0.5, 1.5], [2.5, 3.5]]),
        ("2019,2020\n7,3\n", 1, 1, {"header": False}, [[2019, 2020], [7, 3]]),
    ],
)
def test_ambiguity_names_its_place_and_argument(tmp_path, text, line, column, options, expected):
    path = write(tmp_path, text)
    with pytest.raises(
        fl.DataError, match=rf"line {line}: column {column}: .*{next(iter(options))}="
    ):
        fl.CSV(path)
    assert whole(fl.CSV(path, **options)).data.tolist() == expected


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("1,2\n", 1),
        ("1,2,3,4\n", 1),
        ("a,b,c\n1,2\n", 2),
        ("a,b,c\nkg,m,s\n", 2),
        ("a,b,c\nx,2,3\n", 2),
    ],
)
def test_a_damaged_first_row_is_not_taken_for_a_title(tmp_path, top, line):
    delivered, errors = skipping(fl.CSV(write(tmp_path, top + BODY * 100)))
    assert delivered == list(range(1, 301))
    assert [error.line for error in errors] == [line]


def test_a_late_change_of_notation_is_refused(tmp_path):
    source = fl.CSV(write(tmp_path, "1;2\n" * 500 + "1;2,5\n"))
    with pytest.raises(fl.DataError, match=r"line 501: column 2: '2,5' .*decimal=','"):
        source[500]


def test_thousands_must_be_in_groups_of_three(tmp_path):
    source = fl.CSV(write(tmp_path, "1;1,000\n2;1,5\n3;0,500\n"), thousands=",")
    assert source[0][0].tolist() == [1, 1000]
    for row in (1, 2):
        with pytest.raises(fl.DataError, match="not a number"):
            source[row]


@pytest.mark.parametrize("row", ['"1",2', "1,", ",", "NA,1", "true,1", "1;2", "a,b"])
def test_strict_guesses_nothing(tmp_path, row):
    source = fl.CSV(write(tmp_path, f"\ufeff 1, +2.,\r\n\n{row}\n"), strict=True)
    assert source[0][0].tolist() == [1, 2]
    with pytest.raises(fl.DataError, match="line 3"):
        source[1]


def test_wild_files(test_data):
    for path, facts in wild(test_data, "csv/"):
        data = whole(fl.CSV(path, dtype="float64")).data
        assert data.shape == (facts["rows"], facts["columns"])
        assert data[np.isfinite(data)].sum() == pytest.approx(facts["numeric_sum"], abs=1e-4)
        assert np.isnan(data).sum() == facts["non_numeric_cells"]
        assert np.isinf(data).sum() == facts.get("inf_cells", 0)


def text_of(table, form):
    return "".join(",".join(form % value for value in row) + "\n" for row in table)


RANDOM = np.random.default_rng(0).random((30, 8))


@pytest.mark.parametrize(
    ("names", "body"),
    [
        ("0,1,2", text_of(RANDOM[:, :3] * 100, "%d")),
        ("1,2,3", text_of(RANDOM[:, :3] * 100, "%d")),
        (",0,1", "0,7,5\n1,3,9\n"),
        ("400,450,520", text_of(RANDOM[:, :3] * 1000, "%.2f")),
        ("400.5,450.5", text_of(RANDOM[:, :2], "%.2f")),
        ("7040,1017,5120", text_of(RANDOM[:, :3] * 100, "%d")),
        ("10,20,30,40,50,60,70,80", text_of(RANDOM[:3] * 100, "%d")),
    ],
    ids=range(7),
)
def test_a_header_of_numbers_is_not_taken_for_data(tmp_path, names, body):
    path = write(tmp_path, f"{names}\n{body}")
    with pytest.raises(fl.DataError, match=r"line 1: .*header=True or header=False"):
        fl.CSV(path)
    source = fl.CSV(path, header=True, dtype="float64")
    assert source.columns == names.lstrip(",").split(",")
    expected = np.loadtxt(path, delimiter=",", skiprows=1)
    assert_array_equal(whole(source).data, expected[:, names.startswith(",") :])
    assert len(fl.CSV(path, header=False)) == len(source) + 1


@pytest.mark.parametrize(("scale", "form"), [(2, "%d"), (256, "%d"), (10, "%.1f"), (100, "%.3g")])
def test_ordinary_first_rows_raise_no_doubt(tmp_path, scale, form):
    for seed in range(25):
        table = np.random.default_rng(seed).random((40, 2 + seed % 9)) * scale
        assert len(fl.CSV(write(tmp_path, text_of(table, form)))) == 40


@pytest.mark.parametrize(("rows", "first"), [(3, [0, 1]), (2, [0.5, 1.5])])
def test_the_number_of_rows_settles_the_header_of_a_label_file(tmp_path, rows, first):
    labels = write(tmp_path, "0,1\n.5,1.5\n2.5,3.5\n", "labels.csv")
    assert fl.CSV(write(tmp_path, "7\n" * rows), label_file=labels).labels[0].tolist() == first


def test_a_series_that_pandas_saved_as_labels(tmp_path):
    data, labels = write(tmp_path, "0,1\n5,6\n7,3\n"), write(tmp_path, "0\n1\n0\n", "labels.csv")
    assert fl.CSV(data, label_file=labels, header=True).labels.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1,2,\n", "3,4,5\n", [[1, 2, np.nan], [3, 4, 5]]),
        ("1,2,,,\n", "3,4,,5,\n", [[1, 2, np.nan, np.nan], [3, 4, np.nan, 5]]),
        (",,1,2\n", ",5,3,4\n", [[np.nan, 1, 2], [5, 3, 4]]),
    ],
)
def test_a_column_that_only_late_rows_fill(tmp_path, early, late, expected):
    one_file = write(tmp_path, early * 500 + late)
    two_files = [write(tmp_path, early * 500, "a.csv"), write(tmp_path, late, "b.csv")]
    for path in (one_file, two_files):
        assert_array_equal(whole(fl.CSV(path)).data[[0, -1]], expected)
    assert fl.CSV(one_file, label=-1)[500][1] == expected[1][-1]


def test_a_last_column_that_no_row_fills_is_kept_if_it_is_named(tmp_path):
    path = write(tmp_path, "1,2,\n3,4,\n")
    assert fl.CSV(path, label=-1).labels.tolist() == [2, 4]
    data, labels = whole(fl.CSV(path, label=2))
    assert data.tolist() == [[1, 2], [3, 4]] and np.isnan(labels).all()


def test_patterns_iterators_and_folders_with_notes(tmp_path):
    for name, text in {"a-1.csv": "1,2\n", "a-2.csv": "3,4\n", "README.md": "My data"}.items():
        write(tmp_path, text, name)
    for path in (tmp_path / "a-*.csv", iter(sorted(tmp_path.glob("*.csv"))), tmp_path):
        assert whole(fl.CSV(path)).data.tolist() == [[1, 2], [3, 4]]


def test_classes_that_look_like_one_are_refused(tmp_path):
    path = write(tmp_path, "age,pay\n30,low\n40,high\n50,high.\n")
    with pytest.raises(fl.DataError, match=r"'high\.' .* 'high'.*classes='text'"):
        fl.CSV(path, label="pay")
    assert fl.CSV(path, label="pay", classes="text").labels.tolist() == [2, 0, 1]


def test_all_columns_of_text_are_named_at_once(tmp_path):
    with pytest.raises(fl.DataError, match=r"exclude='name'.*also in 'town', 'job'"):
        fl.CSV(write(tmp_path, "name,age,town,job\nann,30,rome,cook\nbob,40,oslo,vet\n"))
