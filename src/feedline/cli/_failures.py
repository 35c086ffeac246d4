"""Turns exceptions and warnings into one-line messages and exit codes."""

import contextlib
import functools
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from feedline import DataError
from feedline._interface.support import without_secrets
from feedline.cli import _options, _terminal

# Typer has 2 for a wrong command line, and 130 for Ctrl-C.
FAULTS_FOUND = 1
FAILED = 3
# As a shell reports the end of a process by a signal.
_SIGNALLED = 128

# Anything else is a fault of ours, and its traceback belongs in a report.
_EXPECTED = (ValueError, TypeError, OSError, ImportError, MemoryError)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        with _ending_cleanly(), warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _terminal.warn(message)
            try:
                command(**arguments)
            except BrokenPipeError:
                raise
            except _EXPECTED as error:
                _report(error, arguments["as_json"])
                raise typer.Exit(FAILED) from None

    return run


@contextlib.contextmanager
def _ending_cleanly() -> Iterator[None]:
    """SIGTERM unwinds the stack, which deletes partial files. A closed pipe is no error."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNALLED + number))
            stack.callback(signal.signal, signal.SIGTERM, before or signal.SIG_DFL)
        try:
            yield
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit(_SIGNALLED + signal.SIGPIPE) from None


def _discard_output() -> None:
    """Python would try to write what is left again as it exits, and complain."""
    with contextlib.suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


def described(error: DataError) -> dict[str, Any]:
    return {name: getattr(error, name) for name in ("cause", "path", "record", "line", "index")}


def warn_of_skipped(errors: Sequence[DataError]) -> None:
    if errors:
        count = _terminal.counted(len(errors), "damaged sample")
        _terminal.warn(f"left out {count}, which `feedline check` lists. The first is {errors[0]}")


def _report(error: Exception, as_json: bool) -> None:
    message = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror and not isinstance(error, DataError):
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    message = without_secrets(message)
    _terminal.complain("error", message, "bold red")
    if isinstance(error, DataError) and (spelling := _options.spelling_of_remedy(error.cause)):
        _terminal.complain("hint", f"on the command line, write {spelling}", "bold")
    try:
        if as_json:
            place = described(error) if isinstance(error, DataError) else {}
            _terminal.emit({"error": {"message": message, **place}})
        typer.echo(nl=False)  # flushes
    except OSError:  # the output itself is what failed
        _discard_output()
