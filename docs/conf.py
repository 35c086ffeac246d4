"""The Sphinx configuration of the manual. `make docs` builds it into build/site."""

import contextlib
import re
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.autodoc.mock import mock

import feedline

project = "feedline"
release = feedline.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]

myst_heading_anchors = 3  # so that links to headings work as they do on GitHub
smartquotes_action = "D"  # dashes only: docstrings have arguments in straight quotes

html_theme = "furo"
html_title = f"feedline {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
toc_object_entries_show_parents = "hide"

default_role = "literal"  # docstrings put code between single backticks
add_module_names = False
autodoc_default_options = {
    "members": True,
    # The members of these base classes are described once, and not again under each subclass.
    "inherited-members": "Source, Transform, Mapping, BaseException, object, tuple, str",
}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
maximum_signature_line_length = 1000
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False  # keeps "rank, world_size: ..." as one entry


def hide_private_parameters(*event: Any) -> tuple[str, str] | None:
    *_, signature, returns = event
    return signature and (re.sub(r"(, \*)?, _\w+=[^,)]*", "", signature), returns)


def escape_asterisks(*event: Any) -> None:
    """Docstrings are plain text, in which the * of a file pattern is no emphasis."""
    lines = event[-1]
    lines[:] = [re.sub(r"(`.*?`)|\*", lambda found: found[1] or r"\*", line) for line in lines]


def setup(app: Sphinx) -> None:
    # The manual needs no PyTorch. autodoc_mock_imports would still import an installed one, slowly.
    mocks = contextlib.ExitStack()
    mocks.enter_context(mock(["torch", "torchvision"]))
    app.connect("build-finished", lambda *_: mocks.close())
    app.connect("autodoc-process-docstring", escape_asterisks, priority=400)  # before napoleon
    app.connect("autodoc-process-signature", hide_private_parameters)
