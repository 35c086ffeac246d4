"""`--option`: from the command line to a source's arguments, and from its advice back again."""

import ast
import re
import shlex
from typing import Any, NamedTuple

import typer

from feedline import open as open_source
from feedline._interface.formats import literal
from feedline._interface.support import without_secrets

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_INSIDE = rf"""(?:{_STRING}|[^"'()\[\]{{}}])*"""
_CLASSES_OF = rf"fl\.\w+\(({_INSIDE})\)\.classes"
_VALUE = rf"{_CLASSES_OF}|{_STRING}|[\[({{]{_INSIDE}[\])}}]|(?:True|False|None|-?\d+(?:\.\d+)?)\b"
_ARGUMENT = re.compile(rf"(?P<name>\b[a-z_]+)=(?P<value>{_VALUE})?")
_CALL = re.compile(rf"fl\.(?:open|ImageFolder|ImageList)\((?={_STRING})({_INSIDE})\)(?!\.classes)")


class Option(NamedTuple):
    name: str
    value: Any
    # How the value is written in the lines that `info` prints.
    python: str


def parse(setting: str) -> Option:
    """The value is a literal, `fl.open(...).classes`, or else text. No code is run."""
    name, equals, text = setting.partition("=")
    if not equals or not name.isidentifier():
        raise refusal(f"write NAME=VALUE, not {setting!r}")
    if other := re.fullmatch(_CLASSES_OF, text):
        if not (call := _arguments(other[1])):
            raise refusal(f"{text} must have one path and plain values")
        return Option(
            name, getattr(open_source(call[0], **call[1]), "classes", []), without_secrets(text)
        )
    try:
        value = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, TypeError, SyntaxError):
        value = text
    return Option(name, value, literal(without_secrets(value) if isinstance(value, str) else value))


def refusal(message: str) -> typer.BadParameter:
    return typer.BadParameter(message, param_hint="--option")


def spelling_of_remedy(cause: str) -> str:
    """The paths and options that the library's message, which speaks Python, recommends."""
    choices = []
    for call in filter(None, map(_arguments, _CALL.findall(cause))):
        options = (_flag(name, literal(value)) for name, value in call[1].items())
        choices.append(" ".join([shlex.quote(str(call[0])), *options]))
    remedy, end = "".join(re.split(r"\bpass ", _CALL.sub("", cause), maxsplit=1)[1:]), None
    for found in _ARGUMENT.finditer(remedy):
        flag = _flag(found["name"], found["value"])
        if found["value"] and end is not None and remedy[end : found.start()] in (", ", " and "):
            choices[-1] += f" {flag}"
        else:
            choices.append(flag)
        end = found.end()
    return " or ".join(dict.fromkeys(choices))


def _arguments(text: str) -> tuple[Any, dict[str, Any]] | None:
    """The path and the keywords between the brackets of a call."""
    try:
        match ast.parse(f"call({text})", mode="eval").body:
            case ast.Call(args=[path], keywords=keywords):
                options = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
                return ast.literal_eval(path), options
    except (ValueError, TypeError, SyntaxError):
        pass
    return None


def _flag(name: str, python: str | None) -> str:
    if python is None:
        return f"-o {name}=..."
    word = re.fullmatch(r"""["']([A-Za-z_/][\w./-]*)["']""", python)
    is_plain = word and word[1].lower() not in ("true", "false", "none")
    return f"-o {shlex.quote(f'{name}={word[1] if word and is_plain else python}')}"
