"""Packs the photos as tar shards, with feedline's index."""

import io
import tarfile
from pathlib import Path

import feedline as fl
from suites.remote import BUCKET, SHARDS, samples_in


def pack(folder: Path) -> None:
    if ((root := folder / BUCKET) / "feedline.index").exists():
        return
    root.mkdir(exist_ok=True)
    samples = list(enumerate(samples_in(folder)))
    for shard in range(SHARDS):
        with tarfile.open(root / f"{shard:02}.tar", "w") as tar:
            for number, (path, label) in samples[shard::SHARDS]:
                for suffix, content in (("cls", b"%d" % label), ("jpg", path.read_bytes())):
                    member = tarfile.TarInfo(f"{number:06}.{suffix}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
    fl.WebDataset(root, cache_dir=False)._write_index(None)
