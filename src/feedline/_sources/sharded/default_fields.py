"""What the fields and samples of shards are when the user names no fields."""

from collections.abc import Callable, Mapping

import numpy as np

from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError, warn
from feedline._sources.sharded.fields import field_name
from feedline._types import Bools

_MOST_UNNAMED_FIELDS = 256
# So many entries may be notes, however few the samples.
_MOST_NOTES = 4


def every_field(
    usual: dict[str, list[str]], names: list[str], location: str
) -> dict[str, list[str]]:
    """For shards without a usual image: the `usual` fields, and one for each other stored name."""
    covered = {name for stored in usual.values() for name in stored}
    others = [name for name in names if name not in covered]
    if len(others) > _MOST_UNNAMED_FIELDS:
        raise DataError(
            f"it has no usual image, and {len(others):,} other fields such as "
            f"{', '.join(others[:5])}; choose among them with `fields`",
            location,
        )
    images = [name for name in others if name.endswith(IMAGE_EXTENSIONS)]
    if len(images) == 1:  # such as "input.jpg"
        return {"image": images} | usual
    return usual | {field_name(name): [name] for name in others}


def without_strays(
    has: Mapping[str, Bools], damaged: list[int], place: Callable[[int], tuple[str, object]]
) -> Bools:
    """Which entries are samples. Something like a README is none.

    Args:
        has: for each field, the entries that have it.
        place: gives an entry's file and key.
    """
    main = "image" if "image" in has else max(has, key=lambda name: has[name].sum())
    kept = has[main] | has.get("label", False)
    kept[damaged] = True
    if len(strays := np.flatnonzero(~kept)):
        location, key = place(int(strays[0]))
        found = f"{len(strays)} entries such as {key!r} have no {main} and no label"
        if len(strays) > max(len(kept) - len(strays), _MOST_NOTES):
            raise DataError(f"{found}; say with `fields` what a sample is made of", location)
        warn(f"{location}: {found}, and are left out")
    return kept
