"""Images with boxes and masks in Pascal VOC's format."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._codecs.options import MAX_PIXELS, Undecodable
from feedline._codecs.planes import Deferred, open_planes
from feedline._data.tensor_batch import as_tensors
from feedline._errors import BadSamples, DataError, PlacedCause
from feedline._fields.image import Image
from feedline._fields.inference import infer_schema
from feedline._fields.kind import Kind
from feedline._fields.mask import Mask
from feedline._fields.objects import PerObject, StoredBoxes
from feedline._runtime import files
from feedline._runtime.ranges import FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.image_files import ClassNumbers, composed
from feedline._sources.layouts.palettes import (
    VOID_COLOR,
    Color,
    Palette,
    colors_of_values,
    has_colors_of,
    is_painted,
    palette_in,
    voc_colors,
)
from feedline._sources.layouts.sidecars import Annotation, Sidecars, contents, per_object
from feedline._sources.layouts.tree import Tree, splits_beside, spread
from feedline._sources.layouts.voc_file import VOC_CLASSES, VocFile, parse_voc
from feedline._sources.layouts.voc_layout import (
    CLASS_MAPS,
    OBJECT_MAPS,
    stray_annotations,
    voc_root,
    voc_splits,
)
from feedline._sources.splits import chosen_split, splits_in
from feedline._types import Bytes, Ints, PathLike

# The value of the pixels that training should ignore.
_VOID = 255
_AT_ONCE = 1024


class Voc(Sidecars):
    """One split of a data set in Pascal VOC's format. Batches unpack as `image, boxes, labels`.

    The field `difficult` has each object's flag.

    Args:
        path: a folder such as VOC2012, or any folder of images with an XML file for each.
        split: a list in ImageSets, or a folder. It may be left out if there is only one.
        segmentation: adds `segmentation` from SegmentationClass, with 255 for pixels to ignore.
            Batches then unpack as `image, segmentation`.
        masks: adds `masks` from SegmentationObject, a uint8 plane of 0 and 1 for each object.
        difficult: False leaves out the objects that are marked so.
        classes: the name of each label. By default those of labelmap.txt; or in VOC itself its 20
            classes after "background"; or else the sorted names of all splits.
        base: the number of the first pixel in the files' boxes. With 1, one is subtracted from
            xmin and ymin, so that a box covers the pixels that it names. By default it is 1 in the
            VOC challenge's own files, and 0 in all others.

    Attributes:
        classes: the name of each label.
    """

    def __init__(
        self,
        path: PathLike,
        split: str | None = None,
        *,
        segmentation: bool = False,
        masks: bool = False,
        difficult: bool = True,
        classes: Iterable[str] | None = None,
        base: Literal[0, 1] | None = None,
    ) -> None:
        self._base = None if base is None else _checks.integer("base", base, 0, 1)
        given = {"segmentation": segmentation, "masks": masks, "difficult": difficult}
        segmentation, masks, self._difficult = (_checks.boolean(*item) for item in given.items())
        location = files.locate("path", path)
        tree = voc_root(Tree(location))
        if not (splits := voc_splits(tree, segmentation or masks)):
            raise DataError("it holds no images", location)
        if not (samples := splits[split := chosen_split(splits, split, location, "Voc")]):
            raise DataError(f"its split {split!r} lists no images", location)
        has_objects = any(each.annotation for each in samples)
        if not (has_objects or segmentation or splits_in(split) == {"test"}):
            remedy = "; for its masks, pass segmentation=True" * (CLASS_MAPS in tree.folders)
            raise DataError(f"none of the images has an XML file of its name{remedy}", location)
        palette = palette_in(tree)
        own = (palette.names if palette else _found_classes(tree)) if classes is None else classes
        self._numbers = ClassNumbers(own)
        super().__init__(
            [tree.at(each.image) for each in samples],
            [each.annotation and tree.at(each.annotation) for each in samples],
            self._numbers.names,
        )
        self._strays = stray_annotations(tree)
        self._maps = {
            folder: FileNames(tree.at(f"{folder}/{each.name}.png") for each in samples)
            for folder in [CLASS_MAPS] * segmentation + [OBJECT_MAPS] * masks
        }
        for folder in self._maps.keys() - tree.folders:
            raise DataError(f"it has no folder {folder}", tree.root)
        declared: dict[str, Kind] = {"image": Image(), "difficult": PerObject()}
        if segmentation:
            colors = self._colors(tree, palette, is_renumbered=classes is not None)
            declared["segmentation"] = Mask(fill=_VOID, colors=colors)
        fields = ["image", "boxes", "labels", "difficult", *["masks"] * masks]
        fields += ["segmentation"] * segmentation
        unpacked = ["image", "segmentation"] if segmentation else fields[:3]
        self.schema = infer_schema(dict.fromkeys(fields), declared, unpacked)

    def _colors(
        self, tree: Tree, palette: Palette | None, is_renumbered: bool
    ) -> dict[Color, int] | None:
        """The class of each colour in the class maps, or None if they hold the classes as they are.

        With `is_renumbered`, masks follow `classes` by name, and a class that it lacks is ignored.
        That needs the names of the stored values. Without them, `classes` gives those names.
        """
        maps = list(
            map(
                tree.at, spread([name for name in tree.images if name.startswith(f"{CLASS_MAPS}/")])
            )
        )
        names = palette.names if palette else list(VOC_CLASSES) * self._is_original()
        listed = palette.colors if palette else {}
        if has_colors_of(listed, maps) or (listed and any(map(is_painted, maps))):
            colors = {VOID_COLOR: _VOID} | listed
        elif any(map(is_painted, maps)):
            colors = voc_colors()
        elif is_renumbered and names:
            colors = colors_of_values(maps)
        else:
            return None
        if not (is_renumbered and names):
            return colors
        labels = dict(enumerate(map(self._numbers.get, names)))
        found = {color: labels.get(number) for color, number in colors.items()}
        return {color: _VOID if label is None else label for color, label in found.items()}

    def _is_original(self) -> bool:
        """Whether some of the annotation files, from all over, are the VOC challenge's own."""
        some = np.array(spread(self._has_sidecar.nonzero()[0].tolist()), np.int64)
        found = (each for each in self._outcomes(some, Workers()) if isinstance(each, dict))
        return len(some) > 0 and all(each["is_original"] for each in found)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        found = self._annotations(indices, workers)
        counts = np.array([len(each["labels"]) for each in found])
        sizes = np.array([each["size"] for each in found], np.int64)
        corners = [box for each in found for box in each["boxes"]]
        fields = {
            "image": Ranges.of_files(self._images, indices),
            "boxes": StoredBoxes.of(corners, counts, drawn_on=sizes),
            **{
                name: per_object([each[name] for each in found]) for name in ("labels", "difficult")
            },
        }
        if CLASS_MAPS in self._maps:
            fields["segmentation"] = Ranges.of_files(self._maps[CLASS_MAPS], indices)
        if OBJECT_MAPS in self._maps:
            fields["masks"] = self._masks(indices, found, workers)
        return fields

    def _masks(self, indices: Ints, found: list[Annotation], workers: Workers) -> Any:
        names, masks, causes = self._maps[OBJECT_MAPS], [], dict[int, str]()
        for row, data in enumerate(contents(names, indices, workers)):
            try:
                if isinstance(data, DataError):
                    raise Undecodable(data.cause)
                masks.append(_object_masks(data, found[row]["places"]))
            except Undecodable as error:
                causes[row] = PlacedCause.of(DataError(str(error), names[indices[row]]))
        if causes:
            raise BadSamples(causes)
        return as_tensors(masks)

    def _parse(self, data: bytes | None, file: str) -> Annotation:
        size, objects, is_original = VocFile((0, 0), []) if data is None else parse_voc(data, file)
        base = int(is_original) if self._base is None else self._base
        kept = {n: one for n, one in enumerate(objects, 1) if self._difficult or not one.difficult}
        labels = []
        for one in kept.values():
            if (label := self._numbers.get(one.name)) is None:
                raise DataError(f"the class {one.name!r} is not in `classes`", file, line=one.line)
            labels.append(label)
        return {
            "size": size,
            "places": np.array(list(kept), np.int64),
            "is_original": is_original,
            "boxes": [
                (one.box[0] - base, one.box[1] - base, *one.box[2:]) for one in kept.values()
            ],
            "labels": np.array(labels, np.int64),
            "difficult": np.array([one.difficult for one in kept.values()], bool),
        }

    def _unpaired(self) -> Iterator[DataError]:
        return (DataError("this annotation has no image", file) for file in self._strays)


