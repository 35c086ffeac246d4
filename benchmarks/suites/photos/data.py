"""Makes the suite's files from a folder of photos."""

import hashlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageChops, JpegImagePlugin

import feedline as fl
from feedline.compat.mxnet import recordio

PHOTOS, FACES = 1000, 5000


def make_data(parent: Path, photos: Path | None) -> Path:
    if photos is None:
        sys.exit("pass --photos with a folder of class folders, or set FEEDLINE_TEST_DATA")
    paths = [
        Path(key) for key in fl.ImageFolder(photos).keys if key.lower().endswith(("jpg", "jpeg"))
    ]
    paths = paths[:: max(len(paths) // PHOTOS, 1)][:PHOTOS]
    folder = parent / f"photos-{hashlib.sha256(repr(paths).encode()).hexdigest()[:8]}"
    if not (folder / "complete").exists():
        write_set(folder / "photos", (photo(paths, number) for number in range(PHOTOS)))
        write_set(folder / "faces", (face(paths, number) for number in range(FACES)))
        (folder / "complete").touch()
    return folder


def photo(paths: list[Path], number: int) -> bytes:
    """The photos themselves, and then variants, since no cache may see one file twice.

    A variant is rolled by whole MCUs and saved with its original's quantisation and sampling, so it
    has about the same coefficients and the same cost.
    """
    lap, path = number // len(paths), paths[number % len(paths)]
    if lap == 0:
        return path.read_bytes()
    with Image.open(path) as image:
        sampling = JpegImagePlugin.get_sampling(image)
        rolled = ImageChops.offset(image, 16 * lap, 16 * (lap // 4))
        return encode(rolled, qtables=image.quantization, subsampling=sampling, optimize=True)


def face(paths: list[Path], number: int) -> bytes:
    lap = number // len(paths)
    with Image.open(paths[number % len(paths)]) as image:
        small = image.convert("RGB").resize((112, 112))
    return encode(ImageChops.offset(small, lap, lap // 112), quality=95)


def encode(image: Image.Image, **options: object) -> bytes:
    out = io.BytesIO()
    image.save(out, "JPEG", **options)
    return out.getvalue()


def write_set(root: Path, files: Iterator[bytes]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    paths = root.with_suffix(".idx"), root.with_suffix(".rec")
    with recordio.MXIndexedRecordIO(*paths, "w") as writer:
        for number, data in enumerate(files):
            label = number % 10
            (root / str(label)).mkdir(exist_ok=True)
            (root / f"{label}/{number:05}.jpg").write_bytes(data)
            writer.write_idx(number, recordio.pack((0, label, number, 0), data))
