"""Converts keyword arguments as MXNet does, which takes whatever prints as the right type."""

import dataclasses
import difflib
import functools
import math
import os
import re
import types
import typing
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, dataclass_transform

import numpy as np

from feedline._interface.support import _checks
from feedline.compat.mxnet._failures import as_mxnet_errors, log

_Class = TypeVar("_Class", bound=type)
_Options = TypeVar("_Options")

_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_WHOLE = re.compile(r"([-+]?\d+)L?")
_SEPARATORS = re.compile(r"[\s,]+")


@dataclass_transform(kw_only_default=True, eq_default=False)
def options(cls: _Class) -> _Class:
    """Makes a class a dataclass whose fields are keyword arguments."""
    dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


@dataclass_transform(kw_only_default=True, eq_default=False)
def iterator(cls: _Class) -> _Class:
    """Makes `options` whose constructor converts its arguments and warns of unknown ones."""
    typed: Any = options(cls)
    strict = typed.__init__

    @functools.wraps(strict)
    def lenient(self: Any, *positional: Any, **given: Any) -> None:
        with as_mxnet_errors(cls.__name__):
            if positional:
                raise TypeError("it takes keyword arguments only")
            strict(self, **_converted(typed, given))

    typed.__init__ = lenient
    return cls


def extract(kind: type[_Options], source: object) -> _Options:
    """Returns one group of an iterator's arguments. Those that `source` lacks get defaults."""
    names = _types_of(kind).keys() & _types_of(type(source)).keys()
    return kind(**{name: getattr(source, name) for name in names})


def _converted(cls: Any, given: dict[str, Any]) -> dict[str, Any]:
    kinds, converted = _types_of(cls), {}
    for name, value in given.items():
        if value is None:
            continue
        if name in kinds:
            converted[name] = _convert(name, value, kinds[name])
        elif name in cls._IGNORED:
            log.warning("%s ignores %s, as it does in MXNet", cls.__name__, name)
        else:
            hints = (f"; did you mean {match}?" for match in difflib.get_close_matches(name, kinds))
            message = f"{cls.__name__} ignores the unknown argument {name}{next(hints, '')}"
            warnings.warn(message, stacklevel=3)
    for field in dataclasses.fields(cls):
        if field.default is dataclasses.MISSING and field.name not in converted:
            raise TypeError(f"the argument {field.name} is required")
    return converted


def _types_of(cls: Any) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(cls)}


def _convert(name: str, value: Any, kind: Any) -> Any:
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        if type(None) in typing.get_args(kind) and str(value) == "None":
            return None
        # The first member is the form in which the value is kept.
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is Sequence:
        return tuple(_convert(name, item, *typing.get_args(kind)) for item in _items(value))
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        return _checks.choice(name, _convert(name, value, type(choices[0])), choices)
    if kind is str:
        return _text(value)
    parse, wanted = _PARSERS[kind]
    try:
        return parse(str(value).strip())
    except (KeyError, ValueError):
        raise TypeError(f"{name} must be {wanted}, not {value!r}") from None


def _items(value: Any) -> Sequence[Any]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray):
        return list(value.ravel())
    return [item for item in _SEPARATORS.split(str(value).strip().strip("()[]")) if item]


def _text(value: Any) -> str:
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    return value.__name__ if isinstance(value, type) else str(value)


def _whole(text: str) -> int:
    if not (match := _WHOLE.fullmatch(text)):
        raise ValueError(text)
    return int(match[1])


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_PARSERS: dict[type, tuple[Callable[[str], Any], str]] = {
    int: (_whole, "an integer"),
    float: (_finite, "a finite number"),
    bool: (lambda text: _TRUTH[text.lower()], "True or False"),
}
