"""Stands in for the functions of rocAL that feedline does not have."""

from collections.abc import Callable
from typing import Any, NoReturn


def absent(name: str, alternative: str) -> Callable[..., NoReturn]:
    """Returns a function that raises NotImplementedError, with what to do in its place."""

    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(f"feedline does not have rocAL's {name}; {alternative}")

    refuse.__doc__ = f"Raises NotImplementedError; {alternative}."
    return refuse
