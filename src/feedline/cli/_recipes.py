"""Reads the transforms that a command line gives in Python's syntax, without running any code."""

import ast
import difflib
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from feedline import transforms
from feedline._sources.base import Source

_NORMALIZE = "Normalize(IMAGENET_MEAN, IMAGENET_STD)"
_NAMED = {
    "train": f"RandomResizedCrop(224), RandomHorizontalFlip(), {_NORMALIZE}",
    "eval": f"Resize(256), CenterCrop(224), {_NORMALIZE}",
    "detect": f"Letterbox(512), RandomHorizontalFlip(), {_NORMALIZE}",
    "none": "",
}
_OURS = {name: getattr(transforms, name) for name in transforms.__all__}

Transforms = Annotated[
    str | None,
    typer.Option(
        "--transforms",
        "-t",
        help='train, eval, detect, none, or as in Python: "Resize(64), RandomRotation(15)".',
        show_default=False,
    ),
]


def usual_for(source: Source) -> str:
    if not source._has_images:
        return "none"
    if source._channels is not None:  # arrays of pixels, which are small and often grey
        return "ToTensor()"
    return "detect" if "boxes" in source._unpacked else "train"


def spelled_out(text: str) -> str:
    return _NAMED.get(text, text).strip()


def read(text: str, names: Mapping[str, Any] = _OURS) -> list[Any]:
    """Raises BadParameter."""
    try:
        steps: list[Any] = _value(ast.parse(f"[{spelled_out(text)}]", mode="eval").body, names)
    except SyntaxError as error:
        raise _refusal(f"{error.msg} in {text!r}") from None
    except (TypeError, ValueError, ArithmeticError) as error:
        raise _refusal(str(error)) from None
    return steps


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.List(items):
            return [_value(item, names) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item, names) for item in items)
        case ast.Name(name) | ast.Attribute(ast.Name("T"), name):
            if name not in names:
                close = difflib.get_close_matches(name, names, 1)
                advice = f"; did you mean {close[0]}?" if close else ""
                raise ValueError(f"there is no transform {name}{advice}")
            return names[name]
        case ast.Attribute(owner, member) if member.isupper():  # of an enumeration
            if (value := getattr(_value(owner, names), member, None)) is None:
                raise ValueError(f"there is no {ast.unparse(node)}")
            return value
        case ast.Call(function, arguments, keywords):
            return _value(function, names)(
                *(_value(argument, names) for argument in arguments),
                **{str(keyword.arg): _value(keyword.value, names) for keyword in keywords},
            )
        case ast.BinOp(left, ast.Div(), right):
            return _value(left, names) / _value(right, names)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"{ast.unparse(node)} is neither a transform nor a plain value") from None


def _refusal(message: str) -> typer.BadParameter:
    return typer.BadParameter(message, param_hint="--transforms")
