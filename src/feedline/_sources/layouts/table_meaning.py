"""Works out the fields of a table of images from its columns, for `fl.open`.

Where they are not certain, the error has the call of fl.Table to paste.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from feedline._errors import DataError
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import Boxes, PerObject
from feedline._fields.placement import spelled
from feedline._fields.run_lengths import RunLengths
from feedline._fields.schema import TAKEN_NAMES, path_of
from feedline._fields.values import Label, Text, Value
from feedline._runtime import files
from feedline._sources.column_names import role_of
from feedline._sources.layouts.frames import Frame, frame_of
from feedline._sources.layouts.table_survey import Survey
from feedline._sources.layouts.tree import is_image, spread
from feedline._sources.list_file import is_number
from feedline._sources.spelling import literal
from feedline._types import Ints

# The arguments of fl.Table after the file.
Arguments = dict[str, Any]

_BOX_COLUMNS = {
    "xyxy": ["x1 y1 x2 y2", "xmin ymin xmax ymax", "x0 y0 x1 y1", "left top right bottom"],
    "xywh": ["x1 y1 w h", "xmin ymin w h", "xmin ymin width height", "left top width height"],
    "cxcywh": [
        "cx cy w h",
        "xc yc w h",
        "xcenter ycenter width height",
        "centerx centery width height",
    ],
    "": ["x y w h", "x y width height"],
}
_OF_BOXES = re.compile(r"(?i)b?box(es)?|bounding_?box(es)?")
_OF_RUNS = re.compile(r"(?i)encoded_?pixels|(\w+_)?rle(_\w+)?|segmentation|annotation")
_OF_MASKS = re.compile(r"(?i).*(mask|seg|annot|label|trimap).*")
_NUMBER = re.compile(r"(?<![\w.])(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LARGEST_FRACTION = 1.5
_LOOKED_AT = 64
_OPTIONS = ("root", "group_by", "classes", "header", "delimiter")


def has_objects(table: Survey) -> bool:
    """Whether a table has boxes or masks, and so is more than a list of labelled images."""
    boxes = _box_columns(table)
    keys = table.cells[table.key]
    is_vector = boxes and len(boxes[0]) == len(table.names) - 1 == 4 and len(set(keys)) == len(keys)
    return bool((boxes and not is_vector) or _run_column(table) or _mask_column(table))


def declaration(table: Survey, label: Any = None, box_format: str | None = None) -> Arguments:
    """The arguments of fl.Table for a table of images. Raises DataError if they are in doubt."""
    arguments: Arguments = {} if table.root == files.parent(table.file) else {"root": table.root}
    arguments |= {} if table.has_header else {"header": table.names}
    arguments["image"] = Image(table.origin)
    boxes, runs, mask = _box_columns(table), _run_column(table), _mask_column(table)
    used = [table.key, runs, mask, *(boxes[0] if boxes else ())]
    others = [name for name in table.names if name and name not in used]
    if boxes:
        (columns, known), origin = boxes, boxes[0][0] if len(boxes[0]) == 1 else tuple(boxes[0])
        relative = _are_fractions(_box_cells(table, columns))
        form: Any = box_format or known or "xywh"
        arguments |= {"group_by": table.key, "boxes": Boxes(origin, form, relative)}
        if named := _label_columns(table, others, label, arguments, of_objects=True):
            arguments["labels"] = PerObject(named[0])
        if not (box_format or known):
            raise _box_refusal(table.file, arguments)
        return arguments
    if box_format is not None:
        raise ValueError("box_format is for a table with boxes")
    if runs:
        named = [name for name in others if role_of(name) == "label"][:1]
        is_painted = named and all(cell.isdecimal() for cell in table.cells[named[0]] if cell)
        kind = RunLengths((runs, *named) if is_painted else runs, order="columns")
        line = line_of(table.file, arguments | {"group_by": table.key, "mask": kind})
        cause = 'its run lengths do not say if they count down columns or along rows (order="rows")'
        raise DataError(f"{cause}; for columns, read it as {line}", table.file)
    if mask:
        arguments["mask"] = Mask(mask)
        others = [name for name in others if role_of(name) == "label"]
    if named := _label_columns(table, others, label, arguments):
        cells = {cell for name in named for cell in table.cells.get(name, ())}
        multi = len(named) > 1 and cells <= {"0", "1", "0.0", "1.0"}
        arguments["label"] = Label(tuple(named) if named[1:] else named[0], multi=multi)
    elif captions := [name for name in others if _is_caption(name)]:
        arguments["text"] = Text(captions[0])
    return arguments


def _box_cells(table: Survey, columns: list[str]) -> list[Any]:
    """Some cells of the boxes' columns. The whole file is read only if its top has no box."""
    cells = [cell for name in columns for cell in table.cells[name]]
    if any(_numbers_in(cells)):
        return cells
    frame = frame_of(table.file, header=None if table.has_header else table.names)
    return [cell for name in columns for cell in spread(frame[name].distinct()[0], _LOOKED_AT)]


