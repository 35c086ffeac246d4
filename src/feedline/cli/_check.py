"""`feedline check`."""

import functools
import hashlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from feedline import DataError, Mask
from feedline._interface.formats import SparseRows, splits_in
from feedline._interface.support import Ints
from feedline.cli import _label_faults, _media, _terminal
from feedline.cli._balance import class_counts
from feedline.cli._data import Data, Options, Paths
from feedline.cli._failures import FAULTS_FOUND, described
from feedline.cli._sweep import Part, Sweep
from feedline.cli._terminal import Json, counted, heading, say

_DIGEST = np.dtype("V16")


class _Findings(NamedTuple):
    indices: Ints
    digests: Any
    label_faults: list[DataError]
    # The distinct values of each sample's mask.
    mask_values: list[Ints]


class _Report(NamedTuple):
    """Of one split."""

    data: Data
    parts: list[_Findings]
    damaged: list[DataError]
    label_faults: list[DataError]
    unpaired: list[DataError]
    duplicates: list[list[DataError]]
    classes: list[dict[str, Any]]


def check(
    paths: Paths,
    option: Options = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail for duplicates too.")] = False,
    show: Annotated[
        int, typer.Option(min=0, help="List this many findings of each kind; 0 for all.")
    ] = 20,
    as_json: Json = False,
) -> None:
    """Decode everything, and list damage, label faults, duplicates and leaks between splits.

    It also stores the seek marks that make the first epoch fast. Exits with 1 if it finds faults.
    """
    reports = {split: _report(data) for split, data in Data.of_each_split(paths, option).items()}
    damaged, faults, unpaired, duplicates = (
        [finding for report in reports.values() for finding in getattr(report, kind)]
        for kind in ("damaged", "label_faults", "unpaired", "duplicates")
    )
    unpaired = list({str(error): error for error in unpaired}.values())  # splits share folders
    leaks = _leaks(reports)
    samples = sum(len(report.data.source) for report in reports.values())
    passed = not (damaged or faults or unpaired or leaks or (strict and duplicates))

    if as_json:
        _terminal.emit(
            {
                "samples": samples,
                "passed": passed,
                "damaged": list(map(described, damaged)),
                "label_faults": list(map(described, faults)),
                "unpaired": list(map(described, unpaired)),
                "duplicates": [list(map(described, group)) for group in duplicates],
                "in_two_splits": [list(map(described, group)) for group in leaks],
                "splits": {
                    split: {"samples": len(report.data.source), "classes": report.classes}
                    for split, report in reports.items()
                },
            }
        )
    else:
        found = [
            counted(len(damaged), "damaged", "damaged"),
            counted(len(faults), "label fault"),
            counted(sum(len(group) - 1 for group in duplicates), "duplicate"),
            *[f"{len(unpaired):,} without a partner"] * bool(unpaired),
            *[f"{len(leaks):,} in two splits"] * (len(reports) > 1),
        ]
        say(
            f"Checked {counted(samples, 'sample')}: {', '.join(found)}",
            "bold green" if passed else "bold red",
        )
        _list("Damaged", damaged, show)
        _list("Label faults", faults, show)
        _list("Without a partner", unpaired, show)
        _list("In two splits", [_in_words(group, show) for group in leaks], show)
        _list("Duplicates", [_in_words(group, show) for group in duplicates], show)
        _show_splits(reports, show)
    if not passed:
        raise typer.Exit(FAULTS_FOUND)


def _report(data: Data) -> _Report:
    source, sweep = data.source, Sweep(data.source, f"Checking {data.split or ''}".strip())
    parts = list(
        sweep.map(functools.partial(_examine, data.classes, data.medium), np.arange(len(source)))
    )
    groups = _duplicates(parts)
    faults = [fault for part in parts for fault in part.label_faults]
    labels = [values for part in parts for values in part.mask_values] or None
    if data.has_images or data.medium:
        faults += _label_faults.of_whole(data, groups)
        labels = labels or source.labels
    return _Report(
        data,
        parts,
        sweep.errors,
        faults,
        list(getattr(data.opened, "_unpaired", list)()),
        [[source._error(index, "it is a duplicate") for index in group] for group in groups],
        class_counts(labels, data.classes),
    )


