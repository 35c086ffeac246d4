import re
import runpy
from pathlib import Path

import feedline as fl

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_current():
    page = runpy.run_path(DOCS / "write_api.py")["page"]()
    assert (DOCS / "api.md").read_text(encoding="utf-8") == page, "run `make docs`"


def test_the_reference_has_every_public_name():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    names = [f"fl.{name}" for name in fl.__all__ if name not in ("transforms", "__version__")]
    names += [f"T.{name}" for name in fl.transforms.__all__]
    assert [name for name in names if f"\n### {name}\n" not in page] == []
    assert " at 0x" not in page


def test_every_member_is_described():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    bare = {
        f"{entry.split()[0]}.{member}"
        for entry in page.split("\n### ")
        for member in re.findall(r"(?m)^\| `(\w+).*\|  \|$", entry)
    }
    assert not bare