def _numbers_in(cells: list[Any]) -> list[float]:
    return [float(found[0]) for found in _NUMBER.finditer(" ".join(map(str, cells)))]


def _are_fractions(cells: list[Any]) -> bool:
    """Whether boxes are relative to the image's size. They may stand a little over its edge."""
    numbers = _numbers_in(cells)
    return any(number % 1 for number in numbers) and max(numbers) <= _LARGEST_FRACTION


def metadata_declaration(file: str, box_format: Any = None) -> Arguments:
    """The arguments of fl.Table for Hugging Face's metadata file, with a field for each column."""
    frame, fields = frame_of(file), dict[str, Any]()
    rows = np.array(spread(range(len(frame)), _LOOKED_AT))
    for name in sorted(
        filter(None, frame.names), key=lambda name: name not in ("file_name", "label")
    ):
        cells = [cell for cell in frame[name].take(rows) if cell is not None]
        field = re.sub(r"_?file_names?$", "", name) or "image"
        field += "_" * (field in (*TAKEN_NAMES, *_OPTIONS) or field in fields)
        if re.search(r"file_names?$", name):
            fields[field] = Mask(name) if _OF_MASKS.fullmatch(field) else Image(name)
        elif keys := _object_keys(cells):
            box = next(filter(_OF_BOXES.fullmatch, keys))
            fields["boxes"] = Boxes(
                (name, box),
                box_format or "xywh",
                _are_fractions([each.get(box) for each in _members(cells)]),
            )
            for key in sorted(set(keys) - {box}, key=lambda key: (role_of(key) != "label", key)):
                is_first = role_of(key) == "label" and "labels" not in fields
                fields["labels" if is_first else f"{name}_{key}"] = PerObject((name, key))
        elif _OF_BOXES.fullmatch(name):
            fields["boxes"] = Boxes(name, box_format or "xywh", _are_fractions(cells))
        elif name == "label":
            fields[field] = Label(name, multi=any(isinstance(cell, list) for cell in cells))
        else:
            is_text = frame[name].numbers is None and all(isinstance(c, str) for c in cells)
            fields[field] = (
                Text(name)
                if is_text
                else Value(name, ragged=any(isinstance(c, list) for c in cells))
            )
    fields = dict(sorted(fields.items(), key=lambda item: item[0] != "image"))
    if "boxes" in fields:
        fields = _with_object_columns(fields, frame, rows)
        if box_format is None:
            raise _box_refusal(file, fields)
    elif box_format is not None:
        raise ValueError("box_format is for a table with boxes")
    return fields


def _with_object_columns(fields: Arguments, frame: Frame, rows: Ints) -> Arguments:
    """Declares as PerObject the columns whose lists have an entry for each box.

    They would otherwise fall out of step with the boxes when a crop removes one.
    """

    def lengths(cells: list[Any]) -> list[int]:
        return [len(cell) if isinstance(cell, list) else 0 for cell in cells]

    first, *inner = path_of("boxes", fields["boxes"])
    counts, declared = lengths(frame[first].inner(tuple(inner)).take(rows)), dict[str, Any]()
    for name, kind in fields.items():
        column = kind.origin if isinstance(kind, Label | Text | Value) else None
        fits = isinstance(column, str) and lengths(frame[column].take(rows)) == counts
        if column and (name == "labels" or (fits and any(counts))):
            is_first = role_of(str(column)) == "label" and "labels" not in fields | declared
            name, kind = "labels" if is_first else name, PerObject(column)
        declared[name] = kind
    return declared


