"""Reads Label Studio's own JSON export, with boxes or with one choice for each image."""

import functools
import re
from typing import Any
from urllib.parse import unquote

from feedline._errors import DataError
from feedline._fields.image import Image
from feedline._fields.objects import Boxes, PerObject
from feedline._fields.values import Label
from feedline._runtime import files
from feedline._sources.layouts.frames import bytes_of
from feedline._sources.layouts.table import Table
from feedline._sources.layouts.templates import located
from feedline._sources.layouts.tree import Export, Tree, is_image
from feedline._sources.text import parse_json, read_text_start
from feedline._types import PathLike

_TASKS = re.compile(r'(?s)\s*\[\s*\{.*?"annotations"\s*:\s*\[.*?"result"\s*:')
_AS_COCO = "export the project as COCO"


def is_tasks(file: str) -> bool:
    """Whether a file starts like Label Studio's list of tasks."""
    start = read_text_start(file)
    return '"result"' in start and _TASKS.match(start) is not None


def label_studio(tree: Tree) -> Export | None:
    """The export for a folder whose only JSON file is a list of tasks, or None."""
    documents = [tree.at(name) for name in tree.top if name.endswith(".json")]
    if len(documents) == 1 and is_tasks(documents[0]):
        return {"": functools.partial(open_tasks, documents[0])}
    return None


def open_tasks(file: str, root: PathLike | None = None, **options: Any) -> Table:
    """Opens a list of tasks, without those that nobody has annotated.

    Args:
        root: the folder below which the images are found by their names; by default the file's.
    """
    folder = files.locate("root", files.parent(file) if root is None else root)
    tree, rows = Tree(folder, depth=3), list[dict[str, Any]]()
    images: dict[str, list[str]] = {}
    for name in tree.images:
        images.setdefault(name.rpartition("/")[2], []).append(name)
    links: dict[str, str] = {}
    for number, task in enumerate(parse_json(bytes_of(file), file)):
        try:
            if (results := _results(task)) is not None:
                image = _image(link := _link(task), images)
                if (other := links.setdefault(image, link)) != link:
                    raise ValueError(f"{link} and {other} are both taken for {image}; {_AS_COCO}")
                rows.append({"image": located(image, folder), **_values(results)})
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            cause = str(error) if type(error) is ValueError else f"it is no whole task: {error!r}"
            raise DataError(cause, file, record=number) from None
    fields: dict[str, Any] = {"image": Image()}
    if any(row["labels"] for row in rows):
        fields |= {"boxes": Boxes(format="xywh", relative=True), "labels": PerObject()}
    if any(row["choices"] for row in rows):
        multi = any(len(row["choices"]) > 1 for row in rows)
        for row in rows:
            row["label"] = row["choices"] if multi else next(iter(row["choices"]), None)
        fields["label"] = Label(multi=multi)
    if len(fields) == 1:
        raise DataError("none of its tasks is annotated", file)
    return Table(rows, group_by=False, **fields | options)


def _results(task: Any) -> list[Any] | None:
    """The regions and choices of a task's one annotation, or None if it has none."""
    made = [each for each in task["annotations"] if not each.get("was_cancelled")]
    made = [each for each in made if each.get("ground_truth")] or made
    if len(made) > 1:
        raise ValueError("it has several annotations; mark one as ground truth, or delete the rest")
    return made[0]["result"] if made else None


def _link(task: Any) -> str:
    """The path of a task's image on Label Studio's server."""
    texts = (value for value in task["data"].values() if isinstance(value, str))
    if len(links := [link for link in texts if is_image(link)]) != 1:
        raise ValueError(f"it must name one image, and names {len(links)}")
    return unquote(links[0]).rpartition("?d=")[2]


def _image(path: str, images: dict[str, list[str]]) -> str:
    """The file that a server's path means. `images` has the local files under their names."""
    name = path.rpartition("/")[2]
    # An upload gets eight characters and a dash before its name.
    found = images.get(name) or images.get(re.sub(r"^[0-9a-f]{8}-", "", name), [])
    found = [each for each in found if f"/{path}".endswith(f"/{each}")] or found
    if len(found) > 1:
        raise ValueError(f"both {found[0]} and {found[1]} could be its image; pass root=")
    return found[0] if found else name


def _values(results: list[Any]) -> dict[str, list[Any]]:
    """The boxes, their labels and the choices in an annotation.

    Boxes are fractions of the image.
    """
    found: dict[str, list[Any]] = {"boxes": [], "labels": [], "choices": []}
    for result in results:
        value = result.get("value", {})
        if result["type"] == "choices" and "x" not in value:
            found["choices"] += value["choices"]
        elif result["type"] != "rectanglelabels":
            raise ValueError(f"feedline does not read its {result['type']}; {_AS_COCO}")
        elif value.get("rotation") or len(value["rectanglelabels"]) != 1:
            raise ValueError(f"a box is turned, or has not exactly one class; {_AS_COCO}")
        else:
            found["boxes"].append([value[key] / 100 for key in ("x", "y", "width", "height")])
            found["labels"] += value["rectanglelabels"]
    return found
