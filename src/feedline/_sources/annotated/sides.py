"""Finds which keypoints change places in a mirror image."""

import collections
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feedline import _checks
from feedline._types import Ints

_SIDES = (
    *(("left", "right"), ("lft", "rgt"), ("link", "recht"), ("gauche", "droite")),
    *(("gauche", "droit"), ("izquierd", "derech"), ("sinistr", "destr"), ("esquerd", "direit")),
    *(("лев", "прав"), ("左", "右"), ("왼", "오른")),
)
# Parts on the body's axis, and places along it. They say nothing of left and right.
_ON_THE_AXIS = {
    *("head", "nose", "snout", "beak", "lip", "chin", "neck", "spine", "thorax", "body", "abdomen"),
    *("belly", "tail", "mid", "middle", "center", "centre", "tip", "base", "start", "end"),
    *("top", "bottom", "upper", "lower", "front", "back", "rear"),
}


class Sides(NamedTuple):
    """Which keypoints a flip swaps.

    Attributes:
        mirrored: for each keypoint, the one that takes its place.
        doubt: why that is not certain, or "".
    """

    mirrored: Ints
    doubt: str = ""

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The positions of the keypoints that change places, each pair once."""
        return [(at, other) for at, other in enumerate(self.mirrored.tolist()) if at < other]


def find(names: list[str], flip_pairs: Iterable[Sequence[str | int]] | None) -> Sides:
    """Pairs the keypoints as `flip_pairs` says, or else by the sides that their names mention."""
    if flip_pairs is not None:
        return Sides(_from_pairs(names, flip_pairs))
    words = [_words(name) for name in names]
    keys = ["".join(name) for name in words]
    partners = [
        {at for other in _mirror_names(name) for at, key in enumerate(keys) if key == other}
        for name in words
    ]
    mirrored = np.arange(len(names))
    for at, found in enumerate(partners):
        if len(found) == 1 and partners[min(found)] == {at}:
            mirrored[at] = min(found)
    alone = {at: name for at, name in enumerate(words) if mirrored[at] == at}
    unclear = _unclear(alone, any_paired=len(alone) < len(names))
    if not (shown := [names[at] for at in alone if at in unclear or partners[at]]):
        return Sides(mirrored)
    known = [(names[at], names[other]) for at, other in enumerate(mirrored.tolist()) if at < other]
    example = [*known, (shown[0], shown[1])] if len(shown) > 1 else known
    return Sides(
        mirrored,
        f"a flip must swap left and right keypoints, but the names {shown} do not tell their "
        f"partners; give Coco all the pairs, as in flip_pairs={example}, or flip_pairs=[] if no "
        "keypoint has a side",
    )


def _from_pairs(names: list[str], flip_pairs: Iterable[Sequence[str | int]]) -> Ints:
    def position(point: str | int) -> int:
        if isinstance(point, str):
            return names.index(_checks.choice("a name in flip_pairs", point, names))
        return _checks.integer("a position in flip_pairs", point, 0, len(names) - 1)

    mirrored = np.arange(len(names))
    for pair in flip_pairs:
        if isinstance(pair, str) or np.shape(pair) != (2,):
            raise TypeError(f"flip_pairs must hold pairs of names or positions, not {pair!r}")
        first, second = map(position, pair)
        if mirrored[first] not in (first, second) or mirrored[second] not in (first, second):
            raise ValueError(f"flip_pairs gives a keypoint of {pair!r} two partners")
        mirrored[[first, second]] = second, first
    return mirrored


def _words(name: str) -> list[str]:
    """The words of a name in lower case, split at separators, digits and changes of case."""
    name = unicodedata.normalize("NFKC", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def _mirror_names(words: list[str]) -> Iterator[str]:
    """What the other side's keypoint could be called, without separators."""
    whole = "".join(words)
    for one, other in (*_SIDES, *(pair[::-1] for pair in _SIDES)):
        if one in whole:
            yield whole.replace(one, other)
    # A side may be one letter at either end of a word: l_eye, lsho, LF_paw, earL.
    for at, word in enumerate(words):
        for end in {0, len(word) - 1}:
            if letter := {"l": "r", "r": "l"}.get(word[end]):
                yield "".join([*words[:at], word[:end], letter, word[end + 1 :], *words[at + 1 :]])


def _unclear(alone: dict[int, list[str]], any_paired: bool) -> set[int]:
    """Of the keypoints without a partner, those that may need one."""
    unclear = set()
    alike = collections.defaultdict(set)
    for at, words in alone.items():
        if any(word in ("l", "r") or word.startswith(("left", "right")) for word in words):
            unclear.add(at)
        stem = [word for word in words if len(word) > 1 and not word.isdigit()]
        off_axis = [word for word in stem if word not in _ON_THE_AXIS]
        # Names that differ only in a number or a letter: eye1 and eye2, or 1 and 2.
        if off_axis or not stem:
            alike["".join(stem)].add(at)
        # Where no pair was understood, one of two words may be a side in another language.
        if len(off_axis) > 1 and not any_paired:
            for word in off_axis:
                alike[f" {word}"].add(at)
    return unclear.union(*(group for group in alike.values() if len(group) > 1))
