import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline._preview.sheet import GAP, SIDE, SIDE_WITH_BOXES
from support.images import reference
from support.records import MXNET


def test_the_sheet_shows_the_chosen_samples(feedline, folder):
    recipe = f"T.Resize(({SIDE}, {SIDE})), Normalize(IMAGENET_MEAN, IMAGENET_STD)"
    options = "-t", recipe, "-n", 3, "--columns", 3, "--output", "a.png", "--json"
    indices = feedline("preview", folder, *options).json["indices"]
    sheet, keys = reference("a.png").astype(int), fl.ImageFolder(folder).keys
    for column, index in enumerate(indices):
        expected = Image.fromarray(reference(keys[index])).resize((SIDE, SIDE), Image.BILINEAR)
        tile = sheet[GAP:, GAP + column * (SIDE + GAP) :][:SIDE, :SIDE]
        assert abs(tile - expected).max() <= 2
    assert feedline("preview", folder, *options, "--seed", 1).json["indices"] != indices


@pytest.mark.parametrize("name", ["det.rec", "multi.rec", "mnist-images-idx3-ubyte"])
@pytest.mark.parametrize("recipe", [[], ["-t", "none"]])
def test_other_sources(feedline, name, recipe):
    result = feedline("preview", MXNET / name, "-n", 2, *recipe)
    assert (result.code, result.err) == (0, "")
    assert (
        reference("preview.png").shape[1]
        == 2 * (SIDE_WITH_BOXES if "det" in name else SIDE) + 3 * GAP
    )


def test_damaged_samples_are_left_out(feedline, damaged):
    result = feedline("preview", damaged, "-n", 50)
    assert result.out.startswith("Saved 22 samples as preview.png")
    assert "left out 2 damaged samples" in result.err


def test_refusals(feedline, folder):
    np.save("rows.npy", np.ones((3, 3)))
    assert "preview needs images" in feedline("preview", "rows.npy").err
    assert feedline("preview", folder, "--output", "nowhere/a.png").code == 3


def test_a_segmentation_is_painted_but_for_background(feedline, tmp_path):
    classes = np.zeros((SIDE_WITH_BOXES, SIDE_WITH_BOXES), np.uint8)
    classes[:, :30], classes[:, 30:60] = 3, 255
    Image.new("RGB", classes.shape).save(tmp_path / "a.png")
    (tmp_path / "maps").mkdir()
    Image.fromarray(classes).save(tmp_path / "maps" / "a.png")
    (tmp_path / "a.json").write_text(
        '{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [], "categories": []}'
    )
    assert feedline("preview", "a.json", "-o", "segmentation=maps", "-t", "none").code == 0
    painted = reference("preview.png")[GAP + 9, GAP:-GAP].any(axis=1)
    assert painted.nonzero()[0].tolist() == list(range(30))
