"""The `feedline` command."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from feedline import __version__
from feedline.cli import _bench, _cache, _check, _demo, _info, _pack, _preview, _stats
from feedline.cli._failures import guarded

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command, by default with this process's arguments, and raises SystemExit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class name must not end the command on a terminal that lacks its letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    _application()(args=arguments, prog_name="feedline")


def _application() -> typer.Typer:
    application = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback()(_common_options)
    for command in (
        _info.info,
        _check.check,
        _preview.preview,
        _stats.stats,
        _bench.bench,
        _pack.pack,
        _cache.cache,
        _demo.demo,
    ):
        application.command()(guarded(command))
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"feedline {__version__}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Look at, check, measure and pack training data. Start with: feedline info FOLDER"""
