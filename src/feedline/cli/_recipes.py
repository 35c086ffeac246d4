"""Reads the transforms that a command line gives in Python's syntax, without running any code."""

import ast
import contextlib
import difflib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

from feedline import CIFAR, Audio, Source, Video, transforms
from feedline._interface.engine import Recipe
from feedline._interface.formats import AsImages

_NORMALIZE = "Normalize(IMAGENET_MEAN, IMAGENET_STD)"
NAMED = {
    "train": f"RandomResizedCrop(224), RandomHorizontalFlip(), {_NORMALIZE}",
    "eval": f"Resize(256), CenterCrop(224), {_NORMALIZE}",
    "detect": f"Letterbox(512), RandomHorizontalFlip(), {_NORMALIZE}",
    "none": "",
}
_OURS = {name: getattr(transforms, name) for name in transforms.__all__}
# What scripts call the module of transforms.
_MODULES = ("T", "transforms", "v2")


def _checked(text: str | None) -> str | None:
    """Spells out a name. Mistakes show before the data is opened, which may take long."""
    if text is not None:
        text = NAMED.get(text, text).strip()
        with _refusing(text):
            Recipe(read(text))
    return text


Transforms = Annotated[
    str | None,
    typer.Option(
        "--transforms",
        "-t",
        metavar="STEPS",
        callback=_checked,
        help='train, eval, detect, none, or as in Python: "Resize(64), RandomRotation(15)".',
        show_default=False,
    ),
]


def usual_for(source: Source) -> str:
    kinds = {type(kind) for kind in source.schema.values()}
    if Video in kinds:
        return f"Clip(16, stride=4), {NAMED['train']}"
    if not source.schema.pictures:
        return "DecodeAudio(16000), AudioCrop(10.0), LogMel(80)" if Audio in kinds else ""
    if isinstance(source, AsImages | CIFAR):  # arrays of pixels, which are small and often grey
        return "ToTensor()"
    return NAMED["detect" if "boxes" in source.schema else "train"]


def read(text: str, names: Mapping[str, Any] = _OURS) -> list[Any]:
    """Raises BadParameter."""
    with _refusing(text):
        steps: list[Any] = _value(ast.parse(f"[{text}]", mode="eval").body, names)
    return steps


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.List(items):
            return [_value(item, names) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item, names) for item in items)
        case ast.Dict(keys, items) if None not in keys:
            pairs = zip(filter(None, keys), items, strict=True)
            return {_value(key, names): _value(item, names) for key, item in pairs}
        case ast.Attribute(ast.Name("torch" | "np"), dtype):
            return names.get(dtype, dtype)
        case ast.Attribute(ast.Name(module), name) if module in _MODULES:
            return _value(ast.Name(name), names)
        case ast.Name(name):
            if name not in names:
                close = difflib.get_close_matches(name, [*names, *NAMED], 1)
                advice = f"; did you mean {close[0]}?" if close else ""
                raise ValueError(f"there is no transform {name}{advice}")
            return names[name]
        case ast.Attribute(owner, member) if member.isupper():  # of an enumeration
            if (value := getattr(_value(owner, names), member, None)) is None:
                raise ValueError(f"there is no {ast.unparse(node)}")
            return value
        case ast.Call(function, arguments, keywords) if all(keyword.arg for keyword in keywords):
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


@contextlib.contextmanager
def _refusing(text: str) -> Iterator[None]:
    try:
        yield
    except (SyntaxError, TypeError, ValueError, ArithmeticError) as error:
        message = f"{error.msg} in {text!r}" if isinstance(error, SyntaxError) else str(error)
        raise typer.BadParameter(message, param_hint="--transforms") from None
