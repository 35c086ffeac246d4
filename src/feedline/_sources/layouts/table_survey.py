"""Finds the column of a table that names images, and the folder in which they lie."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.column_names import role_of
from feedline._sources.folder_listing import neighbours
from feedline._sources.layouts import delimited
from feedline._sources.layouts.mask_folders import names_content
from feedline._sources.layouts.templates import escaped
from feedline._sources.layouts.tree import is_image, split_of_file, spread, stem_of
from feedline._sources.splits import is_split, splits_in
from feedline._sources.text import as_text

_EXTENSIONS = (".jpg", ".png", ".jpeg", ".JPG", ".JPEG", ".tif", ".tiff", ".webp", ".bmp")
_MOST_COLUMNS = 8


class Survey(NamedTuple):
    """The first rows of a table of images, and where those images are.

    Attributes:
        names: the columns' names, which are made up if `has_header` is False.
        key: the column that names the images.
        folder: where they lie, relative to `root`, with a final slash or "".
        extension: what their names lack.
    """

    file: str
    root: str
    names: list[str]
    has_header: bool
    cells: dict[str, list[Any]]
    key: str
    folder: str
    extension: str

    @property
    def origin(self) -> str:
        """The origin of the image field: the key column itself, or a template around it."""
        is_whole = not (self.folder or self.extension)
        return self.key if is_whole else f"{escaped(self.folder)}{{{self.key}}}{self.extension}"


def survey(file: str, root: str | None = None) -> Survey | None:
    """Looks at the top of a file, and finds the images that one of its columns names.

    The result is None if it is no delimited text, or if they are not there. They are looked for
    below `root`, which by default is the file's folder.
    """
    start = files.read_start(file, delimited.HEAD_BYTES)
    text = as_text(start, "replace")
    try:
        whole = text if len(start) < delimited.HEAD_BYTES else text.rpartition("\n")[0]
        rows = delimited.head_of(whole.removesuffix("\x1a").encode(), file).rows
    except DataError:
        return None
    base = files.parent(file) if root is None else root
    folders = [""] if root is not None and not _subfolders(base) else list(_folders(file, base))
    roles = list(map(role_of, rows[0]))
    order = sorted(
        range(len(roles)), key=lambda at: (not is_image(rows[-1][at]), roles[at] != "path")
    )
    for at in order[:_MOST_COLUMNS]:
        cells = [row[at] for row in spread(rows[1:] or rows, 4)]
        if (
            not (at == 0 or roles[at] in ("path", "id") or is_image(cells[0]))
            or roles[at] == "label"
        ):
            continue
        if (place := _place_of(cells, base, folders, file)) is None:
            continue
        has_header = not (is_image(rows[0][at]) or _are_there([rows[0][at]], base, *place))
        names = rows[0] if has_header else [f"column{n}" for n in range(len(rows[0]))]
        names = names if has_header else [*names[:at], "image", *names[at + 1 :]]
        columns = dict(zip(names, map(list, zip(*rows[has_header:], strict=True)), strict=False))
        if columns and not re.search(r"[{}:!]|^$", names[at]):
            return Survey(file, base, names, has_header, columns, names[at], *place)
    return None


def _subfolders(folder: str) -> list[str]:
    """The subfolders of a folder, and the usual archives that stand for one."""
    if files.is_web(folder):
        return []
    archives = (f"{name}.zip" for name in ("train", "test", "images"))
    names = neighbours(folder)
    return names + [
        n for n in archives if n[:-4] not in names and files.is_archived(files.join(folder, n))
    ]


def _folders(file: str, base: str) -> Iterator[str]:
    """Yields the folders in which a table's images usually are, but for those of other splits."""
    own = splits_in(split_of_file(posixpath.basename(file)))

    def inside(folder: str) -> list[str]:
        names = _subfolders(files.join(base, folder))
        usual = (
            n
            for n in names
            if names_content(n) or is_split(stem_of(n)) or n in (stem_of(file), "data")
        )
        return [
            f"{folder}{n}/" for n in usual if not (own and splits_in(n) and splits_in(n) != own)
        ]

    yield ""
    for folder in inside(""):
        yield from (folder, *inside(folder))


def _place_of(cells: list[str], base: str, folders: list[str], file: str) -> tuple[str, str] | None:
    """The folder and extension under which the cells name files. Raises DataError for several."""
    extensions = [""] if is_image(cells[0]) else _EXTENSIONS
    found = [(f, e) for f in folders for e in extensions if _are_there(cells, base, f, e)]
    if found[:1] == [("", "")]:
        return found[0]
    # Masks have the names of their images, and a test set may reuse the training set's.
    found = [each for each in found if not re.search(r"(?i)mask|label|annot", each[0])] or found
    found = [each for each in found if "test" not in splits_in(each[0])] or found
    if len({folder for folder, _ in found}) > 1:
        places = " and ".join(dict.fromkeys(folder or "./" for folder, _ in found))
        root = files.join(base, found[0][0])
        raise DataError(f'its images could be those in {places}; pass root="{root}"', file)
    return found[0] if found else None


def _are_there(cells: list[str], base: str, folder: str, extension: str) -> bool:
    """Whether at least half of the cells name files in this folder, with this extension."""
    names = [
        cell.replace("\\", "/") for cell in cells if cell and "\0" not in cell and len(cell) < 255
    ]
    paths = [files.join(base, f"{folder}{name}{extension}") for name in names if "://" not in name]
    return bool(paths) and 2 * sum(map(files.offers, paths)) >= len(cells)
