"""The photos suite's train recipe on the same JPEGs, in a folder and in each container."""

from argparse import Namespace
from pathlib import Path

WORKLOADS = ["folder", "tar", "recordio", "tfrecord"]
CONTESTANTS = ["feedline"]
UNIT = "image"


def prepare(folder: Path, options: Namespace) -> Path:
    from suites.containers.data import pack
    from suites.photos.data import make_data

    data = make_data(folder, options.photos)
    pack(data / "photos")
    return data
