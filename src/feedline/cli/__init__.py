"""The `feedline` command."""

import io
import signal
import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command, by default with this process's arguments, and raises SystemExit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class name must not end the command on a terminal that lacks its letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Imported here, so that Ctrl-C ends the command quietly while it loads too.
        from feedline.cli._application import assembled

        assembled()(args=arguments, prog_name="feedline")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
