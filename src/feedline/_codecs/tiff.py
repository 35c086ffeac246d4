"""What a TIFF file's tags say, whether or not Pillow can decode it, and where Pillow misreads."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from feedline._codecs.private_pillow import plugin
from feedline._signatures import Signature

_NEW_SUBFILE_TYPE, _WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC = 254, 256, 257, 258, 259, 262
_DESCRIPTION, _SAMPLES, _PLANAR, _EXTRA_SAMPLES, _SAMPLE_FORMAT = 270, 277, 284, 338, 339
_ORIENTATION, _IMAGE_DEPTH = 274, 32997
# Offsets and lengths, of strips and of tiles.
_PIECES = ((273, 279), (324, 325))
_REDUCED_OR_MASK = 0b101
# By photometric interpretation. Grey and palettes have one.
_COLOUR_BANDS = {2: 3, 5: 4, 6: 3, 8: 3, 9: 3, 10: 3, 32845: 3, 34892: 3}
_NUMBERS = {1: "unsigned integers", 2: "signed integers", 3: "floats"}


@dataclass(frozen=True)
class Page:
    """One image file directory."""

    tags: Mapping[int, Any]

    def values(self, tag: int) -> tuple[Any, ...]:
        value = self.tags.get(tag, ())
        return value if isinstance(value, tuple) else (value,)

    def value(self, tag: int, default: int) -> Any:
        return next(iter(self.values(tag)), default)

    @property
    def area(self) -> int:
        return int(self.value(_WIDTH, 0)) * int(self.value(_HEIGHT, 0))

    @property
    def bits(self) -> int:
        return int(self.value(_BITS, 1))

    @property
    def bands(self) -> int:
        return int(self.value(_SAMPLES, 1))

    @property
    def compression(self) -> int:
        return int(self.value(_COMPRESSION, 1))

    @property
    def is_signed(self) -> bool:
        return bool(self.value(_SAMPLE_FORMAT, 1) == 2)

    @property
    def is_float(self) -> bool:
        return bool(self.value(_SAMPLE_FORMAT, 1) == 3)

    @property
    def shows_stored_values(self) -> bool:
        """Whether Pillow gives the numbers as they are: not inverted, stretched or turned."""
        photometric = self.value(_PHOTOMETRIC, 1)
        as_stored = photometric in (2, 3) or (photometric == 1 and self.bits in (1, 8, 16))
        is_whole = self.bands == _COLOUR_BANDS.get(photometric, 1)
        return as_stored and is_whole and self.value(_ORIENTATION, 1) == 1

    @property
    def is_planar(self) -> bool:
        return bool(self.value(_PLANAR, 1) == 2)

    @property
    def white_is_zero(self) -> bool:
        return bool(self.value(_PHOTOMETRIC, 1) == 0)

    @property
    def picture_bands(self) -> int:
        """How many of the bands are colour or alpha."""
        colours = _COLOUR_BANDS.get(self.value(_PHOTOMETRIC, 2), 1)
        # Some writers of RGBA leave the tag out. Only a 0 says that the band is something else.
        return colours + bool(self.value(_EXTRA_SAMPLES, 2))

    @property
    def holds_volume(self) -> bool:
        """Whether further planes lie behind this directory, as ImageJ and SGI write them."""
        stated = re.match(r"(?s)ImageJ=.*?\nimages=(\d+)", str(self.tags.get(_DESCRIPTION, "")))
        return bool(self.value(_IMAGE_DEPTH, 1) > 1 or (stated and int(stated[1]) > 1))

    def accompanies(self, first: "Page") -> bool:
        """Whether it is a thumbnail, overview or mask. Not every writer flags those."""
        flagged = self.value(_NEW_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK
        return bool(flagged) or 2 * self.area <= first.area

    def lies_within(self, size: int) -> bool:
        ends = [
            start + length
            for starts, lengths in _PIECES
            for start, length in zip(self.values(starts), self.values(lengths), strict=False)
        ]
        return bool(ends) and max(ends) <= size

    def __str__(self) -> str:
        numbers = _NUMBERS.get(self.value(_SAMPLE_FORMAT, 1), "numbers")
        return (
            f"{self.bands} {'separate ' * self.is_planar}band{'s' * (self.bands != 1)} of "
            f"{self.bits}-bit {numbers}, photometric interpretation "
            f"{self.value(_PHOTOMETRIC, 0)}, compression {self.compression}"
        )


def pages(data: bytes) -> Iterator[Page]:
    """The file's directories, up to the first that is damaged. None, if it is no TIFF file."""
    if not Signature.TIFF.matches(data) or len(data) < 16:
        return
    directory = plugin("Tiff").ImageFileDirectory_v2
    header = data[: 16 if data.startswith(b"II+") else 8]
    file, offset, seen = io.BytesIO(data), directory(header).next, {0}
    while offset not in seen and offset < len(data):
        seen.add(offset)
        file.seek(offset)
        tags = directory(header)
        tags.load(file)
        if not isinstance(tags.get(_WIDTH), int) or not isinstance(tags.get(_HEIGHT), int):
            return
        yield Page(tags)
        offset = tags.next


def correct_raw_modes(image: Any) -> None:
    """Pillow takes separate planes for 8 bits deep, and swaps bytes that libtiff has swapped."""
    page = Page(image.tag_v2)
    if page.bits not in (16, 32) or not (page.is_planar or image.use_load_libtiff):
        return
    order = "N" if image.use_load_libtiff else "B" if image.tag_v2.prefix == b"MM" else ""
    for number, tile in enumerate(image.tile):
        raw_mode, *others = tile.args
        if image.mode.startswith(("I", "F")):
            kind = "F" if image.mode == "F" else "S" * page.is_signed
            raw_mode = f"{image.mode[0]};{page.bits}{order}{kind}"
        elif len(raw_mode) == 1:
            raw_mode += f";16{order or 'L'}"
        image.tile[number] = tile._replace(args=(raw_mode, *others))
