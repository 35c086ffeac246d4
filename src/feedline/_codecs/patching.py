"""Replaces names inside the private copy of Pillow, and notices when Pillow has renamed one."""

import importlib.metadata
from typing import Any


def patch(owner: Any, name: str, value: object) -> None:
    """Replaces an attribute that exists. Setting a new one would leave a limit without effect."""
    if not hasattr(owner, name):
        version = importlib.metadata.version("pillow")
        raise ImportError(
            f"Pillow {version} has no {name}, which feedline needs to decode safely; "
            f"upgrade feedline, or run: pip install 'pillow<{version}'"
        )
    setattr(owner, name, value)