def _examine(classes: Collection[int], medium: str | None, part: Part) -> _Findings:
    schema, sizes = part.source.schema, None
    if medium:
        contents = [[content] for content in _media.verified(part, medium)]
    elif "image" not in schema.pictures:
        fields = part.stored.values()
        contents = [[_row(field, row) for field in fields] for row in range(len(part.indices))]
    else:
        images, sizes = part.verified_images()
        contents = [[_content(image)] for image in images]
    digests = b"".join(map(_digest, contents))
    faults, values = list(_label_faults.of_samples(part, sizes)), []
    maps = [name for name, kind in schema.items() if type(kind) is Mask and not kind.per_object]
    # Beside a Label, the classes are the whole picture's.
    for name in () if "label" in schema else maps[:1]:
        values = part.classes_in(name)
        faults += _label_faults.of_masks(part, name, values, classes)
    return _Findings(part.indices, np.frombuffer(digests, _DIGEST), faults, values)


def _leaks(reports: dict[str, _Report]) -> list[list[DataError]]:
    """The samples that are in two splits. trainval is meant to hold those of train and val."""
    found: dict[bytes, dict[str, int]] = {}
    for split, report in reports.items() if len(reports) > 1 else ():
        for part in report.parts:
            for digest, index in zip(part.digests.tolist(), part.indices.tolist(), strict=True):
                found.setdefault(digest, {}).setdefault(split, index)
    return [
        [reports[split].data.source._error(at, f"it is in {split}") for split, at in homes.items()]
        for homes in found.values()
        if any(splits_in(a).isdisjoint(splits_in(b)) for a, b in itertools.combinations(homes, 2))
    ]


def _show_splits(reports: dict[str, _Report], show: int) -> None:
    for split, report in reports.items():
        if count := getattr(report.data.opened, "_unannotated", 0):
            say(f"{split or 'It'} has {counted(count, 'image')} without a file of labels", "dim")
    if len(reports) < 2:
        return
    counts = [{entry["label"]: entry for entry in report.classes} for report in reports.values()]
    names = {label: entry["name"] for own in counts for label, entry in own.items()}
    rows = [
        (label, names[label] or "", *(f"{own.get(label, {}).get('count', 0):,}" for own in counts))
        for label in sorted(names)
    ]
    if 0 < show < len(rows):
        rows[show:] = [("", f"and {len(rows) - show:,} more", *[""] * len(counts))]
    heading("Classes in each split")
    total = ("", "samples", *(f"{len(report.data.source):,}" for report in reports.values()))
    _terminal.table([total, *rows], "rl" + "r" * len(reports), ["", "", *reports])


def _row(field: Any, row: int) -> bytes:
    if isinstance(field, SparseRows):
        entries = slice(*field.indptr[row : row + 2])
        return field.indices[entries].tobytes() + field.values[entries].tobytes()
    return _content(field[row])


def _content(value: Any) -> bytes:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return repr(value.shape).encode() + value.tobytes()
    return value if isinstance(value, bytes) else ascii(value).encode()


def _digest(pieces: list[bytes]) -> bytes:
    digest = hashlib.sha256(repr(list(map(len, pieces))).encode())
    for piece in pieces:
        digest.update(piece)
    return digest.digest()[: _DIGEST.itemsize]


def _duplicates(parts: list[_Findings]) -> list[list[int]]:
    """Each set of equal samples, in the order of its first."""
    if not parts:
        return []
    indices = np.concatenate([part.indices for part in parts])
    digests = np.concatenate([part.digests for part in parts])
    _, kinds, counts = np.unique(digests, return_inverse=True, return_counts=True)
    repeated = counts[kinds] > 1
    groups: dict[int, list[int]] = {}
    for kind, index in zip(kinds[repeated].tolist(), indices[repeated].tolist(), strict=True):
        groups.setdefault(kind, []).append(index)
    return list(groups.values())


def _in_words(group: list[DataError], show: int) -> str:
    return " = ".join(_first([copy.place for copy in group], show and max(show, 2)))


def _list(title: str, findings: Sequence[object], show: int) -> None:
    if findings:
        heading(title)
        for line in _first(findings, show):
            say(f"  {line}")


def _first(items: Sequence[object], show: int) -> Iterator[str]:
    yield from map(str, items[: show or None])
    if 0 < show < len(items):
        yield f"and {len(items) - show:,} more (--show 0 lists all)"
