"""Parses MXNet's paths: files and folders between semicolons, `?key=value&...` and `#cache`."""

from collections.abc import Collection

from feedline import DataError
from feedline._interface.support import files
from feedline.compat.mxnet._failures import log

_COMPANIONS = (".idx", ".lst")


def split_options(name: str, uri: str, known: Collection[str]) -> tuple[str, dict[str, str]]:
    """Returns the paths, and the options after them."""
    if not ("?" in uri or "#" in uri) or _all_exist(name, uri):
        return uri, {}
    # A delimiter may itself be a hash.
    uri, hash_, cache = uri.rpartition("#") if "#" in uri and "=#" not in uri else (uri, "", "")
    if hash_:
        log.warning("%s is read directly, and the cache file %s is not used", uri, cache)
    paths, _, query = uri.partition("?")
    settings = dict(pair.partition("=")[::2] for pair in query.split("&") if pair)
    for key in sorted(settings.keys() - {*known, "format"}):
        raise ValueError(f"{name} has the option {key!r}, but takes {', '.join(known) or 'none'}")
    return paths, settings


def list_files(name: str, paths: str) -> list[str]:
    """Returns the files that the paths name, in reading order and without empty ones."""
    given = _locations(name, paths)
    if not given:
        raise ValueError(f"{name} must name a file, not {paths!r}")
    found = []
    for location in given:
        if files.status(location).is_folder:
            names = (file for file in files.names_in(location) if not file.endswith(_COMPANIONS))
            found += [files.join(location, file) for file in names]
        else:
            found.append(location)
    if not (found := [file for file in found if files.status(file).size]):
        raise DataError("it is empty", given[0])
    return found


def _locations(name: str, paths: str) -> list[str]:
    return [files.locate(name, path) for path in paths.split(";") if path]


def _all_exist(name: str, paths: str) -> bool:
    return all(map(files.exists, _locations(name, paths)))
