"""The base classes of everything that a list of transforms can hold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias, TypeGuard, TypeVar

from feedline import _checks
from feedline._codecs.options import DecodeOptions
from feedline._plan.layer import Layer
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG

_Item = TypeVar("_Item", int, float)


class Entry:
    """The base class of all that feedline offers for a list of transforms. It is immutable."""

    def _set_arguments(self, **checked: Any) -> None:
        """Replaces a frozen class's arguments by their checked forms, in `__post_init__`."""
        vars(self).update(checked)

    def _named(self, argument: str) -> str:
        return f"{type(self).__name__}'s {argument}"


class Node(Entry):
    """An entry that is left once nested lists and `ByEpoch` have been flattened."""

    @property
    def _whole_batch(self) -> bool:
        """Whether it decides once for a batch, so that it cannot apply to some rows only."""
        return False

    @property
    def _takes_place(self) -> bool:
        """Whether it takes a stream of random numbers, and so moves those of later transforms."""
        return True


class Transform(Node, ABC):
    """The base class of transforms, which add ops to the batch's `Plan` and touch no pixel.

    Attributes:
        acts_on: "geometry" is planned once, for all pictures and objects. "colors" and "values" are
            planned for each image, with the same random numbers; values are the scale, offset and
            type of the stored numbers. "all" has both geometry and colours, and "fields" changes
            only `plan.fields` or `plan.objects`.
        removes_objects: whether it calls `plan.objects.remove`.
    """

    acts_on: ClassVar[Literal["geometry", "colors", "values", "all", "fields"]] = "geometry"
    removes_objects: ClassVar[bool] = False

    @abstractmethod
    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        """Adds this transform's ops to the plan.

        Args:
            plan: the rows to edit, of which there may be none.
            rng: this transform's random numbers, with a stream for each of those rows.
        """

    def _needs_flush(self, layer: Layer) -> bool:
        """Whether erasing or mixing that is still pending must be rendered first."""
        return self.acts_on not in ("values", "fields")

    @property
    def _changes_floats(self) -> bool:
        """Whether it changes floats. If not, it needs no image."""
        return True

    def _on_array(self, name: str, values: Any) -> Any:
        """Applies the transform to a field that T.On has named and that is no picture."""
        raise ValueError(f"{type(self).__name__} works on pictures, and {name} is none")


@dataclass(frozen=True)
class RandomTransform(Transform):
    """A transform that applies to each sample with probability `p`."""

    p: float = 0.5

    def __post_init__(self) -> None:
        self._set_arguments(p=_checks.real(self._named("p"), self.p, 0, 1))


@dataclass(frozen=True)
class Decode(DecodeOptions):
    """Sets how images are decoded. It is optional, and must come first.

    Args:
        mode: "RGB", "L" or "RGBA", as Pillow's `convert` makes them.
        exif: whether to turn images upright by their orientation tag. Left out, they are turned,
            and one is refused if its annotations could have been drawn either way.
        max_pixels: an image that claims more is refused before memory is taken for it.
        fast: decodes a large JPEG at 1/2, 1/4 or 1/8 size where the result is that much smaller.
        truncated: accepts an image whose data ends early.
        background: a grey level or (red, green, blue), from 0 to 255, onto which images with alpha
            are blended. Without it alpha is dropped, and a picture that is only in alpha refused.
    """

    exif: bool | None = None  # type: ignore[assignment]  # a bool once it is made

    def __post_init__(self) -> None:
        vars(self).update({"exif": True} if self.exif is None else {"_exif_is_chosen": True})
        super().__post_init__()


@dataclass(frozen=True)
class Compose(Entry):
    """Joins a list of transforms into one, with the same result as the list.

    Args:
        transforms: the transforms or functions to apply, in order.
    """

    transforms: Sequence["Step"]

    def __post_init__(self) -> None:
        self._set_arguments(transforms=checked_transforms("Compose", self.transforms))


Step: TypeAlias = Entry | Decode | Callable[..., Any] | Sequence["Step"]


def as_tuple(checked: _Item | Sequence[_Item]) -> tuple[_Item, ...]:
    """Tells the type checker that an argument has been checked, and is a tuple now."""
    assert isinstance(checked, tuple)
    return checked


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    """Whether the value is a sequence other than text."""
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def checked_transform(transform: Any) -> Step:
    """Refuses what is no transform or function, and turns lists into tuples."""
    if is_list(transform):
        return tuple(map(checked_transform, transform))
    if isinstance(transform, type):
        raise TypeError(
            f"transforms holds the class {transform.__name__}; write {transform.__name__}(...)"
        )
    if not isinstance(transform, Entry | Decode) and not callable(transform):
        raise TypeError(f"transforms must hold transforms or functions, not {transform!r}")
    checked: Step = transform
    return checked


def checked_transforms(owner: str, transforms: object) -> tuple[Step, ...]:
    """Checks the list of transforms that is given to the class `owner`."""
    if not is_list(transforms):
        raise TypeError(f"{owner} takes a list of transforms, not {transforms!r}")
    return tuple(map(checked_transform, transforms))
