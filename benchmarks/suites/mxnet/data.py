"""Makes objects for the photos, and the tables."""

import struct
from pathlib import Path

import numpy as np

from suites.mxnet import CSV_COLUMNS, LIBSVM_COLUMNS
from suites.photos.data import PHOTOS

ROWS, DIGITS = 50_000, 60_000


def add_data(photos: Path) -> Path:
    folder = photos / "mxnet"
    if (folder / "complete").exists():
        return photos
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    (folder / "objects.lst").write_text("".join(objects(id_, rng) for id_ in range(PHOTOS)))
    np.savetxt(folder / "data.csv", rng.normal(size=(ROWS, CSV_COLUMNS)), "%.6f", ",")
    np.savetxt(folder / "labels.csv", rng.integers(10, size=ROWS), "%d")
    (folder / "data.libsvm").write_text("".join(sparse_row(rng) for _ in range(ROWS)))
    header = struct.pack(">4I", 0x803, DIGITS, 28, 28)
    (folder / "images-ubyte").write_bytes(header + rng.bytes(DIGITS * 28 * 28))
    labels = rng.integers(10, size=DIGITS, dtype=np.uint8).tobytes()
    (folder / "labels-ubyte").write_bytes(struct.pack(">2I", 0x801, DIGITS) + labels)
    (folder / "complete").touch()
    return photos


def objects(id_: int, rng: np.random.Generator) -> str:
    """One to five, about as many as in Pascal VOC."""
    sizes = rng.uniform(0.1, 0.8, (rng.integers(1, 6), 2))
    corners = rng.uniform(0, 1 - sizes)
    rows = np.column_stack([rng.integers(20, size=len(sizes)), corners, corners + sizes])
    return "\t".join([str(id_), "2", "5", *(f"{value:.4f}" for value in rows.flat), "a.jpg\n"])


def sparse_row(rng: np.random.Generator) -> str:
    columns = np.unique(rng.integers(LIBSVM_COLUMNS, size=40)).tolist()
    pairs = zip(columns, rng.random(len(columns)).tolist(), strict=True)
    return f"{rng.integers(2)} {' '.join(f'{column}:{value:.5f}' for column, value in pairs)}\n"
