"""What the ranks of a large job start in, download and draw, from a server that adds 30 ms.

Large data sets are simulated: their shards are links to one file.

usage: cluster.py [--photos FOLDER] [CHECK ...]
"""

import argparse
import itertools
import json
import multiprocessing
import os
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import feedline as fl
from feedline import transforms as T
from feedline._sources.sharded import portable_index
from harness.environments import WORK
from harness.measure import peak_megabytes
from suites.photos.data import encode, make_data
from suites.remote import point_clients_at, samples_in
from suites.remote.data import write_tar
from suites.remote.server import Server

BATCH = 256
ROOT = WORK / "data" / "cluster"
UNDECODED = {"bytes": "jpg", "label": "cls"}

Samples = list[tuple[bytes, int]]


def made(name: str, write: Callable[[Path], object]) -> Path:
    """Returns a folder of the server's, which `write` fills once."""
    if not ((folder := ROOT / name) / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)
        (folder / "complete").touch()
    return folder


def repeated_tar(samples: Samples, shards: int) -> str:
    """Returns the path on the server of so many equal shards, which have an index."""

    def write(folder: Path) -> None:
        write_tar(first := folder / "000000.tar", enumerate(samples))
        for shard in range(1, shards):
            (folder / f"{shard:06}.tar").symlink_to(first.name)
        index, *_ = fl.WebDataset(first, cache_dir=False)._write_index(None)
        stored, preamble = index.read_bytes(), portable_index._PREAMBLE
        magic, version, length = preamble.unpack_from(stored)
        header = json.loads(zlib.decompress(stored[preamble.size : preamble.size + length]))
        header["shards"] = [[f"{n:06}.tar", *header["shards"][0][1:]] for n in range(shards)]
        header["blocks"] = [row * shards for row in header["blocks"]]
        packed, blocks = (
            zlib.compress(json.dumps(header).encode()),
            stored[preamble.size + length :],
        )
        index.write_bytes(preamble.pack(magic, version, len(packed)) + packed + blocks)

    return f"{made(f'{shards}x{len(samples)}', write).name}/{{000000..{shards - 1:06}}}.tar"


def write_table(path: Path, samples: Samples, group_rows: int) -> None:
    table = pa.table(list(zip(*samples, strict=True)), names=["jpg", "cls"])
    pq.write_table(table, path, row_group_size=group_rows, use_dictionary=False)


def stores(server: Server) -> list[tuple[str, str]]:
    return [("HTTP", server.url), ("S3", "s3:/")]


def first_batch(url: str, world_size: int) -> str:
    start = time.perf_counter()
    source = fl.WebDataset(url)
    options = {"batch_size": BATCH, "shuffle": True, "world_size": world_size}
    loader = fl.Loader(source, [T.RandomResizedCrop(64)], rank=world_size - 1, **options)
    opened = f"opened in {time.perf_counter() - start:.1f} s and {peak_megabytes():.0f} MB"
    next(iter(loader))
    seconds = time.perf_counter() - start
    return f"{opened}, first batch at {seconds:.1f} s and {peak_megabytes():.0f} MB"


def in_new_process(function: Callable[..., str], *arguments: Any) -> str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def start(server: Server, photos: Samples) -> Iterator[str]:
    path = repeated_tar(photos, 10_000)
    for store, root in stores(server):
        figures = in_new_process(first_batch, f"{root}/{path}", 1)
        yield f"10,000 shards of {len(photos)} photos, {store}: {figures}"


def billion(server: Server, _: Samples) -> Iterator[str]:
    image = encode(Image.new("RGB", (8, 8)))
    for shards, rows in ((10_000, 1000), (10_000, 100_000), (100_000, 1000), (100_000, 10_000)):
        path = repeated_tar([(image, row % 1000) for row in range(rows)], shards)
        figures = in_new_process(first_batch, f"{server.url}/{path}", 1024)
        yield f"{shards:,} shards of {rows:,} samples, the last of 1,024 ranks: {figures}"


