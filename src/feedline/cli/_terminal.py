"""All output. Results go to standard output; progress, warnings and errors to standard error.

Names come from the user's data, so nothing is read as markup and control characters are escaped.
"""

import contextlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any

import numpy as np
import typer
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from feedline._interface.support import plain

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]

_BAR_WIDTH = 30


def say(line: str = "", style: str = "") -> None:
    _console().print(Text(plain(line), style), soft_wrap=True)


def heading(title: str) -> None:
    say()
    say(title, "bold")


def complain(kind: str, message: object, style: str) -> None:
    _console(stderr=True).print(Text.assemble((f"{kind}: ", style), plain(message)), soft_wrap=True)


def warn(message: object) -> None:
    complain("warning", message, "bold yellow")


def table(rows: Iterable[Sequence[object]], align: str, header: Sequence[str] = ()) -> None:
    """`align` has an "l" or an "r" for each column."""
    grid = Table(box=None, show_header=bool(header), pad_edge=False, header_style="dim")
    for number, side in enumerate(align):
        title = header[number] if header else ""
        grid.add_column(title, justify="right" if side == "r" else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    _console().print(grid)


def bar(share: float) -> str:
    return ("#" if _console().options.ascii_only else "■") * math.ceil(share * _BAR_WIDTH)


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def emit(result: dict[str, Any]) -> None:
    typer.echo(json.dumps(_for_json(result), indent=2, allow_nan=False))


@contextlib.contextmanager
def progress(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances a bar, which shows only on a terminal."""
    console = _console(stderr=True)
    columns: list[bars.ProgressColumn] = [bars.TextColumn(title, markup=False), bars.BarColumn()]
    if total is not None:
        columns += [bars.TaskProgressColumn(), bars.TimeRemainingColumn()]
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as shown:
        task = shown.add_task(title, total=total)
        yield lambda amount: shown.advance(task, amount)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which means that faults were found."""
        raise BrokenPipeError


def _console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _for_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_for_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
