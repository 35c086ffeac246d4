"""Holds the tree to docs/architecture.md. It reads the source, so late imports count too."""

import ast
import graphlib
import importlib
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture

SOURCE = Path(__file__).parents[1] / "src"
# No part imports one on an earlier line.
LAYERS = [
    "__main__",
    "cli compat torch",
    "_interface",
    "_loader",
    "_preview",
    "_sources",
    "_engine",
    "transforms",
    "_fields",
    "_backends",
    "_codecs",
    "_plan _data _runtime",
    " ".join(path.stem for path in SOURCE.glob("feedline/_[a-z]*.py")),
]
# These stand on the engine, and not on each other.
FRONT_ENDS = ("feedline.cli", "feedline.compat.mxnet", "feedline.compat.rocal")


@pytest.fixture(scope="module")
def modules():
    def name_of(path):
        return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")

    return {name_of(path): ast.parse(path.read_bytes()) for path in SOURCE.rglob("*.py")}


@pytest.fixture(scope="module")
def imports(modules):
    """What each module imports of the others when it runs. The top level is only a directory."""

    def imported(node):
        match node:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                assert not level, "imports are absolute"
                names = (f"{module}.{alias.name}" for alias in aliases)
                yield from (name if name in modules else module for name in names)
            case ast.If(ast.Name("TYPE_CHECKING")) | ast.expr():
                pass
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from imported(child)

    inner = modules.keys() - {"feedline"}
    return {name: inner.intersection(imported(modules[name])) for name in inner}


def part_of(module):
    return module.split(".")[1]


def pairs_of(imports):
    return sorted((module, other) for module, others in imports.items() for other in others)


def test_no_cycle_among_modules_or_among_parts(imports):
    graphlib.TopologicalSorter(imports).prepare()
    parts = graphlib.TopologicalSorter()
    for module, other in pairs_of(imports):
        if part_of(module) != part_of(other):
            parts.add(part_of(module), part_of(other))
    parts.prepare()


def test_imports_point_one_way(imports):
    depth = {part: number for number, line in enumerate(LAYERS) for part in line.split()}
    assert set(map(part_of, imports)) <= depth.keys()
    pairs = pairs_of(imports)
    assert ("feedline._loader.loader", "feedline._preview.sheet") in pairs, "a late import"
    assert [(a, b) for a, b in pairs if depth[part_of(a)] > depth[part_of(b)]] == []


@pytest.mark.parametrize("own", FRONT_ENDS)
def test_the_front_ends_stand_apart(imports, own):
    others = tuple(set(FRONT_ENDS) - {own})
    assert [
        (a, b) for a, b in pairs_of(imports) if a.startswith(own) and b.startswith(others)
    ] == []


def front_end_imports(modules):
    """Each (module, imported module, name) by which a front end reaches outside itself."""
    for module, tree in modules.items():
        if own := next((end for end in FRONT_ENDS if module.startswith(end)), None):
            for node in ast.walk(tree):
                for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                    origin = getattr(node, "module", alias.name)
                    if origin.startswith("feedline") and not origin.startswith(own):
                        yield module, origin, alias.name


def test_the_front_ends_import_only_public_names_and_the_interface(modules):
    homes = ["feedline", "feedline.transforms"]
    homes += [name for name in modules if name.startswith("feedline._interface.")]
    allowed = {(home, name) for home in homes for name in importlib.import_module(home).__all__}
    allowed.add(("feedline", "__version__"))
    used = list(front_end_imports(modules))
    assert [each for each in used if each[1:] not in allowed] == []
    unused = allowed - {each[1:] for each in used}
    assert [each for each in unused if "_interface" in each[0]] == []


def test_one_batch_of_the_usual_recipe_touches_few_classes(tmp_path):
    steps = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.5)]
    for number in range(20):
        (tmp_path / f"{number}.jpg").write_bytes(encode(picture(40, 50, number)))
    source = fl.ImageFolder(tmp_path)
    batches = iter(fl.Loader(source, steps, batch_size=2, shuffle=True, threads=1, prefetch=0))
    classes, counts = set(), []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(str(SOURCE)):
            classes.update([type(frame.f_locals["self"])] if "self" in frame.f_locals else [])

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        for _ in batches:
            counts.append(len(classes))
            classes.clear()
    finally:
        threading.setprofile(None)
        sys.setprofile(None)
    assert 15 < np.median(counts) <= 25


def test_public_modules_list_their_names(modules):
    def lists_them(tree):
        assignments = [node for node in tree.body if isinstance(node, ast.Assign)]
        names = (name for node in assignments for name in ast.walk(node.targets[0]))
        has_only_a_docstring = len(tree.body) == 1 and ast.get_docstring(tree)
        return has_only_a_docstring or "__all__" in map(ast.unparse, names)

    public = [name for name in modules if "._" not in name]
    assert "feedline.compat.mxnet.io" in public
    assert [name for name in public if not lists_them(modules[name])] == []
