"""Writes api.md from the signatures and docstrings of the public names.

python docs/write_api.py
"""

import enum
import functools
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import feedline

PAGE = Path(__file__).with_name("api.md")
MODULES = {"fl": feedline, "T": feedline.transforms}
WIDTH = 100
INTRODUCTION = """\
# API reference

<!-- Written by docs/write_api.py. Edit the docstrings, and run `make docs`. -->

Every public name, after `import feedline as fl` and `from feedline import transforms as T`. The
package is typed, so your editor shows the types. The drop-in modules have pages of their own:
[MXNet](mxnet.md) and [rocAL](rocal.md)."""


def page() -> str:
    blocks = [INTRODUCTION]
    for prefix, module in MODULES.items():
        names = public_names(module)
        blocks.append(f"## {module.__name__}")
        blocks.append(",\n".join(f"[{name}](#{prefix.lower()}{name.lower()})" for name in names))
        for name in names:
            blocks += entry(f"{prefix}.{name}", getattr(module, name))
    return "\n\n".join(blocks) + "\n"


def public_names(module: ModuleType) -> list[str]:
    names = [name for name in dir(module) if not inspect.ismodule(getattr(module, name))]
    return sorted((name for name in names if name[0] != "_"), key=lambda name: (name.lower(), name))


def entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    if not callable(value):
        yield f"`{value!r}`"
    elif isinstance(value, enum.EnumType):
        yield from prose(value)
        yield ", ".join(f"`{member}`" for member in value.__members__)
    else:
        is_interface = inspect.isabstract(value) or Protocol in getattr(value, "__bases__", ())
        if not is_interface and (listed := parameters(value)) is not None:
            yield f"```text\n{call(name, listed)}\n```"
        yield from prose(value)
        if inspect.isclass(value) and (rows := list(members(value))):
            yield "\n".join(["| Member | |", "|---|---|", *rows])


def parameters(function: Any) -> list[str] | None:
    try:
        signature = inspect.signature(function)
    except ValueError:  # built in
        return None
    listed: list[str] = []
    for parameter in signature.parameters.values():
        if parameter.kind == parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in listed):
            listed.append("*")
        bare = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        has_default = parameter.default is not parameter.empty
        listed.append(f"{bare}={literal(parameter.default)}" if has_default else bare)
    return [parameter for parameter in listed if parameter != "self"]


def literal(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    return f'"{value}"' if isinstance(value, str) else getattr(value, "__name__", repr(value))


def call(name: str, listed: list[str]) -> str:
    if len(line := f"{name}({', '.join(listed)})") <= WIDTH:
        return line
    lines = ["   "]
    for parameter in listed:
        if len(lines[-1]) + len(parameter) + 2 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {parameter},"
    return "\n".join([f"{name}(", *lines, ")"])


def docstring(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    # A dataclass without a docstring is given its signature as one.
    return "" if text.startswith(f"{getattr(value, '__name__', '')}(") else text


def prose(value: Any) -> Iterator[str]:
    for paragraph in filter(None, docstring(value).split("\n\n")):
        title, _, body = paragraph.partition("\n")
        if title not in ("Args:", "Attributes:"):
            yield paragraph
            continue
        items = (item.partition(": ") for item in re.split(r"(?m)^ {4}(?=\S)", body)[1:])
        rows = [row(names.split(", "), meaning) for names, _, meaning in items]
        kind = "Argument" if title == "Args:" else "Attribute"
        yield "\n".join([f"| {kind} | |", "|---|---|", *rows])


def members(owner: type) -> Iterator[str]:
    ours = [base for base in owner.__mro__ if base.__module__.startswith("feedline")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        versions = [vars(base)[name] for base in ours if name in vars(base)]
        text = next(filter(None, map(docstring, versions)), "")
        if isinstance(versions[0], property | functools.cached_property):
            yield row([name], text)
        elif inspect.isroutine(method := getattr(owner, name)):
            yield row([f"{name}({', '.join(parameters(method) or ())})"], text)


def row(names: list[str], meaning: str) -> str:
    meaning = " ".join(meaning.split()).replace("|", "\\|")
    return f"| {', '.join(f'`{name}`' for name in names)} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
