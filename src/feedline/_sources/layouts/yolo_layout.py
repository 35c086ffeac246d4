"""Finds the splits, images, label files and class names of a data set in YOLO's layout.

A description is the file that names them: Ultralytics' data.yaml, or Darknet's .data file.
"""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.class_names import MOST_CLASSES, in_label_order
from feedline._sources.layouts.tree import Tree, by_split, is_image, spread, without_extension
from feedline._sources.spelling import as_on_disk, literal
from feedline._sources.splits import is_split, split_of, splits_in
from feedline._sources.text import read_lines, read_text_start

_DESCRIPTIONS = (".yaml", ".yml", ".data")
_NAMES_FILE = re.compile(r"(?i)(.*/)?([^/]*\.names|classes\.txt|_darknet\.labels)")
_IMAGE_FOLDER = re.compile(r"(?i)(.*/)(?:jpeg)?images(/.*)")
_LABEL_FOLDERS = ("labels", "Labels", "annotations", "Annotations")
_LABEL_LINE = re.compile(
    r"\s*\d+(\.0*)?(\s+-?[01]?\.?\d*([eE]-?\d+)?(?<=\d)){4}(\s+[-+.\deE]+)*\s*"
)


@dataclass
class YoloLayout:
    """Where the parts of a YOLO data set are.

    Attributes:
        file: the description, or the folder if there is none.
        splits: for each, the folders and list files that hold its images.
        names: the classes' names, or an empty list.
        count: the number of classes, if it is stated.
        settings: all entries of the description.
    """

    file: str
    splits: dict[str, list[str]]
    names: list[str]
    count: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    # The images of the splits that have been listed already.
    listed: dict[str, list[str]] = field(default_factory=dict)

    def images(self, split: str) -> list[str]:
        """The locations of a split's images."""
        if split in self.listed:
            return self.listed[split]
        return [image for entry in self.splits[split] for image in self._images_of(entry)]

    def _images_of(self, entry: str) -> list[str]:
        place = next(filter(files.offers, self._places(entry)), None)
        if place is None:
            cause = f"it names {entry!r}, which is not there; correct that, or the entry `path`"
            raise DataError(cause, self.file)
        if files.status(place).is_folder:
            tree = Tree(place)
            return list(map(tree.at, tree.images))
        lines = as_on_disk(filter(None, map(str.strip, read_lines(place))), files.parent(place))
        # The first image that is found shows where the paths of all start.
        for line in spread(lines):
            for cut in range(line.count("/") + 1):
                for base in ("", files.parent(place), files.parent(self.file)):
                    if (base or line[0] == "/") and files.offers(_moved(line, base, cut)):
                        return [_moved(each, base, cut) for each in lines]
        return [_moved(line, files.parent(place), 0) for line in lines]

    def _places(self, entry: str) -> Iterator[str]:
        """Yields where an entry may lie, since exports often hold another machine's paths."""
        folder, stated = files.parent(self.file), self.settings.get("path")
        entry = entry.replace("\\", "/")
        if entry.startswith("/") or files.is_remote(entry):
            yield entry
        # Roboflow writes ../train/images for a folder beside the file, so that is tried first.
        inner = re.sub(r"^(\.\.?/)+", "", entry)
        if isinstance(stated, str) and stated:
            stated = stated.replace("\\", "/")
            yield _joined(stated if stated.startswith("/") else _joined(folder, stated), entry)
        yield from (_joined(folder, inner), _joined(folder, entry))
        parts = inner.strip("/").split("/")
        tails = ["/".join(parts[cut:]) for cut in range(len(parts))]
        # A tail that has lost the split's name would be all the splits.
        tails = [tail for tail in tails if splits_in(tail) or not splits_in(inner)]
        yield from (_joined(folder, tail) for tail in tails)
        if own := split_of(inner):
            for other in ("val", "valid", "validation") if splits_in(own) == {"val"} else ():
                yield _joined(folder, inner.replace(own, other, 1))


