"""Puts the commands together."""

from typing import Annotated

import typer

from feedline import __version__
from feedline.cli import _bench, _cache, _check, _demo, _index, _info, _pack, _preview, _stats
from feedline.cli._failures import guarded


def assembled() -> typer.Typer:
    application = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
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
        _index.index,
        _cache.cache,
        _demo.demo,
    ):
        summary = (command.__doc__ or "").partition("\n")[0]  # Typer would cut it to one line
        application.command(short_help=summary)(guarded(command))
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
