import runpy
from pathlib import Path

import numpy as np

import feedline as fl

ROOT = Path(__file__).parents[2]


def test_the_picture_in_the_docs_is_what_the_script_draws(tmp_path):
    script = runpy.run_path(ROOT / "examples/gallery.py")
    script["main"](tmp_path / "gallery.png")
    drawn, stored = (fl.decode(folder / "gallery.png") for folder in (tmp_path, ROOT / "docs"))
    # Only the tiles, since the captions differ between versions of FreeType.
    height, caption, gap = script["CELL"][1], script["CAPTION"], script["GAP"]
    tiles = (np.arange(len(stored)) - gap) % (height + caption + gap) < height
    np.testing.assert_array_equal(drawn[tiles], stored[tiles])