def line_of(file: str, arguments: Mapping[str, Any]) -> str:
    """The call of fl.Table with these arguments, as a line to paste."""

    def written(name: str, value: Any) -> str:
        return spelled(value, path_of(name, value)) if isinstance(value, Kind) else literal(value)

    given = (f"{name}={written(name, value)}" for name, value in arguments.items())
    return f"fl.Table({literal(file)}, {', '.join(given)})"


def _box_refusal(file: str, arguments: Arguments) -> DataError:
    return DataError(
        f"its boxes do not say what their numbers are; read it as {line_of(file, arguments)}, or "
        'pass box_format="xywh" or box_format="xyxy" or box_format="cxcywh"',
        file,
    )


def _object_keys(cells: list[Any]) -> list[str]:
    """The keys of a column of objects with boxes, or an empty list for any other column.

    A cell may be a mapping of lists, or a list of mappings.
    """
    keys = list(next(_members(cells), {}))
    return keys if any(map(_OF_BOXES.fullmatch, keys)) else []


def _members(cells: list[Any]) -> Iterator[Mapping[str, Any]]:
    members = (member for cell in cells for member in (cell if isinstance(cell, list) else [cell]))
    return (member for member in members if isinstance(member, Mapping))


def _box_columns(table: Survey) -> tuple[list[str], str] | None:
    """The columns that hold boxes, with their format or "" if the names do not tell; or None."""
    if not table.has_header:
        filled = {name: list(filter(None, cells)) for name, cells in table.cells.items()}
        numeric = [name for name, cells in filled.items() if cells and all(map(is_number, cells))]
        keys, last = table.cells[table.key], table.names[-4:]
        is_mixed = len(numeric) == len(table.names) - 2 == 4
        fits = (
            len(set(keys)) < len(keys) and numeric[-4:] == last and len(numeric) < 6
        ) or is_mixed
        return (numeric[-4:], "") if fits else None
    plain = {re.sub(r"^b?box|[\W_]", "", name.lower()): name for name in table.names}
    for form, spellings in _BOX_COLUMNS.items():
        for words in map(str.split, spellings):
            if all(word in plain for word in words):
                return [plain[word] for word in words], form
    return next((([name], "") for name in table.names if _OF_BOXES.fullmatch(name)), None)


def _run_column(table: Survey) -> str | None:
    """The column that holds run-length masks, or None."""
    named = filter(_OF_RUNS.fullmatch, table.names)
    return next(
        (
            n
            for n in named
            if all(re.fullmatch(r"[-\d ]*", c) for c in table.cells[n])
            and any(" " in c or not c for c in table.cells[n])
        ),
        None,
    )


def _mask_column(table: Survey) -> str | None:
    """The column that holds the paths of masks, or None."""
    named = (name for name in table.names if name != table.key and _OF_MASKS.fullmatch(name))
    return next((name for name in named if all(map(is_image, table.cells[name]))), None)


def _is_caption(name: str) -> bool:
    return re.fullmatch(r"(?i)(\w+_)?(caption|text|prompt)s?", name) is not None


def _label_columns(
    table: Survey, others: list[str], label: Any, arguments: Arguments, of_objects: bool = False
) -> list[str]:
    """The columns that `label` names, or else those of `others` that can only be the label."""
    if label is not None:
        given = [label] if isinstance(label, str | int) else list(label)
        return [table.names[each] if isinstance(each, int) else each for each in given]
    if named := [name for name in others if name.lower() == "label"]:
        return named
    kept = [n for n in others if role_of(n) in ("label", None) and not _is_caption(n)]
    likely = [name for name in kept if role_of(name) == "label"] or kept
    if len(kept) > 1 and not of_objects and all(set(table.cells[n]) <= {"0", "1"} for n in kept):
        # Beside other flags, "target" may be the label or just one more class.
        if len(likely) > 1:
            return kept
        kept.sort(key=lambda name: name not in likely)
    else:
        kept = likely
    if len(kept) > 1:
        field = {"labels": PerObject(kept[0])} if of_objects else {"label": Label(kept[0])}
        choices = " or ".join(f"label={literal(name)}" for name in kept[:4])
        raise DataError(
            "it is unclear which column is the label; declare the fields, as in "
            f"{line_of(table.file, arguments | field)}, or pass {choices}",
            table.file,
        )
    return kept
