"""Packs the photos as tar shards, with feedline's index."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path

import feedline as fl
from suites.remote import BUCKET, SHARDS, samples_in


def pack(folder: Path) -> None:
    if ((root := folder / BUCKET) / "feedline.index").exists():
        return
    root.mkdir(exist_ok=True)
    samples = list(enumerate(samples_in(folder)))
    for shard in range(SHARDS):
        own = ((key, (path.read_bytes(), label)) for key, (path, label) in samples[shard::SHARDS])
        write_tar(root / f"{shard:02}.tar", own)
    fl.WebDataset(root, cache_dir=False)._write_index(None)


def write_tar(path: Path, samples: Iterable[tuple[int, tuple[bytes, int]]]) -> None:
    """Writes each key's image and label. A file named *.tgz is compressed."""
    options = {"mode": "w:gz", "compresslevel": 1} if path.suffix == ".tgz" else {"mode": "w"}
    with tarfile.open(path, **options) as tar:
        for key, (image, label) in samples:
            for suffix, content in (("cls", b"%d" % label), ("jpg", image)):
                member = tarfile.TarInfo(f"{key:06}.{suffix}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
