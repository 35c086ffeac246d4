"""Runs code on every path that this processor has."""

import numpy as np

from feedline import _native


def on_each_path(function, *arguments):
    """Returns the function's results by the name of the path, from the portable one on."""
    results = {}
    try:
        for path in _native.paths():
            _native.set_path(path)
            results[path] = function(*arguments)
    finally:
        _native.set_path(_native.paths()[-1])
    return results


def same_on_each_path(function, *arguments):
    """Returns the array that the function gives, which must have the same bytes on every path."""
    results = on_each_path(function, *arguments)
    for path, result in results.items():
        as_bytes = [np.frombuffer(a.tobytes(), np.uint8) for a in (result, results["portable"])]
        np.testing.assert_array_equal(*as_bytes, err_msg=f"the {path} path differs")
    return results["portable"]