def _found_classes(tree: Tree) -> list[str]:
    """The classes that the XML files of all splits name.

    A faulty file is reported when it is read.
    """
    trees = [tree, *map(Tree, splits_beside(tree.root))]
    documents = FileNames(each.at(name) for each in trees for name in each.ending(".xml"))
    names, workers = set(), Workers()
    for part in np.array_split(np.arange(len(documents)), len(documents) // _AT_ONCE + 1):
        for data in contents(documents, part, workers):
            with contextlib.suppress(DataError):
                objects = [] if isinstance(data, DataError) else parse_voc(data, "").objects
                names |= {composed(one.name) for one in objects}
    is_voc = "ImageSets" in tree.folders and names and names <= set(VOC_CLASSES)
    return list(VOC_CLASSES) if is_voc else sorted(names)


def _object_masks(data: bytes, places: Ints) -> Bytes:
    """A mask for each object, from a picture whose pixels count the XML file's objects from 1."""
    opened = open_planes(data, MAX_PIXELS)
    numbers = np.atleast_3d(opened.load() if isinstance(opened, Deferred) else opened)
    if numbers.shape[2] > 2:
        numbers = Mask(colors=voc_colors())._classes(numbers)
    masks: Bytes = (numbers[..., 0] == places[:, None, None]).view(np.uint8)
    return masks
