import runpy
from pathlib import Path

import numpy as np

import feedline as fl

ROOT = Path(__file__).parents[2]


def test_the_picture_in_the_docs_is_what_the_script_draws(tmp_path):
    runpy.run_path(ROOT / "examples/gallery.py")["main"](tmp_path / "gallery.png")
    drawn, stored = (fl.decode(folder / "gallery.png") for folder in (tmp_path, ROOT / "docs"))
    # Captions differ between versions of FreeType.
    assert (np.abs(drawn.astype(int) - stored) > 8).mean() < 0.03
