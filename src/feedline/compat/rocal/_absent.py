"""The parts of rocAL that feedline does not have."""

from collections.abc import Callable
from typing import Any, NoReturn


def absent(name: str, area: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(
            f"{name} is absent: feedline does not cover rocAL's {area}; see docs/rocal.md"
        )

    return refuse
