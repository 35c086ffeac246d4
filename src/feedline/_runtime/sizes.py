"""Sizes that the user sets in the environment."""

import os
import re

_UNITS = {"": 0, "K": 10, "M": 20, "G": 30, "T": 40}


def size_in(variable: str, default: int) -> int:
    """The bytes that an environment variable names, as in 500M or 20G."""
    if not (text := os.environ.get(variable, "").strip()):
        return default
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.upper())):
        raise ValueError(f"{variable} must be a size such as 500M or 20G, not {text!r}")
    return min(int(float(match[1]) * 2 ** _UNITS[match[2]]), 2**62)