def shares(server: Server, photos: Samples) -> Iterator[str]:
    def write(folder: Path) -> None:
        write_table(folder / "00.parquet", photos, 50)
        for shard in range(1, 32):
            (folder / f"{shard:02}.parquet").symlink_to("00.parquet")

    def most(opener: Any, urls: list[str], arrangement: str) -> float:
        """Returns what the neediest rank downloads, opening included, over its samples' bytes."""
        ratios = []
        for rank in range(8):
            server.sent.clear()
            parts = [urls[:20], urls[20:]] if arrangement == "Concat" else [urls]
            sources = [opener(part, fields=UNDECODED, cache_dir=False) for part in parts]
            source = fl.Concat(sources) if arrangement == "Concat" else sources[0]
            source = fl.split(source, [0.9, 0.1])[0] if arrangement == "split" else source
            with fl.Loader(source, batch_size=64, shuffle=True, rank=rank, world_size=8) as loader:
                own = sum(len(content) for batch in loader for content in batch.bytes)
            ratios.append(sum(server.sent) / own)
        return max(ratios)

    tars, tables = Path(repeated_tar(photos, 32)).parent, made("tables", write).name
    kinds = [(fl.WebDataset, f"{tars}/{{:06}}.tar"), (fl.Parquet, f"{tables}/{{:02}}.parquet")]
    for (opener, path), (store, root) in itertools.product(kinds, stores(server)):
        urls = [f"{root}/{path.format(shard)}" for shard in range(32)]
        ratios = (f"{how} {most(opener, urls, how):.2f}x" for how in ("whole", "split", "Concat"))
        yield f"{opener.__name__}, {store}, the most of 8 ranks' shares: {', '.join(ratios)}"


def mixing(server: Server, _: Samples) -> Iterator[str]:
    labels = np.arange(100_000) // 100

    def write(folder: Path) -> None:
        samples = [(bytes(10_000), label) for label in labels.tolist()]
        for shard, first in enumerate(range(0, len(samples), 10_000)):
            own = samples[first : first + 10_000]
            write_table(folder / f"{shard}.parquet", own, 1000)
            for suffix in ("tar", "tgz"):
                write_tar(folder / f"{shard}.{suffix}", enumerate(own, first))

    def classes(source: fl.Source, world_size: int) -> float:
        options = {"batch_size": BATCH, "shuffle": True, "world_size": world_size}
        with fl.Loader(source, rank=world_size // 2, **options) as loader:
            return np.mean([len(set(batch.label)) for batch in itertools.islice(loader, 6)])

    draws = (np.random.default_rng(seed).choice(labels, BATCH, False) for seed in range(100))
    full, folder = np.mean([len(set(draw)) for draw in draws]), made("sorted", write).name
    for suffix, opener in (("tar", fl.WebDataset), ("tgz", fl.WebDataset), ("parquet", fl.Parquet)):
        source = opener(f"{server.url}/{folder}/{{0..9}}.{suffix}", fields=UNDECODED)
        found = (f"{classes(source, ranks) / full:.0%} on {ranks}" for ranks in (1, 8, 64))
        yield f"1,000 sorted classes in 1 GB, {suffix}, against a full shuffle: {', '.join(found)}"


CHECKS = {check.__name__: check for check in (start, billion, shares, mixing)}


def main() -> None:
    data = os.environ.get("FEEDLINE_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--photos", type=Path, default=data and Path(data, "photos"))
    options = parser.parse_args()
    paths = samples_in(make_data(WORK / "data", options.photos))[:250]
    photos = [(path.read_bytes(), label) for path, label in paths]
    with Server(ROOT) as server, tempfile.TemporaryDirectory() as cache:
        os.environ["FEEDLINE_CACHE"] = cache
        point_clients_at(server.url)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in options.checks or CHECKS:
            for line in CHECKS[name](server, photos):
                print(line, flush=True)
        server.shutdown()


if __name__ == "__main__":
    main()