def find_layout(location: str, tree: Tree | None = None) -> YoloLayout:
    """The layout of a description or a folder. `tree` saves listing the folder again."""
    if tree is None and not files.status(location).is_folder:
        return _described(location)
    top = files.names_in(location) if tree is None else tree.top
    found = _descriptions(location, top)
    if len(found) > 1:
        line = f"fl.Yolo({literal(found[0])})"
        raise DataError(f"it has several descriptions; name one, as in {line}", location)
    if found:
        return _described(found[0])
    tree = tree or Tree(location)
    for inner in (name for name in tree.names if "/" in name and is_description(tree.at(name))):
        # Read without it, the classes would have no names, and poses would pass for outlines.
        folder = inner.rpartition("/")[0]
        if tree.below(folder).images:
            if len(tree.below(folder).images) < len(tree.images):
                line = f"fl.Yolo({literal(tree.at(inner))})"
                raise DataError(f"{inner} describes only a part of it; open {line}", location)
            return find_layout(tree.at(folder), tree.below(folder))
    splits = by_split(tree.images)
    listed = {split: list(map(tree.at, images)) for split, images in splits.items()}
    if not listed:
        raise DataError("it holds neither a data.yaml nor images", location)
    lists = {without_extension(n): [n] for n in tree.top if n.endswith(".txt") and is_split(n[:-4])}
    if lists and list(listed) == [""]:
        return YoloLayout(tree.at("."), lists, _names_in(tree))
    layout = _layout_above(tree.root) or YoloLayout(tree.root, {}, _names_in(tree))
    return replace(layout, splits={split: [] for split in listed}, listed=listed)


def _descriptions(folder: str, names: list[str]) -> list[str]:
    return list(filter(is_description, (files.join(folder, name) for name in names)))


def _layout_above(folder: str) -> YoloLayout | None:
    """The layout of the export of which a folder is one split, such as export/valid."""
    above, name = posixpath.split(folder)
    with contextlib.suppress(DataError):  # the user has not named that folder
        if is_split(name) and len(found := _descriptions(above, files.names_in(above))) == 1:
            return _described(found[0])
    return None


def is_description(location: str) -> bool:
    """Whether a file is a data.yaml or a .data file, with classes and at least one split."""
    if not location.lower().endswith(_DESCRIPTIONS):
        return False
    text = read_text_start(location, 1 << 20)
    keys = {key.lower() for key in re.findall(r"""(?m)(?:^|[{,])\s*["']?(\w+)["']?\s*[:=]""", text)}
    return bool(keys & {"names", "nc"}) and any(map(is_split, keys))


def holds_yolo(tree: Tree) -> bool:
    """Whether it has a description, or its images have label files with YOLO's lines."""
    if any(is_description(tree.at(name)) for name in tree.top):
        return True
    if not tree.ending(".txt"):
        return False
    owned = (place[1:] for image in tree.images for place in label_places(f"/{image}"))
    some = spread([name for name in owned if name in tree])
    starts = (read_text_start(tree.at(name)) for name in some)
    lines = [text.strip().splitlines()[0] for text in starts if text.strip()]
    return 2 * sum(bool(_LABEL_LINE.fullmatch(line)) for line in lines) > len(lines)


def label_places(image: str) -> list[str]:
    """Where an image's label file may be, the likeliest first."""
    stem = without_extension(image)
    parts = _IMAGE_FOLDER.fullmatch(stem)
    moved = [f"{parts[1]}{folder}{parts[2]}.txt" for folder in _LABEL_FOLDERS] if parts else []
    return [*moved, f"{stem}.txt"]


def pair_labels(images: list[str]) -> tuple[list[str], list[str]]:
    """Each image's label file or "", and the label files beside those that have no image."""
    listings: dict[str, dict[str, str]] = {}

    def found(place: str) -> str:
        folder, _, name = place.rpartition("/")
        if folder not in listings:
            names = files.names_in(folder) if files.offers(folder) else []
            texts = (each for each in names if each.lower().endswith(".txt"))
            listings[folder] = {each[:-4]: f"{folder}/{each}" for each in texts}
        return listings[folder].get(name[:-4], "")

    labels = [next(filter(None, map(found, label_places(image))), "") for image in images]
    used, strays = set(labels), []
    for folder in sorted({label.rpartition("/")[0] for label in used if label}):
        strays += [f for f in listings[folder].values() if f not in used and not _is_note(f)]
    # A list may name only some of a folder's images.
    folders = {image.rpartition("/")[0] for image in images} if strays else ()
    there = (f"{at}/{n}" for at in folders if files.offers(at) for n in files.names_in(at))
    owned = {place for image in filter(is_image, there) for place in label_places(image)}
    return labels, [stray for stray in strays if stray not in owned]


