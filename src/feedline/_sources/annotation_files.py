"""Finds the files that hold labels for a folder whose images would all get label 0."""

import contextlib
import functools
import itertools
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.ranges import FileNames
from feedline._sources.class_names import is_numeral
from feedline._sources.column_names import role_of
from feedline._sources.folder_listing import IMAGES, Listing, scan
from feedline._sources.spelling import literal
from feedline._sources.splits import splits_in, words_in
from feedline._sources.text import read_text_start

COCO_KEY = re.compile(r'"(images|annotations|categories|licenses)"\s*:\s*\[')

_TEXT = (".csv", ".tsv", ".txt", ".lst", ".json", ".jsonl", ".xml", ".cls", ".label", ".pts")
_BINARY = (".mat", ".npy", ".npz", ".pkl", ".parquet", ".xlsx", ".xls", ".h5")
_OF_LABELS = re.compile(r"(?i)label|annot|ground.?truth|solution|(?<![a-z])(gt|anns?)(?![a-z])")
_NOT_OF_LABELS = re.compile(r"(?i)readme|licen[cs]e|submission|caption|image_info|label_?map|names")
_LABEL_KEY = re.compile(
    r'(?i)"(\w*(label|class|categor)\w*|annotations|shapes|objects|regions|bbox|boxes|tags|target)"'
    r"\s*:|<(annotation|object|box|label|class)\b"
)
_WORD_FOR_IMAGE = re.compile(r'"\s*:\s*(\[?\s*[-\d]|\[?\s*"[^"\s]+")')
# Folders that only divide a large set of images.
_PART = re.compile(r"(?i)(.*[-_ ])?(images?|imgs?|part|batch|shard|chunk)[-_ ]?\d+")
_BY_HAND = (
    "give fl.open the folder that holds both, or read the labels yourself and give them to "
    "fl.ImageList(paths, labels)"
)
# How many files of each folder and extension are read. Those of images without objects are empty.
_MOST_READ = 16


def refuse_unused_labels(root: str, listing: Listing, classes: list[str]) -> None:
    """Raises DataError if all images would get one label, while some file may hold real labels.

    Folders such as part-1 and part-2 count as one, since they only divide a large set of images.
    """
    filled = listing.filled
    if len(filled) > 1 and not all(map(_PART.fullmatch, filled)):
        return
    images = _Images(list(filled.values()) or [listing.top.images])
    parts = [listing.top, *listing.folders.values()]
    inside = (files.join(root, name) for part in parts for name in _candidates(part.others))
    starts = dict(_starts(itertools.chain(inside, _beside(root))))
    # Among captions, one of a single word is a caption too.
    has_captions = any(itertools.starmap(images.is_captioned_by, starts.items()))
    for file, start in starts.items():
        if has_captions and images.has_sidecar(file) and file.lower().endswith(".txt"):
            continue
        if images.are_labelled_by(file, start, file.startswith(files.join(root, ""))):
            folder = files.join(root, next(iter(filled))) if len(filled) == 1 else root
            if (medium := listing.medium) == IMAGES:
                advice = _reading(file, start, [posixpath.dirname(file), root, folder])
            else:
                advice = f"read it with fl.Table(file, {medium.field.format('...')}, label=...)"
            raise DataError(
                f"its folders give the {medium.noun}s no labels, but {file} may hold some; "
                f"{advice}. To go without them, pass classes={literal(list(filled) or classes)}",
                root,
            )


