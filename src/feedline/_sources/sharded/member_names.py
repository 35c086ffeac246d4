"""Decides where a tar member's key ends and its extension starts.

WebDataset cuts at the first dot, so that `a.jpg` and `a.seg.png` are one sample. A tar of ordinary
files, such as `cat.1.jpg` and `cat.2.jpg`, would lose samples that way.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._sources.sharded.label_search import fields_line

KeyEnd: TypeAlias = Literal["first_dot", "last_dot"]

_NOTE = re.compile(
    r"(?i)(.*/)?(readme|licen[cs]e|copying|notice|thumbs|desktop|classes|.*(md5|sha\d+)(sums)?)"
)


class Layout(NamedTuple):
    """The extensions that some samples of a shard have, and the key of the first such sample."""

    location: str
    key: str
    extensions: list[str]

    @property
    def images(self) -> list[str]:
        return list(filter(is_image, self.extensions))

    @property
    def is_note(self) -> bool:
        return not self.images and bool(_NOTE.fullmatch(self.key))

    def by_last_dot(self) -> dict[str, list[str]]:
        """The samples that it would be, by the rest of their keys."""
        samples: dict[str, list[str]] = {}
        for extension in self.extensions:
            middle, last = split_name(f"_.{extension}", "last_dot")
            samples.setdefault(middle[2:], []).append(last)
        return samples


def split_name(name: str, key_end: KeyEnd) -> tuple[str, str]:
    """A file name's stem and extension. A final ".gz" belongs with the extension before it."""
    stem, _, extension = name.partition(".")
    if stem and key_end == "last_dot" and is_dotted(extension):
        cut = _without_gz(name).rindex(".")
        return name[:cut], name[cut + 1 :]
    return stem, extension


def is_dotted(extension: str) -> bool:
    return "." in _without_gz(extension)


def is_image(extension: str) -> bool:
    return f".{extension}".endswith(IMAGE_EXTENSIONS)


def ends_at_last_dot(layouts: Sequence[Layout]) -> bool:
    """Whether names that were cut at the first dot are plainly those of whole samples."""
    if not any(is_dotted(extension) for layout in layouts for extension in layout.extensions):
        return False
    pictured = [layout for layout in layouts if layout.images]
    if not pictured:
        samples = [sample for layout in layouts for sample in layout.by_last_dot().values()]
        return not _are_alike(layout.extensions for layout in layouts) and _are_alike(samples)
    for layout in pictured:
        for sample in layout.by_last_dot().values():
            # Without a label or caption of its own, a second image may be a mask or another view.
            if sum(map(is_image, sample)) != 1 or (len(sample) == 1 and len(layout.images) > 1):
                return False
    if len(pictured[0].images) == 1:  # "a.input.jpg" and "b.input.jpg" keep their short keys
        return not _are_fields(pictured) or len(pictured[0].extensions) > 1
    return not _are_fields(pictured)


def refuse_lost_samples(layouts: Sequence[Layout]) -> None:
    """Refuses names cut at the first dot if some of what would go unread may be samples."""
    pictured = [layout for layout in layouts if layout.images]
    if _are_fields(pictured):
        return
    plain = {own for layout in layouts for own in layout.extensions if not is_dotted(own)}
    for layout in pictured or layouts:
        samples = layout.by_last_dot()
        main = samples.pop("", [])
        if pictured:
            others = [sample for sample in samples.values() if any(map(is_image, sample))]
            is_labelled = any(map(is_image, main)) and not all(map(is_image, main))
            doubtful = others and not (is_labelled and all(len(own) == 1 for own in others))
        else:
            doubtful = not main and any(plain.intersection(own) for own in samples.values())
        if doubtful:
            raise _two_readings(layout, layouts)


def refuse_second_image(layouts: Sequence[Layout]) -> None:
    """Refuses such as `a.jpg` and `a.png`, of which the usual field "image" would read one."""
    for layout in layouts:
        if sum(not is_dotted(extension) for extension in layout.images) > 1:
            raise _two_readings(layout, layouts)


def _are_fields(pictured: Sequence[Layout]) -> bool:
    """Whether all samples have the same parts, such as "left.jpg" and "right.jpg"."""
    if not pictured or not _are_alike(layout.images for layout in pictured):
        return False
    images, main = pictured[0].images, pictured[0].by_last_dot().get("")
    is_counted = len(images) > 1 and any(re.search(r"\d.*\.", image) for image in images)
    return all(map(is_dotted, images)) and (bool(main) or not is_counted)


def _two_readings(layout: Layout, layouts: Sequence[Layout]) -> DataError:
    chosen = sorted(layout.images or layout.extensions, key=is_dotted)
    names = ", ".join(f"{layout.key}.{extension}" for extension in chosen[:4])
    samples = [own for own in layouts if own.images]
    firsts = [min(own.images, key=is_dotted) for own in samples if chosen[0] not in own.images]
    fields = {"image" if samples else "data": ";".join(dict.fromkeys([chosen[0], *firsts]))}
    for extension in layout.extensions:
        if extension != chosen[0] and all(extension in own.extensions for own in samples):
            fields.setdefault({"cls": "label", "txt": "text"}.get(extension, "other"), extension)
    return DataError(
        f"{names} may belong to the one sample {layout.key!r}, or each to a sample of its own; "
        f'pass {fields_line(**fields)} for the former, or key_end="last_dot" for the latter',
        layout.location,
    )


def _are_alike(samples: Iterable[list[str]]) -> bool:
    return len(set(map(frozenset, samples))) == 1


def _without_gz(name: str) -> str:
    return name[:-3] if name.lower().endswith(".gz") else name