def _is_note(file: str) -> bool:
    name = file.rpartition("/")[2]
    return bool(_NAMES_FILE.fullmatch(name) or re.match("(?i)readme", name)) or is_split(name[:-4])


def _described(file: str) -> YoloLayout:
    """Reads a description."""
    lines = read_lines(file)
    if file.lower().endswith(".data"):  # Darknet's
        pairs = (line.partition("=") for line in lines if "=" in line and line.strip()[0] != "#")
        settings = {key.strip(): value.strip() for key, _, value in pairs}
        settings["nc"] = settings.pop("classes", "")
        settings.pop("eval", None)  # which names a metric, not a split
    else:
        settings = _loaded("\n".join(lines), file)
    splits = {}
    for key, value in settings.items():
        if isinstance(key, str) and is_split(key) and not key.endswith("_dir") and value:
            entries = value if isinstance(value, list) else [value]
            if not all(isinstance(entry, str) for entry in entries):
                raise DataError(f"`{key}` must name folders or lists of images", file)
            splits[key] = entries
    if not splits:
        raise DataError("it names no split, as `train: images/train` would", file)
    layout = YoloLayout(file, splits, [], settings=settings)
    layout.names = _class_names(settings.get("names"), layout)
    if (count := settings.get("nc")) not in (None, ""):
        if not str(count).isdecimal() or (layout.names and int(count) != len(layout.names)):
            raise DataError(f"it states {count} classes, but names {len(layout.names)}", file)
        layout.count = int(count)
    # Roboflow names all three splits, whether or not it has written them.
    there = {
        split: entries
        for split, entries in splits.items()
        if any(files.offers(place) for entry in entries for place in layout._places(entry))
    }
    layout.splits = there or splits
    return layout


def _loaded(text: str, file: str) -> dict[Any, Any]:
    try:
        # This loader builds only text, lists and mappings, so the class `no` stays a name.
        settings = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"it is not valid YAML: {getattr(error, 'problem', None) or error}"
        raise DataError(cause, file, line=mark.line + 1 if mark else None) from None
    if not isinstance(settings, dict):
        raise DataError("it must have keys such as `train` and `names`", file)
    return {key: value for key, value in settings.items() if value not in ("null", "~")}


def _class_names(names: Any, layout: YoloLayout) -> list[str]:
    if isinstance(names, str) and names:
        if (place := next(filter(files.offers, layout._places(names)), None)) is None:
            raise DataError(f"its file of names, {names!r}, is not there", layout.file)
        return _lines(place)
    numbered = dict(enumerate(names)) if isinstance(names, list) else names or {}
    for key, name in numbered.items():
        if not (isinstance(name, str) and str(key).isdecimal() and int(key) < MOST_CLASSES):
            raise DataError("`names` must be a list of names, or numbers with names", layout.file)
    return in_label_order({int(key): name for key, name in numbered.items()})


def _names_in(tree: Tree) -> list[str]:
    """The class names in files such as classes.txt. Raises DataError if two of them disagree."""
    found = {name: _lines(tree.at(name)) for name in filter(_NAMES_FILE.fullmatch, tree.names)}
    first = max(found, key=lambda name: len(found[name]), default="")
    for name, names in found.items():
        if names != found[first][: len(names)]:
            raise DataError(f"{first} and {name} number the classes differently", tree.root)
    return found.get(first, [])


def _lines(file: str) -> list[str]:
    return list(filter(None, map(str.strip, read_lines(file))))


def _joined(folder: str, relative: str) -> str:
    joined = files.join(folder, relative)
    scheme, mark, rest = joined.rpartition("://")
    return f"{scheme}{mark}{posixpath.normpath(rest)}"


def _moved(path: str, base: str, cut: int) -> str:
    """A path of a list, without its first `cut` folders and below `base`."""
    return _joined(base, path.split("/", cut)[-1]) if base else path