def refuse_unused_sidecars(list_file: str, paths: FileNames) -> None:
    """Raises DataError if the local images of a list without labels have YOLO's or VOC's files."""
    some = (paths[at] for at in range(0, len(paths), len(paths) // _MOST_READ + 1))
    stems = [posixpath.splitext(path)[0] for path in some if not files.is_remote(path)]
    places = (
        moved + extension
        for stem in stems
        for extension, folder in ((".txt", "labels"), (".xml", "Annotations"))
        for moved in {stem, re.sub(r"(.*)/(images|JPEGImages)/", rf"\1/{folder}/", stem)}
    )
    for file, start in _starts(places):
        if _LABEL_KEY.search(start) or is_label(start.split(), most_words=0):
            raise DataError(
                f"it gives the images no labels, but {file} may hold some; {_BY_HAND}. "
                "To go without them, pass label=[]",
                list_file,
            )


def _starts(paths: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Yields each file that can be read, with the text at its start."""
    for file in paths:
        with contextlib.suppress(DataError):
            yield file, read_text_start(file)


class _Images:
    """Recognises the images of a folder in other files."""

    def __init__(self, paths: list[list[str]]) -> None:
        self._paths = paths

    @functools.cached_property
    def _stems(self) -> set[str]:
        names = itertools.chain.from_iterable(self._paths)
        return {name[name.rfind("/") + 1 : name.rfind(".")] for name in names}

    @functools.cached_property
    def _extensions(self) -> tuple[str, ...]:
        """With those of the folder's own files, which may be sounds or videos."""
        names = itertools.chain.from_iterable(self._paths)
        return (*IMAGE_EXTENSIONS, *{name[name.rfind(".") :].lower() for name in names})

    def _is_one(self, text: str) -> bool:
        name = text.replace("\\", "/").rpartition("/")[2]
        is_image = name.lower().endswith(self._extensions)
        return (name.rpartition(".")[0] if is_image else name) in self._stems

    def has_sidecar(self, file: str) -> bool:
        """Whether the file has the name of one of the images, with another extension."""
        return self._is_one(posixpath.splitext(file)[0])

    def is_captioned_by(self, file: str, start: str) -> bool:
        """Whether the file, whose text begins with `start`, is the caption of one of the images."""
        is_text = file.lower().endswith(".txt") and bool(start.strip())
        return is_text and self.has_sidecar(file) and not is_label(start.split(), most_words=2)

    def are_labelled_by(self, file: str, start: str, is_inside: bool) -> bool:
        """Whether the file, whose text begins with `start`, may hold labels for the images.

        A file outside the root, for which `is_inside` is False, must name one of them.
        """
        stem, extension = posixpath.splitext(posixpath.basename(file))
        is_sidecar = self.has_sidecar(file)
        if not start.strip():
            return False
        if is_inside and _OF_LABELS.search(stem) and not is_sidecar:
            return True
        if extension.lower() in _BINARY:
            return False
        if start.lstrip().startswith(("{", "[", "<")):
            if is_sidecar:
                return bool(_LABEL_KEY.search(start))
            named = [m for m in re.finditer(r'[^"<>\n]+', start) if self._is_one(m[0])]
            keyed = (_WORD_FOR_IMAGE.match(start, m.end()) for m in named)
            if COCO_KEY.search(start) and re.search('"(file_name|category_id)"', start):
                return bool(named) or is_inside
            return bool(named) and bool(_LABEL_KEY.search(start) or any(keyed))
        if is_sidecar:
            return is_label(start.split(), most_words=1)
        return self._table_has_labels(start.splitlines())

    def _table_has_labels(self, lines: list[str]) -> bool:
        """Whether the first line that names an image has a label beside the name."""
        header: list[str] = []
        for line in filter(str.strip, lines):
            if self._is_one(line.strip()):  # a list of names alone
                return False
            cells = re.split("[\t,;|]" if re.search("[\t,;|]", line) else " +", line.strip())
            cells = [cell.strip(" \"'") for cell in cells]
            # A path has an extension, and so is not mistaken for a number beside it.
            named = sorted(filter(self._is_one, cells), key=len)
            if not named or (named[-1] not in (cells[0], cells[-1]) and "." not in named[-1]):
                header = header or cells
            elif len(header) > 1 and any(map(role_of, header)):
                own = cells.index(named[-1])
                return any(
                    role_of(column) in ("label", None) and column != "text" and cell
                    for at, (column, cell) in enumerate(zip(header, cells, strict=False))
                    if at != own
                )
            else:
                cells.remove(named[-1])
                return is_label(" ".join(cells).split(), most_words=3)
        return False


def is_label(words: list[str], most_words: int) -> bool:
    """Whether the words are numbers or a short name, and not a caption, a URL or a checksum."""
    if not words or any("://" in word or re.fullmatch("[0-9a-f]{32,}", word) for word in words):
        return False
    return len(words) <= most_words or 2 * sum(map(is_numeral, words)) > len(words)


def _candidates(names: list[str]) -> Iterator[str]:
    """Yields the files worth reading: those named like labels, and a few others of each kind."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for name in names:
        if name.lower().endswith(_TEXT + _BINARY):
            kinds.setdefault((name.rpartition("/")[0], name.rpartition(".")[2]), []).append(name)
    for kind in itertools.islice(kinds.values(), _MOST_READ):
        # A table may sort before, after or among a million captions.
        some = [*kind[:: len(kind) // _MOST_READ + 1], kind[-1]]
        named = itertools.islice(filter(_OF_LABELS.search, kind), _MOST_READ)
        for name in dict.fromkeys([*named, *some]):
            if not _NOT_OF_LABELS.search(posixpath.basename(name)):
                yield name


def _beside(root: str) -> Iterator[str]:
    """Yields the files outside a local folder in which the usual layouts keep its labels.

    A test split has none, since it usually comes without labels.
    """
    folder = Path(os.path.normpath(root))
    above, splits = folder.parent, splits_in(folder.name)
    if files.is_remote(root) or "test" in splits:
        return
    own = set(words_in(folder.name))
    holds_images = bool(own & {"images", "image", "imgs", "img", "jpegimages"})

    def names_in(place: Path) -> list[str]:
        try:
            return scan(str(place)).others
        except DataError:
            return []

    def is_for_it(name: str) -> bool:
        stem = name.rpartition(".")[0]
        if splits_in(stem):
            return own <= set(words_in(stem)) or splits == splits_in(stem) or holds_images
        return holds_images or "train" in splits

    places = [above / name for name in ("labels", "annotations", "Annotations")]
    if above.name == "images":  # YOLO's images/train and labels/train
        yield from _paths(place := above.parent / "labels" / folder.name, names_in(place))
    if holds_images or splits:
        tables = [n for n in names_in(above) if splits_in(n) or _OF_LABELS.search(n)]
        yield from _paths(above, list(filter(is_for_it, tables)))
        for place in places:
            yield from _paths(place, list(filter(is_for_it, names_in(place))))


def _paths(folder: Path, names: list[str]) -> Iterator[str]:
    return (str(folder / name) for name in _candidates(names))


def _reading(file: str, start: str, roots: list[str]) -> str:
    """The advice on how to read the file, whose image names may start at any of `roots`."""
    extensions = "|".join(map(re.escape, IMAGE_EXTENSIONS))
    named = re.search(rf"""(?i)[^\s"',;|<>]+({extensions})\b""", start)
    holding = (at for at in roots if named and files.offers(files.join(at, named[0])))
    root = next(holding, None)
    if COCO_KEY.search(start):
        return f"read it with fl.open({literal(file)}, images={literal(root or roots[-1])})"
    if root and not start.lstrip().startswith(("{", "[", "<")):
        return f"read it with fl.ImageList({literal(file)}, root={literal(root)})"
    return _BY_HAND
