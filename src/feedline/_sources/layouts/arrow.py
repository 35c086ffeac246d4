"""Imports pyarrow, which holds the columns of tables and is optional."""

import functools
from typing import Any

from feedline import _checks, _forks


@functools.cache
def arrow() -> Any:
    """The module pyarrow, with the submodules that tables use."""
    with _forks.postponed():
        for name in ("compute", "csv", "json"):
            _checks.import_extra(f"pyarrow.{name}", "parquet")
        return _checks.import_extra("pyarrow", "parquet")
