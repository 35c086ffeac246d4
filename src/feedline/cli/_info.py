"""`feedline info`."""

from typing import Annotated, Any

import numpy as np
import typer

from feedline import Boxes, DataError, ImageFolder
from feedline._interface.engine import EncodedImages, StoredBoxes
from feedline._interface.formats import SparseRows, literal
from feedline._interface.support import files, without_secrets
from feedline.cli import _terminal
from feedline.cli._balance import class_counts
from feedline.cli._data import Data, Options, Paths
from feedline.cli._failures import warn_of_skipped
from feedline.cli._sweep import Part, Sweep
from feedline.cli._terminal import Json, counted, heading, say, table

_MOST_CLASSES_SHOWN = 12
_LARGEST_SMALL_SIDE = 128


def info(
    paths: Paths,
    option: Options = None,
    limit: Annotated[
        int, typer.Option(min=0, help="Measure this many random images; 0 for all.")
    ] = 1000,
    as_json: Json = False,
) -> None:
    """Show the format, classes and image sizes, and the Python lines that load the data."""
    data = Data.open(paths, option)
    sweep = Sweep(data.source, "Reading headers")
    parts = list(sweep.map(_outline, data.some(limit)))
    if not parts:
        raise sweep.errors[0]
    warn_of_skipped(sweep.errors)
    sizes = _sizes([measures for _, measures in parts]) if data.has_images else None
    result = {
        "format": type(data.opened).__name__,
        "samples": len(data.source),
        "fields": parts[0][0],
        "classes": _classes(data),
        "images": sizes,
        "python": "\n".join(_python(data, sizes)),
    }
    if as_json:
        _terminal.emit(result)
    else:
        _show(result)


def _outline(part: Part) -> tuple[dict[str, str], Any]:
    """The fields, and for each image its height, its width and whether it is a baseline JPEG."""
    schema = part.source.schema
    fields = {name: _kind(_column(part, name), name in schema.pictures) for name in schema}
    if not schema.pictures:
        return fields, None
    images = part.opened()._image.pictures
    encoded = isinstance(images, EncodedImages)
    baseline = np.zeros(len(part.indices), bool)
    if isinstance(images, EncodedImages):
        baseline[:] = [images.fetched.blobs.is_baseline_jpeg(row) for row in range(len(baseline))]
    fields["image"] = "encoded" if encoded else "uint8"
    return fields, np.stack([images.heights, images.widths, baseline], axis=1)


def _column(part: Part, name: str) -> Any:
    kind, stored = part.source.schema[name], part.stored[name]
    return kind._prepared(name, stored) if isinstance(kind, Boxes) else stored


def _kind(field: Any, is_picture: bool) -> str:
    if is_picture:
        return "picture"
    if isinstance(field, StoredBoxes):
        return "ragged float32"
    if isinstance(field, SparseRows):
        return f"sparse {field.values.dtype}[{field.width}]"
    if isinstance(field, np.ndarray):
        return f"{field.dtype}{list(field.shape[1:]) or ''}"
    return type(field[0]).__name__ if isinstance(field, list) else f"ragged {field.dtype}"


def _sizes(parts: list[Any]) -> dict[str, Any]:
    heights, widths, baseline = np.concatenate(parts).T

    def spread(sides: Any) -> dict[str, int]:
        values = np.quantile(sides, [0, 0.5, 1], method="lower").tolist()
        return dict(zip(("min", "median", "max"), values, strict=True))

    return {
        "measured": len(heights),
        "height": spread(heights),
        "width": spread(widths),
        "baseline_jpeg": int(baseline.sum()),
    }


def _classes(data: Data) -> list[dict[str, Any]]:
    try:
        with _terminal.progress("Reading labels", None):
            return class_counts(data.source.labels, data.classes)
    except DataError as error:
        _terminal.warn(f"the classes were not counted: {error}")
        return []


def _python(data: Data, sizes: dict[str, Any] | None) -> list[str]:
    # For the other sources, fl.open does work of its own, such as finding MNIST's labels.
    is_plain = type(data.opened) is ImageFolder and str(data.opened.root) == files.locate(
        "path", data.path
    )
    opener = "ImageFolder" if is_plain else "open"
    path = data.path
    path = without_secrets(path) if isinstance(path, str) else list(map(without_secrets, path))
    arguments = [literal(path), *(f"{option.name}={option.python}" for option in data.options)]
    unpacked = data.source.schema.unpacked
    plain_names = len(unpacked) > 1 and all(name.isidentifier() for name in unpacked)
    lines = ["import feedline as fl"]
    if sizes:
        lines.append("from feedline import transforms as T")
    lines += ["", f"source = fl.{opener}({', '.join(arguments)})"]
    if sizes:
        lines.append(f"recipe = [{', '.join(_recipe(sizes, 'boxes' in unpacked))}]")
    return [
        *lines,
        f"loader = fl.Loader(source, {'recipe, ' if sizes else ''}batch_size=64, shuffle=True)",
        f"for {', '.join(unpacked) if plain_names else 'batch'} in loader:",
        "    ...",
    ]


def _recipe(sizes: dict[str, Any], has_boxes: bool) -> list[str]:
    height, width = sizes["height"], sizes["width"]
    if has_boxes:
        return ["T.Resize((512, 512))", "T.RandomHorizontalFlip()", "T.ToTensor()"]
    if max(height["median"], width["median"]) <= _LARGEST_SMALL_SIDE:
        return [f"T.Resize(({height['median']}, {width['median']}))", "T.ToTensor()"]
    return ["T.RandomResizedCrop(224)", "T.RandomHorizontalFlip()", "T.ToTensor()"]


def _show(result: dict[str, Any]) -> None:
    rows = [
        ("Format", result["format"]),
        ("Samples", f"{result['samples']:,}"),
        ("Fields", ", ".join(f"{name} ({kind})" for name, kind in result["fields"].items())),
    ]
    if sizes := result["images"]:
        for side in ("width", "height"):
            least, median, most = sizes[side].values()
            spread = f"{least:,}" if least == most else f"{least:,} to {most:,}, median {median:,}"
            rows.append((side.title(), spread))
        if result["fields"]["image"] == "encoded":
            share = sizes["baseline_jpeg"] / sizes["measured"]
            rows.append(("Encoding", f"{share:.0%} baseline JPEG, which decodes fastest"))
        if sizes["measured"] < result["samples"]:
            rows.append(("", f"(from {counted(sizes['measured'], 'image')})"))
    table(rows, "ll")
    if result["classes"]:
        _show_balance(result["classes"])
    heading("To load it")
    for line in result["python"].splitlines():
        say(line)


def _show_balance(classes: list[dict[str, Any]]) -> None:
    counts = [entry["count"] for entry in classes]
    least, most = min(counts), max(counts)
    each = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    heading(f"{counted(len(classes), 'class', 'classes')}, with {each} in each")
    if hidden := max(len(classes) - _MOST_CLASSES_SHOWN, 0):
        ranked, half = sorted(classes, key=lambda entry: -entry["count"]), _MOST_CLASSES_SHOWN // 2
        classes = ranked[:half] + ranked[-half:]
    rows = [
        (e["label"], e["name"] or "", f"{e['count']:,}", _terminal.bar(e["count"] / max(most, 1)))
        for e in classes
    ]
    if hidden:
        rows.insert(len(rows) // 2, ("", f"and {hidden:,} more", "", ""))
    table(rows, "rlrl")
