"""The kinds of entry that a list of transforms can hold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from feedline._codecs.options import DecodeOptions
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan


class Transform(ABC):
    """An immutable step of a recipe. It touches no pixel: it edits the batch's Plan."""

    @abstractmethod
    def _edit(self, plan: Plan, draws: Draws) -> None:
        """Adds this transform's steps for every row of `plan`, of which there may be none."""

    def _settle(self, **checked: Any) -> None:
        """Replaces arguments by their checked forms. For __post_init__ in frozen classes."""
        vars(self).update(checked)

    def _named(self, argument: str) -> str:
        return f"{type(self).__name__}'s {argument}"


@dataclass(frozen=True)
class Decode(DecodeOptions):
    """Sets how images are decoded. It is optional, and must come first.

    Args:
        mode: "RGB", "L" or "RGBA", as Pillow's `convert` makes them.
        exif: whether to turn images upright by their orientation tag.
        max_pixels: an image that claims more is refused before memory is taken for it.
    """


@dataclass(frozen=True)
class Compose:
    """A list of transforms as one. It gives the same bytes as its entries written out."""

    transforms: Sequence["Step"]

    def __post_init__(self) -> None:
        if not isinstance(self.transforms, Sequence) or isinstance(self.transforms, str):
            raise TypeError(f"Compose takes a list of transforms, not {self.transforms!r}")
        vars(self)["transforms"] = tuple(self.transforms)


Step: TypeAlias = Transform | Decode | Compose | Callable[..., Any]
