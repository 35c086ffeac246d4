import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from support.images import reference
from support.records import MXNET


def assert_moments(result, rows):
    np.testing.assert_allclose(result["mean"], np.nanmean(rows, axis=0), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(result["std"], np.nanstd(rows, axis=0), rtol=1e-6)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_channels_agree_with_pillow(feedline, folder, mode):
    pixels = [reference(path, mode).reshape(-1, len(mode)) for path in folder.glob("*/*")]
    result = feedline("stats", folder, "-t", f"Decode({mode!r})", "--json").json
    assert_moments(result, np.concatenate(pixels) / 255)


def test_the_printed_step_normalises(feedline, folder):
    step = feedline("stats", folder).out.splitlines()[-1]
    result = feedline("stats", folder, "-t", step, "--json").json
    np.testing.assert_allclose([result["mean"], result["std"]], [[0] * 3, [1] * 3], atol=1e-3)


def test_damaged_images_and_limit(feedline, damaged, folder):
    result = feedline("stats", damaged, "--json")
    assert (result.json["samples"], "left out 2 damaged samples" in result.err) == (22, True)
    assert feedline("stats", folder, "--limit", 5, "--json").json["samples"] == 5


def test_columns_far_from_zero_with_gaps(feedline):
    rows = np.random.default_rng(0).normal([1e9, 0], [1, 5], (3000, 2))
    rows[::7, 1] = np.nan
    np.savetxt("t.csv", np.c_[rows, rows[:, 0] * np.nan], "%.17g", ",", header="a,b,c", comments="")
    result = feedline("stats", "t.csv", "-o", "dtype=float64", "--json").json
    assert (result["names"], result["mean"].pop(), result["std"].pop()) == ([*"abc"], None, None)
    assert_moments(result, rows)


def test_sparse_columns(feedline):
    rows = load_svmlight_file(MXNET / "data.libsvm", dtype=np.float32)[0].toarray()
    assert_moments(feedline("stats", MXNET / "data.libsvm", "--json").json, rows.astype(float))


def test_normalised_figures_are_not_offered_to_normalize(feedline, folder):
    result = feedline("stats", folder, "-t", "eval")
    assert "after Normalize" in result.err
    assert "T.Normalize" not in result.out
