"""`feedline info`."""

import functools
from typing import Annotated, Any

import numpy as np
import typer

from feedline import Audio, Boxes, DataError, Video
from feedline._interface.engine import EncodedImages, StoredBoxes
from feedline._interface.formats import SparseRows, literal
from feedline._interface.support import files, without_secrets
from feedline.cli import _media, _terminal
from feedline.cli._balance import class_counts
from feedline.cli._data import Data, Options, Paths, undeclared_media
from feedline.cli._failures import warn_of_skipped
from feedline.cli._sweep import Part, Sweep
from feedline.cli._terminal import Json, counted, heading, say, table

_MOST_CLASSES_SHOWN = 12
_LARGEST_SMALL_SIDE = 128


def info(
    paths: Paths,
    option: Options = None,
    limit: Annotated[
        int, typer.Option(min=0, help="Measure this many random files; 0 for all.")
    ] = 1000,
    as_json: Json = False,
) -> None:
    """Show the format, classes and sizes, and the Python lines that load the data."""
    data = Data.open(paths, option)
    sweep = Sweep(data.source, "Reading headers")
    parts = list(sweep.map(functools.partial(_outline, data.medium), data.some(limit)))
    if not parts:
        raise sweep.errors[0]
    warn_of_skipped(sweep.errors)
    sizes = _sizes([measures for _, measures in parts]) if data.has_images else None
    media = _media.summary_of([f for _, facts in parts for f in facts]) if data.medium else None
    result = {
        "format": type(data.opened).__name__,
        "samples": len(data.source),
        "fields": parts[0][0],
        "classes": _classes(data),
        "images": sizes,
        **({data.medium: media} if data.medium else {}),
        "python": "\n".join(_python(data, _recipe(data, sizes or media))),
    }
    if as_json:
        _terminal.emit(result)
    else:
        _show(result, media)


def _outline(medium: str | None, part: Part) -> tuple[dict[str, str], Any]:
    """The fields, and for each image its height, its width and whether it is a baseline JPEG.

    For a `medium`, the facts of each file take the place of those.
    """
    schema = part.source.schema
    fields = {name: _kind(_column(part, name), name in schema._media) for name in schema}
    if medium:
        return fields | {medium: "encoded"}, _media.facts_of(part, medium)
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


def _python(data: Data, recipe: list[str]) -> list[str]:
    # For the other sources, fl.open does work of its own, such as finding MNIST's labels.
    opener = type(data.opened).__name__
    is_folder = opener in ("ImageFolder", "VideoFolder", "AudioFolder")
    if not is_folder or str(vars(data.opened)["root"]) != files.locate("path", data.path):
        opener = "open"
    path = data.path
    path = without_secrets(path) if isinstance(path, str) else list(map(without_secrets, path))
    arguments = [literal(path), *(f"{option.name}={option.python}" for option in data.options)]
    unpacked = data.source.schema.unpacked
    plain_names = len(unpacked) > 1 and all(name.isidentifier() for name in unpacked)
    lines = ["import feedline as fl"]
    if recipe:
        lines.append("from feedline import transforms as T")
    lines += ["", f"source = fl.{opener}({', '.join(arguments)})"]
    if declared := undeclared_media(data.opened):
        kinds = (
            f"{name}=fl.{type(kind).__name__}({literal(kind.origin) if kind.origin else ''})"
            for name, kind in declared.items()
        )
        lines.append(f"source = fl.Typed(source, {', '.join(kinds)})")
    if recipe:
        lines.append(f"recipe = [{', '.join(recipe)}]")
    return [
        *lines,
        f"loader = fl.Loader(source, {'recipe, ' if recipe else ''}batch_size=64, shuffle=True)",
        f"for {', '.join(unpacked) if plain_names else 'batch'} in loader:",
        "    ...",
    ]


def _recipe(data: Data, sizes: dict[str, Any] | None) -> list[str]:
    if sizes is None:
        return []
    if isinstance(kind := data.source.schema.get(data.medium or ""), Video | Audio):
        return _media.usual_steps(kind, sizes)
    height, width = sizes["height"], sizes["width"]
    if "boxes" in data.source.schema.unpacked:
        return ["T.Resize((512, 512))", "T.RandomHorizontalFlip()", "T.ToTensor()"]
    if max(height["median"], width["median"]) <= _LARGEST_SMALL_SIDE:
        return [f"T.Resize(({height['median']}, {width['median']}))", "T.ToTensor()"]
    return ["T.RandomResizedCrop(224)", "T.RandomHorizontalFlip()", "T.ToTensor()"]


def _show(result: dict[str, Any], media: dict[str, Any] | None) -> None:
    rows = [
        ("Format", result["format"]),
        ("Samples", f"{result['samples']:,}"),
        ("Fields", ", ".join(f"{name} ({kind})" for name, kind in result["fields"].items())),
    ]
    if sizes := result["images"]:
        for side in ("width", "height"):
            rows.append((side.title(), _in_words(sizes[side])))
        if result["fields"]["image"] == "encoded":
            share = sizes["baseline_jpeg"] / sizes["measured"]
            rows.append(("Encoding", f"{share:.0%} baseline JPEG, which decodes fastest"))
        if sizes["measured"] < result["samples"]:
            rows.append(("", f"(from {counted(sizes['measured'], 'image')})"))
    if media:
        rows += [(key.title(), _in_words(of)) for key, of in media.items() if key != "measured"]
        if media["measured"] < result["samples"]:
            rows.append(("", f"(from {counted(media['measured'], 'file')})"))
    table(rows, "ll")
    if result["classes"]:
        _show_balance(result["classes"])
    heading("To load it")
    for line in result["python"].splitlines():
        say(line)


def _in_words(summary: dict[str, Any]) -> str:
    if "median" not in summary:
        total = sum(summary.values())
        return ", ".join(f"{count / total:.0%} {name}" for name, count in summary.items())
    least, median, most = (f"{value:,.10g}" for value in summary.values())
    return least if least == most else f"{least} to {most}, median {median}"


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
