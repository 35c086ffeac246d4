"""What the executor asks of a field's kind. A new medium is a new subclass."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

from feedline._codecs.options import DecodeOptions, Undecodable
from feedline._errors import BadSamples
from feedline._plan.plan import Plan
from feedline._runtime.workers import Workers

# A position or a key, or several of them that lead into nested samples.
Origin: TypeAlias = str | int | tuple[str | int, ...] | None


class Opening(NamedTuple):
    """What a field may need in order to join a plan."""

    decode: DecodeOptions
    workers: Workers
    ragged: bool


@dataclass(frozen=True)
class Kind:
    """Says what a field holds, and so what the transforms do to it.

    Args:
        origin: where the value comes from: a position or key of a sample, a column, a feature, a
            tar member's extension, or a path template such as "masks/{id}.png". By default it is
            the field's name.
    """

    origin: Origin = None

    _is_picture: ClassVar[bool] = False
    # Whether a value may be a file that the kind decodes, so that sources leave it unread.
    _is_media: ClassVar[bool] = False
    # The endings of such files.
    _extensions: ClassVar[tuple[str, ...]] = ()
    # Whether geometric steps change it.
    _follows: ClassVar[bool] = False
    # Whether a column that is not a list needs no `_prepared`.
    _takes_arrays: ClassVar[bool] = False

    def __post_init__(self) -> None:
        parts = self.origin if isinstance(self.origin, tuple) else (self.origin,)
        if self.origin is not None and not (parts and all(type(p) in (str, int) for p in parts)):
            raise TypeError(f"a field's origin must be a name or a position, not {self.origin!r}")

    @property
    def _turn(self) -> int:
        """Kinds join a plan in this order, since later ones depend on earlier ones."""
        return 0

    def _value(self, value: Any) -> Any:
        """One sample's value in a plain form. Raises ValueError or TypeError for a wrong one."""
        return value

    def _gathered(self, values: list[Any]) -> Any:
        """A column of what `_value` has given."""
        return values

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        """A source's column in the form that can be joined and opened. It may be so already."""
        return column

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        """Puts a prepared column into the plan. Raises BadSamples."""
        plan.fields[name] = column

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        """Puts the field into a plan of no rows, on which a recipe is checked."""
        plan.fields[name] = []


def each_row(name: str, function: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
    """The function's results. Raises BadSamples for the rows whose values it refuses."""
    results, causes = [], {}
    for row, value in enumerate(values):
        try:
            results.append(function(value))
        except (TypeError, ValueError, Undecodable) as error:
            causes[row] = f"its field {name!r} is wrong: {error}"
    if causes:
        raise BadSamples(causes)
    return results
