"""Builds the site as `make docs` does, and reads the result."""

import functools
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

import feedline as fl
from feedline import transforms as T

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = {
    "feedline": "feedline.html",
    "feedline.transforms": "transforms.html",
    "feedline.torch": "torch.html",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folder of the site. A link to a missing page or heading is a warning, and so fails."""
    root = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", DOCS, root]
    build = subprocess.run(command, capture_output=True, text=True, check=False)
    assert build.returncode == 0, build.stderr
    return root


@functools.cache
def parsed(page):
    return BeautifulSoup(page.read_bytes(), "html.parser")


def test_every_link_leads_somewhere_and_nothing_is_loaded_from_another_host(site):
    pages = {page: page.read_text(encoding="utf-8") for page in site.rglob("*.html")}
    anchors = {page: set(re.findall(r' id="([^"]*)"', html)) for page, html in pages.items()}
    assert len(pages) > 30
    for page, html in pages.items():
        for tag, address in set(re.findall(r'<(\w+)\b[^>]*? (?:href|src)="([^"]*)"', html)):
            url = urlsplit(address)
            if url.netloc:
                assert tag == "a", (page, address)
                continue
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            assert target.is_file(), (page, address)
            assert not url.fragment or url.fragment in anchors[target], (page, address)


def public_members(owner):
    for base in owner.__mro__:
        if base.__module__.startswith("feedline"):
            for name, value in vars(base).items():
                is_property = isinstance(value, property | functools.cached_property)
                if name[0] != "_" and (is_property or inspect.isroutine(getattr(owner, name))):
                    yield name


@pytest.mark.parametrize("module", REFERENCE)
def test_every_public_name_and_member_is_described(site, module):
    described = {
        term["id"]
        for page in REFERENCE.values()
        for term in parsed(site / "api" / page).select("dt[id]")
        if term.find_next_sibling("dd").find("p", recursive=False)
    }
    bases = {fl.Source: "feedline.Source", T.Transform: "feedline.transforms.Transform"}
    package, missing = importlib.import_module(module), set()
    for name in package.__all__:
        value, path = getattr(package, name), f"{module}.{name}"
        if not inspect.ismodule(value):
            missing |= {path} - described
        if inspect.isclass(value):
            homes = [path, *(home for base, home in bases.items() if issubclass(value, base))]
            missing |= {
                f"{path}.{member}"
                for member in public_members(value)
                if described.isdisjoint(f"{home}.{member}" for home in homes)
            }
            # A dataclass without a docstring is given its signature as one.
            assert not value.__doc__.startswith(f"{name}("), path
    assert not missing


def task_pages():
    navigation = (DOCS / "index.md").read_text(encoding="utf-8")
    entries = re.search(r"(?s):caption: Tasks\n.*?\n\n(.*?)```", navigation)[1]
    return [DOCS / f"{name}.md" for name in re.findall(r"(?m)([\w-]+)>?$", entries)]


def test_the_task_pages_are_short_and_start_with_a_program():
    texts = {page.name: page.read_text(encoding="utf-8") for page in task_pages()}
    assert len(texts) >= 8
    assert sum(len(text.split()) for text in texts.values()) < 15_000
    for name, text in texts.items():
        introduction, program, _ = text.partition("```python")
        assert program and "\n## " not in introduction and len(introduction.split()) < 100, name
