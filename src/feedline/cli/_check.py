"""`feedline check`."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from feedline import DataError
from feedline._interface.formats import SparseRows
from feedline._interface.support import Ints
from feedline.cli import _label_faults, _terminal
from feedline.cli._data import Data, Options, Paths
from feedline.cli._failures import FAULTS_FOUND, described
from feedline.cli._sweep import Part, Sweep
from feedline.cli._terminal import Json, counted, heading, say

_DIGEST = np.dtype("V16")


class _Findings(NamedTuple):
    indices: Ints
    digests: Any
    label_faults: list[DataError]


def check(
    paths: Paths,
    option: Options = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail for duplicates too.")] = False,
    show: Annotated[
        int, typer.Option(min=0, help="List this many findings of each kind; 0 for all.")
    ] = 20,
    as_json: Json = False,
) -> None:
    """Decode everything, and list damaged files, exact duplicates and label faults.

    It also stores the seek marks that make the first epoch fast. Exits with 1 if it finds faults.
    """
    data = Data.open(paths, option)
    source, sweep = data.source, Sweep(data.source, "Checking")
    parts = list(sweep.map(_examine, np.arange(len(source))))
    groups = _duplicates(parts)
    faults = [fault for part in parts for fault in part.label_faults]
    if data.has_images:
        faults += _label_faults.of_whole(data, groups)
    duplicates = [
        [source._error(index, "it is a duplicate") for index in group] for group in groups
    ]
    passed = not (sweep.errors or faults or (strict and duplicates))

    if as_json:
        _terminal.emit(
            {
                "samples": len(source),
                "passed": passed,
                "damaged": list(map(described, sweep.errors)),
                "label_faults": list(map(described, faults)),
                "duplicates": [list(map(described, group)) for group in duplicates],
            }
        )
    else:
        found = [
            counted(len(sweep.errors), "damaged", "damaged"),
            counted(len(faults), "label fault"),
            counted(sum(len(group) - 1 for group in groups), "duplicate"),
        ]
        say(
            f"Checked {counted(len(source), 'sample')}: {', '.join(found)}",
            "bold green" if passed else "bold red",
        )
        _list("Damaged", sweep.errors, show)
        _list("Label faults", faults, show)
        _list("Duplicates", [_in_words(group, show) for group in duplicates], show)
    if not passed:
        raise typer.Exit(FAULTS_FOUND)


def _examine(part: Part) -> _Findings:
    sizes = None
    if "image" not in part.source.schema.pictures:
        fields = part.stored.values()
        contents = [[_row(field, row) for field in fields] for row in range(len(part.indices))]
    else:
        images, sizes = part.verified_images()
        contents = [[_content(image)] for image in images]
    digests = b"".join(map(_digest, contents))
    faults = list(_label_faults.of_samples(part, sizes))
    return _Findings(part.indices, np.frombuffer(digests, _DIGEST), faults)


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
