"""Refuses the parts of MXNet that feedline does not have, by name and with the way round."""

from collections.abc import Callable, Mapping
from typing import NoReturn

WITH_NUMPY = "compute it on array.asnumpy(), and wrap the result in mx.nd.array"


def refusing(
    owner: str, remedies: Mapping[str, str], otherwise: str = "see docs/mxnet.md"
) -> Callable[[str], NoReturn]:
    """Returns a module's `__getattr__`.

    The names in `remedies` raise NotImplementedError, since `from ... import` would hide the text
    of an AttributeError.
    """

    def refuse(name: str) -> NoReturn:
        kind = NotImplementedError if name in remedies else AttributeError
        raise kind(f"feedline does not have {owner}.{name}; {remedies.get(name, otherwise)}")

    return refuse
